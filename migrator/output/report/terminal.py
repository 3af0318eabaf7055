"""The report for a person at a terminal."""

import textwrap
from collections import Counter

from migrator.catalog.rules import rule
from migrator.output.outcome import Outcome
from migrator.output.report import phrases
from migrator.output.report.audit import audit, obstacles, quantisers, worst_of
from migrator.output.report.commands import git_add, git_apply, own_command
from migrator.output.report.phrases import count, finding_line
from migrator.output.streams import printable
from migrator.plan.explain.gravity import Gravity
from migrator.records import Finding, Target

_SHOWN = 8


def report(run: Outcome) -> str:
    project = run.project
    head = (
        f"Mojo {run.plan.mojo_version} ({project.mojo.source}), "
        f"{' + '.join([*project.cpus, *project.gpus])}, "
        f"{count(len(project.sources), 'file')}, {count(len(run.plan.targets), 'target')}"
    )
    explained = [
        line for each in run.plan.targets if each.native for line in phrases.differences(each)
    ]
    paragraphs = [
        [head],
        audit(run),
        quantisers(run),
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
        _next_step(run) or ["Nothing to do."] * (not run.plan.changes),
    ]
    return "\n\n".join("\n".join(filter(None, each)) for each in paragraphs if any(each)) + "\n"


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
        key=lambda each: ("error", "warning", "note").index(each.severity),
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
        return [f"Nothing was written ({todo}), because of the regressions."]
    if run.verification and run.verification.failed:
        return [f"Nothing was written ({todo}), because nothing could be checked."]
    return [
        f"Nothing was written ({todo}). Apply with --write, or pipe the patch to:",
        f"  {git_apply(run.patch_base)}",
    ]


def _differing(run: Outcome) -> list[Target]:
    """The targets that differ from the standard, or may. The worst comes first."""
    return sorted(
        (each for each in run.plan.targets if worst_of(each) <= Gravity.UNDECIDED), key=worst_of
    )


def _next_step(run: Outcome) -> list[str]:
    targets = run.plan.targets
    is_served = any(e.native or e.accepted for e in targets) and not any(
        e.obstacle and e.status == "migrated" for e in targets
    )
    if run.plan.changes and (run.written or run.verification or is_served):
        return []
    if advice := run.advice():
        flags = advice.flags
        gain = "take the standard behaviour" if advice.mends else "use the native dtype"
        gpu = ", with your GPUs under --machines" * ("--machines" in flags and not run.project.gpus)
        return [f"To {gain} in {printable(advice.subject)}{gpu}:", f"  {own_command(run, flags)}"]
    for each in _differing(run)[:1]:
        name = f"{run.project.shown(each.path)}:{each.line}"
        return ["For every difference of the worst:", f"  {own_command(run, ['--explain', name])}"]
    return []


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
