"""What a program computes as a conversion of some format, and how it compares with another."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np

from migrator.catalog.formats import Format
from migrator.catalog.machines import Machine
from migrator.prover import conventions, ir, stochastic, tabulate, witnesses
from migrator.prover.domains import floats, standard
from migrator.prover.domains.interval import Array, Interval, select, unsigned
from migrator.prover.domains.steps import END, INFINITY, SIGN, Steps, as_float, steps
from migrator.prover.evaluate import first_alike
from migrator.prover.ir import Fate, Undecidable
from migrator.prover.masks import bits_used
from migrator.prover.verdicts import (
    NO_RESULT,
    changed_codes,
    code_text,
    compare_decoders,
    compare_encoders,
    decimal,
    mixed_encoder,
    unknown,
)
from migrator.records import Verdict

Behaviour = Steps | Interval
"""An encoder's step table, or a decoder's result for each value of its storage."""
_SCALES = np.array([0.3, 0.45, 2.4, 3.6], np.float32)
"""Inputs that tell the roundings of a power-of-two scale apart."""


@dataclass(frozen=True, eq=False)
class Analysis:
    """Those of equal programs are equal, and share each result that names no place."""

    program: ir.Program
    form: Format
    machine: Machine
    reachable: Array
    """The codes that count against the native cast."""
    power: int = 0
    """A decoder is held against the standard's values times 2 to this power."""

    def __hash__(self) -> int:
        return hash((self.program, self.form, self.machine, self.power))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Analysis)
            and (self.form, self.machine, self.power) == (other.form, other.machine, other.power)
            and self.program == other.program
            and np.array_equal(self.reachable, other.reachable)
        )

    @property
    def behaviour(self) -> Behaviour | Undecidable:
        """What it gives for every input that its type allows, where each has a firm result."""
        if self._obstacle:
            return self._obstacle
        return self.surveyed().table if self.program.encodes else self._decoded().value

    @property
    def where_known(self) -> Behaviour:
        """Its results, with one that no format has wherever there is none."""
        if self.program.encodes:
            return self.surveyed().table
        run = self._decoded()
        return run.value.each(lambda side: np.where(run.fates, NO_RESULT, side).astype(side.dtype))

    @cached_property
    def _obstacle(self) -> Undecidable | None:
        program = self.program
        if program.noise is not None:
            return Undecidable("a result that depends on noise", program.place)
        if program.encodes:
            return tabulate.why_flawed(program, self.machine, self.surveyed())
        stuck = self._decoded().stuck
        if not stuck and ir.width(program.input) > 16 and bits_used(program) >> self.form.bits:
            why = "a code in a wide integer, with no mask that can be proven"
            return Undecidable(why, program.place)
        return stuck

    def surveyed(self) -> tabulate.Survey:
        return tabulate.survey(self.program, self.form, first_alike(self.program, self.machine))

    def _decoded(self) -> tabulate.Run:
        count = len(tabulate.storage_codes(self.program, self.form))
        return tabulate.decoder_run(self.program, self.machine, count)

    @cached_property
    def against_native(self) -> Verdict:
        verdict, doubtful = _decided(self)
        if self.program.noise is not None:
            noisy = stochastic.judge(self.program, self.form, self.machine)
            verdict = replace(verdict, verdict="different", stochastic=noisy)
        elif doubtful is not None and verdict.verdict != "different":
            return unknown(self._why_open(doubtful))
        elif doubtful is not None:
            why, is_code = unknown(self._why_open(doubtful)), not self.program.encodes
            shown = code_text(self.form, doubtful) if is_code else decimal(as_float(doubtful))
            place = {"construct": why.construct, "path": why.path, "line": why.line}
            verdict = replace(verdict, undecided=shown, **place)  # type: ignore[arg-type]
        # Float64 inputs are counted in classes of many.
        is_whole = doubtful is None and (verdict.equivalent or self.program.input != "float64")
        return self._located(verdict if is_whole else replace(verdict, exact=False))

    @cached_property
    def _witnessed(self) -> tuple[Steps, int | None]:
        """An encoder's table as far as it is known, and an input that the proof left open."""
        program = self.program
        nothing = steps([0], [int(tabulate.fate_code(Fate.OPEN))])
        table = self.surveyed().table if program.noise is None else nothing
        is_open = tabulate.fate_of(table.codes) == Fate.OPEN
        starts, ends = table.starts[is_open], np.append(table.starts[1:], END)[is_open]
        is_nan = starts & ~SIGN > INFINITY
        # A NaN is named only if no number is open. A range of NaNs may run on into -0.0.
        left = np.where(is_nan, SIGN, starts)[~is_nan | (ends > (starts & SIGN) + SIGN)]
        if not len(left) and self.form.special != "none":  # Else NaNs are not judged.
            left = starts
        if not len(left):
            return table, None
        return witnesses.with_witnesses(program, self.form, self.machine, table), int(left[0])

    def _encoder_verdict(self) -> tuple[Verdict, int | None]:
        (table, doubtful), form = self._witnessed, self.form
        native = standard.table(form, self.machine)
        return compare_encoders(table, native, form, skip_nans=form.special == "none"), doubtful

    def nearest_rule(self, *, of_block: bool) -> tuple[str, Verdict] | None:
        """Return the published rule that an encoder follows, or is nearer to than the cast."""
        native = self.against_native
        if (
            not self.program.encodes
            or native.stochastic
            or (native.construct and not native.causes)
        ):
            return None
        nearest = _nearest_rule(self, of_block=of_block)
        if nearest is None or (nearest[1].causes and not _explains(nearest[1], native)):
            return None
        name, verdict = nearest
        if native.undecided:
            word: Literal["different", "unknown"] = "different" if verdict.causes else "unknown"
            verdict = replace(
                native, verdict=word, differing=verdict.differing, causes=verdict.causes
            )
        return name, self._located(replace(verdict, exact=verdict.equivalent or native.exact))

    def _decoder_verdict(self) -> tuple[Verdict, int | None]:
        run, codes = self._decoded(), self.reachable
        native = standard.decoded(self.form)
        if self.power:
            with np.errstate(all="ignore"):
                native = native.each(lambda side: np.ldexp(side, self.power))
        mine, theirs = (each.each(lambda side: side[codes]) for each in (run.value, native))
        left = codes[run.fates[codes] == Fate.OPEN]
        verdict = compare_decoders(codes, mine, theirs, self.form, run.fates[codes])
        return verdict, int(left[0]) if len(left) else None

    def _why_open(self, bits: int) -> Undecidable:
        program, machine = self.program, self.machine
        if program.encodes:
            found = self.surveyed()
            is_limit = found.limit and found.flaw is None
            why = tabulate.why_flawed(
                program, machine, found if is_limit else found._replace(flaw=bits)
            )
        else:
            why = tabulate.run_on(program, machine, np.array([bits])).stuck or self._obstacle
        assert why
        return why

    def _located(self, verdict: Verdict) -> Verdict:
        causes = (
            witnesses.traced(self.program, self.form, self.machine, c) for c in verdict.causes
        )
        return replace(verdict, causes=tuple(cause for cause, _ in causes))

    def against(self, other: "Analysis", *, reachable_only: bool = False) -> Verdict:
        new = self._obstacle or other.behaviour
        if isinstance(new, Undecidable):
            return unknown(new)
        return self.against_behaviour(new, reachable_only=reachable_only)

    def against_behaviour(self, new: Behaviour, *, reachable_only: bool = False) -> Verdict:
        old = self.behaviour
        if isinstance(old, Undecidable):
            return unknown(old)
        if isinstance(old, Steps) or isinstance(new, Steps):
            assert isinstance(old, Steps) and isinstance(new, Steps)
            return self._located(compare_encoders(old, new, self.form))
        codes = self.reachable if reachable_only else np.arange(max(len(old.lo), len(new.lo)))
        # A narrower table belongs to a decoder that ignores the high bits.
        a, b = (each.each(lambda side: side[codes % len(side)]) for each in (old, new))
        return self._located(compare_decoders(codes, a, b, self.form))

    def accepting(self, causes: Collection[str], machine: Machine) -> Behaviour | None:
        """The standard's results for these causes and its own for the rest, if all are known."""
        if not causes or (self._obstacle and not self._only_fails):
            return None if isinstance(self.behaviour, Undecidable) else self.behaviour
        return _mixed(self, frozenset(causes), machine)

    def _accepting(self, causes: Collection[str], machine: Machine) -> Behaviour | None:
        form = self.form
        if self.program.encodes:
            causes = set(causes) - ({"nan"} if form.special == "none" else set())
            table = mixed_encoder(
                self.surveyed().table, standard.table(form, machine), form, causes
            )
            return None if tabulate.fate_of(table.codes).any() else table
        run, count = self._decoded(), 1 << form.bits
        with np.errstate(invalid="ignore"):
            new = standard.decoded(form).each(lambda side: side.astype(run.value.lo.dtype))
            old = np.where(run.fates, NO_RESULT, run.value.lo)
        # A raw value with high bits follows its code if it did so before, but for a wrong sign.
        codes = np.arange(len(old)) % count
        new, sizes = new.each(lambda side: side[codes]), unsigned(np.abs(old))
        changed = changed_codes(old, new.lo, form, causes)
        changed &= np.isin(codes, self.reachable) & (sizes == sizes[codes])
        if "sign" not in causes or not changed[:count][form.sign_bit + form.one]:
            changed &= unsigned(old) == unsigned(old[codes])
        wanted = select(changed, new, run.value)
        if "nan-bits" in causes:
            wanted = select(np.isnan(wanted.lo), floats.any_nan(old.dtype.name), wanted)
        return None if run.fates[~changed].any() else wanted

    @property
    def _only_fails(self) -> bool:
        """Whether all that stands in the way of a proof is inputs that raise or are undefined."""
        program, known = self.program, (Fate.RESULT, Fate.RAISES, Fate.UNDEFINED)
        if program.noise is not None or self.program.casts:
            return False
        if program.encodes:
            return bool(np.isin(tabulate.fate_of(self.surveyed().table.codes), known).all())
        is_masked = ir.width(program.input) <= 16 or not bits_used(program) >> self.form.bits
        return is_masked and bool(np.isin(self._decoded().fates, known).all())

    def reading(self, code: str) -> str | None:
        """What a decoder makes of a code, in decimal, if that is known."""
        known, at = self.behaviour, int(code, 16) if code.startswith("0x") else -1
        is_known = isinstance(known, Interval) and 0 <= at < len(known.lo)
        return decimal(float(known.lo[at])) if is_known and isinstance(known, Interval) else None

    @cached_property
    def _scale_codes(self) -> tuple[int, ...]:
        if not (self.form.is_scale and self.program.encodes and self.program.noise is None):
            return ()
        run = tabulate.run_on(self.program, self.machine, _SCALES)
        return tuple(run.value.lo.tolist()) if run.certain.all() else ()

    @property
    def two_faced(self) -> list[tuple[str, str]]:
        """For a scale that rounds one way below 1 and the other way above: two witnesses."""
        codes = self._scale_codes
        shown = (0, 3) * (codes == (126, 126, 128, 128)) + (1, 2) * (codes == (125, 125, 129, 129))
        return [(str(_SCALES[at]), decimal(2.0 ** (codes[at] - 127))) for at in shown]

    @property
    def is_ieee_e4m3(self) -> bool:
        """Whether it is E4M3 code that keeps the top exponent for infinity and NaNs."""
        if self.form.dtype != "float8_e4m3fn" or self.program.noise is not None:
            return False
        known, infinity = self.where_known, 0x78
        if isinstance(known, Steps):
            return bool(known.code(INFINITY) == known.between(0, INFINITY + 1).max() == infinity)
        return bool(np.isinf(known.lo[infinity]) and np.isnan(known.lo[infinity + 1 : 0x80]).all())

    @property
    def overflows_to_infinity(self) -> bool:
        """Whether it is an E5M2 encoder that gives infinity for the largest Float32."""
        if self.form.dtype != "float8_e5m2" or self.program.noise is not None:
            return False
        known = self.where_known
        return isinstance(known, Steps) and known.code(INFINITY - 1) == self.form.largest + 1

    @property
    def rounds_up(self) -> bool:
        return self._scale_codes == (126, 126, 129, 129)

    @property
    def is_cast(self) -> bool:
        """Whether it does nothing but the compiler's own cast."""
        nodes = ir.nodes(self.program.result)
        names = {node.name for node in nodes if isinstance(node, ir.Op)}
        straight = not any(isinstance(node, ir.If | ir.Loop) for node in nodes)
        casts = {"encode", "decode"}
        return straight and bool(names & casts) and names <= {*casts, "cast", "bitcast"}

    def at_scale(self, scale: float, inputs: Array) -> tabulate.Run:
        """Its results with its last further argument set to a scale; at 1, with its default."""
        program, last = self.program, len(self.program.extras) - 1
        if scale != 1:
            given = ir.constant(program.extras[last].low.dtype, scale)
            program = program.given(last, ir.Extra(given))
        return tabulate.run_on(program, self.machine, inputs)

    @cached_property
    def is_scaled(self) -> bool:
        """Whether its last further argument acts as a scale."""
        if not self.program.extras:
            return False
        encodes, numbers = self.program.encodes, standard.values(self.form)
        sample = numbers[np.abs(numbers) < 1e30] if encodes else self.reachable
        once, twice = self.at_scale(1, sample), self.at_scale(2, sample * 2 if encodes else sample)
        with np.errstate(all="ignore"):
            expected = once.value.lo if encodes else once.value.lo * 2
        is_sure = bool(once.certain.all() and twice.certain.all())
        return is_sure and np.array_equal(twice.value.lo, expected, equal_nan=True)


_mixed = lru_cache(maxsize=tabulate.KEPT_TABLES)(Analysis._accepting)


@lru_cache(maxsize=tabulate.KEPT_TABLES)
def _decided(code: Analysis) -> tuple[Verdict, int | None]:
    """Return the verdict on the inputs that are decided, and one input that is not."""
    return code._encoder_verdict() if code.program.encodes else code._decoder_verdict()


@lru_cache(maxsize=tabulate.KEPT_TABLES)
def _nearest_rule(encoder: Analysis, *, of_block: bool) -> tuple[str, Verdict] | None:
    table, form = encoder._witnessed[0], encoder.form
    rules = conventions.rules_for(form, table, encoder.machine.scale_rounding, of_block=of_block)
    verdicts = [(name, compare_encoders(table, rule, form)) for name, rule in rules]
    return min(verdicts, key=lambda pair: pair[1].differing, default=None)


def _explains(against_rule: Verdict, against_cast: Verdict) -> bool:
    """Return whether a rule accounts for all differences of some cause, on ordinary inputs too."""
    left, before = ({cause.cause for cause in v.causes} for v in (against_rule, against_cast))
    return "rounding" not in left and bool((before - left) & {"rounding", "overflow", "sign"})
