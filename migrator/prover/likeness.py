"""Recognise a format in code that gets most of its values wrong.

A wrong bias makes all results too large or too small by one power of two. A wrong shift or a lost
leading bit spoils the mantissa, but a larger exponent still multiplies the value as it should.
"""

from typing import NamedTuple

import numpy as np

from migrator.catalog.formats import FORMATS, Format
from migrator.catalog.machines import Machine
from migrator.prover import ir, samples, tabulate
from migrator.prover.domains import standard
from migrator.prover.domains.interval import Array

_MOST = 0.75
_NEAR = 10
"""The factor within which a value with a spoilt mantissa lies."""
_LARGEST_POWER = 8
"""For an encoder. Any code that files floats by their top bits is one with some large offset."""


class Likeness(NamedTuple):
    form: Format
    power: int
    """Its values are 2 to this power times the standard's, or 0 if there is no such power."""


def likeness(program: ir.Program, machine: Machine, forms: list[Format]) -> Likeness | None:
    """Return the widest of some formats that a program is a faulty conversion of."""
    for form in sorted(forms, key=lambda form: -form.bits):
        # Its twin has the same layout, and stands for both.
        if form.special == "fnuz" or not samples.can_hold(program, form):
            continue
        if _is_shifted_amiss(program, form, machine):
            return Likeness(form, 0)
        ratios = _ratios(program, form, machine)
        if _has_a_stray_sign(ratios):
            return Likeness(form, 0)
        if (ratios > 0).mean() < _MOST:
            continue
        power = _common_power(ratios)
        if power and _is_likely(program, form, power):
            return Likeness(form, power)
        is_near = ((ratios > 1 / _NEAR) & (ratios < _NEAR)).mean() >= _MOST
        if is_near and form.signed and form.exponent >= 4 and _has_binades(program, form, machine):
            return Likeness(form, 0)
        if is_near and form.exponent < 4 and _has_its_powers(program, form, machine):
            return Likeness(form, 0)
    return None


def _is_shifted_amiss(program: ir.Program, form: Format, machine: Machine) -> bool:
    """Return whether a decoder of the upper half of a Float32 misses its place by one bit."""
    if (
        program.encodes
        or (form.exponent, form.bits) != (8, 16)
        or program.result.dtype != "float32"
    ):
        return False
    results, known = samples.on_codes(program, form, machine)
    codes = samples.codes_tried(form).astype(np.uint32)
    return any(
        (known & (results.view(np.uint32) == codes << by)).mean() >= _MOST for by in (15, 17)
    )


def _has_a_stray_sign(ratios: Array) -> bool:
    """Return whether the sizes are right, and the sign comes from some other bit."""
    is_chance = 1 - _MOST <= (ratios < 0).mean() <= _MOST
    return bool(is_chance and (np.abs(ratios) == 1).all())


def _has_its_powers(program: ir.Program, form: Format, machine: Machine) -> bool:
    """Return whether a decoder gets just the mantissa wrong, in a format with few binades."""
    if program.encodes:
        return False
    results, known = samples.on_codes(program, form, machine)
    step = 1 << form.mantissa
    are_right = (results == standard.values(form))[::step].all()
    return bool(
        known.all() and are_right and (results[step + 1 :: step] != results[step::step]).any()
    )


def _is_normal(form: Format, codes: Array) -> Array:
    sizes = codes % form.magnitudes
    return np.asarray((sizes >= 1 << form.mantissa) & (sizes <= form.largest))


def _ratios(program: ir.Program, form: Format, machine: Machine) -> Array:
    """Return what a program makes of each normal value, over that value. 0 is for no result."""
    codes, numbers = samples.codes_tried(form), standard.values(form)
    results, known = samples.on_codes(program, form, machine)
    if program.encodes:
        known = known & (results < len(numbers))
        results = numbers[results % len(numbers)]
    with np.errstate(all="ignore"):
        ratios = results.astype(np.float64) / numbers[codes]
    return np.where(known & np.isfinite(ratios), ratios, 0)[_is_normal(form, codes)]


def _common_power(ratios: Array) -> int:
    fraction, exponent = np.frexp(np.sort(ratios)[len(ratios) // 2])
    is_common = fraction == 0.5 and (ratios == 2.0 ** (exponent - 1)).mean() >= _MOST
    return int(exponent) - 1 if is_common else 0


def _is_likely(program: ir.Program, form: Format, power: int) -> bool:
    if form.is_scale:  # Other powers of two come from shifts and from exponents of all kinds.
        return power == 1 or (power == -1 and not program.encodes)
    return not program.encodes or abs(power) <= _LARGEST_POWER


def _has_binades(program: ir.Program, form: Format, machine: Machine) -> bool:
    """Return whether two more in the exponent make a value four times as large.

    One more would not do, since a mantissa that is shifted too far spills into the lowest bit.
    """
    step, codes = 2 << form.mantissa, samples.codes_tried(form)
    low = codes[_is_normal(form, codes) & (codes % form.magnitudes + step <= form.largest)]
    both = np.concatenate([low, low + step])
    inputs = standard.values(form)[both] if program.encodes else both
    run = tabulate.run_on(program, machine, inputs, rough=True)
    known = np.logical_and(*np.split(run.fates == ir.Fate.RESULT, 2))
    if program.encodes:
        small, large = np.split(samples.as_codes(run.value.lo, program), 2)
        return bool((known & (large == small + step)).mean() >= _MOST)
    with np.errstate(all="ignore"):
        small, large = np.split(run.value.lo.astype(np.float64), 2)
        # A logarithmic code has binades too, but its values need all of a float's digits.
        is_short = np.frexp(small)[0] * 2**16 % 1 == 0
        holds = known & (large == small * 4)
        if (holds & is_short).mean() >= _MOST:
            return True
        return bool(holds.mean() >= _MOST) and _is_evenly_spaced(program, form, machine)


def _is_evenly_spaced(decoder: ir.Program, form: Format, machine: Machine) -> bool:
    """Return whether the values from 1 up to 2 lie on a line, as with a divisor that is one off."""
    codes = form.one + np.linspace(0, (1 << form.mantissa) - 1, 4).astype(np.int64)
    values = tabulate.run_on(decoder, machine, codes, rough=True).value.lo.astype(np.float64)
    slopes = np.diff(values) / np.diff(codes)
    return bool(slopes[0] > 0 and np.allclose(slopes, slopes[0], rtol=1e-3, atol=0))


def twin_of(form: Format) -> Format | None:
    """Return the other format with the same fields. Its bias and its special codes differ."""
    alike = (
        f for f in FORMATS.values() if (f.exponent, f.mantissa) == (form.exponent, form.mantissa)
    )
    return next((other for other in alike if other.bias != form.bias), None)


def specials_right(program: ir.Program, form: Format, machine: Machine) -> int:
    """Count the signs that a program has a format's own special codes, and not its twin's."""
    twin = twin_of(form)
    assert twin
    own, other = standard.values(form), standard.values(twin)
    if not program.encodes:
        results, known = samples.on_codes(program, form, machine)
        telling = [form.magnitudes - 1, form.sign_bit]
        return int((known & (np.isnan(results) == np.isnan(own)))[telling].sum())
    run = tabulate.run_on(program, machine, np.array([np.nan, -0.0]), rough=True)
    nan, zero = samples.as_codes(run.value.lo, program) % len(own)
    is_right = [np.isnan(own[nan]) and not np.isnan(other[nan])]
    is_right.append(zero == (0 if form.special == "fnuz" else form.sign_bit))
    return int((is_right & run.certain).sum())
