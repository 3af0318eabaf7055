"""What a block's scale does to its largest element, over every such maximum.

The programs take the maximum. One gives its quotient by the scale, and one what is then encoded.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from migrator.catalog.formats import FORMATS, Format
from migrator.catalog.machines import Machine
from migrator.prover import ir
from migrator.prover.domains import standard
from migrator.prover.domains.interval import Array, Interval
from migrator.prover.evaluate import Evaluator
from migrator.prover.ir import Fate, Undecidable
from migrator.prover.memo import kept

_E4M3, _E8M0 = FORMATS["float8_e4m3fn"], FORMATS["float8_e8m0fnu"]
_BINADE, _PARTS = 1 << 23, 16
_PRECISION = 1.0005
"""How far the proven worst quotient may lie above its witness."""
_SAMPLING = 0.98
"""How far the least of all quotients may lie below the least of a sample."""
_MOST_LANES = 1_200_000
_USUAL = 10
"""Scales within so many binades of 1 are ordinary."""
_LARGEST_EXPONENT = 15
"""Of any format of elements. A code that is off by more has a bias of its own."""
_LARGE = (1e3, 1e4, 6e4)
"""Maxima that even a Float16 holds."""
_TINY = np.array([1e-38, 1e-39])
"""Maxima whose scales lie below the least of E8M0."""


class Storage(NamedTuple):
    """How the scale that is stored differs from the one that the elements are divided by."""

    rounded_to: str | None = None
    power: int = 0
    """The power of two by which an E8M0 code is always off."""
    wraps_at: float | None = None
    """A small maximum that gets the E8M0 code of a huge one."""


def _power(rounding: Callable[[Array], Array]) -> Callable[[Array], Array]:
    return lambda x: 2.0 ** rounding(np.log2(x))


def _on_grid(form: Format, rounding: str) -> Callable[[Array], Array]:
    def rounded(x: Array) -> Array:
        bits = x.astype(np.float32).view(np.uint32)
        codes = (
            np.searchsorted(standard.thresholds(form, rounding, form.largest), bits, "right") - 1
        )
        return np.asarray(standard.values(form)[codes], np.float64)

    return rounded


class Rule(NamedTuple):
    name: str
    scale: Callable[[Array, Format], Array]
    is_standard: bool = False


def top(form: Format) -> float:
    return float(standard.values(form)[form.largest])


def _of_quotient(
    name: str, rounded: Callable[[Array], Array], *, is_standard: bool = False
) -> Rule:
    return Rule(
        f"the maximum divided by the format's largest value, {name}",
        lambda a, form: rounded(a / top(form)),
        is_standard,
    )


def _of_exponent(
    name: str, rounded: Callable[[Array, Format], Array], *, is_standard: bool = False
) -> Rule:
    return Rule(name, lambda a, form: rounded(a, form) / _DOWN(np.array(top(form))), is_standard)


_DOWN, _UP = _power(np.floor), _power(np.ceil)
OCP = _of_exponent(
    "the OCP rule, from the maximum's exponent", lambda a, _: _DOWN(a), is_standard=True
)
ROUND_UP = _of_quotient("rounded up to a power of two", _UP)
RULES = [
    OCP,
    ROUND_UP,
    _of_exponent(
        "the OCP rule, on the maximum rounded to the format's precision",
        lambda a, form: _DOWN(a + _DOWN(a) * 2.0 ** -(form.mantissa + 1)),
        is_standard=True,
    ),
    _of_exponent("the maximum's exponent, rounded up", lambda a, _: _UP(a)),
    _of_quotient("with its log2 rounded to the nearest integer", _power(np.round)),
    _of_quotient("rounded to the nearest power of two", lambda x: _DOWN(x * 4 / 3)),
    _of_quotient("rounded down to a power of two", _DOWN),
    _of_quotient("rounded to the nearest E4M3", _on_grid(_E4M3, "even"), is_standard=True),
    _of_quotient("truncated to E4M3", _on_grid(_E4M3, "down")),
    _of_quotient("rounded up to E4M3", _on_grid(_E4M3, "up")),
    _of_quotient("not rounded", lambda x: x),
]


def errors(quotients: Array, form: Format, limit: float = np.inf) -> Array:
    """The share by which a value comes back off, when its quotient is rounded as is standard."""
    with np.errstate(all="ignore"):
        return np.asarray(
            np.abs(_on_grid(form, "even")(np.minimum(quotients, limit)) / quotients - 1)
        )


class Clipping(NamedTuple):
    loss: float
    """The largest share of the maximum that is lost, among ordinary scales."""
    witness: float
    """A maximum that loses about that much."""
    is_proven: bool


@dataclass(frozen=True, eq=False)
class Scaling:
    quotient: ir.Program
    encoded: ir.Program
    code: ir.Program | None
    form: Format
    machine: Machine
    is_code_final: bool = True
    """False where later code may still change an element's code."""

    def _run(self, program: ir.Program, low: Array, high: Array) -> tuple[Interval, Array]:
        try:
            ran = Evaluator(program, self.machine).run(Interval(low, high))
        except Undecidable:
            return Interval(low * np.nan, low * np.nan), np.full(len(low), Fate.OPEN)
        return ran.value, ran.fates

    def at(self, maxima: Array | list[float], program: ir.Program | None = None) -> Array:
        """The quotients, or another program's results. NaN where there is none."""
        given = np.asarray(maxima, np.float32)
        value, fates = self._run(program or self.quotient, given, given)
        return np.where(fates == Fate.RESULT, value.lo.astype(np.float64), np.nan)

    def _meanings(
        self, coder: ir.Program | None, form: Format, maxima: Array
    ) -> tuple[Array, Array]:
        """Return the values of the codes that a program gives, and where those are known."""
        codes = self.at(maxima, coder) if coder else np.full(len(maxima), np.nan)
        at = np.nan_to_num(codes).astype(np.int64) % (1 << form.bits)
        return standard.values(form)[at], np.isfinite(codes)

    def _stored(self, maxima: Array) -> tuple[Array, Array]:
        return self._meanings(self.code, self.form, maxima)

    def round_trip(self, maximum: float) -> float | None:
        """Return what comes back for a maximum that is too large. None if the scale is as 0."""
        quotient = abs(float(self.at([maximum])[0]))
        (stored,), (is_known,) = self._stored(np.array([maximum]))
        if self.is_code_final and is_known and not np.isfinite(stored):
            return float(stored)
        return maximum * self.limit / quotient if np.isfinite(quotient) else None

    @cached_property
    def overflow(self) -> float | None:
        """An ordinary maximum that is encoded as a NaN or an infinity."""
        if not self.is_code_final:
            return None
        tried = np.append(self.clipping.witness, self._samples)
        stored, is_known = self._stored(tried)
        return next(iter(tried[is_known & ~np.isfinite(stored)].tolist()), None)

    @cached_property
    def is_quantiser(self) -> bool:
        """Whether the scale follows the maximum."""
        # A scale that is far too small is among E4M3's subnormals at the first of these.
        for size in (top(self.form), 64 * top(self.form)):
            first, *others = np.abs(self.at(size * np.array([1.3, 5.2, 1.3 / 4])))
            if first > min(1, top(self.form) / 64) and np.allclose(others, first, rtol=1e-4):
                return True
        return False

    @property
    def is_inverted(self) -> bool:
        """Whether an element is multiplied by a scale that grows with the maximum."""
        small, large = np.abs(self.at(top(self.form) * np.array([1.3, 5.2])))
        return bool(small > 0 and np.isclose(large, 16 * small, rtol=1e-4))

    def _against_used(self, stored: ir.Program, form: Format) -> Array:
        """Return what a stored byte means in a format, over the scale that the elements get."""
        maxima = self._samples[:64]
        meant, is_known = self._meanings(stored, form, maxima)
        with np.errstate(all="ignore"):
            return np.where(is_known, meant * np.abs(self.at(maxima)) / maxima, np.nan)

    def storage(self, stored: ir.Program) -> Storage:
        """Tell how a stored byte differs from the scale, if it is that scale's code at all."""
        for form in (_E8M0, _E4M3):
            ratios = self._against_used(stored, form)
            if not np.allclose(ratios, ratios[0], rtol=1e-4, atol=0):
                if ((ratios >= 0.5) & (ratios <= 2)).all():
                    return Storage(rounded_to=form.dtype)
            elif form.is_scale and np.isclose(ratios[0], 1):
                wraps = self.at(_TINY, stored) > form.bias + _LARGEST_EXPONENT
                return Storage(wraps_at=next(iter(_TINY[wraps].tolist()), None))
            elif form.is_scale and ratios[0] > 0:
                power = np.log2(ratios[0])
                if abs(power - round(power)) < 1e-4 and abs(power) <= _LARGEST_EXPONENT:
                    return Storage(power=round(power))
        return Storage()

    @cached_property
    def misses_negatives(self) -> bool:
        """Whether a negative element does not count for the scale, and so is cut off."""
        positive, negative = np.abs(self.at([3, -3]))
        return bool(negative > 2 * max(positive, self.limit))

    @cached_property
    def _samples(self) -> Array:
        """Maxima for which even an E4M3 scale is normal."""
        return top(self.form) * 2 ** np.random.default_rng(0).uniform(-5, 7, 4096).astype(
            np.float32
        )

    @cached_property
    def _quotients(self) -> Array:
        return self.at(self._samples)

    @property
    def fingerprint(self) -> bytes:
        return self.at(np.append(self._samples[:64], 0), self.encoded).tobytes()

    def has_rule_of(self, other: "Scaling") -> bool:
        return np.array_equal(self._quotients, other._quotients, equal_nan=True)

    @cached_property
    def rule(self) -> Rule | None:
        maxima = self._samples.astype(np.float32).astype(np.float64)
        quotients = np.abs(self._quotients)
        scales = maxima / np.where(quotients == 0, np.nan, quotients)
        fits = (
            e
            for e in RULES
            if np.isclose(scales, e.scale(maxima, self.form), 1e-4, 0).mean() > 0.99
        )
        if np.allclose(quotients, quotients[0], 1e-4, 0):
            divisor = float(f"{quotients[0]:.5g}")
            return next(fits, Rule(f"the maximum divided by {divisor:g}", lambda a, _: a / divisor))
        return next(fits, None)

    @property
    def has_e4m3_scale(self) -> bool:
        return self.rule is not None and self.rule.name.endswith("E4M3")

    @property
    def largest(self) -> float:
        return top(self.form)

    @property
    def reach(self) -> float:
        """The largest value that an element is encoded from."""
        return min(self.limit, float(np.nanmax(np.abs(self._quotients))))

    @property
    def has_narrow_range(self) -> bool:
        """Whether maxima that a model can hold, large or small, lose more than ordinary ones."""
        usual = self.limit / (1 - self.clipping.loss)
        small = np.abs(self.at(self._samples / 4096))
        return bool(self.past_its_scale or (small > usual * 1.01).any())

    @cached_property
    def past_its_scale(self) -> float | None:
        """A maximum that a model can hold, and that is lost because the scale stops growing."""
        usual = self.limit / (1 - self.clipping.loss)
        return next((size for size in _LARGE if abs(self.at([size])[0]) > 2 * usual), None)

    @cached_property
    def limit(self) -> float:
        """The largest quotient that gets through: the format's, or a lower clamp."""
        quotients, encoded = (
            np.abs(self._quotients),
            np.abs(self.at(self._samples, self.encoded)),
        )
        cut = encoded[encoded < quotients * 0.999]
        return min(top(self.form), float(cut.max())) if len(cut) else top(self.form)

    @kept
    def _worst(self, binades: range) -> Sequence[Array]:
        """For each binade of maxima: the largest quotient, a witness, and whether it is proven."""
        size = _BINADE // _PARTS
        starts = np.arange(binades.start * _BINADE, binades.stop * _BINADE, size)
        best, witness, is_open = np.zeros(255), np.zeros(255, np.int64), np.zeros(255, bool)
        while len(starts):
            low, high = (e.astype(np.uint32).view(np.float32) for e in (starts, starts + size - 1))
            homes, reached = starts // _BINADE, np.nan_to_num(np.abs(self.at(high)), posinf=1e300)
            order = np.argsort(reached, kind="stable")
            better = order[reached[order] > best[homes[order]]]
            best[homes[better]], witness[homes[better]] = reached[better], starts[better] + size - 1
            value, fates = self._run(self.quotient, low, high)
            most = np.maximum(np.abs(value.lo), np.abs(value.hi))
            is_bounded = (fates == Fate.RESULT) & ~(
                most > np.maximum(best[homes], self.limit) * _PRECISION
            )
            starts = starts[~is_bounded & np.isin(fates, (Fate.RESULT, Fate.UNSURE))]
            is_open[homes[fates == Fate.OPEN]] = True
            parts = min(_PARTS, size)
            if parts == 1 or len(starts) * parts > _MOST_LANES:
                is_open[starts // _BINADE] = True
                break
            size //= parts
            starts = (starts[:, None] + np.arange(parts) * size).ravel()
        return best, witness.astype(np.uint32).view(np.float32), ~is_open

    @cached_property
    def clipping(self) -> Clipping:
        middle = 127 + int(np.log2(top(self.form)))
        is_coarse = np.isclose(self.at(self._samples / 1024), self._quotients).mean() < 0.5
        usual = middle + (np.arange(-5, 7) if is_coarse else np.arange(-_USUAL, _USUAL))
        best, witnesses, is_proven = self._worst(range(usual[0], usual[-1] + 1))
        # Where the scale stops growing, it is the range that has run out.
        beyond = usual[(usual > middle) & (best[usual] > 2 * max(best[middle], self.limit))]
        usual = usual[usual < max(min(beyond, default=256) - 1, middle + 1)]
        worst = max(
            usual, key=lambda each: (round(best[each] / best[usual].max(), 3), -abs(each - middle))
        )
        loss = max(1 - self.limit / best[worst], 0) if best[worst] else 0
        witness = self._plain(float(witnesses[worst]), best[worst])
        return Clipping(loss, witness, bool(is_proven[usual].all()))

    @property
    def span(self) -> tuple[float, float]:
        """The maxima that lose no more than ordinary ones, and whose scale still follows them."""
        best = self._worst(range(1, 255))[0]
        clips_more = best * (1 - self.clipping.loss) > self.limit * _PRECISION**2
        tried = (np.arange(255 * _PARTS) * (_BINADE // _PARTS)).astype(np.uint32).view(np.float32)
        least = np.abs(self.at(tried)).reshape(255, _PARTS).min(1)
        follows = least >= np.nanmin(np.abs(self._quotients)) * _SAMPLING
        is_worse = np.flatnonzero(clips_more | ~follows)
        middle = 127 + np.log2(top(self.form))
        low, high = max([0, *is_worse[is_worse < middle]]), min([255, *is_worse[is_worse > middle]])
        return 2.0 ** (int(low) - 126), 2.0 ** (int(high) - 127)

    def _plain(self, maximum: float, quotient: float) -> float:
        """A number of few digits that does nearly as badly."""
        units = 10.0 ** (np.floor(np.log10(maximum or 1)) - np.arange(1, 6))
        tried = np.round(np.floor(maximum / units) * units, 12)
        return float(next(iter(tried[np.abs(self.at(tried)) > quotient * 0.997]), maximum))

    @cached_property
    def worst_error(self) -> float:
        """On the maximum, by clipping or by rounding."""
        return max(self.clipping.loss, self.error_by(None))

    rivals = (OCP, ROUND_UP)

    def errors_by(self, rule: Rule | None, maxima: Array) -> Array:
        """On each maximum, with another rule's scale or with its own."""
        if rule:
            return errors(maxima / rule.scale(maxima, self.form), self.form)
        quotients = np.abs(self.at(maxima))
        return errors(quotients, self.form, self.limit)

    def error_by(self, rule: Rule | None) -> float:
        maxima = top(self.form) * np.linspace(1, 2, 1 << 14)[:-1] if rule else self._samples
        return float(np.nanmax(self.errors_by(rule, maxima)))

    @cached_property
    def flushes_below(self) -> float | None:
        """The maximum below which a whole block can come back as zeros."""
        maxima = top(self.form) * 2 ** -np.arange(0, 126 + np.log2(top(self.form)), 1 / 64)
        given = maxima.astype(np.float32)
        value, fates = self._run(self.quotient, given, given)
        sizes, least = np.abs(value.lo), float(standard.values(self.form)[1])
        is_lost = (fates == Fate.SKIPPED) | (
            (fates == Fate.RESULT) & ((sizes <= least / 2) | np.isinf(sizes))
        )
        return float(maxima[is_lost.argmax()]) if is_lost.any() else None

    @cached_property
    def at_zero(self) -> str | None:
        """What goes wrong with a block of zeros, if anything is sure to."""
        zero = np.zeros(1, np.float32)
        value, (fate,) = self._run(self.encoded, zero, zero)
        if fate == Fate.UNDEFINED:
            return "its scale is undefined"
        if fate != Fate.RESULT or (value.lo[0] == 0 or value.hi[0] == 0):
            return None
        if not np.isnan(self.at(zero)[0]) and np.isfinite(value.lo[0]):
            return None
        (stored,), (is_known,) = self._stored(zero)
        meant = stored if is_known else value.lo[0]
        return (
            None
            if meant == 0
            else f"it divides by zero, and encodes {'a NaN' if meant != meant else f'{meant:g}'}"
        )
