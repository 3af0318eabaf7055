"""The record of one kind of search, by which a later one skips the units that held nothing."""

from collections.abc import Iterable

from tree_sitter import Node

from migrator.mojo.names.modules import Module
from migrator.mojo.names.units import WHOLE, unit_at
from migrator.mojo.types.infer import Index

Units = dict[str, set[str]]
"""Some units, by their path."""


class Log:
    def __init__(self, basis: str = "", left: Units | None = None) -> None:
        self.basis = basis
        self.left = left or {}
        """For each file that was searched before, its units that held something or have changed."""
        self.found: Units = {}
        """For each file that is searched now, its units that hold something."""

    def rests_on(self, basis: object) -> bool:
        """Say what the search depends on besides the code. Start afresh if its `repr` is new."""
        is_same, self.basis = self.basis == repr(basis), repr(basis)
        if not is_same:
            self.left = {}
        return is_same

    def worth_searching(self, modules: Iterable[Module]) -> list[Module]:
        return [module for module in modules if self.left.get(module.path) != set()]

    def to_search(self, modules: Iterable[Module]) -> list[Module]:
        """Return the files that are worth it, and take them as searched. It parses only those."""
        readable = [module for module in self.worth_searching(modules) if not module.problem]
        for module in readable:
            self.found.setdefault(module.path, set())
        return readable

    def skips(self, module: Module, node: Node) -> bool:
        left = self.left.get(module.path, {WHOLE})
        return WHOLE not in left and unit_at(module, node) not in left

    def note(self, module: Module, node: Node | None) -> None:
        """Record that something was found at a node, or with None in the file as a whole."""
        if module.path in self.found:
            self.found[module.path].add(unit_at(module, node) if node else WHOLE)

    def note_failures(self, index: Index) -> None:
        """A search that failed or was cut short has to say so again."""
        for module, node in [*index.faults, *((f.module, f.node) for f in index.limits)]:
            self.note(module, node)
