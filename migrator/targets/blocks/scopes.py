"""Follow a graph into the functions that it calls, and tell which container a node stands for."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from migrator.catalog import stdlib
from migrator.graph import memory, nodes
from migrator.graph.model import Callee, Graph
from migrator.graph.nodes import Node
from migrator.graph.values import Cell, Value

MOST_CALLS = 400
"""That one query enters. A function that needs more gets a `search-limit`."""


class Container(NamedTuple):
    """An object, and the fields that lead on from it."""

    scope: "Scope"
    node: Node
    fields: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        own = self.scope.graph.variables.get(self.node) or getattr(self.node.value, "name", "data")
        return ".".join([own, *self.fields])

    def lies_in(self, other: "Container") -> bool:
        return self._replace(fields=self.fields[: len(other.fields)]) == other


class TooManyCalls(Exception):
    pass


@dataclass(eq=False)
class Scope:
    """One run of a function: its graph, and what its caller gave it."""

    graph: Graph
    caller: "Scope | None" = None
    given: dict[Node, Node] = field(default_factory=dict)
    """The caller's node for each `argument` node, the first memory included."""
    inner: dict[Hashable, "Scope | None"] = field(default_factory=dict)
    entered: list["Scope"] = field(default_factory=list)
    """All the scopes below the outermost. They share this list."""

    def enter(self, use: Node, before: Node | None = None) -> "Scope | None":
        """Return the scope of a `call`, an `invoke` or a `closure`; None if it is recursive."""
        callee: Callee = use.value
        operands = use.args[1:] if use.op == "invoke" else use.args
        if use.op == "invoke":
            before = use.args[0]
        elif use.op == "call" and len(operands) > len(callee.names):
            before = operands[-1]
        key = (callee.function, callee.binding, operands[: len(callee.names)], before)
        if key not in self.inner:
            self.inner[key] = self._scope_of(callee, operands, before)
        return self.inner[key]

    def _scope_of(
        self, callee: Callee, operands: tuple[Node, ...], before: Node | None
    ) -> "Scope | None":
        if any(scope.graph.function is callee.function for scope in self.outwards()):
            return None
        if len(self.entered) >= MOST_CALLS:
            raise TooManyCalls
        graph = callee.build(callee.function, replace(callee.binding, hopes=True))
        given = {graph.start: before} if before else {}
        for name, operand in zip(callee.names, operands, strict=False):
            inside = graph.inputs.get(name)
            if isinstance(inside, Value | Cell):
                given[inside.expr if isinstance(inside, Value) else inside.address] = operand
        self.entered.append(Scope(graph, self, given, entered=self.entered))
        return self.entered[-1]

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.caller

    def result_of(self, node: Node) -> tuple["Scope", Node] | None:
        """Return the callee's own node for what a call gives."""
        use = node.args[0] if node.op == "result" else node
        inner = self.enter(use) if use.op in ("call", "invoke") else None
        part = max(use.value.part, 0) if inner else 0
        return (inner, inner.graph.results[part]) if inner and inner.graph.results[part:] else None

    def stored_in(self, store: Node) -> Container:
        whole = self.container(store.args[1])
        if not memory.is_field(store.value):
            return whole
        return whole._replace(fields=(*whole.fields, store.value.name[1:]))

    def container(self, node: Node) -> Container:
        """Return the container that a node is, lies in or points into."""
        scope, fields = self, list[str]()
        while True:
            if node in scope.given and scope.caller:
                scope, node = scope.caller, scope.given[node]
            elif node.op == "load":
                if memory.is_field(node.value) and node.value.name[1:] not in stdlib.POINTER_FIELDS:
                    fields.insert(0, node.value.name[1:])
                node = node.args[1]
            elif node.op in ("carried", "after", "select", "apply") and (parts := _objects(node)):
                node = parts[0]
            elif _is_from_callee(node) and (found := scope.result_of(node)):
                scope, node = found
            else:
                return Container(scope, node, tuple(fields))


def closures_in(use: Node) -> list[Node]:
    """Return the closures that a call is given, as arguments or as parameters."""
    parameters = (inner for arg in use.args if arg.op == "apply" for inner in arg.args)
    return [node for node in (*use.args, *parameters) if node.op == "closure"]


def _is_from_callee(node: Node) -> bool:
    return node.op == "call" or (node.op == "result" and node.dtype == nodes.LIST)


def _objects(node: Node) -> list[Node]:
    return [
        arg for arg in node.args if arg.dtype in (nodes.OBJECT, nodes.LIST) and arg.op != "name"
    ]
