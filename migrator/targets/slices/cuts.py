"""List the ways to read some result of a function as a function of one earlier value.

    var code = Int(codes[i])                          The source.
    var size = Float32(code & 7) * power(code >> 3)   One result.
    out[i] = size * scale                             Another, with `scale` as an extra input.

A cut is kept only if all that the result needs of the source's leaves goes through the source.
Sets of nodes are integers here, with a bit for each node.
"""

from collections import defaultdict
from collections.abc import Iterator
from heapq import heappop, heappush
from typing import NamedTuple

from migrator.graph import nodes
from migrator.graph.inputs import inputs_of, operations
from migrator.graph.model import Graph
from migrator.graph.nodes import Node, in_order
from migrator.prover import ir
from migrator.targets.ingredients import RUNGS, has_ingredient, is_comparison, is_ingredient

_MOST_EXTRAS = 2
"""A scale, and noise. Code that takes more than these is no conversion of one value."""


class Cut(NamedTuple):
    inside: int
    """The nodes after the source, up to and with the result."""
    extras: frozenset[Node]


class Cuts:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        everything = in_order([graph.memory, *graph.results, *graph.sites])
        self.order = [node for node in everything if not node.is_constant]
        self.bit = {node: 1 << number for number, node in enumerate(self.order)}
        self.inputs: dict[Node, list[Node]] = {}
        """For each node that varies, those of its inputs that do. A leaf has none."""
        self.users: dict[Node, list[Node]] = defaultdict(list)
        self.leaves: dict[Node, int] = {}
        self.below: dict[Node, int] = {}
        """All that a node depends on, through what is not modelled too, but not through memory."""
        self.ingredients = self.comparisons = 0
        for node in self.order:
            if node.dtype != nodes.MEMORY:
                self._add(node)

    def _add(self, node: Node) -> None:
        given, bit = inputs_of(node), self.bit[node]
        varying = [arg for arg in given or () if arg in self.inputs]
        if given is not None and not varying:
            return  # It is a loop over constants.
        self.inputs[node] = varying
        self.leaves[node], self.below[node] = (0 if varying else bit), bit
        for arg in varying:
            self.users[arg].append(node)
            self.leaves[node] |= self.leaves[arg]
        for arg in varying or (node.args if node.op != "carried" else ()):
            self.below[node] |= self.below.get(arg, 0)
        if not varying:
            return
        if is_ingredient(node) or (
            node.op == "call" and has_ingredient(operations([node], node.args))
        ):
            self.ingredients |= bit
        if is_comparison(node):
            self.comparisons |= bit

    def members(self, nodes_: int) -> list[Node]:
        found = []
        while nodes_:
            lowest = nodes_ & -nodes_
            found.append(self.order[lowest.bit_length() - 1])
            nodes_ ^= lowest
        return found

    def has_ingredient(self, inside: int) -> bool:
        return bool(inside & self.ingredients) or (inside & self.comparisons).bit_count() >= RUNGS

    def ahead_of_ingredients(self) -> Iterator[Node]:
        """Yield the nodes that an ingredient is computed from. Only those can be a source."""
        wanted = self.ingredients
        if self.comparisons.bit_count() >= RUNGS:
            wanted |= self.comparisons
        ahead: set[Node] = set()
        for node in reversed(self.inputs):
            if node in ahead or wanted & self.bit[node]:
                ahead.update(self.inputs[node])
        return (node for node in self.inputs if node in ahead)

    def following(self, sources: tuple[Node, ...]) -> dict[Node, Cut]:
        """Return each node that is a function of the sources, and of few other values."""
        own = sum(self.bit[source] for source in sources)
        leaves = 0
        for source in sources:
            leaves |= self.leaves[source]
        found = dict.fromkeys(sources, Cut(0, frozenset()))
        pending: list[int] = []
        seen = set(sources)

        def go_on(node: Node) -> None:
            for user in set(self.users[node]) - seen:
                seen.add(user)
                heappush(pending, self.bit[user].bit_length() - 1)

        for source in sources:
            go_on(source)
        while pending:
            node = self.order[heappop(pending)]
            if cut := self._cut_at(node, found, own, leaves):
                found[node] = cut
                go_on(node)
        return {node: cut for node, cut in found.items() if cut.inside}

    def _cut_at(self, node: Node, found: dict[Node, Cut], own: int, leaves: int) -> Cut | None:
        inside, extras = self.bit[node], frozenset[Node]()
        for arg in self.inputs[node]:
            if arg in found:
                inside |= found[arg].inside
                extras |= found[arg].extras
            elif self.below[arg] & own or self.leaves[arg] & leaves:
                return None
            else:
                extras |= self._written(arg)
        is_few = len(extras) <= _MOST_EXTRAS and all(map(_can_be_extra, extras))
        return Cut(inside, extras) if is_few else None

    def _written(self, node: Node) -> set[Node]:
        """Return a node, or else its inputs if it lies within one operation of the text."""
        if node in self.graph.sites or not self.inputs[node]:
            return {node}
        return set().union(*map(self._written, self.inputs[node]))


def _can_be_extra(node: Node) -> bool:
    return node.dtype in ir.FLOATS or ir.is_integer(node.dtype)
