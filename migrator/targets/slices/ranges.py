"""What is known of a value before a slice takes it: its range, or that it is not negative."""

import numpy as np

from migrator.catalog import stdlib
from migrator.catalog.formats import FORMATS
from migrator.catalog.machines import Machine
from migrator.graph import nodes, program
from migrator.graph.model import Graph
from migrator.graph.nodes import Node
from migrator.prover import ir
from migrator.prover.domains import integers
from migrator.prover.domains.interval import Interval, point, unsigned
from migrator.prover.evaluate import Evaluator
from migrator.targets.slices.cuts import Cuts

_KEEP_SIGN = ("add", "mul", "truediv", "min", "cast")


class Ranges:
    def __init__(self, cuts: Cuts, machine: Machine) -> None:
        self.cuts, self.machine = cuts, machine
        self._known: dict[Node, Interval | None] = {}

    def of(self, value: Node) -> Interval | None:
        """Return an enclosure, worked out a step at a time. A float may have none."""
        pending = [value]
        while pending:
            node = pending.pop()
            missing = [arg for arg in self.cuts.inputs[node] if arg not in self._known]
            if missing:
                pending += [node, *missing]
            elif node not in self._known:
                is_whole = ir.is_integer(node.dtype) or node.dtype == "bool"
                found = self._computed(node) if self.cuts.inputs[node] else _masked(node)
                self._known[node] = found or (integers.everything(node.dtype) if is_whole else None)
        return self._known[value]

    def _computed(self, node: Node) -> Interval | None:
        given = {arg: self._known[arg] for arg in self.cuts.inputs[node]}
        extras = tuple(as_extra(known) for known in given.values() if known)
        if len(extras) < len(given) or node.dtype in (*FORMATS, *nodes.NO_NUMBERS):
            return None
        slots = {arg: ir.Var(arg.dtype, -number) for number, arg in enumerate(given, 1)}
        try:
            step = ir.Program(
                "uint8", program.expression(node, slots, node.place), node.place, extras
            )
            ran = Evaluator(step, self.machine, turns=64).run(point(np.zeros(1, np.uint8)))
        except ir.Undecidable:
            return None
        return Interval(ran.value.lo, ran.value.hi) if ran.alive[0] else None


def _masked(node: Node) -> Interval | None:
    """A mask bounds even a value that is not modelled, such as a vector of several lanes."""
    is_mask = node.op == "apply" and node.value.name == "&" and node.dtype.startswith("uint")
    masks = [arg.value for arg in node.args if arg.op == "const"] if is_mask else []
    return Interval(*np.array([[0], masks[:1]], node.dtype)) if masks else None


def as_extra(known: Interval) -> ir.Extra:
    low, high = (ir.Const(side.dtype.name, int(unsigned(side)[0])) for side in known[:2])
    return ir.Extra(low, high)


def is_size(graph: Graph, value: Node) -> bool:
    """Return whether a float is never negative, as a maximum of magnitudes is not.

    All nodes are first taken to be so, and then struck out until nothing changes. So a variable of
    a loop that feeds itself stays as it began.
    """
    reached = {value: _parts(graph, value)}
    pending = [value]
    while pending:
        for part in reached[pending.pop()]:
            if part not in reached:
                reached[part] = _parts(graph, part)
                pending.append(part)

    holding = set(reached)
    while failing := {node for node in holding if not _holds(node, reached[node], holding)}:
        holding -= failing
    return value in holding


def _parts(graph: Graph, node: Node) -> tuple[Node, ...]:
    """Return the values that decide a node's sign."""
    if node.op == "carried":
        return node.args[0], graph.nexts[node]
    if node.op in ("select", "blend"):
        return node.args[1:]
    if node.op == "after":
        return node.args[1:2]
    if node.op == "apply" and node.value.name in stdlib.REDUCTIONS and len(node.args) == 1:
        return node.args
    return node.args if node.op in ("max", *_KEEP_SIGN) else ()


def _holds(node: Node, parts: tuple[Node, ...], holding: set[Node]) -> bool:
    if node.op == "const":
        return not node.value >> ir.width(node.dtype) - 1
    if node.op == "max":
        return not holding.isdisjoint(parts)
    return node.op == "abs" or (bool(parts) and holding.issuperset(parts))
