"""Tell that a loop will never end, without running it up to the limit.

while size >= 2:    Only `size` steers this loop. Where it is infinite, a turn
    size /= 2       leaves it as it was, and so will every later turn.
    power += 1
"""

from collections.abc import Iterable, Mapping

import numpy as np

from migrator.prover import ir
from migrator.prover.domains.interval import Array, Interval, unsigned

Slots = Mapping[int, Interval]


def is_endless(loop: ir.Loop, before: Slots, after: Slots, lanes: Array) -> bool:
    """Return whether a turn has changed, on some lanes, nothing that the loop's tests depend on."""
    return all(
        update.value.dtype != "table" and _is_same(before[update.slot], after[update.slot], lanes)
        for update in _steering(loop)
    )


def _steering(loop: ir.Loop) -> list[ir.Assign]:
    """Return the assignments by which one turn can decide a test of a later one."""
    terms = ir.nodes(loop)
    assignments = [term for term in terms if isinstance(term, ir.Assign)]
    needed = _slots_read(term.condition for term in terms if isinstance(term, ir.If))
    while more := _slots_read(step.value for step in assignments if step.slot in needed) - needed:
        needed |= more
    local = {step.slot for step in assignments if step.declares}
    return [step for step in assignments if step.slot in needed - local]


def _slots_read(values: Iterable[ir.Expr]) -> set[int]:
    return {term.slot for value in values for term in ir.nodes(value) if isinstance(term, ir.Var)}


def _is_same(old: Interval | None, new: Interval | None, lanes: Array) -> bool:
    if old is None or new is None:
        return old is new
    differs = (unsigned(old.lo) != unsigned(new.lo)) | (unsigned(old.hi) != unsigned(new.hi))
    return (
        not np.any(differs & lanes)
        and _is_same(old.unrounded, new.unrounded, lanes)
        and _is_same(old.signless, new.signless, lanes)
    )
