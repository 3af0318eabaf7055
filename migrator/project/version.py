"""Find the project's Mojo version, and say what that version can do."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

from migrator.errors import MigrationError
from migrator.project.config import decode_text
from migrator.project.data import table

MANIFESTS = ("pixi.toml", "mojoproject.toml", "pyproject.toml", "requirements.txt")
_LOCKS = ("pixi.lock", "magic.lock", "uv.lock")
_NUMBER = r"(\d+(?:\.\d+){0,3})"
_LOCKED = r'/{0}-(\d+\.\d+[\d.]*)|name = "{0}"\s+version = "(\d+\.\d+[\d.]*)'
_REQUIRED = (
    r"""(?m)(?:^[ \t]*["']?{0}["']?[ \t]*=[ \t]*(?:\{{[^}}\n]*?version[ \t]*=[ \t]*)?["']"""
    r"""|(?:^|["']){0}[ \t]*(?=[=><~]=?[ \t]*\d))([^"'\n]*)"""
)

Release = tuple[int, ...]


@cache
def release(text: str) -> Release:
    """Three numbers that sort. A nightly or a beta counts as the release that it leads to."""
    match = re.fullmatch(rf"v?{_NUMBER}(?:\.?\*|[.+-]?(?:dev|a|b|rc|post)[\w.]*)?", text.strip())
    if not match or len(match[1]) > 40:
        raise MigrationError(f"{text!r} is not a Mojo version; give one such as 0.26.1 or 1.2")
    numbers = [int(part) for part in match[1].split(".")]
    if numbers[0] >= 23:  # 24.x and 25.x came before 0.25, which continues their numbering.
        numbers.insert(0, 0)
    return tuple([*numbers, 0, 0][:3])


@dataclass(frozen=True)
class Mojo:
    """A compiler version, and where it was read."""

    release: Release
    source: str

    @property
    def version(self) -> str:
        major, minor, patch = self.release
        return (
            f"{minor}.{patch}"
            if (0, 23) <= self.release < (0, 25, 6)
            else f"{major}.{minor}.{patch}"
        )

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
        return "def" if self.has("def") else "fn"

    def library(self, module: str) -> str:
        return f"std.{module}" if self.has("def") else module


def find_version(read: Callable[[str], bytes], sources: Callable[[], Iterable[bytes]]) -> Mojo:
    for name in (*_LOCKS, *MANIFESTS):
        text = decode_text(read(name))
        for package in ("mojo", "mojo-compiler", "modular", "max"):
            found = _locked(text, package) if name in _LOCKS else _required(text, package)
            if found:
                return Mojo(
                    _from_max(found) if package in ("modular", "max") else release(found), name
                )
    return Mojo(release(_from_code(sources)), "code")


def _locked(text: str, package: str) -> str | None:
    for pattern in _LOCKED.format(package).split("|"):
        if match := re.search(pattern, text):
            return match[1].rstrip(".")
    return None


def _required(text: str, package: str) -> str | None:
    """The oldest version that a requirement admits, or the newest measured under a lone cap."""
    for match in re.finditer(_REQUIRED.format(package), text):
        bounds = re.findall(rf"(?:^|,)\s*([<>=~!^]*)\s*{_NUMBER}", match[1])
        for operator, number in bounds:
            if not operator.startswith(("<", "!")):
                return str(number)
        for operator, number in bounds:
            cap = _from_max(number) if package in ("modular", "max") else release(number)
            admitted = [
                version
                for version in table("compilers")["measured"]
                if release(version) < cap or (operator == "<=" and release(version) == cap)
            ]
            if admitted and operator.startswith("<"):
                return str(admitted[-1])
    return None


def _from_max(number: str) -> Release:
    """MAX kept calendar numbers when Mojo reached 1.0; later ones all take the newer dialect."""
    found = release(number)
    return release("1.0") if (0, 26, 2) < found < (1, 0, 0) else found


def _from_code(sources: Callable[[], Iterable[bytes]]) -> str:
    code = b"\n" + b"\n".join(sources())
    has_fn = re.search(rb"\n[ \t]*fn \w+[\[(]", code)
    if re.search(rb"comptime (?:if|for) ", code):
        return "0.26.2" if has_fn else "1.0"
    if not has_fn and not re.search(
        rb"\nfrom (?:memory|math|testing|sys|collections) import", code
    ):
        return "1.0"
    return "0.26.1"
