"""A migration as a value."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from migrator.project.tree import Project
from migrator.records import BlockQuantiser, Change, Finding, Target

if TYPE_CHECKING:
    from migrator.plan.explain.evidence import Evidence


class Advice(NamedTuple):
    """Further flags with which a run would change a conversion."""

    flags: list[str]
    subject: str
    mends: bool
    """Whether its numbers would change, and not only its code."""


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
    _advice: Callable[[], Advice | None] = field(repr=False, compare=False)
    quantisers: tuple[BlockQuantiser, ...] = ()
