"""Forward type inference: the type of an expression, and the function that a call reaches."""

import posixpath
from copy import copy
from dataclasses import dataclass
from typing import Any

from tree_sitter import Node

from migrator.catalog import stdlib
from migrator.mojo.names.modules import Module, Modules
from migrator.mojo.names.scopes import Scopes, standard_name
from migrator.mojo.names.symbols import Entity, External, Formal, Namespace, Symbol, bind
from migrator.mojo.syntax.identifiers import bare
from migrator.mojo.syntax.nodes import (
    arguments,
    child,
    enclosing,
    field_text,
    parent,
    parts,
    text,
    walk,
)
from migrator.mojo.types import generics, results
from migrator.mojo.types import model as t
from migrator.mojo.types.model import UNKNOWN, Type

_SIGNS = "+ - * / // % ** @ & | ^ << >> == != < <= > >="
_METHODS = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift eq ne lt le gt ge"
BINARY = dict(zip(_SIGNS.split(), _METHODS.split(), strict=True))
APPLIED = frozenset(
    "call subscript binary_operator comparison unary_operator augmented_assignment".split()
)
"""The kinds of node that can run one of the project's functions."""
UNARY = {"-": "neg", "+": "pos", "~": "invert"}
_LITERALS = {
    **{"integer": t.INT_LITERAL, "float": t.FLOAT_LITERAL, "true": t.BOOL, "false": t.BOOL},
    **{"string": t.STRING, "concatenated_string": t.STRING, "none": t.NONE, "not_operator": t.BOOL},
}


@dataclass(frozen=True)
class Call:
    """A call, operator or subscript that reaches the project's own code."""

    candidates: list[Symbol]
    """Every overload of the name."""
    function: Symbol | None
    """The one that is chosen, where that is certain."""
    pairs: list[tuple[Formal, Node]]
    given: list[tuple[str, Node]]
    """The arguments or operands, less the receiver."""
    receiver: Node | None = None
    impossible: bool = False
    """Whether no overload can take these arguments, so that the call does not compile."""


class Index(Scopes):
    def __init__(self, modules: Modules, *, exhaustive: bool = False) -> None:
        super().__init__(modules)
        self.exhaustive = exhaustive
        """Whether the searches for conversions and quantisers are to take no shortcut."""
        self._names: dict[int, Entity | None] = {}
        self._types: dict[int, Type] = {}
        self._symbols: dict[Symbol, Type] = {}
        self._open: list[Symbol] = []
        """The declarations whose types are being worked out, each for the one before."""
        self._guests: list[Module] = []
        self._assumed: dict[Node, Type] = {}
        self._calls: dict[int, Call | None] = {}
        self.faults: dict[tuple[Module, Node], str] = {}
        """The declarations whose analysis ended in a fault of the tool's own, and that fault."""
        self.limits: dict[Symbol, str] = {}
        """The declarations in which a limit stopped a search, and that limit."""
        self.kept: dict[object, Any] = {}
        """What later layers work out for these files, by its class or its function."""

    def including(self, modules: list[Module]) -> "Index":
        """One that also has these files, which none of its own imports. Symbols stay the same."""
        wider = copy(self)
        wider.kept = {}
        wider.modules = self.modules.changed({})
        wider.modules.all.update({each.path: each for each in modules})
        self._guests += modules  # What is known of a node goes by its address, so it must live on.
        return wider

    def assuming(self, types: dict[Node, Type]) -> "Index":
        """One in which some formals have the types that a call gives them. Names stay the same."""
        other = copy(self)
        other._assumed, other._open = types, []
        other._types, other._symbols, other._calls = {}, {}, {}
        return other

    def type_of(self, module: Module, node: Node) -> Type:
        found = self._types.get(node.id)
        if found is None:
            self._types[node.id] = UNKNOWN  # What a circular definition comes to.
            try:
                found = _LITERALS.get(node.type) or t.bounded(self._infer(module, node))
                self._types[node.id] = found
            except RecursionError:
                del self._types[node.id]
                raise
        return found

    def annotated(self, module: Module, annotation: Node | None) -> Type:
        return UNKNOWN if annotation is None else t.instance(self.type_of(module, annotation))

    def entity_of(self, module: Module, node: Node) -> Entity | None:
        """The declaration that a name or a dotted name refers to."""
        if node.type == "identifier":
            key = node.id
            if key not in self._names:
                name = text(node)
                is_own = name == "Self"
                self._names[key] = (
                    self.own_struct(module, node) if is_own else self.lookup(module, name, node)
                )
            return self._names[key]
        if node.type != "attribute":
            return None
        name, holder = field_text(node, "attribute"), self.type_of(module, child(node, "object"))
        if isinstance(holder.entity, Namespace):
            return self.exported(holder.entity, name)
        if isinstance(holder.entity, External) and holder.entity.module:
            return External(name, holder.entity.module, doubt=holder.entity.doubt)
        struct = holder.struct or (holder.args[0].struct if holder.name == "type" else None)
        member = self.members(struct).get(name, [None])[0] if struct else None
        if struct and not member and any(each.name == name for each in struct.parameters):
            return self._table(struct.module, struct.node)[name][0]
        rival = self._in_namesake(module, child(node, "object"), name)
        return self.settle(name, [member, rival]) if member and rival else member or rival

    def _in_namesake(self, module: Module, holder: Node, name: str) -> Symbol | None:
        """`from pkg import x` is the module x on older compilers, even if pkg declares an x."""
        outer = self.entity_of(module, holder) if holder.type == "identifier" else None
        if not isinstance(outer, Symbol) or outer.module is module:
            return None
        namesake = Namespace((posixpath.join(outer.module.folder, bare(outer.name)),))
        self.modules.consult(module.path, namesake.locations)
        found = self.exported(namesake, name)
        return found if isinstance(found, Symbol) else None

    def result_of(self, function: Symbol) -> Type:
        if function.name == "__init__" and function.owner:
            return self.own_type(function.owner)
        return self.annotated(function.module, function.result) if function.result else t.NONE

    def own_type(self, struct: Symbol) -> Type:
        """What `Self` is inside a struct."""
        return t.struct_type(struct)._replace(args=tuple(self._generics(struct).values()))

    def _generics(self, generic: Symbol) -> dict[str, Type]:
        names = [each.name for each in generic.parameters if generics.only_moves(each)]
        table = self._table(generic.module, generic.node) if names else {}
        return {name: Type("generic", entity=table[name][0]) for name in names}

    def seen_from(self, holder: Type, declared: Type) -> Type:
        """The type of a member, as one of this holder."""
        if holder.struct is None or not declared.is_generic:
            return declared
        return generics.filled(declared, generics.matched([(self.own_type(holder.struct), holder)]))

    def at_call(self, module: Module, node: Node, call: Call, declared: Type) -> Type:
        """A type in the signature of a call's function, with the type parameters of that call."""
        if not declared.is_generic or call.function is None:
            return declared
        function, pairs = call.function, list[tuple[Type, Type]]()
        callee = child(node, "function") if node.type == "call" else node
        if function.owner:
            named = child(callee, "object") if callee.type == "attribute" else callee
            holder = self.type_of(module, call.receiver or named)
            pairs.append(
                (
                    self.own_type(function.owner),
                    t.instance(holder) if holder.name == "type" else holder,
                )
            )
        if callee.type == "subscript" and callee != node:
            pairs += self._given_types(module, function, callee)
        for formal, value in call.pairs:
            given = results.materialized(self.type_of(module, value))
            pairs.append((self.annotated(function.module, formal.annotation), given))
        return generics.filled(declared, generics.matched(pairs))

    def _given_types(
        self, module: Module, generic: Symbol, subscript: Node
    ) -> list[tuple[Type, Type]]:
        own, given = self._generics(generic), generic.given_parameters(arguments(subscript))
        return [(own[f.name], self.annotated(module, value)) for f, value in given if f.name in own]

    def type_of_entity(self, entity: Entity) -> Type:
        if (
            isinstance(entity, Symbol)
            and entity.kind == "parameter"
            and generics.only_moves(entity)
        ):
            return t.meta(Type("generic", entity=entity))
        if isinstance(entity, Symbol) and entity.kind == "struct":
            return t.meta(t.struct_type(entity))
        if isinstance(entity, Symbol) and entity.kind not in ("function", "trait"):
            if entity not in self._symbols:
                self._settle_type(entity)
            return self._symbols[entity]
        builtin = t.builtin_type(standard_name(entity))
        return t.meta(builtin) if builtin else Type("entity", entity=entity)

    def _settle_type(self, symbol: Symbol) -> None:
        """Where a chain of declarations outgrows the stack, its far end is settled first."""
        if self._open:
            self._open.append(symbol)
            self._symbols[symbol] = self._declared_type(symbol)
            self._open.pop()
            return
        waiting = {symbol: None}
        while waiting:
            self._open = [symbol := next(reversed(waiting))]
            try:
                self._symbols[symbol] = self._declared_type(symbol)
                waiting.popitem()
            except RecursionError:
                if (farthest := self._open[-1]) is symbol:
                    raise
                if farthest in waiting:
                    self._symbols[farthest] = UNKNOWN  # The chain is a circle.
                waiting[farthest] = None
            finally:
                self._open = []

    def _declared_type(self, symbol: Symbol) -> Type:
        module, node = symbol.module, symbol.node
        if node in self._assumed:
            return self._assumed[node]
        annotation, value = node.child_by_field_name("type"), node.child_by_field_name("right")
        if node.type == "formal" and annotation is None:
            struct = self.own_struct(module, node)
            return self.own_type(struct) if struct and struct.kind == "struct" else UNKNOWN
        if node.type == "except_clause":
            return self._raised_in(module, child(parent(node), "body"))
        if annotation is not None:
            found = self.annotated(module, annotation)
            if node.child_by_field_name("variadic"):
                return Type("VariadicList", (found,))
            if value is None or (found.known and found not in (Type("DType"), Type(found.name))):
                return found
            if found.known and self.type_of(module, value).name != found.name:
                return found
        if value is None:
            return UNKNOWN
        found = self.type_of(module, value)
        if node.type in ("for_statement", "for_clause"):
            found = results.iterated(found)
        found = _destructured(found, child(node, "left"), symbol.identifier)
        return found if symbol.kind == "constant" else results.materialized(found)

    def _raised_in(self, module: Module, block: Node) -> Type:
        """The type of the errors that some code can raise, as far as they are the project's."""
        raised: set[Type] = set()
        for node in walk(block):
            if node.type == "raise_statement":
                raised.update(self.type_of(module, value) for value in parts(node))
            elif node.type in APPLIED and (call := self.call_of(module, node)):
                raised.update(self._error_of(function) for function in call.candidates)
        structs = list(dict.fromkeys(struct for found in raised for struct in found.structs()))
        if len(structs) == 1 and not structs[0].parameters and t.struct_type(structs[0]) in raised:
            return t.struct_type(structs[0])
        return t.opaque(*raised)

    def _error_of(self, function: Symbol) -> Type:
        clauses = [part for part in parts(function.node) if part.type == "raises_clause"]
        names = [node for clause in clauses for node in walk(clause) if node.type == "identifier"]
        types = [self.annotated(function.module, name) for name in names]
        return types[0] if len(types) == 1 else t.opaque(*types)

    def _infer(self, module: Module, node: Node) -> Type:
        kind = node.type
        if kind in ("identifier", "attribute"):
            entity = self.entity_of(module, node)
            if entity is not None:
                found = self.type_of_entity(entity)
                if isinstance(entity, Symbol) and entity.kind == "struct" and text(node) == "Self":
                    return t.meta(self.own_type(entity))
                if kind == "attribute" and found.name != "entity":
                    holder = self.type_of(module, child(node, "object"))
                    found = self.seen_from(holder, found)
                    if _is_concrete(found):
                        return found
                    return t.opaque(found, *holder.args) if holder.args else found
                return found
            if kind == "identifier":
                return UNKNOWN
            return results.attribute(
                self.type_of(module, child(node, "object")), field_text(node, "attribute")
            )
        if kind == "inferred_member":
            name = field_text(node, "attribute")
            is_dtype = name in stdlib.SCALARS.values() and self._expects_dtype(module, node)
            return Type("DType", dtype=name) if is_dtype else UNKNOWN
        if kind in ("parenthesized_expression", "transfer", "comptime_expression", "await"):
            return self.type_of(module, parts(node)[0])
        if kind in ("assignment", "named_expression"):
            return self.type_of(module, node.child_by_field_name("right") or child(node, "left"))
        if kind in ("call", "subscript", "binary_operator", "comparison", "unary_operator"):
            return self._applied(module, node)
        if kind == "conditional_expression":
            sides = [self.type_of(module, child(node, side)) for side in ("then", "otherwise")]
            return results.joined(*sides)
        if kind == "function_type":
            taken = [child(each, "type") for each in parts(node) if each.type == "formal_type"]
            result = node.child_by_field_name("result")
            gives = self.annotated(module, result) if result and result.type != "none" else t.NONE
            return t.meta(Type("function", (*(self.annotated(module, e) for e in taken), gives)))
        if kind == "comprehension":
            element = self.type_of(module, child(node, "element"))
            return Type("List", (element,)) if node.children[0].type == "[" else t.opaque(element)
        inner = [self.type_of(module, each) for each in parts(node)]
        if kind in ("tuple", "expression_list"):
            if inner and all(each.name == "type" for each in inner):
                return t.meta(Type("Tuple", tuple(map(t.instance, inner))))
            return Type("Tuple", tuple(inner))
        if kind == "list":
            return Type("List", (results.materialized(results.joined(*inner)),))
        if kind == "boolean_operator" and all(each.struct or each == t.BOOL for each in inner):
            return inner[0] if inner[0] == inner[1] else t.BOOL
        return t.opaque(*inner)

    def _expects_dtype(self, module: Module, node: Node) -> bool:
        """Whether a value is declared as a DType, or is a parameter of something of the library."""
        above = parent(node)
        above = parent(above) if above.type == "keyword_argument" else above
        if above.type == "indices":
            generic = self.type_of(module, child(parent(above), "value"))
            return not isinstance(generic.entity, Symbol) and not any(generic.structs())
        annotation = above.child_by_field_name("type")
        return annotation != node and self.annotated(module, annotation) == Type("DType")

    def _applied(self, module: Module, node: Node) -> Type:
        if node.type == "call":
            callee = self.type_of(module, child(node, "function"))
            if callee.name == "type" and (struct := callee.args[0].struct):
                if callee.args[0].args or not struct.parameters:
                    return callee.args[0]
                given = [self.type_of(module, value) for _, value in arguments(node)]
                return self._built(module, node, struct, given)
        if node.type == "subscript":
            named = self.type_of(module, child(node, "value"))
            struct = named.args[0].struct if named.name == "type" else None
            if struct and (types := self._given_types(module, struct, node)):
                found = generics.filled(self.own_type(struct), generics.matched(types))
                others = t.opaque(*(self.type_of(module, value) for _, value in arguments(node)))
                return t.meta(
                    found._replace(
                        args=(*found.args, *(e for e in others.args if e not in found.args))
                    )
                )
        call = self.call_of(module, node)
        if call is None:
            return results.applied(lambda each: self.type_of(module, each), node)
        given_back = {
            self.result_of(each) for each in ([call.function] if call.function else call.candidates)
        }
        result = self.at_call(module, node, call, next(iter(given_back), UNKNOWN))
        if len(given_back) == 1 and _is_concrete(result):
            return result
        # A generic result can be anything that went in.
        values = (
            [value for _, value in arguments(node)] if node.type in ("call", "subscript") else []
        )
        sources = [self.type_of(module, each) for each in [*values, *parts(node)[:1]]]
        sources += self.type_of(module, call.receiver).args if call.receiver else ()
        return t.opaque(*given_back, *sources)

    def _built(self, module: Module, node: Node, struct: Symbol, given: list[Type]) -> Type:
        """A struct whose parameters are inferred from its constructor's arguments."""
        own, call = self.own_type(struct), self.call_of(module, node)
        if own.args and call and call.function and not call.impossible:
            found = self.at_call(module, node, call, own)
        else:
            fields = map(self.type_of_entity, self.fields(struct) if own.args else ())
            given = [*map(results.materialized, given)]
            found = generics.filled(own, generics.matched(zip(fields, given, strict=False)))
        others = (each for each in t.opaque(*given).args if each not in found.args)
        return found._replace(args=(*found.args, *others))

    def call_of(self, module: Module, node: Node) -> Call | None:
        if node.id not in self._calls:
            self._calls[node.id] = self._resolve(module, node)
        return self._calls[node.id]

    def _resolve(self, module: Module, node: Node) -> Call | None:
        if node.type == "call":
            return self._resolve_call(module, node)
        if node.type == "subscript":
            holder = parent(node)
            stored = holder.type == "assignment" and child(holder, "left") == node
            value = [("", holder.child_by_field_name("right") or node)] if stored else []
            receiver = child(node, "value")
            setter = stored and self.method_call(
                module, receiver, "__setitem__", arguments(node) + value
            )
            return setter or self.method_call(module, receiver, "__getitem__", arguments(node))
        operator = field_text(node, "operator")
        if node.type == "unary_operator":
            return self.method_call(module, child(node, "operand"), f"__{UNARY[operator]}__", [])
        if node.type not in ("binary_operator", "comparison", "augmented_assignment"):
            return None
        left, right = child(node, "left"), child(node, "right")
        if node.type == left.type == "comparison":
            left = child(left, "right")  # The next link of a chain.
        if node.type == "augmented_assignment":
            return self.method_call(module, left, f"__i{BINARY[operator[:-1]]}__", [("", right)])
        if operator.endswith("in"):
            return self.method_call(module, right, "__contains__", [("", left)])
        name = BINARY.get(operator)
        call = self.method_call(module, left, f"__{name}__", [("", right)])
        if call is None and node.type == "binary_operator":
            return self.method_call(module, right, f"__r{name}__", [("", left)])
        return call

    def _resolve_call(self, module: Module, node: Node) -> Call | None:
        function, given = child(node, "function"), arguments(node)
        callee = self.type_of(module, function)
        if callee.name == "type" and (struct := callee.args[0].struct):
            return self.choose(module, self.members(struct).get("__init__", []), given)
        if not isinstance(callee.entity, Symbol) or callee.entity.kind != "function":
            return self.method_call(module, function, "__call__", given)
        while function.type == "subscript":
            function = child(function, "value")
        receiver = child(function, "object") if function.type == "attribute" else None
        if receiver is not None and self.type_of(module, receiver).struct is None:
            receiver = None
            if callee.entity.takes_self and callee.entity.name != "__init__" and given:
                (_, receiver), *given = given  # `Type.method(value)`
        return self.choose(module, callee.entity.overloads, given, receiver)

    def method_call(
        self, module: Module, receiver: Node, name: str, given: list[tuple[str, Node]]
    ) -> Call | None:
        struct = self.type_of(module, receiver).struct
        methods = self.members(struct).get(name) if struct else None
        return self.choose(module, methods, given, receiver) if methods else None

    def choose(
        self,
        module: Module,
        overloads: list[Symbol],
        given: list[tuple[str, Node]],
        receiver: Node | None = None,
    ) -> Call:
        """Pick an overload: the one that fits, else the one that needs the fewest conversions."""
        fitting = [
            (each, pairs) for each in overloads if (pairs := bind(each.inputs, given)) is not None
        ]
        alone = fitting[0] if len(fitting) == 1 else None
        if fitting:
            costs = [
                [
                    results.conversion_cost(
                        self.type_of(module, value), self.annotated(each.module, formal.annotation)
                    )
                    for formal, value in pairs
                ]
                for each, pairs in fitting
            ]
            possible = [
                (cost, fit) for cost, fit in zip(costs, fitting, strict=True) if "never" not in cost
            ]
            exact = [fit for cost, fit in possible if set(cost) <= {"exact"}]
            fitting = exact or [fit for _, fit in possible]
        function, pairs = fitting[0] if len(fitting) == 1 else alone or (None, [])
        return Call(overloads, function, pairs, given, receiver, impossible=not fitting)

    def function_around(self, module: Module, node: Node) -> Symbol | None:
        definition = enclosing(node, "function_definition")
        return definition and self.declared(module, definition)


def _is_concrete(found: Type) -> bool:
    return found.known and all(map(_is_concrete, found.args))


def _destructured(whole: Type, pattern: Node, name: Node) -> Type:
    """The type of one name in a pattern that takes a value apart."""
    while pattern != name:
        inner = parts(pattern)
        at = next(n for n, each in enumerate(inner) if each.end_byte >= name.end_byte)
        if pattern.type != "binding":
            whole = (
                whole.args[at]
                if whole.name == "Tuple" and at < len(whole.args)
                else t.opaque(whole)
            )
        pattern = inner[at]
    return whole
