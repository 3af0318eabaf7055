"""The builder's bookkeeping: variables, effects, sites, and the joining of two branches."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import TYPE_CHECKING, TypeVar

from tree_sitter import Node as Syntax

from migrator.catalog import stdlib
from migrator.graph import memory, nodes
from migrator.graph import values as v
from migrator.graph.builder.state import Facts, State
from migrator.graph.library import builtins
from migrator.graph.model import Binding, Site
from migrator.graph.nodes import MEMORY, Node, Token, Unmodelled, make
from migrator.graph.values import OBJECT, Cell, Kind, Thing, Unsupported, Value
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import line, text
from migrator.mojo.types import results
from migrator.mojo.types.model import Type
from migrator.prover.ir import NOWHERE, Place

if TYPE_CHECKING:
    from migrator.graph.builder.graphs import Graphs

T = TypeVar("T")
_COMPILER = nodes.argument("compiler", MEMORY)
"""The memory of what runs at compile time."""
_NOTHING_BOUND = Binding()
_DTYPES = frozenset({*stdlib.SCALARS.values(), "bool"})


class Frame:
    def __init__(
        self, graphs: "Graphs", module: Module, function: Symbol | None, facts: Facts, hopes: bool
    ) -> None:
        self.graphs, self.index = graphs, graphs.index
        self.module, self.function = module, function
        self.facts, self.hopes = facts, hopes
        self.binding = _NOTHING_BOUND
        self.start = nodes.argument("memory", MEMORY)
        self.state = State({}, self.start, self.start)
        self.when: tuple[Node, ...] = ()
        self.loops: tuple[Token, ...] = ()
        self.is_compile_time = False

        self.inputs: dict[str, Thing] = {}
        self.sites: dict[Node, list[Site]] = {}
        self.effects: list[tuple[Node, Site]] = []
        self.values: dict[int, Thing] = {}
        self.tests: dict[int, Node] = {}
        self.risky: dict[Node, set[tuple[Node, ...]]] = {}
        self.returns: list[Place] = []
        self.nexts: dict[Node, Node] = {}
        self.variables: dict[Node, str] = {}
        self.kinds: dict[Hashable, Kind] = {}
        """The type of each variable."""
        self.shared: set[Hashable] = set()
        """The variables that are one object throughout, so that assigning to them is a store."""
        self.constants: dict[Symbol, Thing] = {}
        """The `comptime` values that are built in this function."""
        self.early: dict[int, Thing] = {}
        """What has been built ahead of its place in the text, by the id of its syntax."""
        self._order = count()
        self._made = Counter[str]()

    def place(self, syntax: Syntax) -> Place:
        return Place(self.module.path, line(syntax))

    def type_of(self, syntax: Syntax) -> Type:
        return self.index.type_of(self.module, syntax)

    def kind_of(self, found: Type) -> Kind:
        found = results.materialized(found)
        if found.name in ("Scalar", "SIMD") and found.dtype in _DTYPES:
            return Kind(found.dtype, vector=found.name == "SIMD" and not self.hopes)
        if found.name in ("Int", "UInt", "Bool"):
            return builtins.BUILTIN_KINDS[found.name]
        if found.struct and not found.struct.parameters:
            return self.graphs.struct_kind(found.struct)
        if found.struct:
            return OBJECT._replace(struct=found.struct)
        return Kind(nodes.LIST) if found.name in stdlib.ARRAYS else OBJECT

    def site(self, syntax: Syntax, kind: Kind, holder: str = "") -> Site:
        return Site(syntax, kind, self.when, self.loops, next(self._order), holder)

    def note(self, value: Value, syntax: Syntax, holder: str = "") -> None:
        """Record where a number stands in the text."""
        if value.kind.is_number and not value.expr.is_constant:
            self.sites.setdefault(value.expr, []).append(self.site(syntax, value.kind, holder))

    def happen(self, effect: Node, syntax: Syntax) -> Node:
        """Make an effect the next in the chain of memories."""
        if effect is not self.state.memory:
            self.effects.append((effect, self.site(syntax, OBJECT)))
        self.state.memory = effect
        return effect

    def effect(self, op: str, what: Hashable, syntax: Syntax, *operands: Node) -> Node:
        made = make(op, MEMORY, self.state.memory, *operands, value=what, place=self.place(syntax))
        return self.happen(made, syntax)

    def risk(self, value: Node) -> None:
        """Have the prover compute a value here, even if nothing uses it, since that may fail."""
        if not self.hopes:
            self.state.risks = memory.check(self.state.risks, value)
            self.risky.setdefault(value, set()).add(self.when)

    def load(self, way: Unmodelled, kind: Kind, address: list[Node], syntax: Syntax) -> Value:
        place = self.place(syntax)
        found = memory.load(self.state.memory, way, kind.dtype, address, place, hopes=self.hopes)
        self.risk(found)
        return Value(found, kind if found.dtype == kind.dtype else Kind(found.dtype))

    def store(self, way: Unmodelled, address: list[Node], value: Node, syntax: Syntax) -> None:
        self.happen(
            memory.store(self.state.memory, way, address, value, self.place(syntax)), syntax
        )

    def fresh(self, name: str, dtype: str, syntax: Syntax, *operands: Node) -> Node:
        self._made[name] += 1
        token = Token(name if self._made[name] == 1 else f"{name} {self._made[name]}")
        return make("fresh", dtype, *operands, value=token, place=self.place(syntax))

    def node(self, thing: Thing) -> Node:
        """Return any thing as one node, for an operation that is not modelled."""
        match thing:
            case Value():
                return thing.expr
            case v.Literal() | v.Choice():
                with suppress(Unsupported):
                    return v.materialize(thing, NOWHERE).expr
                return v.untyped(thing)
            case v.Table():
                return make("apply", nodes.OBJECT, *map(self.node, thing.items), value=v.ITEMS)
            case v.Stored():
                return thing.table
            case Cell():
                return thing.address
            case v.Pointer():
                if thing.variable is not None:
                    self.facts.in_memory.add(thing.variable)
                return v.address_of(thing.pointee.expr)
            case v.Named() if thing.receiver or thing.parameters:
                operands = [*filter(None, [thing.receiver]), *(t for _, t in thing.parameters)]
                what = Unmodelled(v.spelled(thing), f"the name `{v.spelled(thing)}`")
                return make("apply", nodes.OBJECT, *map(self.node, operands), value=what)
        return nodes.name(v.spelled(thing))

    def declare(self, name: Syntax, thing: Thing, kind: Kind, syntax: Syntax) -> None:
        """Start a variable. One that other code can reach lies in memory."""
        self.kinds[name] = kind
        if isinstance(thing, Value) and not kind.is_number:
            self.variables.setdefault(thing.expr, text(name))
        if name not in self.facts.in_memory:
            self.state.names[name] = thing
        elif kind.is_owner:
            if not isinstance(thing, Value) or thing.expr.op == "undefined":
                thing = Value(self.fresh(text(name), kind.dtype, syntax, self.node(thing)), kind)
            self.state.names[name] = thing
            self.shared.add(name)
        else:
            cell = Cell(self.fresh(text(name), nodes.OBJECT, syntax), kind)
            self.state.names[name] = cell
            if self.node(thing).op != "undefined":
                self.store(memory.CELL, [cell.address], self.node(thing), syntax)

    def read(self, held: Thing, syntax: Syntax) -> Thing:
        """Return the present value of what a variable holds."""
        if isinstance(held, Cell):
            return self.load(memory.CELL, held.kind, [held.address], syntax)
        if isinstance(held, v.Named) and isinstance(held.receiver, v.Pointer):
            return held._replace(receiver=self.read(held.receiver, syntax))
        if isinstance(held, v.Pointer) and held.variable is None:
            is_stale = held.memory is not nodes.last_write(self.state.memory)
            return Value(self.node(held), OBJECT) if is_stale else held
        if isinstance(held, v.Pointer):
            pointee = self.state.names.get(held.variable)
            if not isinstance(pointee, Value):
                return Value(self.node(held), OBJECT)
            return held._replace(pointee=pointee)
        return held

    def from_outside(self, symbol: Symbol) -> Thing:
        """Return a parameter or a variable that this function does not declare."""
        if symbol.name not in self.inputs:
            kind = self.kind_of(self.index.type_of_entity(symbol))
            is_changeable = symbol.kind == "variable" or v.is_mutable(symbol)
            if is_changeable and not kind.is_owner:
                self.inputs[symbol.name] = Cell(nodes.argument(symbol.name, nodes.OBJECT), kind)
            else:
                self.inputs[symbol.name] = Value(nodes.argument(symbol.name, kind.dtype), kind)
            self.shared.add(symbol.identifier)
            self.kinds[symbol.identifier] = kind
        return self.inputs[symbol.name]

    @contextmanager
    def at_compile_time(self) -> Iterator[None]:
        """What the compiler computes has no effect on a run."""
        state, effects, was = self.state, len(self.effects), self.is_compile_time
        self.state, self.is_compile_time = State(state.names, _COMPILER, _COMPILER), True
        try:
            yield
        finally:
            self.state, self.is_compile_time = state, was
            del self.effects[effects:]

    def only_if(self, test: Node, build: Callable[[], T], syntax: Syntax) -> T:
        """Build an operand that runs only where a test holds."""
        before, when = self.state, self.when
        self.state, self.when = before.copy(), (*when, test)
        found = build()
        self.when = when
        self.state = self.joined(test, self.state, before, syntax)
        return found

    def joined(self, test: Node, then: State, otherwise: State, statement: Syntax) -> State:
        """Return the state where two branches meet."""
        place, names = self.place(statement), otherwise.names | then.names
        for key, other in otherwise.names.items():
            if names[key] is not other and names[key] != other:
                chosen = names[key] = self._chosen(test, names[key], other, place)
                if isinstance(chosen, Value) and chosen.expr.op == "select":
                    self.note(chosen, statement, text(key) if isinstance(key, Syntax) else str(key))

        after, stored = memory.joined(test, then.memory, otherwise.memory, place)
        for number, value in enumerate(stored):
            kinds = [site.kind for side in value.args[1:] for site in self.sites.get(side, ())[-1:]]
            if value.op == "select":
                self.note(
                    Value(value, [*kinds, Kind(value.dtype)][0]), statement, f"store {number}"
                )
        return State(names, after, nodes.select(test, then.risks, otherwise.risks, place))

    def _chosen(self, test: Node, then: Thing, otherwise: Thing, place: Place) -> Thing:
        if isinstance(then, Value) and isinstance(otherwise, Value):
            chosen = nodes.select(test, then.expr, otherwise.expr, place, (then.at, otherwise.at))
            kind = then.kind if chosen.dtype == then.kind.dtype else Kind(chosen.dtype)
            at = then.at if chosen is then.expr else otherwise.at
            return Value(chosen, kind, at if chosen in (then.expr, otherwise.expr) else NOWHERE)
        if isinstance(then, v.Table | v.Stored) and isinstance(otherwise, v.Table | v.Stored):
            with suppress(Unsupported):
                a, b = builtins.stored(then, place), builtins.stored(otherwise, place)
                return a._replace(table=nodes.select(test, a.table, b.table, place))
        if isinstance(then, Cell) and isinstance(otherwise, Cell):
            return then._replace(address=nodes.select(test, then.address, otherwise.address, place))
        chosen = nodes.select(test, self.node(then), self.node(otherwise), place)
        return Value(chosen, Kind(chosen.dtype))
