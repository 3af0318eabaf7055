"""What traits and extensions add to a struct. A method that one names cannot change its types."""

from collections.abc import Iterator

from tree_sitter import Node

from migrator.mojo.names.modules import Module
from migrator.mojo.names.scopes import standard_name
from migrator.mojo.names.symbols import Entity, Symbol
from migrator.mojo.syntax.nodes import child, field_text, parts
from migrator.mojo.types.infer import Index


def extensions_of(index: Index, struct: Symbol) -> Iterator[tuple[Module, Node]]:
    for module in index.modules.mentioning([b"__extension"]):
        for node in () if module.problem else parts(module.root):
            if node.type == "extension_definition":
                extended = index.lookup(module, field_text(node, "name"), node)
                if extended is struct or field_text(node, "name") == struct.name:
                    yield module, node


def is_extended_with(index: Index, struct: Symbol, method: str) -> bool:
    return any(
        field_text(member, "name") == method
        for _, extension in extensions_of(index, struct)
        for member in parts(child(extension, "body"))
    )


def traits_of(index: Index, struct: Symbol) -> list[Entity | None]:
    """Return them all, through extensions and the project's own traits and aliases."""
    holders = [(struct.module, struct.node), *extensions_of(index, struct)]
    pending = [(module, holder.child_by_field_name("traits")) for module, holder in holders]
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
