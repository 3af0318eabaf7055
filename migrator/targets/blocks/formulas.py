"""Read the formulas that element.py makes: nodes whose only leaves are the data of a block.

They have two operations of their own, each of which gives just its argument on one element.
"""

from collections.abc import Mapping
from contextlib import suppress

from migrator.graph import nodes, program
from migrator.graph.nodes import Node, in_order, rebuilt
from migrator.prover import ir

REDUCTION = "reduction"
"""The largest or the least of some elements. Its `value` counts the loops around it."""
START = "start"
"""A variable, or a container's content, as a loop's turn starts."""
_KEEPING = ("min", "max", "abs", "neg", "cast", START)
"""What may stand between a quotient and its encoder, besides a choice."""


def sources(value: Node) -> set[Node]:
    """Return the data that a value comes from directly, and not through a reduction."""
    return {node for node in in_order([value], ends=(REDUCTION,)) if node.op == "argument"}


def reductions(value: Node) -> list[Node]:
    return [node for node in in_order([value], ends=(REDUCTION,)) if node.op == REDUCTION]


def reduced(value: Node) -> set[Node]:
    """Return the data whose reductions a value depends on."""
    return {node for node in in_order(reductions(value)) if node.op == "argument"}


def elements(value: Node) -> list[Node]:
    """Return the data that a value depends on both directly and through a reduction."""
    return sorted(sources(value) & reduced(value), key=lambda node: node.value.name)


def quotient(value: Node) -> Node | None:
    """Return the last scaling of an element by its block's scale, behind any clamp."""
    pending = [value]
    for node in pending:
        if not elements(node):
            continue
        if node.op in ("mul", "truediv"):
            return node
        if node.op in ("select", "blend"):
            pending += node.args[1:]
        elif node.op in _KEEPING:
            pending += node.args
    return None


def factors(product: Node) -> list[Node]:
    """Return the values, made from a reduction, that a product is multiplied or divided by."""
    found = [product]
    for node in found:
        if node.op in ("mul", "truediv"):
            found += node.args
        elif node.op in ("select", "blend"):
            found += node.args[1:]
    return [node for node in found[1:] if reduced(node)]


def as_program(
    value: Node, when: list[Node], element: Node, fixed: Mapping[Node, float]
) -> ir.Program | None:
    """Return a value as a function of one element. All other data is 1, unless it is `fixed`."""
    plain: dict[Node, Node] = {}
    for node in in_order([value, *when]):
        if node in fixed or (node.op == "argument" and node is not element):
            plain[node] = nodes.constant(node.dtype, fixed.get(node, 1))
        elif node.op in (START, REDUCTION):
            plain[node] = plain[node.args[0]]
        else:
            plain[node] = rebuilt(node, [plain[arg] for arg in node.args])

    given: ir.Expr = ir.Var("float32", 0)
    if element.dtype != given.dtype:
        given = ir.Op(element.dtype, "cast", (given,), ir.NOWHERE)
    tests = [plain[test] for test in when]
    with suppress(ir.Undecidable):
        result = program.expression(plain[value], {element: given}, value.place, given=tests)
        return ir.Program("float32", result, ir.NOWHERE)
    return None
