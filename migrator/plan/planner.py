"""Plan a migration: find the targets, decide on each, run the passes, and give an account."""

import functools
from typing import TYPE_CHECKING, NamedTuple

from migrator.graph.builder.graphs import graphs_of
from migrator.mojo.names.modules import Module, Modules
from migrator.mojo.types.infer import Index
from migrator.passes.blocks.nibbles import report_nibbles
from migrator.passes.blocks.scales import level, report_changes, report_scales, with_block_error
from migrator.passes.hazards import scan
from migrator.passes.model import Context, Result
from migrator.passes.references.follow import follow_changes
from migrator.passes.reporter import Reporter, unused_suppressions
from migrator.passes.suppressions import Suppressions
from migrator.plan.choose.dtypes_setting import check_dtypes, modules_for
from migrator.plan.choose.leftovers import without_leftovers
from migrator.plan.choose.selection import check_names
from migrator.plan.explain import accounts
from migrator.plan.explain.lost_comments import lost_comments
from migrator.plan.garbage import collecting_what_is_new
from migrator.plan.model import Closing, Plan
from migrator.plan.rewrite.migration import carry_out, decide_all
from migrator.project.cache import Cache
from migrator.project.selection import selected
from migrator.project.tree import SUFFIXES, Project
from migrator.prover.memo import keeping_in
from migrator.records import Finding
from migrator.targets.blocks.quantisers import Quantiser, find_quantisers
from migrator.targets.claims import false_claim
from migrator.targets.find import find_candidates
from migrator.targets.model import Candidate
from migrator.targets.prefilter.files import candidate_modules, may_hold_storage
from migrator.targets.prefilter.log import Log
from migrator.targets.prefilter.remembered import Knowledge, Memory
from migrator.targets.prefilter.workers import searched_apart

if TYPE_CHECKING:
    from migrator.plan.closing.commands import Planner
    from migrator.plan.explain.evidence import Evidence


def make_plan(
    project: Project,
    modules: Modules | None = None,
    *,
    exhaustive: bool = False,
    cache: Cache | None = None,
    may_fork: bool = False,
) -> Plan:
    """`exhaustive` turns off every shortcut, for the tests that compare the two."""
    modules = modules or Modules(project.sources, project.links, project.root.name)
    with keeping_in(cache):
        plan = _planned(project, without_leftovers(modules), _Way(exhaustive, cache, may_fork))
    if cache:
        cache.trim()
    return plan


class _Way(NamedTuple):
    """How to search. None of it changes a result."""

    exhaustive: bool
    cache: Cache | None
    may_fork: bool


class _Found(NamedTuple):
    candidates: list[Candidate]
    likely: list[Module]
    """The files that may hold a conversion. The report names those that do not parse."""


def _worth_searching(context: Context, memory: Memory, way: _Way) -> list[Module]:
    index, log = context.index, memory.log("conversions")

    def search(files: list[Module]) -> Knowledge:
        find_candidates(index, context.project, files, log)
        return memory.knowledge()

    files = log.worth_searching(candidate_modules(index.modules))
    for learnt, paths in searched_apart(files, search) if way.may_fork else ():
        memory.add(learnt, paths)
    return log.worth_searching(files)


def _find(context: Context, reporter: Reporter, memory: Memory, way: _Way) -> _Found:
    project, index = context.project, context.index
    named = (module for name in project.config.dtypes for module in modules_for(context, name))
    likely = [*dict.fromkeys([*_worth_searching(context, memory, way), *named])]
    searched = list(index.modules.all.values()) if way.exhaustive else likely
    candidates, doubts, claims = find_candidates(
        index, project, searched, memory.log("conversions")
    )
    for doubt in [*doubts, *check_dtypes(context, candidates)]:
        reporter.add("unknown-format", *doubt)
    check_names(context, candidates)
    if candidates:
        from migrator.targets.whole.surroundings import in_their_surroundings

        candidates = in_their_surroundings(index, candidates)
    for codec in (c for candidate in candidates for c in candidate.codecs):
        if codec.surroundings.is_unscaled:
            claims += filter(None, [false_claim(index, codec.function, project.machine, [])])
    for function, message in claims:
        place = (function.module, function.identifier)
        reporter.add("claimed-format", *place, message, level(context))
    return _Found(candidates, likely)


def _hazards(context: Context, memory: Memory, way: _Way) -> Result:
    logs = (memory.log("hazards"), memory.log("carriers"))
    return scan.check(context, *logs, exhaustive=way.exhaustive)


def _context(project: Project, modules: Modules, way: _Way) -> Context:
    return Context(project, Index(modules, exhaustive=way.exhaustive), Suppressions())


def _closing(planner: "Planner", way: _Way) -> Closing:
    from migrator.plan.closing.commands import Planner, closing

    def for_project(project: Project) -> Planner:
        context = _context(project, planner.context.index.modules, way)
        memory = Memory(way.cache, project, context.index)
        candidates = _find(context, Reporter(context), memory, way).candidates
        start = _hazards(context, memory, way).edits
        memory.save()
        return Planner(context, candidates, start, planner.done)

    with keeping_in(way.cache), collecting_what_is_new():
        return closing(planner, for_project)


def _planned(project: Project, modules: Modules, way: _Way) -> Plan:
    context, exhaustive = _context(project, modules, way), way.exhaustive
    index, reporter = context.index, Reporter(context)
    memory = Memory(way.cache, project, index)
    candidates, likely = _find(context, reporter, memory, way)
    log = memory.log("quantisers")
    quantisers = find_quantisers(index, project.machine, candidates, log)
    blocks = report_scales(context, reporter, quantisers)
    report_nibbles(context, reporter, candidates, memory.log("layouts"))
    graphs_of(index).forget_searched()
    hazards = _hazards(context, memory, way)
    memory.save()

    decisions = [d for d in decide_all(context, candidates) if accounts.is_listed(context, d)]
    done = carry_out(context, decisions, hazards.edits, exhaustive=exhaustive)
    attempt, reach, changes, storage = done
    wrappers = storage.removed if storage else ()
    removed = accounts.removed_names(list(attempt.migrations), changes)
    removed += tuple(name for name in wrappers if not name.startswith("_"))
    gone = [*(struct.name for struct in attempt.migrations), *wrappers]
    scripts, stale = follow_changes(context, changes, gone)
    changes = sorted([*changes, *scripts], key=lambda each: each.path)

    error = None
    if quantisers and any(each.changes and each.goes_ahead for each in attempt.decisions):
        changed = _quantisers_after(context, attempt.files, quantisers)
        error = report_changes(context, reporter, quantisers, changed)

    unreadable = (module for module, _ in reach.unreadable)
    read = list(modules.all.values()) if project.is_small else [*likely, *unreadable]
    _report_unread(project, read, reporter)
    targets = tuple(accounts.account(context, each, done, reporter) for each in attempt.decisions)
    for (module, code), fault in index.faults.items():
        message = f"the analysis of this code failed, and it is left as it is: {fault}"
        reporter.insist(
            "analysis-failed", module, code.child_by_field_name("name") or code, message
        )
    for symbol, limit in index.limits.items():
        message = f"the search stopped early in {symbol.qualified}: {limit}"
        reporter.insist("search-limit", symbol.module, symbol.identifier, message)
    is_partial = bool(project.config.only) or any(
        e.refusals or e.blocks or e.first_step for e in attempt.decisions
    )
    findings = {
        *reporter.findings,
        *hazards.findings,
        *with_block_error(attempt.findings, error),
        *stale,
        *(storage.findings if storage else ()),
        *lost_comments(changes, attempt.decisions),
        *project.notes,
    }
    findings.update(unused_suppressions(context, partial=is_partial))

    def evidence() -> "Evidence":
        from migrator.plan.explain.evidence import gather

        return gather(index, done._replace(changes=changes), quantisers, error)

    @functools.cache
    def closing() -> Closing:
        if not candidates and not may_hold_storage(modules):
            return Closing((), {})
        from migrator.plan.closing.commands import Planner

        return _closing(Planner(context, candidates, hazards.edits, done), way)

    found = (targets, tuple(sorted(selected(project.config, findings))), tuple(changes), removed)
    return Plan(
        project.root,
        project.mojo.version,
        *found,
        project,
        evidence,
        closing,
        blocks,
        storage.groups if storage else (),
    )


def _quantisers_after(
    context: Context, files: dict[str, bytes | None], before: list[Quantiser]
) -> list[Quantiser]:
    sources = {path: each for path, each in files.items() if path.endswith(SUFFIXES)}
    index = Index(context.index.modules.changed(sources))
    paths = {*sources, *(each.function.module.path for each in before)}
    searched = [each for each in candidate_modules(index.modules) if each.path in paths]
    candidates = find_candidates(index, context.project, searched)[0]
    return find_quantisers(index, context.project.machine, candidates, Log())


def _report_unread(project: Project, modules: list[Module], reporter: Reporter) -> None:
    unread = "this file was not analysed:"
    for module in modules:
        if problem := module.problem:
            reporter.add("syntax-error", module, problem[0], f"{unread} {problem[1]}")
    why = f"{unread} it is not UTF-8 text"
    binary = [Finding(path, 1, 1, "syntax-error", "note", why) for path in project.undecoded]
    reporter.add_outside_mojo(binary)
