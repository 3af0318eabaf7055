"""Resolve a name where it stands: scopes, shadowing, and then the module's imports."""

import posixpath

from tree_sitter import Node

from migrator.catalog.stdlib import is_builtin
from migrator.mojo.names.declarations import DEFINITIONS, TYPES, Table
from migrator.mojo.names.exports import Export, Exports, Lead
from migrator.mojo.names.modules import Module, Modules
from migrator.mojo.names.symbols import Entity, External, Namespace, Symbol
from migrator.mojo.syntax.nodes import child, enclosing, field_text, parent, within, words
from migrator.mojo.types.model import builtin_type

Chain = tuple[tuple[Table, tuple[Node, ...]], ...]
"""The declarations and the wildcard imports of each scope, from the inside out."""

_SCOPES = frozenset(
    {"block", "function_definition", "for_statement", "comprehension", "with_statement"}
    | {"except_clause", "constant_declaration", "function_type", "lambda", *TYPES}
)
_FLAT = frozenset(
    "expression_statement variable_declaration assignment augmented_assignment "
    "return_statement call subscript comparison boolean_operator".split()
)


def _may_hold_scope(code: bytes) -> bool:
    has_part = b"for" in code or b"lambda" in code or b"def" in code or b"fn" in code
    return has_part and not words(code).isdisjoint((b"for", b"lambda", b"def", b"fn"))


def is_reference(identifier: Node) -> bool:
    """Whether an identifier is looked up in scope, unlike a member or a declared name."""
    above = parent(identifier)
    if above.type in ("module_path", "imported_name", "inferred_member"):
        return False
    if above.type == "attribute":
        return identifier.start_byte == above.start_byte
    if above.type in ("keyword_argument", "formal", "formal_type") or above.type in DEFINITIONS:
        return identifier != above.child_by_field_name("name")
    return True


class Scopes(Exports):
    def __init__(self, modules: Modules) -> None:
        super().__init__(modules)
        self._globals: dict[tuple[Module, str], Entity] = {}
        self._chains: dict[int, Chain] = {}
        self._recent: tuple[Module | None, int, int, Chain] = (None, 0, 0, ())

    def own_struct(self, module: Module, node: Node) -> Symbol | None:
        """What `Self` means at a node."""
        holder = enclosing(node, *TYPES)
        if holder is None or holder.type != "extension_definition":
            return holder and self.declared(module, holder)
        found = self.lookup(module, field_text(holder, "name"), holder)
        return found if isinstance(found, Symbol) else None

    def lookup(self, module: Module, name: str, at: Node) -> Entity:
        found = self.binding(module, name, at)
        return self.follow(found) if isinstance(found, Symbol) else found

    def binding(self, module: Module, name: str, at: Node) -> Entity:
        """Like lookup, but an import is returned as itself."""
        found = None
        leads: list[Lead] = []
        for table, stars in self._around(module, at):
            visible = _latest_visible(table[name], at) if name in table else None
            if visible and visible.node.type in ("assignment", "named_expression"):
                # A bare assignment declares the name only if no enclosing function has it.
                found = table[name][0]
            elif visible:
                found = visible
                break
            elif stars:
                earlier = [each for each in stars if each.end_byte <= at.start_byte]
                leads += self.starred(module, earlier, name)
        if not leads or (found and found.kind == "argument"):
            return found or self._global(module, name)
        # A function's wildcard hides an outer name only if it really has that name.
        starred = self.settle(name, leads)
        if isinstance(starred, Symbol) and not found:
            return starred
        outer = self.follow(found) if found else Export(module, name)
        return self.settle(name, [*leads, outer]) or self._global(module, name)

    def _global(self, module: Module, name: str) -> Entity:
        if (module, name) not in self._globals:
            symbols = self.top(module).get(name)
            found = symbols[0] if symbols else self.settle(name, [Export(module, name)])
            self._globals[module, name] = found or self._inherited(module, name) or External(name)
        return self._globals[module, name]

    def _inherited(self, module: Module, name: str) -> Entity | None:
        """Older compilers look last in the packages around a module, which needs no import."""
        folder = module.folder
        while self.modules.is_package(folder) and not is_builtin(name):
            self.modules.consult(module.path, [folder])
            if (found := self.exported(Namespace((folder,)), name)) or not folder:
                return found
            folder = posixpath.dirname(folder)
        return None

    def _around(self, module: Module, at: Node) -> Chain:
        """The scopes that hold a node, from the inside out, less the module's and any struct's."""
        recent, start, end, chain = self._recent
        if recent is module and start <= at.start_byte and at.end_byte <= end:
            return chain
        flat, scope = None, at.parent
        while scope is not None and scope.type not in _SCOPES:
            flat = scope if scope.type in _FLAT else flat
            scope = scope.parent
        if scope is None:
            return ()
        chain = self._chain(module, scope)
        # Finding a parent is slow, and names are mostly looked up a statement at a time.
        if flat and not _may_hold_scope(flat.text or b""):
            self._recent = (module, flat.start_byte, flat.end_byte, chain)
        return chain

    def _chain(self, module: Module, innermost: Node) -> Chain:
        missing = []
        scope: Node | None = innermost
        while scope is not None and scope.id not in self._chains:
            missing.append(scope)
            scope = enclosing(scope, *_SCOPES)
        chain = self._chains[scope.id] if scope else ()
        for each in reversed(missing):
            if each.type != "block" or parent(each).type not in TYPES:
                own = self._table(module, each), self.star_imports(module, each)
                chain = (own, *chain) if any(own) else chain
            self._chains[each.id] = chain
        return chain


def _latest_visible(symbols: list[Symbol], at: Node) -> Symbol | None:
    """Return the last of those that have been declared by this point."""
    for symbol in reversed(symbols):
        if _is_visible(symbol, at):
            return symbol
    return None


def _is_visible(symbol: Symbol, at: Node) -> bool:
    declaration = symbol.node
    if at == symbol.identifier or symbol.kind in ("argument", "parameter", "function"):
        return True
    if declaration.type in ("for_statement", "for_clause"):
        return not within(at, child(declaration, "right"))
    return declaration.type == "except_clause" or declaration.end_byte <= at.start_byte


def standard_name(entity: Entity | None) -> str:
    """The name of a builtin or of something from the standard library; else an empty string."""
    return entity.name if isinstance(entity, External) and entity.is_standard else ""


def is_interface(entity: External, node: Node) -> bool:
    """Whether a library type stands in a signature or a field, with no rival in the project.

    There it is taken at its word, since a conversion that is not seen cannot be called unknown.
    """
    above = enclosing(node, "block", "constant_declaration")
    is_outside_code = above is None or (above.type == "block" and parent(above).type in TYPES)
    return is_outside_code and entity.is_standard and builtin_type(entity.name) is not None
