"""Read a version constraint of pip, conda or Poetry as a range of Mojo releases."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from packaging.version import Version

from migrator.catalog.versions import following, is_calendar, release, releases

_MOST_ALTERNATIVES = 1000


class _Clause(NamedTuple):
    """The releases from `low` up to, but without, `high`; or all the others."""

    low: Version | None = None
    high: Version | None = None
    inverted: bool = False
    named: Version | None = None
    """The release that the clause singles out, if any."""

    def admits(self, version: Version) -> bool:
        above, below = not self.low or self.low <= version, not self.high or version < self.high
        return (above and below) != self.inverted


@dataclass(frozen=True)
class Range:
    alternatives: tuple[tuple[_Clause, ...], ...]

    def admits(self, version: Version) -> bool:
        return any(all(each.admits(version) for each in part) for part in self.alternatives)

    @property
    def has_floor(self) -> bool:
        return all(any(c.low and not c.inverted for c in part) for part in self.alternatives)

    @property
    def named(self) -> set[Version]:
        return {each.named for part in self.alternatives for each in part if each.named}

    @property
    def choices(self) -> set[Version]:
        """The releases that it admits: those on record, and others that it shows to exist."""
        outside = {each for each in self.named if not releases()[0] <= each <= releases()[-1]}
        known = set(filter(self.admits, [*releases(), *outside]))
        return known or set(filter(self.admits, self.named))


def parse_range(text: str, *, bare_is_prefix: bool) -> Range:
    """Raises ValueError for what is no constraint. Without an operator, `1.2` can mean `1.2.*`."""
    parts = _alternatives(text.replace("||", "|"))
    return Range(tuple(tuple(_clause(c, bare_is_prefix) for c in _split(part)) for part in parts))


def _alternatives(text: str) -> list[str]:
    """Multiply out conda's parentheses: `(a|b),c` gives `a,c` and `b,c`."""
    pending, found = [text], list[str]()
    while pending:
        if len(pending) + len(found) > _MOST_ALTERNATIVES:
            raise ValueError(text)
        current = pending.pop()
        if group := re.search(r"\(([^()]*)\)", current):
            before, after = current[: group.start()], current[group.end() :]
            pending += [f"{before}{choice}{after}" for choice in group[1].split("|")]
        else:
            found += current.split("|")
    return list(dict.fromkeys(found))


def _split(text: str) -> list[str]:
    """The clauses between commas, or between spaces as in Poetry, without conda's build string."""
    clauses: list[str] = []
    for part in text.split(","):
        for at, word in enumerate(part.split()):
            if at and not clauses[-1].strip("<>=!~^"):
                clauses[-1] += word
            elif not at or word[0] in "<>=!~^":
                clauses.append(word)
    return clauses


def _clause(text: str, bare_is_prefix: bool) -> _Clause:
    number = text.lstrip("<>=!~^")
    operator, number = text.removesuffix(number), number.partition("=")[0]
    if number == "*":
        return _Clause()
    given = Version(number.removesuffix("*").removesuffix("."))
    version, parts = release(str(given)), given.release
    just_past = Version(f"{version}.post0")
    # Mojo's numbers begin with a zero only from 0.25.6 on, so `>=0.25` names no release.
    named = version if is_calendar(given) or version >= releases()[0] else None
    is_series = not given.is_prerelease and (
        number.endswith("*") or operator == "=" or (not operator and bare_is_prefix)
    )
    if operator in ("", "=", "==", "===", "!="):
        low, high = (_first(given), _end(parts)) if is_series else (version, just_past)
        return _Clause(low, max(high, just_past), operator == "!=", named)
    kept = {"~=": len(parts) - 1 or 1, "~": 2, "^": 1 if parts[0] else 2}
    if operator in kept:
        return _Clause(version, max(_end(parts[: kept[operator]]), just_past), named=named)
    if operator == ">=":
        return _Clause(version, named=named)
    if operator == ">":
        return _Clause(just_past, named=following(version) if version >= releases()[-1] else None)
    if operator == "<=":
        return _Clause(high=just_past, named=named)
    if operator == "<" and is_calendar(given) and version > releases()[-1]:
        return _Clause(high=just_past)  # Every MAX past the record counts as the next Mojo.
    if operator == "<" and version <= releases()[0]:
        before = f"0.{version.minor}.{version.micro - 1}" if version.micro > 1 else "0.24.6"
        return _Clause(high=version, named=Version(before))
    if operator == "<":
        return _Clause(high=version)
    raise ValueError(text)


def _first(series: Version) -> Version:
    """Where a series begins, which for 1.0.* is before its betas."""
    return release(str(series)) if is_calendar(series) else Version(f"{series}.dev0")


def _end(series: tuple[int, ...]) -> Version:
    return _first(Version(".".join(map(str, [*series[:3][:-1], series[:3][-1] + 1]))))
