"""A migration as a value."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from migrator.project.tree import Project
from migrator.records import BlockQuantiser, Change, Command, Finding, StorageGroup, Target

if TYPE_CHECKING:
    from migrator.plan.explain.evidence import Evidence


class Way(NamedTuple):
    """The value of --accept that mends a wrong target."""

    causes: list[str]
    is_whole: bool
    """Whether it leaves no fault. If it does, it still mends the worst of some conversion."""


class Closing(NamedTuple):
    commands: tuple[Command, ...]
    ways: Mapping[tuple[str, str, str], Way | None]
    """For a wrong target's path, name and dtype: the way to mend it, or None if there is none."""
    natives: Mapping[tuple[str, str, str], str] = {}
    """For those that no causes mend: what --native does, if it replaces them."""


@dataclass(frozen=True)
class Plan:
    """What a migration would do. Paths are relative to `root`."""

    root: Path
    mojo_version: str
    targets: tuple[Target, ...]
    findings: tuple[Finding, ...]
    changes: tuple[Change, ...]
    removed_names: tuple[str, ...]
    """Public names that users outside the repository can no longer import as they did."""
    _project: Project = field(repr=False, compare=False)
    _evidence: Callable[[], "Evidence"] = field(repr=False, compare=False)
    _closing: Callable[[], Closing] = field(repr=False, compare=False)
    quantisers: tuple[BlockQuantiser, ...] = ()
    storage: tuple[StorageGroup, ...] = ()
