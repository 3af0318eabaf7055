"""Follow a decoded value to the factors that it is multiplied by.

var twice = Float32(DOUBLED[nibble])       2 times the standard's value.
return twice * half_of_scale(code)         A factor of 1/2, so the product is right.
"""

import math
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from migrator.graph import nodes
from migrator.graph.model import Graph
from migrator.graph.nodes import Node
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.types.infer import Index
from migrator.targets.whole.uses import calls, users_in

_SAME_SIZE = "cast bitcast decode widen exact rounded rounded_product encode neg".split()
_CHOICES = ("select", "blend", "after")
_DEEPEST = 3
"""How many times a value is followed out of a function, to the callers."""


class Product(NamedTuple):
    """What a value has been multiplied by, where it is last seen."""

    power: int = 0
    """Of two, in the constants and in the other decoders' results."""
    decoders: frozenset[Symbol | Node] = frozenset()
    has_unknown: bool = False
    """Whether any factor is neither of those."""
    is_kept: bool = False
    """Whether it goes where it is not followed, and may be multiplied there."""
    is_summed: bool = False


@dataclass(frozen=True)
class Factors:
    index: Index
    decoders: Mapping[Symbol | Node, int]
    """The power of each function that decodes, and of each slice's result."""

    def at_calls(self, function: Symbol, start: Product, depth: int = 0) -> Iterator[Product]:
        uses = list(calls(self.index, function)) if depth < _DEEPEST else [None]
        for use in uses:
            if use is None:
                yield start._replace(is_kept=True)
            else:
                yield from self.after(use.graph, use.result, start, depth)
        if not uses:
            yield start

    def after(self, graph: Graph, value: Node, start: Product, depth: int = 0) -> Iterator[Product]:
        """Yield the product at the end of each way. A way ends early where its power is undone."""
        seen = [(value, start)]
        for node, product in seen:
            if product.power == 0:
                yield product
                continue
            if node in graph.results:
                yield from self.at_calls(graph.function, product, depth + 1)
            for user in users_in(graph)[node]:
                if user.op == "mul":
                    step = (user, self._times(product, user.args[user.args[0] is node], 1))
                elif user.op == "truediv" and user.args[0] is node:
                    step = (user, self._times(product, user.args[1], -1))
                elif user.op in _SAME_SIZE or user.op in _CHOICES:
                    step = (user, product)
                elif user.op in ("add", "sub"):
                    step = (user, product._replace(is_summed=True))
                else:
                    if user.dtype != "bool":
                        yield product._replace(is_kept=_keeps(user))
                    continue
                if step not in seen:
                    seen.append(step)

    def _times(self, product: Product, factor: Node, way: int) -> Product:
        called = factor.value.function if factor.op == "call" else None
        if (power := self.decoders.get(called or factor)) is not None:
            return product._replace(
                power=product.power + way * power, decoders=product.decoders | {called or factor}
            )
        if factor.op == "mul":
            return self._times(self._times(product, factor.args[0], way), factor.args[1], way)
        if (number := number_of(factor)) is not None and math.frexp(number)[0] == 0.5:
            return product._replace(power=product.power + way * (math.frexp(number)[1] - 1))
        if factor.op in _SAME_SIZE and factor.op != "bitcast":
            return self._times(product, factor.args[0], way)
        return product._replace(has_unknown=True)


def _keeps(user: Node) -> bool:
    """Return whether an operation may hand a value on. Printing it does not."""
    is_shown = user.op == "opaque" and user.value.name.startswith(("print", "assert"))
    return not is_shown and user.op not in nodes.FAILURES


def number_of(node: Node) -> float | None:
    is_word = node.op == "bitcast" and node.dtype == "float32"
    bits = node.args[0] if is_word else node
    if bits.op != "const" or node.dtype not in ("float32", "float64"):
        return None
    layout = ">f" if node.dtype == "float32" else ">d"
    return float(struct.unpack(layout, bits.value.to_bytes(struct.calcsize(layout)))[0])
