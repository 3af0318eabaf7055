"""Tell whether an expression is pure: it changes nothing, and gives the same value twice.

    codes[i] >> 3        pure
    header.width()       pure, if the method only reads
    stream.fetch()       not pure, if it stores through a pointer or takes `mut self`

Whatever is not known to be pure is not.
"""

from tree_sitter import Node

from migrator.catalog import stdlib
from migrator.mojo.names.declarations import pattern_names
from migrator.mojo.names.modules import Module
from migrator.mojo.names.scopes import standard_name
from migrator.mojo.names.symbols import External, Symbol
from migrator.mojo.syntax.nodes import (
    child,
    enclosing,
    field_text,
    parent,
    parts,
    too_deep,
    walk,
    within,
)
from migrator.mojo.types.infer import APPLIED, Index
from migrator.mojo.types.results import method_parts


def is_pure(index: Index, module: Module, code: Node) -> bool:
    """Return whether an expression, and all that it can call, only computes a value."""
    pending = [(module, code)]
    seen: set[Symbol] = set()
    for home, root in pending:
        for node in walk(root):
            callees = _callees(index, home, node)
            if callees is None or not _stays_inside(index, home, node, root):
                return False
            for callee in set(callees) - seen:
                if not _takes_only_values(callee):
                    return False
                seen.add(callee)
                pending.append((callee.module, callee.node))
    return True


def _takes_only_values(function: Symbol) -> bool:
    """A trait's method has no body of its own, and a closure can reach its surroundings."""
    is_abstract = function.owner is not None and function.owner.kind == "trait"
    if is_abstract or enclosing(function.node, "function_definition") or too_deep(function.node):
        return False
    return not any(formal.convention in ("mut", "inout") for formal in function.formals)


def _callees(index: Index, module: Module, node: Node) -> list[Symbol] | None:
    """Return the project's functions that one node may run, or None if it may run other effects."""
    unnamed = _run_unnamed(index, module, node)
    named = _run_by_name(index, module, node)
    return None if named is None else [*named, *unnamed]


def _run_unnamed(index: Index, module: Module, node: Node) -> list[Symbol]:
    """`Int(x)`, `if x:`, a loop over `x` and a copy of it run methods without naming them."""
    is_value = node.type in ("identifier", "attribute", "call", "subscript")
    if not is_value or parent(node).type in ("attribute", "subscript", "formal"):
        return []
    struct = index.type_of(module, node).struct
    methods = index.all_members(struct) if struct else []
    return [m for m in methods if m.kind == "function" and m.name in stdlib.RUN_UNNAMED]


def _run_by_name(index: Index, module: Module, node: Node) -> list[Symbol] | None:
    if node.type not in APPLIED:
        return []
    if call := index.call_of(module, node):
        return [call.function] if call.function else call.candidates
    if node.type == "subscript":
        return _namesakes(index, module, child(node, "value"), "__getitem__")
    if node.type != "call":
        return []

    callee = index.type_of(module, child(node, "function"))
    if callee.name == "type":
        return []
    if isinstance(callee.entity, External):
        return [] if standard_name(callee.entity) in stdlib.PURE_FUNCTIONS else None
    method = method_parts(node)
    if method and method[1] in stdlib.PURE_METHODS:
        return _namesakes(index, module, method[0], method[1])
    return None


def _namesakes(index: Index, module: Module, receiver: Node, name: str) -> list[Symbol]:
    """A receiver of unknown type may be any of the project's structs that has the method."""
    found = index.type_of(module, receiver)
    if found.known and found.name != "generic":
        return []
    index.modules.watched[module.path].add(name)
    methods = []
    for holder in index.modules.mentioning([name.encode()]):
        index.modules.consulted[module.path].add(holder.path)
        if not holder.problem:
            methods += [m for m in index.declarations(holder) if m.owner and m.name == name]
    return [method for method in methods if method.kind == "function"]


def _stays_inside(index: Index, module: Module, node: Node, root: Node) -> bool:
    """Return whether all that a node assigns to is a variable of the function `root`."""
    if node.type not in ("assignment", "augmented_assignment", "named_expression"):
        return True
    place = child(node, "left")
    while place.type in ("attribute", "subscript"):
        holder = index.type_of(module, parts(place)[0])
        if place.type == "subscript" and holder.name not in ("SIMD", *stdlib.ARRAYS):
            return False
        place = parts(place)[0]
    names = list(pattern_names(place))
    if root.type != "function_definition" or len(names) < len(parts(place)) or not names:
        return False
    return all(_is_own(index.entity_of(module, name), root) for name in names)


def _is_own(named: object, function: Node) -> bool:
    if not isinstance(named, Symbol) or not within(named.node, function):
        return False
    is_reference = "ref" in (
        field_text(named.node, "kind"),
        field_text(named.node, "convention")[:3],
    )
    return not is_reference
