"""One run of the command, from parsed flags to an exit status."""

from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path

from migrator.api import apply_plan, with_fitted_tests
from migrator.catalog.rules import rule, rule_ids
from migrator.errors import MigrationError
from migrator.mojo.syntax.nodes import line
from migrator.output.outcome import Outcome
from migrator.output.report import terminal
from migrator.output.streams import busy, emit, tell
from migrator.output.write import transaction
from migrator.plan.model import Plan
from migrator.project.cache import Cache
from migrator.project.naming import selects
from migrator.project.tree import Project
from migrator.records import Finding, StorageGroup, Target

_SETTINGS = """native accept machines strict only exclude keep_tests fit_tests fix_hazards
mojo_version mojo_args select ignore retype""".split()


def execute(options: Namespace) -> int:
    if options.explain in rule_ids() and not options.plot:
        from migrator.output.report.explain import explain_rule

        emit(explain_rule(rule(options.explain)))
        return 0
    project = _open(options)
    with busy("Finding and proving conversions", quiet=options.quiet):
        plan = _plan(project, options)
    run = Outcome(plan, project, plan._evidence, plan._closing, is_check=options.check)
    if options.explain:
        return _explain(run, options)
    if options.hook and not project.config.strict:
        plan = replace(plan, findings=tuple(filter(_stops_a_commit, plan.findings)))
    if options.fit_tests and not (project.config.native or project.config.accept):
        raise MigrationError("--fit-tests needs --native or --accept")
    plan = with_fitted_tests(plan, options.mojo, quiet=options.quiet)
    run = run._replace(plan=plan)
    if options.reformat or options.verify:
        from migrator.output.verify.compiler import find_compiler, reformat
        from migrator.output.verify.judge import verify

        compiler = find_compiler(project, options.mojo)
        plan = reformat(plan, project, compiler) if options.reformat else plan
        run = run._replace(plan=plan)
        if options.verify:
            cache = None if options.no_cache else Cache()
            run = run._replace(verification=verify(run, compiler, cache, quiet=options.quiet))
    failed = bool(run.verification and run.verification.failed)
    written = options.write and not failed and bool(plan.changes)
    backup = apply_plan(plan, allow_dirty=options.allow_dirty) if written else None
    try:
        _show(run._replace(written=written, backup=backup), options)
    except BaseException as error:
        if written:
            kept = f", and the originals are in {backup}" if backup else ""
            error.add_note(f"only the report is lost: the migration was written in full{kept}")
        raise
    if options.check:
        return int(failed or written or any(each.severity != "note" for each in plan.findings))
    failed |= any(each.rule == "failing-test" for each in plan.findings)
    return int(failed or any(each.status == "blocked" for each in plan.targets))


def _stops_a_commit(finding: Finding) -> bool:
    """Return whether a finding is certainly an error, or is cleared by a plain --write."""
    return finding.severity == "error" or rule(finding.rule).is_fixed


def _open(options: Namespace) -> Project:
    """Read the project, after undoing an unfinished write if this run may write."""
    overrides = {
        name.replace("_", "-"): value
        for name in _SETTINGS
        if (value := getattr(options, name)) is not None
    }
    read = partial(
        Project,
        Path(options.path),
        overrides,
        tracked_only=options.tracked_only,
        explains=bool(options.explain),
    )
    project = read()
    if not transaction.unfinished_write(project.root):
        if options.write:
            transaction.sweep(project.root)
        return project
    if not options.write:
        tell(
            "An earlier --write did not finish, so some files may be half migrated. The next "
            "--write restores them first.\n"
        )
        return project
    restored = transaction.recover(project.root)
    tell(f"An earlier --write did not finish; restored {len(restored)} files.\n")
    return read()


def _plan(project: Project, options: Namespace) -> Plan:
    cache = None if options.no_cache or options.write else Cache()
    if cache and options.check:
        from migrator.plan.recall import recalled_plan

        return recalled_plan(project, cache)

    from migrator.plan.planner import make_plan

    return make_plan(project, cache=cache, may_fork=True)


def _explain(run: Outcome, options: Namespace) -> int:
    from migrator.output.report.explain import explain_group, explain_quantiser, explain_target

    plan = run.plan

    def is_meant(target: Target) -> bool:
        spans = [(target.line, target.line), *((e.line, e.end_line) for e in target.conversions)]
        return selects(run.project, options.explain, target.path, [target.name], spans)

    targets = list(filter(is_meant, plan.targets))
    every = run.evidence().quantisers
    quantisers = [
        each
        for each in every
        for path, name in [each.key]
        for span in [(line(each.function.node), each.function.node.end_point[0] + 1)]
        if selects(run.project, options.explain, path, [name, *name.split(".")], [span])
    ]
    groups = [] if targets or quantisers else _groups_named(run, options.explain)
    if groups:
        emit("\n".join(explain_group(run, group) for group in groups))
        return 0
    if not targets and not quantisers:
        known = {*(each.name for each in plan.targets), *(each.key[1] for each in every)}
        names = ", ".join(sorted(known)) or "none"
        raise MigrationError(
            f"{options.explain!r} is no rule id, target or storage; the targets are: {names}"
        )
    if options.plot:
        from migrator.output.report.plot import plot

        pairs = zip(plan.targets, run.evidence().candidates, strict=True)
        plot([each for target, each in pairs if target in targets], quantisers, Path(options.plot))
    pages = [explain_target(run, each) for each in targets]
    emit("\n".join([*pages, *(explain_quantiser(run, each) for each in quantisers)]))
    return 0


def _groups_named(run: Outcome, name: str) -> tuple[StorageGroup, ...]:
    from migrator.plan.planner import make_plan

    try:
        return make_plan(run.project.with_overrides({"retype": [name]})).storage
    except MigrationError:
        return ()


def _show(run: Outcome, options: Namespace) -> None:
    if options.output_format != "text":
        from migrator.output.report.formats import RENDERERS

        emit(RENDERERS[options.output_format](run))
    elif options.check:
        from migrator.output.report.diagnostics import diagnostics

        emit(diagnostics(run, notes=not options.quiet), styled=True)
    elif not options.write and run.plan.changes:
        from migrator.output.patch import render_patch

        run.project.require_whole()
        changes = [replace(c, path=run.in_repository(c.path)) for c in run.plan.changes]
        emit(render_patch(changes, run.patch_base))
    if options.check:
        tell(terminal.check_summary(run, quiet=options.quiet), styled=True)
    elif not options.quiet:
        tell(terminal.report(run), styled=True)
    else:
        tell(terminal.failures(run), styled=True)
