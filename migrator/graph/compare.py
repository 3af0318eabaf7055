"""Check a rewrite as a whole: the new graph must be the old one, with the proven parts swapped.

    old:  out[i] = bitcast[float32](UInt32(codes[i]) << 16)
    new:  out[i] = Float32(bitcast[bfloat16](codes[i]))

Both store once, to the same place, a value that comes from the same load. So it is enough to prove
that the two ways from the load to the value agree. Had the old code read `codes[i]` a second time
after a store, or called something that the new code does not, the graphs would differ elsewhere.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from migrator.graph import nodes
from migrator.graph.model import Callee, Graph
from migrator.graph.nodes import Node, Token, in_order


class Part(NamedTuple):
    """What lies between two nodes of a graph."""

    source: Node
    result: Node


def swapped(old: Graph, new: Graph, parts: Sequence[Part]) -> dict[Part, list[Part]] | None:
    """Return what stands in the new graph for some parts of the old; None if more changed."""
    if len(old.results) != len(new.results):
        return None
    roots = list(zip((old.memory, *old.results), (new.memory, *new.results), strict=True))
    matcher = _Matcher(parts)
    return matcher.found if matcher.match(roots) else None


def counterpart(old: Node, result: Node, others: Sequence[Part]) -> Node | None:
    """Return the node, among those that a new result is computed from, that is an old one.

    The old one may itself be computed from `others`, which are swapped too.
    """
    matcher = _Matcher(others)
    reached = in_order([result], ends=nodes.UNKNOWN - {"carried"})
    return next((new for new in reached if matcher.match([(old, new)])), None)


class _Matcher:
    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts = {part.result: part for part in parts}
        self.found: dict[Part, list[Part]] = {part: [] for part in parts}
        self.same: set[tuple[Node, Node]] = set()

    def match(self, pending: list[tuple[Node, Node]]) -> bool:
        """Return whether each pair of nodes is the same, but for the parts."""
        seen: set[tuple[Node, Node]] = set()
        met: list[tuple[Part, Node]] = []
        while pending:
            old, new = pair = pending.pop()
            if old is new or pair in seen or pair in self.same:
                continue
            seen.add(pair)
            if old in self.parts:
                met.append((self.parts[old], new))
            elif _label(old) == _label(new):
                pending += zip(old.args, new.args, strict=True)
            elif old.op == "select":  # Both of its sides may have become one value.
                pending += [(side, new) for side in old.args[1:]]
            else:
                return False
        # A part that takes another's result comes last, when that result may have been found.
        met.sort(key=lambda each: each[0].source in self.parts)
        if not all(self._stands_for(part, new) for part, new in met):
            return False
        self.same |= seen
        return True

    def _stands_for(self, part: Part, result: Node) -> bool:
        """Return whether a new node is computed from what stands for a part's source."""
        if result.dtype != part.result.dtype:
            return False
        before = self.parts.get(part.source)
        known = {found.result for found in self.found[before]} if before else set()
        reached = in_order([result], ends=nodes.UNKNOWN - {"carried"})
        for node in sorted(reached, key=lambda each: each not in known):
            if node.dtype == part.source.dtype and self.match([(part.source, node)]):
                self.found[part].append(Part(node, result))
                return True
        return False


def _label(node: Node) -> Hashable:
    """Return what a node is, apart from its arguments, in words that two builds share."""
    value = node.value
    if isinstance(value, Callee):
        function = value.function
        overload = function.overloads.index(function)
        value = (function.module.path, value.name, overload, value.names, value.part)
    elif isinstance(value, Token):
        value = (value.name, value.loop and value.loop.name)
    return node.op, node.dtype, len(node.args), value
