"""Try the decisions of a closing command, and reuse what an earlier trial showed to go through."""

from dataclasses import dataclass, field, replace

from migrator.editing.edit_set import EditSet
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.usage.spread import spread
from migrator.passes.model import Context, Decision, Refusal
from migrator.plan.choose.selection import staying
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
    blocked: list[tuple[list[object], dict[Symbol, tuple[Refusal, ...]]]] = field(
        default_factory=list
    )
    """The first steps of some structs, with the uses that then kept any from moving."""

    def tried(self, context: Context, decisions: list[Decision], start: EditSet) -> Migration:
        """Take the first steps of some decisions, or recall them."""
        if context.project.config.retype:
            return carry_out(context, decisions, start)
        steps = _first_steps(decisions)
        for blocks in (blocks for earlier, blocks in self.blocked if earlier == steps):
            decisions = [
                staying(context, made, own) if (own := blocks.get(made.candidate.symbol)) else made
                for made in decisions
            ]
        largest = sorted(self.unrefused, key=lambda done: -len(outcome(done.attempt.decisions)))
        recalled = (_on_top_of(earlier, context, decisions, start) for earlier in largest)
        done = next(filter(None, recalled), None) or carry_out(context, decisions, start)
        self.note(decisions, done)
        return done

    def note(self, decisions: list[Decision], done: Migration) -> None:
        """Record what became of some decisions."""
        left = done.attempt.decisions
        blocks = {made.candidate.symbol: made.blocks for made in left if made.blocks}
        if outcome(left) == outcome(decisions):
            self.unrefused.append(done)
        elif blocks and _are_structs(decisions):
            self.blocked.append((_first_steps(decisions), blocks))


def _are_structs(decisions: list[Decision]) -> bool:
    """A function that changes can take a test away, and with that a use of a struct."""
    return all(made.candidate.is_struct for made in decisions if made.goes_ahead)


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
    if not _are_structs(decisions) or any(made.blocks for made in earlier.attempt.decisions):
        return None

    new = {made.candidate.symbol for made in added}
    structs = [made.candidate.symbol for made in decisions if made.goes_ahead]
    reach = spread(context.index, structs, set())
    for origins in (origins for units in reach.units.values() for origins in units.values()):
        if origins & new and origins - new:
            return None
    more = carry_out(context, added, start)
    if outcome(more.attempt.decisions) != outcome(added):
        return None
    return done._replace(changes=[*earlier.changes, *more.changes])
