"""Decide what is to become of each candidate, from the settings and the suppressions."""

from copy import copy
from dataclasses import replace

from migrator.catalog.versions import NARROW_THE_RANGE
from migrator.errors import MigrationError
from migrator.mojo.usage.faults import confined_to, has_failed
from migrator.passes.model import Context, Decision, Refusal
from migrator.plan.choose.dtypes_setting import modules_for
from migrator.project.naming import bare_name
from migrator.records import allowed_by, with_narrow
from migrator.targets.marked import marked_names
from migrator.targets.model import Candidate
from migrator.targets.named import choosing, naming

SUPPRESSED = "suppressed by a comment"


def check_names(context: Context, candidates: list[Candidate]) -> None:
    """A name under `native` or `only` that matches nothing is an error."""
    project, config = context.project, context.project.config
    for setting, given in (("native", config.native), ("only", config.only)):
        known = {name for each in candidates for name in choosing(project, given, each)}
        for name in given:
            if name in known or (setting, name) == ("native", "all") or _was_target(context, name):
                continue
            listed = ", ".join(sorted({each.name for each in candidates})) or "none"
            raise MigrationError(
                f"{setting}: no target is named {name!r}; the targets are: {listed}"
            )


def _was_target(context: Context, name: str) -> bool:
    """What an earlier run replaced is no target now, yet may still be named."""
    index = context.index
    return bare_name(name) in marked_names(index) or (
        not bare_name(name).isdecimal()
        and any(
            each.kind == "function" and naming(context.project, [name], each)
            for module in modules_for(context, name)
            for each in index.declarations(module)
        )
    )


def decide(context: Context, candidate: Candidate) -> Decision:
    config, mojo, symbol = context.project.config, context.project.mojo, candidate.symbol
    place = (symbol.module, candidate.at)
    native = "all" in config.native or bool(choosing(context.project, config.native, candidate))
    if context.suppressions.cover(*place, "legacy-dtype", "kept-target", "blocked-target"):
        return Decision(candidate, native, skipped=SUPPRESSED)
    if config.only and not choosing(context.project, config.only, candidate):
        return Decision(candidate, native, skipped="not selected by --only")
    is_settled = candidate.marked and not native and not config.accept
    if is_settled or (not candidate.is_struct and not candidate.changeable):
        return Decision(candidate, native)
    if too_old := next((old for old in mojo.allowed if not old.has("native-dtypes")), None):
        why = f"Mojo {too_old.version} is too old for the native dtypes; "
        why += "move to 0.25.7 or later first" if too_old is mojo else NARROW_THE_RANGE
        if candidate.kind == "inline":
            return Decision(candidate, native, barred=dict.fromkeys(candidate.changeable, why))
        return Decision(candidate, native, refusals=(Refusal(candidate, *place, why),))
    if candidate.is_struct:
        return _struct(context, candidate, native=native)
    return proposed(context, candidate, native=native)


def _struct(context: Context, candidate: Candidate, *, native: bool) -> Decision:
    project, symbol = context.project, candidate.symbol
    if symbol.parameters or any(codec.code.vector for codec in candidate.codecs):
        why = "it has compile-time parameters or several lanes, and a native scalar has neither"
        refusal = Refusal(candidate, symbol.module, candidate.at, why)
        return staying(context, Decision(candidate, native), (refusal,))

    hazards: dict[str, list[str]] = {}
    for cpu in project.cpus:
        hazards |= replace(project.machine, arch=cpu).risks(candidate.form, ["move"])
    moves = frozenset(cause for causes in hazards.values() for cause in causes)
    if not native and not moves <= with_narrow(project.config.accept):
        in_place = proposed(context, replace(candidate, stays=True), native=False)
        return replace(in_place, held=f"{next(iter(hazards))}; {allowed_by(moves)}")

    first = proposed(with_settings(context, accept=()), candidate, native=False)
    decision = first
    if native or project.config.accept:
        decision = proposed(context, candidate, native=native, first=first)
    if decision.refusals:
        return staying(context, decision, decision.refusals)
    if not decision.changes:
        return replace(first, barred=decision.barred, moves=moves)
    proposals = first.proposals | decision.proposals
    first_step = replace(first, will_change=True, moves=moves)
    return replace(decision, proposals=proposals, first_step=first_step, moves=moves)


def unless_failed(context: Context, decision: Decision) -> Decision:
    """Leave a candidate alone if any analysis of its code ended in a fault."""
    symbol = decision.candidate.symbol
    if has_failed(context.index, symbol.module, symbol.node):
        return Decision(decision.candidate, decision.native, skipped="its analysis failed")
    return decision


def staying(context: Context, decision: Decision, refusals: tuple[Refusal, ...]) -> Decision:
    """What becomes of a candidate that is refused. A struct may still gain where it is."""
    if not decision.candidate.is_struct:
        return replace(decision, refusals=refusals)
    second = proposed(context, replace(decision.candidate, stays=True), native=decision.native)
    blocks = tuple(refusal for refusal in refusals if not refusal.is_choice)
    return replace(second, blocks=blocks, held=None if blocks else refusals[0].reason)


def with_settings(context: Context, **settings: tuple[str, ...]) -> Context:
    project = copy(context.project)
    project.config = replace(project.config, **settings)  # type: ignore[arg-type]
    return replace(context, project=project)


def proposed(
    context: Context, candidate: Candidate, *, native: bool, first: Decision | None = None
) -> Decision:
    """Propose new code for each main conversion. `first` is a step that comes before this one."""
    from migrator.passes.conversions.proposal import Proposal
    from migrator.passes.conversions.propose import propose

    answers = {}
    for codec in candidate.changeable:
        with confined_to(context.index, codec.function.module, codec.function.node):
            earlier = first.proposals.get(codec) if first else None
            answers[codec] = propose(context, candidate, codec, native=native, earlier=earlier)
    proposals = {old: each for old, each in answers.items() if isinstance(each, Proposal)}
    if candidate.marked and not native:
        proposals = {old: each for old, each in proposals.items() if each.accepted}
    refusals = tuple(each for each in answers.values() if isinstance(each, Refusal))
    barred = {old: each for old, each in answers.items() if isinstance(each, str)}
    return Decision(candidate, native, proposals, refusals=refusals, barred=barred)
