"""Lower Mojo expressions, inlining the project's own functions."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from tree_sitter import Node

from migrator.mojo.names.modules import Module
from migrator.mojo.names.scopes import is_interface, standard_name
from migrator.mojo.names.symbols import Entity, External, Formal, Symbol, bind
from migrator.mojo.syntax.nodes import (
    arguments,
    child,
    field_text,
    line,
    parent,
    parts,
    statements,
    text,
)
from migrator.mojo.types.infer import BINARY, Index
from migrator.prover.ir import Assign, Block, Call, Expr, Place, Var, is_integer
from migrator.targets.lowering import builtins, operators, puns
from migrator.targets.lowering import values as v
from migrator.targets.lowering.builtins import Given
from migrator.targets.lowering.lifetimes import has_plain_lifetime
from migrator.targets.lowering.modelled import is_library, require
from migrator.targets.lowering.values import Kind, Named, Thing, Unsupported, Value

MAX_CALL_DEPTH = 12
MAX_CALLS = 100
"""Each call is inlined, so functions that call others twice would grow exponentially."""
_STRINGS = ("String", "StaticString", "StringSlice", "StringLiteral")
_SAMENESS = {"==": True, "is": True, "!=": False, "is not": False}
_NEUTRAL_DECORATORS = frozenset(
    "always_inline no_inline staticmethod implicit export doc_private doc_hidden deprecated".split()
)


@dataclass
class Frame:
    """One activation of a function."""

    module: Module
    names: dict[Node, Thing] = field(default_factory=dict)
    """What each declared identifier holds."""
    result: Kind | None = None
    named_result: Value | None = None
    tuple_result: tuple[Value, ...] = ()
    gives_table: list[v.Stored] | None = None
    """For a function that returns a table, that table once it is known."""
    depth: int = 0
    calls: list[Expr] = field(default_factory=list)
    """The calls of the current statement. Each must end up in it, or its effects would be lost."""
    copied: tuple[Value, ...] = ()
    """The variables of its latest `memcpy` or store. Mojo 1.2 misreads a copy by pointer."""

    def place(self, node: Node) -> Place:
        return Place(self.module.path, line(node))


class Expressions(ABC):
    def __init__(self, index: Index) -> None:
        self.index = index
        self.outer: dict[Node, Thing] = {}
        """The parameters of the struct whose method is being lowered."""
        self._slots = 0
        self._budget = v.MAX_TERMS
        self._calls = 0

    @abstractmethod
    def body(self, frame: Frame, function: Symbol) -> Block: ...

    def variable(self, kind: Kind) -> tuple[int, Value]:
        self._slots += 1
        return self._slots, Value(Var(kind.dtype, self._slots), kind)

    def kind(self, frame: Frame, annotation: Node | None) -> Kind:
        found = annotation and self.lower(frame, annotation)
        if not isinstance(found, Kind):
            raise Unsupported(f"the type `{text(annotation)}`")
        return found

    def struct_kind(self, struct: Symbol) -> Kind:
        fields = self.index.fields(struct)
        annotation = fields[0].node.child_by_field_name("type") if len(fields) == 1 else None
        if annotation is None or self.index.annotated(struct.module, annotation).struct:
            return Kind("namespace", struct=struct)
        try:
            return self.kind(Frame(struct.module), annotation)._replace(struct=struct)
        except Unsupported:
            return Kind("namespace", struct=struct)

    def coerce(self, frame: Frame, context: str, thing: Thing, kind: Kind, node: Node) -> Value:
        if kind.struct and not (isinstance(thing, Value) and thing.kind.struct is kind.struct):
            self._require_plain(kind)
            constructors = self.index.members(kind.struct).get("__init__", [])
            implicit = [each for each in constructors if "implicit" in each.decorators]
            thing = self._overloaded(frame, implicit, Named("__init__"), [("", thing)], node)
        return builtins.implicit(context, thing, kind, frame.place(node))

    def condition(self, frame: Frame, node: Node) -> Value:
        place = frame.place(node)
        if node.type == "parenthesized_expression":
            return self.condition(frame, parts(node)[0])
        if node.type == "not_operator":
            return v.operate("not", v.BOOL, place, self.condition(frame, child(node, "operand")))
        if node.type != "boolean_operator":
            thing = self.lower(frame, node)
            require("if _", thing)
            return v.convert(v.materialize(thing, place), v.BOOL, place)
        left, right = (self.condition(frame, child(node, side)) for side in ("left", "right"))
        return operators.logical(field_text(node, "operator"), left, right, place)

    def lower(self, frame: Frame, node: Node) -> Thing:
        self._budget -= 1
        if self._budget < 0:
            raise Unsupported(v.TOO_LARGE)
        thing = self._expression(frame, node)
        if isinstance(thing, v.Pointer) and frame.copied and thing.pointee not in frame.copied:
            raise Unsupported("a pointer to another variable after a `memcpy` or a store")
        # Naming a member of a variable is the one use that neither copies nor destroys it.
        if (
            isinstance(thing, Value)
            and thing.kind.struct
            and (node.type, parent(node).type) != ("identifier", "attribute")
        ):
            self._require_plain(thing.kind)
        return thing

    def _require_plain(self, kind: Kind) -> None:
        if kind.struct and not has_plain_lifetime(self.index, kind.struct):
            name = kind.struct.name
            raise Unsupported(f"`{name}`, which runs code when it is copied or destroyed")

    def _expression(self, frame: Frame, node: Node) -> Thing:
        kind, place = node.type, frame.place(node)
        if kind in ("integer", "float"):
            return operators.number(text(node), kind == "float")
        if kind == "string" and (plain := re.fullmatch(r"""(["'])([\w .-]*)\1""", text(node))):
            return v.Text(plain[2])
        if kind in ("true", "false"):
            return v.truth(kind == "true")
        if kind in ("parenthesized_expression", "transfer", "comptime_expression"):
            return self.lower(frame, parts(node)[0])
        if kind == "identifier":
            return self._entity(frame, self.index.entity_of(frame.module, node), node)
        if kind == "attribute":
            return self._attribute(frame, node)
        if kind == "subscript":
            base, given = self.lower(frame, child(node, "value")), self._given(frame, node)
            own = base.struct.parameters if isinstance(base, Kind) and base.struct else []
            if own and given == [("", self.outer.get(child(e.node, "name"))) for e in own]:
                return base
            return builtins.subscript(base, given, place)
        if kind == "call":
            return self._call(frame, node)
        if kind in ("tuple", "expression_list"):
            return v.Table(tuple(self.lower(frame, each) for each in parts(node)))
        if kind == "list":
            return v.Table(tuple(self.lower(frame, each) for each in parts(node)), untyped=True)
        if kind == "inferred_member":
            return builtins.attribute(Named("DType"), field_text(node, "attribute"), place)
        if kind == "conditional_expression":
            then, otherwise = (
                self.lower(frame, child(node, side)) for side in ("then", "otherwise")
            )
            require("_ if ... else _", then, otherwise)
            return operators.choose(
                self.condition(frame, child(node, "condition")), then, otherwise, place
            )
        if kind == "not_operator":
            return self.condition(frame, node)
        if kind == "comparison":
            return self._comparison(frame, node)[0]
        if kind in ("unary_operator", "binary_operator", "boolean_operator"):
            return self._operator(frame, node)
        raise Unsupported(f"this {kind.replace('_', ' ')}")

    def _operator(self, frame: Frame, node: Node) -> Thing:
        symbol, place = field_text(node, "operator"), frame.place(node)
        if node.type == "unary_operator":
            operand = self.lower(frame, child(node, "operand"))
            require(f"{symbol}_", operand)
            return operators.unary(symbol, operand, place)
        left, right = (self.lower(frame, child(node, side)) for side in ("left", "right"))
        require(f"_ {symbol} _", left, right)
        apply = operators.binary if node.type == "binary_operator" else operators.logical
        return apply(symbol, left, right, place)

    def _comparison(self, frame: Frame, node: Node) -> tuple[Value, Thing]:
        """Its result, and its last operand, with which a chain such as `a < b < c` goes on."""
        symbol, place = " ".join(field_text(node, "operator").split()), frame.place(node)
        first = child(node, "left")
        earlier, left = (
            self._comparison(frame, first)
            if first.type == "comparison"
            else (None, self.lower(frame, first))
        )
        right = self.lower(frame, child(node, "right"))
        if type(left) is type(right) in (v.DType, v.Text) and symbol in _SAMENESS:
            link = v.truth((left == right) == _SAMENESS[symbol])
        elif isinstance(left, Value) and left.kind.struct and symbol in ("==", "!="):
            methods = self.index.members(left.kind.struct).get(f"__{BINARY[symbol]}__", [])
            called = self._overloaded(frame, methods, Named(symbol, left), [("", right)], node)
            link = v.materialize(called, place)
        else:
            require(f"_ {symbol} _", left, right)
            link = operators.compare(symbol, left, right, place)
        return operators.logical("and", earlier, link, place) if earlier else link, right

    def _entity(self, frame: Frame, entity: Entity | None, node: Node) -> Thing:
        if isinstance(entity, External) and entity.doubt and not is_interface(entity, node):
            raise Unsupported(f"`{entity.name}`, which {entity.doubt}")
        if isinstance(entity, External) and standard_name(entity) and is_library(entity.module):
            return builtins.name(entity.name)
        if isinstance(entity, Symbol):
            if entity.module.problem:
                raise Unsupported(f"`{entity.name}`, from a file that does not parse")
            if entity.identifier in frame.names:
                return frame.names[entity.identifier]
            if entity.identifier in self.outer:
                return self.outer[entity.identifier]
            if entity.kind == "struct":
                return self.struct_kind(entity)
            if entity.kind == "function":
                return Named(entity)
            if entity.kind == "constant" and frame.depth < MAX_CALL_DEPTH:
                return self.constant(Frame(entity.module, depth=frame.depth + 1), entity.node)
        raise Unsupported(f"the name `{text(node)}`")

    def constant(self, frame: Frame, declaration: Node) -> Thing:
        """The value of a declaration, in its annotated type."""
        value, annotation = map(declaration.child_by_field_name, ("right", "type"))
        if value is None or child(declaration, "left").type != "identifier":
            raise Unsupported("this declaration")
        thing = self.lower(frame, value)
        if annotation is None:
            return thing
        return self._as(frame, "declare", thing, self.lower(frame, annotation), value)

    def _as(self, frame: Frame, context: str, thing: Thing, wanted: Thing, node: Node) -> Thing:
        if (
            isinstance(thing, v.Table)
            and not thing.filled_by
            and isinstance(wanted, v.TableType | Kind)
        ):
            element = wanted.element if isinstance(wanted, v.TableType) else Kind(wanted.dtype)
            return builtins.table(thing.items, element, frame.place(node))
        if isinstance(thing, v.Lanes) or (isinstance(thing, v.DType) and wanted == Named("DType")):
            return thing
        if isinstance(thing, v.Text) and wanted in [*map(Named, _STRINGS)]:
            return thing
        if isinstance(thing, v.Stored) and isinstance(wanted, v.TableType):
            return thing
        if isinstance(wanted, Kind):
            return self.coerce(frame, context, thing, wanted, node)
        raise Unsupported("an argument of this type")

    def _attribute(self, frame: Frame, node: Node) -> Thing:
        member, holder_node = field_text(node, "attribute"), child(node, "object")
        outer = self.index.type_of(frame.module, holder_node)
        is_module = not isinstance(outer.entity, Symbol | None) and not outer.args
        if is_module and (found := self.index.entity_of(frame.module, node)):
            return self._entity(frame, found, node)
        owner = self.index.entity_of(frame.module, holder_node)
        if isinstance(owner, Symbol) and owner.kind == "struct":
            # The struct's own kind is not asked for, because its field's type may be this constant.
            constant = self.index.entity_of(frame.module, node)
            if isinstance(constant, Symbol) and constant.kind in ("constant", "parameter"):
                return self._entity(frame, constant, node)
        holder = self.lower(frame, holder_node)
        kind = holder.kind if isinstance(holder, Value) else holder
        if (
            isinstance(kind, Kind)
            and kind.struct
            and (members := self.index.members(kind.struct).get(member))
        ):
            if members[0].kind == "variable" and isinstance(holder, Value):
                return Value(holder.expr, kind._replace(struct=None))
            if members[0].kind == "function":
                return Named(members[0], holder if isinstance(holder, Value) else None)
            return self._entity(frame, members[0], node)
        return builtins.attribute(holder, member, frame.place(node))

    def _given(self, frame: Frame, node: Node) -> Given:
        return [(keyword, self.lower(frame, value)) for keyword, value in arguments(node)]

    def _call(self, frame: Frame, node: Node) -> Thing:
        callee = self.lower(frame, child(node, "function"))
        given, place = self._given(frame, node), frame.place(node)
        if isinstance(callee, Kind) and callee.struct:
            constructors = self.index.members(callee.struct).get("__init__", [])
            if "fieldwise_init" in callee.struct.decorators and len(given) == 1:
                keyword, thing = given[0]
                same = isinstance(thing, Value) and thing.kind == callee._replace(struct=None)
                rivals = any(
                    bind(each.inputs, arguments(node)) is not None for each in constructors
                )
                if keyword in ("", self.index.fields(callee.struct)[0].name) and (
                    same or not rivals
                ):
                    held = builtins.implicit("pass", thing, callee._replace(struct=None), place)
                    return Value(held.expr, callee)
            return self._overloaded(frame, constructors, Named("__init__"), given, node)
        if isinstance(callee, Kind | v.TableType):
            return builtins.construct(callee, given, place)
        if not isinstance(callee, Named):
            raise Unsupported("this call")
        if cell := puns.allocated(callee, given):
            return v.Pointer(self.variable(cell)[1], cell, owns=True)
        if isinstance(callee.target, Symbol):
            return self._overloaded(frame, callee.target.overloads, callee, given, node)
        return builtins.call(callee, given, place)

    def _overloaded(
        self, frame: Frame, overloads: list[Symbol], callee: Named, given: Given, node: Node
    ) -> Thing:
        fitting = [each for each in overloads if bind(each.inputs, given) is not None]
        if len(fitting) > 1:
            fits = [(self._fit(each, given), each) for each in fitting]
            fitting = [each for fit, each in fits if fit == "exact"] or [
                each for fit, each in fits if fit == "maybe"
            ]
        if len(fitting) != 1:
            raise Unsupported("a call whose overload is not certain")
        result = self.inline(fitting[0], callee, given, frame.depth + 1)
        if isinstance(result, Value):
            frame.calls.append(result.expr)
        elif isinstance(result, v.Table | v.Stored) and result.filled_by:
            frame.calls.append(result.filled_by)
        return result

    def _fit(self, function: Symbol, given: Given) -> str:
        """Whether an overload takes some arguments as they are (`exact`), `maybe`, or `never`."""
        fit = "exact"
        for formal, thing in bind(function.inputs, given) or ():
            # An overload that cannot be lowered could be the better one, so this may raise.
            wanted = self.kind(Frame(function.module), formal.annotation)
            if isinstance(thing, Value) and thing.kind == wanted:
                continue
            if not wanted.struct and _cannot_become(thing, wanted):
                return "never"
            fit = "maybe"
        return fit

    def activate(self, function: Symbol, parameters: Given, given: Given, depth: int) -> Frame:
        """A frame for a function, with its compile-time parameters bound."""
        frame = Frame(function.module, depth=depth)
        inferred = _inferred(function, given)
        explicit = {formal.name: thing for formal, thing in function.given_parameters(parameters)}
        explicit |= {key: thing for key, thing in parameters if key}
        if len(explicit) != len(parameters):
            raise Unsupported(f"these parameters of `{function.name}`")
        for formal in function.parameters:
            thing = explicit.get(formal.name, inferred.get(formal.name))
            frame.names[child(formal.node, "name")] = self.passed(frame, formal, thing)
        return frame

    def passed(self, frame: Frame, formal: Formal, thing: Thing | None) -> Thing:
        if thing is None and formal.default is not None:
            thing = self.lower(frame, formal.default)
        if thing is None or formal.annotation is None or formal.variadic:
            raise Unsupported(f"the argument `{formal.name}`")
        return self._as(frame, "pass", thing, self.lower(frame, formal.annotation), formal.node)

    def inline(self, function: Symbol, callee: Named, given: Given, depth: int) -> Thing:
        if depth > MAX_CALL_DEPTH:
            raise Unsupported(f"calls nested more than {MAX_CALL_DEPTH} deep")
        self._calls = self._calls + 1 if depth > 1 else 0
        if self._calls > MAX_CALLS:
            raise Unsupported(f"a call that makes more than {MAX_CALLS} others")
        if odd := set(function.decorators) - _NEUTRAL_DECORATORS:
            raise Unsupported(f"a function with `@{min(odd)}`")
        frame = self.activate(function, list(callee.parameters), given, depth)
        passed = {formal.name: thing for formal, thing in bind(function.inputs, given) or ()}
        entry = []
        for formal in function.formals:
            name = child(formal.node, "name")
            if formal.convention == "out":
                owner = function.owner if formal.annotation is None else None
                frame.result = (
                    self.struct_kind(owner) if owner else self.kind(frame, formal.annotation)
                )
                frame.named_result = frame.names[name] = self.variable(frame.result)[1]
                continue
            if formal.writes:
                raise Unsupported(f"the mutable argument `{formal.name}`")
            thing = (
                self.passed(frame, formal, passed.get(formal.name))
                if formal in function.inputs
                else callee.receiver
            )
            if isinstance(thing, Value):
                if formal.convention in ("var", "owned", "deinit"):
                    self._require_plain(thing.kind)
                slot, copy = self.variable(thing.kind)
                entry.append(Assign(slot, thing.expr, declares=True))
                thing = copy
            if thing is None or (
                isinstance(thing, v.Table) and not all(map(builtins.is_constant, thing.items))
            ):
                raise Unsupported(f"the argument `{formal.name}`")
            frame.names[name] = thing
        declared = frame.result or (function.result and self.lower(frame, function.result))
        if isinstance(declared, v.TupleType):
            frame.tuple_result = tuple(self.variable(each)[1] for each in declared.kinds)
            return v.Table(frame.tuple_result, Call("bool", (*entry, *self.body(frame, function))))
        if isinstance(declared, v.TableType) and not entry:
            only, *others = statements(function.body)
            if only.type == "return_statement" and parts(only) and not others:
                return self._as(frame, "return", self.lower(frame, parts(only)[0]), declared, only)
        if isinstance(declared, v.TableType):
            frame.gives_table = []
            filling = Call("bool", (*entry, *self.body(frame, function)))
            if len(set(frame.gives_table)) != 1:
                raise Unsupported(f"the table that `{function.name}` returns")
            return frame.gives_table[0]._replace(filled_by=filling)
        result = frame.result = frame.result or self.kind(frame, function.result)
        if result.dtype == "namespace":
            raise Unsupported("a struct of several fields")
        body = (*entry, *self.body(frame, function))
        return Value(Call(result.dtype, body, frame.place(function.identifier)), result)


def _cannot_become(thing: Thing, wanted: Kind) -> bool:
    """Whether no compiler converts a value to a type of the library implicitly."""
    if isinstance(thing, v.Literal):
        return not isinstance(thing.number, int) and is_integer(wanted.dtype)
    if not isinstance(thing, Value) or thing.kind.builtin or thing.kind.dtype == "bool":
        return False
    return bool(thing.kind.struct) or (thing.kind.dtype != wanted.dtype and not wanted.builtin)


def _inferred(function: Symbol, given: Given) -> dict[str, Thing]:
    """The parameters that `SIMD[dtype, width]` arguments give away."""
    found: dict[str, Thing] = {}
    for formal, thing in bind(function.inputs, given) or ():
        annotation = formal.annotation
        # Newer compilers give an Int a dtype of its own, and older ones convert it.
        is_scalar = isinstance(thing, Value) and not thing.kind.builtin
        if annotation and annotation.type == "subscript" and isinstance(thing, Value) and is_scalar:
            names = [text(value) for _, value in arguments(annotation)]
            found = (
                dict(
                    zip(names, (v.DType(thing.kind.dtype), builtins.lanes_of(thing)), strict=False)
                )
                | found
            )
    return found
