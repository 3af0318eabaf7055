"""Rule out, on a few ordinary values, a program that converts no format. It only skips work.

Where a value doubles, its code grows by one in the exponent. That still holds of a conversion with
the wrong bias, mantissa or rounding. The values lie near 1, so that loops end soon.
"""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from migrator.catalog.formats import FORMATS, Format
from migrator.catalog.machines import Machine
from migrator.prover import ir, samples, tabulate
from migrator.prover.domains import standard
from migrator.prover.domains.interval import Array

_ENOUGH = 1 / 8
"""Of the pairs in one group. Code that is wrong on half of the values still has more."""
_MOST_PAIRS = 16
_NUDGE = np.float32(1 + 0.3 / 1024)
_LARGEST_OFFSET = 17
"""The binades by which an encoder's codes may be off."""


class _Pairs(NamedTuple):
    """Pairs of codes that lie one or two binades apart. A group has one format and one distance."""

    codes: Array
    """The smaller of each pair, and then the larger of each."""
    values: Array
    group: Array
    binade: Array
    """For each pair, what a binade adds to a code."""


def _smaller_codes(form: Format, factor: int) -> Array:
    values = standard.values(form)[: form.magnitudes]
    least = max(1 / 16, 2.0 ** (1 - form.bias))
    codes = np.flatnonzero((values >= least) & (values <= min(16, values[form.largest]) / factor))
    return codes[:: len(codes) // _MOST_PAIRS | 1]


@cache
def _pairs() -> _Pairs:
    rows = []
    groups = [(form, binades) for form in FORMATS.values() for binades in (1, 2)]
    for group, (form, binades) in enumerate(groups):
        binade, values = 1 << form.mantissa, standard.values(form)
        for small in _smaller_codes(form, 2**binades):
            large = small + binades * binade
            rows.append((small, large, values[small], values[large], group, binade))
    small, large, low, high, numbers, steps = map(np.array, zip(*rows, strict=True))
    return _Pairs(np.append(small, large), np.append(low, high), numbers, steps)


@lru_cache(maxsize=4096)
def may_convert(program: ir.Program, machine: Machine) -> bool:
    pairs = _pairs()
    inputs = pairs.values if program.encodes else pairs.codes
    run = tabulate.run_on(program, machine, inputs, rough=True)
    is_known = np.logical_and(*(run.fates == ir.Fate.RESULT).reshape(2, -1))
    with np.errstate(all="ignore"):
        results = run.value.lo
        holds = _encodes(program, results, machine) if program.encodes else _decodes(results)
    counts = np.bincount(pairs.group, holds & is_known)
    return bool((counts >= np.maximum(np.bincount(pairs.group) * _ENOUGH, 1)).any())


def _decodes(results: Array) -> Array:
    """A shift that misses by one bit halves or doubles the exponent, and so the factor's power."""
    small, large = results.reshape(2, -1)
    factor = large / small
    return np.asarray((factor == 2) | (factor == 4) | (factor == 16))


def _encodes(program: ir.Program, results: Array, machine: Machine) -> Array:
    """Code that only rounds gives each value back as it is, but not what lies just beside it."""
    pairs, dtype = _pairs(), program.result.dtype
    holds = np.zeros(len(pairs.group), bool)
    if dtype not in ir.FLOATS:
        small, large = (samples.as_codes(results, program) - pairs.codes).reshape(2, -1)
        holds |= (small == large) & (np.abs(small) <= _LARGEST_OFFSET * pairs.binade)
    if dtype not in samples.ROUNDED_TO:
        return holds
    rounds = samples.as_floats(results, dtype) == pairs.values
    if rounds.any():
        beside = pairs.values * _NUDGE
        moved = tabulate.run_on(program, machine, beside, rough=True).value.lo
        rounds &= samples.as_floats(moved, dtype) != beside
    return np.asarray(holds | np.logical_and(*rounds.reshape(2, -1)))
