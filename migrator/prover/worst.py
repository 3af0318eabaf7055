"""Choose the witness of a cause: an input with the largest error, and a plain one of those."""

from functools import cache

import numpy as np

from migrator.prover.domains.interval import Array
from migrator.prover.domains.steps import INFINITY, SIGN, as_float

_ONE = 0x3F800000
_BINADE = 1 << 23
_OF_ANOTHER_KIND = 3
"""The error where one side is a number and the other is not. A wrong sign has 2."""


@cache
def everyday_inputs() -> Array:
    """Float32 bit patterns of the numbers that people type, the plainest first."""
    plain = [1.1, 1.5, 1.9, 0.1, 0.3, 0.5, 1.25, 2.5, 5.0, 1.0, 250.0, 300.0, 1000.0, 0.01]
    decades = sorted(range(-44, 38), key=abs)
    numbers = np.array(
        plain + [digit * 10.0**power for power in decades for digit in (1, 5, 2, 3)], np.float32
    )
    bits = numbers.view(np.uint32).astype(np.int64)
    return np.concatenate([bits, [SIGN + _ONE], bits + SIGN, [0x7FC00000]])


def errors(old: Array, new: Array) -> Array:
    """Return how far apart two results are, as a share of the larger."""
    with np.errstate(all="ignore"):
        old, new = old.astype(np.float64), new.astype(np.float64)
        share = np.nan_to_num(np.abs(old - new) / np.maximum(np.abs(old), np.abs(new)))
    return np.where(np.isfinite(old) & np.isfinite(new), share, _OF_ANOTHER_KIND)


def worst_code(codes: Array, error: Array, plainest: int) -> int:
    """Return where, among the codes with the largest error, the one nearest to `plainest` is."""
    worst = _largest(error)
    return int(worst[np.abs(codes[worst] - plainest).argmin()])


def worst_input(starts: Array, ends: Array, error: Array, old: Array) -> int:
    """Return the bits of an input. On each range of inputs, the error and the result are fixed."""
    worst = _largest(error)
    starts, ends, old, everyday = starts[worst], ends[worst], old[worst], everyday_inputs()
    homes = np.searchsorted(starts, everyday, "right") - 1
    is_inside = (homes >= 0) & (everyday <= ends[homes])
    runs = np.cumsum(np.append(0, starts[1:] != ends[:-1] + 1))  # Of ranges that touch.
    is_wide = (np.bincount(runs, ends - starts + 1)[runs] >= _BINADE) | (starts & ~SIGN >= INFINITY)
    if (typed := everyday[is_inside & is_wide[homes]]).size:
        return int(typed[0])
    low, high = starts & ~SIGN, ends & ~SIGN
    from_one = np.where(high < _ONE, 2 * _BINADE + _ONE - high, low - _ONE)
    at = int((from_one + (starts & SIGN)).argmin())
    return _far_from(float(old[at]), int(starts[at]), int(ends[at]))


def _largest(error: Array) -> Array:
    return np.flatnonzero(error >= error.max() * (1 - 1e-9))


def _far_from(result: float, start: int, end: int) -> int:
    """Return a number of few digits, in the half of a range that is farther from its result."""
    low, high = as_float(start), as_float(end)
    if not np.isfinite(high):
        return start
    middle = (start + end) // 2
    is_upper = abs(high - result) > abs(low - result)
    first, last = (middle, end) if is_upper else (start, middle)
    for digits in range(9):
        for bits in (first + last) // 2, first, last:
            with np.errstate(over="ignore"):
                short = int(np.float32(f"{as_float(bits):.{digits}e}").view(np.uint32))
            if first <= short <= last:
                return short
    return first
