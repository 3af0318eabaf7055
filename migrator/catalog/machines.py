"""What a compiler's casts do on one kind of processor."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from migrator.catalog.formats import Format
from migrator.catalog.tables import table
from migrator.catalog.versions import Mojo, release

DEFAULT_ARCH = "x86-64"


def archs() -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = table("machines")["machines"]
    return found


def cpus_of(platforms: Collection[str]) -> list[str]:
    return [name for name, each in archs().items() if set(each.get("platforms", ())) & {*platforms}]


def machine_names() -> list[str]:
    return [name for family, entry in archs().items() for name in (family, *entry.get("like", ()))]


def plain_name(name: str) -> str:
    """Return an accelerator's name without its vendor, as in `nvidia:80` or `amdgpu:gfx942`."""
    vendor, _, bare = name.rpartition(":")
    if vendor not in ("nvidia", "amdgpu"):
        return name
    return f"sm_{bare}" if bare[:1].isdigit() else bare


def family_of(name: str) -> str:
    """Return the machine on record whose casts are those of another."""
    name = plain_name(name)
    return next(f for f, entry in archs().items() if name in (f, *entry.get("like", ())))


def is_gpu(arch: str) -> bool:
    return bool(archs()[arch].get("gpu"))


@dataclass(frozen=True)
class Machine:
    mojo: Mojo
    arch: str = DEFAULT_ARCH
    scale_rounding: str = ""
    """What counts as standard for a power-of-two scale; unset, nearest. The cast rounds up."""
    accepted: frozenset[str] = frozenset()
    """The causes of difference that are allowed, so that hazards with no others do not count."""

    def _records(self, kind: str, form: Format) -> list[dict[str, Any]]:
        return [
            each
            for each in table("machines")[kind]
            if each["dtype"] == form.dtype and self.arch in each["machines"]
        ]

    def cast(self, form: Format) -> dict[str, Any] | None:
        """How it casts to a format at run time, if it can."""
        found = next(filter(self.mojo.within, self._records("casts", form)), None)
        return found and {
            k: v for k, v in found.items() if k not in ("machines", "since", "before")
        }

    def _hazards(self, form: Format, direction: str, later: bool) -> list[dict[str, Any]]:
        found = []
        for hazard in self._records("hazards", form):
            is_later = later and release(hazard.get("since", "0")) > self.mojo.release
            applies = direction in hazard["directions"] and (self.mojo.within(hazard) or is_later)
            if applies and not self.accepted.issuperset(hazard["causes"]):
                found.append(hazard)
        return found

    def hazards(self, form: Format, direction: str, *, later: bool = False) -> list[str]:
        """How the cast depends on the CPU, on this version or also on later ones."""
        return [each["text"] for each in self._hazards(form, direction, later)]

    def risks(self, form: Format, ways: Collection[str]) -> dict[str, list[str]]:
        """Map each hazard of these uses of a format, now or later, to the causes that it needs."""
        hazards = [hazard for way in ways for hazard in self._hazards(form, way, True)]
        return {hazard["text"]: hazard["causes"] for hazard in hazards}

    def merges(self, form: Format) -> list[str]:
        """How a cast to a format can be joined with the code that made its input."""
        return self.hazards(form, "merge", later=True)

    def cost(self, form: Format, direction: str, *, vector: bool) -> int:
        """What a cast costs, in simple operations. A vector's is that of its worst width.

        A compiler that has not been measured on this machine is taken to be as slow as any.
        """
        by_version = table("costs").get(self.arch, {})
        own = by_version.get(str(self.mojo.release), {})
        records = [own] if form.dtype in own else by_version.values()
        found: list[int] = []
        for costs in records:
            if form.dtype in costs:
                scalar, *vectors = costs[form.dtype][direction]
                found += vectors if vector and vectors else [scalar]
        return max(found, default=1)

    def allowed(self) -> list["Machine"]:
        """The same processor under each compiler that the project allows."""
        return [replace(self, mojo=mojo) for mojo in self.mojo.allowed]

    def onwards(self) -> list["Machine"]:
        """The same processor under each allowed compiler, and each later one that was measured."""
        measured = (Mojo(release(version)) for version in table("compilers")["measured"])
        later = [replace(self, mojo=mojo) for mojo in measured if mojo.release > self.mojo.release]
        return [*self.allowed(), *later]
