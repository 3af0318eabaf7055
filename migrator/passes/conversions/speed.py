"""Compare the time that new code takes with that of the code which it replaces."""

from typing import NamedTuple

from migrator.catalog.machines import Machine
from migrator.prover.cost import cost
from migrator.targets.model import Codec

TOO_SLOW = 2
"""The factor from which only --native brings in a cast, and the report calls any code slower."""


class Slowdown(NamedTuple):
    """The new time over the old, on the machine where that is worst."""

    factor: float
    machine: Machine

    def is_bearable(self, *, is_accepted: bool) -> bool:
        """By default a cast may cost no time. For an accepted change it may cost a little."""
        return self.factor < TOO_SLOW if is_accepted else self.factor <= 1

    def __str__(self) -> str:
        where = f"on {self.machine.arch} with Mojo {self.machine.mojo.version}"
        if self.factor < TOO_SLOW:
            return f"may be slower {where}"
        return f"takes about {self.factor:.0f} times as long {where}"


def slowdown(old: Codec, new: Codec, machines: list[Machine]) -> Slowdown | None:
    """Return None where the checker cannot run one of the two."""
    # Code whose width is a parameter also serves single lanes.
    shapes = {old.takes.vector, old.takes.vector and not old.function.parameters}
    going = old.program.casts - new.program.casts
    found = []
    for machine in machines:
        for vector in sorted(shapes):
            before = cost(old.program, old.form, machine, vector=vector, going=going)
            after = cost(new.program, old.form, machine, vector=vector)
            if before is None or after is None:
                return None
            found.append(Slowdown(after / before, machine))
    return max(found, key=lambda slowed: slowed.factor)
