"""Find every function in which a value of some types can occur, without reading the others.

Such a function must name the type, or a carrier: a declaration whose signature or fields name the
type or another carrier. So the search follows names, from the types outwards.
"""

from collections.abc import Container
from dataclasses import dataclass, field

from tree_sitter import Node

from migrator.mojo.names.declarations import pattern_names
from migrator.mojo.names.modules import Module
from migrator.mojo.names.scopes import is_reference
from migrator.mojo.names.symbols import Entity, External, Symbol
from migrator.mojo.syntax.nodes import ancestors, child, encoded, parent, parts, text, within
from migrator.mojo.types.infer import Index

Origins = frozenset[object]
_HOLDERS = ("struct_definition", "trait_definition", "extension_definition")


@dataclass
class Spread:
    carriers: dict[Symbol, Origins] = field(default_factory=dict)
    """Each carrier, with the types that it carries."""
    names: dict[bytes, Origins] = field(default_factory=dict)
    units: dict[Module, dict[Node, Origins]] = field(default_factory=dict)
    """The functions, members and top-level statements that mention a carrier."""
    imports: list[tuple[Module, Node, Entity]] = field(default_factory=list)
    unreadable: list[tuple[Module, Origins]] = field(default_factory=list)
    ambiguous: list[tuple[Module, Node, Origins]] = field(default_factory=list)


def spread(
    index: Index, symbols: list[Symbol], spellings: set[bytes], skipped: Container[str] = ()
) -> Spread:
    """From the project's own declarations, and from library names given by their spelling.

    The files at the `skipped` paths are not looked into.
    """
    found = Spread()
    pending: dict[bytes, Origins] = dict.fromkeys(spellings, frozenset(spellings))

    def carry(symbol: Symbol, origins: Origins) -> None:
        known = found.carriers.get(symbol, frozenset())
        if not origins <= known:
            found.carriers[symbol] = known | origins
            name = symbol.name.encode(errors="surrogateescape")
            pending[name] = pending.get(name, frozenset()) | origins
            if symbol.kind == "struct":
                units = found.units.setdefault(symbol.module, {})
                units.update(
                    {each: units.get(each, origins) | origins for each in parts(symbol.body)}
                )

    for symbol in symbols:
        carry(symbol, frozenset([symbol]))
    while pending:
        batch, pending = pending, {}
        for name, origins in batch.items():
            found.names[name] = found.names.get(name, frozenset()) | origins
        for module in index.modules.mentioning(set(batch)):
            if module.path in skipped:
                continue
            if module.problem:
                found.unreadable += [
                    (module, batch[name]) for name in batch if module.mentions(name)
                ]
                continue
            body_end, body_origins = 0, Origins()
            for node in module.occurrences(batch):
                spelled = encoded(node)
                if node.start_byte < body_end and batch[spelled] <= body_origins:
                    continue
                entity = None if spelled in spellings else _meaning(index, module, node)
                origins = batch[spelled] if entity is None else _origins(found, entity)
                if not origins or (entity is None and spelled not in spellings):
                    continue
                if entity is None and _names_a_constant(node):
                    continue
                if isinstance(entity, External):
                    found.ambiguous.append((module, node, origins))
                elif entity is not None and parent(node).type in ("module_path", "imported_name"):
                    listed = (
                        parent(node)
                        if parent(node).type == "imported_name"
                        else parent(parent(node))
                    )
                    found.imports.append((module, listed, entity))
                    alias = encoded(listed.child_by_field_name("alias"))
                    if alias and not origins <= found.names.get(alias, frozenset()):
                        pending[alias] = pending.get(alias, frozenset()) | origins
                else:
                    unit, exposed = _unit(node)
                    units = found.units.setdefault(module, {})
                    units[unit] = units.get(unit, origins) | origins
                    # The rest of a function's body can add nothing, unless it imports something.
                    if (
                        not exposed
                        and b"import" not in module.source[node.end_byte : unit.end_byte]
                    ):
                        body_end, body_origins = unit.end_byte, units[unit]
                    for symbol in _declared(index, module, exposed) if exposed else ():
                        carry(symbol, origins)
    return found


def _names_a_constant(node: Node) -> bool:
    """To be called `bfloat16` is not to be one."""
    return parent(node).type == "constant_declaration" and child(parent(node), "left") == node


def _origins(found: Spread, entity: Entity) -> Origins:
    symbols = entity.candidates if isinstance(entity, External) else [entity]
    overloads = [
        each for symbol in symbols if isinstance(symbol, Symbol) for each in symbol.overloads
    ]
    return frozenset().union(*(found.carriers.get(each, ()) for each in overloads))


def _meaning(index: Index, module: Module, node: Node) -> Entity | None:
    above = parent(node)
    if above.type == "module_path" and parent(above).type == "imported_name":
        statement = parent(parent(above))
        source = statement.child_by_field_name("module")
        return source and index.imported(module, text(source), text(node))
    if above.type == "attribute" and node.start_byte != above.start_byte:
        return index.entity_of(module, above)
    return index.entity_of(module, node) if is_reference(node) else None


def _unit(node: Node) -> tuple[Node, Node | None]:
    """The unit that holds a node, and the top-level declaration whose interface it is part of."""
    chain = [node, *ancestors(node)][::-1]
    top = chain[1]
    unit = top if top.type not in _HOLDERS else chain[3 if chain[2].type == "block" else 2]
    hidden = unit.type == "function_definition" and within(node, child(unit, "body"))
    return unit, None if hidden else top


def _declared(index: Index, module: Module, declaration: Node) -> list[Symbol]:
    name = declaration.child_by_field_name("name") or declaration.child_by_field_name("left")
    entities = [
        index.lookup(module, text(each), declaration)
        for each in (pattern_names(name) if name else ())
    ]
    return [each for entity in entities if isinstance(entity, Symbol) for each in entity.overloads]
