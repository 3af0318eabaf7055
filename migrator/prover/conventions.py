"""The published rules for encoding. docs/audit.md has their sources.

Where a rule leaves a choice, as of which NaN to write, it takes the choice that the code made.
"""

from collections.abc import Iterator

import numpy as np

from migrator.catalog.formats import Format
from migrator.prover.domains import standard
from migrator.prover.domains.interval import Array
from migrator.prover.domains.steps import END, INFINITY, SIGN, Steps, steps, union

SATURATING, NON_SATURATING = "OCP saturating", "OCP non-saturating"
ONNX_SATURATING, ONNX_NON_SATURATING = "ONNX saturating", "ONNX non-saturating"
TRUNCATION = "bfloat16 truncation"
_SCALES = {
    "down": "E8M0 rounded down, as by the MX scale rule",
    "up": "E8M0 rounded up",
    "away": "E8M0 rounded to nearest",
}
_ROUNDED_FIRST = "E8M0 rounded down, from a maximum that is first rounded to a few bits"
_LEAST_NORMAL = 1 << 23


def rules_for(
    form: Format, old: Steps, chosen: str, *, of_block: bool
) -> Iterator[tuple[str, Steps]]:
    """Yield each rule for a format. For a scale, one rounding may have been `chosen`.

    `of_block` is for the scale that a block's maximum gets.
    """
    if form.is_scale:
        for rounding, name in _SCALES.items():
            if chosen.replace("nearest", "away") in ("", rounding):
                yield name, _scale(form, old, rounding, of_block=of_block)
        for mantissa in () if chosen else (1, 2, 3):
            yield _ROUNDED_FIRST, _scale(form, old, "away", of_block=of_block, kept=mantissa)
    elif form.bits <= 8:
        nan = form.sign_bit if form.special == "fnuz" else form.magnitudes - 1
        saturating = standard.table_of(form, {"nan": nan})
        if form.special == "none":
            yield SATURATING, standard.keeping_nans(saturating, old)
        elif form.special == "fnuz":
            # ONNX makes a NaN of an infinity in either mode.
            saturating = standard.table_of(form, {"nan": nan, "infinity": nan})
            yield ONNX_SATURATING, saturating
            yield ONNX_NON_SATURATING, standard.table_of(form, {"nan": nan, "overflow": "infinity"})
        elif form.exponent >= 4:
            yield SATURATING, with_any_nan(form, saturating, old)
            overflowing = standard.table_of(form, {"nan": nan, "overflow": "infinity"})
            yield NON_SATURATING, with_any_nan(form, overflowing, old)
    elif form.exponent == 8:
        codes = np.arange(1 << form.bits)
        upper_half = steps(codes << 16, codes)
        # The plain shift makes an infinity of a NaN whose payload is all in the lower half.
        yield TRUNCATION, _taking(upper_half, old, _nan_inputs(), standard.nan_codes(form))


def _nan_inputs() -> list[tuple[int, int]]:
    return [(INFINITY + 1, SIGN), (SIGN + INFINITY + 1, END)]


def with_any_nan(form: Format, rule: Steps, old: Steps) -> Steps:
    """Return a rule that takes the old code's NaN wherever both have one."""
    starts = union(rule.starts, old.starts)
    wanted, given = rule.at(starts), old.at(starts)
    are_nans = standard.is_nan(form, wanted) & standard.is_nan(form, given)
    return steps(starts, np.where(are_nans, given, wanted))


def _taking(rule: Steps, old: Steps, ranges: list[tuple[int, int]], codes: Array) -> Steps:
    """Return a rule that also allows some codes on some ranges of inputs."""
    starts = union(rule.starts, old.starts, np.array(ranges).ravel() % END)
    is_free = np.any([(starts >= start) & (starts < end) for start, end in ranges], axis=0)
    given = old.at(starts)
    return steps(starts, np.where(is_free & np.isin(given, codes), given, rule.at(starts)))


def _scale(form: Format, old: Steps, rounding: str, *, of_block: bool, kept: int = 0) -> Steps:
    """No rule speaks of negative inputs, and they differ on the least scale and on infinity."""
    nan = form.largest + 1
    rule = standard.table_of(form, {"rounding": rounding, "infinity": nan, "nan": nan})
    if kept:  # A value goes up only if it does so with that many bits of mantissa.
        codes = np.arange(1, nan)
        rule = rule.patched(0, INFINITY, steps([0, *(codes << 23) - (1 << 22 - kept)], [0, *codes]))
    rule = _taking(rule, old, [(0, _LEAST_NORMAL)], np.array([0, 1]))
    rule = _taking(rule, old, [(INFINITY, INFINITY + 1)], np.array([form.largest, nan]))
    return rule.patched(INFINITY if of_block else SIGN, END, old)
