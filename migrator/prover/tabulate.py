"""Decide a conversion on every input: an encoder by splitting intervals, a decoder code by code."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from migrator.catalog.formats import Format
from migrator.catalog.machines import Machine
from migrator.prover import ir
from migrator.prover.domains.interval import Array, Interval, point, unsigned
from migrator.prover.domains.steps import INFINITY, SIGN, Steps, steps, union
from migrator.prover.evaluate import MAX_ITERATIONS, Evaluator, held_as
from migrator.prover.ir import Fate, Program, Undecidable
from migrator.prover.memo import kept

_NO_CODE = -(1 << 62) + 8
MAX_INTERVALS = 4_000_000
KEPT_TABLES = 64
"""A table can take a megabyte, so only the latest are kept, and the others are worked out again."""
_AFTER_A_DOUBT = 300_000
"""How many more intervals are worth trying once a table can no longer be whole."""
_ROUGH_TURNS = 300
"""Of one loop: enough to walk a Float32's exponent, or to fill a table of bytes."""
_CHUNK = 16384
_FEW = 1024
"""A run on so many inputs takes so little room that many are kept."""
_CHEAP_ROUND = 4096
"""Below this many lanes a round costs about the same, so intervals are split many ways at once."""


class Run(NamedTuple):
    """A program on concrete inputs."""

    value: Interval
    certain: Array
    """Where the result is known, on every CPU."""
    stuck: Undecidable | None
    """Why any is not."""
    fates: Array


class Survey(NamedTuple):
    """An encoder on every input. Where there is no code, the table holds `fate_code` of a fate."""

    table: Steps
    flaw: int | None = None
    """An input that has no firm result."""
    limit: str | None = None
    """The limit that ended the work, if one did."""


def fate_code(fate: Array | int) -> Array:
    """No program gives a number so far below zero."""
    return np.asarray(fate, np.int64) + _NO_CODE


def fate_of(codes: Array) -> Array:
    return np.where(codes >> 3 == _NO_CODE >> 3, codes & 7, Fate.RESULT)


def inputs_between(program: Program, lo: Array, hi: Array) -> Interval:
    """The inputs that a range of Float32 bit patterns stands for.

    For a Float64 input, an odd pattern stands for all between its even neighbours. No format has
    so many digits that it could tell those apart.
    """
    ends = [each.astype(np.uint32) for each in (lo, hi)]
    if program.input == "float64":
        ends = [_widened(each, way) for each, way in zip(ends, (-1, 1), strict=True)]
    low, high = (np.where(lo >= SIGN, a, b).view(program.input) for a, b in (ends[::-1], ends))
    return Interval(low, high)


def _widened(bits: Array, way: int) -> Array:
    sign, size = bits.astype(np.uint64) >> 31 << 63, bits.astype(np.int64) & ~SIGN
    with np.errstate(invalid="ignore"):
        beside = (size + way * (size & 1)).astype(np.uint32).view(np.float32).astype(np.float64)
    nan = 0x7FF << 52 | (size & 0x7FFFFF) << 29
    wide = np.where(size > INFINITY, nan, beside.view(np.int64) - way * (size & 1))
    return np.asarray(wide.astype(np.uint64) | sign)


def codes_of(results: Array, form: Format) -> Array:
    fits = results.itemsize == (form.bits + 7) // 8
    return (unsigned(results) if fits else results).astype(np.int64)


@lru_cache(maxsize=KEPT_TABLES)
def survey(program: Program, form: Format, machine: Machine) -> Survey:
    """The format only suggests the first split; the table does not depend on it."""
    starts, codes, flaw, limit = _survey(program, form, machine)
    return Survey(Steps(starts, codes), int(flaw[0]) if len(flaw) else None, str(limit) or None)


@kept
def _survey(program: Program, form: Format, machine: Machine) -> Sequence[Array]:
    evaluator = Evaluator(program, machine)
    is_wide = program.input == "float64"
    lo, hi = _first_intervals(form, fine=is_wide or not _truncates(evaluator, form), wide=is_wide)
    starts, codes, allowance = [], [], MAX_INTERVALS
    flaw, limit = None, None
    while len(lo):
        allowance -= len(lo)
        try:
            if allowance < 0:
                why = f"a proof that needs more than {MAX_INTERVALS:,} intervals"
                raise Undecidable(why, program.place)
            found, fates, shaky = _round(evaluator, form, lo, hi)
        except Undecidable as why:
            starts.append(lo)
            codes.append(fate_code(np.full(len(lo), Fate.OPEN)))
            limit = why.construct
            break
        done = fates != Fate.UNSURE
        starts.append(lo[done])
        codes.append(found[done])
        if flaw is None and (flawed := done & (shaky | (fates != Fate.RESULT))).any():
            flaw = int(lo[flawed][0])
        if (fates == Fate.OPEN).any():
            allowance = min(allowance, _AFTER_A_DOUBT)
        lo, hi = split(lo[~done], hi[~done])
    every = np.concatenate(starts)
    order = np.argsort(every, kind="stable")
    table = steps(every[order], np.concatenate(codes)[order])
    return (
        table.starts,
        table.codes,
        np.array([] if flaw is None else [flaw]),
        np.array(limit or ""),
    )


def _round(evaluator: Evaluator, form: Format, lo: Array, hi: Array) -> list[Array]:
    """Each interval's code and fate, and whether that depends on the CPU."""
    parts = []
    for at in range(0, len(lo), _CHUNK):
        a, b = lo[at : at + _CHUNK], hi[at : at + _CHUNK]
        ran = evaluator.run(inputs_between(evaluator.program, a, b))
        fates, codes = ran.fates, codes_of(ran.value.lo, form)
        fates[(fates == Fate.RESULT) & (ran.value.lo != ran.value.hi)] = Fate.UNSURE
        fates[(fates == Fate.UNSURE) & (a == b)] = Fate.OPEN
        parts.append((np.where(fates, fate_code(fates), codes), fates, ran.shaky))
    return [np.concatenate(each) for each in zip(*parts, strict=True)]


def why_flawed(program: Program, machine: Machine, found: Survey) -> Undecidable | None:
    """Equal programs share a survey, but each is stopped at a line of its own."""
    if found.flaw is None:
        return Undecidable(found.limit, program.place) if found.limit else None
    bits = np.array([found.flaw])
    stuck = Evaluator(program, machine).run(inputs_between(program, bits, bits)).stuck
    return stuck or _uncertain(program)


def _uncertain(program: Program) -> Undecidable:
    return Undecidable(
        "a result that depends on a fused multiply-add, a NaN's bits or a zero's sign",
        program.place,
    )


def _truncates(evaluator: Evaluator, form: Format) -> bool:
    """Whether all from 1 up to the next value of a wide format takes one code."""
    ends = np.array(
        [[1.0], [np.nextafter(np.float32(1 + 2.0**-form.mantissa), np.float32(0))]], np.float32
    )
    outcome = evaluator.run(Interval(ends[0], ends[1])) if form.bits > 8 else None
    return outcome is not None and bool(
        outcome.alive[0] and outcome.value.lo[0] == outcome.value.hi[0]
    )


@lru_cache(maxsize=8)
def _first_intervals(form: Format, *, fine: bool, wide: bool) -> tuple[Array, Array]:
    """Each sign and exponent, cut at the format's values; if `fine`, at its midpoints too."""
    lowest, highest = 127 - form.bias - form.mantissa, 127 - form.bias + (1 << form.exponent)
    fans = ((e, form.mantissa + fine if lowest <= e <= highest else 0) for e in range(256))
    cuts = np.concatenate(
        [np.arange(e << 23, e + 1 << 23, 1 << 23 - k, dtype=np.uint32) for e, k in fans]
    )
    # Zero and infinity always stand alone. Elsewhere, a cut point that stands alone settles a tie.
    cuts = (
        np.stack([cuts, cuts + 1], 1).ravel()
        if fine
        else union(cuts, np.array([1, INFINITY + 1], np.uint32))
    )
    if wide:  # A second rounding shows right beside a tie.
        cuts = union(cuts, cuts[1::2] + 1, cuts[2::2] - 1)
    starts = np.concatenate([cuts, cuts + SIGN])
    return starts, np.roll(starts, -1) - 1


def split(lo: Array, hi: Array) -> tuple[Array, Array]:
    """Cut at the highest bits that vary. Each cut point becomes an interval of its own."""
    fan = min(max((_CHEAP_ROUND // max(len(lo), 1)).bit_length() - 2, 1), 8)
    lo, hi = lo.astype(np.int64)[:, None], hi.astype(np.int64)[:, None]
    varying = np.frexp((lo ^ hi).astype(np.float64))[1].astype(np.int64)
    step = 1 << np.maximum(varying - fan, 0)
    cuts = (lo >> varying << varying) + step * np.arange(1 << fan)
    starts = np.maximum(np.hstack([cuts, cuts + 1]), lo)
    ends = np.minimum(np.hstack([cuts, cuts + step - 1]), hi)
    filled = starts <= ends
    return starts[filled].astype(np.uint32), ends[filled].astype(np.uint32)


def storage_codes(program: Program, form: Format) -> Array:
    """Every value of a narrow storage type; for a wide one, the format's codes."""
    bits = ir.width(program.input)
    return np.arange(1 << (bits if bits <= 16 else form.bits))


def run_on(
    program: Program,
    machine: Machine,
    inputs: Array,
    *,
    noise: Array | None = None,
    rough: bool = False,
) -> Run:
    """A rough run proves nothing: it gives up sooner, and takes no multiply-add to be fused."""
    given = _as_inputs(program, inputs)
    if len(given) > _FEW or noise is not None:
        return _run(program, machine, given, noise, rough)
    return _shared(_small_runs, program, machine, given, rough)


def decoder_run(program: Program, machine: Machine, count: int) -> Run:
    return _shared(_whole_runs, program, machine, _as_inputs(program, np.arange(count)), False)


def _as_inputs(program: Program, numbers: Array) -> Array:
    with np.errstate(all="ignore"):
        return numbers.astype(held_as(program.input))


def _shared(
    runs: Callable[..., tuple[Program, Run]],
    program: Program,
    machine: Machine,
    inputs: Array,
    rough: bool,
) -> Run:
    """Equal programs share their results, but each is stopped at a line of its own."""
    first, run = runs(program, machine, inputs.tobytes(), rough)
    if run.stuck is None or first is program:
        return run
    return _run(program, machine, inputs, None, rough)


def _first_run(
    program: Program, machine: Machine, inputs: bytes, rough: bool
) -> tuple[Program, Run]:
    given = np.frombuffer(inputs, held_as(program.input))
    return program, _run(program, machine, given, None, rough)


_small_runs = lru_cache(maxsize=512)(_first_run)
_whole_runs = lru_cache(maxsize=KEPT_TABLES)(_first_run)


def _run(
    program: Program, machine: Machine, inputs: Array, noise: Array | None, rough: bool
) -> Run:
    turns = _ROUGH_TURNS if rough else MAX_ITERATIONS
    try:
        ran = Evaluator(program, machine, turns, fuses=not rough).run(point(inputs), noise=noise)
    except Undecidable as why:
        nothing = point(np.zeros(len(inputs), held_as(program.result.dtype)))
        fates = np.full(len(inputs), Fate.OPEN)
        return Run(nothing, np.zeros(len(inputs), bool), why.with_traceback(None), fates)
    lo, hi = ran.value.lo, ran.value.hi
    is_vague = (ran.fates == Fate.RESULT) & (unsigned(lo) != unsigned(hi)) & (lo == lo)
    fates = np.where(is_vague | (ran.fates == Fate.UNSURE), np.int8(Fate.OPEN), ran.fates)
    certain = ran.alive & ~is_vague
    return Run(
        ran.value, certain, None if certain.all() else ran.stuck or _uncertain(program), fates
    )
