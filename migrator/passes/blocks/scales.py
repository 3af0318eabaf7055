"""Report a scale that clips its block's maximum, or that a block of zeros breaks."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from migrator.mojo.names.modules import Module
from migrator.mojo.syntax.edits import offset_of_line
from migrator.mojo.usage.faults import confined_to
from migrator.passes.model import Context
from migrator.passes.reporter import Reporter
from migrator.records import Finding, Severity
from migrator.targets.blocks.quantisers import Quantiser

NOTABLE = 0.01
"""Less is lost to the rounding of a 16-bit scale."""


def level(context: Context) -> Severity | None:
    return "warning" if context.project.config.strict else None


def _place(context: Context, quantiser: Quantiser) -> tuple[Module, int]:
    module = context.index.modules.all[quantiser.place.path]
    return module, offset_of_line(module.source, quantiser.place.line)


def clips(quantiser: Quantiser) -> bool:
    scaling = quantiser.scaling
    if scaling is None or (scaling.rule and scaling.rule.is_standard):
        return False
    return scaling.clipping.loss > NOTABLE


def clipped(quantiser: Quantiser) -> str:
    scaling = quantiser.scaling
    assert scaling
    loss, witness, is_proven = scaling.clipping
    back = witness * scaling.limit / abs(float(scaling.at([witness])[0]))
    most = f"up to {loss:.1%}" + " (the worst found)" * (not is_proven)
    block = f"the block [{witness:.7g}] comes back as [{back:.4g}]"
    return f"loses {most} of a block's maximum by clipping: {block}"


def report_scales(context: Context, reporter: Reporter, quantisers: list[Quantiser]) -> None:
    for quantiser in quantisers:
        with confined_to(context.index, quantiser.function.module, quantiser.function.node):
            _report_scale(context, reporter, quantiser)


def _report_scale(context: Context, reporter: Reporter, quantiser: Quantiser) -> None:
    name, scaling = quantiser.function.qualified, quantiser.scaling
    given = f" (at {', '.join(quantiser.assumed)})" * bool(quantiser.assumed)
    if scaling and clips(quantiser):
        how = f"; its scale is {scaling.rule.name}" if scaling.rule else ""
        message = f"{name} {clipped(quantiser)}{given}{how}"
        reporter.add("scale-clips", *_place(context, quantiser), message, level(context))
    if scaling and (fault := scaling.at_zero):
        message = f"{name} fails on a block of zeros{given}: {fault}"
        reporter.add("zero-block", *_place(context, quantiser), message, level(context))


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
