"""Try the decisions of a closing command, and reuse what an earlier trial showed to go through."""

from dataclasses import dataclass, field, replace

from migrator.editing.edit_set import EditSet
from migrator.mojo.usage.spread import spread
from migrator.passes.model import Context, Decision
from migrator.plan.rewrite.migration import Migration, carry_out


def outcome(decisions: list[Decision]) -> list[object]:
    """Return what tells two sets of decisions apart, where their patches differ."""
    going = (made for made in decisions if made.goes_ahead)
    return [
        (
            (made.candidate.symbol, made.candidate.stays, made.native),
            [(old, new.kind, new.accepted) for old, new in made.proposals.items()],
        )
        for made in going
    ]


def _first_steps(decisions: list[Decision]) -> list[object]:
    return outcome([made.first_step or made for made in decisions])


@dataclass
class Trials:
    unrefused: list[Migration] = field(default_factory=list)
    """Their first steps went through, which they also do where more is accepted."""

    def tried(self, context: Context, decisions: list[Decision], start: EditSet) -> Migration:
        """Take the first steps of some decisions, or recall them."""
        largest = sorted(self.unrefused, key=lambda done: -len(outcome(done.attempt.decisions)))
        for earlier in [] if context.project.config.retype else largest:
            if done := _on_top_of(earlier, context, decisions, start):
                break
        else:
            done = carry_out(context, decisions, start)
        if outcome(done.attempt.decisions) == outcome(decisions):
            self.unrefused.append(done)
        return done


def _on_top_of(
    earlier: Migration, context: Context, decisions: list[Decision], start: EditSet
) -> Migration | None:
    """Try only the structs that are added to an earlier trial, if no code has both kinds."""
    taken, wanted = _first_steps(earlier.attempt.decisions), _first_steps(decisions)
    if any(step not in wanted for step in taken):
        return None
    added = [made for made in decisions if any(step not in taken for step in _first_steps([made]))]
    done = earlier._replace(attempt=replace(earlier.attempt, decisions=decisions))
    if not added:
        return done
    going = [made.candidate for made in decisions if made.goes_ahead]
    if not all(candidate.is_struct for candidate in going):
        return None

    new = {made.candidate.symbol for made in added}
    reach = spread(context.index, [candidate.symbol for candidate in going], set())
    for origins in (origins for units in reach.units.values() for origins in units.values()):
        if origins & new and origins - new:
            return None
    more = carry_out(context, added, start)
    if outcome(more.attempt.decisions) != outcome(added):
        return None
    return done._replace(changes=[*earlier.changes, *more.changes])
