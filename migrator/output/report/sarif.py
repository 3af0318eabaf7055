"""Findings as a SARIF 2.1.0 log, with every property that GitHub's code scanning requires."""

import hashlib
import os
import re
import textwrap
from collections import Counter
from functools import cache
from typing import Any
from urllib.parse import quote

from migrator import __version__
from migrator.catalog.rules import rule, rule_ids
from migrator.output.outcome import Outcome
from migrator.output.streams import printable
from migrator.records import Finding

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_LONGEST_DESCRIPTION = 1024


def sarif_log(run: Outcome) -> dict[str, Any]:
    names = sorted({each.rule for each in run.plan.findings})

    @cache
    def lines_of(path: str) -> list[str]:
        return run.project.read(path).decode("utf-8-sig", "replace").split("\n")

    seen: Counter[tuple[str, str]] = Counter()
    results = []
    for each in run.plan.findings:
        line = "".join(lines_of(each.path)[each.line - 1 : each.line]).rstrip()
        # What a line says, unlike its number or indentation, survives edits around it.
        said = f"{each.rule} {''.join(line.split())}"
        digest = hashlib.sha256(said.encode()).hexdigest()[:16]
        seen[each.path, digest] += 1
        uri = quote(os.fsencode(run.in_repository(each.path)))
        location = {
            "artifactLocation": {"uri": uri, "uriBaseId": "%SRCROOT%"},
            "region": _region(each, line),
        }
        results.append(
            {
                "ruleId": each.rule,
                "ruleIndex": names.index(each.rule),
                "level": each.severity,
                "message": {"text": _message(each.message)},
                "locations": [{"physicalLocation": location}],
                # GitHub computes `primaryLocationLineHash` itself, and warns of any other value.
                "partialFingerprints": {"ruleAndLine/v1": f"{digest}:{seen[each.path, digest]}"},
            }
        )
    driver = {"name": "migrate-dtypes", "version": __version__, "rules": [*map(_rule, names)]}
    log = {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [log]}


def _rule(name: str) -> dict[str, Any]:
    found = rule(name)
    explanation = " ".join(found.explanation.split())
    # A hazard's message is about one place, and has holes for what is found there.
    summary = explanation.partition(". ")[0] if name in rule_ids("hazards") else found.message
    return {
        "id": name,
        "shortDescription": {"text": f"{summary[0].upper()}{summary[1:].rstrip('.')}."},
        "fullDescription": {"text": textwrap.shorten(explanation, _LONGEST_DESCRIPTION)},
        "help": {"text": f"{explanation}\n\nFor more, run: migrate-dtypes --explain {name}"},
        "defaultConfiguration": {"level": found.severity},
    }


def _region(finding: Finding, line: str) -> dict[str, int]:
    """A finding without an extent of its own runs to the end of its line."""
    end_line, end_column = finding.end or (finding.line, max(len(line) + 1, finding.column))
    return {
        "startLine": finding.line,
        "startColumn": finding.column,
        "endLine": end_line,
        "endColumn": end_column,
    }


def _message(text: str) -> str:
    """Braces would be placeholders, and `[text](target)` a link."""
    escaped = re.sub(r"[\[\]\\]", r"\\\g<0>", printable(text))
    return escaped.replace("{", "{{").replace("}", "}}")
