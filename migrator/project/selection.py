"""Choose the findings that are reported, by `select`, `ignore` and `per-file-ignores`."""

from collections.abc import Iterable

from migrator.catalog.rules import ALL, selects
from migrator.project.config import Config
from migrator.project.listing import ignore_spec
from migrator.records import Finding


def selected(config: Config, findings: Iterable[Finding]) -> list[Finding]:
    """Of two selectors that match a rule, the longer decides, and else the one that ignores."""
    wanted = config.select or (ALL,)
    found = [f for f in findings if _closeness(wanted, f.rule) > _closeness(config.ignore, f.rule)]
    for glob, ignored in config.per_file_ignores.items():
        spec, is_negated = ignore_spec([glob.removeprefix("!").removeprefix("./")]), glob[:1] == "!"
        found = [
            finding
            for finding in found
            if spec.match_file(finding.path) == is_negated or _closeness(ignored, finding.rule) < 0
        ]
    return found


def _closeness(selectors: Iterable[str], rule: str) -> int:
    """Return the length of the longest selector that matches a rule, or -1."""
    lengths = (0 if name == ALL else len(name) for name in selectors if selects(name, rule))
    return max(lengths, default=-1)
