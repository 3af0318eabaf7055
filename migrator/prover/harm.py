"""Look for an input that a conversion gets right, and that a changed version of it gets wrong."""

import numpy as np

from migrator.catalog.formats import Format
from migrator.catalog.machines import Machine
from migrator.prover import ir, samples, stochastic, tabulate, witnesses
from migrator.prover.domains import standard
from migrator.prover.domains.interval import Array
from migrator.prover.domains.steps import as_float
from migrator.prover.verdicts import code_text, decimal, is_outcome
from migrator.prover.worst import everyday_inputs


def harmed_input(old: ir.Program, new: ir.Program, form: Format, machine: Machine) -> str | None:
    """Return such an input as a report spells it, if a sample has one."""
    if old.encodes:
        inputs = np.append(everyday_inputs(), witnesses.telling_inputs(form))
    else:
        inputs = samples.codes_tried(form)
    judged = _encodings if old.encodes else _decodings
    was_right, _ = judged(old, form, machine, inputs)
    _, is_wrong = judged(new, form, machine, inputs)
    for harmed in inputs[was_right & is_wrong].tolist():
        return decimal(as_float(harmed)) if old.encodes else f"code {code_text(form, harmed)}"
    return None


def _encodings(
    encoder: ir.Program, form: Format, machine: Machine, bits: Array
) -> tuple[Array, Array]:
    """Return where it is seen to be right, and where wrong. With noise, any neighbour is right."""
    codes = np.array(witnesses.trial_outcomes(encoder, form, machine, bits))
    if encoder.noise is None:
        wanted = standard.table(form, machine).at(bits)
        is_right = (codes == wanted) | standard.is_nan(form, codes) & standard.is_nan(form, wanted)
    else:
        is_right = stochastic.is_neighbour(form, bits, codes)
    is_known = is_outcome(tabulate.fate_of(codes))
    return (is_known & is_right).all(0), (is_known & ~is_right).any(0)


def _decodings(
    decoder: ir.Program, form: Format, machine: Machine, codes: Array
) -> tuple[Array, Array]:
    run, wanted = tabulate.run_on(decoder, machine, codes), standard.values(form)[codes]
    results, is_known = run.value.lo, is_outcome(run.fates)
    is_right = (results == wanted) | np.isnan(results) & np.isnan(wanted)
    is_right &= run.fates == ir.Fate.RESULT
    return is_right, is_known & ~is_right
