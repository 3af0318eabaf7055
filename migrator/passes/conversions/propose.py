"""Choose what a conversion becomes: the cast, a repair of its own code, or a template."""

from dataclasses import replace

from migrator.mojo.syntax.nodes import code_only
from migrator.passes.conversions.mixed import Search
from migrator.passes.conversions.native import as_standard
from migrator.passes.conversions.placement import Placement
from migrator.passes.conversions.proposal import Proposal, emitted
from migrator.passes.conversions.repairs.search import repair
from migrator.passes.conversions.scales import scale_of
from migrator.passes.conversions.speed import TOO_SLOW, slowdown
from migrator.passes.model import Context, Refusal
from migrator.prover import ir
from migrator.prover.domains.interval import Interval
from migrator.records import CAUSES, NARROW_CAUSES, with_narrow
from migrator.targets.arms import arm_of
from migrator.targets.model import Candidate, Codec


def propose(
    context: Context,
    candidate: Candidate,
    codec: Codec,
    *,
    native: bool,
    earlier: Proposal | None = None,
) -> Proposal | Refusal | str | None:
    """Where the codec keeps its own code, return what bars a rewrite, or None if none would gain.

    `earlier` is what a first step makes of it.
    """
    accepted = with_narrow(CAUSES if native else context.project.config.accept)
    if "sign" in accepted and not native and not candidate.is_struct and _gives_sizes(codec):
        return "it gives only magnitudes, and the code around it may apply the sign"
    if native and codec.form.is_scale:
        accepted = _of_a_scale(codec)
    if codec.has_its_cast and not native and not candidate.is_struct:
        accepted -= _unreached(codec)
    where = Placement(context, candidate, codec, accepted & _telling_causes(codec))
    # The closing commands ask again and again, mostly with causes that make no difference here.
    known = context.index.kept.setdefault(Proposal, {})
    is_trial = context.is_trial and bool(context.project.config.accept or native)
    key = (codec, candidate.stays, native, is_trial, id(earlier), *where.machines)
    key += (bool(context.project.gpus),)
    if key not in known:
        known[key] = _best(where, native=native, earlier=earlier)
    answer: Proposal | Refusal | str | None = known[key]
    return answer._replace(candidate=candidate) if isinstance(answer, Refusal) else answer


def _unreached(codec: Codec) -> set[str]:
    """Return the causes that only show on inputs which its callers rule out. Their guards stay."""
    if codec.surroundings.program is None:
        return set()
    alone, in_place = (
        {cause.cause for cause in analysis.against_native.causes}
        for analysis in (codec.analysis, codec.in_place)
    )
    return alone - in_place


def _telling_causes(codec: Codec) -> frozenset[str]:
    """Return the causes whose acceptance can make a difference to a codec's new code."""
    verdict = codec.analysis.against_native
    if codec.program.casts or not verdict.exact or verdict.verdict == "unknown":
        return with_narrow(CAUSES)
    hazards = {"nan", "rounding", *NARROW_CAUSES}
    return frozenset({*hazards, *(cause.cause for cause in verdict.causes)})


def _best(
    where: Placement, *, native: bool, earlier: Proposal | None
) -> Proposal | Refusal | str | None:
    context, candidate, codec = where.context, where.candidate, where.codec
    has_cast = not codec.oddity or (native and _is_half_of_a_double(codec))
    new = _replacement(where, native=native, earlier=earlier) if has_cast else None
    is_fit = isinstance(new, Proposal) and not _is_too_slow(new)
    if isinstance(new, Proposal) and new.casts:
        is_respelled = new.guards and codec.has_its_cast
        if native or not (_is_slower(new) or is_respelled):
            return new
    # A struct's helpers are new code in any case. And a trial counts either kind of rewrite alike.
    if is_fit and ((candidate.kind == "struct" and not candidate.stays) or context.is_trial):
        return new
    # Under --native, a struct's helpers and a scale's other edges are what the settings say.
    if native and (candidate.kind == "struct" or context.project.config.e8m0_edges != "keep"):
        return new
    repaired = repair(where)
    if repaired and isinstance(new, Proposal) and is_fit:
        return new if _is_too_slow(repaired) or _would_follow(where, repaired, new) else repaired
    return repaired or new


def _would_follow(where: Placement, repair: Proposal, cast: Proposal) -> bool:
    """Return whether a second run would put a cast in place of the repaired code."""
    if not (cast.casts and cast.program and repair.program) or where.codec.has_its_cast:
        return False
    before, after = (replace(where.codec, program=new) for new in (repair.program, cast.program))
    slowed = slowdown(before, after, where.machines)
    is_accepted = bool(where.risks or before.analysis.against(after.analysis).nan_only)
    return slowed is not None and slowed.is_bearable(is_accepted=is_accepted)


def _is_half_of_a_double(codec: Codec) -> bool:
    """Of the casts from Float64, only that to float16 is known to round just once."""
    is_plain = not (codec.view or codec.fixed or codec.region.nodes or codec.is_faulty)
    return (
        is_plain
        and (codec.takes.dtype, codec.form.dtype) == ("float64", "float16")
        and not codec.gives.struct
    )


def _of_a_scale(codec: Codec) -> frozenset[str]:
    """Return the causes that --native takes for a scale, whose edges have their own setting."""
    if codec.region.nodes:
        return with_narrow(CAUSES)
    return frozenset({"rounding", "overflow", "subnormals"} if codec.encodes else {"rounding"})


def _is_slower(cast: Proposal) -> bool:
    return cast.slowdown is not None and cast.slowdown.factor > 1


def _is_too_slow(new: Proposal) -> bool:
    return new.slowdown is not None and new.slowdown.factor >= TOO_SLOW


def _replacement(
    where: Placement, *, native: bool, earlier: Proposal | None
) -> Proposal | Refusal | str | None:
    """Return the cast, with or without guards, or a template."""
    index, candidate, codec = where.context.index, where.candidate, where.codec
    function = codec.function
    if codec.region.nodes:
        return Search(where, at_any_cost=native).result()

    # In a struct that stays, codes go into and come out of its field.
    is_method = candidate.stays or bool(codec.gives.struct and not candidate.is_struct)
    scale = None if is_method else scale_of(index, codec) if codec.fixed else ""
    if scale is None:
        arm = None if candidate.is_struct or candidate.marked else arm_of(index, codec)
        new = Search(where, arm, at_any_cost=native).result() if arm else None
        is_shared = any(c is not codec and _is_same_code(c, codec) for c in candidate.codecs)
        if arm and not (is_shared and isinstance(new, Proposal) and not new.verdict.equivalent):
            return new
        why = f"what {function.name} does at {', '.join(codec.fixed)} has no code of its own"
        if native and not is_method:
            return Refusal(candidate, function.module, function.identifier, why)
        return why if new or not Search(where).change.equivalent else None
    if native:
        return _as_native(where, scale)

    search = Search(where, scale=scale, baseline=emitted(candidate, earlier) if earlier else None)
    # Other scales are not proven, so only a change that was asked for is worth a rewrite.
    return None if scale and search.change.equivalent else search.result()


def _is_same_code(first: Codec, second: Codec) -> bool:
    """Two settings of an argument that is never read make no difference."""
    terms = ir.nodes(first.program.result)
    if any(isinstance(term, ir.Var) and term.slot < 0 for term in terms):
        return first.program == second.program
    return first.program.result == second.program.result


def _gives_sizes(codec: Codec) -> bool:
    """Return whether a decoder of a format with a sign never gives a negative value."""
    causes = [cause.cause for cause in codec.analysis.against_native.causes]
    known = codec.analysis.behaviour
    return "sign" in causes and isinstance(known, Interval) and not (known.lo < 0).any()


def _as_native(where: Placement, scale: str) -> Proposal | Refusal | None:
    candidate, codec, function = where.candidate, where.codec, where.codec.function
    index, config, no_cast = where.context.index, where.context.project.config, where.no_cast
    chosen = as_standard(index, candidate, codec, config, scale, no_cast)
    if chosen is None:
        return None
    if isinstance(chosen, str):
        why = f"{no_cast}; {chosen}" if no_cast else chosen
        return Refusal(candidate, function.module, function.identifier, why)
    if candidate.marked and chosen.verdict.equivalent:
        is_bare = codec.analysis.is_cast and b"bitcast" not in code_only(function.body.text or b"")
        if chosen.shape or is_bare:
            return None
    new = emitted(candidate, replace(chosen, scaling=None))
    return replace(chosen, slowdown=slowdown(codec, new, where.machines) if new else None)
