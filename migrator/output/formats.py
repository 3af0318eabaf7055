"""The outputs for programs and for other places: JSON, SARIF, GitHub annotations and Markdown."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import asdict
from typing import Any
from urllib.parse import quote

from migrator import __version__
from migrator.output import phrases
from migrator.output.patch import line_counts
from migrator.output.report import Outcome, patch_base
from migrator.output.streams import printable
from migrator.plan.model import Plan, Target
from migrator.plan.rulebook import rule
from migrator.semantics.results import Verdict


def to_json(plan: Plan, outcome: Outcome) -> str:
    shown = plan._project.shown

    def verdict(of: Verdict) -> dict[str, Any]:
        stopped = {"path": shown(of.path)} if of.path else {}
        return (
            {key: value for key, value in asdict(of).items() if value is not None}
            | stopped
            | {"mojo": plan.mojo_version}
        )

    def target(of: Target) -> dict[str, Any]:
        conversions = [
            asdict(each)
            | {
                "original_vs_native": verdict(each.original_vs_native),
                "original_vs_rewrite": verdict(each.original_vs_rewrite),
            }
            for each in of.conversions
        ]
        return asdict(of) | {"path": shown(of.path), "conversions": conversions}

    document = {
        "schema": 1,
        "mojo": {"version": plan.mojo_version, "source": plan._project.mojo.source},
        "targets": [target(each) for each in plan.targets],
        "findings": [asdict(each) | {"path": shown(each.path)} for each in plan.findings],
        "changes": [
            {"path": shown(each.path), "action": each.action}
            | dict(zip(("added", "removed"), line_counts(each), strict=True))
            for each in plan.changes
        ],
        "removed_names": plan.removed_names,
        "written": outcome.written,
    }
    verification = {"verification": asdict(outcome.verification)} if outcome.verification else {}
    return json.dumps(document | verification, indent=2) + "\n"


def _in_repository(plan: Plan, path: str) -> str:
    return os.path.relpath(plan.root / path, patch_base(plan))


def to_sarif(plan: Plan, outcome: Outcome) -> str:
    names = sorted({each.rule for each in plan.findings})
    rules = [
        {
            "id": name,
            "fullDescription": {"text": " ".join(rule(name).explanation.split())},
            "defaultConfiguration": {"level": rule(name).severity},
        }
        for name in names
    ]
    results = [
        {
            "ruleId": each.rule,
            "ruleIndex": names.index(each.rule),
            "level": each.severity,
            # Braces would be placeholders, and `[text](target)` a link.
            "message": {
                "text": re.sub(r"[\[\]\\]", r"\\\g<0>", printable(each.message))
                .replace("{", "{{")
                .replace("}", "}}")
            },
            "locations": [
                {
                    "physicalLocation": {
                        "artifactLocation": {
                            "uri": quote(os.fsencode(_in_repository(plan, each.path))),
                            "uriBaseId": "%SRCROOT%",
                        },
                        "region": {"startLine": each.line, "startColumn": each.column},
                    }
                }
            ],
        }
        for each in plan.findings
    ]
    driver = {"name": "migrate-dtypes", "version": __version__, "rules": rules}
    run = {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
    schema = (
        "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
    )
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def to_github(plan: Plan, outcome: Outcome) -> str:
    def escape(text: str, special: str = "%") -> str:
        return re.sub(f"[{special}]", lambda match: f"%{ord(match[0]):02X}", printable(text))

    return "".join(
        f"::{each.severity.replace('note', 'notice')} "
        f"file={escape(_in_repository(plan, each.path), '%:,')},"
        f"line={each.line},col={each.column},title={each.rule}::{escape(each.message)}\n"
        for each in plan.findings
    )


def _plain(text: str) -> str:
    """Text that Markdown shows as it is, and that mentions nobody."""
    return re.sub(r"[\\`*_\[\]<>|~&#]", r"\\\g<0>", printable(text)).replace("@", "&#64;")


def to_markdown(plan: Plan, outcome: Outcome) -> str:
    lines = [
        "## Move to Mojo's native low-precision dtypes",
        "",
        _plain(phrases.promise(plan).replace("\n", " ") or "No target is migrated."),
        "",
    ]
    if plan.targets:
        lines += [f"| Target | Dtype | Status | Encode | Decode |\n|{'---|' * 5}"]
    for target in plan.targets:
        rewrites = [
            each.rewrite if (each := phrases.main(target, direction)) else ""
            for direction in ("encode", "decode")
        ]
        lines.append(
            "| "
            f"{' | '.join([_plain(target.name), f'`{target.dtype}`', target.status, *rewrites])} "
            "|"
        )
    differences = [
        f"  - {_plain(each.strip())}" if each[0] == " " else f"- {_plain(each)}"
        for t in plan.targets
        for each in phrases.differences(t)
    ]
    sections = {
        f"Differences on Mojo {plan.mojo_version}": differences,
        "Left alone": [
            f"- {_plain(each.name)}: {_plain(each.reason)}" for each in plan.targets if each.reason
        ],
        "Public names that go away": [f"- {_plain(each)}" for each in plan.removed_names],
        "Dropped as unused": [
            f"- {_plain(each.name)}: {_plain(', '.join(each.dropped))}"
            for each in plan.targets
            if each.dropped
        ],
        "To review": [
            f"- {_plain(phrases.finding_line(plan, each))}"
            for each in plan.findings
            if each.rule not in ("legacy-dtype", "kept-target")
        ],
        "Verification": [f"- {_plain(each.strip())}" for each in outcome.verification.lines()]
        if outcome.verification
        else [],
        "Files": [
            "- {} {} (+{} -{})".format(
                each.action, _plain(plan._project.shown(each.path)), *line_counts(each)
            )
            for each in plan.changes
        ],
    }
    for title, items in sections.items():
        lines += ["", f"### {title}", "", *items] if items else []
    return "\n".join(lines) + "\n"


RENDERERS: dict[str, Callable[[Plan, Outcome], str]] = {
    "json": to_json,
    "sarif": to_sarif,
    "github": to_github,
    "markdown": to_markdown,
}
