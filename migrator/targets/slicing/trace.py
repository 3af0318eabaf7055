"""Lower any function to single steps, in which all that cannot be lowered is an unknown value.

Each operation gets a slot of its own, so that a slice can start or end at any of them. A load, an
argument or a call that cannot be followed is a leaf: an assignment of `unknown`. A vector is traced
as one of its lanes.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tree_sitter import Node

from migrator.catalog import stdlib
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import arguments, child, field_text, parts, statements, text, words
from migrator.mojo.types.infer import Index
from migrator.mojo.types.results import method_parts
from migrator.mojo.usage.purity import is_pure
from migrator.prover import ir
from migrator.prover.ir import Assign, Block, Exit, If, Stmt, Var, While
from migrator.targets.lowering import builtins, operators
from migrator.targets.lowering import values as v
from migrator.targets.lowering.builtins import Given
from migrator.targets.lowering.expressions import Frame
from migrator.targets.lowering.modelled import require
from migrator.targets.lowering.statements import Lowering
from migrator.targets.lowering.values import Kind, Thing, Unsupported, Value
from migrator.targets.slicing import effects, flow

_LAZY = ("conditional_expression", "boolean_operator")
_PLACES = ("identifier", "attribute", "subscript")


class Tracer(Lowering):
    """Only the top function is traced. What it calls is lowered as strictly as ever."""

    def __init__(self, index: Index, function: Symbol) -> None:
        super().__init__(index)
        self.top = Frame(function.module)
        self.nodes: dict[int, Node] = {}
        """The syntax of each step, by the step's identity."""
        self.results: list[Value] = []
        """Each value that is computed, and each place that values are stored in."""
        self.kinds: dict[int, Kind] = {}
        self.assumed: set[int] = set()
        """The leaves whose type is a guess."""
        self.punned: set[int] = set()
        """The places that hold floats, and are read or written as integers."""
        self.carried: set[int] = set()
        """The steps that forget a variable around a loop, by their identity."""
        self.merges: set[int] = set()
        """The steps that only name what a branch or a loop left in a variable."""
        self.among: dict[int, ir.Expr] = {}
        """For a leaf that is the largest lane of a vector, that vector."""
        self._out: list[Stmt] = []
        self._lazy = 0
        self._things: dict[int, Thing | Unsupported] = {}
        self._places: dict[tuple[str, str], Value] = {}
        self._loaded: dict[str, Value] = {}
        """The places whose value is known on every path, by their spelling."""
        self._stores: set[int] = set()
        self._returned: dict[tuple[str, str], Value] = {}
        for formal in function.formals:
            with suppress(Unsupported):
                name = child(formal.node, "name")
                self.top.names[name] = self._leaf(name, self._kind_of(name))
        self.block = (*self._out, *self.sequence(self.top, statements(function.body)))

    def variable(self, kind: Kind) -> tuple[int, Value]:
        slot, value = super().variable(kind)
        self.kinds[slot] = kind
        return slot, value

    def _emit(self, node: Node, *steps: Stmt) -> None:
        self._out += steps
        self.nodes.update(dict.fromkeys(map(id, steps), node))

    def _step(self, node: Node, value: Value) -> Value:
        slot, made = self.variable(value.kind)
        self._emit(node, Assign(slot, value.expr, True, self.top.place(node)))
        self.results.append(made)
        return made

    def _leaf(self, node: Node, kind: Kind) -> Value:
        made = self.variable(kind)[1]
        self._forget_value(node, made)
        return made

    def _forget_value(self, node: Node, variable: Value) -> None:
        if isinstance(variable.expr, Var):
            place = self.top.place(node)
            self._emit(
                node, Assign(variable.expr.slot, flow.unknown(variable.kind.dtype), False, place)
            )

    def _kind_of(self, node: Node) -> Kind:
        found = self.index.type_of(self.top.module, node)
        is_number = found.name in ("Scalar", "SIMD") and found.dtype in stdlib.SCALARS.values()
        kind = Kind(found.dtype) if is_number else builtins.name(found.name)
        if not isinstance(kind, Kind):
            raise Unsupported("a value of unknown type")
        return kind

    def lower(self, frame: Frame, node: Node) -> Thing:
        if frame is not self.top:
            return super().lower(frame, node)
        if node.id not in self._things:
            try:
                self._things[node.id] = self._traced(node)
            except Unsupported as why:
                self._things[node.id] = why
        if isinstance(thing := self._things[node.id], Unsupported):
            raise thing.with_traceback(None)
        return thing

    def _traced(self, node: Node) -> Thing:
        if node.type in (*_PLACES, "call") and (known := self._loaded.get(text(node))):
            return known
        try:
            self._assume_float(node)
            with self._lazily(node.type in _LAZY):
                thing = super().lower(self.top, node)
            if isinstance(thing, Value) and flow.always_fails(thing.expr):
                raise Unsupported("a call that cannot be followed")
        except Unsupported:
            self._opaque(node)
            return self._load(node, self._kind_of(node))
        if isinstance(thing, Kind):
            return thing._replace(vector=False)
        if not isinstance(thing, Value):
            return thing
        value = Value(thing.expr, thing.kind._replace(vector=False))
        is_plain = self._lazy or isinstance(value.expr, Var) or not flow.reads(value.expr)
        return value if is_plain else self._step(node, value)

    def _load(self, node: Node, kind: Kind) -> Value:
        """The same text loads the same value, until something that it names is changed."""
        if not is_pure(self.index, self.top.module, node):
            made = self._leaf(node, kind)
        elif held := self._held_at(node, kind):
            place = self._place(self._places, text(node), held)
            self._forget_value(node, place)
            self.punned.add(flow.slot_of(place))
            bits = v.reinterpret(place, kind.dtype, self.top.place(node))
            made = self._loaded[text(node)] = self._step(node, bits)
        else:
            made = self._loaded[text(node)] = self._place(self._places, text(node), kind)
            self._forget_value(node, made)
        method = method_parts(node) if node.type == "call" else None
        if (
            method
            and method[1] == "reduce_max"
            and isinstance(lanes := self._quietly(method[0]), Value)
        ):
            self.among[flow.slot_of(made)] = lanes.expr
        return made

    def _held_at(self, access: Node, kind: Kind) -> Kind | None:
        """The float whose bits an integer is, where a pointer was cast to reach them."""
        if not ir.is_integer(kind.dtype) or ir.width(kind.dtype) < 32:
            return None
        dtype = effects.floats_behind(self.index, self.top.module, access)
        return Kind(dtype) if dtype and ir.width(dtype) == ir.width(kind.dtype) else None

    def _place(self, places: dict[tuple[str, str], Value], spelling: str, kind: Kind) -> Value:
        if (spelling, kind.dtype) not in places:
            places[spelling, kind.dtype] = self.variable(kind)[1]
            self.results.append(places[spelling, kind.dtype])
        return places[spelling, kind.dtype]

    def _assume_float(self, node: Node) -> None:
        """A value of unknown type whose 32 bits are taken is a Float32, or the code is no codec."""
        operand = effects.bits_taken_from(self.index, self.top.module, node)
        if operand and self._quietly(operand) is None:
            made = self._things[operand.id] = self._load(operand, Kind("float32"))
            self.assumed.add(flow.slot_of(made))

    def _quietly(self, node: Node) -> Thing | None:
        try:
            return self.lower(self.top, node)
        except Unsupported:
            return None

    @contextmanager
    def _lazily(self, is_lazy: bool = True) -> Iterator[None]:
        """Code that may not run stays in its expression. Its leaves still go before it."""
        self._lazy += is_lazy
        try:
            yield
        finally:
            self._lazy -= is_lazy

    def condition(self, frame: Frame, node: Node) -> Value:
        if frame is not self.top:
            return super().condition(frame, node)
        try:
            with self._lazily(node.type in _LAZY):
                return super().condition(frame, node)
        except Unsupported:
            return self._leaf(node, v.BOOL)

    def _given(self, frame: Frame, node: Node) -> Given:
        if frame is not self.top or node.type == "call":
            return super()._given(frame, node)
        return [(key, self._quietly(value) or v.Lanes()) for key, value in arguments(node)]

    def is_built_later(self, frame: Frame, name: Node, table: v.Table | v.Stored) -> bool:
        is_later = super().is_built_later(frame, name, table)
        if is_later and frame is self.top and isinstance(table, v.Table):
            raise Unsupported("a table that is filled from other data")
        return is_later

    def _opaque(self, node: Node) -> None:
        """Trace the parts of something that cannot be lowered, and forget what it may change."""
        for part in effects.operands(node):
            if isinstance(thing := self._quietly(part), Value) and node.type != "subscript":
                self._emit(part, Assign(self.variable(thing.kind)[0], thing.expr, True))
        for changed, is_sure in effects.changed_by(self.index, self.top.module, node):
            self._change(changed, is_sure=is_sure)

    def _change(self, node: Node, *, is_sure: bool = True) -> None:
        """Unless it is sure, numbers are passed by value, and only tables and pointees change."""
        thing = self._quietly(node)
        symbol = self.index.entity_of(self.top.module, node) if node.type == "identifier" else None
        if isinstance(thing, v.Pointer):
            self._forget_value(node, thing.pointee)
        elif isinstance(thing, v.Table | v.Stored) and isinstance(symbol, Symbol):
            self.top.names.pop(symbol.identifier, None)
        elif isinstance(thing, Value) and is_sure:
            self._forget_value(node, thing)
        if is_sure:
            self._unload(text(node))

    def _unload(self, name: str) -> None:
        word = name.encode(errors="replace")
        for spelling in [each for each in self._loaded if name in each]:
            if word in words(spelling.encode(errors="replace")):
                del self._loaded[spelling]

    def sequence(self, frame: Frame, listed: list[Node]) -> Block:
        if frame is not self.top:
            return super().sequence(frame, listed)
        with self._apart() as block:
            for node in listed:
                self._budget = v.MAX_TERMS
                self._trace(node)
        return tuple(block)

    @contextmanager
    def _apart(self) -> Iterator[list[Stmt]]:
        outer, self._out = self._out, []
        try:
            yield self._out
        finally:
            self._out = outer

    def _trace(self, node: Node) -> None:
        kind, place = node.type, self.top.place(node)
        clauses = [node, *(each for each in parts(node) if each.type.endswith("_clause"))]
        if kind == "if_statement":
            self._compound(node, self._branches(self.top, clauses))
        elif kind in ("for_statement", "while_statement"):
            self._loop(node)
        elif kind == "function_definition":
            for name in effects.assigned_in(node):
                if isinstance(symbol := self.index.entity_of(self.top.module, name), Symbol):
                    self.top.names.pop(symbol.identifier, None)
        elif node.child_by_field_name("body"):
            for each in clauses:
                self._loop(each)
        elif kind == "return_statement":
            for value in parts(node):
                self._store_in(self._returned, "return", value, self._quietly(value), node)
            self._emit(node, Exit("return", None, place))
        elif not self._stored_elsewhere(node):
            self._simple(node)

    def _simple(self, node: Node) -> None:
        names = effects.assigned_in(node)
        try:
            made = self._statement(self.top, node)
        except Unsupported:
            value = node.child_by_field_name("right") or next(iter(parts(node)), node)
            self._quietly(value)
            for name in names if "assignment" in node.type else ():
                self._change(name)
            if value.type == "call" and node.type == "expression_statement" and arguments(value):
                for spelling, stored in effects.stored_by(value):
                    self._store_in(self._places, spelling, stored, self._quietly(stored), node)
        else:
            self._emit(node, *(each for each in made if not flow.is_assertion(each)))
        for name in names:
            self._unload(text(name))

    def _stored_elsewhere(self, node: Node) -> bool:
        """Trace an assignment to a place that is no variable of this function."""
        left, right = map(node.child_by_field_name, ("left", "right"))
        if "assignment" not in node.type or not left or not right or left.type not in _PLACES:
            return False
        if left.type == "identifier":
            symbol = self.index.entity_of(self.top.module, left)
            if (
                not isinstance(symbol, Symbol)
                or symbol.node == node
                or symbol.identifier in self.top.names
            ):
                return False
        elif isinstance(self._quietly(parts(left)[0]), v.Pointer | v.Table | Value):
            return False
        value = self._quietly(right)
        if value and node.type == "augmented_assignment":
            try:
                operator, old = field_text(node, "operator"), self.lower(self.top, left)
                require(f"_ {operator} _", old, value)
                value = operators.binary(operator[:-1], old, value, self.top.place(node))
            except Unsupported:
                self._opaque(node)
                value = None
        self._loaded.pop(text(left), None)
        if stored := self._store_in(self._places, text(left), left, value, node):
            self._loaded[text(left)] = stored
        return True

    def _store_in(
        self,
        places: dict[tuple[str, str], Value],
        spelling: str,
        typed: Node,
        thing: Thing | None,
        node: Node,
    ) -> Value | None:
        """All stores to one place are one result, of which each branch gives a part."""
        try:
            kind = (
                thing.kind
                if isinstance(thing, Value)
                else self._literal_kind(places, spelling, typed, node)
            )
            value = v.coerce(thing or v.Lanes(), kind, self.top.place(node))
        except Unsupported:
            return None
        held = None if places is self._returned else self._held_at(parts(node)[0], kind)
        place = self._place(places, spelling, held or kind)
        if held:
            value = v.reinterpret(value, held.dtype, self.top.place(node))
            self.punned.add(flow.slot_of(place))
        if places is not self._returned:
            self._stores.add(flow.slot_of(place))
        self._emit(node, Assign(flow.slot_of(place), value.expr, False, self.top.place(node)))
        return None if held else place

    def _literal_kind(
        self, places: dict[tuple[str, str], Value], spelling: str, typed: Node, statement: Node
    ) -> Kind:
        wanted = effects.destination(self.index, self.top.module, statement, typed)
        if wanted.name in ("Scalar", "SIMD") and wanted.dtype in stdlib.SCALARS.values():
            return Kind(wanted.dtype)
        if isinstance(kind := builtins.name(wanted.name), Kind):
            return kind
        for (known, _), place in places.items():
            if known == spelling:
                return place.kind
        raise Unsupported("a place of unknown type")

    def _branches(self, frame: Frame, clauses: list[Node]) -> Block:
        if frame is not self.top:
            return super()._branches(frame, clauses)
        if not clauses or clauses[0].type == "else_clause":
            return self._block(frame, child(clauses[0], "body")) if clauses else ()
        first = clauses[0]
        condition = self.condition(frame, child(first, "condition"))
        before = dict(self._loaded)
        then = self._block(frame, child(first, "body"))
        after, self._loaded = self._loaded, before
        with self._apart() as otherwise:
            otherwise += self._branches(frame, clauses[1:])
        if not flow.always_leaves(then):
            self._loaded = {
                key: each for key, each in self._loaded.items() if after.get(key) == each
            }
        return (If(condition.expr, then, tuple(otherwise), frame.place(first)),)

    def _compound(self, node: Node, block: Block) -> None:
        """What a branch or a loop leaves in a variable is a value like any other."""
        self._emit(node, *block)
        variables = {
            flow.slot_of(each) for each in self.top.names.values() if flow.is_variable(each)
        }
        for slot in sorted(variables & flow.changed(block)):
            self._step(node, Value(Var(self.kinds[slot].dtype, slot), self.kinds[slot]))
            self.merges.add(id(self._out[-1]))

    def _loop(self, node: Node) -> None:
        """A loop that loads or stores is traced for one turn, on unknown values. Others are run."""
        outer_places, place = self._places, self.top.place(node)
        changing = {text(each).encode(errors="replace") for each in effects.assigned_in(node)}
        loaded = {
            k: e
            for k, e in self._loaded.items()
            if changing.isdisjoint(words(k.encode(errors="replace")))
        }
        steps, self._places, self._loaded = len(self._out), {}, dict(loaded)
        try:
            *start, loop = self._plain_loop(node)
            self._emit(node, *start)
            is_data = node.type == "while_statement" and len(self._out) > steps
        except Unsupported:
            body = self._block(self.top, child(node, "body"))
            loop, is_data = While(v.truth(True).expr, body, place), True
        assert isinstance(loop, While)
        is_data |= any(
            flow.has_leaf(each) or flow.writes(each) & self._stores for each in loop.body
        )
        self._places = outer_places
        self._loaded = {key: each for key, each in loaded.items() if self._loaded.get(key) == each}
        if not is_data:
            self._compound(node, (loop,))
            return
        with self._apart() as forgetting:
            for slot in sorted(flow.changed(loop.body)):
                if slot in self.kinds:
                    self._forget_value(
                        node, Value(Var(self.kinds[slot].dtype, slot), self.kinds[slot])
                    )
        self.carried.update(map(id, forgetting))
        guard = If(loop.condition, (), (Exit("break"),), place)
        self._emit(
            node, flow.Turn(loop.condition, (*forgetting, guard, *loop.body), place), *forgetting
        )

    def _plain_loop(self, node: Node) -> Block:
        if node.type == "for_statement":
            return self._count(self.top, node)
        if node.type != "while_statement":
            raise Unsupported("a block that may not run")
        with self._lazily():
            condition = self.condition(self.top, child(node, "condition"))
        body = self._block(self.top, child(node, "body"))
        return (While(condition.expr, body, self.top.place(node)),)
