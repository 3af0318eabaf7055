"""Block a struct where retyping would change which function runs, or what a trait supplies."""

from itertools import combinations

from tree_sitter import Node

from migrator.index import types as t
from migrator.index.library import conversion_cost
from migrator.index.scopes import standard_name
from migrator.index.symbols import Symbol
from migrator.index.types import Type
from migrator.plan.moves import Move
from migrator.plan.site import Site
from migrator.syntax.nodes import arguments, child, parts

_DERIVED = {
    "Writable": "write_to",
    "Equatable": "__eq__",
    "Comparable": "__eq__",
    "Hashable": "__hash__",
    "KeyElement": "__hash__",
}
"""Traits whose method the compiler derives from the fields, unless the struct has its own."""


def _retyped(site: Site, found: Type) -> Type:
    if found.struct in site.moves and found.struct:
        return site.moves[found.struct].native
    return found._replace(args=tuple(_retyped(site, each) for each in found.args))


def _inputs(site: Site, function: Symbol) -> list[Type]:
    return [site.index.annotated(function.module, formal.annotation) for formal in function.inputs]


def _involved(site: Site, functions: list[Symbol]) -> list[Move]:
    return [move for each in functions for of in _inputs(site, each) for move in site.moves_in(of)]


def check_definition(site: Site, function: Symbol) -> None:
    for first, second in combinations(function.overloads, 2):
        before = [_inputs(site, each) for each in (first, second)]
        shared = min(map(len, before))
        optional = all(
            formal.default for each in (first, second) for formal in each.inputs[shared:]
        )
        after = [[_retyped(site, of) for of in types[:shared]] for types in before]
        if optional and after[0] == after[1] and before[0][:shared] != before[1][:shared]:
            for move in _involved(site, [first, second]):
                site.block(
                    move,
                    second.identifier,
                    f"two overloads of `{function.name}` would collapse into one",
                )


def check_call(site: Site, node: Node) -> None:
    """Among overloads that mention a moving struct, a call must still have exactly its old choice."""
    callee = site.type_of(child(node, "function"))
    if not isinstance(callee.entity, Symbol) and not t.instance(callee).struct:
        return
    if (
        standard_name(callee.entity)
        or not (call := site.index.call_of(site.module, node))
        or len(call.candidates) < 2
    ):
        return
    if call.candidates[0].owner in site.moves:
        return
    given = [site.type_of(value) for _, value in arguments(node)]
    rivals = [
        each
        for each in call.candidates
        if each is not call.function
        and len(each.inputs) >= len(given) >= sum(not formal.default for formal in each.inputs)
    ]
    exact = call.function and all(
        site.type_of(value) == site.index.annotated(call.function.module, formal.annotation)
        for formal, value in call.pairs
    )
    for rival in rivals if not exact else ():
        costs = [
            conversion_cost(_retyped(site, a), _retyped(site, b))
            for a, b in zip(given, _inputs(site, rival), strict=False)
        ]
        for move in _involved(site, [rival]) if "never" not in costs else ():
            site.block(
                move,
                node,
                f"this call could choose another overload of `{rival.name}` afterwards; give its arguments exact types",
            )


def check_holder(site: Site, struct: Symbol, moves: list[Move]) -> None:
    """A struct with a field of a moving type must not have methods derived from that field."""
    members = site.index.members(struct)
    pending, seen = [struct], {struct}
    while pending:
        holder = pending.pop()
        listed = holder.node.child_by_field_name("traits")
        for each in parts(listed) if listed else ():
            trait = site.index.entity_of(holder.module, each)
            method = _DERIVED.get(standard_name(trait))
            if isinstance(trait, Symbol) and trait not in seen:
                seen.add(trait)
                pending.append(trait)
            for move in moves if method and method not in members else ():
                site.block(
                    move,
                    struct.identifier,
                    f"{struct.name} derives `{method}` from its fields, and the native type's differs",
                )


def check_repr(site: Site, piece: Node, holders: dict[Symbol, list[Move]]) -> None:
    """Newer compilers derive `repr` from the fields, and it spells their types."""
    if not site.draft.mojo.has("def") or b"repr" not in (piece.text or b""):
        return
    for name in site.module.occurrences([b"repr"]):
        call = name.parent
        if (
            call is None
            or call.type != "call"
            or not piece.start_byte <= name.start_byte < piece.end_byte
        ):
            continue
        for struct in [
            each for _, value in arguments(call) for each in site.type_of(value).structs()
        ]:
            for move in (
                holders.get(struct, []) if "write_repr_to" not in site.index.members(struct) else ()
            ):
                site.block(
                    move, call, f"the derived `repr` of {struct.name} would spell the native type"
                )
