"""All that a run has to show: the plan, its project, and what was done with it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from migrator.plan.model import Closing, Plan
from migrator.project.tree import Project
from migrator.records import Command

if TYPE_CHECKING:
    from migrator.output.verify.verification import Verification
    from migrator.plan.explain.evidence import Evidence


class Outcome(NamedTuple):
    plan: Plan
    project: Project
    evidence: Callable[[], "Evidence"]
    closing: Callable[[], Closing]
    written: bool = False
    backup: Path | None = None
    verification: "Verification | None" = None
    is_check: bool = False

    @property
    def commands(self) -> tuple[Command, ...]:
        """What to run next. After a write the tree is another, and a check has to be quick."""
        return () if self.written or self.is_check else self.closing().commands

    @property
    def patch_base(self) -> Path:
        """The folder to which the patch's paths are relative, and in which `git apply` takes it."""
        return self.project.repository or self.project.folder

    def in_repository(self, path: str) -> str:
        return os.path.relpath(self.plan.root / path, self.patch_base)
