"""The record of one kind of search, by which a later one skips the units that held nothing."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from tree_sitter import Node

from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.names.units import WHOLE, unit_at
from migrator.mojo.types.infer import Index

Units = dict[str, set[str]]
"""Some units, by their path."""


class Answer(NamedTuple):
    """What a search made of one declaration, in values that can be stored."""

    value: tuple[Any, ...]
    paths: set[str]
    """The files whose lines it speaks of. Any edit to one may move those."""


Answers = dict[tuple[str, str], dict[int, Answer]]
"""By their path and unit, and then by where the declaration starts."""


class Log:
    def __init__(
        self, basis: str = "", left: Units | None = None, answers: Answers | None = None
    ) -> None:
        self.basis = basis
        self.left = left or {}
        """For each file that was searched before, its units that held something or have changed."""
        self.found: Units = {}
        """For each file that is searched now, its units that hold something."""
        self.answers = answers or {}
        """Only for units that have not changed since."""

    def rests_on(self, basis: object) -> bool:
        """Say what the search depends on besides the code. Start afresh if its `repr` is new."""
        is_same, self.basis = self.basis == repr(basis), repr(basis)
        if not is_same:
            self.left, self.answers = {}, {}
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

    def keep(self, symbol: Symbol, value: tuple[Any, ...], paths: Iterable[str]) -> None:
        """Record all that came of a declaration. The value may speak of lines at `paths`."""
        own = self.answers.setdefault(_unit_of(symbol), {})
        own[symbol.node.start_byte] = Answer(value, {symbol.module.path, *paths})

    def recall(self, symbol: Symbol) -> tuple[Any, ...] | None:
        answer = self.answers.get(_unit_of(symbol), {}).get(symbol.node.start_byte)
        return answer.value if answer else None

    def note_failures(self, index: Index) -> None:
        """A search that failed or was cut short has to say so again."""
        for module, node in [*index.faults, *((f.module, f.node) for f in index.limits)]:
            self.note(module, node)


def _unit_of(symbol: Symbol) -> tuple[str, str]:
    return symbol.module.path, unit_at(symbol.module, symbol.node)
