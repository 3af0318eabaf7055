"""The step for --retype. It is taken on the migrated text, just as a later run would take it."""

from dataclasses import dataclass, field, replace

from tree_sitter import Node

from migrator.catalog.formats import NATIVE
from migrator.editing.edit_set import EditSet
from migrator.editing.line_diff import old_line
from migrator.errors import MigrationError
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import line, parent, text, walk
from migrator.mojo.types.infer import Index
from migrator.mojo.types.model import Type
from migrator.passes.conversions.proposal import Proposal
from migrator.passes.conversions.speed import TOO_SLOW
from migrator.passes.model import Context
from migrator.passes.storage.ends import Ends
from migrator.passes.storage.group import Group, Obstacle, place_of
from migrator.passes.storage.rewrite import refuse_clashes, retype
from migrator.passes.storage.search import find_groups, risks_of
from migrator.passes.suppressions import Suppressions
from migrator.plan.rewrite.dangling import dangling_names
from migrator.plan.rewrite.steps import Files, finish, laid_out_files
from migrator.project.naming import bare_name, selects
from migrator.project.tree import SUFFIXES, Project
from migrator.records import Declaration, Finding, StorageGroup
from migrator.targets.find import find_candidates
from migrator.targets.model import Candidate
from migrator.targets.prefilter.files import candidate_modules


@dataclass(frozen=True)
class Retyped:
    groups: tuple[StorageGroup, ...] = ()
    files: Files = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    replaced: frozenset[tuple[str, str]] = frozenset()
    """The path and name of each function whose conversions have all become casts, or gone."""
    removed: tuple[str, ...] = ()
    """The names of the functions that went."""
    touched: frozenset[tuple[str, str]] = frozenset()
    """The same as `replaced`, for every function that changes."""
    launches: tuple[str, ...] = ()
    """The files that launch a kernel on retyped storage."""
    accepted: frozenset[str] = frozenset()


def retyped(context: Context, files: Files, holders: set[str]) -> Retyped:
    """`files` are as the migration leaves them, and `holders` those that held a target before."""
    project = context.project
    sources = {path: source for path, source in files.items() if path.endswith(SUFFIXES)}
    index = Index(context.index.modules.changed(sources)) if sources else context.index
    later = replace(context, index=index, suppressions=Suppressions())
    searched = [m for m in candidate_modules(index.modules) if m.path in holders | sources.keys()]
    candidates = find_candidates(index, project, searched).candidates
    groups, ends = find_groups(later, candidates)
    report = _Report(project, files)
    groups = _chosen(later, groups, report)

    edits = EditSet(index, project)
    for group in groups:
        refuse_clashes(edits, group)
    going = [group for group in groups if not group.blocks]
    gone = retype(edits, going)
    new, after = finish(edits)
    _require_sound(edits, Index(after), new)

    proposals = [ends.as_cast(end) for group in going for _, end in group.ends]
    accepted = {c for new in proposals if isinstance(new, Proposal) for c in new.accepted}
    accepted |= {c for group in going for causes in risks_of(later, group).values() for c in causes}
    spots = [spot for group in going for spot in group.spots.values()]
    touched = filter(None, (index.function_around(spot.module, spot.node) for spot in spots))
    context.index.faults.update(index.faults)
    return Retyped(
        tuple(map(report.record, groups)),
        laid_out_files(index.modules, new, after),
        tuple(finding for group in going for finding in report.caveats(later, group, ends)),
        frozenset(map(_key, [*gone, *_emptied(candidates, going)])),
        tuple(function.name for function in gone),
        frozenset(map(_key, touched)),
        tuple(sorted({module.path for group in going for module in group.launches})),
        frozenset(accepted),
    )


def _key(function: Symbol) -> tuple[str, str]:
    return function.module.path, function.qualified


def _emptied(candidates: list[Candidate], going: list[Group]) -> list[Symbol]:
    slices = {end.codec for group in going for _, end in group.ends if end.outline}
    return [found.symbol for found in candidates if slices.issuperset(found.codecs)]


def _require_sound(edits: EditSet, index: Index, files: Files) -> None:
    broken = [path for path, new in files.items() if new and index.modules.all[path].problem]
    broken = broken or [module.path for module, _ in dangling_names(edits, index, files, {})]
    if broken:
        raise MigrationError(f"--retype would break {broken[0]}; please report this")


def _chosen(context: Context, groups: list[Group], report: "_Report") -> list[Group]:
    """Return the groups that are asked for. A name that matches none is an error."""
    project, names = context.project, context.project.config.retype

    def has(group: Group, name: str) -> bool:
        return any(
            selects(
                project,
                name,
                own.path,
                [own.name, bare_name(own.name.replace(".", ":"))],
                [(own.line, own.line)],
            )
            for own in report.declarations(group)
        )

    for name in names:
        if name != "all" and not any(has(g, name) for g in groups) and not _is_done(context, name):
            listed = ", ".join(group.holders[0].qualified for group in groups) or "none"
            raise MigrationError(f"retype: no group is named {name!r}; the groups are: {listed}")
    return [g for g in groups if "all" in names or any(has(g, name) for name in names)]


def _is_done(context: Context, name: str) -> bool:
    """What an earlier run retyped is no group now, yet may still be named."""
    index, own = context.index, bare_name(name).rpartition(".")[2].encode(errors="surrogateescape")
    for module in index.modules.mentioning([own]):
        for node in () if module.problem else module.occurrences([own]):
            named = index.lookup(module, text(node), node)
            is_bound = isinstance(named, Symbol) and named.identifier == node
            declaration = named.node if isinstance(named, Symbol) and is_bound else parent(node)
            is_declared = is_bound or node in map(declaration.child_by_field_name, ("name", "left"))
            if is_declared and _declares_native(index, module, declaration):
                return True
    return False


def _declares_native(index: Index, module: Module, declaration: Node) -> bool:
    """A buffer's type is not inferred, so the variables that a value is made from count too."""
    pending = [(module, declaration)]
    for home, current in pending:
        given = map(current.child_by_field_name, ("type", "result", "right", "value"))
        for part in (part for piece in given if piece for part in walk(piece)):
            found = index.type_of(home, part)
            if _is_native(found):
                return True
            named = index.entity_of(home, part) if not found.known else None
            if isinstance(named, Symbol) and (named.module, named.node) not in pending:
                pending.append((named.module, named.node))
    return False


def _is_native(found: Type) -> bool:
    return found.dtype in NATIVE or any(map(_is_native, found.args))


@dataclass(frozen=True)
class _Report:
    """It gives places as they are before the migration."""

    project: Project
    files: Files

    def _line(self, module: Module, number: int) -> int:
        old = self.project.sources.get(module.path)
        is_edited = old is not None and module.path in self.files
        return old_line(old, module.source, number) if is_edited else number

    def declarations(self, group: Group) -> list[Declaration]:
        return [
            Declaration(
                own.qualified, own.module.path, self._line(own.module, line(own.identifier))
            )
            for own in sorted(group.declarations, key=place_of)
        ]

    def record(self, group: Group) -> StorageGroup:
        reason = None
        if block := group.obstacle:
            number = self._line(block.module, line(block.at))
            reason = f"{self.project.shown(block.module.path)}:{number}: {block.reason}"
            aliases = [own.name for own in group.declarations if own.kind == "constant"]
            if aliases and block.kind <= Obstacle.INTEGERS:
                reason += f"; all that is declared as `{aliases[0]}` is one group"
        name, declarations = group.holders[0].qualified, tuple(self.declarations(group))
        status = "blocked" if reason else "migrated"
        return StorageGroup(name, group.form.dtype, status, reason, declarations)  # type: ignore[arg-type]

    def caveats(self, context: Context, group: Group, ends: Ends) -> list[Finding]:
        first, found = group.holders[0], []

        def note(symbol: Symbol, rule: str, message: str) -> None:
            number = self._line(symbol.module, line(symbol.identifier))
            found.append(Finding(symbol.module.path, number, 1, rule, "note", message))

        for hazard in risks_of(context, group):
            note(first, "native-moves", f"{first.qualified} holds the native type; {hazard}")
        for end in dict.fromkeys(end for _, end in group.ends):
            new, function = ends.as_cast(end), end.codec.function
            if isinstance(new, Proposal) and new.slowdown and new.slowdown.factor >= TOO_SLOW:
                note(
                    function, "slower-code", f"the cast in place of {function.name} {new.slowdown}"
                )
        return found
