"""What --verify found, and how a report says it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from migrator.output.report.phrases import count
from migrator.output.verify.builds import Build

_PATHS_SHOWN = 3


@dataclass
class Verification:
    compiler: str
    status: Literal["verified", "regressed", "unchecked", "unchanged"] = "unchecked"
    regressions: list[str] = field(default_factory=list)
    old_failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    passed: list[str] = field(default_factory=list)
    """The programs that succeed afterwards."""
    tables: list[str] = field(default_factory=list)
    """The conversions whose compiled results equal the checker's."""
    compiled: list[str] = field(default_factory=list)
    """The changed files that compile afterwards."""
    unchecked: list[str] = field(default_factory=list)
    """The changed files that did not compile before and still do not, each with its error."""
    builds: list[Build] = field(default_factory=list)
    """How the files were compiled, under the paths that reports show."""
    failed_assertions: int = 0
    """How many of the regressions are assertions of a test."""

    @property
    def failed(self) -> bool:
        return self.status in ("regressed", "unchecked")

    def lines(self) -> list[str]:
        groups = {
            "regression": self.regressions,
            "not checked": self.unchecked,
            "failed before too": self.old_failures,
            "note": self.notes,
        }
        details = [f"{title}: {item}" for title, items in groups.items() for item in items]
        return [self._head(), *(f"  {line}" for line in (*details, *flag_lines(self.builds)))]

    def failures(self) -> list[str]:
        """Give the lines that even a quiet run must show."""
        if self.status == "unchecked":
            return [self._head(), *(f"not checked: {item}" for item in self.unchecked)]
        return [f"regression: {item}" for item in self.regressions]

    def _head(self) -> str:
        if self.status == "unchanged":
            return f"Nothing to verify with {self.compiler}, because nothing changes."
        if self.status == "unchecked":
            return (
                f"Not verified with {self.compiler}: the changed code could be neither run nor "
                "compiled. Give the flags that it needs with --mojo-args, or another compiler "
                "with --mojo."
            )
        verdict = "Not verified" if self.failed else "Verified"
        return (
            f"{verdict} with {self.compiler}: {count(len(self.regressions), 'regression')}, "
            f"{count(len(self.passed), 'program')} passed, {count(len(self.tables), 'table')} "
            f"confirmed, {count(len(self.compiled), 'changed file')} compiled."
        )


def flag_lines(builds: Iterable[Build]) -> list[str]:
    """Give one line for each set of flags, with the files that were compiled with it."""
    groups = defaultdict(list)
    for build in builds:
        groups[build.description].append(build.path)
    lines = []
    for description, paths in groups.items():
        names = ", ".join(paths[:_PATHS_SHOWN])
        if len(paths) > _PATHS_SHOWN:
            names += f" and {len(paths) - _PATHS_SHOWN} more"
        lines.append(f"flags for {names}: {description}")
    return lines
