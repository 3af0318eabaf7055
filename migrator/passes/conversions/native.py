"""What --native makes of a whole function: the standard conversion, whatever the old one did."""

from migrator.mojo.types.infer import Index
from migrator.passes.conversions.proposal import Proposal, emitted, fit
from migrator.passes.conversions.scales import scaling
from migrator.project.config import Config
from migrator.prover.analysis import Behaviour
from migrator.prover.domains import standard
from migrator.prover.domains.interval import Interval
from migrator.prover.domains.steps import Steps
from migrator.prover.fit import Shape
from migrator.prover.ir import Undecidable
from migrator.prover.verdicts import unknown
from migrator.records import Verdict
from migrator.targets.model import Candidate, Codec


def as_standard(
    index: Index, candidate: Candidate, old: Codec, config: Config, scale: str, no_cast: str | None
) -> Proposal | str | None:
    """Or why it cannot be had; or None if it has it. `no_cast` says why no cast would build."""
    form = old.form

    def proposal(shape: Shape | None, verdict: Verdict, wanted: Behaviour) -> Proposal | str:
        kept = scaling(index, old, scale, wanted) if scale else None
        if kept and kept.skipped_by and old.takes.vector:
            lost = f"does not scale {kept.skipped_by[0]}, and on vectors that is lost"
            return f"{old.function.name} {lost}"
        return Proposal(old, shape, verdict, kept, wanted)

    if not form.carrier and not form.is_scale and not no_cast:
        cast = standard.cast_table(form, old.machine) if old.encodes else standard.decoded(form)
        return proposal(None, _in_full(old), cast)
    if old.takes.vector:
        return "the generated helper does not work on vectors"
    if old.verdict.equivalent and not candidate.is_struct and not form.is_scale:
        return None  # Without a cast to offer, a template would only be other code for the same.
    wanted = _wanted(old, config)
    if old.analysis.against_behaviour(wanted).equivalent and not (
        candidate.is_struct and fit(old, wanted) and old.gives.dtype != "float64"
    ):
        return None
    shape = fit(old, wanted)
    new = emitted(candidate, Proposal(old, shape)) if shape else None
    if new is None or not new.analysis.against_behaviour(wanted).equivalent:
        return f"no helper template can keep what {old.function.name} does at the edges"
    verdict = (
        old.analysis.against_behaviour(wanted, reachable_only=True)
        if _in_full(old).verdict != "unknown"
        else _in_full(old)
    )
    if verdict.equivalent and not candidate.is_struct:
        return None
    return proposal(shape, verdict, wanted)


def _in_full(old: Codec) -> Verdict:
    """Against the cast, with every change counted. Mere witnesses would not list them all."""
    verdict, known = old.analysis.against_native, old.analysis.behaviour
    return unknown(known) if not verdict.exact and isinstance(known, Undecidable) else verdict


def _wanted(old: Codec, config: Config) -> Behaviour:
    """Where the old edges are unknown, the standard's."""
    form, known = old.form, old.analysis.behaviour
    if not old.encodes and not (form.is_scale and config.e8m0_edges == "keep"):
        known = standard.decoded(form)
    if isinstance(known, Interval):
        known = known.each(lambda side: side[: 1 << form.bits])
        return standard.scale_values(form, known, config.e8m0_edges) if form.is_scale else known
    if not isinstance(known, Steps):
        return standard.table(form, old.machine) if old.encodes else standard.decoded(form)
    if form.is_scale:
        return standard.rerounded_scale(form, known, old.machine, config.e8m0_edges)
    return standard.keeping_nans(standard.cast_table(form, old.machine), known)
