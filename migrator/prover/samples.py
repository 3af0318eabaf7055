"""Run a program once on a sample that serves to compare it with every format."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from migrator.catalog.formats import FORMATS, Format
from migrator.catalog.machines import Machine
from migrator.prover import ir, tabulate
from migrator.prover.domains import standard
from migrator.prover.domains.interval import Array
from migrator.prover.ir import Fate
from migrator.prover.memo import kept

_SAMPLE = 512
_FRACTIONS = np.array([0.3, 0.7])
ROUNDED_TO = (*ir.FLOATS, *ir.HALVES, "uint32", "int32")
"""The types in which code that only rounds can give a float back."""


@cache
def every_code(bits: int) -> Array:
    return np.arange(1 << bits)


@cache
def codes_tried(form: Format) -> Array:
    return every_code(form.bits)[:: (1 << form.bits) // _SAMPLE | 1]


class Sample(NamedTuple):
    """The `codes_tried` of a format, and what each means."""

    codes: Array
    values: Array
    is_nan: Array
    is_finite: Array
    is_below_zero: Array
    """For the finite ones only."""


@cache
def sample_of(form: Format) -> Sample:
    codes = codes_tried(form)
    values = standard.values(form)[codes]
    is_finite = np.isfinite(values)
    return Sample(codes, values, np.isnan(values), is_finite, is_finite & (values < 0))


@cache
def numbers_tried() -> tuple[Array, dict[str, slice]]:
    """Return every format's values, and points between them, with where each part lies."""
    parts: list[Array] = []
    spans = {}
    for form in FORMATS.values():
        codes, numbers = codes_tried(form), standard.values(form).astype(np.float64)
        inner = codes[codes % form.magnitudes < form.largest]
        with np.errstate(invalid="ignore"):
            between = numbers[inner] + (numbers[inner + 1] - numbers[inner]) * _FRACTIONS[inner % 2]
        for key, part in ((form.dtype, numbers[codes]), (f"between {form.dtype}", between)):
            start = sum(map(len, parts))
            parts.append(np.where(np.isfinite(part), part, 1))
            spans[key] = slice(start, start + len(part))
    return np.concatenate(parts).astype(np.float32), spans


@lru_cache(maxsize=tabulate.KEPT_TABLES)
@kept
def sampled(program: ir.Program, machine: Machine) -> Sequence[Array]:
    """Return a program's results on the whole sample, and where it has one."""
    if program.encodes:
        inputs = numbers_tried()[0]
    else:
        inputs = np.append(np.arange(256), codes_tried(FORMATS["float16"]))
        inputs = inputs if ir.width(program.input) > 8 else inputs[:256]
    run = tabulate.run_on(program, machine, inputs, rough=True)
    return run.value.lo, run.fates == Fate.RESULT


def on_codes(program: ir.Program, form: Format, machine: Machine) -> tuple[Array, Array]:
    """Return the results for a format's `codes_tried` or their values, and where there is one."""
    results, known = sampled(program, machine)
    if program.encodes:
        at = numbers_tried()[1][form.dtype]
        return as_codes(results[at], program), known[at]
    at = slice(256, None) if form.bits > 8 else slice(1 << form.bits)
    return results[at], known[at]


def as_codes(results: Array, encoder: ir.Program) -> Array:
    return results.astype(np.int64) & (1 << min(ir.width(encoder.code_dtype), 32)) - 1


def as_floats(results: Array, dtype: str) -> Array:
    """Return the numbers that some results of a type in `ROUNDED_TO` stand for."""
    if dtype in ir.HALVES:
        return np.asarray(standard.values(FORMATS[dtype])[results])
    return results if dtype in ir.FLOATS else results.view(np.float32)


def can_hold(program: ir.Program, form: Format) -> bool:
    """Return whether a program's type for codes can be that of a format's."""
    held = program.code_dtype
    return ir.width(held) >= form.bits and (held not in FORMATS or held == form.dtype)
