"""The outputs for programs and for other places: JSON, SARIF, GitHub annotations and Markdown."""

import html
import json
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from migrator.catalog.rules import rule
from migrator.output.outcome import Outcome
from migrator.output.patch import line_counts
from migrator.output.report import phrases
from migrator.output.report.annotations import annotations
from migrator.output.report.json_report import json_report
from migrator.output.report.sarif import sarif_log
from migrator.output.streams import printable
from migrator.records import Target

_MOST = 10


def to_json(run: Outcome) -> str:
    return _dumped(json_report(run))


def to_sarif(run: Outcome) -> str:
    return _dumped(sarif_log(run))


def _dumped(document: dict[str, Any]) -> str:
    """JSON in which a CI runner finds no command of its own."""
    return json.dumps(document, indent=2).replace("##", "#\\u0023") + "\n"


def _plain(text: str) -> str:
    """Text that Markdown shows as it is, and that mentions nobody."""
    marks = r"[\\`*_\[\]<>|~&#$]|:(?=//)|(?<=\bwww)\."
    escaped = re.sub(marks, r"\\\g<0>", printable(text)).replace("@", "&#64;")
    # At the start of a line, these would open a list or a block of code.
    escaped = re.sub(r"^(\d*)([-+.)])(?<!^[.)])", r"\1\\\2", escaped)
    return re.sub(r"^\s", lambda match: f"&#{ord(match[0])};", escaped)


def _differences(target: Target) -> list[str]:
    """Stored data comes first. All but the first few are folded away."""
    head, *causes = (each.strip() for each in phrases.differences(target) or [""])
    rest = "<br>".join(html.escape(each, quote=False) for each in causes[3:])
    folded = f"<details><summary>and {len(causes) - 3} more</summary>{rest}</details>"
    shown = [*map(_plain, causes[:3]), *[folded] * bool(rest)]
    return [f"- {_plain(head)}", *(f"  - {each}" for each in shown)] if head else []


def to_markdown(run: Outcome) -> str:
    lines = [
        "## Move to Mojo's native low-precision dtypes",
        "",
        _plain(phrases.promise(run).replace("\n", " ") or "No target is migrated."),
        "",
    ]
    if run.plan.targets:
        lines += [f"| Target | Dtype | Status | Encode | Decode |\n|{'---|' * 5}"]
    for target in run.plan.targets:
        rewrites = [
            each.rewrite if (each := phrases.main(target, direction)) else ""
            for direction in ("encode", "decode")
        ]
        lines.append(
            "| "
            f"{' | '.join([_plain(target.name), f'`{target.dtype}`', target.status, *rewrites])} "
            "|"
        )
    differences = [each for target in run.plan.targets for each in _differences(target)]
    pressing = [e for e in run.plan.findings if rule(e.rule).shown in ("always", "listed")]
    pressing.sort(key=lambda each: each.severity == "note")
    others = Counter(
        e.rule
        for e in run.plan.findings
        if rule(e.rule).shown != "table" and e not in pressing[:_MOST]
    )
    counted = ", ".join(f"{number} {name}" for name, number in others.items())
    files = [
        "- {} {} (+{} -{})".format(
            each.action, _plain(run.project.shown(each.path)), *line_counts(each)
        )
        for each in run.plan.changes
    ]
    actions = Counter(each.action for each in run.plan.changes)
    sections = {
        f"Differences on Mojo {run.plan.mojo_version}": differences,
        "Left alone": [
            f"- {_plain(each.name)}: {_plain(each.reason)}"
            for each in run.plan.targets
            if each.reason
        ],
        "Public names that go away": [f"- {_plain(', '.join(run.plan.removed_names))}"]
        * bool(run.plan.removed_names),
        "Dropped as unused": [
            f"- {_plain(each.name)}: {_plain(', '.join(each.dropped))}"
            for each in run.plan.targets
            if each.dropped
        ],
        "To review": [f"- {_plain(phrases.finding_line(run, each))}" for each in pressing[:_MOST]]
        + [f"- And {counted}; --check lists them"] * bool(others),
        "Verification": [f"- {_plain(each.strip())}" for each in run.verification.lines()]
        if run.verification
        else [],
        "Files": files
        if len(files) <= _MOST
        else [f"- {', '.join(f'{n} to {action}' for action, n in sorted(actions.items()))}"],
    }
    for title, items in sections.items():
        lines += ["", f"### {title}", "", *items] if items else []
    return "\n".join(lines) + "\n"


RENDERERS: dict[str, Callable[[Outcome], str]] = {
    "json": to_json,
    "sarif": to_sarif,
    "github": annotations,
    "markdown": to_markdown,
}
