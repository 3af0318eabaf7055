"""The rules of flows.py for calls: of conversions, the project's functions and the library."""

from typing import TYPE_CHECKING

from tree_sitter import Node

from migrator.catalog import stdlib
from migrator.catalog.formats import FORMATS
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Formal, Symbol, bind
from migrator.mojo.syntax.nodes import (
    arguments,
    child,
    enclosing,
    field_text,
    parameters_of,
    parent,
    text,
)
from migrator.mojo.types.results import method_parts
from migrator.passes.storage import declarations as found
from migrator.passes.storage.group import Obstacle, Spot
from migrator.passes.storage.lanes import Lanes, lanes_of, width_given
from migrator.passes.storage.launches import launch_of
from migrator.passes.storage.types import (
    NUMBERS,
    Spelled,
    element_among,
    integer_type,
    is_one,
    library_name,
    spelled_type,
)
from migrator.prover import ir

if TYPE_CHECKING:
    from migrator.passes.storage.flows import Flows

_SIZES = ("length", "capacity", "uninitialized", "unsafe_uninit_length", "unsafe_from_address")
"""The keywords of constructors that take no code."""


def _code_stored(call: Node, method: str) -> Node | None:
    """Return the argument that a method puts in its container."""
    given = arguments(call)
    if not given or (method == "resize" and not given[1:]):
        return None
    by_name = (value for keyword, value in given if keyword in ("val", "value", "fill"))
    return next(by_name, given[-1][1])


def _is_counted_loop(call: Node) -> bool:
    return found.element_of(parent(call)) is not None and bool(arguments(call))


class Calls:
    def __init__(self, flows: "Flows") -> None:
        self.flows, self.index, self.group = flows, flows.index, flows.group

    def _element(self, module: Module, call: Node) -> Spelled | None:
        """Return the type or the dtype among a call's parameters."""
        given = parameters_of(call)
        by_dtype = element_among(self.index, module, given, is_dtype=True)
        return by_dtype or element_among(self.index, module, given, is_dtype=False)

    def _unwrap(self, module: Module, call: Node, inner: Node) -> None:
        self.group.change(Spot("unwrap", module, call, inner))

    def _as_a_scalar(self, module: Module, call: Node, inner: Node) -> None:
        """Drop a call that also makes a scalar of a vector with one lane."""
        lanes = lanes_of(self.index, module, inner)
        self.group.has_open_widths |= lanes >= Lanes.SET_ELSEWHERE
        self.group.change(Spot("unwrap" if lanes == Lanes.ONE else "element", module, call, inner))

    def _drop_bitcast(self, module: Module, call: Node, inner: Node) -> None:
        width = None if method_parts(call) else width_given(parameters_of(call), 1)
        if width and is_one(self.index, module, width):
            self._as_a_scalar(module, call, inner)
        else:
            self._unwrap(module, call, inner)

    def made_by(self, module: Module, call: Node, depth: int) -> None:
        flows, callee = self.flows, child(call, "function")
        own, name = self.index.call_of(module, call), library_name(self.index, module, callee)
        given = [value for _, value in arguments(call)]
        if made := spelled_type(self.index, module, callee):
            self._constructed(module, call, made, depth)
        elif own and own.function and not own.impossible:
            end = flows.ends.of(own.function)
            if end and end.codec.encodes and given:
                flows.ends_at(end, module, call, given[0])
            else:
                flows.join(own.function, depth)
        elif name in stdlib.ALLOCATORS:
            flows.retype(module, self._element(module, call), depth - 1, call)
            self._held(module, call)
        elif name in stdlib.OF_A_TYPE and depth:
            self._filled(module, call, name, depth)
        elif name == "rebind" and given:
            flows.retype(module, self._element(module, call), depth, call)
            flows.link(module, given[0], depth)
        elif name == "bitcast" and given and not depth:
            self._bits_of(module, call, given[0])
        elif name == "enumerate" and _is_counted_loop(call):
            flows.link(module, given[0], depth)
        elif name == "len":
            flows.as_integers(module, call, "it also holds a length")
        elif not own and (method := method_parts(call)):
            self._given_by_method(module, call, method[0], method[1], depth)
        else:
            flows.unreadable(module, call)

    def _held(self, module: Module, call: Node) -> None:
        if element := self._element(module, call):
            self.group.held_as.append((element.dtype, module, call))

    def _constructed(self, module: Module, call: Node, made: Spelled, depth: int) -> None:
        given = arguments(call)
        if depth:
            self.flows.retype(module, made, depth, call)
            named = made.alias.node.child_by_field_name("right") if made.alias else None
            home = made.alias.module if made.alias else module
            name = library_name(self.index, home, named or child(call, "function"))
            self._filled(module, call, name, depth)
        elif given and made.is_vector:
            self.flows.retype(module, made, 0, call)
            self.group.widened.append((made.dtype, module, call))
            for _, value in given:
                self.flows.link(module, value, 0)
        elif len(given) == 1 and not given[0][0] and ir.is_integer(made.dtype):
            self._widened(module, call, given[0][1], made.dtype)
        else:
            self.flows.unreadable(module, call)

    def _widened(self, module: Module, call: Node, inner: Node, dtype: str) -> None:
        """A code stays the same in any integer type that holds it."""
        self.group.widened.append((dtype, module, call))
        if method_parts(call):
            self._unwrap(module, call, inner)
        else:
            self._as_a_scalar(module, call, inner)
        self.flows.link(module, inner, 0)
        self.flows.link(module, call, 0)

    def _inside(self, module: Module, call: Node, name: str, at: int) -> int | None:
        """Return by how much a constructor's argument is less deep, or None if it is no code."""
        keyword, value = arguments(call)[at]
        if keyword in ("fill", "to"):
            return 1
        if keyword in ("ptr", "span", "copy", "unsafe_ptr", "other"):
            return 0
        if keyword in _SIZES:
            return None
        if keyword or name in stdlib.BUFFERS:
            raise found.Unfollowed(module, call, f"it cannot be told what this {name} holds")
        if at and name not in stdlib.ARRAYS:
            return None
        if name not in stdlib.ARRAYS or value.type in ("list", "none"):
            return 0
        # `List(code)` holds its argument, and `List(codes)` copies it.
        given = self.index.type_of(module, value)
        if arguments(call)[1:] or given.name in NUMBERS:
            return 1
        if given.name in stdlib.SEQUENCES and given.element.name in NUMBERS:
            return 0
        raise found.Unfollowed(module, call, f"it cannot be told what this {name} holds")

    def _filled(self, module: Module, call: Node, name: str, depth: int) -> None:
        for at, (_, value) in enumerate(arguments(call)):
            less = self._inside(module, call, name, at)
            if less is not None:
                self.flows.link(module, value, depth - less)
            # Here nothing but the value says how wide an element is.
            is_inferred = less == depth and not self._element(module, call)
            if is_inferred and (dtype := integer_type(self.index.type_of(module, value))):
                self.group.held_as.append((dtype, module, call))

    def _bits_of(self, module: Module, call: Node, value: Node) -> None:
        """`bitcast[DType.uint16](x)` or `x.to_bits()` is the code of a native value."""
        form, bits = (
            FORMATS.get(self.index.type_of(module, value).dtype),
            self._element(module, call),
        )
        if form and (bits is None or bits.dtype == form.storage):
            self.flows.is_of(form, module, call)
            self.group.has_open_widths |= lanes_of(self.index, module, value) != Lanes.ONE
            self._drop_bitcast(module, call, value)
        else:
            self.flows.as_integers(module, call, "it also holds the bits of other values")

    def _given_by_method(
        self, module: Module, call: Node, receiver: Node, name: str, depth: int
    ) -> None:
        flows, element = self.flows, self._element(module, call)
        if name in stdlib.MAKE_A_BUFFER:
            flows.retype(module, element, depth - 1, call)
            self._held(module, call)
        elif name == "alloc":
            flows.retype(module, spelled_type(self.index, module, receiver), depth, call)
        elif name in stdlib.POINTER_CASTS and depth:
            # The memory stays as it is, whatever it was seen as before.
            flows.retype(module, element, depth - 1, call)
            self._held(module, call)
            if self.index.type_of(module, receiver).element.dtype == (element and element.dtype):
                flows.link(module, receiver, depth)
            else:
                self.group.is_seen_as_bytes = True
        elif name == "to_bits" and not depth:
            self._bits_of(module, call, receiver)
        elif name == "cast" and not depth and element and ir.is_integer(element.dtype):
            self._widened(module, call, receiver, element.dtype)
        elif name in (*stdlib.UNWRAP, "or_else") and depth:
            for optional in (receiver, *(default for _, default in arguments(call))):
                flows.link(module, optional, depth)
        elif name == "or_else":
            flows.unreadable(module, call)
        elif name in stdlib.GIVES_ELEMENT or name in stdlib.LOADS:
            flows.link(module, receiver, depth + 1)
        elif name in (*stdlib.GIVES_A_VIEW, "fill"):
            flows.link(module, receiver, depth)
            if name == "create_sub_buffer":
                flows.retype(module, element, depth - 1, call)
        else:
            flows.unreadable(module, call)

    def member(self, module: Module, attribute: Node, depth: int) -> None:
        """Take in `codes.name`, or the call of it."""
        flows, name, call = self.flows, field_text(attribute, "attribute"), parent(attribute)
        call = parent(call) if call.type == "subscript" and parent(call).type == "call" else call
        is_called = call.type == "call" and attribute.start_byte == call.start_byte
        if not is_called:
            if name in stdlib.POINTER_FIELDS:
                flows.link(module, attribute, depth)
            elif not depth or name not in stdlib.IGNORE_ELEMENTS:
                flows.unreadable(module, attribute)
        elif not depth:
            element = self._element(module, call)
            if name == "cast" and element and ir.is_integer(element.dtype):
                flows.link(module, call, 0)
            else:
                flows.as_integers(module, call, f"`{name}` takes its codes for integers")
        elif name in stdlib.POINTER_CASTS:
            self._seen_as(module, call, child(attribute, "object"), depth)
        elif name != "create_sub_buffer" and self._element(module, call):
            flows.unreadable(module, call)  # It names the type that is to go.
        elif name in (*stdlib.UNWRAP, "or_else"):
            flows.link(module, call, depth)
        elif name in stdlib.GIVES_ELEMENT or name in stdlib.LOADS:
            flows.link(module, call, depth - 1)
        elif name in stdlib.GIVES_A_VIEW:
            flows.link(module, call, depth)
        elif name in stdlib.TAKES_CODE or name == "resize":
            if code := _code_stored(call, name):
                flows.link(module, code, depth - 1)
            if name == "fill":  # A tensor's gives the tensor back.
                flows.link(module, call, depth)
        elif name in stdlib.COPY_ELEMENTS:
            self._copied(module, call, depth)
        elif name not in stdlib.IGNORE_ELEMENTS:
            flows.unreadable(module, call)

    def _seen_as(self, module: Module, call: Node, pointer: Node, depth: int) -> None:
        element = self._element(module, call)
        own = self.index.type_of(module, pointer).element.dtype
        if element is None or element.depth or depth > 1:
            self.group.block(Obstacle.OTHER_VIEW, module, call, "it is also seen as another type")
        elif element.dtype in FORMATS:
            self.flows.is_of(FORMATS[element.dtype], module, call)
            if not element.is_vector:
                self.group.change(Spot("pointer cast", module, call, pointer))
        elif element.dtype == (own or "uint16"):
            self.flows.link(module, call, depth)
        elif element.dtype != "uint8":
            self.group.block(Obstacle.OTHER_VIEW, module, call, f"it also holds {element.dtype}")
        else:
            self.group.is_seen_as_bytes = True

    def _copied(self, module: Module, call: Node, depth: int) -> None:
        """Both sides of a copy have one type."""
        for position, (keyword, value) in enumerate(arguments(call)):
            if keyword not in ("", "count", "size") or (not keyword and position < 2):
                self.flows.link(module, value, depth)

    def argument(self, module: Module, call: Node, value: Node, depth: int) -> None:
        flows, callee = self.flows, child(call, "function")
        name, method = library_name(self.index, module, callee), method_parts(call)
        made = spelled_type(self.index, module, callee)
        at, keyword = next((at, k) for at, (k, v) in enumerate(arguments(call)) if v == value)
        if made and made.dtype in FORMATS and keyword == "from_bits":
            flows.is_of(FORMATS[made.dtype], module, call)
            if made.is_vector:
                flows.require_vector(module, value)
            self._unwrap(module, call, value)
        elif made and not made.depth:
            self._converted(module, call, made, depth)
        elif name == "Optional" and not depth:
            flows.unreadable(module, call)
        elif made or name in stdlib.OF_A_TYPE:
            less = self._inside(module, call, name, at)
            self._into(module, call, None if less is None else depth + less)
        elif self.index.call_of(module, call) or any(found.by_field(self.index, module, call)):
            self._to_the_project(module, call, value, depth)
        elif launch_of(call):
            self._to_a_kernel(module, call, value, depth)
        elif name == "bitcast" and not depth:
            self._read_as(module, call, value)
        elif name == "enumerate" and _is_counted_loop(call) and depth:
            flows.link(module, call, depth)
        elif name == "range":
            flows.as_integers(module, call, f"it also holds `{text(value)[:40]}`, which is a count")
        elif name == "rebind" or (method and method[1] == "or_else" and depth):
            flows.link(module, call, depth)
        elif self._element(module, call):
            flows.unreadable(module, call)
        elif name in stdlib.COPY_ELEMENTS or (method and method[1] in stdlib.COPY_ELEMENTS):
            self._copied(module, call, depth)
            if method and len(arguments(call)) == 1:
                flows.link(module, method[0], depth)
        elif method and method[1] in (*stdlib.TAKES_CODE, "resize"):
            if value == _code_stored(call, method[1]):
                flows.link(module, method[0], depth + 1)
            else:
                flows.as_integers(module, call, "a code is used as an index or a size")
        elif name in (*stdlib.PRINTERS, "hex", "bin", "hash", "sort", "min", "max"):
            flows.as_integers(module, call, f"`{name}` takes its codes for integers")
        elif not depth or name not in stdlib.IGNORE_ELEMENTS:
            why = f"it reaches `{text(callee)[:40]}`, which cannot be read"
            self.group.block(Obstacle.UNREADABLE, module, call, why)

    def _into(self, module: Module, call: Node, depth: int | None) -> None:
        if depth is None:
            self.flows.as_integers(module, call, "a code is used as a size")
        else:
            self.flows.link(module, call, depth)

    def _converted(self, module: Module, call: Node, made: Spelled, depth: int) -> None:
        if depth and made.dtype == "int64":
            self.group.is_seen_as_bytes = True  # An address stays as it is.
        elif not depth and ir.is_integer(made.dtype):
            self.flows.link(module, call, 0)
        else:
            self.flows.as_integers(module, call, "a code is converted as the integer that it is")

    def _read_as(self, module: Module, call: Node, value: Node) -> None:
        element = self._element(module, call)
        if element and element.dtype in FORMATS:
            self.flows.is_of(FORMATS[element.dtype], module, call)
            self._drop_bitcast(module, call, value)
            if own := self.index.type_of(module, value).dtype:
                self.group.held_as.append((own, module, call))
        else:
            why = f"its bits are also read as {element.dtype if element else 'another type'}"
            self.group.block(Obstacle.OTHER_VIEW, module, call, why)

    def _to_the_project(self, module: Module, call: Node, value: Node, depth: int) -> None:
        for field, given in found.by_field(self.index, module, call):
            if given == value:
                return self.flows.join(field, depth)
        own = self.index.call_of(module, call)
        formal = next((f for f, given in own.pairs if given == value), None) if own else None
        if own is None or own.function is None or formal is None:
            return self.flows.unreadable(module, call)
        end = self.flows.ends.of(own.function)
        if end and depth:
            return self.flows.unreadable(module, call)
        if end and not end.codec.encodes and formal is own.function.inputs[0]:
            return self.flows.ends_at(end, module, call, value)
        return self._join_formal(own.function, formal, depth)

    def _to_a_kernel(self, module: Module, call: Node, value: Node, depth: int) -> None:
        launch = launch_of(call)
        assert launch
        kernel = self.index.entity_of(module, launch.kernel)
        at = launch.given.index(value) if value in launch.given else -1
        if (
            isinstance(kernel, Symbol)
            and kernel.kind == "function"
            and 0 <= at < len(kernel.inputs)
        ):
            self._join_formal(kernel, kernel.inputs[at], depth)
        else:
            self.flows.unreadable(module, call)

    def _join_formal(self, function: Symbol, formal: Formal, depth: int) -> None:
        name = child(formal.node, "name")
        symbol = self.index.lookup(function.module, formal.name, name)
        if isinstance(symbol, Symbol) and not formal.variadic:
            self.flows.join(symbol, depth)
        else:
            self.flows.unreadable(function.module, formal.node)

    def join_argument(self, argument: Symbol, depth: int) -> None:
        """Link what every call gives to an argument."""
        definition = enclosing(argument.node, "function_definition")
        function = definition and self.index.declared(argument.module, definition)
        assert function
        if all(formal.name != argument.name for formal in function.inputs):
            return self.flows.join(function, depth)  # It is a named result.
        if function.owner and function.name == "__init__":
            self.group.built[function.owner] = None
        calls = found.calls_to(self.index, function)
        if not calls:
            self.group.never_given.add(argument)
        for module, call in calls:
            launch = launch_of(call)
            given = [("", value) for value in launch.given] if launch else arguments(call)
            pairs = bind(function.inputs, given)
            self.group.launches.update([module] if launch else [])
            if pairs is None:
                self.flows.unreadable(module, call)
            for formal, value in pairs or ():
                if formal.name == argument.name:
                    self._given(module, value, depth)
        return None

    def _given(self, module: Module, value: Node, depth: int) -> None:
        method = method_parts(value) if value.type == "call" else None
        if self.flows.cuts_at_bytes and depth == 1 and method and method[1] == "unsafe_ptr":
            self.group.change(Spot("view", module, value))
            self.group.is_seen_as_bytes = True
        else:
            self.flows.link(module, value, depth)
