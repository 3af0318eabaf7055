"""Report a scale that clips its block's maximum, or that a block of zeros breaks."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from migrator.mojo.names.modules import Module
from migrator.mojo.syntax.edits import offset_of_line
from migrator.mojo.usage.faults import confined_to
from migrator.passes.model import Context
from migrator.passes.reporter import Reporter
from migrator.records import BlockQuantiser, Finding, Severity
from migrator.targets.blocks.quantisers import Quantiser
from migrator.targets.model import times

if TYPE_CHECKING:
    from migrator.prover.blocks import Scaling

NOTABLE = 0.01
"""Less is lost to the rounding of a 16-bit scale."""
_MOST_OF_THE_RANGE = 0.9


def level(context: Context) -> Severity | None:
    return "warning" if context.project.config.strict else None


def _place(context: Context, quantiser: Quantiser) -> tuple[Module, int]:
    module = context.index.modules.all[quantiser.place.path]
    return module, offset_of_line(module.source, quantiser.place.line)


def clips(quantiser: Quantiser) -> bool:
    scaling = quantiser.scaling
    if scaling is None or has_no_bound(quantiser) or (scaling.rule and scaling.rule.is_standard):
        return False
    return scaling.clipping.loss > NOTABLE


def _comes_back(scaling: "Scaling", maximum: float) -> str:
    back, block = scaling.round_trip(maximum), f"the block [{maximum:.7g}]"
    if back is None:
        return f"{block} is lost"
    return f"{block} comes back as [{back:.4g}]"


def _overflow(scaling: "Scaling") -> str | None:
    size = scaling.overflow
    return f"does not cut off what is too large: {_comes_back(scaling, size)}" if size else None


def clipped(quantiser: Quantiser) -> str:
    assert quantiser.scaling
    loss, witness, is_proven = quantiser.scaling.clipping
    most = f"up to {loss:.1%}" + ("" if is_proven else " (the worst found)")
    return (
        f"loses {most} of a block's maximum by clipping: {_comes_back(quantiser.scaling, witness)}"
    )


def _saturation(quantiser: Quantiser) -> str | None:
    """Say how a scale fails large blocks, unless another scale is there to keep them small."""
    scaling = quantiser.scaling
    if scaling is None or quantiser.has_outer_scale or not scaling.past_its_scale:
        return None
    return f"has a scale that itself saturates: {_comes_back(scaling, scaling.past_its_scale)}"


def stores_another(quantiser: Quantiser) -> str | None:
    if power := quantiser.stored_power:
        return f"stores the E8M0 code of {times(power)} that scale"
    return quantiser.stored_as and f"stores that scale rounded to {quantiser.stored_as}"


def has_no_bound(quantiser: Quantiser) -> bool:
    """Return whether a block's largest element can be lost whatever the rule for its scale."""
    scaling = quantiser.scaling
    return bool(quantiser.wrong_maximum or (scaling and scaling.overflow))


def faults_of(quantiser: Quantiser) -> Iterator[str]:
    scaling = quantiser.scaling
    if quantiser.is_inverted:
        yield "multiplies its elements by the scale that it should divide them by"
    if scaling is None:
        return
    yield from filter(None, [_overflow(scaling), quantiser.wrong_maximum, _saturation(quantiser)])
    if another := stores_another(quantiser):
        yield f"divides its elements by one scale but {another}, so they come back off by as much"
    if small := quantiser.wraps_at:
        yield f"stores a scale that wraps round: the block [{small:g}] gets a huge one"
    if scaling.misses_negatives:
        yield f"takes its scale from the largest value, not magnitude: {_comes_back(scaling, -3)}"
    # Beside a block's E4M3 scale, a further number is the tensor's scale.
    for spelled, other in quantiser.at_other_scales if scaling.has_e4m3_scale else ():
        if (quotient := abs(other.at([3])[0])) > 2 * scaling.limit:
            yield (
                f"leaves the tensor's scale out of its elements: at {spelled} the maximum is "
                f"encoded from {quotient:.3g}, and is cut off at {scaling.limit:g}"
            )


def report_scales(
    context: Context, reporter: Reporter, quantisers: list[Quantiser]
) -> tuple[BlockQuantiser, ...]:
    """Report what is wrong with each quantiser, and return a record of every one."""
    records = []
    for quantiser in quantisers:
        with confined_to(context.index, quantiser.function.module, quantiser.function.node):
            _report_scale(context, reporter, quantiser)
            if not context.project.off_limits(quantiser.place.path):
                records.append(_record(quantiser))
    return tuple(records)


def _report_scale(context: Context, reporter: Reporter, quantiser: Quantiser) -> None:
    name, scaling = quantiser.function.qualified, quantiser.scaling
    given = f" (at {', '.join(quantiser.assumed)})" if quantiser.assumed else ""
    place, severity = _place(context, quantiser), level(context)
    if scaling and clips(quantiser):
        how = f"; its scale is {scaling.rule.name}" if scaling.rule else ""
        reporter.add("scale-clips", *place, f"{name} {clipped(quantiser)}{given}{how}", severity)
    for how in faults_of(quantiser):
        reporter.add("scale-clips", *place, f"{name} {how}", severity)
    if scaling and not quantiser.has_outer_scale and scaling.reach < scaling.largest / 2.01:
        message = f"the elements of {name} reach only {scaling.reach:.4g} of {scaling.largest:g}"
        reporter.add("scale-too-large", *place, message + given, severity)
    if scaling and (fault := scaling.at_zero):
        message = f"{name} fails on a block of zeros{given}: {fault}"
        reporter.add("zero-block", *place, message, severity)


def _record(quantiser: Quantiser) -> BlockQuantiser:
    scaling, where = quantiser.scaling, (quantiser.function.qualified, *quantiser.place)
    if scaling is None:
        return BlockQuantiser(*where, quantiser.dtype, None, None)
    remarks = [f"judged at {', '.join(quantiser.assumed)}"] if quantiser.assumed else []
    if scaling.reach < _MOST_OF_THE_RANGE * scaling.largest:
        remarks.append(f"its elements reach only {scaling.reach:.4g} of {scaling.largest:g}")
    if another := stores_another(quantiser):
        remarks.append(f"that is the scale that it divides by, but it {another}")
    if scaling.misses_negatives:
        remarks.append("that holds only where the largest magnitude is that of a positive element")
    if fault := _overflow(scaling) or quantiser.wrong_maximum:
        remarks.append(f"it {fault}")
    elif scaling.has_narrow_range and not another:
        remarks.append("that bound holds for maxima from {:.3g} to {:g}".format(*scaling.span))
    rule = scaling.rule.name if scaling.rule else "made by none of the usual rules"
    loss = 1.0 if has_no_bound(quantiser) else round(float(scaling.clipping.loss), 4)
    return BlockQuantiser(*where, quantiser.dtype, rule, loss, tuple(remarks))


def report_changes(
    context: Context, reporter: Reporter, before: list[Quantiser], after: list[Quantiser]
) -> float | None:
    """The worst error of each quantiser whose scale a run changes. Gives the worst afterwards."""
    for old in before:
        alike = [each for each in after if each.key == old.key]
        new = next((e for e in alike if e.assumed == old.assumed), next(iter(alike), None))
        if not old.scaling or (new and new.scaling and old.scaling.has_rule_of(new.scaling)):
            continue
        message = f"the worst error on a block's maximum in {old.function.qualified} is "
        message += f"{old.scaling.worst_error:.1%} now"
        if new and new.scaling:
            message += f" and {new.scaling.worst_error:.1%} afterwards"
            message += f"; it then {clipped(new)}" if clips(new) else ""
        else:
            message += ", and cannot be told afterwards"
        reporter.add("native-change", *_place(context, old), message)
    return max((each.scaling.worst_error for each in after if each.scaling), default=None)


def with_block_error(findings: Iterable[Finding], error: float | None) -> Iterator[Finding]:
    """Give the figure as the reason for each widened bound."""
    why = f"; a block can be off by {error or 0:.1%} of its maximum, which is all of a small value"
    for each in findings:
        is_widened = error and each.rule == "tolerance-widened"
        yield replace(each, message=each.message + why) if is_widened else each
