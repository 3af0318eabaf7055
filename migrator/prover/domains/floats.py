"""Interval arithmetic on Float32 and Float64, with signed zeros, NaNs and fused multiply-add."""

import math
from collections.abc import Callable
from functools import cache, reduce

import numpy as np

from migrator.prover.domains import integers
from migrator.prover.domains.interval import (
    Array,
    Drop,
    Interval,
    point,
    select,
    unrounded,
    unsigned,
)
from migrator.prover.ir import Fate

_LOG_ERROR = {"float32": 2.4e-7, "float64": 6e-9}
"""As a share of the result, or of 1 where the result is smaller."""
_FUSED = "a multiply-add, which the compiler may or may not fuse"


@cache
def any_nan(dtype: str) -> Interval:
    """A NaN whose bits are up to the compiler and the CPU."""
    ends = np.array(
        [-1, np.iinfo(f"i{np.dtype(dtype).itemsize}").max], f"i{np.dtype(dtype).itemsize}"
    )
    return Interval(ends[:1].view(dtype), ends[1:].view(dtype))


def _rank(values: Array) -> Array:
    """Integers in the floats' order, -0 below +0. Applied to ranks, it gives the bits back."""
    bits = values.view(f"i{values.itemsize}")
    return np.asarray(bits ^ ((bits >> values.itemsize * 8 - 1) & np.iinfo(bits.dtype).max))


def _extreme(pick: Callable[[Array, Array], Array], candidates: list[Array]) -> Array:
    return _rank(reduce(pick, map(_rank, candidates))).view(candidates[0].dtype)


def _settled(lo: Array, hi: Array, drop: Drop) -> Interval:
    """Drop the lanes that are only partly infinite or NaN, and forget the bits of new NaNs."""
    is_finite = np.isfinite(lo if lo is hi else lo - hi)
    if np.count_nonzero(is_finite) == is_finite.size:
        return Interval(lo, hi)
    nan = np.isnan(lo) & np.isnan(hi)
    drop(~((np.isfinite(lo) & np.isfinite(hi)) | nan | (lo == hi)), _FUSED)
    return select(nan, any_nan(lo.dtype.name), Interval(lo, hi)) if nan.any() else Interval(lo, hi)


def _corners(function: Callable[[Array, Array], Array], a: Interval, b: Interval) -> Interval:
    if a.exact and b.exact:
        return point(function(a.lo, b.lo))
    if b.exact and b.lo.size == 1 and 0 < b.lo[0] < np.inf:
        return a.each(lambda side: function(side, b.lo))
    corners = [function(x, y) for x in (a.lo, a.hi) for y in (b.lo, b.hi)]
    nans = [np.isnan(corner) for corner in corners]
    some, every = reduce(np.logical_or, nans), reduce(np.logical_and, nans)
    lo, hi = _extreme(np.minimum, corners), _extreme(np.maximum, corners)
    return Interval(np.where(some, np.nan, lo), np.where(some & ~every, 0, hi))


def _is_power_of_two(a: Interval) -> Array:
    return np.asarray((a.lo == a.hi) & (np.abs(np.frexp(a.lo)[0]) == 0.5))


def _only_shifts(a: Interval, b: Interval) -> bool:
    """Whether Float64s are scaled by one power of two, and stay far from the ends of the range."""
    if not (b.exact and b.lo.size == 1 and b.lo.dtype == np.float64):
        return False
    fraction, power = math.frexp(b.lo[0])
    if abs(fraction) != 0.5 or abs(power) >= 490:
        return False
    return not any(map(_has_extreme, (a.lo, a.hi)[a.exact :]))


def _has_extreme(values: Array) -> bool:
    sizes = np.abs(values)
    if sizes.min() >= 2.0**-490 and sizes.max() < 2.0**489:
        return False
    is_huge, is_tiny = (sizes >= 2.0**489) & (sizes < np.inf), (sizes < 2.0**-490) & (sizes > 0)
    return bool((is_huge | is_tiny).any())


def product(a: Interval, b: Interval, drop: Drop, *, divide: bool, may_fuse: bool) -> Interval:
    function = np.divide if divide else np.multiply
    if divide and not b.exact:
        drop(
            (b.lo <= 0) & (b.hi >= 0) & (unsigned(b.lo) != unsigned(b.hi)),
            "a division by an uncertain zero",
        )
    result = _settled(*_corners(function, a, b)[:2], drop)
    if not may_fuse or _only_shifts(a, b):
        return result
    if result.lo.dtype == np.float32:
        exact = _corners(function, unrounded(Interval(a.lo, a.hi)), unrounded(Interval(b.lo, b.hi)))
        inexact = (exact.lo != result.lo) | (exact.hi != result.hi)
    else:
        exact = Interval(np.nextafter(result.lo, -np.inf), np.nextafter(result.hi, np.inf))
        sizes = [np.abs(side) for side in (a.lo, a.hi, b.lo, b.hi)]
        short = reduce(np.logical_and, [size.astype(np.float32) == size for size in sizes])
        tame = reduce(
            np.logical_and, [(size == 0) | ((size > 1e-150) & (size < 1e150)) for size in sizes]
        )
        inexact = ~(short | (tame & (_is_power_of_two(a) | _is_power_of_two(b))))
    # The compiler turns a division into a multiplication only by a power of two.
    inexact = inexact & ~np.isnan(result.lo) & (_is_power_of_two(b) if divide else True)
    return or_unrounded(result, exact, inexact)


def _hull(a: Interval, b: Interval) -> Interval:
    return Interval(_extreme(np.minimum, [a.lo, b.lo]), _extreme(np.maximum, [a.hi, b.hi]))


def or_unrounded(result: Interval, exact: Interval, lanes: Array) -> Interval:
    """Note that on some lanes the next operation may see `exact` in place of a result."""
    if not lanes.any():
        return result
    rounded = unrounded(result)
    return result._replace(unrounded=select(lanes, _hull(exact, rounded), rounded))


def passed_through(result: Interval, source: Interval, drop: Drop) -> Interval:
    """Hand on an operand's unrounded value, in case the compiler sees that the operation is idle.

    It is idle only where the result has the operand's magnitude. The sign may still change.
    """
    size = absolute(source, drop)
    if result.lo.dtype.kind != "f":
        return result._replace(unrounded=_hull(size, result.unrounded or size))
    own = absolute(result.each(lambda side: side.astype(np.float64)), drop)
    signed = select(np.signbit(result.lo), negative(size, drop), size)
    return or_unrounded(result, signed, (own.lo <= size.hi) & (size.lo <= own.hi))


def outward(a: Interval) -> Interval:
    """The narrowest Float32 enclosure of a value and of what it was before it was rounded."""
    if a.unrounded is None:
        return a
    wide = a.unrounded
    lo, hi = wide.lo.astype(np.float32), wide.hi.astype(np.float32)
    lo = np.where(lo > wide.lo, np.nextafter(lo, -np.inf), lo)
    hi = np.where(hi < wide.hi, np.nextafter(hi, np.inf), hi)
    return select(np.isnan(a.lo), Interval(a.lo, a.hi), Interval(lo, hi))


def add(a: Interval, b: Interval, drop: Drop) -> Interval:
    if a.unrounded is None and b.unrounded is None:
        lo = a.lo + b.lo
        return _settled(lo, lo if a.exact and b.exact else a.hi + b.hi, drop)
    x, y = unrounded(a), unrounded(b)
    if a.lo.dtype == np.float64:
        return _settled(x.lo + y.lo, x.hi + y.hi, drop)
    return _settled(_sum_to_float32(x.lo, y.lo), _sum_to_float32(x.hi, y.hi), drop)


def _sum_to_float32(x: Array, y: Array) -> Array:
    """Round a sum once. Rounding to odd in Float64 first makes the second rounding harmless."""
    total = x + y
    part = total - x
    error = (x - (total - part)) + (y - part)
    nudge = (error != 0) & np.isfinite(total) & (unsigned(total) & 1 == 0)
    return np.where(nudge, np.nextafter(total, np.copysign(np.inf, error)), total).astype(
        np.float32
    )


def negative(a: Interval, drop: Drop) -> Interval:
    lo = -a.hi
    return Interval(lo, lo if a.exact else -a.lo, a.unrounded and negative(a.unrounded, drop))


def absolute(a: Interval, drop: Drop) -> Interval:
    fused = a.unrounded and absolute(a.unrounded, drop)
    if a.exact:
        return point(np.abs(a.lo))._replace(unrounded=fused)
    sizes = [np.abs(a.lo), np.abs(a.hi)]
    crosses = np.signbit(a.lo) != np.signbit(a.hi)
    infinity = np.array([np.inf], a.lo.dtype)
    first_nan = (unsigned(infinity) + 1).view(a.lo.dtype)
    floor = np.where(np.isnan(a.lo), first_nan, np.zeros_like(infinity))
    return Interval(
        np.where(crosses, floor, _extreme(np.minimum, sizes)), _extreme(np.maximum, sizes), fused
    )


def _bound(pick: Callable[[Array, Array], Array]) -> Callable[[Interval, Interval, Drop], Interval]:
    """min or max: a NaN operand is ignored, and either of two zeros may come back."""

    def apply(a: Interval, b: Interval, drop: Drop) -> Interval:
        # Whether a signalling NaN is ignored or returned is up to the CPU.
        quiet = 1 << np.finfo(a.lo.dtype).nmant - 1
        for each in (a, b):
            drop(
                np.isnan(each.lo) & (unsigned(each.lo) & unsigned(each.hi) & quiet == 0),
                "min or max of a signalling NaN",
            )
        lo, hi = pick(a.lo, b.lo), pick(a.hi, b.hi)
        zeros = [(each.lo <= 0) & (each.hi >= 0) for each in (a, b)]
        negative_zero = (zeros[0] & np.signbit(a.lo)) | (zeros[1] & np.signbit(b.lo))
        positive_zero = (zeros[0] & ~np.signbit(a.hi)) | (zeros[1] & ~np.signbit(b.hi))
        zero = np.zeros(1, lo.dtype)
        lo = np.where(lo == 0, np.where(negative_zero, -zero, zero), lo)
        return _settled(lo, np.where(hi == 0, np.where(positive_zero, zero, -zero), hi), drop)

    return apply


def _monotonic(function: Callable[[Array], Array]) -> Callable[[Interval, Drop], Interval]:
    return lambda a, drop: _settled(*a.each(function)[:2], drop)


def power_of_two(a: Interval, low: Interval, high: Interval, drop: Drop) -> Interval:
    exact = (a.lo == a.hi) & (a.lo == np.floor(a.lo)) & (a.lo >= low.lo) & (a.lo <= high.lo)
    why = "a power of two that the library may not compute exactly"
    drop((a.hi < low.lo) | (a.lo > high.hi) | np.isnan(a.lo), why, Fate.OPEN)
    drop(~exact, why)
    return point(np.ldexp(np.ones(1, a.lo.dtype), np.where(exact, a.lo, 0).astype(np.int32)))


def cast(a: Interval, dtype: str, drop: Drop) -> Interval:
    """To or from a float."""
    if np.dtype(dtype).kind == "f":
        return _settled(*a.each(lambda side: side.astype(dtype))[:2], drop)
    limits = np.iinfo(dtype)
    whole = a.each(np.trunc)
    fits = (whole.lo >= float(limits.min)) & (whole.hi < float(limits.max + 1))
    if not fits.all():
        partly = (whole.hi >= float(limits.min)) & (whole.lo < float(limits.max + 1))
        why = "an integer made from a NaN or from a float outside its range"
        drop(~partly, why, Fate.UNDEFINED)
        drop(~fits, why)
    return whole.each(lambda side: np.where(fits, side, 0).astype(dtype))


def to_bits(a: Interval, dtype: str) -> Interval:
    lo, hi = unsigned(a.lo), unsigned(a.hi)
    if a.exact:
        return point(lo.view(dtype))
    crosses = np.signbit(a.lo) != np.signbit(a.hi)
    bits = Interval(np.minimum(lo, hi), np.maximum(lo, hi))
    if not crosses.any():
        return bits if lo.dtype == dtype else integers.cast(bits, dtype)
    bits = Interval(
        np.where(crosses, 0, bits.lo), np.where(crosses, np.iinfo(lo.dtype).max, bits.hi)
    )
    sizes = absolute(a, lambda *_: None).each(lambda side: side.view(dtype))
    return integers.cast(bits, dtype)._replace(signless=sizes)


def from_bits(a: Interval, dtype: str, drop: Drop) -> Interval:
    if a.exact:
        return point(a.lo.view(dtype))
    lo, hi = a.lo.view(dtype), a.hi.view(dtype)
    below = np.signbit(lo)
    one_class = (np.isnan(lo) == np.isnan(hi)) & (np.isinf(lo) == np.isinf(hi))
    is_torn = ~one_class | (below != np.signbit(hi))
    value = Interval(np.where(below, hi, lo), np.where(below, lo, hi))
    if a.signless:  # A NaN stays one, whatever is done to its sign.
        is_nan = is_torn & np.isnan(a.signless.lo.view(dtype))
        value, is_torn = select(is_nan, any_nan(dtype), value), is_torn & ~is_nan
    drop(is_torn, "the bits of a NaN, which are up to the compiler")
    return value


def _only_normal(a: Interval, function: str, drop: Drop) -> None:
    """Compilers disagree on what these functions make of a subnormal or an infinity."""
    size, why = absolute(a, drop), f"`{function}` of a subnormal or an infinity"
    smallest = np.finfo(a.lo.dtype).tiny
    drop(np.isinf(a.lo) | ((size.lo > 0) & (size.hi < smallest)), why, Fate.OPEN)
    drop((size.lo < smallest) & (size.hi > 0), why)


def _logarithm(name: str) -> Callable[[Interval, Drop], Interval]:
    """An enclosure: the true value, widened by three times the library's largest measured error."""

    def apply(a: Interval, drop: Drop) -> Interval:
        _only_normal(a, name, drop)
        drop((a.lo < 0) & (a.hi >= 0), f"`{name}` of an uncertain sign")
        lo, hi = (getattr(np, name)(side.astype(np.float64)) for side in (a.lo, a.hi))
        is_exact = ~np.isfinite(lo) | (_is_power_of_two(a) & (name == "log2"))
        error = _LOG_ERROR[a.lo.dtype.name] * np.maximum(np.maximum(abs(lo), abs(hi)), 1)
        slack = np.where(is_exact, 0, error)
        return _settled((lo - slack).astype(a.lo.dtype), (hi + slack).astype(a.lo.dtype), drop)

    return apply


def _frexp(part: int) -> Callable[[Interval, Drop], Interval]:
    def apply(a: Interval, drop: Drop) -> Interval:
        _only_normal(a, "frexp", drop)
        drop(np.isnan(a.lo), "`frexp` of a NaN", Fate.OPEN)
        low, high = np.frexp(a.lo), np.frexp(a.hi)
        drop(low[1] != high[1], "`frexp` across a power of two")
        return Interval(low[part].astype(a.lo.dtype) + 0, high[part].astype(a.lo.dtype) + 0)

    return apply


OPERATIONS: dict[str, Callable[..., Interval]] = {
    "add": add,
    "sub": lambda a, b, drop: add(a, negative(b, drop), drop),
    "neg": negative,
    "abs": absolute,
    "min": _bound(np.fmin),
    "max": _bound(np.fmax),
    "floor": _monotonic(np.floor),
    "ceil": _monotonic(np.ceil),
    "trunc": _monotonic(np.trunc),
    "round": _monotonic(np.rint),
    "pow2": power_of_two,
    "power": power_of_two,  # The same values, by a way that takes far longer.
    **{name: _logarithm(name) for name in ("log", "log2")},
    "significand": _frexp(0),
    "exponent": _frexp(1),
    "isnan": lambda a, drop: point(np.isnan(a.lo)),
    "isinf": lambda a, drop: point(np.isinf(a.lo)),
    "isfinite": lambda a, drop: point(np.isfinite(a.lo)),
}
