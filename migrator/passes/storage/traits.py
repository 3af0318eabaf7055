"""What a struct's traits ask of it. A method that one requires cannot change its types."""

from tree_sitter import Node

from migrator.mojo.names.modules import Module
from migrator.mojo.names.scopes import standard_name
from migrator.mojo.names.symbols import Entity, Symbol
from migrator.mojo.syntax.nodes import child, encoded, parent, parts
from migrator.mojo.types.infer import Index


def traits_of(index: Index, struct: Symbol) -> list[Entity | None]:
    """Return them all, through extensions and the project's own traits and aliases."""
    named = encoded(struct.identifier)
    pending = [(struct.module, struct.node.child_by_field_name("traits"))]
    for module in index.modules.mentioning([b"__extension"]):
        holders = () if module.problem else map(parent, module.occurrences([named]))
        extensions = (node for node in holders if node.type == "extension_definition")
        pending += [(module, node.child_by_field_name("traits")) for node in extensions]
    found: list[Entity | None] = []
    for module, listed in pending:
        for trait in _entities(index, module, listed) if listed else ():
            if trait not in found and isinstance(trait, Symbol):
                field = "right" if trait.kind == "constant" else "traits"
                pending.append((trait.module, trait.node.child_by_field_name(field)))
            found.append(trait)
    return found


def _entities(index: Index, module: Module, node: Node) -> list[Entity | None]:
    if node.type in ("identifier", "attribute"):
        return [index.entity_of(module, node)]
    inside = [child(node, "value")] if node.type == "subscript" else parts(node)
    return [entity for part in inside for entity in _entities(index, module, part)]


def may_be_required(index: Index, struct: Symbol, method: str) -> bool:
    """Any method may be, by a trait that is neither the project's nor the standard library's."""
    return any(
        trait.kind == "trait" and method in index.members(trait)
        if isinstance(trait, Symbol)
        else not standard_name(trait)
        for trait in traits_of(index, struct)
    )
