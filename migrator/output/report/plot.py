"""Draw the round-trip error of a target or a quantiser against the standard's."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from migrator.errors import MigrationError
from migrator.output.report.phrases import witness_line
from migrator.output.streams import printable
from migrator.plan.explain.gravity import gravity
from migrator.prover import tabulate
from migrator.prover.blocks import top
from migrator.prover.domains import standard
from migrator.prover.domains.interval import Array
from migrator.prover.domains.steps import INFINITY, SIGN, Steps, union
from migrator.targets.blocks.quantisers import Quantiser
from migrator.targets.model import Candidate, Codec

if TYPE_CHECKING:
    from matplotlib.figure import SubFigure

_MOST_TARGETS = 4
_MOST_MARKS = 400


def plot(candidates: list[Candidate], quantisers: list[Quantiser], path: Path) -> None:
    try:
        from matplotlib.figure import Figure
    except ImportError as missing:
        raise MigrationError(
            "--plot needs matplotlib; install this tool with its `plot` extra"
        ) from missing
    drawn = [partial(draw_scaling, quantiser=each) for each in quantisers if each.scaling]
    drawn += [partial(draw, candidate=each) for each in candidates if _judged(each)]
    if not (drawn := drawn[:_MOST_TARGETS]):
        name = candidates[0].name if candidates else quantisers[0].function.qualified
        raise MigrationError(
            f"{name} has no conversion that the checker could decide, so there is nothing to draw"
        )
    figure = Figure(figsize=(9, 6 * len(drawn)), layout="constrained")
    with np.errstate(all="ignore"):
        for part, each in zip(
            figure.subfigures(len(drawn), squeeze=False).flat, drawn, strict=True
        ):
            each(part)
        try:
            figure.savefig(path)
        except ValueError as problem:
            raise MigrationError(f"cannot draw {path}: {problem}") from problem


def draw_scaling(figure: "SubFigure", quantiser: Quantiser) -> None:
    scaling = quantiser.scaling
    assert scaling
    maxima = np.geomspace(1, 8, 3000).astype(np.float32) * np.float32(top(scaling.form))
    name = printable(quantiser.function.qualified).replace("$", r"\$")
    axes = figure.add_subplot(xlabel="the block's maximum", ylabel="error on the maximum, in %")
    rules = [*((each, each.name, 0.8) for each in scaling.rivals), (None, name, 1.8)]
    shown = [
        axes.plot(maxima, 100 * scaling.errors_by(rule, maxima), linewidth=width, alpha=0.8)[0]
        for rule, _, width in rules
    ]
    labels = [label for _, label, _ in rules]
    axes.legend(shown, labels, loc="lower center", bbox_to_anchor=(0.5, 1))


def _judged(candidate: Candidate) -> list[Codec]:
    """An encoder and a decoder: the main ones, or else the worst."""
    known = [e for e in candidate.codecs if e.analysis.against_native.verdict != "unknown"]
    known.sort(
        key=lambda e: (e not in candidate.mains, gravity(e.encodes, e.analysis.against_native))
    )
    return list({each.encodes: each for each in known[::-1]}.values())


def draw(figure: "SubFigure", candidate: Candidate) -> None:
    codecs, form = _judged(candidate), candidate.form
    values, native = standard.values(form), standard.table(form, codecs[0].machine)
    sizes = values[1 : form.largest + 1].astype(np.float64)
    marks = [_differing(each) for each in codecs]
    spaced = np.geomspace(max(sizes[0] / 2, 1e-44), min(sizes[-1] * 2, 3e38), 6000)
    inputs = np.unique(np.concatenate([spaced, *marks]).astype(np.float32))
    theirs = native.at(inputs.view(np.uint32))
    codes, meanings = theirs, values.astype(np.float64)
    for each in codecs:
        if each.encodes:
            codes = _results(each, inputs)
        else:
            meanings = _results(each, np.arange(len(values)))
    read = np.where(
        np.isnan(codes), np.nan, meanings[np.nan_to_num(codes).astype(int) % len(values)]
    )

    axes = figure.add_subplot(
        xscale="log", yscale="log", ylabel="relative error after a round trip"
    )
    floor, ceiling = 2.0 ** -(form.mantissa + 6), 2
    errors = [np.abs(each.astype(np.float64) / inputs - 1) for each in (read, values[theirs])]
    shown = [axes.plot(inputs, each, linewidth=0.7, alpha=0.8)[0] for each in errors]
    names = (printable(candidate.name).replace("$", r"\$"), form.dtype)
    labels = [f"{n} (median {np.nanmedian(e):.2%})" for n, e in zip(names, errors, strict=True)]
    marked = np.isin(inputs, np.concatenate(marks))
    if marked.any():
        heights = np.clip(np.nan_to_num(errors[0][marked], nan=ceiling), floor * 1.2, ceiling / 1.2)
        shown += axes.plot(inputs[marked], heights, "o", color="red", fillstyle="none")
        labels.append("differs from the standard")
    axes.set_ylim(floor, ceiling)
    axes.legend(shown, labels, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    witnesses = [
        f"{each.direction}, {cause.cause}: {witness_line(each.encodes, cause)}"
        for each in codecs
        for cause in each.analysis.against_native.causes
    ]
    axes.set_xlabel("\n".join(["size of the input", *witnesses]))


def _results(codec: Codec, inputs: Array) -> Array:
    """NaN where there is none. Noise is held at its least."""
    program = codec.program
    if program.noise is not None:
        program = program.given(program.noise, program.extras[program.noise]._replace(high=None))
    run = tabulate.run_on(program, codec.machine, inputs)
    return np.where(run.certain, run.value.lo.astype(np.float64), np.nan)


def _differing(codec: Codec) -> Array:
    """The sizes of finite inputs at which it differs: the witnesses, and a spread of the others."""
    form, table = codec.form, codec.analysis.behaviour
    values, verdict = standard.values(form), codec.analysis.against_native
    if not codec.encodes:
        mine, theirs = _results(codec, codec.reachable), values[codec.reachable]
        found, named = theirs[mine != theirs] if verdict.causes else theirs[:0], []
    else:
        named = [float(each.input_decimal) for each in verdict.causes]
        bits = np.zeros(0, np.int64)
        if isinstance(table, Steps):
            native = standard.table(form, codec.machine)
            bits = union(table.starts, native.starts)
            bits = bits[(table.at(bits) != native.at(bits)) & (bits & ~SIGN < INFINITY)]
        found = bits.astype(np.uint32).view(np.float32)
    found = np.unique(np.abs(found))
    every = np.abs(np.append(found[:: len(found) // _MOST_MARKS + 1], named)).astype(np.float32)
    return np.asarray(every[np.isfinite(every) & (every > 0)])
