"""Evaluate nodes in one turn of each loop: an index as a number, and data by its place."""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from migrator.graph import memory, nodes
from migrator.graph.nodes import Node, Token
from migrator.mojo.types.infer import BINARY
from migrator.prover import ir
from migrator.targets.blocks.scopes import Container, Scope, closures_in

LARGE = 64
"""What a length that is not known is taken to be."""
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    **{name: getattr(operator, name) for name in "add sub mul floordiv mod xor rshift".split()},
    **{name: getattr(operator, name) for name in "eq ne lt le gt ge".split()},
    "and": operator.and_,
    "or": operator.or_,
    "lshift": lambda number, by: number << min(by, 64),
    "min": min,
    "max": max,
}
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


class Item(NamedTuple):
    """An element of a container, or something made from it alone."""

    container: Container
    at: int
    half: str = ""
    """`low` or `high`, once it is masked or shifted down."""


class Packed(NamedTuple):
    low: Item | None
    high: Item | None


Datum = int | Item | Packed | list["Datum"] | dict[int, "Datum"] | None
"""A list has adjacent lanes, and a dict has lanes by their offset."""
Halves = dict[tuple[Container | None, int], dict[str, tuple[int, ir.Place]]]
"""For each byte, the element in each of its halves, and where that shows."""


class Turn:
    def __init__(
        self,
        scope: Scope,
        known: dict[Node, Datum],
        products: Halves,
        outer: "Turn | None" = None,
    ) -> None:
        """`known` has the loops' variables. `outer` is the turn around it, or its caller's."""
        self.scope, self.known, self.products, self.outer = scope, known, products, outer
        self.loop: Token | None = None
        self._assumed: dict[Node, bool] = {}

    def turns_of(self, loop: Token) -> Iterator["Turn"]:
        variables = {c: n for c, n in self.scope.graph.nexts.items() if c.value.loop is loop}
        variables = {c: n for c, n in variables.items() if c.dtype != nodes.MEMORY}
        first = self._turn(loop, {c: self.datum(c.args[0]) for c in variables})
        yield first
        yield self._turn(loop, {c: first.datum(following) for c, following in variables.items()})

    def _turn(self, loop: Token, known: dict[Node, Datum]) -> "Turn":
        turn = Turn(self.scope, known, self.products, self)
        turn.loop = loop
        return turn

    def takes(self, tests: Sequence[Node]) -> bool:
        """Return whether a place is reached. An unknown test goes as it is first asked to."""
        for test in tests:
            plain, wanted = (test.args[0], False) if test.op == "not" else (test, True)
            holds = self.datum(plain)
            if not isinstance(holds, int):
                holds = self._assumed.setdefault(plain, wanted)
            if bool(holds) != wanted:
                return False
        return True

    def writers(self, effect: Node) -> list["Turn"]:
        """Return the runs of what an effect calls with data, and of its closures."""
        scopes = [self.scope.enter(arg) for arg in closures_in(effect)]
        if effect.op == "invoke" and any(
            isinstance(self.datum(n), Item | Packed) for n in effect.args[1:]
        ):
            scopes.append(self.scope.enter(effect))
        return [Turn(scope, {}, self.products, self) for scope in scopes if scope]

    def datum(self, node: Node) -> Datum:
        if node not in self.known:
            is_outside = (
                self.loop and self.outer and all(t.loop is not self.loop for t in node.free)
            )
            self.known[node] = (
                self.outer.datum(node) if self.outer and is_outside else self._datum(node)
            )
        return self.known[node]

    def _datum(self, node: Node) -> Datum:
        match node.op:
            case "const":
                return _signed(node) if ir.is_integer(node.dtype) or node.dtype == "bool" else None
            case "argument" if node in self.scope.given and self.outer:
                return self.outer.datum(self.scope.given[node])
            case "argument" if node.dtype == "uint8":
                return Item(self.scope.container(node), 0)
            case "argument" | "name":
                return LARGE if node.dtype in ("int64", "uint64", nodes.OBJECT) else None
            case "load":
                return self._loaded(node)
            case "select" | "blend":
                holds = self.datum(node.args[0])
                sides = node.args[1:]
                return (
                    self.datum(sides[not holds])
                    if isinstance(holds, int)
                    else _only(self._all(sides))
                )
            case "after":
                *_, last = self.turns_of(node.args[1].value.loop)
                found = last.datum(node.args[2])
                return (
                    None if isinstance(found, int) else found or _only(self._all(node.args[1].args))
                )
            case "call" | "result":
                return self._called(node)
            case "apply":
                return self._applied(node)
            case "not":
                return _arithmetic("eq", self.datum(node.args[0]), 0)
        return self._operation(node.op, node, self._all(node.args))

    def _all(self, operands: Sequence[Node]) -> list[Datum]:
        return [self.datum(node) for node in operands if node.dtype != nodes.MEMORY]

    def _loaded(self, node: Node) -> Datum:
        indices = self._all([arg for arg in node.args[2:] if arg.op != "name"])
        if node.value == memory.CELL or memory.is_field(node.value):
            whole = self.datum(node.args[1])
            if isinstance(whole, Item | Packed):
                return whole
            if node.dtype == "uint8":
                return Item(self.scope.container(node), 0)
            return LARGE if node.dtype in ("int64", "uint64") else None
        at = indices[-1] if indices else 0
        return Item(self.scope.container(node), at) if isinstance(at, int) else _only(indices)

    def _called(self, node: Node) -> Datum:
        """A callee counts where it packs, unpacks or fetches. Any other passes its data on."""
        use = node.args[0] if node.op == "result" else node
        given = self._all(use.args)
        has_position = any(
            isinstance(d, int) for n, d in zip(use.args, given, strict=False) if not n.is_constant
        )
        is_index = use.op == "call" and node.dtype == "int64"
        has_data = node.dtype not in nodes.NO_NUMBERS and (has_position or _only(given))
        found = self.scope.result_of(node) if is_index or has_data else None
        if found:
            result = Turn(found[0], {}, self.products, self).datum(found[1])
            data = _only(given)
            is_packed = isinstance(result, Packed) and all(result) and result.low != result.high
            is_pair = len(found[0].graph.results) > 1
            if is_packed or is_pair or data is None or isinstance(result, list | dict):
                return result
            if (
                isinstance(result, Item)
                and isinstance(data, Item)
                and not data.half
                and has_position
            ):
                return result
        return _only(given) or (LARGE if node.dtype == "int64" else None)

    def _applied(self, node: Node) -> Datum:
        name = node.value.name
        if name in BINARY and len(node.args) > 1:
            return self._operation(BINARY[name], node, self._all(node.args)[:2])
        given = self._all([arg for arg in node.args if arg.op != "name"])
        if name == "len":
            return LARGE
        if name == "[]" and len(given) == 2 and isinstance(at := given[1], int):
            whole = given[0]
            if isinstance(whole, list) and whole:
                return whole[at % len(whole)]
            if not isinstance(whole, Item) or not whole.half:
                return Item(self.scope.container(node.args[0]), at)
        if name == "deinterleave":
            return [Item(self.scope.container(node.args[0]), at) for at in (0, 1)]
        if name == "join":
            return {number * LARGE: half for number, half in enumerate(given)}
        if name in ("interleave", "items"):
            return given
        if name in ("Int", "UInt") and not given:
            return LARGE
        return given[0] if len(given) == 1 else _only(given)

    def _operation(self, op: str, node: Node, given: list[Datum]) -> Datum:
        if len(given) == 1 or op == "within":
            return given[0]
        if len(given) != 2:
            return _only(given)
        items = [datum for datum in given if isinstance(datum, Item)]
        if op == "mul" and len(items) == 2:
            other, half = sorted(items, key=lambda item: item.half)
            if half.half and not other.half:
                self.products[half.container, half.at].setdefault(half.half, (other.at, node.place))
        return _arithmetic(op, *given)


def _signed(constant: Node) -> int:
    size: int = ir.width(constant.dtype)
    is_negative = constant.dtype.startswith("int") and constant.value >> size - 1
    return int(constant.value - (1 << size) if is_negative else constant.value)


def _only(values: Sequence[Datum]) -> Datum:
    """Return what comes of several values. Beside a half, another item is a scale."""
    data = [value for value in values if value is not None and not isinstance(value, int)]
    return min(data, key=lambda datum: not getattr(datum, "half", ""), default=None)


def _arithmetic(op: str, left: Datum, right: Datum) -> Datum:
    if isinstance(left, int) and isinstance(right, int):
        with suppress(ArithmeticError, KeyError, ValueError):
            return int(_ARITHMETIC[op](left, right))
        return None
    if op in _COMPARISONS:
        return None
    if isinstance(left, int) and op in ("mul", "and"):
        left, right = right, left
    if isinstance(left, Item) and isinstance(right, int):
        if (op, right) in (("lshift", 4), ("mul", 16)):
            return Packed(None, left)
        if not left.half and (op, right) in (("rshift", 4), ("floordiv", 16), ("and", 0xF0)):
            return left._replace(half="high")
        if not left.half and (op, right) in (("and", 15), ("mod", 16)):
            return left._replace(half="low")
    if op in ("or", "add") and (isinstance(left, Packed) or isinstance(right, Packed)):
        sides = [Packed(side, None) if isinstance(side, Item) else side for side in (right, left)]
        halves = [side for side in sides if isinstance(side, Packed)]
        low, high = (next((side[at] for side in halves if side[at]), None) for at in (0, 1))
        return Packed(low, high)
    if op == "or" and isinstance(right, Item):
        return right  # The left is the byte that it goes into.
    return _only([left, right])
