"""The report for a person at a terminal."""

import textwrap
from collections import Counter

from migrator.catalog.rules import rule
from migrator.catalog.versions import Mojo
from migrator.output.outcome import Outcome
from migrator.output.report import phrases
from migrator.output.report.audit import audit, obstacles, quantisers, worst_of
from migrator.output.report.commands import git_add, git_apply, own_command
from migrator.output.report.phrases import count, finding_line
from migrator.output.streams import printable
from migrator.plan.explain.gravity import Gravity
from migrator.project.flags import flags_of
from migrator.records import Finding

_SHOWN = 8
_SEVERITIES = ("error", "warning", "note")


def report(run: Outcome) -> str:
    project = run.project
    machines = [f"{' + '.join(project.cpus)} ({project.cpus_source})", *project.gpus]
    counts = [count(len(project.sources), "file"), count(len(run.plan.targets), "target")]
    head = printable(", ".join([_version(project.mojo), " + ".join(machines), *counts]))
    explained = [
        line for each in run.plan.targets if each.native for line in phrases.differences(each)
    ]
    paragraphs = [
        [head],
        audit(run),
        quantisers(run),
        _storage(run),
        [phrases.promise(run), *explained],
        [
            finding_line(run, each)
            for each in run.plan.findings
            if rule(each.rule).shown == "always"
        ],
        obstacles(run),
        _removals(run),
        _findings(run),
        _verification(run),
        _ending(run) if run.plan.changes else [],
        _next_steps(run),
    ]
    return "\n\n".join("\n".join(filter(None, each)) for each in paragraphs if any(each)) + "\n"


def _version(mojo: Mojo) -> str:
    if not mojo.nightly:
        return f"Mojo {mojo.version} ({mojo.source})"
    later, earlier = (allowed.version for allowed in mojo.allowed)
    gets = f"a nightly that gets what {earlier} and {later} both allow"
    return f"Mojo {mojo.nightly} ({mojo.source}), {gets}"


def _storage(run: Outcome) -> list[str]:
    lines = []
    for group in run.plan.storage:
        first = next(own for own in group.declarations if own.name == group.name)
        size = count(len(group.declarations), "declaration")
        head = f"  {phrases.where(run, first.path, first.line)}  {group.name}  {group.dtype}"
        lines.append(f"{head}  {size}, {'blocked' if group.reason else 'retyped'}")
        lines += [f"      {group.reason}"] if group.reason else []
    if run.project.config.retype and not lines:
        return ["No integer storage was found to hold the codes of a format."]
    return ["Storage:", *map(printable, lines)] if lines else []


def _removals(run: Outcome) -> list[str]:
    dropped = [f"{each.name}.{name}" for each in run.plan.targets for name in each.dropped]
    sentences = [
        ("Public names that go away (check users outside this repository)", run.plan.removed_names),
        ("Dropped as unused", dropped),
    ]
    return [
        textwrap.fill(f"{title}: {printable(', '.join(names))}", 100, subsequent_indent="  ")
        for title, names in sentences
        if names
    ]


def _findings(run: Outcome) -> list[str]:
    def is_a_reason(finding: Finding) -> bool:
        place = f"{run.project.shown(finding.path)}:{finding.line}"
        said = f"{place}: {finding.message.partition(' is blocked: ')[2]}"
        return any(each.reason == said for each in run.plan.targets)

    rest = [
        each
        for each in run.plan.findings
        if rule(each.rule).shown in ("listed", "counted") and not is_a_reason(each)
    ]
    pressing = sorted(
        (
            each
            for each in rest
            if rule(each.rule).shown == "listed"
            or (each.rule, each.severity) == ("stale-reference", "warning")
            or (run.written and each.rule == "obsolete-test")
        ),
        key=lambda each: _SEVERITIES.index(each.severity),
    )
    lines = [finding_line(run, each) for each in pressing[:_SHOWN]]
    more = Counter(each.rule for each in rest if each not in pressing[:_SHOWN])
    if more:
        lines.append(
            f"{'Also' if lines else 'Notes:'} "
            f"{', '.join(f'{n} {name}' for name, n in more.items())}"
            + ("." if run.written else "; --check lists them.")
        )
    return lines


def _verification(run: Outcome) -> list[str]:
    return [printable(each) for each in run.verification.lines()] if run.verification else []


def _ending(run: Outcome) -> list[str]:
    actions = Counter(each.action for each in run.plan.changes)
    if run.written:
        done = ", ".join(f"{n} {action.rstrip('e')}ed" for action, n in sorted(actions.items()))
        return [f"Wrote {count(len(run.plan.changes), 'file')}: {done}.", *_backup(run)]
    todo = ", ".join(f"{n} to {action}" for action, n in sorted(actions.items()))
    if run.verification and run.verification.regressions:
        return [f"Nothing was written ({todo}), because of the regressions.", *_past_old_tests(run)]
    if run.verification and run.verification.failed:
        writing = own_command(run, [*flags_of(run.project, {}), "--write"])
        return [
            f"Nothing was written ({todo}), because nothing could be checked.",
            "Name a compiler that builds the project with --mojo, or write without verifying:",
            f"  {writing}",
        ]
    return [
        f"Nothing was written ({todo}). Apply with --write, or pipe the patch to:",
        f"  {git_apply(run.patch_base)}",
    ]


def _past_old_tests(run: Outcome) -> list[str]:
    """Where a run is meant to change results, a test may assert the old ones."""
    is_meant = any(c.original_vs_rewrite.causes for t in run.plan.targets for c in t.conversions)
    if not is_meant or not run.verification or not run.verification.failed_assertions:
        return []
    flags = flags_of(run.project, {})
    lines = ["Those assertions hold the old results, which this run changes on purpose."]
    if not run.project.config.fit_tests:
        fitting = own_command(run, [*flags, "--fit-tests", "--verify", "--write"])
        lines += ["Where a bound is merely too tight, this widens it:", f"  {fitting}"]
    writing = own_command(run, [*flags, "--write"])
    return [
        *lines,
        "Where a test expects the old value, write, and edit that line:",
        f"  {writing}",
    ]


def _next_steps(run: Outcome) -> list[str]:
    if run.verification and run.verification.failed:
        return []
    lines = []
    for command in run.commands:
        lines += textwrap.wrap(
            printable(command.summary), 100, initial_indent="  # ", subsequent_indent="  # "
        )
        lines.append(f"  {own_command(run, command.flags)}")
    if lines:
        return [
            "" if run.plan.changes else "This run changes nothing.",
            "Next, one of these. Each shows its patch; add --verify --write to apply it:",
            *lines,
        ]
    if run.plan.changes:
        return []
    grave = [f for f in run.plan.findings if rule(f.rule).shown in ("always", "listed")]
    if worst := min(grave, key=lambda f: _SEVERITIES.index(f.severity), default=None):
        return ["No command mends this. Start with:", f"  {finding_line(run, worst)}"]
    for target in sorted(run.plan.targets, key=worst_of)[:1]:
        place = phrases.where(run, target.path, target.line)
        if worst_of(target) <= Gravity.UNDECIDED:
            return [
                f"No command changes anything. Start with {printable(target.name)}, at {place}."
            ]
    return ["No command changes anything." if run.plan.findings else "Nothing to do."]


def _backup(run: Outcome) -> list[str]:
    kept = f"The originals that git cannot give back are in {printable(str(run.backup))}."
    return [kept] if run.backup else []


def failures(run: Outcome) -> str:
    """What even a quiet run must say: why it fails."""
    lines = [
        f"{each.name} is blocked: {each.reason}"
        for each in run.plan.targets
        if each.status == "blocked"
    ]
    if run.verification:
        lines += run.verification.failures()
    return "".join(f"{printable(each)}\n" for each in lines)


def check_summary(run: Outcome, *, quiet: bool) -> str:
    severities = Counter(each.severity for each in run.plan.findings)
    found = ", ".join(
        count(severities[each], each) for each in ("error", "warning", "note") if severities[each]
    )
    lines = [] if quiet else [*_verification(run), f"Found {found}." if found else "No findings."]
    if quiet and run.verification:
        lines += map(printable, run.verification.failures())
    if run.written:
        changed, add = f"Changed {count(len(run.plan.changes), 'file')}.", git_add(run)
        lines += [
            *([f"{changed} Review them, then:", f"  {add}"] if add else [changed]),
            *_backup(run),
        ]
    return "".join(f"{each}\n" for each in lines)
