"""Describe a conversion as a standard core with a few guards, if it has that shape.

A fit is only a proposal: the text made from it is proven like any other code.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from migrator.catalog.formats import Format
from migrator.prover.domains import standard
from migrator.prover.domains.interval import Array, Interval, unsigned
from migrator.prover.domains.steps import INFINITY, SIGN, Steps, steps, union

MAX_EXCEPTIONS = 2
QUIET_NAN = 0x7FC00000


@dataclass(frozen=True)
class Guard:
    """A range of magnitudes with one result for each sign."""

    start: int
    end: int
    positive: int
    negative: int


@dataclass(frozen=True)
class Shape:
    guards: tuple[Guard, ...]
    """In ascending order."""
    signed: bool
    """Whether the core carries the sign over."""
    rounding: str = ""
    nan: Guard | Literal["payload", "core"] = "core"
    nan_base: int = 0
    negatives: tuple[int, int] | None = None
    """The first bit pattern from which all negative numbers take one code, and that code."""
    negative_shape: "Shape | None" = None
    """What negative numbers go through instead, where they are rounded another way."""


def fit_encoder(table: Steps, form: Format) -> Shape | None:
    negatives = next(
        (
            (first, table.code(first))
            for first in (SIGN, SIGN + 1)
            if len(table.between(first, SIGN + INFINITY + 1)) == 1
        ),
        None,
    )
    signed = (
        form.signed
        and negatives is None
        and table.code(SIGN + 0x3F800000) != table.code(0x3F800000)
    )
    starts = union(table.starts & ~SIGN, np.array([0, 1, INFINITY, INFINITY + 1]))
    positive, negative = table.at(starts), table.at(starts + SIGN)
    if negatives:
        negative = np.where(
            (starts + SIGN >= negatives[0]) & (starts <= INFINITY), positive, negative
        )
    sign = form.sign_bit * signed
    numbers = int(np.searchsorted(starts, INFINITY, "right"))
    ends = np.append(starts[1:], SIGN)
    # Try first the rounding that agrees at the most points, which is nearly always the one.
    sample = slice(None, numbers, numbers // 200 | 1)
    for rounding in sorted(
        standard.ROUNDINGS,
        key=lambda each: (
            -sum(
                (_core(form, each, side[sample]) == positive[sample]).sum()
                for side in (starts, ends - 1)
            )
        ),
    ):
        wrong = (_core(form, rounding, starts) != positive) | (
            _core(form, rounding, ends - 1) != positive
        )
        wrong |= negative != positive | sign
        if form.exponent < 8:  # The core's shifts hold only inside the format's range.
            wrong[[0, 1, numbers - 2, numbers - 1]] = True
        wrong[0] |= wrong[1] and (positive[0], negative[0]) == (positive[1], negative[1])
        if wrong[2 : numbers - 2].sum() > MAX_EXCEPTIONS:
            continue
        guards = merged_guards(starts[:numbers], ends, positive, negative, wrong)
        if not wrong[numbers - 2 :].any():
            return Shape(guards, signed, rounding, negatives=negatives)
        if len(starts) == numbers + 1:
            nan = Guard(INFINITY + 1, SIGN, int(positive[-1]), int(negative[-1]))
            return Shape(guards, signed, rounding, nan, negatives=negatives)
        return Shape(guards, signed, rounding, "payload", int(positive[numbers]), negatives)
    return None


def fit_each_sign(table: Steps, form: Format) -> Shape | None:
    """For an unsigned format whose encoder treats the two signs by different rules."""
    half = (
        table.starts[table.starts < SIGN],
        union(table.starts[table.starts >= SIGN], np.array([SIGN])) - SIGN,
    )
    positive, negative = (
        fit_encoder(
            steps(np.concatenate([starts, starts + SIGN]), np.tile(table.at(starts + sign), 2)),
            form,
        )
        for starts, sign in zip(half, (0, SIGN), strict=True)
    )
    return (
        replace(positive, negative_shape=negative)
        if positive and negative and not form.signed
        else None
    )


def _core(form: Format, rounding: str, magnitudes: Array) -> Array:
    if form.exponent < 8:
        return (
            np.searchsorted(
                standard.thresholds(form, rounding, form.magnitudes - 1), magnitudes, "right"
            )
            - 1
        )
    shift = 23 - form.mantissa
    odd = magnitudes >> shift & 1 if rounding == "even" else 0
    return np.asarray(magnitudes + increment(rounding, shift) + odd >> shift)


def increment(rounding: str, shift: int) -> int:
    """What to add before dropping `shift` bits. Nearest-even also adds the lowest kept bit."""
    half = 1 << shift - 1
    return {"down": 0, "away": half, "up": 2 * half - 1}.get(rounding, half - 1)


def merged_guards(
    starts: Array, ends: Array, positive: Array, negative: Array, wrong: Array
) -> tuple[Guard, ...]:
    guards: list[Guard] = []
    for at in np.flatnonzero(wrong[: len(starts)]):
        start, results = int(starts[at]), (int(positive[at]), int(negative[at]))
        if guards and (guards[-1].end, guards[-1].positive, guards[-1].negative) == (
            start,
            *results,
        ):
            start = guards.pop().start
        guards.append(Guard(start, int(ends[at]), *results))
    return tuple(guards)


def fit_decoder(results: Interval, form: Format) -> Shape | None:
    bits, is_fixed = single_bits(results, form)
    codes = np.arange(form.magnitudes)
    shifted = codes << 23 - form.mantissa
    sizes = standard.sizes(form)[:-1].astype(np.float32) if form.exponent < 8 else None
    core = shifted if sizes is None else sizes.view(np.uint32).astype(np.int64)
    positive, negative = bits[: form.magnitudes], bits[-form.magnitudes :]
    signed = bool(positive[form.one] != negative[form.one])
    is_open = ~is_fixed[: form.magnitudes] & ~is_fixed[-form.magnitudes :]
    wrong = (positive != core) | (negative != core | SIGN * signed)
    wrong &= ~(is_open & (core > INFINITY))

    # The top exponent may become the top exponent, with the payload as it is.
    top, payloads = codes > form.largest, INFINITY | shifted & 0x7FFFFF
    keeps = (positive == payloads) & (negative == payloads | SIGN * signed)
    has_payloads = form.special == "ieee" and form.exponent < 8 and bool(keeps[top].all())
    if has_payloads:
        wrong &= ~top
    if wrong.sum() > form.magnitudes // 2:
        return None
    guards = merged_guards(codes, codes + 1, positive, negative, wrong)
    shape = Shape(guards, signed, nan="payload" if has_payloads else "core")
    return shape if len(guards) <= 2 + MAX_EXCEPTIONS else None


def single_bits(results: Interval, form: Format) -> tuple[Array, Array]:
    """Return a decoder's results as Float32 bits, and where those bits are fixed.

    A NaN that may have any bits is given as the usual one.
    """
    count = 1 << form.bits
    is_fixed = unsigned(results.lo[:count]) == unsigned(results.hi[:count])
    with np.errstate(all="ignore"):
        bits = results.lo[:count].astype(np.float32).view(np.uint32).astype(np.int64)
    return np.where(is_fixed, bits, QUIET_NAN), is_fixed
