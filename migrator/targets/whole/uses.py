"""List the places where a conversion is used: a slice where it stands, a function at its calls."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from migrator.graph import nodes
from migrator.graph.builder.graphs import graph_of
from migrator.graph.model import Binding, Graph
from migrator.graph.nodes import Node, in_order
from migrator.graph.values import Value
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import parent
from migrator.mojo.types.infer import Index
from migrator.prover.ir import FLOATS
from migrator.targets.bindings import calls_of

_ANY_BIT = -1
LOOKING = Binding(hopes=True)
_USERS: WeakKeyDictionary[Graph, dict[Node, list[Node]]] = WeakKeyDictionary()


class Use(NamedTuple):
    graph: Graph
    given: Node
    result: Node
    tests: tuple[Node, ...]
    """Those that hold wherever the result is computed and taken."""


def users_in(graph: Graph) -> dict[Node, list[Node]]:
    """Map each node to all those that take it, modelled or not."""
    if graph not in _USERS:
        users = _USERS[graph] = defaultdict(list)
        for node in graph.nodes:
            for arg in dict.fromkeys(node.args):
                users[arg].append(node)
    return _USERS[graph]


def tests_for(graph: Graph, result: Node, when: tuple[Node, ...]) -> tuple[Node, ...]:
    """Add to some tests those of each later branch that may put another value in a result's place.

    var value = normal(code)
    if code < 1024:                  `normal(code)` is taken only if this is False.
        value = subnormal(code)
    """
    tests, users, node = list(when), users_in(graph), result
    while len(users[node]) == 1 and node not in graph.results:
        (user,) = users[node]
        if user.op in nodes.UNKNOWN or user.op == "after" or user.dtype == nodes.MEMORY:
            break
        if user.op in ("select", "blend") and node is not user.args[0]:
            tests.append(user.args[0] if node is user.args[1] else nodes.negation(user.args[0]))
        node = user
    return tuple(dict.fromkeys(tests))


def conjuncts(test: Node) -> list[Node]:
    """Return the tests that all hold if one does, where it is an `and` or a negated `or`."""
    holds = test.op != "not"
    plain = test if holds else test.args[0]
    parts: list[Node] = []
    if plain.op == ("and" if holds else "or"):
        parts = [arg if holds else nodes.negation(arg) for arg in plain.args]
    elif plain.op == "select":
        first, then, otherwise = plain.args
        never = nodes.FALSE if holds else nodes.TRUE
        if never in (then, otherwise):
            side = then if otherwise is never else otherwise
            parts = [first if otherwise is never else nodes.negation(first)]
            parts.append(side if holds else nodes.negation(side))
    return [inner for part in parts for inner in conjuncts(part)] or [test]


def calls(index: Index, function: Symbol) -> Iterator[Use | None]:
    """Yield each call of a function, and None for each mention that cannot be followed."""
    for module, name in calls_of(index, function):
        caller = index.function_around(module, name)
        call = parent(parent(name)) if parent(name).type == "subscript" else parent(name)
        graph = graph_of(index, caller, LOOKING) if caller and call.type == "call" else None
        value = graph.values.get(call.id) if graph else None
        if graph is None or not isinstance(value, Value):
            yield None
            continue
        node = value.expr.args[0] if value.expr.op == "result" else value.expr
        if node.op not in ("call", "invoke"):
            yield None
        elif node.value.function is function:
            operands = dict(zip(node.value.names, node.args[node.op == "invoke" :], strict=False))
            given = operands.get([*function.inputs, *function.formals][0].name)
            sites = [site for site in graph.sites.get(value.expr, ()) if site.syntax == call]
            tests = tests_for(graph, value.expr, sites[0].when if sites else ())
            yield Use(graph, given, value.expr, tests) if given else None


def is_sign_read_elsewhere(use: Use, bit: int) -> bool:
    """Return whether other code may read the sign of what a conversion is given.

    For a code, `bit` has the sign's bit set. It is followed back through casts, masks and shifts.
    """
    own = set(in_order([use.result], ends=nodes.UNKNOWN - {"carried"}))
    users, pending = users_in(use.graph), [(use.given, bit)]
    for node, place in pending:
        if any(_reads_sign(users, user, node, place) for user in users[node] if user not in own):
            return True
        if node.op == "load":
            alike = (n for n in use.graph.nodes if n.op == "load" and n.args[1:] == node.args[1:])
            if any(other is not node for other in alike):
                return True
        elif node.op not in nodes.UNKNOWN:
            place = _shifted(node, place, 1) if node.op in ("cast", "and", "rshift") else _ANY_BIT
            pending += [
                (arg, place)
                for arg in node.args
                if not arg.is_constant and (arg, place) not in pending
            ]
    return False


def _shifted(node: Node, bit: int, way: int) -> int:
    """Move a bit back (`way` 1) or forth (-1) through an operation that may be a shift."""
    if node.op != "rshift" or bit == _ANY_BIT:
        return bit
    if node.args[1].op != "const":
        return _ANY_BIT
    by: int = node.args[1].value
    return bit << by if way > 0 else bit >> by


def _reads_sign(users: dict[Node, list[Node]], user: Node, value: Node, bit: int) -> bool:
    if value.dtype in FLOATS:
        is_own_square = user.op in ("mul", "eq") and user.args[0] is user.args[1]
        return not is_own_square and user.op not in ("abs", "isnan", "isinf", "isfinite")
    if user.op == "and" and (masks := [arg.value for arg in user.args if arg.op == "const"]):
        bit &= masks[0]
    elif user.op in ("cast", "rshift"):
        bit = _shifted(user, bit, -1)
    else:
        return True
    return bool(bit) and any(_reads_sign(users, later, user, bit) for later in users[user])
