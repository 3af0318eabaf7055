"""Tell whether code can grow exponentially, as a format must. This spares most projects numpy."""

from collections.abc import Iterable

from migrator.catalog.formats import FORMATS, Format
from migrator.prover import ir

_POWERS = ("lookup", "item", "pow2", "power", "clz", "log", "log2", "exponent")
_RUNGS = 6
"""Comparisons in a ladder: FP4 has seven thresholds."""


def has_ingredient(code: Iterable[ir.Expr | ir.Stmt]) -> bool:
    """A float's bits, a power, a table, a loop, a shift by a variable, or many comparisons."""
    comparisons = 0
    for node in (each for part in code for each in ir.nodes(part)):
        if isinstance(node, ir.While) or (isinstance(node, ir.Op) and _is_ingredient(node)):
            return True
        comparisons += isinstance(node, ir.Op) and node.name in ("lt", "le", "eq")
    return comparisons >= _RUNGS


def _is_ingredient(node: ir.Op) -> bool:
    if node.name == "bitcast":
        ends = {node.dtype, node.args[0].dtype}
        return len(ends) == 2 and not ends.isdisjoint((*ir.FLOATS, *ir.HALVES))
    return node.name in _POWERS or (
        node.name.endswith("shift") and not isinstance(node.args[1], ir.Const)
    )


def may_convert(program: ir.Program) -> bool:
    """For a function whose signature is that of a conversion, a fainter sign will do."""
    operations = [node for node in ir.nodes(program.result) if isinstance(node, ir.Op)]
    names = [each.name for each in operations]
    products = sum(
        each.name == "mul" and not isinstance(each.args[-1], ir.Const) for each in operations
    )
    return (
        has_ingredient([program.result])
        or not {"bitcast", "encode", "decode"}.isdisjoint(names)
        or sum(map(names.count, ("lt", "le", "eq"))) >= 3
        or (products >= 2 and ("and" in names or "mod" in names))
    )


def is_by_hand(program: ir.Program, form: Format) -> bool:
    """Whether it does more than to prepare or follow the compiler's own cast for the format."""
    nodes = [node for node in ir.nodes(program.result) if isinstance(node, ir.Op)]
    casts = {
        each.dtype if each.name == "encode" else each.args[0].dtype
        for each in nodes
        if each.name in ("encode", "decode")
    }
    punned = {each.dtype for node in nodes if node.name == "bitcast" for each in (node, *node.args)}
    is_looping = any(isinstance(each, ir.While) for each in ir.nodes(program.result))
    if casts and {each.name for each in nodes} <= {"encode", "decode", "cast", "bitcast"}:
        return False
    has_own = (
        is_looping
        or not punned.isdisjoint(ir.FLOATS)
        or any(each.name in _POWERS for each in nodes)
    )
    return has_own or not (form.dtype in casts or (casts and form.bits <= 8))


def has_view(source: str, result: str) -> bool:
    """Whether some view makes a conversion of a function between these types."""
    if source in ir.FLOATS:
        return result != "namespace"
    if source in ir.HALVES:
        return ir.is_integer(result) or (result in FORMATS and result not in ir.HALVES)
    return ir.is_integer(source) and result in (*ir.FLOATS, *ir.HALVES, "uint16", "uint32")


def widens(program: ir.Program) -> bool:
    """Whether it shifts the fields of a byte into a wider word, as a decoder to raw bits does."""
    ends = (
        (ir.width(program.input), ir.width(program.result.dtype))
        if has_view(program.input, program.result.dtype)
        else ()
    )
    return ends in ((8, 16), (8, 32)) and any(
        isinstance(each, ir.Op) and each.name == "lshift" for each in ir.nodes(program.result)
    )
