"""The targets as an audit: the worst first, each with its place and its witnesses."""

from itertools import groupby
from typing import NamedTuple

from migrator.catalog.formats import FORMATS
from migrator.output.outcome import Outcome
from migrator.output.report import phrases
from migrator.output.streams import printable
from migrator.plan.explain.gravity import Gravity, changes_kind, gravity, gravity_of
from migrator.plan.explain.reasons import stochastic_phrase
from migrator.records import Cause, Conversion, Target

_TITLES = {
    Gravity.ORDINARY: "Wrong on ordinary finite values",
    Gravity.RANGE: "Wrong on overflow or subnormals",
    Gravity.SPECIALS: "Different only on NaN or the sign of zero",
    Gravity.UNDECIDED: "Not decided",
    Gravity.STOCHASTIC: "Stochastic, and always a neighbour",
    Gravity.EXACT: "Exact",
}
_SCREEN = 44
"""Lines. Rows past it are only counted, unless they change or are blocked."""


class _Row(NamedTuple):
    gravity: Gravity
    lines: list[str]
    is_needed: bool


def _gravity(conversion: Conversion) -> Gravity:
    return gravity(conversion.direction == "encode", conversion.original_vs_native)


def _judged(target: Target) -> list[Conversion]:
    """A struct is judged by its main conversions, and by others that are in a worse state."""
    worst = min((_gravity(e) for e in target.conversions if e.main), default=Gravity.EXACT)
    others = [
        e for e in target.conversions if not e.main and _gravity(e) < min(worst, Gravity.UNDECIDED)
    ]
    return sorted([*(e for e in target.conversions if e.main), *others], key=_gravity)


def worst_of(target: Target) -> Gravity:
    return min(map(_gravity, _judged(target)), default=Gravity.UNDECIDED)


def audit(run: Outcome) -> list[str]:
    rows = sorted((_row(run, each) for each in run.plan.targets), key=lambda each: each.gravity)
    lines: list[str] = []
    for level, group in groupby(rows, lambda each: each.gravity):
        lines.append(f"{_TITLES[level]}:")
        left = 0
        for row in group:
            if row.is_needed or len(lines) + len(row.lines) <= _SCREEN:
                lines += row.lines
            else:
                left += 1
        lines += [f"  {left} more; --check lists them"] * bool(left)
    return lines


def _row(run: Outcome, target: Target) -> _Row:
    place, level = phrases.where(run, target.path, target.line), worst_of(target)
    head = f"  {place}  {printable(target.name)}  {target.dtype}  {_how(target)}"
    requires = dict.fromkeys(each for judged in _judged(target) for each in judged.requires)
    head += f" (given {'; '.join(requires)})" * bool(requires)
    details: dict[str, str] = {}
    for each in _judged(target) if not target.native else ():
        for key, text in _details(run, target, each):
            details.setdefault(key, f"      {text}")
    return _Row(level, [head, *details.values()], target.status != "kept")


def _how(target: Target) -> str:
    mains = sorted((e for e in target.conversions if e.main), key=lambda e: e.direction != "encode")
    if target.status != "migrated" and (done := [e for e in mains if e.rewrite != "kept"]):
        rewrites = " and ".join(f"{e.direction} {e.rewrite}" for e in done)
        return f"{target.status}, with {rewrites} in place"
    if target.status != "migrated":
        ways = " and ".join(dict.fromkeys(each.direction for each in mains))
        return f"{ways}{' inline' * (target.kind == 'inline')}, {target.status}".removeprefix(", ")
    done = [e for e in mains if e.rewrite != "kept"] if target.kind == "inline" else mains
    part = f" in {len(done)} of {len(mains)} places" * (done != mains)
    return ", ".join(dict.fromkeys(f"{each.direction} {each.rewrite}" for each in done)) + part


def _details(run: Outcome, target: Target, conversion: Conversion) -> list[tuple[str, str]]:
    """The worst cause, and each that makes or unmakes a NaN or an infinity."""
    verdict, encodes = conversion.original_vs_native, conversion.direction == "encode"

    def at(cause: Cause) -> str:
        if not cause.path or not cause.line:
            return ""
        is_here = cause.path == target.path
        return (
            f" ({f'line {cause.line}' if is_here else phrases.where(run, cause.path, cause.line)})"
        )

    if verdict.verdict == "unknown":
        return [
            (
                conversion.direction,
                phrases.summary(run, conversion, verdict).removeprefix("unknown: "),
            )
        ]
    if noisy := verdict.stochastic:
        stray = noisy.witness
        said = (
            stray
            and f"with noise {noisy.noise}, {stray.given} gives {stray.old_decimal}{at(stray)}"
        )
        if noisy.neighbours is None:
            return [("noise", f"it rounds stochastically, {stochastic_phrase(noisy)}")]
        return [("noise", f"no neighbour: {said}")] if said else []
    causes = sorted(verdict.causes, key=lambda e: (gravity_of(encodes, e), e.cause != "rounding"))
    shown = [
        each for each in causes if each is causes[0] or changes_kind(each) or each.cause == "sign"
    ]
    lines = []
    for each in shown:
        is_setting = FORMATS[target.dtype].is_scale and encodes and each.cause == "rounding"
        by = f", by e8m0-rounding = {run.project.config.e8m0_rounding or 'nearest'}" * is_setting
        is_changed = not conversion.original_vs_rewrite.equivalent
        mended = "; mended" * (each.cause in target.accepted and is_changed)
        text = f"{each.cause}: {phrases.witness_line(encodes, each)}{by}{at(each)}{mended}"
        lines.append((f"{conversion.direction} {each.cause}", text))
    if others := [each.cause for each in causes if each not in shown]:
        lines.append((f"{conversion.direction} others", f"also {', '.join(others)}"))
    if (
        len({each.assumed for each in target.conversions if each.direction == conversion.direction})
        > 1
        and target.kind != "struct"
    ):
        mode = f"at {', '.join(conversion.assumed)}, " * bool(conversion.assumed)
        lines = [(mode + key, mode + text) for key, text in lines]
    if not lines and not verdict.equivalent:
        lines.append(("nan", "nan: it writes another NaN code than the cast"))
    return lines


def obstacles(run: Outcome) -> list[str]:
    """Why targets stay, or stay wrong, beyond what their rows say."""
    by_reason: dict[str, list[str]] = {}
    for each in run.plan.targets:
        reason = each.reason if each.status == "blocked" else each.obstacle
        if reason:
            state = "not mended" if each.status == "migrated" else each.status
            by_reason.setdefault(f"{state}: {reason}", []).append(each.name)
    return [
        printable(f"{_listed(names)} {'are' if len(set(names)) > 1 else 'is'} {reason}")
        for reason, names in by_reason.items()
    ]


def _listed(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    return f"{names[0]} and {len(names) - 1} more" if names[2:] else " and ".join(names)
