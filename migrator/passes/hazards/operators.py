"""Hazards of operators and functions that a native type lacks or gets wrong."""

from tree_sitter import Node

from migrator.catalog.rules import Rule
from migrator.mojo.names.modules import Module
from migrator.mojo.names.scopes import standard_name
from migrator.mojo.syntax.nodes import arguments, child, field_text, parts
from migrator.mojo.types.infer import Index
from migrator.mojo.types.results import method_parts
from migrator.passes.hazards.generics import Instances
from migrator.passes.hazards.inspection import Inspection, has_class
from migrator.passes.matching import Captures

_ARITHMETIC = frozenset(
    "+ - * / == != < <= > >= += -= *= /= eq ne lt le gt ge min max reduce_add reduce_mul "
    "assert_equal assert_not_equal".split()
)


def float8_operator(at: Inspection, rule: Rule, captures: Captures) -> None:
    node = captures["site"]
    if operation := _operation(at.index, at.module, node):
        if not at.is_constant(node):
            at.report(rule, node, operator=operation, where="")
        return
    instances = at.index.kept.setdefault(Instances, Instances(_operation))
    if found := instances.first(at.index, at.module, node):
        where = f" (at {at.edits.project.shown(found.path)}:{found.line})"
        at.report(rule, node, operator=found.what, where=where)


def _operation(index: Index, module: Module, node: Node) -> str | None:
    """The arithmetic that a node does on an 8-bit float, if it does any."""
    if node.type == "call":
        method = method_parts(node)
        name = (
            method[1] if method else standard_name(index.entity_of(module, child(node, "function")))
        )
        operands = [method[0]] if method else [value for _, value in arguments(node)[:1]]
    else:
        name, operands = field_text(node, "operator"), parts(node)
    is_narrow = name in _ARITHMETIC and any(
        has_class(index.type_of(module, each), "float8") for each in operands
    )
    return name if is_narrow and not index.call_of(module, node) else None


def fnuz_isnan(at: Inspection, rule: Rule, captures: Captures) -> None:
    if standard_name(at.index.entity_of(at.module, captures["function"])) == "isnan":
        at.report(rule, captures["site"], dtype=at.type_of(captures["value"]).dtype)


def half_precision_libm(at: Inspection, rule: Rule, captures: Captures) -> None:
    name = standard_name(at.index.entity_of(at.module, captures["function"]))
    wrong = [mojo for mojo in at.edits.project.mojo.allowed if not mojo.has("half-libm")]
    if wrong and name in rule.words:
        dtype = at.type_of(captures["value"]).dtype
        at.report(rule, captures["site"], function=name, dtype=dtype, version=wrong[0].version)
