"""Move intervals to and from a low-precision format: as the compiler casts, or exactly."""

import numpy as np

from migrator.catalog.formats import Format
from migrator.catalog.machines import Machine
from migrator.prover.domains import floats, standard
from migrator.prover.domains.interval import Array, Drop, Interval, point, select, unsigned
from migrator.prover.ir import Fate

_UNCERTAIN = "a cast of an uncertain value, or one that the compiler may merge with another"


def encode(a: Interval, form: Format, machine: Machine, drop: Drop) -> Interval:
    bits, steps = floats.to_bits(floats.outward(a), "uint32"), standard.cast_table(form, machine)
    last = steps.find(bits.hi)
    some_nan = np.isnan(a.lo) & (np.signbit(a.lo) != np.signbit(a.hi))
    is_torn = bits.lo < steps.starts[last]
    drop(is_torn & ~(some_nan & (len(steps.nan_codes()) == 1)), _UNCERTAIN)
    return point(steps.codes[last].astype(form.storage))


def rounded_to_odd(values: Array) -> Array:
    """Return Float64 values as Float32 ones that any narrower format rounds in the same way."""
    with np.errstate(all="ignore"):
        single = values.astype(np.float32)
    bits = single.view(np.uint32) - (np.abs(single) > np.abs(values))
    return np.asarray((bits | ((single != values) & (values == values))).view(np.float32))


def decode(a: Interval, values: Interval, drop: Drop) -> Interval:
    """Look codes up among the values of all codes."""
    drop(a.lo != a.hi, "a cast of an uncertain code")
    return values.each(lambda side: side[a.lo])


def narrowed(a: Interval, form: Format, drop: Drop) -> Interval:
    """Return the code of a value that a 16-bit format holds. A NaN's bits are up to the CPU."""
    is_nan, is_tiny = np.isnan(a.lo), (a.lo != 0) & (np.abs(a.lo) < 2.0**-126)
    why = f"a {form.dtype} NaN or subnormal"
    drop(is_tiny | (is_nan & (form.dtype != "float16")), why, Fate.OPEN)
    codes = exact_code(a, form, drop, Fate.OPEN)
    if not is_nan.any():
        return codes
    first, last = np.array([[form.largest + 2], [form.magnitudes - 1]], form.storage)
    return select(is_nan, Interval(first, last | form.sign_bit, None, Interval(first, last)), codes)


def widened(codes: Interval, form: Format, drop: Drop) -> Interval:
    """Return the values of some codes. A NaN stays one, even if it is not known which."""
    values = standard.widened(form)
    if codes.exact or not codes.signless:
        return decode(codes, values, drop)
    is_nan = (codes.lo != codes.hi) & standard.is_nan(form, codes.signless.lo)
    known = decode(select(is_nan, point(codes.lo), codes), values, drop)
    return select(is_nan, floats.any_nan(known.lo.dtype.name), known)


def exact_code(a: Interval, form: Format, drop: Drop, otherwise: Fate) -> Interval:
    """The code of a value that the format holds. Any NaN takes the first NaN code."""
    numbers, size = standard.values(form), floats.absolute(a, drop)
    grid = numbers[: form.largest + 1 + (form.special == "ieee")]
    first, past = np.searchsorted(grid, size.lo), np.searchsorted(grid, size.hi, "right")
    nans = np.flatnonzero(np.isnan(numbers))
    is_nan, below = np.isnan(a.lo), np.signbit(a.lo)
    why = f"a value that {form.dtype} does not hold"
    missing = (first == past) | (np.signbit(a.hi) & (not form.signed))
    drop(np.where(is_nan, not len(nans), missing), why, otherwise)
    drop(~is_nan & (unsigned(a.lo) != unsigned(a.hi)), why)
    codes = first + form.sign_bit * (below & ((first > 0) | (form.special != "fnuz")))
    return point(np.where(is_nan, nans[:1].sum(), codes).astype(form.storage))
