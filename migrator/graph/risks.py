"""Leave out the checks of values that a function's result needs anyway.

var size = table[code]
if code < 16:                    The lookup runs for every code, and the result needs it
    return size                  only for some. So its check stays.
return 0
"""

from weakref import WeakKeyDictionary

from migrator.graph import nodes
from migrator.graph.model import Graph
from migrator.graph.nodes import Node, in_order, loop_variables, rebuilt

_KNOWN: WeakKeyDictionary[Graph, Node] = WeakKeyDictionary()


def other_risks(graph: Graph) -> Node:
    """Return the chain of a function's risks, less those that its only result runs into."""
    if graph not in _KNOWN:
        chain: dict[Node, Node] = {}
        for node in in_order([graph.risks]):
            if node.dtype != nodes.MEMORY:
                continue
            args = [chain.get(arg, arg) for arg in node.args]
            if node.op == "check" and _is_needed(graph, node.args[1]):
                chain[node] = args[0]
            else:
                chain[node] = rebuilt(node, args) if node.op in ("check", "select") else node
        _KNOWN[graph] = chain[graph.risks]
    return _KNOWN[graph]


def _is_needed(graph: Graph, value: Node) -> bool:
    if len(graph.results) != 1 or value.free or value.op in nodes.UNKNOWN:
        return False
    if value not in graph.risky:  # It is in the chain of effects, which a risky value reads.
        return False
    return all(_needs(graph.results[0], value, set(when)) for when in graph.risky[value])


def _needs(result: Node, value: Node, holding: set[Node]) -> bool:
    """Return whether computing a result computes a value, on all inputs that pass some tests."""
    loop = value.args[1].value.loop if value.op == "after" else None
    needs: dict[Node, bool] = {}
    for node in in_order([result], ends=nodes.UNKNOWN - {"carried"}):
        if node is value or (node.op == "after" and node.args[1].value.loop is loop):
            needs[node] = True
        elif node.op == "select":
            test, then, otherwise = node.args
            sides = [] if nodes.negation(test) in holding else [then]
            sides += [] if test in holding else [otherwise]
            needs[node] = needs[test] or all(needs[side] for side in sides)
        elif node.op == "after":
            needs[node] = any(needs[carried.args[0]] for carried, _ in loop_variables(node))
        else:
            needs[node] = node.op not in nodes.UNKNOWN and any(needs[arg] for arg in node.args)
    return needs[result]
