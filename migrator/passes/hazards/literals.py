"""Hazards of literals that compile to another value."""

from collections.abc import Iterator

from tree_sitter import Node

from migrator.catalog.formats import NATIVE, Format
from migrator.catalog.rules import Rule
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import arguments, child, parent, text, unwrap
from migrator.mojo.types import model as t
from migrator.mojo.types.infer import Index
from migrator.passes.hazards.inspection import Inspection
from migrator.passes.matching import Captures


def _literals(at: Inspection, node: Node) -> Iterator[tuple[Node, Format]]:
    """A literal that becomes a low-precision value, through its constructor or implicitly."""
    above = parent(node)
    if at.type_of(node) not in (t.INT_LITERAL, t.FLOAT_LITERAL) or (
        at.type_of(above) in (t.INT_LITERAL, t.FLOAT_LITERAL) and above.type.endswith("_operator")
    ):
        return
    wanted = at.arrivals[node.id][1] if node.id in at.arrivals else None
    if above.type == "arguments" and wanted is None:
        wanted = t.instance(at.type_of(child(parent(above), "function")))
    if wanted is not None and wanted.name in ("Scalar", "SIMD") and wanted.dtype in NATIVE:
        yield node, NATIVE[wanted.dtype]


def e8m0_literal(at: Inspection, rule: Rule, captures: Captures) -> None:
    node = captures["site"]
    if node.type == "call":
        made = at.type_of(child(node, "function"))
        if (
            t.instance(made).dtype in NATIVE
            and NATIVE[t.instance(made).dtype].is_scale
            and not arguments(node)
            and t.instance(made).name != "DType"
        ):
            at.report(
                rule, node, problem="the default E8M0 value is code 0, which is 2^-127, not 0 or 1"
            )
    elif any(form.is_scale for _, form in _literals(at, node)):
        at.report(rule, node, problem="an E8M0 literal compiles to the wrong code")


def fp8_literal(at: Inspection, rule: Rule, captures: Captures) -> None:
    for node, form in _literals(at, captures["site"]):
        size = _size(at.index, at.module, node)
        if form.bits != 8 or form.is_scale or not size:
            continue
        largest = (1 + (form.largest % 2**form.mantissa) / 2**form.mantissa) * 2.0 ** (
            (form.largest >> form.mantissa) - form.bias
        )
        smallest = 2.0 ** (1 - form.bias - form.mantissa)
        if size > largest or smallest / 2 < size < smallest:
            at.report(
                rule,
                node,
                literal=text(node),
                dtype=form.dtype,
                smallest=f"{smallest:g}",
                largest=f"{largest:g}",
            )


def _size(index: Index, module: Module, node: Node, depth: int = 0) -> float | None:
    node = unwrap(node)
    if node.type == "unary_operator":
        return _size(index, module, child(node, "operand"), depth)
    symbol = index.entity_of(module, node)
    if isinstance(symbol, Symbol) and symbol.kind == "constant" and depth < 8:
        value = symbol.node.child_by_field_name("right")
        return _size(index, symbol.module, value, depth + 1) if value else None
    try:
        return float(text(node)) if node.type == "float" else float(int(text(node), 0))
    except (ValueError, OverflowError):
        return None
