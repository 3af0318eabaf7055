"""The rules for a struct's name, constructors, methods, constants and raw field."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from migrator.catalog.stdlib import spell_scalar
from migrator.graph.purity import is_pure
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.edits import Piece, as_argument, span
from migrator.mojo.syntax.nodes import (
    COMPOSITE,
    arguments,
    child,
    field_text,
    line,
    parent,
    text,
    unwrap,
    walk,
)
from migrator.mojo.types import model as t
from migrator.mojo.types.infer import Call
from migrator.mojo.types.results import conversion_cost
from migrator.passes.matching import Captures
from migrator.passes.structs import ordering, origins, overwritten
from migrator.passes.structs.migration import ONE, StructMigration, only_sets_field
from migrator.passes.structs.site import Site
from migrator.passes.structs.supplied import method

_FROM_TRAITS = ("__eq__", "__ne__", "__gt__", "__le__", "__ge__")


def type_name(site: Site, captures: Captures) -> None:
    node = captures["site"]
    migration = site.migration_named(node)
    if migration and site.index.entity_of(site.module, node) is migration.struct:
        site.edit(node, site.native_type(migration, node))
        site.consume(*walk(node)[1:])


def constructor(site: Site, captures: Captures) -> None:
    node, named = captures["site"], captures["type"]
    migration, call = site.migration_named(named), site.index.call_of(site.module, node)
    assert migration and call
    site.consume(*walk(named))
    given = arguments(node)
    fieldwise = migration.struct.is_fieldwise and len(given) == 1
    if fieldwise and given[0][0] in ("", migration.raw.name):
        cost = conversion_cost(site.type_of(given[0][1]), t.scalar(migration.storage))
        if cost == "exact" or call.impossible:
            if cost == "never":
                site.broken(
                    node,
                    f"{migration.name} is built from raw bits, and this argument is not "
                    "that; it did not compile before",
                )
            site.edit(node, *_raw(site, migration, node, given[0][1], "__init__"))
            return
        if cost == "maybe":
            site.block(
                migration,
                node,
                "cannot tell which constructor this calls; give the argument a type",
            )
            return
    if call.function is None and (
        not call.impossible or not call.candidates or any(site.migration_of(v) for _, v in given)
    ):
        site.block(
            migration, node, "cannot tell which constructor this calls; give the argument a type"
        )
        return
    function = call.function or call.candidates[0]
    if call.impossible:
        site.broken(
            node,
            f"no constructor of {migration.name} takes this, so it did not compile "
            "before and still does not",
        )
        site.edit(node, *site.call(site.helper(migration, function), node, None))
    else:
        site.edit(node, *construct(site, migration, function, node, given[0][1] if given else None))


def construct(
    site: Site, migration: StructMigration, function: Symbol, node: Node, value: Node | None
) -> list[Piece]:
    """A constructor's call, or its implicit application to `value` where that is the node."""
    stored, inputs = only_sets_field(function, migration.raw), function.inputs
    name, (kept, _, mask) = inputs[0].name if inputs else "", text(stored).partition(" & ")
    takes = [site.index.annotated(function.module, each.annotation) for each in inputs]
    is_raw = kept == name and takes == [t.scalar(migration.storage)]
    given = value or (inputs[0].default if is_raw else None if inputs else stored)
    if given and (is_raw or not inputs) and (not mask or _is_within(given, mask)):
        if value is not None and (value == node or child(node, "arguments").named_child_count == 1):
            return _raw(site, migration, node, value, function)
        if given.type == "integer" and value is None:
            return _literal(site, migration, node, given)
    helper = site.helper(migration, function)
    return [helper, "(", span(node), ")"] if value == node else site.call(helper, node, None)


def _number(code: str) -> int | None:
    return int(code, 0) if re.fullmatch(r"0|[1-9]\d*|0[xX][\da-fA-F]+|0[bB][01]+", code) else None


def _is_within(value: Node, mask: str) -> bool:
    """Whether a mask is idle: the value is a literal inside it, or has been masked already."""
    value = unwrap(value)
    bound = child(value, "right") if field_text(value, "operator") == "&" else value
    most, allowed = _number(text(bound)), _number(mask)
    return most is not None and allowed is not None and not most & ~allowed


def _literal(site: Site, migration: StructMigration, node: Node, code: Node) -> list[Piece]:
    """A scale of 1.0 gets a name. A test that spells out a code is about that code."""
    decoder, form = migration.candidate.main(encodes=False), migration.form
    function = site.index.function_around(site.module, node)
    is_one = (
        _number(text(code)) == form.one
        and decoder
        and decoder.analysis.reading(hex(form.one)) == "1.0"
    )
    if is_one and form.bits == 8 and not site.member and not (function and function.is_test):
        return [site.helper(migration, ONE)]
    if form.carrier:
        return [f"{site.native_type(migration, node)}({text(code)})"]
    if zero := site.as_zero(migration, code, node):
        return zero
    storage = site.builtin(migration, node, spell_scalar(migration.storage))
    return site.from_bits(migration, [f"{storage}({text(code)})"])


def _held(migration: StructMigration, holder: Node) -> Piece:
    return span(holder) if migration.form.carrier else as_argument(holder)


def _raw(
    site: Site, migration: StructMigration, node: Node, value: Node, fallback: Symbol | str
) -> list[Piece]:
    found = site.type_of(value)
    # `UInt8(x)` takes more than the constructor did, so other types go through a helper.
    if found not in (t.scalar(migration.storage), t.INT_LITERAL) or (
        value != node and child(node, "arguments").named_child_count > 1
    ):
        name = site.helper(migration, fallback if isinstance(fallback, Symbol) else "bits")
        return [name, "(", span(value), ")"] if value == node else site.call(name, node, None)
    if value.type == "integer":
        return _literal(site, migration, node, value)
    if migration.form.carrier:
        # `UInt8(x)` keeps the precedence, and stays a copy where `x` would be a place.
        return [site.native_type(migration, node), "(", span(value), ")"]
    return site.from_stored(migration, value)


def method_call(site: Site, captures: Captures) -> None:
    node, holder, name = captures["site"], captures["value"], text(captures["name"])
    migration = site.migration_of(holder) or site.migration_named(holder)
    assert migration
    members = site.index.members(migration.struct).get(name)
    if members and members[0].kind != "function":
        return
    site.consume(parent(holder), child(node, "function"))
    site.claim(holder)
    if members is None and name == "copy":
        return
    if members is None and name not in _FROM_TRAITS:
        _missing(site, migration, holder, name)
        return
    call = site.index.call_of(site.module, node)
    is_static = site.migration_named(holder) is not None
    if name in ("__init__", "__copyinit__", "__moveinit__", "__del__") or (
        call and call.function is None and not call.impossible
    ):
        site.block(migration, node, f"cannot tell what this call of `{name}` comes to")
        return
    function = call and (call.function or call.candidates[0])
    if call and call.impossible:
        site.broken(
            node,
            f"`{migration.name}.{name}` does not take these arguments, so this did not "
            "compile before",
        )
    receiver = None if is_static else holder
    if is_static:
        site.consume(*walk(holder))
    elif function and not function.takes_self:
        if holder.type != "identifier":
            site.block(
                migration,
                node,
                "a static method is called on a value that takes computing; call it on the type",
            )
        receiver = None
    if call and call.receiver:
        site.claim(call.receiver)
    if function is None:
        site.claim(*(value for _, value in arguments(node)))
    pieces = site.call(helper_for(site, migration, node, function or name), node, receiver)
    if (callee := child(node, "function")).type == "subscript":
        pieces.insert(1, span(child(callee, "arguments")))
    site.edit(node, *pieces)


def helper_for(site: Site, migration: StructMigration, node: Node, wanted: Symbol | str) -> str:
    """A method's helper. By name, it may be one that a trait or the library supplies."""
    found = method(site, migration, wanted) if isinstance(wanted, str) else wanted
    if found is None:
        site.block(migration, node, f"{migration.name} has no `{wanted}` of its own")
    return site.helper(migration, found) if found else ""


def _missing(site: Site, migration: StructMigration, holder: Node, name: str) -> None:
    if site.may_inherit(migration, name) or name.startswith(("__", "write_")):
        site.block(
            migration,
            holder,
            f"`{name}` may come from a trait, which the native type lacks or implements "
            "differently",
        )
    else:
        site.broken(holder, f"{migration.name} has no `{name}`, so this did not compile before")


def attribute(site: Site, captures: Captures) -> None:
    node, holder, name = captures["site"], captures["value"], text(captures["name"])
    migration = site.migration_of(holder) or site.migration_named(holder)
    assert migration
    member = site.index.members(migration.struct).get(name, [None])[0]
    site.claim(holder)
    if member is None:
        _missing(site, migration, holder, name)
    elif member is migration.raw and site.migration_of(holder):
        if not migration.form.carrier:
            if _is_borrowed(site, node):
                why = f"`{name}` is used as a place, and a bitcast gives only a value"
                site.block(migration, node, why)
            ordering.check_early_read(site, migration, node)
        if site.member:
            migration.reads_bits.add(site.member)
        site.edit(node, *site.to_bits(migration, holder, [_held(migration, holder)]))
    elif member.kind == "constant" and (
        site.migration_named(holder) or holder.type == "identifier"
    ):
        site.consume(*walk(holder))
        site.edit(node, site.helper(migration, member))
    else:
        site.block(migration, node, f"`{name}` is used as a value, not called")


def _is_borrowed(site: Site, node: Node) -> bool:
    """Whether something may write through this expression, or keep its address."""
    above = parent(node)
    while above.type in (
        "parenthesized_expression",
        "conditional_expression",
        "tuple",
        "expression_list",
    ):
        node, above = above, parent(above)
    if above.type in ("assignment", "augmented_assignment", "named_expression"):
        return child(above, "left") == node
    if above.type in ("variable_declaration", "transfer"):
        return field_text(above, "kind") == "ref" or above.type == "transfer"
    if above.type == "return_statement":
        function = site.index.function_around(site.module, node)
        return function is not None and any(
            each.type == "convention" for each in function.node.named_children
        )
    if above.type in ("attribute", "subscript") and above.start_byte == node.start_byte:
        mutates = field_text(above, "attribute").startswith(("__i", "__set")) and field_text(
            above, "attribute"
        ) not in ("__int__", "__index__", "__invert__")
        return mutates or (above.type == "subscript" and _is_borrowed(site, above))
    if above.type == "keyword_argument" and field_text(above, "name") == "to":
        return True
    listed = parent(above) if above.type == "keyword_argument" else above
    if listed.type != "arguments":
        return above.type == "convention"
    call: Call | None = site.index.call_of(site.module, parent(listed))
    if call is None:
        return text(child(parent(listed), "function")).rpartition(".")[2] in (
            "swap",
            "address_of",
            "origin_of",
            "__origin_of",
            "keep",
        )
    formals = [formal for formal, value in call.pairs if value == node] or [
        f for each in call.candidates for f in each.inputs
    ]
    return any(formal.writes for formal in formals)


def _only_looks_up(site: Site, node: Node, place: Node) -> bool:
    """Whether a `__getitem__` still runs once, because a `__setitem__` stores; or does no more."""
    call = site.index.call_of(site.module, node) if node.type == "subscript" else None
    if call is None or call.function is None or call.function.owner is None:
        return False
    if node == place and "__setitem__" in site.index.members(call.function.owner):
        return True
    inside = walk(call.function.body)
    acts = (each for each in inside if each.type == "call" or each.type.endswith("assignment"))
    return all(
        field_text(each, "function") in ("debug_assert", "len", "Int", "Error") for each in acts
    )


def _reads_before_it_stores(site: Site, element: Node) -> bool:
    """`d[key].bits = x` runs a getter, which can raise or do more, and `d[key] = x` does not."""
    if element.type != "subscript":
        return False
    container = site.type_of(child(element, "value"))
    if container.struct is None:
        return container.name == "Dict"
    members = site.index.members(container.struct)
    code = [node for getter in members.get("__getitem__", []) for node in walk(getter.body)]
    acts = any(node.type.endswith(("call", "assignment", "raise_statement")) for node in code)
    return acts and "__setitem__" in members


def raw_write(site: Site, captures: Captures) -> None:
    node, place, holder, value = (
        captures["site"],
        captures["place"],
        captures["value"],
        captures["new"],
    )
    migration = site.migration_of(holder)
    assert migration
    if text(captures["name"]) != migration.raw.name:
        return
    site.consume(place)
    site.claim(holder)
    if node.type == "assignment" and holder.type == "identifier":
        overwritten.drop_unread_value(site, migration, node, holder)
    if node.type == "assignment" and _reads_before_it_stores(site, unwrap(holder)):
        why = "this looks the element up first, and a plain store would not"
        site.block(migration, node, f"{why}; read it into a variable, change that, and store it")
    if migration.form.carrier:
        site.edit(place, span(holder))
        return
    found = site.type_of(value)
    if conversion_cost(found, t.scalar(migration.storage)) == "never":
        site.broken(
            node,
            f"`{text(captures['name'])}` holds raw bits, and this is not that; it did not "
            "compile before",
        )
        bits: list[Piece] = [site.helper(migration, "bits"), "(", span(value), ")"]
    elif value.type == "assignment" or parent(node).type == "assignment":
        site.block(migration, node, "a chained assignment to the raw bits; split it in two")
        return
    elif node.type == "assignment":
        bits = site.from_stored(migration, value)
    else:
        if any(
            each.type == "named_expression"
            or (ordering.runs(site, each) and not _only_looks_up(site, each, holder))
            for each in walk(holder)
        ):
            advice = (
                "bind it with `ref` first"
                if origins.has_origin(site, holder)
                else "read it into a variable, change that, and store it back"
            )
            site.block(migration, node, f"the new code would compute this place twice; {advice}")
        ordering.check_early_read(site, migration, place)
        updates = [node, *_further_updates(site, migration, node)]
        bits = site.to_bits(migration, holder, [_held(migration, holder)])
        for right in (child(update, "right") for update in updates):
            bits.append(f" {field_text(node, 'operator')[:-1]} ")
            bits += ["(", span(right), ")"] if right.type in COMPOSITE else [span(right)]
        for update in updates[1:]:
            site.consume(update, *walk(child(update, "left")))
        new = site.from_bits(migration, bits)
        site.edit_range(node.start_byte, updates[-1].end_byte, span(holder), " = ", *new)
        return
    site.edit(node, span(holder), " = ", *bits)


def _further_updates(site: Site, migration: StructMigration, first: Node) -> Iterator[Node]:
    """Yield each `a.bits |= x` on the following lines that can join the first in one bitcast."""
    place, operator = child(first, "left"), field_text(first, "operator")
    holder, update = child(place, "object"), first
    while operator in ("|=", "&=", "^=") and holder.type == "identifier":
        following = update.next_sibling
        if not following or line(following) != update.end_point[0] + 2:
            return
        update, alike = following, (text(place), operator)
        if (field_text(update, "left"), field_text(update, "operator")) != alike:
            return
        value = child(update, "right")
        # Another name may stand for the holder, so no value of a struct may be read.
        names = (node for node in walk(value) if node.type == "identifier")
        if any(struct for name in names for struct in site.type_of(name).structs()):
            return
        is_bits = site.type_of(value) in (t.scalar(migration.storage), t.INT_LITERAL)
        if not is_bits or not _is_arithmetic(site, value):
            return
        yield update


def _is_arithmetic(site: Site, value: Node) -> bool:
    """Return whether an expression only computes with variables that are numbers of their own."""
    for node in walk(value):
        found = site.index.entity_of(site.module, node) if node.type == "identifier" else None
        if isinstance(found, Symbol) and field_text(found.node, "kind") == "ref":
            return False
    return is_pure(site.index, site.module, value) and not any(
        node.type in ("subscript", "attribute") for node in walk(value)
    )
