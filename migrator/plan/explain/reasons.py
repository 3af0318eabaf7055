"""Say why a conversion stays as it is."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from migrator.plan.explain.gravity import gravity, worst_first
from migrator.records import Stochastic, Verdict, allowed_by

if TYPE_CHECKING:
    from migrator.passes.model import Decision
    from migrator.targets.model import Codec

_STANDARD = "it already has the standard behaviour"


def why_kept(decision: "Decision") -> str:
    """The worst that there is to say of any of its codecs."""
    codecs, bar = decision.candidate.codecs, obstacle(decision)
    if bar == _STANDARD:
        return bar
    old = min(codecs, key=lambda each: gravity(each.encodes, each.judged))
    reason, is_exact = _reason(old), old.verdict.equivalent
    if len(codecs) > 1 and old.region.nodes:
        reason = f"at line {old.region.lines[0]}, {reason}"
    if is_exact:
        return f"{reason}, but {bar or _no_gain(old)}"
    return f"{reason}; it stays because {bar}" if bar and bar not in reason else reason


def why_it_stays(decision: "Decision") -> str | None:
    """Return None where nothing holds a target but that nobody has asked to change its results."""
    if bar := obstacle(decision):
        return bar
    old = min(decision.candidate.codecs, key=lambda codec: gravity(codec.encodes, codec.judged))
    if old.verdict.verdict == "unknown":
        can_go = not old.oddity and not old.region.nodes and not old.surroundings.doubt
        return "it is not decided" + ("; --native replaces it unproven" if can_go else "")
    if old.verdict.equivalent or old.verdict.stochastic:
        return _no_gain(old)
    if old.convention:
        return "it follows a published rule, which the cast does not"
    if old.oddity and not decision.candidate.changeable:
        return f"{old.oddity}, so no flag changes it"
    return None if old.verdict.causes else f"the cast writes other NaNs; {allowed_by(['nan-bits'])}"


def obstacle(decision: "Decision") -> str | None:
    """What keeps a rewrite from a candidate, where one was asked for or would have been a gain."""
    candidate = decision.candidate
    if decision.skipped or decision.held or decision.barred:
        return decision.skipped or decision.held or next(iter(decision.barred.values()))
    if decision.native:
        if not candidate.mains:
            return candidate.codecs[0].oddity
        differs = any(main.analysis.against_native.causes for main in candidate.mains)
        if differs and candidate.form.is_scale:
            return 'e8m0-edges = "keep" holds its edges as they are; "ocp" gives the standard\'s'
        return _STANDARD
    return None


def unmended(
    decision: "Decision", accept: tuple[str, ...], changes: Mapping["Codec", Verdict]
) -> dict["Codec", str]:
    """What keeps each conversion from the accepted behaviour, where it differs from that.

    One that has `changes` all the same gets them from a callee, which may well mend it.
    """
    return {
        old: why
        for old, why in decision.barred.items()
        if any(each.cause in accept for each in old.verdict.causes)
        and not (old in changes and changes[old].causes)
    }


def _no_gain(old: "Codec") -> str:
    if old.oddity:
        return f"{old.oddity}, so no cast replaces it"
    if old.surroundings.program:
        return "the cast would differ on other values"
    if old.machine.cast(old.form) is None:
        return f"Mojo has no run-time cast for {old.form.dtype}"
    if old.fixed:
        return f"it is proven only at {', '.join(old.fixed)}, and a cast would gain nothing there"
    if old.region.nodes and old.region.source is None:
        return "no variable holds its code; join the two bytes in a UInt16, and that can be cast"
    if old.region.nodes:
        return "the cast would be no shorter"
    return "the cast is not the same on every machine and for every raw value"


def _reason(old: "Codec") -> str:
    verdict = old.verdict
    limits = [f"at {', '.join(old.fixed)}"] if old.fixed else []
    limits += [f"given {condition}" for condition in old.conditions]
    judged = f" (judged {', '.join(limits)})" if limits else ""
    if verdict.verdict == "unknown":
        return f"the checker cannot decide it: {verdict.construct} at line {verdict.line}"
    if verdict.stochastic:
        return f"it rounds stochastically{judged}, {stochastic_phrase(verdict.stochastic)}"
    if both := old.analysis.two_faced:
        ways = " and ".join(f"{given} gives {result}" for given, result in both)
        return f"it rounds one way below 1 and the other way above{judged}: {ways}"
    if verdict.causes and old.convention:
        follows = f"it follows a published rule ({old.convention}){judged}"
        return f"{follows}, and differs from the standard on {_difference(old, verdict, '')}"
    if old.judged.causes:
        other = f"the nearest rule ({old.nearest_rule[0]})" if old.nearest_rule else "the standard"
        found = f"it differs from {other} on {_difference(old, old.judged, judged)}"
        return "; ".join([found, *old.remarks])
    if verdict.causes:
        return f"the checker cannot decide it: {old.judged.construct} at line {old.judged.line}"
    if not verdict.equivalent:
        return f"it writes other NaN codes than the native cast{judged}"
    return f"it equals the standard{judged}"


def _difference(old: "Codec", verdict: Verdict, judged: str) -> str:
    cause, things = worst_first(old.encodes, verdict)[0], "input" if old.encodes else "code"
    count = f"{verdict.differing:,} {things}{'s' if verdict.differing > 1 else ''}"
    count = count if verdict.exact else f"at least {count}"
    found = f"{count}{judged}: {cause.given} gives {cause.old_decimal}, not {cause.new_decimal}"
    return f"{found}; {verdict.undecided} is not decided" if verdict.undecided else found


def stochastic_phrase(found: Stochastic) -> str:
    if found.neighbours:
        return "and always gives one of the input's two neighbours"
    finite = "and gives a neighbour of every finite input, " * bool(found.finite)
    if found.witness is None:
        rest = "NaN or infinity" if found.finite else "every input"
        return f"{finite}but the checker cannot decide whether {rest} gives a neighbour"
    cause = found.witness
    stray = f"{cause.given} gives {cause.old_decimal}, which is no neighbour"
    return f"{finite}but with noise {found.noise}, {stray}"
