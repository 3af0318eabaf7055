"""Move structs with all of their uses: run the rules, audit the rest, and write the helpers."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from tree_sitter import Node

from migrator.editing.edit_set import EditSet
from migrator.editing.spelling import import_statements, imported_names
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.edits import Piece, span
from migrator.mojo.syntax.nodes import (
    MAX_DEPTH,
    enclosing,
    field_text,
    parent,
    parts,
    text,
    too_deep,
    walk,
    within,
)
from migrator.mojo.types.flows import typed_values
from migrator.mojo.types.model import Type
from migrator.mojo.usage.faults import confined_to, has_failed
from migrator.mojo.usage.spread import Origins, Spread
from migrator.mojo.usage.statements import StatementFilter
from migrator.passes.matching import Captures, around, function_of, matcher
from migrator.passes.model import Context, Decision, Result
from migrator.passes.reporter import Reporter
from migrator.passes.structs import derived, helpers, lifting, operators, overloads
from migrator.passes.structs.audit import audit
from migrator.passes.structs.migration import StructMigration, plan_migrations
from migrator.passes.structs.obstacles import obstacle
from migrator.passes.structs.parameters import check_parameters
from migrator.passes.structs.site import Site

_UNMODELLED = ("__next__", "__next_ref__", "__enter__", "__call__", "__getattr__", "__await__")


def migrate_structs(
    context: Context, given: EditSet, decisions: list[Decision], reach: Spread, *, exhaustive: bool
) -> tuple[Result, dict[Symbol, StructMigration]]:
    run = _Run(given.copy(), Reporter(context), reach, exhaustive)
    if structs := [each for each in decisions if each.candidate.is_struct]:
        run.migrate(structs, _going(given, decisions))
    return run.reporter.result(run.edits), run.migrations


def migrate_example(
    context: Context, edits: EditSet, migrations: dict[Symbol, StructMigration], module: Module
) -> bool:
    """False where a rule fails on it, or it needs a helper that the code does not."""
    copies = {
        s: replace(m, helpers=dict(m.helpers), taken=set(m.taken), reads_bits=set())
        for s, m in migrations.items()
    }
    reach = Spread({each: frozenset([each]) for each in copies})
    for statement in import_statements(module):
        source = field_text(statement, "module")
        for listed in imported_names(statement) if source else ():
            if edits.index.imported(module, source, field_text(listed, "name")) in copies:
                edits.stale_imports[module.path].add((source, field_text(listed, "name")))
    run = _Run(edits, Reporter(context), reach, True, copies)
    run.rewrite(module, parts(module.root)[-1], [*copies.values()])
    is_served = all(copies[s].helpers == m.helpers for s, m in migrations.items())
    return is_served and not run.reporter.refusals and not run.reporter.findings


def _going(edits: EditSet, decisions: list[Decision]) -> list[tuple[Module, Node]]:
    """The code that is removed or replaced anyway, and so needs no rule."""
    removed = [(module, node) for module, nodes in edits.removed.items() for node in nodes]
    structs = [each.candidate.symbol for each in decisions if each.candidate.is_struct]
    symbols = [*structs, *(function for each in decisions for function in each.by_function)]
    return removed + [(each.module, each.node) for each in symbols]


@dataclass
class _Run:
    edits: EditSet
    reporter: Reporter
    reach: Spread
    exhaustive: bool
    migrations: dict[Symbol, StructMigration] = field(default_factory=dict)
    _bitcast: str = "bitcast"
    _reaching: dict[str, list[StructMigration]] = field(default_factory=dict)
    _holders: dict[Symbol, list[StructMigration]] = field(default_factory=dict)

    def migrate(self, decisions: list[Decision], gone: list[tuple[Module, Node]]) -> None:
        modules = list(
            dict.fromkeys([*self.reach.units, *(module for module, _, _ in self.reach.imports)])
        )
        self.migrations = plan_migrations(self.edits, decisions, modules)
        self._bitcast = self.edits.library_name("bitcast", modules)
        self._check_declarations()
        self._imports()
        for module, units in self.reach.units.items():
            for unit, origins in units.items():
                if (
                    self._of(origins)
                    and module.path not in self.edits.deleted
                    and not any(m is module and within(unit, node) for m, node in gone)
                ):
                    self.rewrite(module, unit, self._of(origins))
        self._lift()

    def rewrite(self, module: Module, unit: Node, migrations: list[StructMigration]) -> None:
        self._unit(self._site(module, module.path), unit, migrations)

    @cached_property
    def _filter(self) -> StatementFilter:
        def matters(found: Type) -> bool:
            is_function = isinstance(found.entity, Symbol) and found.entity.kind == "function"
            return is_function or any(each in self.migrations for each in found.structs())

        wanted = StatementFilter(self.edits.index, self.reach, None if self.exhaustive else matters)
        if any(mojo.has("def") for mojo in self.edits.mojo.allowed):
            wanted.openers |= overloads.SHOWING
        return wanted

    def _of(self, origins: Origins) -> list[StructMigration]:
        return [migration for struct, migration in self.migrations.items() if struct in origins]

    def _site(self, module: Module, destination: str) -> Site:
        return Site(self.edits, self.migrations, self._bitcast, module, destination, self.reporter)

    def _block(
        self, migrations: list[StructMigration], module: Module, at: Node | int, why: str
    ) -> None:
        for migration in migrations:
            self.reporter.refuse(migration.candidate, module, at, why)

    def _check_declarations(self) -> None:
        index, project = self.edits.index, self.edits.project
        for module, origins in self.reach.unreadable:
            assert module.problem
            self._block(
                self._of(origins),
                module,
                module.problem[0],
                f"this file may use it, and {module.problem[1]}",
            )
        for module, node, origins in self.reach.ambiguous:
            self._block(
                self._of(origins),
                module,
                node,
                f"`{text(node)}` could be imported from more than one place",
            )
        for migration in self.migrations.values():
            struct = migration.struct
            if why := obstacle(self._site(struct.module, migration.path), migration):
                self._block([migration], struct.module, struct.identifier, why)
            for path in (migration.path, migration.alias_path):
                existing = index.modules.all.get(path)
                if why := project.off_limits(path) if existing or project.path.is_dir() else None:
                    self._block(
                        [migration],
                        struct.module,
                        struct.identifier,
                        f"it needs {path}, which is {why}",
                    )
                elif existing and existing.problem:
                    self._block(
                        [migration],
                        existing,
                        existing.problem[0],
                        f"it needs this file, and {existing.problem[1]}",
                    )
        for carrier, origins in self.reach.carriers.items():
            site = self._site(carrier.module, carrier.module.path)
            if carrier.kind == "trait":
                self._block(
                    self._of(origins),
                    carrier.module,
                    carrier.identifier,
                    f"it can travel through the trait {carrier.name}",
                )
            elif carrier.kind == "function":
                overloads.check_definition(site, carrier)
            elif carrier.kind == "struct" and carrier not in self.migrations:
                self._check_struct(site, carrier, self._of(origins))

    def _check_struct(self, site: Site, struct: Symbol, migrations: list[StructMigration]) -> None:
        index = site.index
        types = [index.type_of_entity(each) for each in index.fields(struct)]
        inner = {s for each in types for s in each.structs()}
        nested = [] if inner.isdisjoint(self.reach.carriers) else migrations
        derived.spell_out(site, struct)
        self._holders[struct] = nested
        for name, symbols in index.members(struct).items():
            if symbols[0].kind == "function":
                overloads.check_definition(site, symbols[0])
            for each in symbols:
                gives = (
                    index.result_of(each) if each.kind == "function" else index.type_of_entity(each)
                )
                if found := site.migrations_in(gives):
                    self._reaching.setdefault(name, []).extend(found)
                    if name in _UNMODELLED:
                        why = (
                            f"it comes out of `{each.qualified}`, whose callers cannot be followed"
                        )
                        self._block(found, each.module, each.identifier, why)

    def _imports(self) -> None:
        for module, listed, entity in self.reach.imports:
            migration = self.migrations.get(entity) if isinstance(entity, Symbol) else None
            if migration is None or module.path in self.edits.deleted:
                continue
            if why := self.edits.project.off_limits(module.path):
                self._block([migration], module, listed, f"it is imported in a file that is {why}")
            elif self.reporter.suppressed(module, listed, "legacy-dtype"):
                self._block([migration], module, listed, "it is imported on a suppressed line")
            source, name = field_text(parent(listed), "module"), field_text(listed, "name")
            if name == migration.alias == text(listed) and self._exports(module, source, migration):
                continue  # The same import now gives the alias.
            self.edits.stale_imports[module.path].add((source, name))
            if module.stem == "__init__" and enclosing(listed, "block") is None:
                mains = [each.function for each in migration.candidate.mains]
                offered = [
                    (migration.alias, migration.alias_path),
                    *((migration.helper(each), migration.path) for each in mains),
                ]
                self.edits.exports[module.path] += [
                    self.edits.want(module.path, *each) for each in offered
                ]

    def _exports(self, importer: Module, source: str, migration: StructMigration) -> bool:
        """Whether a module path leads to a package that offers the struct on by its name."""
        modules = self.edits.index.modules
        places = [each for tier in modules.locate(importer, source)[:1] for each in tier]
        return importer.stem != "__init__" and any(
            module.stem == "__init__"
            and entity is migration.struct
            and enclosing(listed, "block") is None
            and [*map(modules.at, places)] == [module]
            for module, listed, entity in self.reach.imports
        )

    def _unit(self, site: Site, unit: Node, migrations: list[StructMigration]) -> None:
        if too_deep(unit):
            self._block(
                migrations, site.module, unit, f"this code is nested more than {MAX_DEPTH} deep"
            )
            return
        if hidden := self._filter.unfollowed(unit):
            self._block(migrations, site.module, *hidden)
            return
        if enclosing(unit, "extension_definition") or unit.type == "identifier":
            self._block(
                migrations,
                site.module,
                unit,
                "it is used in an extension, whose code cannot be followed",
            )
            return

        with confined_to(site.index, site.module, unit):
            try:
                for piece in self._filter.pieces(site.module, unit):
                    self._piece(site, piece)
            except RecursionError:
                why = "its type passes through too long a chain of declarations here"
                self._block(migrations, site.module, unit, why)
        if has_failed(site.index, site.module, unit):
            self._block(migrations, site.module, unit, "the analysis of this code failed")

    def _piece(self, site: Site, piece: Node) -> None:
        module = site.module

        def has_type(node: Node, classes: list[str]) -> bool:
            return bool(
                ("target" in classes and site.migration_of(node))
                or ("holds-target" in classes and site.migration_held(node))
                or ("target-type" in classes and site.migration_named(node))
            )

        # Each attempt, and each closing command, goes through the same statements.
        known = site.index.kept.setdefault(typed_values, {})
        if (module, piece) not in known:
            nodes = walk(piece)
            known[module, piece] = nodes, typed_values(site.index, module, nodes)
        nodes, values = known[module, piece]
        seeds = [
            node
            for node, found in values
            if (found.entity or found.args) and site.migrations_in(found)
        ]
        for rule, captures in (
            matcher("rewrites").matches(piece, around(nodes, seeds), has_type) if seeds else ()
        ):
            node = captures["site"]
            if node.id in site.consumed:
                continue
            concerned = [
                migration
                for each in captures.values()
                if (migration := site.migration_held(each) or site.migration_named(each))
            ]
            if why := self.edits.project.off_limits(module.path):
                self._block(concerned, module, node, f"it is used in a file that is {why}")
            elif self.reporter.suppressed(module, node, rule.id, "legacy-dtype"):
                self._block(concerned, module, node, "it is used on a suppressed line")
            if rule.function:
                function_of(rule, __package__)(site, captures)
            else:
                site.edit(node, *_filled(rule.template, captures))
        if site.migration_of(piece) and parent(piece).child_by_field_name("condition") == piece:
            operators.truth(site, {"value": piece})  # A statement's header is a piece by itself.
        audit(site, nodes, values, self._reaching)
        overloads.check_repr(site, piece, self._holders)
        check_parameters(site, nodes, self._holders)

    def _lift(self) -> None:
        for migration in self.migrations.values():
            for main in migration.candidate.mains:
                migration.helper(main.function)
        done: set[Symbol] = set()
        while pending := [
            (migration, member)
            for migration in self.migrations.values()
            for member in migration.helpers
            if isinstance(member, Symbol) and member not in done
        ]:
            for migration, member in pending:
                done.add(member)
                site = replace(self._site(member.module, migration.path), member=member)
                if member not in migration.proposals:
                    lifting.prepare(site, migration, member)
                    self._unit(site, member.node, [migration])
                    if not self.reporter.has_refused(migration.candidate):
                        lifting.carry_names(site, migration, member)
        for migration in self.migrations.values():
            if not self.reporter.has_refused(migration.candidate):
                self._emit(migration)

    def _emit(self, migration: StructMigration) -> None:
        struct, candidate = migration.struct, migration.candidate
        site = self._site(struct.module, migration.path)
        decoder = candidate.main(encodes=False)
        # A warning would become false once its callee is mended.
        is_own = decoder and not decoder.surroundings.calls_a_target
        if decoder and is_own and decoder.function not in migration.proposals:
            helpers.warn_in_docstring(
                site, migration, decoder.function, decoder.analysis.against_native
            )
        section = helpers.section(site, migration)
        self.edits.removed[struct.module].append(struct.node)
        self.edits.appended[migration.path].append(section)
        self.edits.heirs[struct.module.path] = (migration.path, migration.name)


def _filled(template: str, captures: Captures) -> list[Piece]:
    """A template with `{capture}` holes."""
    chunks = template.replace("}", "{").split("{")
    return [span(captures[chunk]) if number % 2 else chunk for number, chunk in enumerate(chunks)]
