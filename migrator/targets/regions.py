"""A region of code, lowered to a program."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tree_sitter import Node as Syntax

from migrator.catalog.formats import FORMATS
from migrator.graph.model import Graph, Site
from migrator.graph.nodes import Node
from migrator.graph.values import Kind, Thing
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import line
from migrator.prover.ir import FLOATS, Expr, Program, Var, is_integer

Direction = Literal["encode", "decode"]


class Setting(NamedTuple):
    """The value of a parameter, or of an argument after the first."""

    name: str
    thing: Thing
    spelling: str


Settings = tuple[Setting, ...]


class Region(NamedTuple):
    function: Symbol
    nodes: tuple[Syntax, ...] = ()
    """Its statements and expressions; none where it is the function's whole body."""
    source: Syntax | None = None
    """Where a slice takes its value from, if that is one place."""
    result: Site | None = None
    """Where a slice gives its result."""

    @property
    def lines(self) -> tuple[int, int]:
        nodes = self.nodes or (self.function.identifier, self.function.body)
        return min(map(line, nodes)), max(node.end_point[0] for node in nodes) + 1


class Span(NamedTuple):
    """The part of a graph that a program was made from."""

    graph: Graph
    inputs: dict[Node, Expr]
    """What stands in the program for each node that it starts from."""
    result: Node
    guards: tuple[Node, ...] = ()

    @property
    def sources(self) -> list[Node]:
        """Those of its inputs that are the converted value, and no scale or noise."""
        extras = {n for n, given in self.inputs.items() if isinstance(given, Var) and given.slot}
        return [node for node in self.inputs if node not in extras]


class Input(NamedTuple):
    role: Literal["value", "setting", "scale", "noise", "open"]
    """A setting is held at its default and a scale at 1. An open integer must prove to be noise."""
    name: str
    kind: Kind


@dataclass(frozen=True, eq=False)
class Lowered:
    region: Region
    inputs: tuple[Input, ...]
    """The value that is converted, and then the program's extras."""
    gives: Kind
    program: Program
    operations: tuple[Node, ...]
    """The nodes that the program computes, those of its callees included."""
    fixed: tuple[str, ...] = ()
    """The further arguments and parameters, as `name=value`, at which it is judged."""
    requires: tuple[str, ...] = ()
    """The conditions on its input under which it runs."""
    settings: Settings = ()
    span: Span | None = None

    @property
    def function(self) -> Symbol:
        return self.region.function

    @property
    def takes(self) -> Kind:
        return self.inputs[0].kind

    @property
    def direction(self) -> Direction | None:
        """None where it is no conversion, going by its types."""
        if self.takes.dtype in FLOATS and not self.takes.struct and _is_code(self.gives.dtype):
            return "encode"
        is_float = self.gives.dtype in FLOATS and not self.gives.struct
        return "decode" if is_float and _is_code(self.takes.dtype) else None

    @property
    def encodes(self) -> bool:
        return self.program.encodes

    @property
    def is_open(self) -> bool:
        return any(given.role == "open" for given in self.inputs)

    @property
    def code(self) -> Kind:
        return self.gives if self.encodes else self.takes

    def calls_any(self, functions: Container[Symbol]) -> bool:
        return any(
            node.op == "call" and node.value.function in functions for node in self.operations
        )


def _is_code(dtype: str) -> bool:
    return is_integer(dtype) or dtype in FORMATS
