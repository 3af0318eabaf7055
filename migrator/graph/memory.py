"""Loads and stores, and what is certain about which of them touch the same place."""

from contextlib import suppress

from migrator.graph import nodes
from migrator.graph.nodes import LIST, MEMORY, OBJECT, Node, Unmodelled, last_write, make, select
from migrator.graph.values import Kind, Literal, Unsupported, coerce
from migrator.prover.ir import Place

ELEMENT = Unmodelled("[]", "this subscript")
END = Unmodelled("append", "a call to `append`")
CELL = Unmodelled("cell", "a variable that other code can reach")
"""The ways into a base, besides a field or a method: by an index, at its end, and as a whole."""
REFERENCE = "a reference"


def field(name: str) -> Unmodelled:
    return Unmodelled(f".{name}", f"the field `{name}`")


def is_field(way: Unmodelled) -> bool:
    return way.name.startswith(".")


def load(
    memory: Node, way: Unmodelled, dtype: str, address: list[Node], place: Place, *, hopes: bool
) -> Node:
    """Return what a place holds. A store that is certainly to that place gives its value.

    With `hopes`, two bases that differ are taken to share nothing.
    """
    memory = last_write(memory)
    while memory.op == "store" and _are_apart(memory.args[1], address[0], hopes):
        memory = last_write(memory.args[0])
    if _writes(memory, way, address):
        stored = memory.args[-1]
        if stored.dtype == dtype or (hopes and dtype == OBJECT):
            return stored
    return make("load", dtype, memory, *address, value=way, place=place)


def _writes(memory: Node, way: Unmodelled, address: list[Node]) -> bool:
    """Return whether the last effect was a store to just this place."""
    is_one_place = way in (ELEMENT, CELL) or is_field(way)
    is_alike = memory.op == "store" and memory.value == way
    return is_one_place and is_alike and list(memory.args[1:-1]) == address


def _are_apart(first: Node, second: Node, hopes: bool) -> bool:
    """Two lists share no element, since a list that is written to has no other name."""
    if hopes:
        return _owner(first) is not _owner(second)
    owners = [node for node in (first, second) if node.op in ("argument", "fresh")]
    owners = [node for node in owners if _owner(node) is node]
    return first is not second and [node.dtype for node in owners] == [LIST, LIST]


def _owner(base: Node) -> Node:
    """Return the container that a pointer or a reference was taken from, if that is known."""
    while base.args and base.args[0].dtype in (OBJECT, LIST):
        if base.op != "apply" and not (
            base.op == "fresh" and base.value.name.startswith(REFERENCE)
        ):
            break
        base = base.args[0]
    return base


def store(memory: Node, way: Unmodelled, address: list[Node], value: Node, place: Place) -> Node:
    if _writes(memory, way, address):
        memory = memory.args[0]
    return make("store", MEMORY, memory, *address, value, value=way, place=place)


def check(memory: Node, value: Node) -> Node:
    """Return memory once a value that may fail is computed. A second time it cannot fail."""
    earlier = memory
    while earlier.op == "check":
        if earlier.args[1] is value:
            return memory
        earlier = earlier.args[0]
    return make("check", MEMORY, memory, value, place=value.place)


def joined(test: Node, then: Node, otherwise: Node, place: Place) -> tuple[Node, list[Node]]:
    """Return memory where two branches meet, and the values that are chosen there.

        if tiny:                     %1 = select tiny, 0.0, x : float32
            out[i] = 0.0             %2 = store ([]) memory, out, i, %1
        else:
            out[i] = x

    Two effects that differ only in their last operand become one. So a value that is stored in
    several branches is one node.
    """
    twins = []
    while then is not otherwise and (sides := _last_operands(then, otherwise)):
        twins.append((then, select(test, *sides, place, (then.place, otherwise.place))))
        then, otherwise = then.args[0], otherwise.args[0]
    memory = select(test, then, otherwise, place)
    for effect, value in reversed(twins):
        operands = (memory, *effect.args[1:-1], value)
        memory = make(effect.op, MEMORY, *operands, value=effect.value, place=place)
    return memory, [value for _, value in twins]


def _last_operands(first: Node, second: Node) -> tuple[Node, Node] | None:
    if first.op not in ("store", "invoke", "opaque") or len(first.args) < 2:
        return None
    if (first.op, first.value, first.args[1:-1]) != (second.op, second.value, second.args[1:-1]):
        return None
    a, b = first.args[-1], second.args[-1]
    with suppress(Unsupported):
        a, b = _typed(a, b.dtype), _typed(b, a.dtype)
    return (a, b) if a.dtype == b.dtype and len(first.args) == len(second.args) else None


def _typed(value: Node, dtype: str) -> Node:
    """A container has one type of element, so a literal takes that of what else is stored."""
    if value.dtype != OBJECT or dtype in nodes.NO_NUMBERS:
        return value
    if value.op == "literal":
        return coerce(Literal(value.value[1]), Kind(dtype), value.place).expr
    if value.op == "select":
        sides = (_typed(side, dtype) for side in value.args[1:])
        return nodes.rebuilt(value, [value.args[0], *sides])
    return value
