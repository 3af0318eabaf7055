"""What a function's variables and memory hold at one point, and the ways out of a block."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from tree_sitter import Node as Syntax

from migrator.graph.nodes import Node
from migrator.graph.values import Thing

STOPPED, RETURNED = "stopped", "returned"
"""Variables of the builder's own: whether a turn ends its loop, and the function too."""


def result_key(number: int) -> str:
    """Return the builder's own variable for one of the function's results."""
    return f"result {number}"


@dataclass
class State:
    names: dict[Hashable, Thing]
    """What each variable holds, by the identifier that declares it."""
    memory: Node
    risks: Node

    def copy(self) -> "State":
        return State(dict(self.names), self.memory, self.risks)


class Exit(NamedTuple):
    """A `return`, `raise`, `break` or `continue` that some runs take."""

    test: Node
    """Whether it is taken, provided that no earlier exit of its block was."""
    state: State
    statement: Syntax
    when: tuple[Node, ...]
    """The tests that hold ahead of that statement."""


class Flow(NamedTuple):
    """The ways out of a block, in the order in which they are tested."""

    exits: list[Exit]
    end: State
    """For the runs that take none of them."""
    leaves: bool = False
    """Whether those leave too, so that no run gets to the next statement."""


@dataclass
class Facts:
    """What a build finds out too late. It then starts again, and knows this from the start."""

    in_memory: set[Hashable] = field(default_factory=set)
    """The variables that other code can reach."""
    carried: set[tuple[int, Hashable]] = field(default_factory=set)
    """Each loop and variable, where the loop changes the variable without assigning to it."""
    recursion_has_effects: bool = False

    def __len__(self) -> int:
        return len(self.in_memory) + len(self.carried) + self.recursion_has_effects
