"""Take the steps for the targets that go ahead, and start again without any that is refused.

A struct always moves with its behaviour unchanged. --native and --accept then change its helpers in
a second step, just as a later run would. So one run and two give the same tree.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from migrator.editing.edit_set import EditSet
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.usage.spread import Spread
from migrator.passes.model import Context, Decision, Refusal
from migrator.plan.choose.selection import staying
from migrator.records import Finding, Verdict
from migrator.targets.model import Codec

if TYPE_CHECKING:
    from migrator.passes.structs.migration import StructMigration


@dataclass(frozen=True)
class Attempt:
    decisions: list[Decision]
    findings: tuple[Finding, ...] = ()
    files: dict[str, bytes | None] = field(default_factory=dict)
    migrations: "dict[Symbol, StructMigration]" = field(default_factory=dict)
    verdicts: dict[Codec, Verdict] = field(default_factory=dict)
    """Each codec against its final text."""
    unwidened: dict[tuple[str, int], str] = field(default_factory=dict)
    gone: set[tuple[str, str]] = field(default_factory=set)

    def helper(self, decision: Decision, function: Symbol) -> str | None:
        """The name of the function that stands for a conversion afterwards, if one does."""
        migration = self.migrations.get(decision.candidate.symbol)
        name = migration.helpers.get(function) if migration else function.qualified
        path = migration.path if migration else function.module.path
        return None if (path, name) in self.gone else name


def run_passes(
    context: Context, start: EditSet, decisions: list[Decision], reach: Spread, *, exhaustive: bool
) -> Attempt:
    """The first attempt in which nothing is refused."""
    while isinstance(result := _attempt(context, start, decisions, reach, exhaustive), tuple):
        decisions = [
            staying(context, each, own)
            if (own := tuple(r for r in result if r.candidate is each.candidate))
            else each
            for each in decisions
        ]
    return result


def _attempt(
    context: Context, start: EditSet, decisions: list[Decision], reach: Spread, exhaustive: bool
) -> Attempt | tuple[Refusal, ...]:
    going = [each for each in decisions if each.goes_ahead]
    if not going and not start.replacements and not start.late:
        return Attempt(decisions)

    from migrator.plan.explain.effects import list_effects
    from migrator.plan.rewrite.second_step import second_step
    from migrator.plan.rewrite.steps import take_step

    firsts = [each.first_step or each for each in going]
    step = take_step(context, start, firsts, reach, watched=decisions, exhaustive=exhaustive)
    has_second = any(each.first_step for each in going) and not context.is_trial
    if not isinstance(step, tuple) and has_second:
        step = second_step(context, step, going)
    if isinstance(step, tuple):
        return step
    checked = step.checked
    decisions = [checked.revised(each) for each in decisions]
    effects = [] if context.is_trial else list_effects(context, decisions, checked)
    findings = (*step.findings, *effects)
    return Attempt(
        decisions,
        findings,
        step.files | step.pages,
        checked.migrations,
        checked.verdicts,
        step.unwidened,
        step.gone,
    )
