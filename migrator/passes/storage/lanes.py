"""Tell how many lanes a value has, and a tensor from a pointer. Type inference knows neither.

A call spreads a scalar over the lanes that it wants, and a cast does not. `+` adds a tensor's
elements, and an element is a vector whose width is not yet known to be one.
"""

from enum import IntEnum

from tree_sitter import Node

from migrator.catalog import stdlib
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import (
    arguments,
    child,
    field_text,
    parameters_of,
    parent,
    parts,
    unwrap,
    within,
)
from migrator.mojo.types.infer import Index
from migrator.mojo.types.results import method_parts
from migrator.passes.storage.constants import made_of
from migrator.passes.storage.types import NUMBERS, is_one, library_name, spelled_type
from migrator.targets.lowering import is_width

_SINGLE = ("Scalar", "Int", "UInt", "IntLiteral", "FloatLiteral")


class Lanes(IntEnum):
    """An operation has the highest of those of its operands."""

    ONE = 0
    UNKNOWN = 1
    SET_ELSEWHERE = 2
    """The width is a parameter of other code, such as a struct's, and may be one here."""
    DECLARED = 3
    """The width is a number other than one, or a parameter of the code around it."""


def lanes_of(index: Index, module: Module, value: Node) -> Lanes:
    value = _source(index, module, value)
    if index.type_of(module, value).name in _SINGLE:
        return Lanes.ONE
    if value.type in ("binary_operator", "unary_operator"):
        return _widest(index, module, parts(value))
    if value.type == "conditional_expression":
        return _widest(index, module, [child(value, "then"), child(value, "otherwise")])
    if value.type == "call":
        return _of_call(index, module, value)
    if value.type == "subscript":
        return _of_element(index, module, child(value, "value"))
    return _as_declared(index, module, value)


def width_given(parameters: list[tuple[str, Node]], at: int) -> Node | None:
    """Return the width among a call's parameters, which is named or stands in a certain place."""
    named = (value for keyword, value in parameters if keyword == "width")
    return next(named, next((v for keyword, v in parameters[at : at + 1] if not keyword), None))


def lanes_taken(index: Index, module: Module, call: Node, function: Symbol) -> Lanes | None:
    """Return the lanes of a function's first argument. None if each call infers them."""
    width = next((formal for formal in function.parameters if is_width(formal, function)), None)
    if width is None:
        return _of_type(index, function.module, function.inputs[0].annotation, is_here=False)
    for formal, value in function.given_parameters(parameters_of(call)):
        if formal.name == width.name:
            return _of_width(index, module, value)
    return width.default and _of_width(index, function.module, width.default, is_here=False)


def _widest(index: Index, module: Module, values: list[Node]) -> Lanes:
    return max((lanes_of(index, module, value) for value in values), default=Lanes.UNKNOWN)


def _of_width(index: Index, module: Module, width: Node, *, is_here: bool = True) -> Lanes:
    return Lanes.ONE if is_one(index, module, width) else _of_vector(index, module, width, is_here)


def _of_vector(index: Index, module: Module, written: Node, is_here: bool) -> Lanes:
    """`is_here` says whether the type or the width is written in the code that uses the value."""
    for home, part in made_of(index, module, written):
        named = index.entity_of(home, part)
        if part.type == "attribute" and field_text(part, "object") != "Self":
            is_of_a_module = isinstance(named, Symbol) and not named.owner
            if not (is_of_a_module or library_name(index, home, child(part, "object"))):
                return Lanes.SET_ELSEWHERE
        elif isinstance(named, Symbol) and named.kind == "parameter":
            is_around = home is module and within(written, parent(parent(named.node)))
            if not (is_here and is_around):
                return Lanes.SET_ELSEWHERE
    return Lanes.DECLARED


def _of_type(
    index: Index, module: Module, annotation: Node | None, *, is_here: bool = True
) -> Lanes:
    """For a container, those of its elements."""
    spelled = spelled_type(index, module, annotation)
    if annotation is None or spelled is None or spelled.is_tensor:
        return Lanes.UNKNOWN
    return _of_vector(index, module, annotation, is_here) if spelled.is_vector else Lanes.ONE


def _as_declared(index: Index, module: Module, name: Node) -> Lanes:
    named = index.entity_of(module, name)
    if not isinstance(named, Symbol):
        return Lanes.UNKNOWN
    annotation = named.node.child_by_field_name("type")
    return _of_type(index, named.module, annotation, is_here=named.owner is None)


def _of_call(index: Index, module: Module, call: Node) -> Lanes:
    callee, given = child(call, "function"), [value for _, value in arguments(call)]
    own, method = index.call_of(module, call), method_parts(call)
    name, parameters = library_name(index, module, callee), parameters_of(call)
    if own:
        return _of_result(index, module, call, own.function) if own.function else Lanes.UNKNOWN
    if name == "bitcast" and (width := width_given(parameters, 1)):
        return _of_width(index, module, width)
    if name == "bitcast" or name in stdlib.KEEP_TYPE:
        return _widest(index, module, given)
    if name == "rebind" and parameters:
        return _of_type(index, module, parameters[0][1])
    if method and method[1] in ("cast", "to_bits"):
        return lanes_of(index, module, method[0])
    if method and method[1] in stdlib.LOADS:
        width = width_given(parameters, 0)
        return _of_width(index, module, width) if width else _of_element(index, module, method[0])
    return _of_type(index, module, callee)


def _of_result(index: Index, module: Module, call: Node, function: Symbol) -> Lanes:
    result = function.result
    if not function.parameters:
        return _of_type(index, function.module, result, is_here=False)
    # Only a result that is as wide as the first argument is followed.
    width = width_given(arguments(result), 1) if result and result.type == "subscript" else None
    names = [formal.name.encode() for formal in function.parameters if is_width(formal, function)]
    if width is None or width.text not in names:
        return Lanes.UNKNOWN
    taken = lanes_taken(index, module, call, function)
    first = [value for keyword, value in arguments(call)[:1] if not keyword]
    return _widest(index, module, first) if taken is None else taken


def _of_element(index: Index, module: Module, holder: Node) -> Lanes:
    holder = _source(index, module, holder)
    if index.type_of(module, holder).name in stdlib.OF_A_TYPE:
        if holder.type == "call":
            return _of_type(index, module, child(holder, "function"))
        return _as_declared(index, module, holder)
    is_lane = holder.type == "subscript" and may_be_tensor(index, module, child(holder, "value"))
    return Lanes.UNKNOWN if may_be_tensor(index, module, holder) and not is_lane else Lanes.ONE


def may_be_tensor(index: Index, module: Module, node: Node) -> bool:
    node = _source(index, module, node)
    if node.type == "binary_operator":
        return may_be_tensor(index, module, child(node, "left"))
    method = method_parts(node) if node.type == "call" else None
    name = method[1] if method else field_text(node, "attribute")
    made = library_name(index, module, child(node, "function")) if node.type == "call" else ""
    is_own = index.entity_of(module, node) or index.call_of(module, node)
    gives_a_pointer = name in ("unsafe_ptr", *stdlib.POINTER_FIELDS, *stdlib.POINTER_CASTS)
    is_known = index.type_of(module, node).name in (*stdlib.OF_A_TYPE, *NUMBERS)
    return not ((gives_a_pointer and not is_own) or is_known or made in stdlib.ALLOCATORS)


def _source(index: Index, module: Module, node: Node) -> Node:
    """Go back from a local to the value that gives it its type."""
    node = unwrap(node)
    named = index.entity_of(module, node) if node.type == "identifier" else None
    if not isinstance(named, Symbol) or named.kind != "variable" or named.module is not module:
        return node
    left, value, declared = map(named.node.child_by_field_name, ("left", "right", "type"))
    is_set = named.node.type in ("variable_declaration", "assignment") and left == named.identifier
    if is_set and value and not declared and value.end_byte <= node.start_byte:
        return _source(index, module, value)
    return node
