"""Block a struct at any use that no rule rewrote, unless the use only moves the value about."""

from tree_sitter import Node

from migrator.catalog import stdlib
from migrator.mojo.names.scopes import standard_name
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.edits import replace
from migrator.mojo.syntax.nodes import arguments, child, field_text, parent, parts, text
from migrator.mojo.types import model as t
from migrator.mojo.types.flows import PASSES_THROUGH, destinations
from migrator.mojo.types.generics import only_moves
from migrator.mojo.types.infer import APPLIED
from migrator.mojo.types.model import Type
from migrator.mojo.types.results import conversion_cost, method_parts
from migrator.passes.structs import generics, moves, ordering, origins
from migrator.passes.structs.members import construct
from migrator.passes.structs.migration import StructMigration
from migrator.passes.structs.overloads import check_call, retyped
from migrator.passes.structs.site import Site

_DECLARATIONS = ("variable_declaration", "constant_declaration", "assignment", "named_expression")
_PLAIN = "expression_statement tuple_pattern pattern_list binding convention capture".split()
_WRAPPERS = ("parenthesized_expression", "transfer", "comptime_expression", "await")
_HOLD_TYPES = (
    "formal_type",
    "function_type",
    "formal",
    "function_definition",
    "splat",
    "tuple",
    "parenthesized_expression",
)
_OF_VARIANTS = ("", "isa", "set", "take", "unsafe_take", "unsafe_get", "copy")
_DISPLAYS = ("tuple", "list", "expression_list", "comprehension")


def audit(
    site: Site,
    nodes: list[Node],
    values: list[tuple[Node, Type]],
    reaching: dict[str, list[StructMigration]],
) -> None:
    """`reaching` names the members of other structs that hold or return a migrating struct."""
    wanted = destinations(site.index, site.module, nodes)
    for value, of in wanted.values():
        if of.args or of.entity:
            _arrival(site, value, of)
    for node in nodes:
        moves.check_move(site, node)
        if node.type in APPLIED:
            ordering.check_shared_argument(site, node)
            check_call(site, node)
    for node, found in values:
        kind = node.type
        if kind == "call":
            _default_elements(site, node, found)
        if kind in APPLIED:
            _generic_call(site, node, found)
        if found.struct or kind in ("attribute", "parenthesized_expression"):
            origins.keep_origin(site, node)
        if kind == "attribute":
            _unknown_holder(site, node, reaching)
        if node.id in site.handled or not (found.args or found.entity) or not found.known:
            continue
        if found.name == "entity":
            _function_value(site, node, found, wanted[node.id][1] if node.id in wanted else None)
        elif migrations := site.migrations_in(found):
            goal = wanted[node.id][1] if node.id in wanted else None
            why = (
                _type_objection(site, node)
                if found.name == "type"
                else _value_objection(site, node, found, goal)
            )
            for migration in migrations if why else ():
                site.block(migration, node, f"{migration.name} {why}")


def _arrival(site: Site, value: Node, wanted: Type) -> None:
    """Handle a value of another type that is converted to a migrating struct implicitly."""
    struct = (wanted.element if wanted.name == "Optional" else wanted).struct
    migration, found = site.migrations.get(struct) if struct else None, site.type_of(value)
    is_optional = found.name in ("Optional", "None")
    if migration is None or found.struct is struct or is_optional or value.type == "assignment":
        is_empty = not parts(value) and wanted.name in stdlib.START_EMPTY
        is_built = value.type == "braces" and wanted.name != "Dict" and not is_empty
        is_built &= bool(parts(value)) or wanted.struct is None
        for each in site.migrations_in(wanted) if is_built else ():
            site.block(each, value, "an initialiser list builds it here; name the constructor")
        return
    if value.type in ("braces", "list"):
        site.block(migration, value, "an initialiser list builds it here; name the constructor")
        return
    implicit = [
        each
        for each in site.index.members(migration.struct).get("__init__", [])
        if "implicit" in each.decorators
    ]
    by_field = b'"implicit"' in b"".join(
        each.text or b""
        for each in migration.struct.node.named_children
        if each.type == "decorator"
    )
    if not implicit and not by_field:
        if found.known:
            site.broken(
                value,
                f"this is not a {migration.name}, so it did not compile before; with the "
                "native type it may, as a number",
            )
        return
    function = site.index.choose(site.module, implicit, [("", value)]).function
    if not found.known or function is None or by_field:
        site.block(
            migration,
            value,
            "cannot tell whether an implicit constructor runs here; call it by name",
        )
    else:
        ordering.check_early_read(site, migration, value)
        # First in line, so that it wraps whatever a rule made of the value itself.
        site.edits.replacements[site.module].insert(
            0, replace(value, *construct(site, migration, function, value, value))
        )


def _default_elements(site: Site, call: Node, made: Type) -> None:
    """A container that fills itself calls the default constructor, and the native one gives 0."""
    is_container = made.name in (*stdlib.CONTAINERS, "Variant")
    is_built = site.type_of(child(call, "function")).name == "type" and not arguments(call)
    if is_container and is_built and made.name not in stdlib.START_EMPTY:
        for migration in site.migrations_in(made):
            why = f"this {made.name} starts with default values, and the native default is another"
            site.block(migration, call, f"{why}; give it its first values")


def _unknown_holder(site: Site, node: Node, reaching: dict[str, list[StructMigration]]) -> None:
    name, holder = field_text(node, "attribute"), site.type_of(child(node, "object"))
    is_other = holder.struct or holder.name in ("type", "entity", "Variant", *stdlib.CONTAINERS)
    if is_other or (holder.known and not holder.args):
        return
    for migration in reaching.get(name, ()):
        why = f"`{name}` may be a {migration.name} here, but its holder's type is unknown"
        site.block(migration, node, f"{why}; annotate it")


def _generic_call(site: Site, node: Node, found: Type) -> None:
    """A value may go into generic code that only moves it, if what comes back is known."""
    call = site.index.call_of(site.module, node)
    named = site.type_of(child(node, "function")) if node.type == "call" else t.UNKNOWN
    generic = (call and call.function) or generics.generic_named(named)
    owners = [generic, generic.owner] if generic else []
    if not generic or not any(only_moves(p) for each in owners if each for p in each.parameters):
        return
    given = [each for _, each in arguments(node)] if node.type in ("call", "subscript") else []
    given += [call.receiver] if call and call.receiver else []
    moving = site.migrations_in(named, *map(site.type_of, given))
    if moving and not (found.known and generics.is_blind(site, generic)):
        for migration in moving:
            why = f"flows into `{generic.qualified}`, whose use of it cannot be checked"
            site.block(migration, node, f"{migration.name} {why}")


def _function_value(site: Site, node: Node, found: Type, wanted: Type | None) -> None:
    """A function of a moving struct may go only where its type is the project's, and moves too."""
    function, above = found.entity, parent(node)
    called = above.type in ("call", "subscript") and above.start_byte == node.start_byte
    if not isinstance(function, Symbol) or function.kind != "function" or called:
        return
    is_named = above.type in _DECLARATIONS and wanted is None and not function.overloads[1:]
    takers = (
        {site.type_of(each) for each in parts(parent(above))[:1]}
        if above.type in ("indices", "arguments")
        else set()
    )
    if (
        is_named
        or (wanted and wanted.name == "function")
        or any(standard_name(e.entity) == "sort" for e in takers)
    ):
        return
    for each in function.overloads:
        types = [site.index.annotated(each.module, formal.annotation) for formal in each.formals]
        for migration in site.migrations_in(*types, site.index.result_of(each)):
            why = f"`{each.name}` takes or gives a {migration.name} and is passed as a value"
            site.block(migration, node, why)


def _type_objection(site: Site, node: Node) -> str | None:
    above = parent(node)
    given = node
    if above.type == "keyword_argument":
        node, above = above, parent(above)
    if above.type in (*_DECLARATIONS, *_HOLD_TYPES):
        return None
    if above.type in ("call", "subscript", "attribute") and above.start_byte == node.start_byte:
        made = t.instance(site.type_of(node))
        known = (
            above.type != "attribute" or field_text(above, "attribute") in stdlib.CONTAINER_METHODS
        )
        is_holder = made.struct is not None and made.struct not in site.migrations
        return (
            None
            if is_holder or (made.name in (*stdlib.CONTAINERS, "Variant") and known)
            else "is used in a way that no rule understands"
        )
    if above.type != "indices":
        return "is used as a type where no rule understands it"
    generic = child(parent(above), "value")
    container = t.instance(site.type_of(generic))
    if container.name in stdlib.CONTAINERS and not (
        container.name == "Dict" and node == parts(above)[0]
    ):
        return None
    if container.name == "Variant":
        members = [retyped(site, t.instance(site.type_of(each))) for each in parts(above)]
        return None if len(set(members)) == len(members) else "would be in this Variant twice"
    holder = child(generic, "object") if generic.type == "attribute" else generic
    if site.type_of(holder).name == "Variant" or generics.takes_blindly(
        site, generics.generic_named(site.type_of(generic)), parent(above), given
    ):
        return None
    name = standard_name(site.index.entity_of(site.module, generic))
    is_cast = (
        generic.type == "attribute"
        and field_text(generic, "attribute") in stdlib.POINTER_CASTS
        and not site.type_of(child(generic, "object")).struct
    )
    return (
        None
        if is_cast or name in (*stdlib.SIZES, *stdlib.ALLOCATORS)
        else f"is a parameter of `{text(generic)}`, whose use of it cannot be checked"
    )


def _accepts(wanted: Type, found: Type) -> bool:
    if wanted in (found, PASSES_THROUGH) or (wanted.name == "Optional" and wanted.args == (found,)):
        return True
    if wanted.name == "Variant":
        return found in wanted.args
    related = {wanted.name, found.name} <= stdlib.POINTERS or (
        wanted.name == "Span" and found.name in stdlib.SEQUENCES
    )
    return related and wanted.args == found.args


def _value_objection(site: Site, node: Node, found: Type, wanted: Type | None) -> str | None:
    if wanted is not None:
        if _accepts(wanted, found):
            return None
        if conversion_cost(found, wanted) == "never":
            site.broken(node, "this value has the wrong type, so it did not compile before")
            return None
        return "flows into a generic, a trait or a type whose use of it cannot be checked"
    above = parent(node)
    if above.type == "keyword_argument":
        node, above = above, parent(above)
    kind, leads = above.type, above.start_byte == node.start_byte
    if kind in (*_PLAIN, *_WRAPPERS, *_DECLARATIONS, "for_statement", "for_clause"):
        iterated = kind.startswith("for_") and child(above, "right") == node
        return None if not iterated or found.name in stdlib.CONTAINERS else "is iterated over"
    if kind == "braces" and not site.type_of(above).known:
        return "is given to a constructor that has no name; write the type's name in place of `{}`"
    is_condition = kind == "not_operator" or above.child_by_field_name("condition") == node
    if not is_condition and (kind in _DISPLAYS or kind == "conditional_expression"):
        return (
            None
            if _is_whole(site.type_of(above))
            else "is mixed with a value of another or unknown type"
        )
    if kind == "arguments":
        return _argument_objection(site, parent(above), found)
    if (
        kind == "indices"
        and standard_name(site.type_of(child(parent(above), "value")).entity) == "materialize"
    ):
        return None
    is_holder = found.struct is not None and found.struct not in site.migrations
    is_applied = leads and kind in ("attribute", "subscript", "call")
    if is_applied and (is_holder or found.name in ("Variant", "function")):
        is_known = found.name != "Variant" or field_text(above, "attribute") in _OF_VARIANTS
        return None if is_known else "is in a Variant that is used in an unknown way"
    if found.name in stdlib.CONTAINERS:
        if is_condition or (kind == "subscript" and leads):
            return None
        if kind == "attribute":
            name = field_text(above, "attribute")
            return (
                None
                if name in stdlib.CONTAINER_METHODS
                else f"is reached by `{found.name}.{name}`, whose use of it cannot be checked"
            )
        symbol = field_text(above, "operator")
        if found.name == "Dict" and symbol in ("in", "not in") and not leads:
            return None
        if found.name in stdlib.POINTERS and kind in (
            "binary_operator",
            "augmented_assignment",
            "comparison",
        ):
            return None
        if (found.name == "Optional" and symbol.startswith("is")) or (
            found.name == "List" and symbol in ("+", "+=", "*")
        ):
            return None
        if kind == "boolean_operator" and parent(above).child_by_field_name("condition") == above:
            return None
    return "is used in a way that no rule understands"


def _is_whole(found: Type) -> bool:
    """Whether no struct has been lost inside an unknown type."""
    return (found.known or not found.args) and all(map(_is_whole, found.args))


def _argument_objection(site: Site, call: Node, found: Type) -> str | None:
    function = child(call, "function")
    callee, method = site.type_of(function), method_parts(call)
    if standard_name(callee.entity) in stdlib.MOVERS and (
        found.name in stdlib.CONTAINERS
        or found.struct not in (None, *site.migrations)
        or standard_name(callee.entity) in ("swap", "origin_of")
    ):
        return None
    functions = [*callee.args, *(site.type_of(each) for _, each in arguments(call))]
    if standard_name(callee.entity) == "sort" and any(map(generics.generic_named, functions)):
        return None  # It has a comparison of its own.
    if (
        t.instance(callee).name in stdlib.CONTAINERS
        and _is_whole(site.type_of(call))
        and len(arguments(call)) <= 2
    ):
        return None
    if method and method[1] == "init_pointee_move_from":
        return None
    return (
        f"is passed to `{text(function)}`, whose use of it cannot be checked, or which has several "
        "overloads that could take it"
    )
