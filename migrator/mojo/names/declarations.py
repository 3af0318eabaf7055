"""What each scope declares or imports, before any name is resolved."""

from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from tree_sitter import Node

from migrator.mojo.names.modules import Module, Modules
from migrator.mojo.names.symbols import Kind, Symbol
from migrator.mojo.syntax.nodes import child, field_text, parent, parts, text, walk

Table = dict[str, list[Symbol]]

DEFINITIONS: dict[str, Kind] = {
    "struct_definition": "struct",
    "trait_definition": "trait",
    "function_definition": "function",
}
TYPES = ("struct_definition", "trait_definition", "extension_definition")
_PATTERNS = ("tuple_pattern", "pattern_list", "expression_list", "tuple", "binding")


def pattern_names(pattern: Node) -> Iterator[Node]:
    if pattern.type == "identifier":
        yield pattern
    elif pattern.type in _PATTERNS:
        for each in parts(pattern):
            yield from pattern_names(each)


class Declarations:
    def __init__(self, modules: Modules) -> None:
        self.modules = modules
        self._tables: dict[tuple[Module, int], Table] = {}
        self._stars: dict[tuple[Module, int], tuple[Node, ...]] = {}

    def top(self, module: Module) -> Table:
        return self._table(module, module.root)

    def members(self, struct: Symbol) -> Table:
        return self._table(struct.module, struct.body, struct)

    def all_members(self, struct: Symbol) -> list[Symbol]:
        return [each for overloads in self.members(struct).values() for each in overloads]

    def fields(self, struct: Symbol) -> list[Symbol]:
        return [each[0] for each in self.members(struct).values() if each[0].kind == "variable"]

    def declarations(self, module: Module) -> Iterator[Symbol]:
        """Everything at the top of a module, and the members of its structs and traits."""
        for symbols in self.top(module).values():
            for symbol in symbols:
                yield symbol
                if symbol.kind in ("struct", "trait"):
                    yield from self.all_members(symbol)

    def declared(self, module: Module, definition: Node) -> Symbol | None:
        """The symbol of a function, struct or trait definition."""
        block = parent(definition)
        holder = block.parent
        owner = self.declared(module, holder) if holder and holder.type in TYPES else None
        symbols = self._table(module, block, owner).get(field_text(definition, "name"), [])
        return next((each for each in symbols if each.node == definition), None)

    def star_imports(self, module: Module, scope: Node) -> tuple[Node, ...]:
        self._table(module, scope)
        return self._stars.get((module, scope.id), ())

    def _table(self, module: Module, scope: Node, owner: Symbol | None = None) -> Table:
        key = (module, scope.id)
        if key not in self._tables:
            table: Table = {}
            self._tables[key] = table
            bindings, stars = _top(module) if scope == module.root else _listed(scope)
            if stars:
                self._stars[key] = stars
            for kind, name, identifier, node in bindings:
                symbol = Symbol(kind, name, module, node, identifier, owner)
                symbol.overloads = table.setdefault(symbol.name, [])
                symbol.overloads.append(symbol)
        return self._tables[key]


class _Listing(NamedTuple):
    """What a scope holds. It depends on the syntax alone, unlike a `Symbol`."""

    bindings: list[tuple[Kind, str, Node, Node]]
    """Each has its name, its identifier and its declaration."""
    stars: tuple[Node, ...]


_TOPS: WeakKeyDictionary[Module, _Listing] = WeakKeyDictionary()
"""Each edit that is tried has an index of its own, and most of its files are the old ones."""


def _top(module: Module) -> _Listing:
    if module not in _TOPS:
        _TOPS[module] = _listed(module.root)
    return _TOPS[module]


def _listed(scope: Node) -> _Listing:
    if scope.type in ("module", "block", "ERROR"):
        inside = scope.named_children
        found = [binding for statement in inside for binding in declared_by(statement)]
        stars = tuple(filter(_is_star_import, inside))
    else:
        found, stars = list(_bound_by_header(scope)), ()
    return _Listing([(kind, text(name), name, node) for kind, name, node in found], stars)


def _is_star_import(statement: Node) -> bool:
    return statement.type == "import_from_statement" and statement.children[-1].type == "wildcard"


def _bound_by_header(scope: Node) -> Iterator[tuple[Kind, Node, Node]]:
    """With a function's own names come those that its body assigns to without `var`."""
    if scope.type == "function_definition":
        for statement in _assignments(child(scope, "body")):
            yield from (("variable", n, statement) for n in pattern_names(child(statement, "left")))
    for each in [scope, *scope.named_children]:
        if each.type in ("parameters", "signature"):
            kind: Kind = "parameter" if each.type == "parameters" else "argument"
            yield from ((kind, child(f, "name"), f) for f in parts(each) if f.type == "formal")
        elif each.type in ("for_statement", "for_clause", "with_item", "except_clause"):
            left = each.child_by_field_name("left")
            yield from (("variable", name, each) for name in (pattern_names(left) if left else ()))


def declared_by(statement: Node) -> Iterator[tuple[Kind, Node, Node]]:
    name, left = statement.child_by_field_name("name"), statement.child_by_field_name("left")
    if statement.type in DEFINITIONS and name:
        yield DEFINITIONS[statement.type], name, statement
    elif statement.type.endswith("_declaration") and left:
        kind: Kind = "constant" if statement.type == "constant_declaration" else "variable"
        yield from ((kind, name, statement) for name in pattern_names(left))
    elif statement.type.startswith("import_"):
        for each in parts(statement):
            if each.type == "imported_name" and (path := parts(child(each, "name"))):
                yield "import", each.child_by_field_name("alias") or path[0], each


def _assignments(block: Node) -> Iterator[Node]:
    """The statements of a function that can declare a name without `var`."""
    if b":=" in (block.text or b""):
        yield from (node for node in walk(block) if node.type in ("assignment", "named_expression"))
        return
    pending = block.named_children[::-1]
    while pending:
        node = pending.pop()
        if node.type == "assignment":
            yield node
            pending += node.children_by_field_name("right")
        elif node.type == "block" or (
            node.type != "function_definition" and node.child_by_field_name("body")
        ):
            pending += node.named_children[::-1]
