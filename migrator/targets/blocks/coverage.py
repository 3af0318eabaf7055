"""Find a maximum that is not its block's: one that leaves an element out, or is never reset.

    for i in range(31):                      The maximum reads x[0] to x[30],
        peak = max(peak, abs(x[i]))
    for i in range(32):                      so x[31] is left out.
        out.append(encode(x[i] / peak))

An element is named only where every index is the same unknown start plus a number.
"""

from collections import Counter
from typing import NamedTuple

from migrator.graph import memory
from migrator.graph.model import Graph
from migrator.graph.nodes import LIST, OBJECT, Node, Token, in_order
from migrator.targets.whole.uses import tests_for

_MOST_ELEMENTS = 4096


class _Sum(NamedTuple):
    """A number, plus some multiple of each of some unknown values."""

    number: int
    terms: Counter[Node]

    def plus(self, other: "_Sum", times: int = 1) -> "_Sum":
        terms = Counter(self.terms)
        terms.update({node: count * times for node, count in other.terms.items()})
        return _Sum(self.number + other.number * times, terms)


class _Unknown(Exception):
    """A loop's turns, or the tests that hold in them, cannot be listed."""


def is_never_reset(graph: Graph, maximum: Node) -> bool:
    """Return whether a loop's maximum starts from its own result for the block before."""
    start = maximum.args[1].args[0]
    return graph.nexts.get(start) is maximum


def left_out(graph: Graph, maximum: Node, quotients: list[Node]) -> int | None:
    """Return such an element's place in its block.

    `maximum` is the `after` of a loop, and `quotients` are the scalings that are encoded.
    """
    scalings = _scalings(graph, maximum, quotients)
    behind = in_order(scalings.values(), ends=("load",))
    read, scaled = [node for node in behind if node.op == "load"], list(scalings)
    loads = [*read, *scaled]
    if any(node.dtype in (LIST, OBJECT) for node in behind):
        return None  # A call may read more elements.
    if not all(map(_is_element, loads)) or len({load.args[1] for load in loads}) != 1:
        return None
    if not all(node in graph.sites for node in (maximum, *loads)):
        return None
    shared = graph.sites[maximum][0].loops
    try:
        seen, used = (
            [index for load in part for index in _indices(graph, load, shared)]
            for part in (read, scaled)
        )
    except _Unknown:
        return None
    if not seen or any(index.terms != seen[0].terms for index in (*seen, *used)):
        return None
    places = sorted({index.number for index in used})
    counted = {index.number for index in seen}
    return next((place for place, number in enumerate(places) if number not in counted), None)


def _is_element(node: Node) -> bool:
    return node.op == "load" and node.value == memory.ELEMENT and len(node.args) == 3


def _scalings(graph: Graph, maximum: Node, quotients: list[Node]) -> dict[Node, Node]:
    """Map each element to its factor or divisor, if it is scaled whenever it is read."""
    found = {}
    for node in quotients:
        tests = tests_for(graph, node, graph.sites[node][0].when)
        for element, scale in (node.args, node.args[::-1]):
            element = element.args[0] if element.op == "cast" else element
            is_always = element in graph.sites and graph.sites[element][0].when == tests
            if is_always and _is_element(element) and maximum in in_order([scale], ends=("load",)):
                found[element] = scale
    return found


def _indices(graph: Graph, load: Node, shared: tuple[Token, ...]) -> list[_Sum]:
    """Return a load's index on each turn of the loops that it does not share with the maximum."""
    site = graph.sites[load][0]
    loops = [loop for loop in site.loops if loop not in shared]
    tests = [test for test in site.when if any(token.loop in loops for token in test.free)]
    if len(tests) != len(loops) or len(loops) > 1:
        raise _Unknown
    turns = [{test.args[0]: value} for test in tests for value in _turns(graph, test)]
    return [_sum(load.args[2], known) for known in (turns if tests else [{}])]


def _turns(graph: Graph, test: Node) -> list[_Sum]:
    """Return the values of a counter for which a loop's test holds."""
    if test.op != "lt" or test.args[0] not in graph.nexts:
        raise _Unknown
    counter, stop = test.args
    start = _sum(counter.args[0], {})
    step = _sum(graph.nexts[counter], {}).plus(_sum(counter, {}), -1)
    length = _sum(stop, {}).plus(start, -1)
    is_known = not any(step.terms.values()) and not any(length.terms.values())
    if not is_known or step.number <= 0 or length.number > _MOST_ELEMENTS:
        raise _Unknown
    return [start._replace(number=start.number + n) for n in range(0, length.number, step.number)]


def _sum(node: Node, known: dict[Node, _Sum]) -> _Sum:
    nothing = _Sum(0, Counter())
    if node in known:
        return known[node]
    if node.op == "const" and node.value < 1 << 31:
        return nothing._replace(number=node.value)
    if node.op in ("add", "sub", "mul"):
        left, right = (_sum(arg, known) for arg in node.args)
        if node.op != "mul":
            return left.plus(right, 1 if node.op == "add" else -1)
        for factor, other in ((left, right), (right, left)):
            if not factor.terms:
                return nothing.plus(other, factor.number)
    if any(token.loop is counter.value.loop for counter in known for token in node.free):
        raise _Unknown
    return _Sum(0, Counter([node]))
