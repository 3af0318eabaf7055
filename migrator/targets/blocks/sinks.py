"""Find the values that a function encodes, in its own code or in what it calls."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from migrator.catalog.formats import FORMATS, Format
from migrator.graph import nodes
from migrator.graph.inputs import inputs_of
from migrator.graph.model import Callee, Site
from migrator.graph.nodes import Node, in_order, make
from migrator.graph.values import DType
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.types.infer import Index
from migrator.prover import ir, recognise, tabulate
from migrator.targets.bindings import size_names
from migrator.targets.blocks.element import OneElement
from migrator.targets.blocks.formulas import quotient, reduced, sources
from migrator.targets.blocks.scopes import Scope, closures_in
from migrator.targets.lowering import lower_functions
from migrator.targets.model import Codec
from migrator.targets.prefilter.blocks import Encoders
from migrator.targets.slices import sites
from migrator.targets.whole.uses import users_in


class Sink(NamedTuple):
    form: Format
    value: Node
    """What is encoded, on a block of one element."""
    code: Node | None
    when: list[Node]
    is_tested: bool = False
    """Whether its code is compared with something afterwards, and so may be put right."""


class Sinks:
    def __init__(
        self, index: Index, view: OneElement, slices: list[Codec], encoders: Encoders
    ) -> None:
        """`slices` has the encoders that are written inline."""
        self.index, self.view, self.slices, self.encoders = index, view, slices, encoders
        self.entered: set[Symbol] = set()
        self.last_encode: int | None = None
        """The order of the function's last site at which something may be encoded."""
        self._order = 0
        self._unscaled: dict[Hashable, list[object]] = {}
        """The calls that scale nothing, with their sizes. At other sizes they do not either."""
        self.encoded: list[Node] = []
        """Every value that is handed to a cast, or to a function that may encode it."""

    def within(self, scope: Scope, when: list[Node]) -> Iterator[Sink]:
        """Yield the sinks of a scope that runs where some tests hold."""
        for node, site in self._uses(scope):
            tests = [*when, *self._known_tests(scope, site)]
            if scope is self.view.top:
                self._order = site.order
            if node.op in ("encode", "apply"):
                self.last_encode = self._order
                code = self.view.value(scope, node)
                if code and code.op == "encode":
                    self.encoded.append(code)
                    yield Sink(
                        FORMATS[code.dtype], code.args[0], code, tests, _is_tested(scope, node)
                    )
            elif sink := self._call_of_encoder(scope, node, tests):
                yield sink
            else:
                yield from self._inside(scope, node, tests)
        own = (codec for codec in self.slices if codec.function is scope.graph.function)
        yield from filter(None, (self._inline(scope, codec, when) for codec in own))

    def _known_tests(self, scope: Scope, site: Site) -> list[Node]:
        return [known for test in site.when if (known := self.view.test(scope, test))]

    def _inline(self, scope: Scope, encoder: Codec, when: list[Node]) -> Sink | None:
        """Return the last quotient that goes into an encoder which is written inline."""
        found = sites.node_at(scope.graph, encoder.region.result) if encoder.region.result else None
        if found is None:
            return None
        order = found[1].order if scope is self.view.top else self._order
        self.last_encode = max(order, self.last_encode or 0)
        for node in reversed(in_order([found[0]], ends=("load", "result"))):
            value = self.view.value(scope, node) if node.op in ("mul", "truediv", "apply") else None
            self.encoded += filter(None, [value])
            if value and quotient(value) is value:
                site = scope.graph.sites.get(node, [found[1]])[0]
                return Sink(encoder.form, value, None, [*when, *self._known_tests(scope, site)])
        return None

    def _uses(self, scope: Scope) -> list[tuple[Node, Site]]:
        """Return the casts, the calls and the other effects of a function, in order."""
        graph = scope.graph
        found = [
            (n, own[0]) for n, own in graph.sites.items() if n.op in ("call", "encode", "apply")
        ]
        found = [(n, site) for n, site in found if n.op == "call" or _is_element_format(n.dtype)]
        found += [(n, site) for n, site in graph.effects if n.op in ("invoke", "opaque")]
        return sorted(found, key=lambda use: use[1].order)

    def _inside(self, scope: Scope, use: Node, when: list[Node]) -> Iterator[Sink]:
        """A closure is taken to run where it is handed to something, as the body of a loop."""
        closures = closures_in(use)
        for called in [*closures, use] if use.op != "opaque" else closures:
            if called.op != "closure" and not self._may_encode(called.value):
                continue
            rest, sizes = self._less_sizes(scope, called)
            if self._unscaled.get(rest, sizes) != sizes:
                continue
            if inner := scope.enter(called, use.args[0] if use.dtype == nodes.MEMORY else None):
                self.entered.add(inner.graph.function)
                found = list(self.within(inner, when))
                if not self.index.exhaustive and not any(quotient(sink.value) for sink in found):
                    self._unscaled[rest] = sizes
                yield from found

    def _less_sizes(self, scope: Scope, call: Node) -> tuple[Hashable, list[object]]:
        """Return a call without the Int constants that are no modes, and then those constants."""
        callee: Callee = call.value
        operands = (arg for arg in call.args if arg.dtype != nodes.MEMORY)
        given = [*callee.binding.values, *zip(callee.names, operands, strict=False)]
        names = size_names(self.index, callee.function)
        sizes = [pair for pair in given if pair[0] in names and _is_constant(pair[1])]
        return (scope, callee.function, *(pair for pair in given if pair not in sizes)), [*sizes]

    def _may_encode(self, callee: Callee) -> bool:
        """Of the dtypes that a generic function is given, one has to be that of an element."""
        dtypes = [thing.name for _, thing in callee.binding.values if isinstance(thing, DType)]
        if self.encoders.has(callee.function):
            return True
        return any(map(_is_element_format, dtypes)) and self.encoders.is_generic(callee.function)

    def _call_of_encoder(self, scope: Scope, use: Node, when: list[Node]) -> Sink | None:
        """Return the sink that a call is, if its function encodes elements, with a scale or not."""
        if use.op == "opaque" or not self._may_encode(use.value):
            return None
        operands = use.args[1:] if use.op == "invoke" else use.args
        numbers = (n if n.dtype in (*ir.FLOATS, nodes.OBJECT) else None for n in operands)
        values = (n and self.view.value(scope, n) for n in numbers)
        given = {name: value for name, value in zip(use.value.names, values, strict=False) if value}
        self.last_encode = self._order
        self.encoded += given.values()
        if not any(sources(a) & reduced(b) for a in given.values() for b in given.values()):
            return None

        machine = self.view.machine
        lowered = next(lower_functions(self.index, [use.value.function]), None)
        if lowered is None or lowered.direction != "encode" or lowered.inputs[0].name not in given:
            return None
        found = recognise.match(lowered.program, machine)
        if not found or found.form.is_scale or found.is_faulty:
            return None
        value = given[lowered.inputs[0].name]
        for number, further in enumerate(lowered.inputs[1:]):
            scale = given.get(further.name)
            if scale and reduced(scale):
                op = self._way_of_scaling(found.program, number)
                if op is None or scale.dtype != value.dtype:
                    return None
                value = make(op, value.dtype, value, scale, place=use.place)
        is_known = use.op == "call" and inputs_of(use) is not None
        code = self.view.value(scope, use) if is_known else None
        return Sink(found.form, value, code, when, _is_tested(scope, use))

    def _way_of_scaling(self, encoder: ir.Program, number: int) -> str | None:
        """Return whether an encoder divides or multiplies by one of its extras, if either."""
        machine, tried = self.view.machine, np.array([1, 2, 4])
        plain = tabulate.run_on(encoder, machine, tried).value.lo
        doubled = encoder.given(number, ir.Extra(ir.constant(encoder.extras[number].low.dtype, 2)))
        for op, inputs in (("truediv", tried * 2), ("mul", tried / 2)):
            if (tabulate.run_on(doubled, machine, inputs).value.lo == plain).all():
                return op
        return None


def _is_constant(given: object) -> bool:
    return not isinstance(given, Node) or given.is_constant


def _is_tested(scope: Scope, code: Node) -> bool:
    users, pending = users_in(scope.graph), [code]
    for node in pending:
        if node.op in ("eq", "lt", "le", "isnan", "isinf", "isfinite", "min", "max"):
            return True
        later = (user for user in users[node] if user.dtype != nodes.MEMORY)
        pending += [user for user in later if user not in pending]
    return False


def _is_element_format(dtype: str) -> bool:
    return dtype in FORMATS and FORMATS[dtype].bits <= 8 and not FORMATS[dtype].is_scale
