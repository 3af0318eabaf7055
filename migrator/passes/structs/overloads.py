"""Block a struct where retyping would change which function runs, or what a trait supplies."""

from itertools import chain, combinations

from tree_sitter import Node

from migrator.catalog import stdlib
from migrator.mojo.names.symbols import Formal, Symbol, bind
from migrator.mojo.syntax.nodes import (
    arguments,
    child,
    field_text,
    parent,
    parts,
    text,
    walk,
    words,
)
from migrator.mojo.types import model as t
from migrator.mojo.types.model import Type
from migrator.mojo.types.results import conversion_cost
from migrator.passes.structs.migration import StructMigration
from migrator.passes.structs.site import Site

SHOWING = {b"repr", b"print", b"String", b"write", b"write_repr_to", b"format", b"t"}
"""The words by which a statement can turn a value into text; `t` opens a t-string."""


def retyped(site: Site, found: Type) -> Type:
    if found.struct in site.migrations and found.struct:
        return site.migrations[found.struct].native
    return found._replace(args=tuple(retyped(site, each) for each in found.args))


def _inputs(site: Site, function: Symbol) -> list[Type]:
    return [site.index.annotated(function.module, formal.annotation) for formal in function.inputs]


def _involved(site: Site, functions: list[Symbol]) -> list[StructMigration]:
    return site.migrations_in(*(of for each in functions for of in _inputs(site, each)))


def check_definition(site: Site, function: Symbol) -> None:
    for first, second in combinations(function.overloads, 2):
        _check_implicit(site, first, second)
        before = [_inputs(site, each) for each in (first, second)]
        shared = min(map(len, before))
        optional = all(
            formal.default for each in (first, second) for formal in each.inputs[shared:]
        )
        after = [[retyped(site, of) for of in types[:shared]] for types in before]
        if optional and after[0] == after[1] and before[0][:shared] != before[1][:shared]:
            for migration in _involved(site, [first, second]):
                site.block(
                    migration,
                    second.identifier,
                    f"two overloads of `{function.name}` would collapse into one",
                )


def _check_implicit(site: Site, first: Symbol, second: Symbol) -> None:
    """Implicit constructors run where no code names them, so two may not compete for a number."""
    if any("implicit" not in function.decorators for function in (first, second)):
        return
    takes = [
        retyped(site, of) for function in (first, second) for of in _inputs(site, function)[:1]
    ]
    if not any(of.struct or of.name == "String" for of in takes):
        for migration in _involved(site, [first, second]):
            why = "a number could take another of these implicit constructors afterwards"
            site.block(migration, second.identifier, why)


def check_call(site: Site, node: Node) -> None:
    """Among overloads that mention a moving struct, a call or operator must choose as before."""
    call = site.index.call_of(site.module, node)
    if call is None or (call.candidates and call.candidates[0].owner in site.migrations):
        return
    if node.type == "call":
        struct = t.instance(site.type_of(child(node, "function"))).struct
        if struct and "fieldwise_init" in struct.decorators:
            _check_fieldwise(site, node, struct, call.candidates)
    is_exact = call.function and all(
        site.type_of(value) == site.index.annotated(call.function.module, formal.annotation)
        for formal, value in call.pairs
    )
    if is_exact or len(call.candidates) < 2:
        return
    for rival in call.candidates:
        pairs = bind(rival.inputs, call.given)
        if rival is call.function or pairs is None:
            continue
        if all(_may_take(site, rival, formal, value) for formal, value in pairs):
            why = f"this call could choose another overload of `{rival.name}` afterwards"
            for migration in _involved(site, [rival]):
                site.block(migration, node, f"{why}; give its arguments exact types")


def _may_take(site: Site, function: Symbol, formal: Formal, value: Node) -> bool:
    """In the choice of an overload, an integer scalar competes even for a float literal."""
    given = retyped(site, site.type_of(value))
    wanted = retyped(site, site.index.annotated(function.module, formal.annotation))
    is_literal = given == t.FLOAT_LITERAL and wanted.name == "Scalar"
    return is_literal or conversion_cost(given, wanted) != "never"


def _check_fieldwise(site: Site, node: Node, struct: Symbol, others: list[Symbol]) -> None:
    """The constructor that `@fieldwise_init` makes is an overload too."""
    fields = [site.index.type_of_entity(each) for each in site.index.fields(struct)]
    given = [site.type_of(value) for _, value in arguments(node)]
    rivals = [_inputs(site, each) for each in others if bind(each.inputs, arguments(node))]
    after = [[retyped(site, each) for each in types] for types in (fields, *rivals)]
    if (
        rivals
        and len(given) == len(fields)
        and (given not in (fields, *rivals) or after[0] in after[1:])
    ):
        for migration in site.migrations_in(*chain(fields, *rivals)):
            site.block(
                migration,
                node,
                f"this call could choose another constructor of {struct.name}; give its "
                "arguments exact types",
            )


def check_repr(site: Site, piece: Node, holders: dict[Symbol, list[StructMigration]]) -> None:
    """Newer compilers derive `repr` from the fields, and it spells their types."""
    source = piece.text or b""
    is_derived = any(mojo.has("def") for mojo in site.edits.mojo.allowed)
    if not holders or not is_derived or SHOWING.isdisjoint(words(source)):
        return
    for node in walk(piece):
        if node.type not in ("arguments", "interpolation"):
            continue
        callee = (
            text(node) if node.type == "interpolation" else field_text(parent(node), "function")
        )
        if node.type == "arguments" and SHOWING.isdisjoint(words(callee.encode(errors="replace"))):
            continue
        for found in map(site.type_of, parts(node)):
            # A container shows its elements by their `repr`.
            by_repr = "repr" in callee or "!r" in callee or found.name in stdlib.CONTAINERS
            for struct in found.structs() if by_repr else ():
                members = site.index.members(struct)
                for migration in holders.get(struct, []) if "write_repr_to" not in members else ():
                    site.block(
                        migration,
                        node,
                        f"the derived `repr` of {struct.name} would spell the native type",
                    )
