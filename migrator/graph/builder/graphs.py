"""Hand out the graphs of a project's functions. Each is built once."""

from collections.abc import Callable
from typing import Any, TypeVar

from tree_sitter import Node as Syntax

from migrator.graph import nodes
from migrator.graph import values as v
from migrator.graph.builder.functions import Builder
from migrator.graph.builder.lifetimes import has_plain_lifetime
from migrator.graph.builder.state import Facts
from migrator.graph.model import Binding, Callee, Graph, Signature
from migrator.graph.program import reason_for
from migrator.graph.values import Kind, Thing, Value
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import enclosing
from migrator.mojo.types.infer import Index

T = TypeVar("T")
_DEEPEST = 6
"""How many builds may wait for one another on Python's stack."""
_MOST_INSTANCES = 12
"""How often a function may call itself with other parameters before it is taken as a cycle."""


def graphs_of(index: Index) -> "Graphs":
    if Graphs not in index.kept:
        index.kept[Graphs] = Graphs(index)
    graphs: Graphs = index.kept[Graphs]
    return graphs


def graph_of(index: Index, function: Symbol, binding: Binding | None = None) -> Graph:
    return graphs_of(index).graph(function, binding or Binding())


class _Postponed(Exception):
    """A build lies too deep. It is done first, and then those that wait for it start again."""


class Graphs:
    def __init__(self, index: Index) -> None:
        self.index = index
        self._done: dict[tuple[Any, ...], Any] = {}
        self._open: list[tuple[Any, ...]] = []
        """What is being built, each for the one before."""
        self._floor = 0
        """How many of those are not on Python's stack."""

    def _once(self, key: tuple[Any, ...], build: Callable[[], T]) -> T | None:
        """Return what `build` gives, or None if that needs itself."""
        if key in self._done:
            done: T = self._done[key]
            return done
        instances = sum(other[:2] == key[:2] for other in self._open)
        if key in self._open or instances >= _MOST_INSTANCES:
            return None
        if not self._open:
            return self._outermost(key, build)
        if len(self._open) - self._floor >= _DEEPEST:
            raise _Postponed([*self._open, key], build)
        self._open.append(key)
        done = self._done[key] = build()
        self._open.pop()
        return done

    def _outermost(self, key: tuple[Any, ...], build: Callable[[], T]) -> T:
        waiting = [([key], build)]
        try:
            while waiting:
                path, first = waiting[-1]
                self._open, self._floor = list(path), len(path) - 1
                try:
                    self._done[path[-1]] = first()
                    waiting.pop()
                except _Postponed as postponed:
                    waiting.append(postponed.args)
        finally:
            self._open, self._floor = [], 0
        done: T = self._done[key]
        return done

    def graph(self, function: Symbol, binding: Binding) -> Graph:
        graph = self.finished(function, binding)
        assert graph, "only a builder can ask for a graph that is being built"
        return graph

    def finished(self, function: Symbol, binding: Binding) -> Graph | None:
        """Return None for a function that is being built, and so calls itself."""
        binding = binding.of(function)
        return self._once(("graph", function, binding), lambda: self._built(function, binding))

    def forget(self, function: Symbol, binding: Binding) -> None:
        """Free a graph that no other query will ask for."""
        self._done.pop(("graph", function, binding.of(function)), None)

    def forget_searched(self) -> None:
        """Free the graphs that assume the usual, once the searches are over."""
        done = self._done.items()
        self._done = {key: made for key, made in done if key[0] != "graph" or not key[2].hopes}

    def _built(self, function: Symbol, binding: Binding) -> Graph:
        facts, depth = Facts(), len(self._open)
        while True:
            known = len(facts)
            builder = Builder(self, function.module, function, facts, binding.hopes)
            try:
                graph = builder.graph(function, binding)
            except RecursionError:
                del self._open[depth:]
                return builder.unreadable(function)
            if builder.calls_itself and (graph.reads_memory or graph.memory is not graph.start):
                facts.recursion_has_effects = True
            if len(facts) == known:
                return graph

    def signature(self, function: Symbol, binding: Binding) -> Signature | None:
        def build() -> Signature:
            return self._builder(function.module, function).signature(function, binding)

        return self._once(("signature", function, binding), build)

    def _builder(self, module: Module, function: Symbol | None = None) -> Builder:
        return Builder(self, module, function, Facts(), hopes=False)

    def expression(self, module: Module, syntax: Syntax) -> tuple[Thing, list[nodes.Node]]:
        """Return what an expression gives by itself, and its effects."""
        builder = self._builder(module)
        thing = builder.lower(syntax)
        return thing, [effect for effect, _ in builder.effects]

    def constant(self, symbol: Symbol) -> Thing | None:
        def build() -> Thing:
            builder = self._builder(symbol.module)
            thing = builder.constant(symbol.node)
            if not isinstance(thing, Value) or v.is_fixed(thing):
                return thing
            parts = nodes.in_order([thing.expr], ends=nodes.UNKNOWN)
            why = next(reason_for(part) for part in parts if part.op in nodes.UNKNOWN)
            return Value(nodes.name(symbol.qualified, thing.expr.dtype, why), thing.kind)

        is_shared = symbol.owner is not None and bool(symbol.owner.parameters)
        return None if is_shared else self._once(("constant", symbol), build)

    def struct_kind(self, struct: Symbol) -> Kind:
        kind = self._once(
            ("struct", struct), lambda: self._builder(struct.module).struct_kind(struct)
        )
        return kind or v.OBJECT._replace(struct=struct)

    def callee(
        self, function: Symbol, binding: Binding, names: tuple[str, ...], part: int
    ) -> Callee:
        key = ("callee", function, binding, names, part)
        if key not in self._done:
            self._done[key] = Callee(
                function.qualified,
                function=function,
                binding=binding,
                names=names,
                part=part,
                build=self.graph,
            )
        callee: Callee = self._done[key]
        return callee

    def is_nested(self, function: Symbol | None) -> bool:
        return function is None or enclosing(function.node, "function_definition") is not None

    def has_plain_lifetime(self, struct: Symbol) -> bool:
        """The methods that it asks about may copy the struct themselves, which is then plain."""
        return (
            self._once(("lifetime", struct), lambda: has_plain_lifetime(self, struct)) is not False
        )

    def has_impure_method(self, name: str) -> bool:
        """Return whether any struct has a method of this name that writes memory."""
        asked = self.index.modules.asked.setdefault(name, set())

        def build() -> bool:
            for holder in self.index.modules.defining(name.encode(errors="replace")):
                asked.add(holder.path)
                for method in () if holder.problem else self.index.declarations(holder):
                    if method.owner and method.name == name and method.kind == "function":
                        graph = self.finished(method, Binding())
                        if graph is None or graph.writes_memory:
                            return True
            return False

        # The graphs before and after a migration must agree, even if it removes such a method.
        if name in self.index.modules.impure:
            return True
        found = self._once(("impure", name), build)
        if found:
            self.index.modules.impure.add(name)
        return found is not False
