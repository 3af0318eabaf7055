"""Findings as the commands by which a GitHub Actions step annotates a pull request."""

import re
from collections import Counter

from migrator.catalog.rules import rule
from migrator.output.outcome import Outcome
from migrator.output.report.audit import worst_of
from migrator.output.streams import printable
from migrator.plan.explain.gravity import Gravity
from migrator.records import Finding

MOST = 10
"""GitHub shows so many annotations of each level for one step, and drops the rest in silence."""
_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}


def annotations(run: Outcome) -> str:
    """The worst come first. The last of a level counts those for which there is no room."""
    gravities = {(target.path, target.line): worst_of(target) for target in run.plan.targets}

    def rank(finding: Finding) -> Gravity:
        if rule(finding.rule).shown == "table":
            return gravities.get((finding.path, finding.line), Gravity.EXACT)
        return Gravity.EXACT if rule(finding.rule).shown == "counted" else Gravity.RANGE

    lines = []
    for severity, level in _LEVELS.items():
        found = sorted((f for f in run.plan.findings if f.severity == severity), key=rank)
        room = MOST if len(found) <= MOST else MOST - 1
        lines += [_annotation(run, level, finding) for finding in found[:room]]
        if rest := Counter(finding.rule for finding in found[room:]):
            counted = ", ".join(f"{number} {name}" for name, number in rest.most_common())
            lines.append(f"::{level} title={rest.total()} more::{counted}; --check lists them")
    return "".join(f"{line}\n" for line in lines)


def _annotation(run: Outcome, level: str, finding: Finding) -> str:
    path = _escaped(run.in_repository(finding.path), "%:,\r\n")
    place = f"file={path},line={finding.line},col={finding.column}"
    return f"::{level} {place},title={finding.rule}::{_escaped(finding.message, '%')}"


def _escaped(text: str, special: str) -> str:
    # The runner turns escaped line breaks back, so a file that has one in its name is found.
    return printable(re.sub(f"[{special}]", lambda match: f"%{ord(match[0]):02X}", text))
