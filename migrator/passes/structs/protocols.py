"""The rules for the library's functions that reach a struct's methods through its traits."""

from tree_sitter import Node

from migrator.catalog import stdlib
from migrator.mojo.names.scopes import standard_name
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.edits import as_argument, span
from migrator.mojo.syntax.nodes import arguments, child, text
from migrator.mojo.types.model import Type
from migrator.mojo.types.results import method_parts
from migrator.passes.matching import Captures
from migrator.passes.structs import ordering
from migrator.passes.structs.members import helper_for
from migrator.passes.structs.migration import StructMigration
from migrator.passes.structs.site import Site
from migrator.passes.structs.supplied import method, text_of

_ASSERTIONS = ("assert_equal", "assert_not_equal")


def _own(site: Site, value: Node, name: str) -> Symbol | None:
    call = site.index.method_call(site.module, value, name, [])
    return call.function if call else None


def _apply(
    site: Site, migration: StructMigration, chosen: Symbol | str, node: Node, value: Node
) -> None:
    site.claim(value)
    site.edit(node, site.helper(migration, chosen), "(", as_argument(value), ")")


def writer(site: Site, migration: StructMigration, of: Type) -> Symbol | str | None:
    """What gives the text that the struct writes, or that a list or an Optional of it does."""
    return method(site, migration, "String" if of.struct else of.name)


def _text(site: Site, migration: StructMigration, name: str) -> Symbol | str | None:
    """What `String(value)` or `repr(value)` calls."""
    return text_of(site, migration, "__repr__" if name == "repr" else "__str__", name)


def builtin_call(site: Site, captures: Captures) -> None:
    node, value = captures["site"], captures["value"]
    found, callee = site.type_of(value), child(node, "function")
    migration = site.migration_held(value)
    assert migration
    if site.index.call_of(site.module, node) or value.id in site.handled:
        return
    name, given = standard_name(site.index.entity_of(site.module, callee)), arguments(node)
    alone, receiver = len(given) == 1, method_parts(node)
    are_two = [site.type_of(each) for _, each in given[:2]] == [found] * 2 and found.struct
    chosen: Symbol | str | None = None
    if alone and name in ("String", "repr") and found.struct:
        chosen = _text(site, migration, name)
        if chosen is None:
            _as_text(site, migration, value, None)
            return
    elif alone and name in stdlib.CALLS_METHOD:
        chosen = _own(site, value, stdlib.CALLS_METHOD[name])
    if chosen:
        _apply(site, migration, chosen, node, value)
    elif alone and name in stdlib.SCALARS:
        if chosen := _own(site, value, "__int__" if "int" in stdlib.SCALARS[name] else "__float__"):
            _apply(site, migration, chosen, value, value)
    elif name in ("min", "max") and are_two and len(given) == 2:
        site.claim(*(each for _, each in given))
        site.edit(callee, helper_for(site, migration, node, name))
    elif name == "sort" and alone and found.name == "List":
        _sort(site, migration, node, value)
    elif name in _ASSERTIONS and are_two and {keyword for keyword, _ in given} <= {"", "msg"}:
        site.claim(*(operand for _, operand in given[:2]))
        site.consume(callee)
        site.edit(callee, helper_for(site, migration, node, name))
    elif name in stdlib.PRINTERS or (
        receiver and receiver[1] == "write" and not site.type_of(receiver[0]).struct
    ):
        _as_text(site, migration, value, writer(site, migration, found))
    elif (
        receiver
        and receiver[1] == "format"
        and receiver[0].type == "string"
        and "!r" not in text(receiver[0])
    ):
        # Before Mojo 0.26.2, `format` takes `__str__` only from a struct that also has a `repr`.
        by_str = "Representable" in map(standard_name, site.traits(migration.struct))
        chosen = None if by_str and found.struct else writer(site, migration, found)
        _as_text(
            site,
            migration,
            value,
            chosen or (_text(site, migration, "String") if found.struct else None),
        )


def _sort(site: Site, migration: StructMigration, node: Node, values: Node) -> None:
    site.claim(values)
    if chosen := method(site, migration, "sort"):
        site.edit(child(node, "function"), site.helper(migration, chosen))
    else:
        site.edit(values, span(values), ", ", helper_for(site, migration, node, "__lt__"))


def _as_text(
    site: Site, migration: StructMigration, value: Node, chosen: Symbol | str | None
) -> None:
    if chosen:
        ordering.check_early_read(site, migration, value)
        _apply(site, migration, chosen, value, value)
    else:
        site.claim(value)
        why = (
            f"cannot tell how {migration.name} prints here, and the native type prints its own way"
        )
        site.block(migration, value, why)


def interpolation(site: Site, captures: Captures) -> None:
    value = captures["value"]
    migration = site.migration_held(value)
    if migration and not text(captures["site"]).endswith("!r}"):
        _as_text(site, migration, value, writer(site, migration, site.type_of(value)))
