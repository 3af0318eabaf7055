"""See a function as it runs on a block of one element.

    var peak = Float32(0)
    for x in block:                      peak = reduction(max(0, abs(block)))
        peak = max(peak, abs(x))
    for x in block:
        out.append(encode(x / peak))     encode(block / peak)

A loop over data runs once, and a container is one cell. So each value becomes an expression of the
data, which the prover can run. Of a branch on anything else, the side that has data is taken.
"""

from contextlib import suppress

import numpy as np

from migrator.catalog import stdlib
from migrator.catalog.machines import Machine
from migrator.graph import nodes
from migrator.graph import values as v
from migrator.graph.inputs import inputs_of
from migrator.graph.model import Graph
from migrator.graph.nodes import Node, in_order, make, rebuilt
from migrator.graph.values import Unsupported
from migrator.prover import ir, tabulate
from migrator.targets.blocks import generic
from migrator.targets.blocks.formulas import REDUCTION, START, as_program, reduced, sources
from migrator.targets.blocks.generic import typed
from migrator.targets.blocks.scopes import Container, Scope, closures_in

_DATA_DTYPES = (*ir.FLOATS, *ir.HALVES, nodes.OBJECT)
_PASSING = ("[]", "slice", "shuffle", "rebind", "implicit", "var", "copy", "Scalar", "SIMD")


class OneElement:
    """Gives each node its value on one element, or None where that is not known."""

    def __init__(self, graph: Graph, machine: Machine) -> None:
        self.top, self.machine = Scope(graph), machine
        self.has_reduction = False
        self.maxima: dict[Node, Node] = {}
        """For each reduction that a loop of the function itself takes, that loop's result."""
        self._values: dict[tuple[Scope, Node], Node | None] = {}
        self._contents: dict[tuple[Scope, Node, Container], Node | None] = {}
        self._data: dict[Container, Node] = {}

    def value(self, scope: Scope, node: Node) -> Node | None:
        if node.is_constant:
            return node if node.dtype not in (nodes.OBJECT, nodes.LIST) else None
        if (scope, node) not in self._values:
            self._values[scope, node] = None
            with suppress(Unsupported):
                self._values[scope, node] = self._value(scope, node)
        return self._values[scope, node]

    def _value(self, scope: Scope, node: Node) -> Node | None:
        match node.op:
            case "argument" if scope.caller and node in scope.given:
                return typed(self.value(scope.caller, scope.given[node]), node.dtype)
            case "argument":
                return self._datum(scope.container(node), node.dtype)
            case "load":
                container = scope.container(node)
                held = self._content(scope, node.args[0], container)
                return typed(held, node.dtype) if held else self._datum(container, node.dtype)
            case "select":
                then, otherwise = (self.value(scope, side) for side in node.args[1:])
                return self._chosen(scope, node.args[0], then, otherwise)
            case "carried":
                return _at_start(self.value(scope, node.args[0]), node)
            case "after":
                return self._after(scope, node)
            case "call" | "result":
                return self._called(scope, node)
            case "apply":
                return self._applied(scope, node)
            case "literal":
                return v.materialize(v.Literal(node.value[1]), node.place).expr
        return self._modelled(scope, node) if node.op not in nodes.UNKNOWN else None

    def _datum(self, container: Container, dtype: str) -> Node | None:
        if dtype not in _DATA_DTYPES:
            return None
        if container not in self._data:
            held = dtype if dtype in ir.FLOATS else "float32"
            self._data[container] = nodes.argument(container.name, held)
        return self._data[container]

    def _modelled(self, scope: Scope, node: Node) -> Node | None:
        args = [self.value(scope, arg) for arg in node.args]
        known = [arg for arg in args if arg]
        if node.op == "blend" and not args[0]:
            return self._chosen(scope, node.args[0], args[1], args[2])
        if len(known) < len(args):
            return None
        if node.op == "decode" and known[0].dtype in ir.FLOATS:
            return known[0]  # An element of 16 bits is seen as a Float32.
        if [arg.dtype for arg in known] != [arg.dtype for arg in node.args]:
            return None
        return rebuilt(node, known)

    def test(self, scope: Scope, test: Node) -> Node | None:
        """Return a condition, less its parts that are not known; None if no part is."""
        if test.op == "not":
            inner = self.test(scope, test.args[0])
            return inner and nodes.negation(inner)
        operands = [arg for arg in test.args if arg.op != "const"]
        if test.op != "select" or len(operands) != 2:
            return self.value(scope, test)
        first, second = (self.test(scope, operand) for operand in operands)
        if not (first and second):
            return first or second
        sides = [side if side.op == "const" else second for side in test.args[1:]]
        return rebuilt(test, [first, *sides])

    def _chosen(
        self, scope: Scope, test: Node, then: Node | None, otherwise: Node | None
    ) -> Node | None:
        holds = self.test(scope, test)
        if holds is None:
            sides = [side for side in (then, otherwise) if side]
            return max(sides, key=lambda n: (bool(reduced(n)), bool(sources(n))), default=None)
        if then and otherwise and then.is_constant:
            then = typed(then, otherwise.dtype)
        otherwise = typed(otherwise, then.dtype) if then else None
        return nodes.select(holds, then, otherwise, test.place) if then and otherwise else None

    def _after(self, scope: Scope, node: Node) -> Node | None:
        """A loop that touches no data is run as it is. Of any other, only an extreme is known."""
        inputs = inputs_of(node)
        given = {arg: typed(self.value(scope, arg), arg.dtype) for arg in inputs or ()}
        known = {arg: value for arg, value in given.items() if value}
        if inputs is not None and len(known) == len(given):
            for inner in in_order([node], given):
                if inner not in given:
                    known[inner] = rebuilt(inner, [known[arg] for arg in inner.args])
            return known[node]
        start, end = self.value(scope, node.args[1]), self.value(scope, node.args[2])
        if start and end and self._keeps_extreme(start, end):
            return self._reduction(scope, end, node)
        return None

    def _keeps_extreme(self, start: Node, end: Node) -> bool:
        """Return whether a turn keeps a variable that is far out, and can change any other."""
        data = in_order([end])
        element = next((node for node in data if node.op == "argument"), None)

        def results(first: float) -> list[float]:
            made = element and as_program(end, [], element, {start: first})
            run = made and tabulate.run_on(made, self.machine, np.array([-3, 3]))
            return run.value.lo.tolist() if run and run.certain.all() else []

        if start not in data:
            return False
        if start.dtype == "uint32":  # The bits of magnitudes are in the order of their values.
            return results(0x7F000000) == [0x7F000000] * 2 != results(0)
        high, low = results(1024), results(-1024)
        return high != low and (high == [1024, 1024] or low == [-1024, -1024])

    def _reduction(self, scope: Scope, value: Node, original: Node) -> Node:
        """It notes how many loops are around it, which tells a block's maximum from a tensor's."""
        self.has_reduction = True
        given = [node for outer in scope.outwards() for node in outer.given.values()]
        loops = {token.loop for node in (original, *given) for token in node.free}
        reduction = make(REDUCTION, value.dtype, value, value=len(loops))
        if scope is self.top and original.op == "after":
            self.maxima[reduction] = original
        return reduction

    def _called(self, scope: Scope, node: Node) -> Node | None:
        if node.op == "result" and node.args[0].op == "opaque":
            is_reduction = node.args[0].value.name in stdlib.REDUCTIONS
            return self._applied(scope, node.args[0]) if is_reduction else None
        if node.op == "call" and _is_modelled(node):
            args = [typed(self.value(scope, arg), arg.dtype) for arg in node.args]
            if all(args):
                return rebuilt(node, filter(None, args))
        found = scope.result_of(node) if node.dtype != nodes.LIST else None
        return typed(self.value(*found), node.dtype) if found else None

    def _applied(self, scope: Scope, node: Node) -> Node | None:
        name, place = node.value.name, node.place
        operands = [arg for arg in node.args if arg.op != "name" and arg.dtype != nodes.MEMORY]
        values = [self.value(scope, operand) for operand in operands]
        floats = [value for value in values if value and value.dtype in ir.FLOATS]
        if name in stdlib.REDUCTIONS and len(floats) == 1 and (len(values) == 1 or "_" in name):
            return self._reduction(scope, floats[0], node)
        if name == "if":
            return self._chosen(scope, operands[0], *values[1:]) if len(values) == 3 else None
        if name == "lane" or (name in _PASSING and values):
            return typed(values[-1 if name == "lane" else 0], node.dtype)
        if name in ("cast", *stdlib.SCALARS.values()) or name.endswith("[]"):
            return typed(values[0], node.dtype) if values else None
        known = [value for value in values if value]
        is_whole = len(known) == sum(arg.dtype != nodes.MEMORY for arg in node.args)
        return generic.applied(name, known, place) if known and is_whole else None

    def _content(self, scope: Scope, memory: Node, container: Container) -> Node | None:
        """Return what was last stored in a container, if anything that is known was."""
        key = (scope, memory, container)
        if key not in self._contents:
            self._contents[key] = None
            self._contents[key] = self._stored(scope, memory, container)
        return self._contents[key]

    def _stored(self, scope: Scope, memory: Node, container: Container) -> Node | None:
        while memory.op != "argument":
            memory = nodes.last_write(memory)
            if memory.op == "store" and scope.stored_in(memory) == container:
                return self.value(scope, memory.args[-1])
            if memory.op in ("select", "carried", "after"):
                return self._where_ways_meet(scope, memory, container)
            if inner := _writer(scope, memory, container):
                return self._content(inner, inner.graph.memory, container)
            memory = memory.args[0] if memory.args else memory
        if scope.caller and memory in scope.given:
            return self._content(scope.caller, scope.given[memory], container)
        return None

    def _where_ways_meet(self, scope: Scope, memory: Node, container: Container) -> Node | None:
        if memory.op == "carried":
            return _at_start(self._content(scope, memory.args[0], container), memory)
        first, second = (self._content(scope, part, container) for part in memory.args[1:3])
        if not (first and second) or first is second:
            return second if memory.op == "after" else first or second
        if memory.op == "select":
            return self._chosen(scope, memory.args[0], first, second)
        return (
            self._reduction(scope, second, memory) if self._keeps_extreme(first, second) else second
        )


def _is_modelled(call: Node) -> bool:
    """Return whether the prover can run all of a call, so that nothing need look into it."""
    inside = in_order(call.value.graph.results)
    return inputs_of(call) is not None and not any(n.op in ("apply", "result") for n in inside)


def _at_start(value: Node | None, variable: Node) -> Node | None:
    if value is None:
        return None
    is_stored_scale = variable.dtype == nodes.MEMORY and reduced(value)
    if value.dtype not in (*ir.FLOATS, "uint32") and not is_stored_scale:
        return None
    return make(START, value.dtype, value, value=variable.value)


def _writer(scope: Scope, effect: Node, container: Container) -> Scope | None:
    """Return the scope of what an effect runs, if that may fill a container."""
    if effect.op not in ("invoke", "opaque"):
        return None
    if closures := closures_in(effect):
        return scope.enter(closures[0], effect.args[0])
    if effect.op == "opaque":
        return None
    objects = (arg for arg in effect.args[1:] if arg.dtype in (nodes.OBJECT, nodes.LIST))
    is_lent = any(container.lies_in(scope.container(arg)) for arg in objects)
    makers = [maker for maker in container.scope.outwards() if maker.caller is scope]
    is_its_own = any(maker.given.get(maker.graph.start) is effect.args[0] for maker in makers)
    return scope.enter(effect) if is_lent or is_its_own else None
