"""Build declarations and assignments."""

from tree_sitter import Node as Syntax

from migrator.catalog import stdlib
from migrator.graph import memory, nodes
from migrator.graph import values as v
from migrator.graph.builder.calls import Calls
from migrator.graph.builder.unmodelled import Operand
from migrator.graph.library import builtins, puns
from migrator.graph.nodes import last_write, make
from migrator.graph.values import Cell, Kind, Thing, Unsupported, Value
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import (
    arguments,
    child,
    field_text,
    parts,
    text,
    unwrap,
    walk,
    within,
)
from migrator.mojo.types.infer import BINARY

_PATTERNS = ("tuple_pattern", "pattern_list", "expression_list", "tuple", "list")


class Assignments(Calls):
    def type_named(self, annotation: Syntax) -> Thing:
        """Return a `Kind`, or the type of a table or of a tuple."""
        with self.at_compile_time():
            found = self.lower(annotation)
        if isinstance(found, Kind | v.TableType | v.TupleType):
            return found
        kind = self.kind_of(self.index.annotated(self.module, annotation))
        return kind if self.hopes or not kind.is_number else v.OBJECT._replace(struct=kind.struct)

    def constant(self, declaration: Syntax) -> Thing:
        value, annotation = map(declaration.child_by_field_name, ("right", "type"))
        name = child(declaration, "left")
        if value is None or name.type != "identifier":
            return Value(nodes.name(text(name), reason="this declaration"), v.OBJECT)
        with self.at_compile_time():
            wanted = annotation and self.type_named(annotation)
            return self.conform("declare", self.operand(value), wanted)

    def declaration(self, statement: Syntax) -> None:
        """Build a `var`, a `ref`, or an assignment that gives a type."""
        left, right = child(statement, "left"), statement.child_by_field_name("right")
        annotation = statement.child_by_field_name("type")
        wanted = annotation and self.type_named(annotation)
        if right is None:
            kind = wanted if isinstance(wanted, Kind) else v.OBJECT
            self.declare(left, Value(nodes.undefined(kind.dtype), kind), kind, statement)
            return
        value = self.operand(right)
        if field_text(statement, "kind") == "ref" and left.type == "identifier":
            self.refer(left, value)
        else:
            self.assign(
                left, value._replace(thing=self.conform("declare", value, wanted)), statement
            )

    def refer(self, name: Syntax, target: Operand, *, is_item: bool = False) -> None:
        """Make a name stand for a place, or with `is_item` for one of the places in it."""
        kind = self.kind_of(self.type_of(name))
        self.kinds[name] = kind
        self.shared.add(name)
        address = self.address(target)
        if (
            is_item
            or target.syntax.type == "call"
            or not (kind.is_owner or self.variable_at(target.syntax))
        ):
            # It has an address of its own, in whatever it was taken from.
            named = (self.values.get(part.id) for part in walk(target.syntax))
            holders = [
                t.expr
                for t in named
                if isinstance(t, Value)
                and t.expr.op not in ("result", "load")
                and t.kind.dtype in (nodes.LIST, nodes.OBJECT)
            ]
            dtype = address.dtype if kind.is_owner else nodes.OBJECT
            address = self.fresh(memory.REFERENCE, dtype, name, *holders[:1], address)
        self.state.names[name] = Value(address, kind) if kind.is_owner else Cell(address, kind)

    def assignment(self, statement: Syntax) -> None:
        self.assign(child(statement, "left"), self._right_side(statement), statement)

    def _right_side(self, statement: Syntax) -> Operand:
        """Mojo finds the element that is assigned to first, and computes its value afterwards."""
        target = unwrap(child(statement, "left"))
        indices = [index for _, index in arguments(target)] if target.type == "subscript" else []
        early = {index.id: self.lower(index) for index in indices}
        before, value = last_write(self.state.memory), self.operand(child(statement, "right"))
        if (
            target.type != "identifier"
            and last_write(self.state.memory) is not before
            and not self.hopes
        ):
            why = "a value with effects that may move the place it is assigned to"
            self.opaque("=", why, [], statement, kind=v.OBJECT)
        self.early |= early
        return value

    def update(self, statement: Syntax) -> None:
        """Build an assignment such as `x += 1`."""
        symbol = field_text(statement, "operator")
        right, left = self._right_side(statement), self.operand(child(statement, "left"))
        in_place = f"__i{BINARY[symbol[:-1]]}__"
        if self.method(left, in_place, [right], statement) is not None:
            return
        if self.may_be_users(left, in_place):
            self.opaque(
                symbol, f"this `{symbol}`", [left, right], statement, kind=v.OBJECT, writes=True
            )
            return
        new = self.binary(symbol, left, right, statement)
        if isinstance(new, Value):
            self.note(new, statement)
        self._assign(left.syntax, Operand(new, statement), statement, is_read=True)

    def assign(self, target: Syntax, value: Operand, statement: Syntax) -> None:
        self._assign(target, value, statement, is_read=False)

    def _assign(self, target: Syntax, value: Operand, statement: Syntax, *, is_read: bool) -> None:
        """With `is_read`, the parts of the target have been built already."""
        target = unwrap(target)

        def part(syntax: Syntax, keyword: str = "") -> Operand:
            is_built = is_read and syntax.id in self.values
            return Operand(
                self.values[syntax.id] if is_built else self.lower(syntax), syntax, keyword
            )

        if target.type == "identifier":
            self._to_variable(target, value, statement)
        elif target.type == "binding":
            self._to_variable(parts(target)[0], value, statement)
        elif target.type in _PATTERNS:
            self._to_pattern(target, value, statement)
        elif target.type == "attribute":
            self._to_field(part(child(target, "object")), target, value, statement)
        elif target.type == "subscript":
            holder = part(child(target, "value"))
            indices = [part(index, keyword) for keyword, index in arguments(target)]
            self._to_element(holder, indices, target, value, statement)
        else:
            why = "an assignment to anything but a variable"
            self.opaque("=", why, [part(target), value], statement, kind=v.OBJECT)

    def _to_pattern(self, pattern: Syntax, value: Operand, statement: Syntax) -> None:
        thing, targets = value.thing, parts(pattern)
        if statement.type != "variable_declaration":
            self.risk(nodes.name("tuple", reason="an assignment to several places at once"))
        for number, target in enumerate(targets):
            if isinstance(thing, v.Table) and len(thing.items) == len(targets):
                item = thing.items[number]
            else:
                operands = [value, Operand(v.Literal(number), pattern)]
                kind = self.kind_of(self.type_of(target))
                item = self.applied("[]", "this declaration", operands, target, kind)
                self.note(item, target)
            self.assign(target, Operand(item, target), statement)

    def _to_variable(self, name: Syntax, value: Operand, statement: Syntax) -> None:
        symbol = self.index.entity_of(self.module, name)
        if text(name) == "_" or not isinstance(symbol, Symbol):
            self.node(value.thing)
            return
        key = symbol.identifier
        is_own = self.function is not None and within(symbol.node, self.function.node)
        held = self.state.names.get(key) if is_own else self.from_outside(symbol)
        if held is None or (key == name and statement.type != "assignment"):
            self._start(key, value, statement)
            return

        new = self.conform("assign", value, _type_of_table(held) or self.kinds[key])
        thing = self._owned(value._replace(thing=new), name, statement)
        if isinstance(held, Cell) or key in self.shared:
            self.store(memory.CELL, [self.node(held)], self.node(thing), statement)
        else:
            self.state.names[key] = thing

    def _start(self, name: Syntax, value: Operand, statement: Syntax) -> None:
        """Give a variable its first value on this path. Another path may have fixed its type."""
        if statement.type == "assignment" and name in self.kinds:
            value = value._replace(thing=self.conform("assign", value, self.kinds[name]))
        thing = self._owned(value, name, statement)
        kind = thing.kind if isinstance(thing, Value) else self.kind_of(self.type_of(name))
        self.declare(name, thing, kind, statement)

    def _owned(self, value: Operand, name: Syntax, statement: Syntax) -> Thing:
        """Return a value as a variable holds it: with a type, and as an object of its own."""
        thing, place = value.thing, self.place(statement)
        try:
            if isinstance(thing, v.Literal | v.Choice):
                thing = v.materialize(thing, place)
                self.note(thing, value.syntax)
            elif isinstance(thing, v.Table) and (thing.untyped or thing.element):
                items = builtins.elements(thing, place)
                return v.Table(
                    tuple(items), element=thing.element or next((i.kind for i in items), None)
                )
        except Unsupported as why:
            thing = self.applied(
                "var", str(why), [value], statement, self.kind_of(self.type_of(name))
            )
        is_loose = isinstance(thing, v.Pointer) and thing.variable is None
        if is_loose and not self.hopes:
            thing = Value(self.node(thing), v.OBJECT)
        if not isinstance(thing, Value):
            return thing
        if not thing.kind.is_number and self._is_copied(thing, value.syntax, name):
            copy = self.fresh(text(name), thing.expr.dtype, statement, thing.expr)
            return Value(copy, thing.kind)
        return Value(thing.expr, thing.kind, place)

    def _is_copied(self, value: Value, source: Syntax, name: Syntax) -> bool:
        is_new = source.type == "call" and value.expr.op in ("fresh", "result")
        found = self.type_of(name)
        if is_new or source.type == "transfer" or found.name in ("Scalar", "SIMD", *stdlib.VIEWS):
            return False
        return found.known or not self.hopes

    def _to_field(self, holder: Operand, target: Syntax, value: Operand, statement: Syntax) -> None:
        whole = holder.thing
        if isinstance(whole, Value) and whole.kind.is_number and whole.kind.struct:
            field = self.coerce("assign", value, whole.kind._replace(struct=None))
            new = Value(self.node(field), whole.kind)
            self._assign(holder.syntax, Operand(new, statement), statement, is_read=True)
            return
        stored = self.stored_value(value.thing, self.type_of(target), statement)
        way = memory.field(field_text(target, "attribute"))
        self.store(way, [self.lent(holder)], stored, statement)

    def _to_element(
        self,
        holder: Operand,
        indices: list[Operand],
        target: Syntax,
        value: Operand,
        statement: Syntax,
    ) -> None:
        whole, place = holder.thing, self.place(statement)
        at = [index.thing for index in indices]
        why = "this assignment"
        try:
            if isinstance(whole, v.Pointer) and len(at) < 2:
                position = at[0] if at else v.Literal(0)
                self.write_through(whole, puns.written(whole, position, value.thing, place))
                return
            if isinstance(whole, v.Table | v.Stored) and len(at) == 1:
                self.change_table(holder.syntax, whole, value.thing, at[0], statement)
                return
        except Unsupported as error:
            why = str(error)

        if self.is_only_lane(whole, indices, statement):
            self._assign(holder.syntax, value, statement, is_read=True)
            return
        if self.method(holder, "__setitem__", [*indices, value], statement) is not None:
            return
        operands = [holder, *indices, value]
        is_vector = self.type_of(holder.syntax).name in ("Scalar", "SIMD")
        if self.may_be_users(holder, "__setitem__") or self.may_be_users(holder, "__getitem__"):
            self.opaque("[]=", why, operands, statement, kind=v.OBJECT)
        elif is_vector and isinstance(whole, Value):
            lane = self.stored_value(value.thing, self.type_of(target), statement)
            args = [*(self.node(operand.thing) for operand in operands[:-1]), lane]
            new = make("apply", whole.expr.dtype, *args, value=v.LANE, place=place)
            self._assign(
                holder.syntax, Operand(Value(new, whole.kind), statement), statement, is_read=True
            )
        else:
            stored = self.stored_value(value.thing, self.type_of(target), statement)
            address = [self.lent(holder), *map(self.node, at)]
            self.store(memory.ELEMENT, address, stored, statement)


def _type_of_table(held: Thing) -> v.TableType | None:
    element = held.element if isinstance(held, v.Table | v.Stored) else None
    return v.TableType(element) if element else None
