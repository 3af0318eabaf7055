"""Prove that a stochastic encoder gives a neighbour of its input, whatever its noise.

That says nothing of the odds: an encoder that ignores its noise passes. So it permits no rewrite.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np

from migrator.catalog.formats import Format
from migrator.catalog.machines import Machine
from migrator.prover import ir, tabulate, witnesses
from migrator.prover.domains import standard
from migrator.prover.domains.interval import Array
from migrator.prover.domains.steps import END, INFINITY, SIGN, union
from migrator.prover.evaluate import Evaluator
from migrator.prover.ir import Fate, Undecidable
from migrator.prover.memo import kept
from migrator.prover.verdicts import encoder_cause, is_outcome
from migrator.prover.worst import everyday_inputs
from migrator.records import Stochastic

_MAX_INTERVALS = 600_000
_CHUNK = 16384


def is_neighbour(form: Format, bits: Array, codes: Array) -> Array:
    """Past the largest value lies infinity, or else only that value. Zeros count as one."""
    sizes, top = bits & ~SIGN, form.largest + (form.special == "ieee")
    below, above = (
        np.searchsorted(standard.thresholds(form, way, top), sizes, "right") - 1
        for way in ("down", "up")
    )
    size = codes & form.magnitudes - 1
    sign_is_right = ((codes != size) == (bits >= SIGN)) | (codes == 0) | (not form.signed)
    is_near = (
        (codes >= 0) & (codes < 1 << form.bits) & sign_is_right & (below <= size) & (size <= above)
    )
    is_nan = standard.is_nan(form, codes)
    is_near |= (sizes == INFINITY) & is_nan & (form.special != "ieee")
    is_near = np.where(sizes > INFINITY, is_nan | (form.special == "none"), is_near)
    return np.asarray(is_near | (tabulate.fate_of(codes) == Fate.SKIPPED))


def strays(program: ir.Program, form: Format, machine: Machine, bits: Array) -> tuple[Array, Array]:
    """Those of some inputs that are seen to give no neighbour, and what they give."""
    found = np.zeros(len(bits), np.int64)
    wrong = np.zeros(len(bits), bool)
    for codes in witnesses.trial_outcomes(program, form, machine, bits):
        now = is_outcome(tabulate.fate_of(codes)) & ~is_neighbour(form, bits, codes) & ~wrong
        found, wrong = np.where(now, codes, found), wrong | now
    return bits[wrong], found[wrong]


def judge(program: ir.Program, form: Format, machine: Machine) -> Stochastic:
    bits, codes, unproven = _search(program, form, machine)
    if not len(bits):
        return Stochastic(None if len(unproven) else True, _holds(unproven))
    # The plainest witness is a finite one, and of those one that people would type.
    at = int(np.argmax(2 * _is_finite(bits) + np.isin(bits, everyday_inputs())))
    first, native = int(bits[at]), standard.table(form, machine)
    name = (
        "rounding" if _is_finite(bits[at]) else "infinity" if first & ~SIGN == INFINITY else "nan"
    )
    cause = encoder_cause(name, len(bits), first, int(codes[at]), native, form)
    finite = False if name == "rounding" else _holds(unproven)
    return Stochastic(False, finite, *witnesses.traced(program, form, machine, cause))


def _is_finite(bits: Array) -> Array:
    return np.asarray(bits & ~SIGN < INFINITY)


def _holds(unproven: Array) -> bool | None:
    return None if _is_finite(unproven).any() else True


@lru_cache(maxsize=8)
@kept
def _search(program: ir.Program, form: Format, machine: Machine) -> Sequence[Array]:
    """The inputs that are seen to stray, their codes, and the starts of what stays unproven."""
    bits, codes = strays(program, form, machine, witnesses.telling_inputs(form))
    if _is_finite(bits).any():
        return bits, codes, bits
    grid = standard.thresholds(form, "down", form.largest + 1)
    cuts = union(grid, grid + 1, np.array([INFINITY, INFINITY + 1]))
    lo = np.concatenate([cuts, cuts + SIGN])
    hi = np.append(lo[1:], END) - 1
    if len(bits):  # Only the finite inputs are still in question.
        lo, hi = lo[_is_finite(lo)], hi[_is_finite(lo)]
    evaluator, allowance, unproven = Evaluator(program, machine), _MAX_INTERVALS, []
    with suppress(Undecidable):
        while 0 < len(lo) <= allowance:
            allowance -= len(lo)
            chunks = (slice(at, at + _CHUNK) for at in range(0, len(lo), _CHUNK))
            left = ~np.concatenate([_proven(evaluator, form, lo[c], hi[c]) for c in chunks])
            unproven.append(lo[left & (lo == hi)])
            lo, hi = (
                each.astype(np.int64)
                for each in tabulate.split(*(e[left & (lo < hi)] for e in (lo, hi)))
            )
    rest = np.concatenate([*unproven, lo, hi])
    more = (
        strays(program, form, machine, rest[:: len(rest) // 4096 + 1])
        if len(rest)
        else (rest, rest)
    )
    return np.append(bits, more[0]), np.append(codes, more[1]), rest


def _proven(evaluator: Evaluator, form: Format, lo: Array, hi: Array) -> Array:
    """Try every way that the noise can send an interval. All of it has the same two neighbours."""
    inputs = tabulate.inputs_between(evaluator.program, lo, hi)
    proven = np.ones(len(lo), bool)
    for ran in evaluator.each_way(inputs):
        low, high = (tabulate.codes_of(side, form) for side in (ran.value.lo, ran.value.hi))
        is_narrow = (high - low <= 1) | (
            standard.is_nan(form, low) & (high - low < 1 << form.mantissa)
        )
        fits = is_narrow & is_neighbour(form, lo, low) & is_neighbour(form, lo, high)
        proven &= np.where(ran.fates, ran.fates == Fate.SKIPPED, fits)
    return proven
