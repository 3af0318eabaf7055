"""Sentences about verdicts, shared by the reports."""

from migrator.output.outcome import Outcome
from migrator.output.streams import printable
from migrator.plan.explain.reasons import stochastic_phrase
from migrator.records import ACCEPTABLE, Cause, Conversion, Finding, Target, Verdict

_FUSING = "After any edit, the compiler may fuse a * b + c in other places than before."


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def where(run: Outcome, path: str, line: int) -> str:
    shown = run.project.shown(path)
    # An editor can still open this, and a CI runner takes it for no command.
    return f"{printable('./' * shown.lstrip().startswith(':') + shown)}:{line}"


def finding_line(run: Outcome, finding: Finding) -> str:
    place = f"{where(run, finding.path, finding.line)}:{finding.column}"
    return f"{place}: {finding.severity}[{finding.rule}] {printable(finding.message)}"


def main(target: Target, direction: str) -> Conversion | None:
    return next(
        (each for each in target.conversions if each.main and each.direction == direction), None
    )


def share(inputs: int) -> str:
    percent = 100 * inputs / 2**32
    return f"{percent:.1f}% of inputs" if 0.1 <= percent < 99.95 else count(inputs, "input")


def witness(conversion: Conversion, cause: Cause, new: str = "natively") -> str:
    if conversion.direction == "decode":
        return (
            f"code {cause.input} reads as {cause.old_decimal} now and as {cause.new_decimal} "
            f"{new} ({cause.cause})"
        )
    return (
        f"{cause.input_decimal} encodes as {cause.old} ({cause.old_decimal}) now and as "
        f"{cause.new} ({cause.new_decimal}) {new} ({cause.cause})"
    )


def witness_line(encodes: bool, cause: Cause) -> str:
    old, new = cause.old_decimal, cause.new_decimal
    if old == new:
        old, new = cause.old, cause.new
    given = cause.given if encodes else f"code {cause.input}"
    happens = {"an error": "raises", "undefined": "is undefined"}.get(old)
    return (
        f"{given} {happens}, where the standard gives {new}"
        if happens
        else f"{given} gives {old}, not {new}"
    )


def left_open(run: Outcome, verdict: Verdict) -> str:
    place = where(run, verdict.path or "", verdict.line or 1)
    return f"not decided on {verdict.undecided}: {printable(verdict.construct or '')} at {place}"


def summary(run: Outcome, conversion: Conversion, verdict: Verdict) -> str:
    things = "input" if conversion.direction == "encode" else "code"
    if verdict.verdict == "unknown":
        return (
            f"unknown: {printable(verdict.construct or '')} at "
            f"{where(run, verdict.path or '', verdict.line or 1)}"
        )
    nans = (
        f", and {count(verdict.nan_only, things)} may differ only in which NaN"
        if verdict.nan_only
        else ""
    )
    if verdict.stochastic:
        return f"different: it rounds stochastically, {stochastic_phrase(verdict.stochastic)}"
    if verdict.verdict == "different" and not verdict.differing:
        return f"different: {count(verdict.nan_only, things)} give another NaN code"
    return (
        f"{verdict.verdict}: {'at least ' * (not verdict.exact)}{count(verdict.differing, things)} "
        f"differ{'s' * (verdict.differing == 1)}{nans}"
    )


def differences(target: Target) -> list[str]:
    """How a target differs from native, or how this run changes it. Stored data comes first."""
    if target.native or target.accepted:
        return _changes(target)
    pairs = [
        (each, each.original_vs_native)
        for each in (main(target, "decode"), main(target, "encode"))
        if each
    ]
    pairs = [(each, verdict) for each, verdict in pairs if verdict.causes]
    if not pairs:
        return []
    sizes = " and ".join(_size(*each) for each in pairs)
    return [
        f"{printable(target.name)} differs from {target.dtype} on {sizes}:",
        *(f"  {witness(c, v.everyday)}" for c, v in pairs),
    ]


def _size(conversion: Conversion, verdict: Verdict) -> str:
    number = verdict.differing or verdict.nan_only
    return count(number, "stored code") if conversion.direction == "decode" else share(number)


def _changes(target: Target) -> list[str]:
    """Every conversion that this run changes or may change, and every cause."""
    lines, sizes = [], []
    for each in sorted(target.conversions, key=lambda each: (not each.main, each.direction)):
        verdict, name = each.original_vs_rewrite, printable(each.name)
        if each.rewrite == "kept":
            continue
        if each.rewrite == "lifted" and (each.helper is None or verdict.equivalent):
            if each.helper and not each.main and each.original_vs_native.causes:
                lines.append(f"  {name} keeps its own code, and with it its old results")
            continue
        label = "  " if each.main else f"  {name}: "
        if verdict.verdict == "unknown":
            what = "is replaced unproven, and any of its results may change"
            if each.rewrite == "lifted":
                what = "is moved unproven, and does not become the standard's"
            lines.append(
                f"  {name} {what}: the checker stops "
                f"at {printable(verdict.construct or '')} (line {verdict.line})"
            )
        lines += [
            f"{label}{witness(each, cause, 'afterwards')}"
            for cause in sorted(verdict.causes, key=lambda cause: cause != verdict.everyday)
        ]
        if verdict.nan_only:
            things = count(verdict.nan_only, "input" if each.direction == "encode" else "code")
            gives = "will give" if each.direction == "encode" else "may give"
            lines.append(f"{label}{things} {gives} another NaN")
        if each.main and not verdict.equivalent and (verdict.differing or verdict.nan_only):
            sizes.append(_size(each, verdict))
    head = f"changes {printable(target.name)} on {' and '.join(sizes)}"
    head = head if sizes else f"can change {printable(target.name)}"
    return [f"{'--native' if target.native else '--accept'} {head}:", *lines] if lines else []


def promise(run: Outcome) -> str:
    moved = [
        each
        for each in run.plan.targets
        if each.status == "migrated" or any(e.rewrite != "kept" for e in each.conversions)
    ]
    if any(each.native for each in moved):
        return (
            "--native changes results as listed. Data stored in a code whose meaning changes "
            "reads differently."
        )
    if accepted := [e for e in ACCEPTABLE if any(e in each.accepted for each in moved)]:
        return (
            f"Results change only for the accepted causes ({', '.join(accepted)}); all others are "
            f"proven the same.\n{_FUSING}"
        )
    if run.project.config.fix_hazards and any(
        each.rule == "fp4-pointer-index" for each in run.plan.findings
    ):
        return "--fix-hazards changes what packed FP4 code reads and writes."
    if any(group.status == "migrated" for group in run.plan.storage):
        if given := run.project.config.accept or run.project.config.native:
            allowed = f"Results change only as far as {', '.join(given)} allows."
            return f"{allowed}\n{_FUSING}"
        return f"The code computes the same bits: every cast is proven on all inputs.\n{_FUSING}"
    if not moved:
        return ""
    conversions = [c for each in moved for c in each.conversions]
    proven = "every migrated conversion is proven on all of its inputs"
    if any(
        not each.original_vs_rewrite.equivalent or each.assumed
        for each in conversions
        if each.rewrite != "kept"
    ):
        proven = "replaced conversions are proven on all inputs; lifted ones keep their code"
    return f"The code computes the same bits: {proven}.\n{_FUSING}"
