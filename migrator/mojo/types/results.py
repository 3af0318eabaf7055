"""What the standard library's types, functions and operators give back."""

from collections.abc import Callable
from typing import Literal

from tree_sitter import Node

from migrator.catalog import stdlib
from migrator.mojo.names.scopes import standard_name
from migrator.mojo.syntax.nodes import arguments, child, field_text, text
from migrator.mojo.types import model as t
from migrator.mojo.types.model import UNKNOWN, Type

TypeOf = Callable[[Node], Type]

_NUMBERS = ("Scalar", "SIMD", "Int", "UInt", "IntLiteral", "FloatLiteral", "Bool")
_FIXED_RESULTS = {
    **dict.fromkeys(("len", *stdlib.SIZES), t.INT),
    **dict.fromkeys(("repr", "hex", "bin"), t.STRING),
    "atof": t.scalar("float64"),
    "random_float64": t.scalar("float64"),
    "atol": t.INT,
    "print": t.NONE,
    "range": Type("range"),
}


def materialized(found: Type) -> Type:
    """The type that a literal takes in a variable."""
    return {t.INT_LITERAL: t.INT, t.FLOAT_LITERAL: t.scalar("float64")}.get(found, found)


def joined(*types: Type) -> Type:
    """The common type of alternatives, or of an operator's operands."""
    firm = {each for each in types if each not in (t.INT_LITERAL, t.FLOAT_LITERAL)}
    if not firm:
        return t.FLOAT_LITERAL if t.FLOAT_LITERAL in types else t.INT_LITERAL if types else UNKNOWN
    if len(firm) > 1 and any(each.name in ("Scalar", "SIMD") for each in firm):
        firm.discard(t.INT)
    if len(firm) == 2 and t.NONE in firm:
        other = (firm - {t.NONE}).pop()
        return other if other.name == "Optional" else Type("Optional", (other,))
    return firm.pop() if len(firm) == 1 else t.opaque(*types)


def iterated(found: Type) -> Type:
    if found.name == "range":
        return t.INT
    return found.args[0] if found.name == "Dict" and found.args else found.element


def attribute(holder: Type, name: str) -> Type:
    if holder.name == "DictEntry" and name in ("key", "value") and holder.args:
        return holder.args[-(name == "value")]
    return Type("DType", dtype=name) if holder == t.meta(Type("DType")) else t.opaque(holder)


def conversion_cost(given: Type, wanted: Type) -> Literal["exact", "maybe", "never"]:
    """Whether a value of one type can be passed as another."""
    if materialized(given) == wanted and given.known:
        return "exact"
    if wanted.struct and given.known:
        source = wanted.struct.node.text or b""
        return "maybe" if b"@implicit" in source or b'"implicit"' in source else "never"
    if given.struct and (wanted.name in _NUMBERS or wanted.name == "String"):
        return "never"
    if given.name in _NUMBERS and wanted.name in _NUMBERS:
        if given.dtype and wanted.dtype and given.dtype != wanted.dtype:
            return "never"
        integral = wanted.name == "Int" or "int" in wanted.dtype
        if integral and (given == t.FLOAT_LITERAL or "float" in given.dtype):
            return "never"
    elif {given.name, wanted.name} <= {"String", "List", *_NUMBERS} and given.name != wanted.name:
        return "maybe" if given.name == "List" else "never"
    return "maybe"


def applied(type_of: TypeOf, node: Node) -> Type:
    """The type of a call, subscript or operator that reaches none of the project's functions."""
    if node.type == "call":
        return _called(type_of, node)
    if node.type == "subscript":
        return _subscripted(
            type_of(child(node, "value")), [type_of(v) for _, v in arguments(node)], node
        )
    if node.type == "comparison":
        return t.BOOL
    if node.type == "unary_operator":
        return type_of(child(node, "operand"))
    left, right = type_of(child(node, "left")), type_of(child(node, "right"))
    if left.name in stdlib.POINTERS or left.name in ("List", "String"):
        return left
    found = joined(left, right)
    if field_text(node, "operator") == "/" and found in (t.INT, t.INT_LITERAL):
        return t.FLOAT_LITERAL if found == t.INT_LITERAL else UNKNOWN
    return found if found.name in _NUMBERS else t.opaque(left, right)


def _subscripted(base: Type, indices: list[Type], node: Node) -> Type:
    given = [value for _, value in arguments(node)]
    if base.name == "type":
        generic = base.args[0]
        if generic.name in ("Scalar", "SIMD"):
            single = generic.name == "Scalar" or [text(each) for each in given[1:]] == ["1"]
            return t.meta(
                Type("Scalar" if single else "SIMD", dtype=indices[0].dtype if indices else "")
            )
        if generic.name in ("Tuple", "Dict", "Variant"):
            return t.meta(Type(generic.name, tuple(map(t.instance, indices))))
        if generic.name in stdlib.CONTAINERS and not generic.args:
            held = [each for each in indices if each.name == "type"] or indices
            return t.meta(Type(generic.name, tuple(map(t.instance, held[:1]))))
        return t.meta(generic._replace(args=(*generic.args, *t.opaque(*indices).args)))
    if base.name == "entity":
        return base._replace(args=(*base.args, *indices))
    if base.name == "function":
        return base
    if base.name == "Variant" and indices:
        return t.instance(indices[0])
    if base.name == "Tuple":
        at = text(given[0]) if given else ""
        return (
            base.args[int(at)] if at.isdigit() and int(at) < len(base.args) else joined(*base.args)
        )
    if base.name in stdlib.CONTAINERS:
        return base if any(each.type == "slice" for each in given) else base.element
    return t.scalar(base.dtype) if base.name in ("Scalar", "SIMD") else t.opaque(base, *indices)


def method_parts(call: Node) -> tuple[Node, str, list[Node]] | None:
    """The receiver, name and compile-time parameters of `receiver.name[parameters](...)`."""
    function, parameters = child(call, "function"), []
    if function.type == "subscript":
        function, parameters = child(function, "value"), [value for _, value in arguments(function)]
    if function.type != "attribute":
        return None
    return child(function, "object"), field_text(function, "attribute"), parameters


def _called(type_of: TypeOf, node: Node) -> Type:
    callee = type_of(child(node, "function"))
    given = [type_of(value) for _, value in arguments(node)]
    if callee.name == "type":
        made = callee.args[0]
        if made.name not in stdlib.CONTAINERS or made.args or not given:
            return made
        if made.name == "Tuple":
            return Type("Tuple", tuple(given))
        return Type(
            made.name, (given[0].element if made.name == "Span" else materialized(given[0]),)
        )
    if callee.name == "function":
        return callee.args[-1]
    if name := standard_name(callee.entity):
        return _function(name, callee.args, given)
    if method := method_parts(node):
        receiver, name, parameters = method
        is_single = name.endswith("load") and [text(each) for each in parameters[:1]] == ["1"]
        known = [] if is_single else [type_of(each) for each in parameters]
        return _method(type_of(receiver), name, known, given)
    return t.opaque(callee, *given)


def _function(name: str, parameters: tuple[Type, ...], given: list[Type]) -> Type:
    if name in _FIXED_RESULTS:
        return _FIXED_RESULTS[name]
    if name in ("isnan", "isinf", "isfinite"):
        return Type("Scalar" if given and given[0].name == "Scalar" else "SIMD", dtype="bool")
    if name == "bitcast" and parameters and given:
        same_width = (
            _bits(given[0].dtype) == _bits(parameters[0].dtype) and given[0].name == "Scalar"
        )
        return Type("Scalar" if same_width else "SIMD", dtype=parameters[0].dtype)
    if name in stdlib.ALLOCATORS and parameters:
        held = parameters[-1]
        return Type(
            "UnsafePointer", (t.scalar(held.dtype) if held.name == "DType" else t.instance(held),)
        )
    if name == "rebind" and parameters and parameters[0].name == "type":
        return t.instance(parameters[0])
    if name == "materialize" and parameters:
        return parameters[0]
    if name == "enumerate" and given:
        return Type("List", (Type("Tuple", (t.INT, iterated(given[0]))),))
    if name == "zip":
        return Type("List", (Type("Tuple", tuple(map(iterated, given))),))
    if name in ("abs", "min", "max") and len(set(given)) == 1 and given[0].struct:
        return given[0]
    if name in stdlib.KEEP_TYPE and not joined(*given).struct:
        return joined(*given)
    return t.opaque(*parameters, *given)


def _bits(dtype: str) -> str:
    return "".join(c for c in dtype.partition("_")[0] if c.isdigit())


def _method(holder: Type, name: str, parameters: list[Type], given: list[Type]) -> Type:
    first = parameters[0] if parameters else UNKNOWN
    if name in stdlib.POINTER_CASTS and first.name == "type" and not holder.struct:
        return Type("UnsafePointer", first.args)
    if name == "cast" and first.name == "DType" and not holder.struct:
        return Type("Scalar" if holder.name == "Scalar" else "SIMD", dtype=first.dtype)
    if name.startswith("reduce_") and holder.name in ("Scalar", "SIMD") and not parameters:
        return t.scalar(holder.dtype)
    if holder.name == "Variant" and first.name == "type":
        return {"isa": t.BOOL, "set": t.NONE}.get(name, t.instance(parameters[-1]))
    if name == "copy":
        return holder
    if name == "alloc" and holder.name == "type" and holder.args[0].name in stdlib.POINTERS:
        return holder.args[0]
    if holder.name in stdlib.CONTAINERS:
        if name in stdlib.GIVES_ELEMENT:
            return holder.element
        if name in stdlib.GIVES_SAME:
            return holder
        if name in stdlib.GIVES_NOTHING:
            return t.NONE
        if name == "unsafe_ptr":
            return Type("UnsafePointer", (holder.element,))
        if holder.name == "Dict" and holder.args and name in ("keys", "items", "get", "find"):
            listed = holder.args[0] if name == "keys" else Type("DictEntry", holder.args)
            if name in ("keys", "items"):
                return Type("List", (listed,))
            return holder.element if given[1:] else Type("Optional", (holder.element,))
        if name == "values":
            return Type("List", (holder.element,))
        if name in ("load", "unsafe_load") and holder.element.name == "Scalar":
            return Type("SIMD" if parameters else "Scalar", dtype=holder.element.dtype)
    return t.opaque(holder, *parameters, *given)
