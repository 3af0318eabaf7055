"""The nodes of a function's graph. Each is one value, given by an operation on other nodes.

    var wide = UInt32(code)          %1 = cast code : uint32
    if wide > 9:                     %2 = lt 9, %1 : bool
        wide = 9                     %3 = select %2, 9, %1 : uint32

Equal nodes are one object, so `a is b` means that two expressions have the same value. Memory is a
value too. A store gives a new memory, so the chain of memories is the order of the effects.

| Operation | Arguments | Meaning |
|---|---|---|
| `const` | | A number, whose bits are its `value` |
| `name` | | What is known only by its name, such as a type or a constant of a library |
| `literal` | | A stored number whose type is not known |
| `argument` | | A value from outside: an argument, a parameter, a capture, or the first memory |
| `undefined` | | A variable that has no value yet |
| `add`, `cast`, ... | operands | What rules/operations.toml lists. The prover models each |
| `select` | test, a, b | Where branches meet. Only the chosen side is computed |
| `carried` | start | A variable of a loop, at the start of a turn |
| `after` | test, carried, next, ... | The first of those variables, once the test fails |
| `table`, `append`, `put` | items; table, item; table, item, index | A local list of numbers |
| `item`, `length` | table, index; table | What it holds |
| `call` | arguments, and memory if it is read | One result of a function of the project |
| `apply` | operands, and memory if it is read | A pure operation that is not modelled |
| `load` | memory, base, indices | A field or an element |
| `fresh` | operands | A new object, such as a list or a copy of a struct |
| `closure` | captures | A nested function |
| `store` | memory, base, indices, value | Memory after a write |
| `invoke` | memory, arguments | Memory after a function of the project |
| `assert`, `raise` | memory, operands | The same memory, unless the function fails here |
| `check` | memory, value | The same, where it is computing that value that may fail |
| `opaque` | memory, operands | Memory after anything else |
| `result` | invoke or opaque | What that gave back |
"""

from collections.abc import Container, Hashable, Iterable
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from typing import Any
from weakref import ref

from migrator.graph.folding import folded
from migrator.prover import ir
from migrator.prover.ir import NOWHERE, Place

MEMORY, OBJECT, TABLE = "memory", "object", "table"
LIST = "list"
"""An object that owns its elements, so that no other list shares them."""
NO_NUMBERS = (MEMORY, OBJECT, TABLE, LIST)
"""The dtypes that a node can have besides the prover's."""

UNKNOWN = frozenset("argument carried apply load fresh closure result name literal".split())
"""The operations whose values do not follow from their arguments by anything that is modelled."""
FAILURES = frozenset("assert raise check".split())
EFFECTS = FAILURES | {"store", "invoke", "opaque"}


@dataclass(frozen=True, eq=False)
class Token:
    """Sets a node apart from all others with the same arguments, as an argument's name does."""

    name: str
    loop: "Token | None" = None
    """For a variable of a loop, that loop."""


@dataclass(slots=True, unsafe_hash=True)
class Unmodelled:
    """Names an operation that the prover does not know, and says why for the report."""

    name: str
    reason: str = field(default="", compare=False)
    types: tuple[str, ...] = ()
    """Of its operands, since they choose among overloads."""


@dataclass(eq=False, slots=True, weakref_slot=True, repr=False)
class Node:
    """Only `make` creates one, and nothing changes it afterwards."""

    op: str
    dtype: str
    args: tuple["Node", ...]
    value: Any
    """What the operation needs besides nodes: bits, a `Token`, an `Unmodelled` or a callee."""
    is_constant: bool
    free: frozenset[Token]
    """The variables that it depends on, of the loops that it lies in."""
    written: "Node | None"
    """For memory that holds the same as an earlier one, that one."""
    place: Place
    """Where it was first computed. A constant has no place, since all functions share it."""
    arms: tuple[Place, Place]
    """For a `select`, the `return` or assignment that gave each side."""

    def __repr__(self) -> str:
        return f"<{self.op} {self.dtype} at line {self.place.line}>"


_NODES: dict[Hashable, ref[Node]] = {}
"""An entry goes with its node. A `WeakValueDictionary` would take as long as the rest of `make`."""
_NO_VARIABLES: frozenset[Token] = frozenset()
_IS_CONSTANT = attrgetter("is_constant")


def make(
    op: str,
    dtype: str,
    *args: Node,
    value: Hashable = None,
    place: Place = NOWHERE,
    arms: tuple[Place, Place] = (NOWHERE, NOWHERE),
) -> Node:
    """Return the one node for an operation. Small integers are folded, and floats never."""
    # The key holds no object, or else it would keep whole graphs alive.
    key = (op, dtype, id(value) if isinstance(value, Token) else value, *map(id, args))
    known = _NODES.get(key)
    if known and (node := known()):
        return node
    is_constant = op not in UNKNOWN and op not in EFFECTS and all(map(_IS_CONSTANT, args))
    if is_constant and args and all(arg.op == "const" for arg in args):
        number = folded(op, dtype, [ir.Const(arg.dtype, arg.value) for arg in args])
        if number is not None:
            return constant(dtype, number)
    if is_constant:
        place, arms = NOWHERE, (NOWHERE, NOWHERE)
    free = _free_variables(op, args, value)
    written = _same_memory(op, args) if dtype == MEMORY else None
    node = Node(op, dtype, args, value, is_constant, free, written, place, arms)
    _NODES[key] = ref(node, partial(_NODES.pop, key))
    return node


def _free_variables(op: str, args: tuple[Node, ...], value: Any) -> frozenset[Token]:
    free = _NO_VARIABLES
    for arg in args:
        if not arg.free <= free:
            free = free | arg.free if free else arg.free
    if op == "carried":
        return free | {value}
    if op == "after":
        return frozenset(token for token in free if token.loop is not args[1].value.loop)
    return free


def _same_memory(op: str, args: tuple[Node, ...]) -> Node | None:
    if op in FAILURES:
        return last_write(args[0])
    if op == "select" and last_write(args[1]) is last_write(args[2]):
        return last_write(args[1])
    if op == "after" and last_write(args[2]) is args[1]:
        return last_write(args[1].args[0])
    return None


def last_write(memory: Node) -> Node:
    """Go back past the effects that can only fail."""
    return memory.written or memory


def bits(dtype: str, pattern: int) -> Node:
    return make("const", dtype, value=pattern)


def constant(dtype: str, number: float) -> Node:
    """Return a number that the dtype holds exactly, or an integer that wraps."""
    return bits(dtype, ir.constant(dtype, number).bits)


def name(text: str, dtype: str = OBJECT, reason: str = "") -> Node:
    return make("name", dtype, value=Unmodelled(text, reason or f"the name `{text}`"))


def undefined(dtype: str) -> Node:
    return make("undefined", dtype)


def argument(called: str, dtype: str, place: Place = NOWHERE) -> Node:
    return make("argument", dtype, value=Token(called), place=place)


TRUE, FALSE = bits("bool", 1), bits("bool", 0)


def negation(test: Node) -> Node:
    return test.args[0] if test.op == "not" else make("not", "bool", test, place=test.place)


def is_fixed(node: Node) -> bool:
    """Return whether a value is the same in every run, although a loop may compute it."""
    if node.is_constant or node.free:
        return node.is_constant
    return all(part.op == "carried" or part.op not in UNKNOWN for part in in_order([node]))


def both(first: Node, second: Node) -> Node:
    return select(first, second, FALSE, first.place)


def select(
    test: Node,
    then: Node,
    otherwise: Node,
    place: Place = NOWHERE,
    arms: tuple[Place, Place] = (NOWHERE, NOWHERE),
) -> Node:
    """Return one of two values. A test and its opposite give the same node."""
    if test.op == "not":
        return select(test.args[0], otherwise, then, place, (arms[1], arms[0]))
    if then is otherwise or test is TRUE or otherwise.op == "undefined":
        return then
    if test is FALSE or then.op == "undefined":
        return otherwise
    if then is TRUE and otherwise is FALSE:
        return test
    dtype = then.dtype if then.dtype == otherwise.dtype else OBJECT
    return make("select", dtype, test, then, otherwise, place=place, arms=arms)


def rebuilt(node: Node, args: Iterable[Node]) -> Node:
    """Return the same operation on other arguments."""
    if node.op == "select":
        test, then, otherwise = args
        return select(test, then, otherwise, node.place, node.arms)
    return make(node.op, node.dtype, *args, value=node.value, place=node.place)


def in_order(
    roots: Iterable[Node], stop: Container[Node] = (), *, ends: Container[str] = ()
) -> list[Node]:
    """Return all that some nodes depend on, each after its arguments.

    It does not look behind the nodes in `stop`, or behind the operations in `ends`.
    """
    order: dict[Node, None] = {}
    path: list[Node] = []
    unvisited = [iter(roots)]
    while unvisited:
        for node in unvisited[-1]:
            if node in order:
                continue
            if node.args and node not in stop and node.op not in ends:
                path.append(node)
                unvisited.append(iter(node.args))
                break
            order[node] = None
        else:
            unvisited.pop()
            if path:
                order[path.pop()] = None
    return list(order)


def loop_variables(after: Node) -> list[tuple[Node, Node]]:
    """Return each variable that an `after` needs, with its value for the next turn."""
    return list(zip(after.args[1::2], after.args[2::2], strict=True))
