"""The whole account of a target or a quantiser, and a rule's page."""

from migrator.catalog.formats import FORMATS
from migrator.catalog.machines import DEFAULT_ARCH
from migrator.catalog.rules import Example, Rule
from migrator.output.outcome import Outcome
from migrator.output.report import phrases
from migrator.output.streams import printable
from migrator.passes.blocks.scales import NOTABLE, clipped, faults_of, has_no_bound, stores_another
from migrator.records import Conversion, StorageGroup, Target, Verdict
from migrator.targets.blocks.quantisers import Quantiser


def explain_target(run: Outcome, target: Target) -> str:
    form, arch = FORMATS[target.dtype], run.project.machine.arch
    lines = [
        f"{printable(target.name)} ({target.kind}, "
        f"{phrases.where(run, target.path, target.line)}) implements {target.dtype}.",
        form.summary,
    ]
    lines.append(
        f"Status: {target.status}" + (f": {printable(target.reason)}" if target.reason else "")
    )
    native = (
        f"the cast of Mojo {run.plan.mojo_version}" + f" on {arch}" * (arch != DEFAULT_ARCH)
        if run.project.machine.cast(form)
        else "the OCP format"
    )
    for each in target.conversions:
        if form.is_scale:
            is_encoder = each.direction == "encode"
            native = "the standard" + f" (e8m0-rounding = {each.scale_rounding})" * is_encoder
        lines += [
            "",
            f"{printable(each.name)}: {each.direction}, {each.rewrite}"
            + (f" as {each.helper}" if each.helper else ""),
        ]
        if target.kind == "inline":
            where = (
                f"lines {each.line} to {each.end_line}"
                if each.end_line > each.line
                else f"line {each.line}"
            )
            lines.append(f"  Of `{printable(each.source)}`, in {where}.")
        if each.requires:
            lines.append(f"  It requires {'; '.join(each.requires)}.")
        if each.assumed:
            lines.append(f"  Judged at {printable(', '.join(each.assumed))} only.")
        lines += _verdict(run, each, each.original_vs_native, native)
        if each.convention:
            lines.append(f"  It follows a published rule: {each.convention}.")
        elif each.rule and each.original_vs_rule:
            lines += _verdict(run, each, each.original_vs_rule, f"the nearest rule ({each.rule})")
        lines += [f"  Note: {remark}." for remark in each.remarks]
        if each.rewrite != "kept":
            lines += _verdict(run, each, each.original_vs_rewrite, "its rewrite")
        if each.direction == "decode" and each.original_vs_native.causes:
            lines.append("  Warning: a native read takes these stored codes differently.")
        lines += [
            f"  Caution: {hazard}."
            for direction in (("encode", "merge") if each.direction == "encode" else ("decode",))
            for hazard in run.project.machine.hazards(form, direction, later=True)
        ]
    return "\n".join(lines) + "\n"


def _verdict(run: Outcome, conversion: Conversion, verdict: Verdict, other: str) -> list[str]:
    lines = [f"  Against {other}, {phrases.summary(run, conversion, verdict)}"]
    for each in verdict.causes:
        given = (
            each.input
            if each.input == each.input_decimal
            else f"{each.input_decimal} ({each.input})"
        )
        lines.append(
            f"    {each.cause:10} {each.count:>13,}  {given}: {each.old_decimal} ({each.old}) "
            f"-> {each.new_decimal} ({each.new})" + f", at line {each.line}" * bool(each.line)
        )
    if verdict.undecided:
        lines.append(f"    {phrases.left_open(run, verdict)}")
    return lines


def explain_rule(rule: Rule) -> str:
    """Markdown, which also makes docs/rules.md."""
    title = f"### {rule.id}" + (
        ""
        if rule.examples and any(each.becomes for each in rule.examples)
        else f" ({rule.severity})"
    )
    examples = "\n".join(map(_example, rule.examples))
    return "\n".join(
        [title, "", rule.explanation, *([f"```mojo\n{examples}```\n"] if examples else [])]
    )


def _example(example: Example) -> str:
    version = f" on Mojo {example.mojo}" * (example.mojo != Example("").mojo)
    if example.becomes:
        return f"# Before{version}\n{example.code}\n# After\n{example.becomes}\n"
    verdict = "Reported" if example.finds else "Left alone"
    return f"# {verdict}{version}\n{example.code}\n"


def explain_quantiser(run: Outcome, quantiser: Quantiser) -> str:
    place, scaling = quantiser.place, quantiser.scaling
    where = phrases.where(run, place.path, place.line)
    title = f"{printable(quantiser.function.qualified)} ({where})"
    if scaling is None:
        return f"{title} may be a block quantiser. Its data flow is unclear, so it is not judged.\n"
    rule = scaling.rule
    lines = [
        f"{title} quantises blocks to {scaling.form.dtype}.",
        f"Its scale is {rule.name if rule else 'made by a rule that is none of the usual ones'}.",
        *[f"Judged at {printable(', '.join(quantiser.assumed))} only."] * bool(quantiser.assumed),
    ]
    # The figures take it that an element is cut off, and is read back with the same scale.
    if not has_no_bound(quantiser) and not stores_another(quantiser):
        loss, (low, high) = scaling.clipping.loss, scaling.span
        lines += [
            f"It {clipped(quantiser)}." if loss > NOTABLE else "It clips no block's maximum.",
            *["That is the standard's own rule, so that loss is no finding."]
            * bool(rule and rule.is_standard),
            f"This holds for positive maxima from {low:.3g} to {high:.3g}.",
            "Its worst error on an ordinary maximum, if that is read back with the same scale:",
            f"  {scaling.worst_error:6.1%}  by this scale",
            *(f"  {scaling.error_by(each):6.1%}  by {each.name}" for each in scaling.rivals),
        ]
        if least := scaling.flushes_below:
            lines.append(f"A block whose maximum is below about {least:.2g} can be lost whole.")
    lines += [f"It {printable(fault)}." for fault in faults_of(quantiser)]
    if fault := scaling.at_zero:
        lines.append(f"It fails on a block of zeros: {fault}.")
    return "\n".join(lines) + "\n"


def explain_group(run: Outcome, group: StorageGroup) -> str:
    state = f"blocked at {group.reason}" if group.reason else "--retype moves it"
    rows = [f"  {phrases.where(run, own.path, own.line)}  {own.name}" for own in group.declarations]
    lines = [f"{group.name} holds {group.dtype} codes: {state}", *rows]
    return "".join(f"{printable(row)}\n" for row in lines)
