"""Interval arithmetic on integers that wrap at their width, and on Bools."""

from collections.abc import Callable

import numpy as np

from migrator.prover.domains.interval import Array, Drop, Interval, point, signless, unsigned
from migrator.prover.ir import Fate


def _span(a: Interval) -> Array:
    return unsigned(a.hi - a.lo)


def _unless_wrapped(lo: Array, hi: Array, short: Array | bool = True) -> Interval:
    """The ends of a run of consecutive results, or the whole type if the run wraps round.

    `short` says that the run is shorter than the type's range, so that it wraps at most once.
    """
    sound = (lo <= hi) & short
    if np.count_nonzero(sound) == sound.size:
        return Interval(lo, hi)
    limits = np.iinfo(lo.dtype)
    return Interval(np.where(sound, lo, limits.min), np.where(sound, hi, limits.max))


def _spans_fit(a: Interval, b: Interval) -> Array | bool:
    return True if a.exact or b.exact else _span(a) <= ~_span(b)


def add(a: Interval, b: Interval, drop: Drop) -> Interval:
    if a.exact and b.exact:
        return point(a.lo + b.lo)
    return _unless_wrapped(a.lo + b.lo, a.hi + b.hi, _spans_fit(a, b))


def sub(a: Interval, b: Interval, drop: Drop) -> Interval:
    if a.exact and b.exact:
        return point(a.lo - b.lo)
    return _unless_wrapped(a.lo - b.hi, a.hi - b.lo, _spans_fit(a, b))


def mul(a: Interval, b: Interval, drop: Drop) -> Interval:
    if a.exact and b.exact:
        return point(a.lo * b.lo)
    limits = np.iinfo(a.lo.dtype)
    pairs = [(x, y) for x in (a.lo, a.hi) for y in (b.lo, b.hi)]
    corners = np.array(np.broadcast_arrays(*(x * y for x, y in pairs)))
    true = np.array(np.broadcast_arrays(*(x.astype(np.float64) * y for x, y in pairs)))
    margin = 1 - 2.0**-48  # Covers the rounding of 64-bit operands.
    fits = (true.min(0) >= limits.min * margin) & (true.max(0) <= limits.max * margin)
    return _unless_wrapped(corners.min(0), corners.max(0), fits | ((a.lo == a.hi) & (b.lo == b.hi)))


def _divisor(a: Interval, b: Interval, drop: Drop) -> Array:
    # Compilers disagree on negative SIMD operands, and a zero divisor is undefined.
    drop((b.lo != b.hi) | (b.lo <= 0) | (a.lo < 0), "a division with a negative or zero operand")
    return np.maximum(b.lo, 1)


def floordiv(a: Interval, b: Interval, drop: Drop) -> Interval:
    by = _divisor(a, b, drop)
    return a.each(lambda side: side // by)


def mod(a: Interval, b: Interval, drop: Drop) -> Interval:
    by = _divisor(a, b, drop)
    one_period = a.lo // by == a.hi // by
    return Interval(np.where(one_period, a.lo % by, 0), np.where(one_period, a.hi % by, by - 1))


def _distance(b: Interval, drop: Drop) -> Array:
    top = b.lo.itemsize * 8 - 1
    doubtful = unsigned(b.lo) > top
    why = "a shift by the type's width or more"
    drop(doubtful if b.exact else doubtful & (b.lo == b.hi), why, Fate.UNDEFINED)
    if not b.exact:
        drop(b.lo != b.hi, why)
    return b.lo & top


def rshift(a: Interval, b: Interval, drop: Drop) -> Interval:
    by = _distance(b, drop)
    return a.each(lambda side: side >> by)


def lshift(a: Interval, b: Interval, drop: Drop) -> Interval:
    by = _distance(b, drop)
    if a.exact:
        return point(a.lo << by)
    span = _span(a)
    return _unless_wrapped(a.lo << by, a.hi << by, (span << unsigned(by)) >> unsigned(by) == span)


def _varying(a: Interval) -> Array:
    """Every bit at or below the highest one in which the ends differ."""
    bits = unsigned(a.lo ^ a.hi)
    step = 1
    while step < bits.itemsize * 8 and not a.exact:
        bits |= bits >> step
        step *= 2
    return bits.view(a.lo.dtype)


def cleared_span(mask: Interval) -> int:
    """For a constant that clears only the lowest k bits, 2^k; else 0."""
    span = int(unsigned(~mask.lo)[0]) + 1 if mask.exact and mask.lo.size == 1 else 0
    return span if span & span - 1 == 0 and span < 1 << mask.lo.itemsize * 8 else 0


def _bitwise(
    name: str, function: Callable[[Array, Array], Array]
) -> Callable[[Interval, Interval, Drop], Interval]:
    def apply(a: Interval, b: Interval, drop: Drop) -> Interval:
        if a.exact and b.exact:
            return point(function(a.lo, b.lo))
        if a.lo.dtype == np.bool_:
            if name != "xor":
                return Interval(function(a.lo, b.lo), function(a.hi, b.hi))
            unsure = (a.lo != a.hi) | (b.lo != b.hi)
            return Interval((a.lo ^ b.lo) & ~unsure, (a.lo ^ b.lo) | unsure)
        if a.exact:
            a, b = b, a
        if (
            name == "and"
            and a.signless
            and b.exact
            and not (unsigned(b.lo) >> b.lo.itemsize * 8 - 1).any()
        ):
            a = a.signless
        if (
            name == "and"
            and b.exact
            and b.lo.size == 1
            and (mask := int(b.lo[0])) >= 0
            and not mask & mask + 1
        ):
            kept = unsigned(a.lo ^ a.hi) <= mask
            if kept.all():
                return Interval(a.lo & b.lo, a.hi & b.lo)
            return Interval(np.where(kept, a.lo & b.lo, 0), np.where(kept, a.hi & b.lo, b.lo))
        if name == "and" and cleared_span(b):
            return a.each(lambda side: side & b.lo)
        va, vb = _varying(a), _varying(b)
        if name == "xor":
            loose = va | vb
            low, high = (a.lo ^ b.lo) & ~loose, (a.lo ^ b.lo) | loose
        else:
            low, high = function(a.lo & ~va, b.lo & ~vb), function(a.lo | va, b.lo | vb)
        # Where one side is fixed and leaves the other's varying bits alone, order is kept.
        ua, ub = (~b.lo, ~a.lo) if name == "and" else (b.lo, a.lo)
        ordered = ((vb == 0) & (va & ua == 0)) | ((va == 0) & (vb & ub == 0))
        low = np.where(ordered, function(a.lo, b.lo), low)
        result = _unless_wrapped(low, np.where(ordered, function(a.hi, b.hi), high))
        if name != "and" and (a.signless or b.signless):
            return result._replace(signless=apply(signless(a), signless(b), drop))
        return result

    return apply


def absolute(a: Interval, drop: Drop) -> Interval:
    drop((a.lo < 0) & (a.lo == np.iinfo(a.lo.dtype).min), "abs of the lowest integer")
    lo = np.where(a.lo > 0, a.lo, np.where(a.hi < 0, -a.hi, 0))
    return Interval(lo, np.maximum(np.abs(a.lo), np.abs(a.hi)))


def leading_zeros(a: Interval, drop: Drop) -> Interval:
    drop(a.lo < 0, "the bit width of a negative number")

    def count(side: Array) -> Array:
        used = np.bitwise_count(unsigned(_varying(Interval(side, np.zeros_like(side)))))
        return np.asarray(side.itemsize * 8 - used, side.dtype)

    return Interval(count(a.hi), count(a.lo))


def within(a: Interval, low: Interval, high: Interval, drop: Drop) -> Interval:
    drop((a.lo < low.lo) | (a.hi > high.hi), "an integer so large that some compilers cut it short")
    return a


def everything(dtype: str) -> Interval:
    ends = (False, True) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return Interval(np.array(ends[:1], dtype), np.array(ends[1:], dtype))


def cast(a: Interval, dtype: str) -> Interval:
    made = a.each(lambda side: side.astype(dtype))
    if a.exact or a.lo.dtype == np.bool_:
        return made
    narrows = made.lo.itemsize < a.lo.itemsize
    return _unless_wrapped(
        made.lo, made.hi, _span(a) >> made.lo.itemsize * 8 == 0 if narrows else True
    )


def _is_small(a: Interval) -> bool:
    """Whether every value fits in 31 bits."""
    sides = (a.lo,) if a.exact else (a.lo, a.hi)
    return not any(np.count_nonzero(side + (1 << 30) >> 31) for side in sides)


def overflows(name: str, a: Interval, b: Interval) -> Array:
    """Where a 64-bit sum, difference or product may wrap. It errs towards yes."""
    apply = {"add": np.add, "sub": np.subtract, "mul": np.multiply}[name]
    if _is_small(a) and _is_small(b):
        return np.zeros(1, bool)
    corners = (apply(x.astype(np.float64), y) for x in (a.lo, a.hi) for y in (b.lo, b.hi))
    return np.asarray(np.abs(np.broadcast_arrays(*corners)).max(0) >= 2.0**63 * (1 - 2.0**-48))


OPERATIONS: dict[str, Callable[..., Interval]] = {
    **{function.__name__: function for function in (add, sub, mul, floordiv, mod, lshift, rshift)},
    "and": _bitwise("and", np.bitwise_and),
    "or": _bitwise("or", np.bitwise_or),
    "xor": _bitwise("xor", np.bitwise_xor),
    "min": lambda a, b, drop: Interval(np.minimum(a.lo, b.lo), np.minimum(a.hi, b.hi)),
    "max": lambda a, b, drop: Interval(np.maximum(a.lo, b.lo), np.maximum(a.hi, b.hi)),
    "abs": absolute,
    "within": within,
    "clz": leading_zeros,
}
