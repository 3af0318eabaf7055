"""Give the helpers that a first step made their new numerics, and hold the result to the plan."""

from collections.abc import Iterator
from dataclasses import replace

from migrator.editing.edit_set import EditSet
from migrator.editing.line_diff import old_line
from migrator.mojo.types.infer import Index
from migrator.mojo.usage.spread import Spread
from migrator.passes.model import Context, Decision, Refusal
from migrator.passes.suppressions import Suppressions
from migrator.plan.choose.overlaps import disentangled
from migrator.plan.choose.selection import proposed
from migrator.plan.rewrite.recheck import Checked, check_verdicts
from migrator.plan.rewrite.steps import Step, take_step
from migrator.records import Finding
from migrator.targets.marked import marked_candidates
from migrator.targets.model import Candidate


def _lost_repairs(planned: Decision, of_helpers: Decision) -> Iterator[Refusal]:
    """A method may have a repair that its helper lacks. Then the struct stays, and is repaired."""
    mended = {codec.direction for codec in of_helpers.proposals}
    for old, new in planned.proposals.items():
        if new.repairs and old.direction not in mended:
            why = f"{old.function.qualified} can be mended only where it is; run again to move it"
            yield Refusal(planned.candidate, old.function.module, old.function.identifier, why)


def second_step(context: Context, first: Step, going: list[Decision]) -> Step | tuple[Refusal, ...]:
    project, migrations = context.project, first.checked.migrations
    later = replace(context, index=Index(first.after), suppressions=Suppressions())
    origins = {
        marked: each
        for each in going
        if each.first_step
        for module in [first.after.all[migrations[each.candidate.symbol].path]]
        for marked in marked_candidates(later.index, project, module)
        if isinstance(marked, Candidate)
        and marked.name == each.candidate.name
        and marked.symbol.name in migrations[each.candidate.symbol].helpers.values()
    }
    decisions = [proposed(later, marked, native=each.native) for marked, each in origins.items()]
    decisions = disentangled(context.index, decisions)
    if lost := [why for made in decisions for why in _lost_repairs(origins[made.candidate], made)]:
        return tuple(lost)
    start = EditSet(later.index, project)
    step = tuple(each for decision in decisions for each in decision.refusals) or take_step(
        later, start, [each for each in decisions if each.goes_ahead], Spread(), pages=first.pages
    )
    if isinstance(step, tuple):
        structs = ((origins[each.candidate].candidate, each.reason) for each in step)
        return tuple(Refusal(each, each.symbol.module, each.at, why) for each, why in structs)

    planned = [each for each in going if each.first_step]
    checked = Checked(first.checked.edits, step.checked.index, going, migrations, first.gone)
    checked.verdicts, checked.finals = first.checked.verdicts, first.checked.finals
    checked.corrected = first.checked.corrected
    if refusals := check_verdicts(checked, planned).refusals:
        return tuple(refusals)

    def line(path: str, number: int) -> int:
        return (
            old_line(project.sources[path], first.files.get(path), number)
            if path in first.files
            else number
        )

    def moved(each: Finding) -> Finding:
        return replace(each, line=line(each.path, each.line), end=None)

    findings = (*first.findings, *(moved(e) for e in step.findings if e.path in project.sources))
    unwidened = {(path, line(path, at)): old for (path, at), old in step.unwidened.items()}
    files, gone = first.files | step.files, first.gone | step.gone
    return Step(checked, files, step.after, findings, first.unwidened | unwidened, step.pages, gone)
