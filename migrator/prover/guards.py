"""Describe a conversion as the compiler's cast behind a few guards, if it has that shape.

Like any fit, this is only a proposal.
"""

from collections.abc import Iterable

import numpy as np

from migrator.catalog.formats import Format
from migrator.prover.domains import standard
from migrator.prover.domains.interval import Array, Interval
from migrator.prover.domains.steps import INFINITY, SIGN, Steps, as_float, union
from migrator.prover.fit import QUIET_NAN, Guard, Shape, merged_guards, single_bits
from migrator.prover.verdicts import decimal

_MOST = 4
_ONE = 0x3F800000


def around_encoder(table: Steps, cast: Steps, form: Format) -> Shape | None:
    """Its guards are on magnitudes. If it is not `signed`, the cast is given the magnitude."""
    starts = union(table.starts & ~SIGN, cast.starts & ~SIGN, np.array([1, INFINITY, INFINITY + 1]))
    positive, negative = table.at(starts), table.at(starts + SIGN)
    count = int(np.searchsorted(starts, INFINITY, "right"))
    negatives = None
    if (negative[1:count] == negative[1]).all():
        with_zeros = positive[0] == negative[0] == negative[1]
        negatives = (SIGN + (not with_zeros), int(negative[1]))
    signed = bool(negatives) or not form.signed or table.code(_ONE) != table.code(SIGN + _ONE)
    wrong, wrong_below = positive != cast.at(starts), negative != cast.at(starts + SIGN * signed)
    if negatives:
        wrong_below[1:count], negative[1:count] = False, positive[1:count]
        wrong[0], wrong_below[0] = (each[0] and not with_zeros for each in (wrong, wrong_below))
    wrong |= wrong_below
    ends = np.append(starts[1:], SIGN)
    nans = merged_guards(*(e[count:] for e in (starts, ends, positive, negative, starts > 0)))
    if len(nans) > 1 and wrong[count:].any():
        return None
    # Each run of one result needs a guard if the cast is wrong anywhere in it.
    edges = np.flatnonzero(np.diff(positive[:count]) | np.diff(negative[:count])) + 1
    runs = np.searchsorted(edges, np.arange(count), "right")
    faulty = np.unique(runs[wrong[:count]])
    if len(faulty) + bool(negatives) + wrong[count:].any() > _MOST:
        return None
    guards = []
    for run in faulty:
        may, must = (np.flatnonzero((runs == run) & each) for each in (True, wrong[:count]))
        least, most = ((int(starts[e[0]]), int(ends[e[-1]])) for e in (must, may))
        span = _tidy(least, most, form)
        guards.append(Guard(*span, int(positive[must[0]]), int(negative[must[0]])))
    nan = nans[0] if wrong[count:].any() else None
    results = [*guards, *filter(None, [nan])]
    if any(each.negative not in (each.positive, each.positive | form.sign_bit) for each in results):
        return None
    return Shape(tuple(guards), signed, nan=nan or "core", negatives=negatives)


def _tidy(must: tuple[int, int], may: tuple[int, int], form: Format) -> tuple[int, int]:
    """A range between the two whose ends are plainest to write."""
    if must in ((0, 1), (INFINITY, INFINITY + 1)):
        return must
    grid: Array = standard.thresholds(form, "down", form.largest)
    marks = grid[(grid >= may[0]) & (grid < may[1])].tolist()

    def plainest(choices: Iterable[int]) -> int:
        def length(bits: int) -> int:
            is_open = bits in (0, INFINITY + 1)
            return 0 if is_open else min(len(decimal(as_float(e))) for e in (bits, bits - 1))

        return min(choices, key=length)

    return (
        plainest([must[0], *(each for each in marks if each <= must[0]), may[0]]),
        plainest([must[1], *(each + 1 for each in marks if each >= must[1]), may[1]]),
    )


def around_decoder(results: Interval, cast: Interval, form: Format) -> Shape | None:
    """Its guards are on whole codes, and give the bits of a Float32."""
    codes = np.arange(1 << form.bits)
    bits, is_fixed = single_bits(results, form)
    cast_bits, is_certain = single_bits(cast, form)
    is_any_nan = ~is_fixed & np.isnan(cast.lo)
    wrong = ~is_any_nan & ((bits != cast_bits) | ~is_certain)
    magnitudes = bits[wrong] & ~SIGN
    has_payload = ((magnitudes > INFINITY) & (magnitudes != QUIET_NAN)).any()
    if len(np.unique(bits[wrong])) > _MOST or has_payload:
        return None
    guards = merged_guards(codes, codes + 1, bits, bits, wrong)
    return Shape(guards, True) if len(guards) <= _MOST else None
