"""The rules for operators on a struct, and for its use as a condition."""

from tree_sitter import Node

from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.edits import Piece, Span, as_argument, enclosed, span
from migrator.mojo.syntax.nodes import (
    arguments,
    child,
    field_text,
    is_condition,
    parent,
    unwrap,
    walk,
)
from migrator.mojo.syntax.precedence import CONDITIONAL, LEVELS, binding, demand
from migrator.mojo.types.infer import BINARY, UNARY
from migrator.passes.matching import Captures
from migrator.passes.structs import ordering
from migrator.passes.structs.members import helper_for
from migrator.passes.structs.site import Site


def operator(site: Site, captures: Captures) -> None:
    node = captures["site"]
    if node.type == "comparison" and "comparison" in (captures["left"].type, parent(node).type):
        _chain(site, node)
    elif pieces := _applied(site, node, [captures[e] for e in ("left", "right") if e in captures]):
        site.edit_as_call(node, *pieces)


def _chain(site: Site, link: Node) -> None:
    """`a < b < c` becomes two comparisons, joined by `and`."""
    while parent(link).type == "comparison":
        link = parent(link)
    links = [link]
    while (first := child(links[0], "left")).type == "comparison":
        links.insert(0, first)
    operands = [first, *(child(each, "right") for each in links)]
    site.consume(*links)
    pieces: list[Piece] = []
    for each, left, right in zip(links, operands, operands[1:], strict=False):
        has_struct = site.migration_of(left) or site.migration_of(right)
        new = _applied(site, each, [left, right]) if has_struct else []
        pieces += [
            " and ",
            *(new or [span(left), f" {field_text(each, 'operator')} ", span(right)]),
        ]
    if not all(_is_steady(site, each) for each in operands[1:-1]):
        why = "the middle of this chain would be computed twice; put it in a variable first"
        for migration in filter(None, map(site.migration_of, operands)):
            site.block(migration, link, why)
    site.edit(link, *enclosed(pieces[1:], LEVELS["and"], demand(link)))


def _is_steady(site: Site, node: Node) -> bool:
    return not any(e.type == "named_expression" or ordering.runs(site, e) for e in walk(node))


def _applied(site: Site, node: Node, operands: list[Node]) -> list[Piece]:
    """The call that an operator comes to. Nothing, where it stays as it is."""
    call = site.index.call_of(site.module, node)
    owner = call and call.candidates[0].owner
    if call and owner not in site.migrations:
        return []  # Another struct's operator, to which the value is an ordinary argument.
    migration = (
        site.migrations[owner] if owner else next(filter(None, map(site.migration_of, operands)))
    )
    symbol = field_text(node, "operator")
    method: Symbol | str | None = None
    if call:
        method = call.function or (call.candidates[0] if call.impossible else None)
    elif node.type == "comparison" and symbol in BINARY:
        same = site.type_of(operands[0]) == site.type_of(operands[1])
        method = f"__{BINARY[symbol]}__" if same else None
    elif node.type == "comparison" and symbol.split()[-1] == "in":
        held = site.type_of(operands[1])
        if site.index.method_call(site.module, operands[1], "__contains__", [("", operands[0])]):
            site.claim(operands[0])
            return []
        method = "in" if held.name == "List" and held.element == site.type_of(operands[0]) else None
    if method is None:
        stem = UNARY[symbol] if len(operands) == 1 else BINARY.get(symbol.removesuffix("="), "")
        inherited = site.may_inherit(migration, f"__{stem}__", f"__r{stem}__", f"__i{stem}__")
        is_typed = all(site.type_of(each).known for each in operands)
        if call or inherited or node.type == "comparison" or not is_typed:
            site.block(migration, node, f"cannot tell what `{symbol}` comes to here")
        else:
            site.broken(
                node,
                f"{migration.name} has no `{symbol}`, so this did not compile before; it "
                "may now mean the native operator",
            )
        site.claim(*operands)
        return []
    if call and call.impossible:
        site.broken(
            node,
            f"`{symbol}` of {migration.name} does not take this operand, so it did not "
            "compile before",
        )
    site.claim(*([call.receiver] if call and call.receiver else operands))
    name, given = helper_for(site, migration, node, method), [*map(as_argument, operands)]
    if len(operands) == 1:
        return [name, "(", given[0], ")"]
    if call and call.receiver == operands[1]:
        if _order_matters(site, *operands):
            why = "the helper would compute these operands in the other order"
            site.block(migration, node, f"{why}; put the left one in a variable first")
        return [name, "(", given[1], ", ", given[0], ")"]
    pieces: list[Piece] = [name, "(", given[0], ",", *_gap(site, node), given[1], ")"]
    if symbol.startswith("not"):
        return enclosed(["not ", *pieces], LEVELS["not"], demand(_outermost(node)))
    return pieces


def _outermost(node: Node) -> Node:
    return parent(node) if parent(node).type == "parenthesized_expression" else node


def _order_matters(site: Site, left: Node, right: Node) -> bool:
    if unwrap(left).type == "identifier" or unwrap(right).type == "identifier":
        return False  # A variable is read when the call runs, wherever it stands.
    return all(any(ordering.runs(site, each) for each in walk(side)) for side in (left, right)) or (
        any(ordering.changes(site, a, b) for a, b in ((left, right), (right, left)))
    )


def _gap(site: Site, node: Node) -> list[Piece]:
    """What stood between two operands, comments and line breaks included, less the operator."""
    left, sign, right = (child(node, name) for name in ("left", "operator", "right"))
    sides = [Span(left.end_byte, sign.start_byte), Span(sign.end_byte, right.start_byte)]
    broken: list[Piece] = [
        each for each in sides if b"\n" in site.module.source[each.start : each.end]
    ]
    return broken or [" "]


def subscript(site: Site, captures: Captures) -> None:
    node, value = captures["site"], captures["value"]
    migration, call = site.migration_of(value), site.index.call_of(site.module, node)
    stored = parent(node).type.endswith("assignment") and child(parent(node), "left") == node
    if (
        migration
        and call
        and call.function
        and not stored
        and all(v.type != "slice" for _, v in arguments(node))
    ):
        site.claim(value)
        site.edit(node, *site.call(site.helper(migration, call.function), node, value))


def truth(site: Site, captures: Captures) -> None:
    value = captures["value"]
    migration, call = (
        site.migration_of(value),
        site.index.method_call(site.module, value, "__bool__", []),
    )
    if unwrap(value).type == "boolean_operator":
        site.claim(value, unwrap(value))
    elif migration and call and call.function:
        site.claim(value)
        site.edit(value, site.helper(migration, call.function), "(", as_argument(value), ")")


def logical(site: Site, captures: Captures) -> None:
    """Between two of the struct, `and` and `or` give one of them, unless only the truth counts."""
    node, left, right = captures["site"], captures["left"], captures["right"]
    migration, call = (
        site.migration_of(node),
        site.index.method_call(site.module, left, "__bool__", []),
    )
    if migration is None or is_condition(node):
        for each in (
            (left, right) if is_condition(node) or site.type_of(node).name == "Bool" else ()
        ):
            truth(site, {"value": each})
    elif call and call.function:
        if not _is_steady(site, left) or unwrap(left).type == "boolean_operator":
            why = "this operand would be computed twice; put it in a variable first"
            site.block(migration, left, why)
        site.claim(left, right)
        test: list[Piece] = [site.helper(migration, call.function), "(", as_argument(left), ")"]
        then, otherwise = (left, right) if field_text(node, "operator") == "or" else (right, left)
        pieces = [
            *enclosed([span(then)], binding(then), LEVELS["or"]),
            " if ",
            *test,
            " else ",
            span(otherwise),
        ]
        site.edit(node, *enclosed(pieces, CONDITIONAL, demand(node)))
