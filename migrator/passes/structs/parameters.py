"""Block a struct whose values are compile-time parameters.

The compiler takes all NaNs of a dtype for one parameter. So once they are native, `count[F8(0x7F)]`
and `count[F8(0xFF)]` are the same function, and `materialize` gives the first NaN that it met.
"""

from tree_sitter import Node

from migrator.mojo.names.scopes import standard_name
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import arguments, child, text
from migrator.passes.structs.migration import StructMigration
from migrator.passes.structs.site import Site

_WHY = "is a compile-time parameter here, and the compiler merges native ones that are NaN"


def check_parameters(
    site: Site, nodes: list[Node], holders: dict[Symbol, list[StructMigration]]
) -> None:
    """`holders` has the structs that hold a moving one in a field."""
    for node in nodes:
        if node.type != "subscript":
            continue
        generic = site.type_of(child(node, "value"))
        is_materialize = standard_name(generic.entity) == "materialize"
        is_own = generic.name in ("type", "entity") and not standard_name(generic.entity)
        if not (is_materialize or is_own):
            continue
        for _, value in arguments(node):
            found = site.type_of(value)
            if found.name in ("type", "entity", "function"):
                continue
            held = [m for struct in found.structs() for m in holders.get(struct, [])]
            for migration in [*site.migrations_in(found), *held]:
                migration.parameters.add(text(value))
                if migration.has_several_nans and (is_own or len(migration.parameters) > 1):
                    site.block(migration, value, f"{migration.name} {_WHY}")
