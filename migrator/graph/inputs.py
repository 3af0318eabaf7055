"""Read a graph as the prover does: which nodes follow from which, and which are unknown to it.

var wide = UInt32(codes[i])      The load is a leaf, whatever its index.
while wide < 8:                  The loop is one step, whose input is the cast.
    wide *= 2
"""

from collections.abc import Iterable
from weakref import WeakKeyDictionary

from migrator.graph import nodes
from migrator.graph.model import Graph
from migrator.graph.nodes import Node, in_order

_FOLLOWED: WeakKeyDictionary[Graph, list[bool]] = WeakKeyDictionary()


def inputs_of(node: Node) -> tuple[Node, ...] | None:
    """Return the values that a node is computed from, or None for a leaf."""
    if node.op in nodes.UNKNOWN or node.dtype in (nodes.MEMORY, nodes.OBJECT, nodes.LIST):
        return None
    if node.op == "after":
        return _from_outside(node)
    if node.op == "call":
        has_object = any(arg.dtype in (nodes.MEMORY, nodes.OBJECT, nodes.LIST) for arg in node.args)
        return None if has_object or not _is_followed(node) else node.args
    return node.args


def _from_outside(after: Node) -> tuple[Node, ...] | None:
    """Return what goes into a loop, unless something in it is unknown."""
    found: dict[Node, None] = {}
    seen, pending = set[Node](), list(after.args)
    while pending:
        node = pending.pop()
        if node in seen:
            continue
        seen.add(node)
        if node.free <= after.free:
            found[node] = None
        elif node.op in ("carried", "after") and node.dtype not in (nodes.MEMORY, nodes.OBJECT):
            pending += node.args
        elif inputs_of(node) is None:
            return None
        else:
            pending += node.args
    return tuple(found)


def _is_followed(call: Node) -> bool:
    """Return whether there is a way to a callee's result on which nothing is unknown."""
    graph: Graph = call.value.graph
    if graph not in _FOLLOWED:
        _FOLLOWED[graph] = [True] * len(graph.results)  # For its calls of itself.
        known: dict[Node, bool] = {}
        for node in in_order(graph.results, ends=nodes.UNKNOWN):
            inputs = inputs_of(node)
            if inputs is None:
                known[node] = node.op == "argument" and node.dtype not in nodes.NO_NUMBERS
            elif node.op == "select":
                test, then, otherwise = (known[arg] for arg in inputs)
                known[node] = test and (then or otherwise)
            else:
                known[node] = all(known.get(arg, True) for arg in inputs)
        _FOLLOWED[graph] = [known[result] for result in graph.results]
    return any(_FOLLOWED[graph][call.value.part :][:1])


def operations(roots: Iterable[Node], stop: Iterable[Node] = ()) -> tuple[Node, ...]:
    """Return the steps that lead from `stop` to some nodes, those of all callees included."""
    ends, unknown = set(stop), nodes.UNKNOWN - {"carried"}
    found = [node for node in in_order(roots, ends, ends=unknown) if node not in ends]
    entered: set[Graph] = set()
    for node in found:
        if node.op == "call" and not node.is_constant and node.value.graph not in entered:
            entered.add(node.value.graph)
            found += in_order(node.value.graph.results, ends=unknown)
    return tuple(node for node in found if not node.is_constant and node.op not in nodes.UNKNOWN)
