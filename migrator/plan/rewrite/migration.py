"""Decide on every candidate under some settings, and make the changes that follow from that."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from migrator.editing.edit_set import EditSet
from migrator.mojo.usage.spread import Spread, spread
from migrator.passes.model import Context, Decision
from migrator.plan.choose.overlaps import disentangled
from migrator.plan.choose.selection import decide, unless_failed
from migrator.plan.rewrite.attempts import Attempt, run_passes
from migrator.project.tree import SUFFIXES
from migrator.records import Change
from migrator.targets.model import Candidate

if TYPE_CHECKING:
    from migrator.plan.rewrite.retype import Retyped


class Migration(NamedTuple):
    attempt: Attempt
    reach: Spread
    changes: list[Change]
    storage: "Retyped | None" = None

    def is_retyped(self, candidate: Candidate) -> bool:
        """Return whether --retype leaves none of a candidate's conversions."""
        key = (candidate.symbol.module.path, candidate.symbol.qualified)
        return self.storage is not None and key in self.storage.replaced


def decide_all(context: Context, candidates: list[Candidate]) -> list[Decision]:
    decisions = [decide(context, candidate) for candidate in candidates]
    return disentangled(context.index, [unless_failed(context, made) for made in decisions])


def carry_out(
    context: Context, decisions: list[Decision], start: EditSet, *, exhaustive: bool = False
) -> Migration:
    """`start` has the edits that mend hazards."""
    project = context.project
    structs = [d.candidate.symbol for d in decisions if d.candidate.is_struct and d.goes_ahead]
    reach, start = spread(context.index, structs, set()), replace(start, project=project)
    attempt = run_passes(context, start, decisions, reach, exhaustive=exhaustive)
    files, storage = attempt.files, None
    if project.config.retype:
        from migrator.plan.rewrite.retype import retyped

        storage = retyped(context, files, {d.candidate.symbol.module.path for d in decisions})
        files = files | storage.files
    changes = []
    for path, after in files.items():
        before = project.sources.get(path) if path.endswith(SUFFIXES) else project.read(path)
        if after != before:
            changes.append(Change(path, before, after))
    return Migration(attempt, reach, changes, storage)
