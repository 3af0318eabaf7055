"""What each format's codes mean, and what the compiler's casts give."""

from functools import cache
from typing import Any

import numpy as np

from migrator.catalog.formats import Format
from migrator.catalog.machines import Machine
from migrator.prover.domains.floats import any_nan
from migrator.prover.domains.interval import Array, Interval, point, select
from migrator.prover.domains.steps import END, INFINITY, SIGN, Steps, steps

ROUNDINGS = ("down", "even", "away", "inward", "up")


@cache
def sizes(form: Format) -> Array:
    """Each magnitude code's value as if all were finite, and one more."""
    codes = np.arange(form.magnitudes + 1)
    exponent, fraction = codes >> form.mantissa, codes & (1 << form.mantissa) - 1
    normal = (exponent > 0) | (not form.zero)
    significand = fraction + (normal << form.mantissa)
    power = exponent + ~normal - form.bias - form.mantissa
    return np.asarray(np.ldexp(significand.astype(np.float64), power.astype(np.int32)))


@cache
def values(form: Format) -> Array:
    """The Float32 value of every code."""
    half = np.full(form.magnitudes, np.nan, np.float32)
    half[: form.largest + 1] = sizes(form)[: form.largest + 1]
    if form.special == "ieee":
        half[form.largest + 1] = np.inf
    every = np.concatenate([half, -half]) if form.signed else half
    if form.special == "fnuz":
        every[form.sign_bit] = np.nan
    return every


@cache
def decoded(form: Format) -> Interval:
    """The standard value of every code. Only bfloat16 says which NaN it is."""
    if form.signed and form.exponent == 8:  # The top half of a Float32, NaN payloads included.
        return point(
            (np.arange(1 << form.bits, dtype=np.uint32) << 32 - form.bits).view(np.float32)
        )
    return select(np.isnan(values(form)), any_nan("float32"), point(values(form)))


@cache
def widened(form: Format) -> Interval:
    """Every code of a 16-bit format as a Float32, with a NaN's bits moved up as they are."""
    codes = np.arange(1 << form.bits, dtype=np.uint32)
    moved = codes >> form.bits - 1 << 31 | 0x7F800000 | codes << 23 - form.mantissa & 0x7FFFFF
    return point(np.where(np.isnan(values(form)), moved.view(np.float32), values(form)))


@cache
def cast_values(form: Format, *, on_cpu: bool) -> Interval:
    """What the compiler's cast gives for every code, with the bits of each NaN that is certain."""
    if not on_cpu or form.dtype == "bfloat16":
        return decoded(form)
    if form.bits > 8:
        # A signalling NaN is quieted, unless the compiler cancels the cast against a later one.
        is_quiet = np.arange(1 << form.bits) >> form.mantissa - 1 & 1 == 1
        return select(is_quiet, widened(form), decoded(form))
    is_negative = (np.arange(1 << form.bits) > form.sign_bit) & form.signed
    nans = np.where(is_negative, 0xFFC00000, 0x7FFFFFFF if form.is_scale else 0x7FC00000)
    numbers = values(form)
    return point(np.where(np.isnan(numbers), nans.astype(np.uint32).view(np.float32), numbers))


def nan_codes(form: Format) -> Array:
    return np.flatnonzero(np.isnan(values(form)))


def is_nan(form: Format, codes: Array) -> Array:
    inside = (codes >= 0) & (codes < 1 << form.bits)
    return np.asarray(inside & np.isnan(values(form))[np.where(inside, codes, 0)])


@cache
def thresholds(form: Format, rounding: str, top: int) -> Array:
    """For each magnitude code up to `top`, the first Float32 bit pattern that rounds to it."""

    below, above = sizes(form)[:top], sizes(form)[1 : top + 1]
    edge = above if rounding == "down" else below if rounding == "up" else (below + above) / 2
    with np.errstate(over="ignore"):
        bits = edge.astype(np.float32).view(np.uint32).astype(np.int64)
    past = np.arange(1, top + 1) & 1 if rounding == "even" else int(rounding in ("up", "inward"))
    return np.append(0, bits + past)


@cache
def cast_table(form: Format, machine: Machine) -> Steps:
    """The compiler's plain cast. Without one, the OCP rule: nearest even, saturating."""
    return _table_of(form, frozenset(_record(form, machine).items()))


@cache
def _table_of(form: Format, record: frozenset[tuple[str, Any]]) -> Steps:
    """Most machines cast alike, and a table can take megabytes."""
    return table_of(form, dict(record))


@cache
def table(form: Format, machine: Machine) -> Steps:
    """The standard encoding. It is the cast, but that a scale rounds as the settings say."""
    if not form.is_scale:
        return cast_table(form, machine)
    rounding = machine.scale_rounding if machine.scale_rounding in ("down", "up") else "away"
    nan = form.largest + 1
    return table_of(form, {"rounding": rounding, "infinity": nan, "nan": nan})


def _record(form: Format, machine: Machine) -> dict[str, Any]:
    return machine.cast(form) or {"nan": (1 << form.bits) - 1 if form.is_scale else form.largest}


def table_of(form: Format, record: dict[str, Any]) -> Steps:
    """Return the encoding that a record describes, in the terms of rules/machines.toml."""
    top = form.largest + (record.get("overflow") == "infinity")
    finite = thresholds(form, record.get("rounding", "even"), top)
    shift = 23 - form.mantissa
    payloads = np.arange(1 << form.mantissa if record.get("nan-payload") else 1)
    starts = np.concatenate(
        [finite, [INFINITY], np.maximum(INFINITY + (payloads << shift), INFINITY + 1)]
    )
    numbers, nans = (
        np.append(np.arange(top + 1), record.get("infinity", top)),
        record["nan"] | payloads,
    )
    negative = numbers | form.sign_bit
    if form.special == "fnuz":
        negative[0] = 0
    negative_nans = nans | (form.sign_bit if record.get("nan-sign") else 0)
    return steps(
        np.concatenate([starts, starts + SIGN]),
        np.concatenate([numbers, nans, negative, negative_nans]),
    )


def keeping_nans(table: Steps, old: Steps) -> Steps:
    return table.patched(INFINITY + 1, SIGN, old).patched(SIGN + INFINITY + 1, END, old)


def rerounded_scale(form: Format, old: Steps, machine: Machine, edges: str) -> Steps:
    """A power-of-two encoder with other edges, and for positive finite inputs a machine's rule."""
    new = old.patched(1, INFINITY, table(form, machine))
    if edges == "ocp":
        nan = steps([0], [form.largest + 1])
        return keeping_nans(new.patched(INFINITY, INFINITY + 1, form.largest), nan)
    return new.patched(INFINITY, INFINITY + 1, form.largest + 1) if edges == "zero-inf" else new


def scale_values(form: Format, old: Interval, edges: str) -> Interval:
    """A power-of-two decoder's results: the standard's, but for the two end codes."""
    codes = np.arange(1 << form.bits)
    ends = {"keep": old, "zero-inf": point(np.where(codes, np.inf, 0).astype(old.lo.dtype))}
    exact = decoded(form).each(lambda side: side.astype(old.lo.dtype))
    return select((codes == 0) | (codes > form.largest), ends.get(edges, exact), exact)
