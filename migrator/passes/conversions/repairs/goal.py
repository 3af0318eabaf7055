"""What a repaired conversion has to give: on a few inputs for a quick test, and on all."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from migrator.passes.conversions.scales import same_bits
from migrator.prover import samples, tabulate, witnesses
from migrator.prover.analysis import Behaviour
from migrator.prover.conventions import with_any_nan
from migrator.prover.domains import standard
from migrator.prover.domains.interval import Array, Interval, unsigned
from migrator.prover.domains.steps import END, INFINITY, SIGN, Steps, as_float, union
from migrator.prover.ir import Fate, Undecidable
from migrator.targets.model import Codec

_MOST_INPUTS = 600
_MOST_FAULTS = 48
_MOST_HINTS = 16
_MOST_GAPS = 2


class Gap(NamedTuple):
    """The bits of the first and the last Float32 that should give a code, which none gives."""

    first: int
    last: int


@dataclass(frozen=True)
class Goal:
    old: Codec
    wanted: Behaviour
    takes_any_nan: bool

    @cached_property
    def _faulty(self) -> tuple[Array, Array]:
        """The first and the last input of each range on which an encoder has to change."""
        assert isinstance(self.wanted, Steps)
        was = self.old.analysis.surveyed().table
        wanted = self._as_it_suits(was)
        starts = union(was.starts, wanted.starts)
        differs = was.at(starts) != wanted.at(starts)
        return starts[differs], np.append(starts[1:], END)[differs] - 1

    def _as_it_suits(self, table: Steps) -> Steps:
        assert isinstance(self.wanted, Steps)
        return (
            with_any_nan(self.old.form, self.wanted, table) if self.takes_any_nan else self.wanted
        )

    @cached_property
    def inputs(self) -> Array:
        form = self.old.form
        if isinstance(self.wanted, Steps):
            usual = _thinned(witnesses.telling_inputs(form), _MOST_INPUTS)
            first, last = (_thinned(side, _MOST_FAULTS) for side in self._faulty)
            ends = (first, last, (first - 1) % END, (last + 1) % END)
            return union(usual, *ends, np.array([0, SIGN, INFINITY, SIGN + INFINITY, 0x7FC00000]))
        every = np.arange(len(self.wanted.lo))
        faulty = _thinned(every[self._misses(self.old, every)], _MOST_FAULTS)
        return union(samples.codes_tried(form), faulty, every[:8], every[-8:])

    def misses(self, code: Codec) -> Array:
        """Return on which of the `inputs` some code does not give what is wanted."""
        return self._misses(code, self.inputs)

    def mends_any(self, code: Codec, missed: Array) -> bool:
        """Try only the inputs that were missed. They are few, and often leave a loop at once."""
        return not self._misses(code, self.inputs[missed]).all()

    def _misses(self, code: Codec, inputs: Array) -> Array:
        program, form = code.past_its_scale.program, code.form
        given = tabulate.inputs_between(program, inputs, inputs).lo if code.encodes else inputs
        run = tabulate.run_on(program, code.machine, given, rough=True)
        if isinstance(self.wanted, Steps):
            got, wanted = tabulate.codes_of(run.value.lo, form), self.wanted.at(inputs)
            are_nans = standard.is_nan(form, got) & standard.is_nan(form, wanted)
            is_right = (got == wanted) | (are_nans & self.takes_any_nan)
        else:
            is_right = same_bits(run.value.lo, self.wanted.lo[inputs])
        return np.asarray(~is_right | (run.fates != Fate.RESULT))

    def are_too_large(self, missed: Array) -> bool:
        """Return whether all the inputs that an encoder misses lie above the largest value."""
        largest = unsigned(standard.values(self.old.form))[self.old.form.largest]
        sizes = self.inputs[missed] & ~SIGN
        return self.old.encodes and bool(((largest < sizes) & (sizes <= INFINITY)).all())

    def are_nans(self, missed: Array) -> bool:
        """Return whether all the inputs that are missed should give a NaN."""
        inputs = self.inputs[missed]
        if isinstance(self.wanted, Steps):
            return bool((inputs & ~SIGN > INFINITY).all())
        return bool(np.isnan(self.wanted.lo[inputs]).all())

    def is_met_by(self, code: Codec) -> bool:
        """Prove some code on all inputs."""
        behaviour = code.past_its_scale.analysis.behaviour
        if isinstance(behaviour, Undecidable):
            return False
        if isinstance(behaviour, Steps):
            return behaviour.same(self._as_it_suits(behaviour))
        verdict = code.analysis.against_behaviour(self.wanted)
        return verdict.equivalent and (self.takes_any_nan or not verdict.nan_only)

    @property
    def gaps(self) -> list[Gap]:
        """Return where an encoder skips a code, if it skips few."""
        assert isinstance(self.wanted, Steps)
        was = self.old.analysis.surveyed().table
        starts = self.wanted.starts[self.wanted.starts < INFINITY]
        is_skipped = ~np.isin(self.wanted.at(starts), was.at(was.starts[was.starts < INFINITY]))
        lasts = np.append(starts[1:], INFINITY) - 1
        is_skipped[0] = False  # No rung lies below that of zero.
        found = list(map(Gap, starts[is_skipped].tolist(), lasts[is_skipped].tolist()))
        return found if len(found) <= _MOST_GAPS else []

    @cached_property
    def hints(self) -> dict[float, list[float]]:
        """Map each number that may be the slip to what would then be right."""
        pairs = self._encoder_hints() if self.old.encodes else self._decoder_hints()
        found: dict[float, list[float]] = defaultdict(list)
        for wrong, right in dict.fromkeys(pairs):
            found[wrong].append(right)
        return found

    def _encoder_hints(self) -> list[tuple[float, float]]:
        """A bound may stand at the wrong end of the faulty inputs, or the wrong code be given."""
        assert isinstance(self.wanted, Steps)
        form, pairs = self.old.form, list[tuple[float, float]]()
        was = self.old.analysis.surveyed().table
        starts, lasts = (side[self._faulty[0] < SIGN] for side in self._faulty)
        sizes = standard.values(form)
        for start in starts[:_MOST_HINTS].tolist():
            wrong, right = (table.code(start) % form.magnitudes for table in (was, self.wanted))
            pairs += [
                (wrong, right),
                (sizes[wrong], sizes[right]),
                (sizes[wrong], sizes[form.largest]),
            ]
        is_first = np.append(True, starts[1:] != lasts[:-1] + 1)[: len(starts)]
        runs = zip(starts[is_first].tolist(), lasts[np.roll(is_first, -1)].tolist(), strict=True)
        for start, last in list(runs)[:_MOST_HINTS]:
            if start < max(
                form.min_normal_bits, 1 << 23
            ):  # A test for zero may have to take all below.
                pairs.append((0, as_float(last + 1)))
            if self.wanted.code(last + 1) == form.largest:  # It saturates too soon.
                pairs.append((as_float(start), sizes[form.largest]))
            for ends in product((max(start - 1, 0), start), (last, last + 1)):
                for wrong, right in (ends, ends[::-1]):
                    if right & 0xFF == 0:  # A bound is a round number.
                        pairs += [(wrong, right), (wrong >> 23, right >> 23)]
                        pairs.append((as_float(wrong), as_float(right)))
        return [(float(wrong), float(right)) for wrong, right in pairs]

    def _decoder_hints(self) -> list[tuple[float, float]]:
        """A table may hold the wrong value, or a test name the wrong code."""
        assert isinstance(self.wanted, Interval)
        codes = self.inputs[self.misses(self.old)][:_MOST_HINTS]
        got = tabulate.run_on(self.old.program, self.old.machine, codes).value.lo
        wanted = self.wanted.lo[codes].astype(np.float32)
        words = (unsigned(side.astype(np.float32)) & ~np.uint32(SIGN) for side in (got, wanted))
        pairs = [*zip(np.abs(got).tolist(), np.abs(wanted).tolist(), strict=True)]
        pairs += [pair for pair in zip(*(side.tolist() for side in words), strict=True) if pair[0]]
        few = codes.tolist() if len(codes) <= 4 else []
        return pairs + [(a, b) for a in few for b in few]


def _thinned(items: Array, most: int) -> Array:
    return items if len(items) <= most else np.append(items[:: len(items) // most + 1], items[-1])
