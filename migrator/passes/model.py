"""What a pass is given, and what it gives back. None of these values is ever changed."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from tree_sitter import Node

from migrator.editing.edit_set import EditSet
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.types.infer import Index
from migrator.passes.suppressions import Suppressions
from migrator.project.tree import Project
from migrator.records import Finding
from migrator.targets.model import Candidate, Codec

if TYPE_CHECKING:
    from migrator.passes.conversions.proposal import Proposal


@dataclass(frozen=True)
class Context:
    project: Project
    index: Index
    suppressions: Suppressions
    is_trial: bool = False
    """Whether only the targets' statuses are wanted, so that tests and prose need not follow."""


class Refusal(NamedTuple):
    """Why a candidate cannot be migrated."""

    candidate: Candidate
    module: Module
    at: Node | int
    reason: str
    is_choice: bool = False
    """Whether only a default is in the way, so that the candidate is kept and not blocked."""


class Result(NamedTuple):
    edits: EditSet
    """Those that the pass was given, and its own."""
    findings: tuple[Finding, ...] = ()
    refusals: tuple[Refusal, ...] = ()


@dataclass(frozen=True, eq=False)
class Decision:
    """What is to become of a candidate."""

    candidate: Candidate
    native: bool = False
    proposals: "dict[Codec, Proposal]" = field(default_factory=dict)
    skipped: str | None = None
    """Why it is left alone on purpose."""
    refusals: tuple[Refusal, ...] = ()
    barred: dict[Codec, str] = field(default_factory=dict)
    """What stands in the way of each rewrite that would have been a gain."""
    first_step: "Decision | None" = None
    """For a struct whose results change: the decision by which it first moves unchanged."""
    will_change: bool = False
    """Whether it is such a first step."""
    blocks: tuple[Refusal, ...] = ()
    """Why a struct stays, whose conversions are then rewritten where they are."""
    held: str | None = None
    """Why a struct stays although none of its uses is in the way. It is then treated likewise."""
    moves: frozenset[str] = frozenset()
    """The causes for which a struct's values may change merely by having the native type."""

    @property
    def accepted(self) -> set[str]:
        return {cause for each in self.proposals.values() for cause in each.accepted}

    @property
    def changes(self) -> bool:
        """Whether its results may change."""
        return self.native or bool(self.accepted)

    @property
    def goes_ahead(self) -> bool:
        candidate = self.candidate
        has_work = candidate.is_struct or bool(self.proposals) or (candidate.marked and self.native)
        return has_work and not self.skipped and not self.refusals

    @cached_property
    def by_function(self) -> "dict[Symbol, Proposal]":
        return {codec.function: proposal for codec, proposal in self.proposals.items()}
