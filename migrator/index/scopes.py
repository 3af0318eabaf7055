"""Resolve names: scopes, shadowing, imports and re-exports."""

import posixpath
from collections.abc import Iterator

from tree_sitter import Node

from migrator.index.modules import STANDARD_LIBRARY, Module, Modules
from migrator.index.symbols import Entity, External, Kind, Namespace, Symbol
from migrator.syntax.nodes import (
    child,
    enclosing,
    field_text,
    parent,
    parts,
    text,
    walk,
    within,
    words,
)

Table = dict[str, list[Symbol]]
Chain = tuple[tuple[Node, Table, bool], ...]

_DEFINITIONS: dict[str, Kind] = {
    "struct_definition": "struct",
    "trait_definition": "trait",
    "function_definition": "function",
}
_TYPES = ("struct_definition", "trait_definition", "extension_definition")
_SCOPES = frozenset(
    {"block", "function_definition", "for_statement", "comprehension", "with_statement"}
    | {"except_clause", "constant_declaration", "function_type", *_TYPES}
)
_FLAT = frozenset(
    "expression_statement variable_declaration assignment augmented_assignment "
    "return_statement".split()
)
_PATTERNS = ("tuple_pattern", "pattern_list", "expression_list", "tuple", "binding")


def pattern_names(pattern: Node) -> Iterator[Node]:
    if pattern.type == "identifier":
        yield pattern
    elif pattern.type in _PATTERNS:
        for each in parts(pattern):
            yield from pattern_names(each)


def is_reference(identifier: Node) -> bool:
    """Whether an identifier is looked up in scope, unlike a member or a declared name."""
    above = parent(identifier)
    if above.type in ("module_path", "imported_name"):
        return False
    if above.type == "attribute":
        return identifier.start_byte == above.start_byte
    if above.type in ("keyword_argument", "formal", "formal_type") or above.type in _DEFINITIONS:
        return identifier != above.child_by_field_name("name")
    return True


class Scopes:
    def __init__(self, modules: Modules) -> None:
        self.modules = modules
        self._tables: dict[tuple[Module, int], Table] = {}
        self._imports: dict[Symbol, Entity] = {}
        self._stars: dict[tuple[Module, int], list[Node]] = {}
        self._searching: set[tuple[Module, str]] = set()
        self._globals: dict[tuple[Module, str], Entity] = {}
        self._chains: dict[int, Chain] = {}
        self._recent: tuple[Module | None, int, int, Chain] = (None, 0, 0, ())

    def top(self, module: Module) -> Table:
        return self._table(module, module.root)

    def members(self, struct: Symbol) -> Table:
        return self._table(struct.module, struct.body, struct)

    def fields(self, struct: Symbol) -> list[Symbol]:
        return [each[0] for each in self.members(struct).values() if each[0].kind == "variable"]

    def declarations(self, module: Module) -> Iterator[Symbol]:
        """Everything at the top of a module, and the members of its structs and traits."""
        for symbols in self.top(module).values():
            for symbol in symbols:
                yield symbol
                if symbol.kind in ("struct", "trait"):
                    for members in self.members(symbol).values():
                        yield from members

    def declared(self, module: Module, definition: Node) -> Symbol | None:
        """The symbol of a function, struct or trait definition."""
        block = parent(definition)
        holder = block.parent
        owner = self.declared(module, holder) if holder and holder.type in _TYPES else None
        symbols = self._table(module, block, owner).get(field_text(definition, "name"), [])
        return next((each for each in symbols if each.node == definition), None)

    def own_struct(self, module: Module, node: Node) -> Symbol | None:
        """What `Self` means at a node."""
        holder = enclosing(node, *_TYPES)
        if holder is None or holder.type != "extension_definition":
            return holder and self.declared(module, holder)
        found = self.lookup(module, field_text(holder, "name"), holder)
        return found if isinstance(found, Symbol) else None

    def lookup(self, module: Module, name: str, at: Node) -> Entity:
        found = self.binding(module, name, at)
        return self.follow(found) if isinstance(found, Symbol) else found

    def binding(self, module: Module, name: str, at: Node) -> Entity:
        """Like lookup, but an import is returned as itself."""
        assigned = None
        for scope, table, has_stars in self._around(module, at):
            visible = (
                [each for each in table[name] if _visible(each, at)] if name in table else None
            )
            if visible and visible[-1].node.type in ("assignment", "named_expression"):
                # A bare assignment declares the name only if no enclosing function has it.
                assigned = visible[0]
            elif visible:
                return visible[-1]
            elif has_stars and (starred := self._starred(module, scope, name)):
                return starred
        if assigned:
            return assigned
        if (module, name) not in self._globals:
            symbols = self.top(module).get(name)
            self._globals[module, name] = (
                symbols[0]
                if symbols
                else self._starred(module, module.root, name) or External(name)
            )
        return self._globals[module, name]

    def _around(self, module: Module, at: Node) -> Chain:
        """The scopes that hold a node, from the inside out, less the module's and any struct's."""
        recent, start, end, chain = self._recent
        if recent is module and start <= at.start_byte and at.end_byte <= end:
            return chain
        inner, scope = at, at.parent
        while scope is not None and scope.type not in _SCOPES:
            inner, scope = scope, scope.parent
        if scope is None:
            return ()
        chain = self._chain(module, scope)
        # Finding a parent is slow, and names are mostly looked up a statement at a time.
        if inner.type in _FLAT and b"for" not in words(inner.text or b""):
            self._recent = (module, inner.start_byte, inner.end_byte, chain)
        return chain

    def _chain(self, module: Module, scope: Node) -> Chain:
        if scope.id not in self._chains:
            above = scope.parent
            is_members = scope.type == "block" and above is not None and above.type in _TYPES
            while above is not None and above.type not in _SCOPES:
                above = above.parent
            table = {} if is_members else self._table(module, scope)
            has_stars = (module, scope.id) in self._stars
            own = ((scope, table, has_stars),) if table or has_stars else ()
            self._chains[scope.id] = own + (self._chain(module, above) if above else ())
        return self._chains[scope.id]

    def follow(self, symbol: Symbol) -> Entity:
        """The declaration at the end of a chain of imports."""
        if symbol.kind != "import":
            return symbol
        if symbol not in self._imports:
            self._imports[symbol] = External(symbol.name, "?")  # What an import cycle comes to.
            self._imports[symbol] = self._follow(symbol)
        return self._imports[symbol]

    def _follow(self, symbol: Symbol) -> Entity:
        name, statement = field_text(symbol.node, "name"), parent(symbol.node)
        if statement.type == "import_from_statement":
            source = field_text(statement, "module")
            return self.imported(symbol.module, source, name) or External(name, source)
        location = next((tier[0] for tier in self.modules.locate(symbol.module, name)), None)
        if symbol.node.child_by_field_name("alias") is None:  # `import a.b` binds `a`.
            for _ in range(name.count(".")):
                location = location and posixpath.dirname(location)
            name = name.partition(".")[0]
        return External(name.rpartition(".")[2], name) if location is None else Namespace(location)

    def imported(self, importer: Module, source: str, name: str) -> Entity | None:
        for tier in self.modules.locate(importer, source):
            found = list(dict.fromkeys(filter(None, (self.exported(at, name) for at in tier))))
            if len(found) > 1:
                return External(name, source, tuple(f for f in found if isinstance(f, Symbol)))
            if found:
                return found[0]
        return None

    def exported(self, location: str, name: str) -> Entity | None:
        module = self.modules.at(location)
        if module is not None and (module, name) not in self._searching:
            self._searching.add((module, name))
            try:
                symbols = self.top(module).get(name)
                found = (
                    self.follow(symbols[0]) if symbols else self._starred(module, module.root, name)
                )
            finally:
                self._searching.remove((module, name))
            if found and not (isinstance(found, External) and found.module == "?"):
                return found
        inner = posixpath.join(location, name)
        return Namespace(inner) if self.modules.exists(inner) else None

    def star_imports(self, module: Module, scope: Node) -> list[Node]:
        self._table(module, scope)
        return self._stars.get((module, scope.id), [])

    def _starred(self, module: Module, scope: Node, name: str) -> Entity | None:
        for statement in self.star_imports(module, scope) if name[0] != "_" else ():
            if found := self.imported(module, field_text(statement, "module"), name):
                return found
        return None

    def _table(self, module: Module, scope: Node, owner: Symbol | None = None) -> Table:
        key = (module, scope.id)
        if key not in self._tables:
            table: Table = {}
            self._tables[key] = table
            for kind, identifier, node in self._bindings(module, scope):
                symbol = Symbol(kind, text(identifier), module, node, identifier, owner)
                symbol.overloads = table.setdefault(symbol.name, [])
                symbol.overloads.append(symbol)
        return self._tables[key]

    def _bindings(self, module: Module, scope: Node) -> Iterator[tuple[Kind, Node, Node]]:
        if scope.type in ("module", "block", "ERROR"):
            for statement in scope.named_children:
                if (
                    statement.type == "import_from_statement"
                    and statement.children[-1].type == "wildcard"
                ):
                    self._stars.setdefault((module, scope.id), []).append(statement)
                yield from _declared_by(statement)
            return
        if scope.type == "function_definition":
            for statement in _assignments(child(scope, "body")):
                yield from (
                    ("variable", n, statement) for n in pattern_names(child(statement, "left"))
                )
        for each in [scope, *scope.named_children]:
            if each.type in ("parameters", "signature"):
                kind: Kind = "parameter" if each.type == "parameters" else "argument"
                yield from ((kind, child(f, "name"), f) for f in parts(each) if f.type == "formal")
            elif each.type in ("for_statement", "for_clause", "with_item", "except_clause"):
                left = each.child_by_field_name("left")
                yield from (
                    ("variable", name, each) for name in (pattern_names(left) if left else ())
                )


def _declared_by(statement: Node) -> Iterator[tuple[Kind, Node, Node]]:
    name, left = statement.child_by_field_name("name"), statement.child_by_field_name("left")
    if statement.type in _DEFINITIONS and name:
        yield _DEFINITIONS[statement.type], name, statement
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


def _visible(symbol: Symbol, at: Node) -> bool:
    declaration = symbol.node
    if at == symbol.identifier or symbol.kind in ("argument", "parameter", "function"):
        return True
    if declaration.type in ("for_statement", "for_clause"):
        return not within(at, child(declaration, "right"))
    return declaration.type == "except_clause" or declaration.end_byte <= at.start_byte


def standard_name(entity: Entity | None) -> str:
    """The name of a builtin or of something from the standard library; else an empty string."""
    is_standard = isinstance(entity, External) and (
        not entity.module or entity.module.partition(".")[0] in STANDARD_LIBRARY
    )
    return entity.name if is_standard and isinstance(entity, External) else ""
