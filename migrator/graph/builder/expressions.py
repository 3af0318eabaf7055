"""Build the nodes of expressions. Operands come first, so that their effects are in order."""

import re
from abc import ABC, abstractmethod
from collections.abc import Hashable
from contextlib import suppress

from tree_sitter import Node as Syntax

from migrator.graph import memory, nodes
from migrator.graph import values as v
from migrator.graph.builder.unmodelled import Operand, Unknowns
from migrator.graph.library import builtins, operators
from migrator.graph.library.modelled import is_library, require
from migrator.graph.nodes import Node
from migrator.graph.values import Kind, Named, Thing, Unsupported, Value
from migrator.mojo.names.scopes import is_interface, is_reference, standard_name
from migrator.mojo.names.symbols import Entity, External, Symbol
from migrator.mojo.syntax.nodes import (
    arguments,
    child,
    enclosing,
    field_text,
    parent,
    parts,
    text,
    unwrap,
    walk,
    within,
)
from migrator.mojo.types.infer import BINARY, UNARY
from migrator.prover.ir import is_integer

_SAMENESS = {"==": True, "is": True, "!=": False, "is not": False}
_PLAIN_TEXT = re.compile(r"""(["'])([\w .-]*)\1""")
_TRANSPARENT = ("parenthesized_expression", "transfer", "comptime_expression")
_CONTAINERS = ("slice", "splat", "pair", "keyword_argument", "interpolation")
_STRINGS = ("template_string", "concatenated_string")


class Expressions(Unknowns, ABC):
    copied: tuple[Hashable, ...] = ()
    """The variables of the latest `memcpy` or store by pointer. Mojo 1.2 misreads any other."""

    @abstractmethod
    def call(self, syntax: Syntax) -> Thing: ...

    @abstractmethod
    def method(
        self, receiver: Operand, name: str, given: list[Operand], at: Syntax
    ) -> Thing | None:
        """Call a method of the project's struct. Return None if the receiver has no such one."""

    @abstractmethod
    def assign(self, target: Syntax, value: Operand, statement: Syntax) -> None: ...

    @abstractmethod
    def constant(self, declaration: Syntax) -> Thing: ...

    def lower(self, syntax: Syntax) -> Thing:
        """Return what an expression gives. What is not modelled still gets a node."""
        if syntax.id in self.early:
            return self.early.pop(syntax.id)
        thing = self._expression(syntax)
        if isinstance(thing, v.Pointer) and self.copied and thing.variable not in self.copied:
            why = "a pointer to another variable after a `memcpy` or a store"
            thing = self.opaque("pointer", why, [Operand(thing, syntax)], syntax)
        if isinstance(thing, Kind) and self.hopes:
            thing = thing._replace(vector=False)
        if isinstance(thing, Value):
            if self.hopes and thing.kind.vector:
                thing = Value(thing.expr, thing.kind._replace(vector=False))
            # Naming a member of a variable is the one use that neither copies nor destroys it.
            is_struct = thing.kind.struct and thing.kind.is_number
            if is_struct and (syntax.type, parent(syntax).type) != ("identifier", "attribute"):
                self.copy_or_destroy(thing.kind, syntax)
            if syntax.type != "identifier" and _can_fail(thing.expr):
                self.risk(thing.expr)
            self.note(thing, syntax)
        self.values[syntax.id] = thing
        return thing

    def operand(self, syntax: Syntax, keyword: str = "") -> Operand:
        return Operand(self.lower(syntax), syntax, keyword)

    def operands(self, syntax: Syntax) -> list[Operand]:
        """Return the arguments of a call or a subscript."""
        return [self.operand(value, keyword) for keyword, value in arguments(syntax)]

    def copy_or_destroy(self, kind: Kind, syntax: Syntax) -> None:
        if kind.struct and not self.graphs.has_plain_lifetime(kind.struct):
            why = f"`{kind.struct.name}`, which runs code when it is copied or destroyed"
            self.opaque("copy", why, [], syntax, kind=v.OBJECT)

    def _expression(self, syntax: Syntax) -> Thing:
        match syntax.type:
            case "identifier":
                return self.named(self.index.entity_of(self.module, syntax), syntax)
            case "integer" | "float":
                try:
                    return operators.number(text(syntax), syntax.type == "float")
                except Unsupported as why:
                    return Value(nodes.name(text(syntax), reason=str(why)), v.OBJECT)
            case "call":
                return self.call(syntax)
            case "binary_operator":
                return self._binary_operator(syntax)
            case "attribute":
                return self.attribute(syntax)
            case "subscript":
                return self._subscript(syntax)
            case "comparison":
                return self._comparison(syntax)[0]
            case "unary_operator":
                return self._unary(syntax)
            case "not_operator":
                return Value(self.condition(syntax), v.BOOL)
            case "boolean_operator":
                return self._boolean(syntax)
            case "conditional_expression":
                return self._conditional(syntax)
            case "true" | "false":
                return v.truth(syntax.type == "true")
            case "tuple" | "expression_list" | "list":
                items = tuple(map(self.lower, parts(syntax)))
                return v.Table(items, untyped=syntax.type == "list")
            case "inferred_member":
                member = field_text(syntax, "attribute")
                return builtins.attribute(Named("DType"), member, self.place(syntax))
            case kind if kind in _TRANSPARENT:
                return self.lower(parts(syntax)[0])
        return self._rare(syntax)

    def _binary_operator(self, syntax: Syntax) -> Thing:
        symbol = field_text(syntax, "operator")
        left, right = (self.operand(child(syntax, side)) for side in ("left", "right"))
        if right.syntax.child_count and unwrap(left.syntax).type == "identifier":
            held = self.state.names.get(self.variable_at(left.syntax))
            now = self.read(held, left.syntax) if isinstance(held, Value | v.Cell) else None
            if (
                isinstance(now, Value)
                and isinstance(left.thing, Value)
                and now.expr is not left.thing.expr
            ):
                why = "an operand that may change the variable to its left"
                return self.opaque(symbol, why, [left, right], syntax)
        return self.binary(symbol, left, right, syntax)

    def _rare(self, syntax: Syntax) -> Thing:
        kind, why = syntax.type, f"this {syntax.type.replace('_', ' ')}"
        if kind == "string" and (plain := _PLAIN_TEXT.fullmatch(text(syntax))):
            return v.Text(plain[2])
        if kind in ("string", "none", "ellipsis", "function_type"):
            return Value(nodes.name(text(syntax), reason=why), v.OBJECT)
        if kind in ("assignment", "named_expression") and syntax.child_by_field_name("right"):
            value = self.operand(child(syntax, "right"))
            self.assign(child(syntax, "left"), value, syntax)
            self.risk(nodes.name(kind, reason=why))
            # It has the variable's type, which a literal need not have.
            is_named = kind == "named_expression" and text(child(syntax, "left")) != "_"
            return self.lower(child(syntax, "left")) if is_named else value.thing
        if kind in (*_CONTAINERS, *_STRINGS):
            operands = [self.operand(part) for part in parts(syntax)[kind == "keyword_argument" :]]
            shape = "".join(part.type for part in syntax.children if not part.is_named)
            if not any(self.may_be_users(operand, "write_to") for operand in operands):
                return self.applied(f"{kind} {shape}", why, operands, syntax, v.OBJECT)
            return self.opaque(kind, why, operands, syntax, kind=v.OBJECT)
        return self.opaque(kind, why, self.mentioned(syntax), syntax, writes=True)

    def mentioned(self, code: Syntax) -> list[Operand]:
        """Return the variables of this function that some code inside it names."""
        found: dict[Symbol, Operand] = {}
        known = {text(key) for key in self.state.names if isinstance(key, Syntax)}
        for name in walk(code):
            if name.type != "identifier" or not is_reference(name):
                continue
            if text(name) in known or self.graphs.is_nested(self.function):
                symbol = self.index.entity_of(self.module, name)
                is_local = isinstance(symbol, Symbol) and enclosing(
                    symbol.node, "function_definition"
                )
                if is_local and isinstance(symbol, Symbol) and not within(symbol.node, code):
                    found.setdefault(symbol, Operand(self.named(symbol, name), name, symbol.name))
        return list(found.values())

    def named(self, entity: Entity | None, syntax: Syntax) -> Thing:
        why = ""
        if isinstance(entity, Symbol):
            if entity.identifier in self.state.names:
                return self.read(self.state.names[entity.identifier], syntax)
            if not entity.module.problem:
                return self._declared(entity, syntax)
            why = f"`{entity.name}`, from a file that does not parse"
        elif isinstance(entity, External):
            if entity.doubt and not is_interface(entity, syntax):
                why = f"`{entity.name}`, which {entity.doubt}"
            elif standard_name(entity) and is_library(entity.module):
                return builtins.name(entity.name)
        kind = self.kind_of(self.type_of(syntax))
        made = nodes.name(text(syntax), kind.dtype, why)
        if why:
            self.risk(made)
        return Value(made, kind)

    def _declared(self, symbol: Symbol, syntax: Syntax) -> Thing:
        if symbol.kind == "struct":
            is_own = self.function is not None and self.function.owner is symbol
            return self.struct_kind(symbol) if is_own else self.graphs.struct_kind(symbol)
        if symbol.kind == "function":
            return Named(symbol)
        if symbol.kind in ("variable", "argument", "parameter"):
            is_here = symbol.module is self.module and not self.is_compile_time
            is_here &= not self.binding.left_out  # A sketch may lack its declaration.
            if is_here and self.function and within(symbol.node, self.function.body):
                kind = self.kinds.get(symbol.identifier, v.OBJECT)
                return Value(nodes.undefined(kind.dtype), kind)
            return self.read(self.from_outside(symbol), syntax)
        if symbol.kind == "constant" and not symbol.parameters:
            found = self._constant_named(symbol)
            if found is not None:
                return found
        kind = self.kind_of(self.type_of(syntax))
        return Value(nodes.name(text(syntax), kind.dtype), kind)

    def _constant_named(self, symbol: Symbol) -> Thing | None:
        """A constant that can depend on this function's parameters is built here."""
        is_shared = bool(symbol.owner and symbol.owner.parameters)
        is_own = is_shared and self.function is not None and self.function.owner is symbol.owner
        is_local = symbol.module is self.module and enclosing(symbol.node, "function_definition")
        if not (is_own or is_local):
            return self.graphs.constant(symbol)
        if symbol not in self.constants:
            self.constants[symbol] = Value(nodes.name(symbol.name), v.OBJECT)  # If it names itself.
            self.constants[symbol] = self.constant(symbol.node)
        return self.constants[symbol]

    def struct_kind(self, struct: Symbol) -> Kind:
        """Return a struct of one number as that number, tagged, and any other as an object."""
        fields = self.index.fields(struct)
        annotation = fields[0].node.child_by_field_name("type") if len(fields) == 1 else None
        if annotation and not self.index.annotated(struct.module, annotation).struct:
            with self.at_compile_time():
                held = self.lower(annotation)
            if isinstance(held, Kind) and held.is_number and not held.struct:
                return held._replace(struct=struct)
        return v.OBJECT._replace(struct=struct)

    def attribute(self, syntax: Syntax, *, is_called: bool = False) -> Thing:
        member, holder_syntax = field_text(syntax, "attribute"), child(syntax, "object")
        outer = self.type_of(holder_syntax)
        is_module = not isinstance(outer.entity, Symbol | None) and not outer.args
        if is_module and (found := self.index.entity_of(self.module, syntax)):
            return self.named(found, syntax)
        owner = self.index.entity_of(self.module, holder_syntax)
        if isinstance(owner, Symbol) and owner.kind == "struct":
            # The struct's own kind is not asked for, because its field's type may be this constant.
            constant = self.index.entity_of(self.module, syntax)
            if isinstance(constant, Symbol) and constant.kind in ("constant", "parameter"):
                return self.named(constant, syntax)

        holder = self.lower(holder_syntax)
        kind = holder.kind if isinstance(holder, Value) else holder
        struct = kind.struct if isinstance(kind, Kind) else None
        if struct is None and is_called:
            struct = outer.struct or (outer.args[0].struct if outer.name == "type" else None)
        members = self.index.members(struct).get(member) if struct else None
        if members and members[0].kind == "function":
            return Named(members[0], holder)
        if isinstance(holder, Value) and not holder.kind.is_number and not is_called:
            return self._field(holder, member, syntax)
        if members and isinstance(kind, Kind) and kind.struct:
            if members[0].kind == "variable" and isinstance(holder, Value) and kind.is_number:
                return Value(holder.expr, kind._replace(struct=None))
            if members[0].kind == "constant":
                return self.named(members[0], syntax)
        with suppress(Unsupported):
            return builtins.attribute(holder, member, self.place(syntax))
        return Named(member, holder)

    def _field(self, holder: Value, member: str, syntax: Syntax) -> Value:
        kind = self.kind_of(self.type_of(syntax))
        if holder.expr.op == "name":
            return Value(nodes.name(f"{holder.expr.value.name}.{member}", kind.dtype), kind)
        return self.load(memory.field(member), kind, [holder.expr], syntax)

    def _subscript(self, syntax: Syntax) -> Thing:
        holder = self.operand(child(syntax, "value"))
        base = holder.thing
        if self.is_compile_time and isinstance(base, Value) and base.expr.op == "name":
            # Nothing looks into the parameters of an unknown type.
            kind = self.kind_of(self.type_of(syntax))
            return Value(nodes.name(text(syntax), kind.dtype, base.expr.value.reason), kind)
        return self.subscript(holder, syntax)

    def subscript(self, holder: Operand, syntax: Syntax) -> Thing:
        base, place = holder.thing, self.place(syntax)
        indices = self.operands(syntax)
        given = [(keyword, thing) for thing, _, keyword in indices]
        if isinstance(base, Kind) and base.struct:
            names = (child(formal.node, "name") for formal in base.struct.parameters)
            if given == [("", self.state.names.get(name)) for name in names]:
                return base
        if isinstance(base, Value):
            called = self.method(holder, "__getitem__", indices, syntax)
            if called is not None:
                return called
        if self.is_only_lane(base, indices, syntax):
            return base
        try:
            return builtins.subscript(base, given, place)
        except Unsupported as why:
            return self.element(holder, indices, str(why), syntax)

    def is_only_lane(self, base: Thing, indices: list[Operand], syntax: Syntax) -> bool:
        """Return whether a scalar is indexed by a variable, and have that checked to be 0."""
        at = indices[0].thing if len(indices) == 1 else None
        if self.hopes or not isinstance(base, Value) or not isinstance(at, Value):
            return False
        is_lane = base.kind == Kind(base.kind.dtype) and base.kind.is_number and at.kind == v.INT
        if is_lane:
            self.risk(v.bounded(at, 0, 0, self.place(syntax)).expr)
        return is_lane

    def _unary(self, syntax: Syntax) -> Thing:
        symbol, operand = field_text(syntax, "operator"), self.operand(child(syntax, "operand"))
        try:
            require(f"{symbol}_", operand.thing)
            return operators.unary(symbol, operand.thing, self.place(syntax))
        except Unsupported as why:
            name = f"__{UNARY[symbol]}__"
            called = self.method(operand, name, [], syntax)
            return called or self.operator(symbol, name, str(why), [operand], syntax)

    def binary(self, symbol: str, left: Operand, right: Operand, syntax: Syntax) -> Thing:
        """`symbol` may be that of an assignment, such as `+=`."""
        plain = symbol.removesuffix("=")
        try:
            require(f"_ {symbol} _", left.thing, right.thing)
            return operators.binary(plain, left.thing, right.thing, self.place(syntax))
        except Unsupported as why:
            name = f"__{BINARY[plain]}__"
            called = self.method(left, name, [right], syntax)
            if called is not None:
                return called
            if plain != symbol and not self.may_be_users(left, name):
                kind = self.kind_of(self.type_of(left.syntax))
                return self.applied(plain, str(why), [left, right], syntax, kind)
            return self.operator(plain, name, str(why), [left, right], syntax)

    def _comparison(self, syntax: Syntax) -> tuple[Value, Operand]:
        """Return its result, and its last operand, with which `a < b < c` goes on."""
        first = child(syntax, "left")
        if first.type != "comparison":
            return self._link(self.operand(first), syntax)
        earlier, left = self._comparison(first)
        test = self._truth(Operand(earlier, first))
        link, right = self.only_if(test, lambda: self._link(left, syntax), syntax)
        holds = self._truth(Operand(link, syntax))
        return Value(nodes.select(test, holds, nodes.FALSE, self.place(syntax)), v.BOOL), right

    def _link(self, left: Operand, syntax: Syntax) -> tuple[Value, Operand]:
        symbol, place = " ".join(field_text(syntax, "operator").split()), self.place(syntax)
        right = self.operand(child(syntax, "right"))
        a, b = left.thing, right.thing
        if type(a) is type(b) in (v.DType, v.Text) and symbol in _SAMENESS:
            return v.truth((a == b) == _SAMENESS[symbol]), right
        try:
            require(f"_ {symbol} _", a, b)
            return operators.compare(symbol, a, b, place), right
        except Unsupported as why:
            name = f"__{BINARY.get(symbol, 'contains')}__"
            called = self.method(left, name, [right], syntax) if symbol in BINARY else None
            if not isinstance(called, Value):
                called = self.operator(symbol, name, str(why), [left, right], syntax)
            return called, right

    def condition(self, syntax: Syntax) -> Node:
        """Return the truth of an expression."""
        if syntax.type == "parenthesized_expression":
            test = self.condition(parts(syntax)[0])
        elif syntax.type == "not_operator":
            test = nodes.negation(self.condition(child(syntax, "operand")))
        elif syntax.type == "boolean_operator":
            word, left = field_text(syntax, "operator"), self.condition(child(syntax, "left"))
            goes_on = left if word == "and" else nodes.negation(left)
            right = self.only_if(goes_on, lambda: self.condition(child(syntax, "right")), syntax)
            sides = (Value(side, v.BOOL) for side in (left, right))
            test = operators.logical(word, next(sides), next(sides), self.place(syntax)).expr
        else:
            test = self._truth(self.operand(syntax))
        self.tests[syntax.id] = test
        return test

    def _truth(self, operand: Operand) -> Node:
        place = self.place(operand.syntax)
        try:
            require("if _", operand.thing)
            return v.convert(v.materialize(operand.thing, place), v.BOOL, place).expr
        except Unsupported as why:
            called = self.method(operand, "__bool__", [], operand.syntax)
            if isinstance(called, Value) and called.kind.dtype == "bool":
                return called.expr
            if self.may_be_users(operand, "__bool__"):
                return self.opaque("Bool", str(why), [operand], operand.syntax, kind=v.BOOL).expr
            return self.applied("Bool", str(why), [operand], operand.syntax, v.BOOL).expr

    def _boolean(self, syntax: Syntax) -> Thing:
        word, left = field_text(syntax, "operator"), self.operand(child(syntax, "left"))
        test = self._truth(left)
        goes_on = test if word == "and" else nodes.negation(test)
        right = self.only_if(goes_on, lambda: self.operand(child(syntax, "right")), syntax)
        try:
            require(f"_ {word} _", left.thing, right.thing)
            return operators.logical(word, left.thing, right.thing, self.place(syntax))
        except Unsupported as why:
            return self.applied(word, str(why), [left, right], syntax)

    def _conditional(self, syntax: Syntax) -> Thing:
        test, place = self.condition(child(syntax, "condition")), self.place(syntax)
        then = self.only_if(test, lambda: self.operand(child(syntax, "then")), syntax)
        otherwise = self.only_if(
            nodes.negation(test), lambda: self.operand(child(syntax, "otherwise")), syntax
        )
        if test.op == "const" and isinstance(then.thing, v.DType | Kind):
            return then.thing if test is nodes.TRUE else otherwise.thing
        try:
            require("_ if ... else _", then.thing, otherwise.thing)
            return operators.choose(Value(test, v.BOOL), then.thing, otherwise.thing, place)
        except Unsupported as why:
            choice = Operand(Value(test, v.BOOL), child(syntax, "condition"))
            return self.applied("if", str(why), [choice, then, otherwise], syntax)


def _can_fail(value: Node) -> bool:
    if value.op in ("floordiv", "mod", "truediv") and is_integer(value.dtype):
        return value.args[1].op != "const" or value.args[1].value == 0
    return value.op in ("lookup", "item")
