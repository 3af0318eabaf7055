"""Arrays of intervals: the values that the evaluator works on."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from migrator.prover.ir import Fate

Array = NDArray[Any]


class Drop(Protocol):
    """Gives up on some lanes, saying why. By default they are split and tried again."""

    def __call__(self, lanes: Array, why: str, fate: Fate = Fate.UNSURE, /) -> None: ...


class Interval(NamedTuple):
    """One closed interval a lane, or one for all lanes. When `lo is hi`, every lane is a point.

    Floats are ordered with -0 below +0. A float lane is a finite range, one infinity, or NaNs
    alone, between two bit patterns. A Bool is False below True.
    """

    lo: Array
    hi: Array
    unrounded: "Interval | None" = None
    """A Float64 enclosure of what the next operation sees if the compiler merges it with this one.

    It does so for a product and a sum, and for two narrowing casts. The bits of such a float carry
    it too, since the compiler removes a bitcast there and back.
    """
    signless: "Interval | None" = None
    """For the bits of a float of either sign, an enclosure of all but the top one."""

    @property
    def exact(self) -> bool:
        return self.lo is self.hi

    def each(self, function: Callable[[Array], Array]) -> "Interval":
        """Apply a function that never decreases."""
        lo = function(self.lo)
        return Interval(lo, lo if self.exact else function(self.hi))


def point(values: Array) -> Interval:
    return Interval(values, values)


def unsigned(values: Array) -> Array:
    return values.view(f"u{values.itemsize}")


def select(mask: Array, then: Interval, otherwise: Interval) -> Interval:
    lo = np.where(mask, then.lo, otherwise.lo)
    is_exact = then.lo is then.hi and otherwise.lo is otherwise.hi
    hi = lo if is_exact else np.where(mask, then.hi, otherwise.hi)
    sides = (then, otherwise)
    return Interval(
        lo,
        hi,
        (then.unrounded or otherwise.unrounded) and select(mask, *map(unrounded, sides)),
        (then.signless or otherwise.signless) and select(mask, *map(signless, sides)),
    )


def signless(bits: Interval) -> Interval:
    if bits.signless:
        return bits.signless
    mask = np.iinfo(f"i{bits.lo.itemsize}").max
    one_sign = unsigned(bits.lo ^ bits.hi) <= mask
    return Interval(np.where(one_sign, bits.lo & mask, 0), np.where(one_sign, bits.hi & mask, mask))


def unrounded(value: Interval) -> Interval:
    return value.unrounded or value.each(lambda side: side.astype(np.float64))


def less(a: Interval, b: Interval) -> Interval:
    surely = a.hi < b.lo
    return Interval(surely, surely if a.exact and b.exact else a.lo < b.hi)


def less_or_equal(a: Interval, b: Interval) -> Interval:
    surely = a.hi <= b.lo
    return Interval(surely, surely if a.exact and b.exact else a.lo <= b.hi)


def equal(a: Interval, b: Interval) -> Interval:
    if a.exact and b.exact:
        return point(a.lo == b.lo)
    return Interval((a.lo == b.hi) & (a.hi == b.lo), (a.lo <= b.hi) & (b.lo <= a.hi))


def negation(a: Interval) -> Interval:
    surely = ~a.hi
    return Interval(surely, surely if a.exact else ~a.lo)
