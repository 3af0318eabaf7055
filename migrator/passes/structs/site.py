"""What a rule can see and do in one piece of code."""

import re
from dataclasses import dataclass, field

from tree_sitter import Node

from migrator.catalog.stdlib import spell_scalar
from migrator.editing.edit_set import EditSet
from migrator.mojo.names.modules import Module
from migrator.mojo.names.scopes import standard_name
from migrator.mojo.names.symbols import Entity, Symbol
from migrator.mojo.syntax.edits import Edit, Piece, Span, as_argument, replace, span
from migrator.mojo.syntax.nodes import arguments, child, parent, parts, text, walk
from migrator.mojo.types.infer import Index
from migrator.mojo.types.model import Type
from migrator.passes.reporter import Reporter
from migrator.passes.structs.migration import StructMigration


@dataclass
class Site:
    edits: EditSet
    migrations: dict[Symbol, StructMigration]
    bitcast: str
    module: Module
    destination: str
    """The file in which this code ends up."""
    reporter: Reporter
    member: Symbol | None = None
    """The member of a struct that is being lifted."""
    handled: set[int] = field(default_factory=set)
    """Values that a rule has given a place, so that they need no audit."""
    consumed: set[int] = field(default_factory=set)
    """Nodes that are part of a larger rewrite, and get none of their own."""
    writes: dict[tuple[int, bool], dict[str, Node]] = field(default_factory=dict)
    """For an expression, the last part of it that may change each variable."""
    ties: dict[int, dict[str, set[str]]] = field(default_factory=dict)
    """For a function, the variables that share memory with each of its own."""

    @property
    def index(self) -> Index:
        return self.edits.index

    def type_of(self, node: Node) -> Type:
        return self.index.type_of(self.module, node)

    def migration_of(self, node: Node) -> StructMigration | None:
        struct = self.type_of(node).struct
        return self.migrations.get(struct) if struct else None

    def migration_held(self, node: Node) -> StructMigration | None:
        """Of a value, or of what a list or an Optional holds."""
        found = self.type_of(node)
        struct = (found.element if found.name in ("List", "Optional") else found).struct
        return self.migrations.get(struct) if struct else None

    def migration_named(self, node: Node) -> StructMigration | None:
        found = self.type_of(node)
        struct = found.args[0].struct if found.name == "type" else None
        return self.migrations.get(struct) if struct else None

    def migrations_in(self, *types: Type) -> list[StructMigration]:
        structs = (each for found in types for each in found.structs())
        return [self.migrations[each] for each in structs if each in self.migrations]

    def edit(self, node: Node, *pieces: Piece) -> None:
        self.edits.replacements[self.module].append(replace(node, *pieces))

    def edit_range(self, start: int, end: int, *pieces: Piece) -> None:
        self.edits.replacements[self.module].append(Edit(start, end, pieces))

    def claim(self, *nodes: Node) -> None:
        self.handled.update(node.id for node in nodes)

    def consume(self, *nodes: Node) -> None:
        self.claim(*nodes)
        self.consumed.update(node.id for node in nodes)

    def traits(self, struct: Symbol) -> list[Entity]:
        """All that a struct conforms to, through the project's own traits too."""
        found: list[Entity] = [struct]
        for holder in found:
            if not isinstance(holder, Symbol):
                continue
            field = "right" if holder.kind == "constant" else "traits"
            listed = holder.node.child_by_field_name(field)
            names = [each for each in (walk(listed) if listed else ()) if each.type == "identifier"]
            traits = dict.fromkeys(self.index.entity_of(holder.module, each) for each in names)
            found += [each for each in traits if each and each not in found]
        return found[1:]

    def may_inherit(self, migration: StructMigration, *names: str) -> bool:
        """Whether a trait from outside the standard library may supply one of these methods."""
        return any(
            trait.kind == "trait" and not self.index.members(trait).keys().isdisjoint(names)
            if isinstance(trait, Symbol)
            else not standard_name(trait)
            for trait in self.traits(migration.struct)
        )

    def block(self, migration: StructMigration, node: Node, why: str) -> None:
        self.reporter.refuse(migration.candidate, self.module, node, why)

    def broken(self, node: Node, why: str) -> None:
        if not self.reporter.suppressed(self.module, node, "already-broken"):
            self.reporter.insist("already-broken", self.module, node, why)

    def builtin(self, migration: StructMigration, node: Node, name: str) -> str:
        found = self.index.lookup(self.module, name, node)
        if standard_name(found) != name and found not in self.migrations:
            self.block(
                migration,
                node,
                f"`{name}` has a meaning of its own here, and the new code needs the builtin",
            )
        return name

    def alias(self, migration: StructMigration) -> str:
        return self.edits.want(self.destination, migration.alias, migration.alias_path)

    def helper(self, migration: StructMigration, member: Symbol | str) -> str:
        return self.edits.want(self.destination, migration.helper(member), migration.path)

    def native_type(self, migration: StructMigration, node: Node) -> str:
        if migration.form.carrier:
            return self.alias(migration)
        return f"{self.builtin(migration, node, 'Scalar')}[{self.alias(migration)}]"

    def to_bits(self, migration: StructMigration, at: Node, value: list[Piece]) -> list[Piece]:
        if migration.form.carrier:
            return value
        bitcast = self.edits.want_bitcast(self.destination, self.bitcast)
        return [
            f"{bitcast}[{self.builtin(migration, at, 'DType')}.{migration.storage}](",
            *value,
            ")",
        ]

    def edit_as_call(self, node: Node, *pieces: Piece) -> None:
        """Replace an operation by a call, which needs none of the parentheses around it."""
        above = parent(node)
        is_spare = above.type == "parenthesized_expression" and b"\n" not in (above.text or b"")
        if is_spare:
            self.edit_range(above.start_byte, above.end_byte, span(node))
        self.edit(node, *pieces)

    def from_bits(self, migration: StructMigration, bits: list[Piece]) -> list[Piece]:
        """The value with these bits, which must have the storage type."""
        if migration.form.carrier:
            return bits
        return [
            f"{self.edits.want_bitcast(self.destination, self.bitcast)}[{self.alias(migration)}](",
            *bits,
            ")",
        ]

    def as_zero(
        self, migration: StructMigration, code: Node, at: Node | None = None
    ) -> list[Piece]:
        """Return a plain zero if a literal is the code of one, and else nothing."""
        form = migration.form
        if not form.zero or form.carrier or not re.fullmatch(r"0(?:[xb]?0+)?", text(code)):
            return []
        return [f"{self.native_type(migration, at or code)}(0)"]

    def from_stored(self, migration: StructMigration, node: Node) -> list[Piece]:
        """The value whose bits an expression gave to the raw field."""
        if zero := self.as_zero(migration, node):
            return zero
        if self.type_of(node) != Type("Scalar", dtype=migration.storage):
            name = self.builtin(migration, node, spell_scalar(migration.storage))
            return self.from_bits(migration, [name, "(", span(node), ")"])
        callee = child(node, "function") if node.type == "call" else None
        if callee and standard_name(self.type_of(callee).entity) == "bitcast":
            given, native = arguments(node)[0][1], Type("Scalar", dtype=migration.form.dtype)
            if (
                given.type == "call"
                and self.type_of(given) == native
                and not migration.form.carrier
            ):
                self.consume(*walk(callee))
                return [span(given)]
        return self.from_bits(migration, [span(node)])

    def call(self, name: str, node: Node, receiver: Node | None) -> list[Piece]:
        """A call of a helper with the arguments of a call or subscript, laid out as they were."""
        listed = child(node, "arguments")
        start, end = listed.start_byte + 1, listed.end_byte - 1
        if receiver is None:
            return [name, "(", Span(start, end), ")"]
        given = parts(listed)
        head: list[Piece] = [name, "(", as_argument(receiver)]
        if not given:
            return [*head, Span(start, end) if listed.named_child_count else "", ")"]
        first = given[0].start_byte
        gap = self.module.source[start:first]
        if b"\n" not in gap:
            return [*head, ", ", Span(start, end), ")"]
        margin = Span(start + len(gap.rpartition(b"\n")[0].removesuffix(b"\r")), first)
        return [
            name,
            "(",
            Span(start, first),
            as_argument(receiver),
            ",",
            margin,
            Span(first, end),
            ")",
        ]
