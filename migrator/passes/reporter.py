"""Collect what one pass has to say: its findings and its refusals."""

from collections.abc import Iterator

from tree_sitter import Node

from migrator.catalog.rules import rule, rule_ids
from migrator.editing.edit_set import EditSet
from migrator.mojo.names.modules import Module
from migrator.passes.model import Context, Refusal, Result
from migrator.passes.suppressions import ignores_line
from migrator.records import Finding, Severity, position
from migrator.targets.model import Candidate

_OF_TESTS = ("obsolete-test", "tolerance-review", "tolerance-widened")
_SCRIPTS = (".yml", ".yaml", ".cu", ".cuh", ".h", ".hpp", ".cpp", ".toml", ".py")


def finding(
    name: str, module: Module, at: Node | int, message: str, severity: Severity | None = None
) -> Finding:
    line, column = position(module.source, at if isinstance(at, int) else at.start_byte)
    end = None if isinstance(at, int) else position(module.source, at.end_byte)
    level = severity or rule(name).severity
    return Finding(module.path, line, column, name, level, message, end=end)


class Reporter:
    def __init__(self, context: Context) -> None:
        self._project = context.project
        self.suppressed = context.suppressions.cover
        self.findings: list[Finding] = []
        self.withheld = 0
        """How many more there are, which are suppressed or out of scope."""
        self.refusals: list[Refusal] = []

    def add(
        self, name: str, module: Module, at: Node | int, message: str, level: Severity | None = None
    ) -> bool:
        """Report something, unless it is suppressed or out of scope. Returns whether it was."""
        if self._project.off_limits(module.path) or self.suppressed(module, at, name):
            self.withheld += 1
            return False
        self.findings.append(finding(name, module, at, message, level))
        return True

    def insist(self, name: str, module: Module, at: Node | int, message: str) -> None:
        """Report something that the user must hear of wherever it lies."""
        self.findings.append(finding(name, module, at, message))

    def add_outside_mojo(self, findings: list[Finding]) -> None:
        project = self._project
        for each in findings:
            source = project.read(each.path) if each.path.endswith(_SCRIPTS) else b""
            # A script that a deletion breaks is broken wherever it lies.
            breaks = (each.rule, each.severity) == ("stale-reference", "warning")
            is_ours = breaks or not project.off_limits(each.path)
            if is_ours and not ignores_line(source, each.line, each.rule):
                self.findings.append(each)

    def refuse(self, candidate: Candidate, module: Module, at: Node | int, reason: str) -> None:
        self.refusals.append(Refusal(candidate, module, at, reason))

    def has_refused(self, candidate: Candidate) -> bool:
        return any(each.candidate is candidate for each in self.refusals)

    def result(self, edits: EditSet) -> Result:
        return Result(edits, tuple(self.findings), tuple(self.refusals))


def unused_suppressions(context: Context, *, partial: bool) -> Iterator[Finding]:
    """A partial run cannot tell whether a comment that guards a migration is still needed."""
    guarding = {"", "legacy-dtype", *_OF_TESTS, *rule_ids("rewrites")} if partial else set()
    for module in context.index.modules.all.values():
        for offset, name in context.suppressions.unused(module):
            is_ours = not module.problem and not context.project.off_limits(module.path)
            known = name in rule_ids()
            if is_ours and name not in guarding and not (known and rule(name).retired):
                why = "nothing here needs it" if known or not name else "there is no such rule"
                message = f"remove `ignore{f'[{name}]' * bool(name)}`: {why}"
                yield finding("unused-suppression", module, offset, message)
