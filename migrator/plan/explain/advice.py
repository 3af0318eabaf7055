"""Find further flags with which a run would mend something, by trying them."""

from dataclasses import replace
from itertools import product

from migrator.passes.conversions.placement import Placement
from migrator.passes.model import Context, Decision
from migrator.plan.choose.selection import decide, with_settings
from migrator.plan.explain.gravity import Gravity, gravity_of
from migrator.plan.explain.reasons import unmended
from migrator.plan.model import Advice
from migrator.prover.ir import Undecidable
from migrator.records import ACCEPTABLE, NARROW_CAUSES
from migrator.targets.model import Codec

EXAMPLE_GPU = "sm_90"
_MOST_TRIED = 8


def next_flags(context: Context, decisions: list[Decision]) -> Advice | None:
    """For the worst conversion that can be mended, of those asked for if any."""
    config = context.project.config
    left = [
        (each, codec)
        for each in decisions
        if not each.skipped and not each.refusals and not each.native
        for codec in each.candidate.mains
        if codec not in each.proposals or each.candidate.is_struct or each.held
        if not isinstance(codec.analysis.behaviour, Undecidable)
    ]
    asked = {codec for each in decisions for codec in unmended(each, config.accept)}
    left.sort(key=lambda each: (each[1] not in asked, _worst_fault(each[1])))
    for decision, codec in left[:_MOST_TRIED]:
        where = Placement(context, decision.candidate, codec, frozenset())
        named = [config.machines]
        named += [(*config.machines, EXAMPLE_GPU)] * (
            not context.project.gpus and bool(where.kernel)
        )
        risks = replace(where, context=with_settings(context, machines=named[-1])).risks
        for causes, machines in product(_choices(codec, risks), named):
            wanted = {*causes, *config.accept}
            accept = tuple(
                c for c in ACCEPTABLE if c in wanted and NARROW_CAUSES.get(c) not in wanted
            )
            candidate = replace(decision.candidate, stays=bool(decision.blocks))
            tried = decide(with_settings(context, accept=accept, machines=machines), candidate)
            new, old = tried.proposals.get(codec), decision.proposals.get(codec)
            is_new = new and (not old or set(new.accepted) - set(old.accepted))
            is_freed = decision.held and not tried.held
            if tried.goes_ahead and (is_new or is_freed):
                settings = {"--accept": accept, "--machines": machines}
                flags = (e for flag, v in settings.items() if v for e in (flag, ",".join(v)))
                part = f"the {codec.direction}r of " * (
                    decision.candidate.is_struct and not is_freed
                )
                subject = part + decision.candidate.name
                mends = bool(new and new.verdict.causes)
                return Advice(list(flags), subject, mends)
    return None


def _worst_fault(codec: Codec) -> Gravity:
    causes = (e for e in codec.judged.causes if e.cause != "sign")
    return min((gravity_of(codec.encodes, each) for each in causes), default=Gravity.EXACT)


def _choices(codec: Codec, risks: set[str]) -> list[set[str]]:
    """The fewest causes first. Guards on signs and NaNs are often meant."""
    verdict = codec.verdict
    every = {each.cause for each in verdict.causes} | ({"nan-bits"} if verdict.nan_only else set())
    grave = {e.cause for e in verdict.causes if gravity_of(codec.encodes, e) <= Gravity.RANGE} - {
        "sign"
    }
    choices = [grave, grave | risks, every, every | risks] if grave else [every, every | risks]
    return [set(each) for each in dict.fromkeys(map(frozenset, choices))]
