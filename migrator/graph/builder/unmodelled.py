"""Give a node to each operation that the prover does not model, by what it can do to memory.

    sqrt(x)              apply      It only computes.
    codes[i]             load       It reads.
    List[UInt8]()        fresh      It makes an object.
    out.append(x)        store      It writes one place.
    print(x)             opaque     It may do anything.

Only catalog/ can say that something of the library is harmless. All else is opaque.
"""

from contextlib import suppress
from typing import NamedTuple

from tree_sitter import Node as Syntax

from migrator.catalog import stdlib
from migrator.graph import memory, nodes
from migrator.graph import values as v
from migrator.graph.builder.frame import Frame
from migrator.graph.library import builtins
from migrator.graph.library.modelled import type_name
from migrator.graph.nodes import Node, Unmodelled, last_write, make
from migrator.graph.values import Kind, Thing, Unsupported, Value
from migrator.mojo.names.scopes import standard_name
from migrator.mojo.names.symbols import External, Symbol
from migrator.mojo.syntax.nodes import child, parts, text
from migrator.mojo.types.model import Type
from migrator.mojo.types.results import method_parts

_WRAPPERS = ("parenthesized_expression", "transfer")
_BY_VALUE = frozenset({"Scalar", "SIMD", "DType", "type", "entity", "function", *stdlib.POINTERS})


class Operand(NamedTuple):
    thing: Thing
    syntax: Syntax
    keyword: str = ""


class Unknowns(Frame):
    def variable_at(self, syntax: Syntax) -> Syntax | None:
        """Return the local variable that an expression is, or that it is a lane or a field of."""
        while syntax.type != "identifier":
            if syntax.type not in (*_WRAPPERS, "attribute", "subscript"):
                return None
            holder = self.values.get(parts(syntax)[0].id)
            is_object = isinstance(holder, Value) and not holder.kind.is_number
            if is_object and syntax.type not in _WRAPPERS:
                return None
            syntax = parts(syntax)[0]
        symbol = self.index.entity_of(self.module, syntax)
        if isinstance(symbol, Symbol) and (symbol.kind == "variable" or v.is_mutable(symbol)):
            return symbol.identifier
        return None

    def address(self, operand: Operand) -> Node:
        """Return an operand that may be written to. A variable then has to lie in memory."""
        variable = self.variable_at(operand.syntax)
        held = self.state.names.get(variable) or self.inputs.get(text(variable))
        if isinstance(held, v.Cell):
            return held.address
        if variable and not (isinstance(held, Value) and held.kind.is_owner):
            self.facts.in_memory.add(variable)
        if isinstance(operand.thing, Value) and operand.thing.kind.is_number:
            return v.address_of(operand.thing.expr, text(operand.syntax))
        return self.node(operand.thing)

    def lent(self, operand: Operand) -> Node:
        """Return an operand that a pointer may be kept to, as one can to a list."""
        is_table = isinstance(operand.thing, v.Table | v.Stored)
        return self.address(operand) if is_table else self.node(operand.thing)

    def _what(self, name: str, why: str, operands: list[Operand]) -> Unmodelled:
        types = (f"{keyword}={type_name(thing)}" for thing, _, keyword in operands)
        return Unmodelled(name, why, tuple(types))

    def applied(
        self, name: str, why: str, operands: list[Operand], syntax: Syntax, kind: Kind | None = None
    ) -> Value:
        """Return the result of a pure operation, unless the project's own code may run in it."""
        kind = kind or self.kind_of(self.type_of(syntax))
        args = [self.node(o.thing) if kind.is_number else self.lent(o) for o in operands]
        if any(map(self._lies_in_memory, operands)):
            args.append(last_write(self.state.memory))
        what = self._what(name, why, operands)
        made = make("apply", kind.dtype, *args, value=what, place=self.place(syntax))
        self.risk(made)
        return Value(made, kind)

    def _lies_in_memory(self, operand: Operand) -> bool:
        thing = operand.thing
        if not isinstance(thing, Value) or thing.kind.is_number or thing.expr.op == "name":
            return False
        found = self.type_of(operand.syntax)
        return found.name not in _BY_VALUE and (found.known or not self.hopes)

    def opaque(
        self,
        name: str,
        why: str,
        operands: list[Operand],
        syntax: Syntax,
        *,
        kind: Kind | None = None,
        writes: bool = False,
    ) -> Value:
        """Return the result of what may do anything. With `writes` it may assign to operands."""
        args = [self.address(operand) if writes else self.lent(operand) for operand in operands]
        effect = self.effect("opaque", self._what(name, why, operands), syntax, *args)
        kind = kind or self.kind_of(self.type_of(syntax))
        return Value(make("result", kind.dtype, effect, place=self.place(syntax)), kind)

    def may_be_users(self, operand: Operand, method: str) -> bool:
        """Return whether an operation on a value may run a method of the project with effects."""
        thing = operand.thing
        if not isinstance(thing, Value) or thing.kind.struct or thing.kind.is_number:
            return isinstance(thing, Value) and thing.kind.struct is not None
        found = self.type_of(operand.syntax)
        if found.struct:
            return True
        is_unknown = found.name in ("?", "generic")
        return is_unknown and not self.hopes and self.graphs.has_impure_method(method)

    def operator(
        self, symbol: str, method: str, why: str, operands: list[Operand], syntax: Syntax
    ) -> Value:
        if any(self.may_be_users(operand, method) for operand in operands):
            return self.opaque(symbol, why, operands, syntax)
        return self.applied(symbol, why, operands, syntax)

    def element(self, holder: Operand, indices: list[Operand], why: str, syntax: Syntax) -> Value:
        """Return `holder[indices]`."""
        base = holder.thing
        is_object = isinstance(base, Value) and not base.kind.is_number and base.expr.op != "name"
        may_raise = self.type_of(holder.syntax).name in stdlib.RAISE_ON_A_KEY
        if may_raise or self.may_be_users(holder, "__getitem__"):
            return self.opaque("[]", why, [holder, *indices], syntax)
        if not is_object or self.type_of(holder.syntax).name in ("Scalar", "SIMD"):
            return self.applied("[]", why, [holder, *indices], syntax)
        address = [self.node(operand.thing) for operand in (holder, *indices)]
        return self.load(memory.ELEMENT, self.kind_of(self.type_of(syntax)), address, syntax)

    def stored_value(self, thing: Thing, wanted: Type, syntax: Syntax) -> Node:
        """Return what goes into a field or an element of some type."""
        kind = self.kind_of(wanted)
        if kind.is_number and not kind.struct:
            with suppress(Unsupported):
                return builtins.implicit("assign", thing, kind, self.place(syntax)).expr
        return v.untyped(thing) if isinstance(thing, v.Literal | v.Choice) else self.node(thing)

    def library_call(self, callee: Thing, given: list[Operand], why: str, syntax: Syntax) -> Value:
        function = child(syntax, "function")
        found = self.type_of(function)
        parameters = callee.parameters if isinstance(callee, v.Named) else ()
        operands = [Operand(thing, function, keyword or "[]") for keyword, thing in parameters]
        operands += given
        method = method_parts(syntax)
        if isinstance(callee, v.Named) and callee.receiver and method and not found.entity:
            receiver = Operand(callee.receiver, method[0])
            return self._method_call(method[1], receiver, operands, why, syntax)

        is_trusted = not isinstance(callee, Value) or not self._is_in_doubt(function)
        name = standard_name(found.entity) if is_trusted else ""
        if isinstance(callee, Kind | v.TableType) or (found.name == "type" and is_trusted):
            return self._constructed(callee, given, why, syntax)
        if not name:
            operands.insert(0, Operand(callee, function))
            return self.opaque("call", why, operands, syntax, writes=not self.hopes)
        if isinstance(callee, Value):
            operands.insert(0, Operand(callee, function, "[]"))
        assert isinstance(found.entity, External)
        special = stdlib.CALLS_METHOD.get(name, "write_to" if name in stdlib.PRINTERS else name)
        is_users = any(self.may_be_users(operand, special) for operand in given)
        if stdlib.is_pure(found.entity.module, name) and not is_users:
            return self.applied(name, why, operands, syntax)
        return self.opaque(name, why, operands, syntax, writes=name in stdlib.WRITE_TO_ARGUMENTS)

    def _is_in_doubt(self, function: Syntax) -> bool:
        while function.type == "subscript":
            function = child(function, "value")
        entity = self.index.entity_of(self.module, function)
        return isinstance(entity, External) and bool(entity.doubt) and not self.hopes

    def _constructed(self, made: Thing, given: list[Operand], why: str, syntax: Syntax) -> Value:
        found = self.type_of(syntax)
        kind = made if isinstance(made, Kind) else self.kind_of(found)
        special = stdlib.CALLS_METHOD.get(found.name, "__float__" if kind.is_number else "write_to")
        if found.struct or any(self.may_be_users(operand, special) for operand in given):
            return self.opaque(found.name, why, given, syntax, kind=kind)
        if [operand.keyword for operand in given] == ["to"]:
            return Value(v.address_of(self.address(given[0])), kind)
        name = type_name(kind) if kind.is_number else found.name
        if kind.is_number or found.name in _BY_VALUE | stdlib.VIEWS:
            operands = [*given, Operand(made, child(syntax, "function"), "[]")]
            return self.applied(name, why, operands, syntax, kind)
        contents = self.applied(name, why, given, syntax, v.OBJECT).expr
        return Value(self.fresh(name, kind.dtype, syntax, contents), kind)

    def _method_call(
        self, name: str, receiver: Operand, given: list[Operand], why: str, syntax: Syntax
    ) -> Value:
        operands, holder = [receiver, *given], self.type_of(receiver.syntax)
        is_number = holder.name in ("Scalar", "SIMD", "DType", "Int") or (
            isinstance(receiver.thing, Value) and receiver.thing.kind.is_number
        )
        is_unknown = holder.name in ("?", "generic") and not is_number
        if self.may_be_users(receiver, name):
            return self.opaque(name, why, operands, syntax, writes=not self.hopes)

        if name in stdlib.STORES and given and not is_number:
            if is_unknown and not self.hopes:
                return self.opaque(name, why, operands, syntax)
            *where, (last, _, _) = operands
            way = memory.END if name == "append" else self._what(name, why, where)
            value = self.stored_value(last, holder.element, syntax)
            self.store(way, [self.lent(operand) for operand in where], value, syntax)
            return Value(nodes.name("None"), v.OBJECT)
        if name in stdlib.LOADS and not is_number:
            address = [self.node(operand.thing) for operand in operands]
            kind = self.kind_of(self.type_of(syntax))
            return self.load(self._what(name, why, operands), kind, address, syntax)
        if name in stdlib.POINTER_CASTS and not is_number:
            # The query for conversions needs to know what the pointer pointed to.
            operands[0] = receiver._replace(keyword=holder.element.dtype)
        if name in stdlib.PURE_METHODS or (is_number and not name.startswith("__")):
            return self.applied(name, why, operands, syntax, self._cast_to(name, given))
        return self.opaque(
            name, why, operands, syntax, writes=is_number or (is_unknown and not self.hopes)
        )

    def _cast_to(self, method: str, given: list[Operand]) -> Kind | None:
        """A binding can give a dtype that type inference does not know."""
        dtype = given[0].thing if method in ("cast", "to_bits") and given else None
        return Kind(dtype.name, vector=not self.hopes) if isinstance(dtype, v.DType) else None
