"""A function's graph, with the syntax that each of its nodes came from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tree_sitter import Node as Syntax

from migrator.graph.nodes import Node, Token, in_order, last_write
from migrator.graph.values import Kind, Thing
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import line
from migrator.prover.ir import Place


class Site(NamedTuple):
    """A place in the text that gives a node, and how the function gets there."""

    syntax: Syntax
    """An expression, or the statement in which several branches give one value."""
    kind: Kind
    when: tuple[Node, ...]
    """The tests that hold there."""
    loops: tuple[Token, ...]
    """The loops around it, from the outside in."""
    order: int
    """Sites are numbered as they run."""
    holder: str = ""
    """For such a statement, what holds the value: a variable's name, a result or a store."""


@dataclass(frozen=True)
class Binding:
    """What is fixed in one graph of a function. All else is an `argument` node."""

    values: tuple[tuple[str, Thing], ...] = ()
    """Of parameters, its struct's too, and of arguments."""
    defaults: bool = False
    """Whether a parameter that has no value takes its default, as it does in a call."""
    hopes: bool = False
    """Whether to assume the usual where the types do not tell.

    Then a vector has one lane, two containers share no element, and a value of unknown type is
    the library's. A search may ask for such a graph. No rewrite ever rests on one.
    """
    left_out: frozenset[int] = frozenset()
    """The ids of statements to pass over. That gives a sketch, which only rules a function out."""

    def of(self, function: Symbol) -> "Binding":
        """Return it in the one form that it has among all that give a function the same graph."""
        if self.defaults and not any(formal.default for formal in function.parameters):
            return Binding(self.values, False, self.hopes, self.left_out)
        return self


class Signature(NamedTuple):
    takes: dict[str, Thing]
    """The type of each argument."""
    defaults: dict[str, Thing]
    gives: Thing | None


@dataclass(eq=False)
class Graph:
    function: Symbol
    start: Node
    """Memory on entry."""
    memory: Node
    """Memory on leaving."""
    risks: Node
    """A chain of `check`s, for the values that can fail even if nothing uses them."""
    inputs: dict[str, Thing] = field(default_factory=dict)
    """What stands for each argument, open parameter and captured variable, by its name."""
    results: tuple[Node, ...] = ()
    """One value, or each value of a tuple."""
    table: Thing | None = None
    """The result, if it is a table of constants."""
    sites: dict[Node, list[Site]] = field(default_factory=dict)
    """Where each number is computed or named."""
    effects: list[tuple[Node, Site]] = field(default_factory=list)
    """Each step in the chain of memories, as it was written."""
    values: dict[int, Thing] = field(default_factory=dict)
    """What each expression gives, by the id of its syntax."""
    tests: dict[int, Node] = field(default_factory=dict)
    """The truth of each condition, by the same id."""
    nexts: dict[Node, Node] = field(default_factory=dict)
    """For each variable of a loop, its value in the following turn."""
    variables: dict[Node, str] = field(default_factory=dict)
    """The variable that first held each object."""
    risky: dict[Node, set[tuple[Node, ...]]] = field(default_factory=dict)
    """For each value in `risks`, the tests that hold at each place where it is computed."""
    returns: list[Place] = field(default_factory=list)

    @property
    def place(self) -> Place:
        return Place(self.function.module.path, line(self.function.identifier))

    @cached_property
    def nodes(self) -> list[Node]:
        """All that its results and effects depend on, each after its arguments."""
        return in_order([self.memory, *self.results])

    @cached_property
    def reads_memory(self) -> bool:
        return self.start in in_order(self.results)

    @property
    def writes_memory(self) -> bool:
        return last_write(self.memory) is not self.start


@dataclass(frozen=True, eq=False, kw_only=True)
class Callee(Token):
    """The `value` of a `call`, an `invoke` or a `closure`. Equal ones are one object."""

    function: Symbol
    binding: Binding
    names: tuple[str, ...]
    """The input that each of the node's operands is for."""
    part: int
    """For a `call`, which of the results it is. It is -1 where no result is followed."""
    build: Callable[[Symbol, Binding], Graph] = field(repr=False)

    @property
    def graph(self) -> Graph:
        """It is built when it is first asked for."""
        return self.build(self.function, self.binding)
