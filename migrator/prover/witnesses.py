"""Where there is no proof, try the inputs at which conversions go wrong. One witness will do."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from migrator.catalog.formats import Format
from migrator.catalog.machines import Machine
from migrator.prover import ir, tabulate
from migrator.prover.domains import standard
from migrator.prover.domains.interval import Array, point, unsigned
from migrator.prover.domains.steps import END, INFINITY, SIGN, Steps, steps, union
from migrator.prover.evaluate import Evaluator, held_as
from migrator.prover.ir import Fate
from migrator.prover.memo import kept
from migrator.prover.verdicts import code_text, decimal, is_outcome
from migrator.prover.worst import everyday_inputs
from migrator.records import Cause

_RANDOM = 2048
_CHUNK = 32768
_MOST = 512
"""Of each kind of input. A 16-bit format has more ties than are worth trying."""


@lru_cache(maxsize=8)
def telling_inputs(form: Format) -> Array:
    """Bit patterns: the format's values and ties, their neighbours, specials and a sample."""
    marks = [standard.thresholds(form, way, form.largest + 1) for way in ("down", "away")]
    edges = np.concatenate([*map(_thinned, marks), [INFINITY, 0x7FC00000, SIGN - 1]])
    near = np.concatenate([edges - 1, edges, edges + 1]) % SIGN
    sample = np.random.default_rng(0).integers(0, END, _RANDOM)
    return union(near, near + SIGN, everyday_inputs(), sample)


def _thinned(items: Array) -> Array:
    return (
        items if len(items) <= _MOST else np.append(items[:: len(items) // _MOST | 1], items[-2:])
    )


def trials(program: ir.Program, bits: Array) -> list[tuple[Array, Array | None]]:
    """The concrete inputs and noises that are tried for some bit patterns."""
    ends = tabulate.inputs_between(program, bits, bits)
    inputs = [ends.lo, ends.hi] if program.input == "float64" else [ends.lo]
    noises = [None] if program.noise is None else list(noise_samples(program)[:, None])
    return [(value, noise) for value in inputs for noise in noises]


def noise_samples(program: ir.Program) -> Array:
    """Both ends of the noise's range, and a seeded few between."""
    extra = program.extras[program.noise or 0]
    assert isinstance(extra.low, ir.Const) and isinstance(extra.high, ir.Const)
    dtype, rng = np.dtype(extra.low.dtype), np.random.default_rng(0)
    ends = np.array([extra.low.bits, extra.high.bits], f"u{dtype.itemsize}").view(dtype)
    if dtype.kind == "f":
        return np.append(ends, rng.uniform(ends[0], ends[1], 6).astype(dtype))
    return np.append(ends, rng.integers(ends[0], ends[1], 6, dtype, endpoint=True))


def outcomes(
    program: ir.Program, form: Format, machine: Machine, value: Array, noise: Array | None
) -> Array:
    """Each input's code, or that of its fate."""
    run = tabulate.run_on(program, machine, value, noise=noise)
    codes = tabulate.codes_of(run.value.lo, form)
    return np.where(run.fates, tabulate.fate_code(run.fates), codes)


def trial_outcomes(
    program: ir.Program, form: Format, machine: Machine, bits: Array
) -> Sequence[Array]:
    """For each of the trials of some bit patterns."""
    return _trial_outcomes(program, form, machine, bits.astype(np.int64).tobytes())


@lru_cache(maxsize=8)
@kept
def _trial_outcomes(
    program: ir.Program, form: Format, machine: Machine, bits: bytes
) -> list[Array]:
    tried = trials(program, np.frombuffer(bits, np.int64))
    values = np.concatenate([value for value, _ in tried])
    noises = [np.broadcast_to(noise, len(value)) for value, noise in tried if noise is not None]
    noise = np.concatenate(noises) if noises else None
    found = [
        outcomes(program, form, machine, values[part], None if noise is None else noise[part])
        for part in (slice(at, at + _CHUNK) for at in range(0, len(values) or 1, _CHUNK))
    ]
    return np.split(np.concatenate(found), len(tried))


def with_witnesses(program: ir.Program, form: Format, machine: Machine, table: Steps) -> Steps:
    """The table, with those of its open inputs filled in that are seen to differ from the cast."""
    is_open = tabulate.fate_of(table.codes) == Fate.OPEN
    borders = (table.starts[is_open], np.append(table.starts[1:], END)[is_open] - 1)
    bits = union(telling_inputs(form), *map(_thinned, borders))
    bits = bits[is_open[table.find(bits)]]
    native, found = standard.table(form, machine).at(bits), table.at(bits)
    for codes in trial_outcomes(program, form, machine, bits):
        is_new = ~is_outcome(tabulate.fate_of(found)) & is_outcome(tabulate.fate_of(codes))
        found = np.where(is_new & (codes != native), codes, found)
    starts = union(table.starts, bits, (bits + 1) % END)
    filled = table.at(starts)
    filled[np.searchsorted(starts, bits)] = found
    return steps(starts, filled)


def traced(program: ir.Program, form: Format, machine: Machine, cause: Cause) -> tuple[Cause, str]:
    """A cause with the place that its witness leaves by; and the noise that it takes."""
    bits = np.array([int(cause.input, 16)])
    tried = (
        trials(program, bits) if program.encodes else [(bits.astype(held_as(program.input)), None)]
    )
    value, noise = next(
        (
            each
            for each in tried[:-1]
            if code_text(form, int(outcomes(program, form, machine, *each)[0])) == cause.old
        ),
        tried[-1],
    )
    place = Evaluator(program, machine).run(point(value), noise=noise).leaves_by
    if program.input == "float64":
        wide = f"{int(unsigned(value)[0]):#018x}"
        cause = replace(cause, input=wide, input_decimal=decimal(float(value[0])))
    return replace(cause, path=place.path, line=place.line), "" if noise is None else str(noise[0])


def multiplied(cause: Cause, factor: int) -> Cause:
    """Return an encoder's cause with its input times a power of two."""
    size = 4 if len(cause.input) <= 10 else 8
    value = np.array([int(cause.input, 16)], f"u{size}").view(f"f{size}")
    if np.isnan(value[0]):
        return cause
    value = value * factor
    bits = f"{int(unsigned(value)[0]):#0{2 + 2 * size}x}"
    return replace(cause, input=bits, input_decimal=decimal(float(value[0])))
