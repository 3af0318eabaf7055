"""Tell which conversions are wrong, and whether new code leaves any fault in one."""

from migrator.passes.conversions.proposal import Proposal
from migrator.plan.explain.gravity import Gravity, gravity
from migrator.records import Verdict
from migrator.targets.model import Codec


def is_wrong(codec: Codec) -> bool:
    verdict = codec.judged
    is_known = gravity(codec.encodes, verdict) <= Gravity.UNDECIDED and not verdict.stochastic
    return is_known and bool(_faults(verdict))


def mends_all(new: Proposal) -> bool:
    """A cause can have one name against the nearest rule, and another against the cast."""
    old, changed = new.codec, {*new.accepted, *_faults(new.verdict)}
    if new.repairs and old.verdict.undecided and "nan" not in changed and _mistakes_a_nan(old):
        return False
    return _faults(old.judged) <= changed or _faults(old.verdict) <= changed


def _mistakes_a_nan(codec: Codec) -> bool:
    """The proof of a repair knows what becomes of a scaled NaN, where the verdict does not."""
    return "nan" in _faults(codec.past_its_scale.analysis.against_native)


def _faults(verdict: Verdict) -> set[str]:
    return {cause.cause for cause in verdict.causes} - {"zero"}
