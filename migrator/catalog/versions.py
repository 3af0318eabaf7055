"""Number Mojo's releases, and say what each can do."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from packaging.version import Version

from migrator.catalog.tables import table
from migrator.errors import MigrationError

_FIRST_YEAR = 23
NARROW_THE_RANGE = "choose one of the versions that the project allows with --mojo-version"


@cache
def release(text: str) -> Version:
    """A version in Mojo's own numbering. A nightly counts as the release that it leads to."""
    try:
        given = Version(text.strip().removesuffix("*").removesuffix("."))
    except ValueError:
        raise MigrationError(
            f"{text!r} is not a Mojo version; give one such as 0.26.1 or 1.2"
        ) from None
    if is_calendar(given):
        return _from_calendar(given.major, given.minor)
    # Nightlies were numbered 0.26.3 on the way to the Mojo of MAX 26.3, which took another number.
    if not given.major and f"{given.minor}.{given.micro}" in table("compilers")["releases"]:
        return Version(table("compilers")["releases"][f"{given.minor}.{given.micro}"])
    beta = "".join(map(str, given.pre or ()))
    return Version(f"{given.major}.{given.minor}.{given.micro}{beta}")


def is_calendar(number: Version) -> bool:
    """Whether a version is numbered by its year, as MAX is and as Mojo was until 25.5."""
    return number.major >= _FIRST_YEAR


def _from_calendar(year: int, number: int) -> Version:
    listed = table("compilers")["releases"]
    if known := listed.get(f"{year}.{number}"):
        return release(known)
    if Version(f"{year}.{number}") < max(map(Version, listed)):
        return Version(f"0.{year}.{number}")
    return following(releases()[-1])


@cache
def releases() -> list[Version]:
    """The releases that are on record, oldest first."""
    return sorted(map(release, table("compilers")["releases"].values()))


def following(version: Version) -> Version:
    """The next release, on record or not."""
    later = (each for each in releases() if each > version)
    return next(later, Version(f"{version.major}.{version.minor + 1}.0"))


@dataclass(frozen=True)
class Mojo:
    """A compiler version, and where it was read."""

    release: Version
    source: str = ""
    others: tuple[Version, ...] = ()
    """The other versions that the project's constraint allows, and that its code fits."""
    is_open: bool = False
    """Whether that goes for the releases to come, too."""
    nightly: str = ""
    """The project's own version, if that is a build between this release and the other one."""

    @property
    def allowed(self) -> list["Mojo"]:
        """Every version on which a patch has to work, this one first."""
        return [self, *map(Mojo, self.others)]

    @property
    def version(self) -> str:
        by_year = Version(f"0.{_FIRST_YEAR}") <= self.release < releases()[0]
        return str(self.release).removeprefix("0." if by_year else "")

    @property
    def measured(self) -> bool:
        return self.release in map(release, table("compilers")["measured"])

    def has(self, feature: str) -> bool:
        return self.release >= release(table("compilers")["since"][feature])

    def within(self, record: dict[str, Any]) -> bool:
        """Whether a record's `since` and `before` bounds hold this version."""
        early = "before" not in record or self.release < release(record["before"])
        return early and self.release >= release(record.get("since", "0"))

    @property
    def function_keyword(self) -> str:
        """`fn`, unless an allowed version rejects it or none needs it."""
        must = any(mojo.has("only-def") for mojo in self.allowed)
        return "def" if must or all(mojo.has("def") for mojo in self.allowed) else "fn"

    @property
    def must_spell_raises(self) -> bool:
        """Whether a new function has to say that it raises. An old `def` does so by itself."""
        return self.function_keyword == "fn" or any(mojo.has("def") for mojo in self.allowed)

    def library(self, module: str) -> str:
        """Spell a module of the standard library in the way that the allowed versions prefer."""
        is_wanted = any(mojo.has("def") for mojo in self.allowed)
        is_known = all(mojo.has("std-imports") for mojo in self.allowed)
        return f"std.{module}" if is_wanted and is_known else module


def between_releases(mojo: Mojo, said: str) -> Mojo:
    """Give a nightly both of its neighbouring releases. `said` is how its version was written."""
    earlier = [version for version in releases() if version < mojo.release]
    is_unreleased = mojo.release not in releases() and mojo.release < releases()[-1]
    is_nightly = re.search(r"\ddev|\.dev", said) or (is_unreleased and mojo.release.is_prerelease)
    if mojo.others or not earlier or not is_nightly:
        return mojo
    later = following(mojo.release) if is_unreleased else mojo.release
    return Mojo(later, mojo.source, (earlier[-1],), nightly=said.split()[-1].lstrip("=~^<>"))
