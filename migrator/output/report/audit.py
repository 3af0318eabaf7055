"""The targets as an audit: the worst first, each with its place and its witnesses."""

from collections.abc import Hashable
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from migrator.catalog.formats import FORMATS
from migrator.output.outcome import Outcome
from migrator.output.report import phrases
from migrator.output.streams import printable
from migrator.plan.explain.gravity import Gravity, changes_kind, gravity, worst_first
from migrator.plan.explain.reasons import stochastic_phrase
from migrator.records import Cause, Conversion, Target, with_narrow

_TITLES = {
    Gravity.ORDINARY: "Wrong on ordinary finite values",
    Gravity.RANGE: "Wrong on overflow or subnormals",
    Gravity.SPECIALS: "Different only on NaN or the sign of zero",
    Gravity.UNDECIDED: "Not decided",
    Gravity.STOCHASTIC: "Stochastic, and always a neighbour",
    Gravity.CONVENTION: "Different from the cast by a published rule",
    Gravity.EXACT: "Exact",
}
_SCREEN = 44
"""Lines, besides the wrong rows. Rows past it are only counted, unless they change."""
_MOST_PLACES = 5


class _Row(NamedTuple):
    gravity: Gravity
    error: float
    head: str
    details: list[str]
    is_needed: bool
    sameness: Hashable
    """Two rows with the same are copies of one conversion."""


def _gravity(conversion: Conversion) -> Gravity:
    if conversion.convention and conversion.original_vs_native.causes:
        return Gravity.CONVENTION
    verdict = conversion.original_vs_native if conversion.convention else conversion.judged
    return gravity(conversion.direction == "encode", verdict)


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
    copies: dict[Hashable, list[tuple[_Row, Target]]] = {}
    for target in run.plan.targets:
        row = _row(run, target)
        copies.setdefault(row.sameness, []).append((row, target))
    rows = [_with_places(run, alike) for alike in copies.values()]
    rows.sort(key=lambda row: (row.gravity, -row.error))

    lines: list[str] = []
    room = _SCREEN + sum(1 + len(row.details) for row in rows if row.gravity <= Gravity.RANGE)
    for level, group in groupby(rows, lambda row: row.gravity):
        lines.append(f"{_TITLES[level]}:")
        left = 0
        for row in group:
            if row.is_needed or len(lines) + len(row.details) < room:
                lines += [row.head, *(f"      {detail}" for detail in row.details)]
            else:
                left += 1
        if left:
            lines.append(f"  {left} more; --check lists them")
    return lines


def _with_places(run: Outcome, alike: list[tuple[_Row, Target]]) -> _Row:
    (row, first), others = alike[0], [target for _, target in alike[1:]]
    if not others:
        return row
    places = [
        phrases.where(run, other.path, other.line)
        + ("" if other.name == first.name else f" {printable(other.name)}")
        for other in others
    ]
    shown = places if row.is_needed else places[:_MOST_PLACES]
    more = f", and {len(places) - len(shown)} more" if shown != places else ""
    return row._replace(details=[*row.details, f"the same in {', '.join(shown)}{more}"])


def _row(run: Outcome, target: Target) -> _Row:
    judged, level = _judged(target), worst_of(target)
    what = f"{target.dtype}  {_how(target)}"
    if requires := dict.fromkeys(condition for c in judged for condition in c.requires):
        what += f" (given {'; '.join(requires)})"
    details: dict[str, str] = {}
    for conversion in () if target.native else judged:
        for key, text in _details(run, target, conversion):
            details.setdefault(key, text)
        details |= {remark: remark for remark in conversion.remarks}
    for conversion in target.conversions:
        if conversion not in judged and _gravity(conversion) == Gravity.CONVENTION:
            which = " at ".join(filter(None, [conversion.name, ", ".join(conversion.assumed)]))
            follows = f"{printable(which)} follows a convention: {conversion.convention}"
            details[follows] = follows
        details |= {repair: f"repair: {printable(repair)}" for repair in conversion.repairs}
    worst = [c for c in judged if _gravity(c) == level and c.judged.causes]
    error = max((worst_first(c.direction == "encode", c.judged)[0].error for c in worst), default=0)
    head = f"  {phrases.where(run, target.path, target.line)}  {printable(target.name)}  {what}"
    sameness = (target.kind, what, *map(_behaviour, target.conversions))
    return _Row(level, error, head, [*details.values()], target.status != "kept", sameness)


def _behaviour(conversion: Conversion) -> Hashable:
    """Return what is known of a conversion, less its places. What is not known is its own."""
    verdict = conversion.original_vs_native
    if verdict.construct or verdict.stochastic:
        return conversion
    causes = tuple(replace(cause, path=None, line=None) for cause in verdict.causes)
    return conversion.direction, conversion.assumed, replace(verdict, causes=causes)


def quantisers(run: Outcome) -> list[str]:
    """List every quantiser that was seen, so that one with no finding is known to be judged."""
    lines = []
    for found in run.plan.quantisers:
        head = f"  {phrases.where(run, found.path, found.line)}  {printable(found.name)}"
        lines.append(f"{head}  {found.dtype}" if found.dtype else head)
        if found.worst_loss is None:
            lines.append(
                "      not judged: it takes a maximum and encodes, but is not seen to divide by it"
            )
            continue
        loss = f"clips up to {found.worst_loss:.1%}" if found.worst_loss >= 0.0005 else "clips none"
        loss = "can lose all" if found.worst_loss == 1 else loss
        facts = [f"its scale is {found.rule}", f"it {loss} of a maximum", *found.remarks]
        lines.append(f"      {printable('; '.join(facts))}")
    return ["Quantisers:", *lines] if lines else []


def _how(target: Target) -> str:
    mains = sorted((e for e in target.conversions if e.main), key=lambda e: e.direction != "encode")
    if target.status != "migrated" and (done := [e for e in mains if e.rewrite != "kept"]):
        rewrites = " and ".join(map(_done_to, done))
        return f"{target.status}, with {rewrites} in place"
    if target.status != "migrated":
        ways = " and ".join(dict.fromkeys(each.direction for each in mains))
        return f"{ways}{' inline' * (target.kind == 'inline')}, {target.status}".removeprefix(", ")
    done = [e for e in mains if e.rewrite != "kept"] if target.kind == "inline" else mains
    part = f" in {len(done)} of {len(mains)} places" * (done != mains)
    return ", ".join(dict.fromkeys(map(_done_to, done))) + part


def _done_to(conversion: Conversion) -> str:
    return f"{conversion.direction} {'repaired' if conversion.repairs else conversion.rewrite}"


def _details(run: Outcome, target: Target, conversion: Conversion) -> list[tuple[str, str]]:
    """The worst cause, and each that makes or unmakes a NaN or an infinity."""
    encodes, convention = conversion.direction == "encode", conversion.convention
    verdict = conversion.original_vs_native if convention else conversion.judged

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
    causes = worst_first(encodes, verdict)
    if convention:  # No rule for scales speaks of negative inputs.
        causes = [cause for cause in causes if cause.cause != "sign"]
    shown = [cause for cause in causes if cause is causes[0] or _is_striking(cause)]
    lines = []
    if convention and (causes or conversion.direction == "decode"):
        lines.append((convention, f"convention: {convention}"))
    elif conversion.rule and causes:
        lines.append(
            (conversion.rule, f"against the rule that it is nearest to: {conversion.rule}")
        )
    for each in shown:
        is_setting = FORMATS[target.dtype].is_scale and encodes and each.cause == "rounding"
        by = (
            f", by e8m0-rounding = {conversion.scale_rounding}"
            if is_setting and verdict is conversion.original_vs_native
            else ""
        )
        is_changed = not conversion.original_vs_rewrite.equivalent
        mended = "; mended" * (each.cause in target.accepted and is_changed)
        text = f"{each.cause}: {phrases.witness_line(encodes, each)}{by}{at(each)}{mended}"
        lines.append((f"{conversion.direction} {each.cause}", text))
    if others := [each.cause for each in causes if each not in shown]:
        lines.append((f"{conversion.direction} others", f"also {', '.join(others)}"))
    if verdict.undecided:
        lines.append((f"{conversion.direction} open", phrases.left_open(run, verdict)))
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


def _is_striking(cause: Cause) -> bool:
    """An infinity that stays one differs from the cast, but is no surprise."""
    is_kept = cause.old_decimal == cause.input_decimal
    return cause.cause == "sign" or (changes_kind(cause) and not is_kept)


def obstacles(run: Outcome) -> list[str]:
    """Say why each target stays, or stays wrong."""
    by_reason: dict[str, list[str]] = {}
    for target in run.plan.targets:
        reason = target.reason if target.status == "blocked" else target.obstacle
        if target.status == "kept":
            reason = _with_the_way_on(run, target)
        if reason:
            state = "not mended" if target.status == "migrated" else target.status
            by_reason.setdefault(f"{state}: {reason}", []).append(target.name)
    lines = []
    for reason, repeated in by_reason.items():
        *names, last = dict.fromkeys(repeated)
        subject = f"{', '.join(names)} and {last} are each" if names else f"{last} is"
        lines.append(printable(f"{subject} {reason}"))
    return lines


def _with_the_way_on(run: Outcome, target: Target) -> str:
    ways, key = run.closing().ways, (target.path, target.name, target.dtype)
    way = ways.get(key)
    if way and not with_narrow(run.project.config.accept).issuperset(way.causes):
        mends = "mends it" if way.is_whole else "mends a part of it"
        return f"a run changes no result unless asked; --accept {','.join(way.causes)} {mends}"
    if key in ways and not way and not target.obstacle:
        if native := run.closing().natives.get(key):
            return f"--accept cannot mend it; {native}"
        return "no small edit is proven to mend it; start from the lines shown above"
    return target.obstacle or "a run changes no result unless asked"
