"""Work out which values a call can give to a conversion.

    if code != 255:                  The test is `value <= 15`. A test of `code` says nothing that
        decode(code & 15)            can be put in terms of `value`, and is left out.

The test may pass too much, and never too little.
"""

import math
from functools import reduce

import numpy as np

from migrator.catalog.machines import Machine
from migrator.graph import nodes
from migrator.graph.inputs import inputs_of
from migrator.graph.nodes import TRUE, Node, both, in_order, make, negation
from migrator.prover import ir
from migrator.targets.slices.cuts import Cuts
from migrator.targets.slices.ranges import Ranges, is_size
from migrator.targets.whole.factors import number_of
from migrator.targets.whole.uses import Use, conjuncts


def either(first: Node, second: Node) -> Node:
    return nodes.select(first, TRUE, second)


def is_not_negative(value: Node) -> Node:
    signed = f"int{ir.width(value.dtype)}"
    return make("le", "bool", nodes.constant(signed, 0), make("bitcast", signed, value))


def most_of(node: Node) -> float | None:
    """Return the largest finite size of a Float32 that has been made smaller by a constant."""
    if node.dtype != "float32" or node.op not in ("truediv", "mul"):
        return None
    left, right = map(number_of, node.args)
    factor = (right and 1 / right) if node.op == "truediv" else left or right
    largest = float(np.finfo(np.float32).max)
    return float(np.float32(largest * abs(factor))) if factor and abs(factor) < 1 else None


def _is_power_of_two(value: Node) -> bool:
    """Return whether a float is one, or is only doubled and halved from one. It may end at 0."""
    if value.op != "after":
        return math.frexp(number_of(value) or 0)[0] == 0.5
    (variable, following), *_ = nodes.loop_variables(value)
    if following.op not in ("mul", "truediv") or variable not in following.args:
        return False
    factors = [arg for arg in following.args if arg is not variable]
    return all(map(_is_power_of_two, (variable.args[0], *factors)))


def is_at_most(value: Node, most: float) -> Node:
    """Return a test that only finite values above a size fail."""
    size, bound = make("abs", value.dtype, value), nodes.constant(value.dtype, most)
    return either(negation(make("lt", "bool", bound, size)), make("isinf", "bool", value))


def _is_rough_power(value: Node) -> Node:
    """Return a test that a Float32 passes if it is a power of two, or is below the normal ones."""
    bits = make("bitcast", "uint32", value)
    mantissa = make("and", "uint32", bits, nodes.constant("uint32", 0x7FFFFF))
    is_bare = make("eq", "bool", mantissa, nodes.constant("uint32", 0))
    return either(is_bare, make("lt", "bool", bits, nodes.constant("uint32", 0x800000)))


def least_of(value: Node) -> float | None:
    """Return a bound below a float that is never a NaN, as a maximum that starts at 0 is not."""
    if value.op == "after":
        (variable, following), *_ = nodes.loop_variables(value)
        test, *arms = following.args or [following]
        is_chosen = following.op == "select" and test.op in ("lt", "le")
        grows = following.op == "max" and variable in following.args
        grows |= is_chosen and test.args == (variable, arms[0]) and arms[1] is variable
        if grows:
            return least_of(variable.args[0])
        return 0.0 if _is_power_of_two(value) else None
    if value.op == "max":
        return max((x for x in map(least_of, value.args) if x is not None), default=None)
    if value.op in ("mul", "truediv") and (factor := number_of(value.args[1])) and factor > 0:
        least = least_of(value.args[0])  # A little less, since the result is rounded.
        if least is not None and least >= 0:
            return least * (factor if value.op == "mul" else 1 / factor) * 0.999
    number = number_of(value)
    return number if number == number else None


class Inputs:
    def __init__(self, use: Use, machine: Machine) -> None:
        self.use, self.ranges = use, Ranges(Cuts(use.graph), machine)

    def test(self, value: Node) -> Node:
        """Return a test that every value passes which the call can give."""
        return self._possible(self.use.given, value, self.use.tests)

    def _possible(self, node: Node, value: Node, tests: tuple[Node, ...]) -> Node:
        if node.is_constant:
            word = f"uint{ir.width(node.dtype)}"
            return make("eq", "bool", make("bitcast", word, node), make("bitcast", word, value))
        # The bounds of a loop are those of a table or a test, and no promise of its function's.
        own = [] if node.op == "carried" else [c for test in tests for c in conjuncts(test)]
        found = [passed for test in own if (passed := _in_terms_of(test, node, value))]
        if node.op == "select":
            test, then, otherwise = node.args
            first = self._possible(then, value, (*tests, test))
            found.append(either(first, self._possible(otherwise, value, (*tests, negation(test)))))
        elif node.dtype in ir.FLOATS:
            found += self._float_bounds(node, value, tests)
        elif ir.is_integer(node.dtype):
            found += self._integer_bounds(node, value, tests)
        return reduce(both, found, TRUE)

    def _float_bounds(self, node: Node, value: Node, tests: tuple[Node, ...]) -> list[Node]:
        found = [is_not_negative(value)] if is_size(self.use.graph, node) else []
        if (least := least_of(node)) is not None:
            found.append(make("le", "bool", nodes.constant(node.dtype, least), value))
        if most := most_of(node):
            found.append(is_at_most(value, most))
        if node.dtype == "float32" and _is_power_of_two(node):
            found.append(_is_rough_power(value))
        if node.op in ("min", "max") and any(arg.is_constant for arg in node.args):
            limit, other = sorted(node.args, key=lambda arg: not arg.is_constant)
            found.append(
                make("le", "bool", *((value, limit) if node.op == "min" else (limit, value)))
            )
            found.append(either(*(self._possible(side, value, tests) for side in (limit, other))))
        return found

    def _integer_bounds(self, node: Node, value: Node, tests: tuple[Node, ...]) -> list[Node]:
        found = []
        low, high = self._range(node)
        least, most = _limits(node.dtype)
        if low > least:
            found.append(make("le", "bool", nodes.constant(node.dtype, low), value))
        if high < most:
            found.append(make("le", "bool", value, nodes.constant(node.dtype, high)))
        for mask in (arg for arg in node.args if arg.op == "const" and node.op == "and"):
            found.append(make("eq", "bool", make("and", node.dtype, value, mask), value))
        if node.op == "cast" and ir.is_integer((inner := node.args[0]).dtype):
            low, high = self._range(inner)
            if least <= low and high <= most:
                found.append(self._possible(inner, make("cast", inner.dtype, value), tests))
        return found

    def _range(self, node: Node) -> tuple[int, int]:
        known = self.ranges.of(node) if node in self.ranges.cuts.inputs else None
        return (int(known.lo[0]), int(known.hi[0])) if known else _limits(node.dtype)


def _limits(dtype: str) -> tuple[int, int]:
    count = 1 << ir.width(dtype)
    return (0, count - 1) if dtype.startswith("u") else (-count // 2, count // 2 - 1)


def _in_terms_of(test: Node, node: Node, value: Node) -> Node | None:
    """Return a test with a value in the place of a node, if it depends on nothing else."""
    made = {node: value}
    for part in in_order([test], made, ends=nodes.UNKNOWN):
        if part not in made:
            if inputs_of(part) is None:
                return None
            made[part] = nodes.rebuilt(part, [made[arg] for arg in part.args])
    return made[test]
