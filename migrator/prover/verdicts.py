"""Compare two conversions over every input, and say where and why they differ."""

from collections.abc import Collection
from functools import lru_cache
from typing import Literal

import numpy as np

from migrator.catalog.formats import Format
from migrator.prover.domains import standard
from migrator.prover.domains.interval import Array, Interval, unsigned
from migrator.prover.domains.steps import END, INFINITY, SIGN, Steps, as_float, steps, union
from migrator.prover.ir import Fate, Undecidable
from migrator.prover.tabulate import fate_of
from migrator.prover.worst import errors, worst_code, worst_input
from migrator.records import CAUSES, Cause, Verdict

_FATES: dict[int, str] = {
    Fate.RAISES: "an error",
    Fate.UNDEFINED: "undefined",
    Fate.OFF_GRID: "no code",
}
_ONE = 0x3F800000
NO_RESULT = 1 / 3
"""No format holds a third, so it can stand for a decoder's lack of a result."""


def decimal(value: float) -> str:
    """The shortest spelling that reads back as the same Float32."""
    with np.errstate(over="ignore"):
        single = np.float32(value)
    size = abs(value)
    if float(single) != value and value == value:
        return repr(value)
    return (
        np.format_float_positional(single, trim="0")
        if 1e-4 <= size < 1e9 or size == 0
        else str(single)
    )


@lru_cache(maxsize=16)
def compare_encoders(old: Steps, new: Steps, form: Format, *, skip_nans: bool = False) -> Verdict:
    if old.same(new):
        return Verdict("equivalent")
    starts, kinds, a, b = _encoder_kinds(old, new, form)
    sizes = np.diff(starts, append=END)
    differs = (a != b) & ~((kinds == 0) & skip_nans) & is_outcome(fate_of(a))
    only_nan = differs & standard.is_nan(form, a) & standard.is_nan(form, b)
    differs &= ~only_nan
    causes = []
    for kind, name in enumerate(CAUSES):
        mine = differs & (kinds == kind)
        if mine.any():
            was, now = _values(form, a[mine]), _values(form, b[mine])
            error, is_finite = errors(was, now), starts[mine] & ~SIGN < INFINITY
            if is_finite.any():  # An infinity would hide that numbers have the wrong sign too.
                error = np.where(is_finite, error, -1)
            bits = worst_input(starts[mine], (starts + sizes - 1)[mine], error, was)
            causes.append(
                encoder_cause(name, int(sizes[mine].sum()), bits, old.code(bits), new, form)
            )
    return _verdict(causes, int(sizes[only_nan].sum()), "different")


@lru_cache(maxsize=4)
def _encoder_kinds(old: Steps, new: Steps, form: Format) -> tuple[Array, Array, Array, Array]:
    """Return the ranges on which both are constant, each with a cause and with both codes."""
    saturated = min(_saturation(table, form) for table in (old, new))
    edges = np.array([0, 1, form.min_normal_bits, saturated, INFINITY, INFINITY + 1])
    starts = union(old.starts, new.starts, edges, edges + SIGN)
    magnitude, a, b = starts & ~SIGN, old.at(starts), new.at(starts)
    minus_one = np.array([table.code(SIGN + _ONE) for table in (old, new)])
    minus_one = minus_one[is_outcome(fate_of(minus_one))]
    drops_sign = not all(code >= 0 and code & form.sign_bit for code in minus_one)
    if not form.signed:  # There the standard takes the magnitude.
        drops_sign = any(table.code(SIGN + _ONE) != table.code(_ONE) for table in (old, new))
    drops_sign |= any(len(table.between(SIGN, SIGN + INFINITY + 1)) == 1 for table in (old, new))
    are_zeros = (a | b == form.sign_bit) & (form.special != "fnuz")
    tests = [magnitude > INFINITY, (starts >= SIGN) & drops_sign, magnitude == INFINITY]
    tests += [(magnitude == 0) | (are_zeros & (a != b) & form.signed), magnitude >= saturated]
    tests.append(magnitude < form.min_normal_bits)
    return starts, np.select(tests, range(len(tests)), len(tests)), a, b


def _decoder_kinds(codes: Array, a: Array, b: Array, form: Format) -> Array:
    subnormal = codes & form.magnitudes - 1 < 1 << form.mantissa
    tests = [np.isnan(a) | np.isnan(b), (a == -b) & (a != 0), np.isinf(a) | np.isinf(b), a == b]
    return np.select([*tests, subnormal], [0, 1, 2, 3, 5], 6)


def _among(kinds: Array, causes: Collection[str]) -> Array:
    return np.isin(kinds, [kind for kind, cause in enumerate(CAUSES) if cause in causes])


def mixed_encoder(old: Steps, new: Steps, form: Format, causes: Collection[str]) -> Steps:
    """The new codes where they differ for one of these causes, and else the old."""
    starts, kinds, was, now = _encoder_kinds(old, new, form)
    changes = _among(kinds, causes)
    if "nan-bits" in causes:
        changes |= standard.is_nan(form, was) & standard.is_nan(form, now)
    return steps(starts, np.where(changes, now, was))


def changed_codes(old: Array, new: Array, form: Format, causes: Collection[str]) -> Array:
    """Which of a format's codes two decoders read differently for one of these causes."""
    kinds = _decoder_kinds(np.arange(len(new)), old, new, form)
    return np.asarray((unsigned(old) != unsigned(new)) & _among(kinds, causes))


def encoder_cause(name: str, count: int, bits: int, was: int, new: Steps, form: Format) -> Cause:
    now = new.code(bits)
    texts = (decimal(as_float(bits)), _meaning(form, was), _meaning(form, now))
    error = float(errors(*_values(form, np.array([was, now]))))
    codes = (f"{bits:#010x}", code_text(form, was), code_text(form, now))
    return Cause(name, count, *codes, *texts, error=error)


def _values(form: Format, codes: Array) -> Array:
    """Return what some codes mean. What is no code, such as an error, is a NaN."""
    is_code = (codes >= 0) & (codes < 1 << form.bits)
    return np.where(is_code, standard.values(form)[np.where(is_code, codes, 0)], np.nan)


def is_outcome(fates: Array) -> Array:
    """Where it is known what the code does, be that to raise or to be undefined."""
    return np.asarray((fates != Fate.OPEN) & (fates != Fate.SKIPPED))


def _saturation(table: Steps, form: Format) -> int:
    """Where overflow starts: at the value of the code that the largest finite inputs take."""
    last = table.find(np.array([INFINITY - 1]))[0]
    value = standard.values(form)[table.codes[last] % (1 << form.bits)]
    return max(
        int(table.starts[last]), int(abs(value).view(np.uint32)) if np.isfinite(value) else 0
    )


def compare_decoders(
    codes: Array, old: Interval, new: Interval, form: Format, fates: Array | None = None
) -> Verdict:
    """The results are given for the listed codes, and so are the old fates."""
    fates = np.zeros(len(codes), int) if fates is None else fates
    with np.errstate(invalid="ignore"):
        a, b = np.where(fates, NO_RESULT, old.lo), new.lo.astype(old.lo.dtype)
    both_nan = np.isnan(a) & np.isnan(b)
    same_bits = unsigned(a) == unsigned(b)
    pinned = (unsigned(a) == unsigned(old.hi)) & (unsigned(new.lo) == unsigned(new.hi))
    differs = ~same_bits & ~both_nan & is_outcome(fates)
    causes = []
    if differs.any():
        kinds = _decoder_kinds(codes, a, b, form)
        for kind, name in enumerate(CAUSES):
            mine = np.flatnonzero(differs & (kinds == kind))
            if len(mine):
                error = errors(np.where(fates[mine], np.nan, a[mine]), b[mine])
                if name == "sign" and (is_finite := np.isfinite(b[mine])).any():
                    error = error * is_finite  # An infinity would hide that numbers are wrong too.
                plainest = form.one + form.sign_bit * (name == "sign")
                at = mine[worst_code(codes[mine], error, 0 if name == "subnormals" else plainest)]
                code = code_text(form, int(codes[at]))
                was, now = (_float_bits(side[at : at + 1]) for side in (a, b))
                fate = _FATES.get(fates[at])
                was, texts = (
                    fate or was,
                    (code, fate or decimal(float(a[at])), decimal(float(b[at]))),
                )
                causes.append(
                    Cause(name, len(mine), code, was, now, *texts, error=float(error.max()))
                )
    return _verdict(causes, int((both_nan & ~(same_bits & pinned)).sum()), "equivalent")


def _verdict(
    causes: list[Cause], nan_only: int, with_nans: Literal["equivalent", "different"]
) -> Verdict:
    word = "different" if causes else with_nans if nan_only else "equivalent"
    ranked = tuple(sorted(causes, key=lambda cause: -cause.count))
    return Verdict(word, sum(cause.count for cause in causes), nan_only, ranked)


def confined(verdict: Verdict, causes: Collection[str], *, encodes: bool) -> Verdict:
    """What is left of a verdict if only these causes count."""
    own = [each for each in verdict.causes if each.cause in causes]
    nan_only = verdict.nan_only * ("nan" in causes)
    return _verdict(own, nan_only, "different" if encodes else "equivalent")


def _float_bits(value: Array) -> str:
    shown = np.full_like(value, np.nan) if np.isnan(value[0]) else value
    return f"{int(unsigned(shown)[0]):#0{2 + 2 * value.itemsize}x}"


def code_text(form: Format, code: int) -> str:
    return _FATES.get(int(fate_of(np.array(code)))) or f"{code:#0{6 if form.bits > 8 else 4}x}"


def _meaning(form: Format, code: int) -> str:
    if 0 <= code < 1 << form.bits:
        return decimal(float(standard.values(form)[code]))
    return _FATES.get(int(fate_of(np.array(code))), "no value")


def unknown(why: Undecidable) -> Verdict:
    return Verdict("unknown", construct=why.construct, path=why.place.path, line=why.place.line)
