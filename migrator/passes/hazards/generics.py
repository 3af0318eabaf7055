"""Follow a call into a generic function, with the types that the call gives it."""

from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from tree_sitter import Node

from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import (
    arguments,
    code_only,
    line,
    parameters_of,
    parts,
    statements,
    text,
    too_deep,
    walk,
    words,
)
from migrator.mojo.types.infer import Index
from migrator.mojo.types.model import Type
from migrator.passes.hazards.inspection import is_narrow

_MAX_DEPTH = 4


class Found(NamedTuple):
    what: str
    path: str
    line: int


class Instances:
    """Searches the code that calls are sure to compile, once for each binding of a callee."""

    def __init__(self, test: Callable[[Index, Module, Node], str | None]) -> None:
        self.test = test
        self._known: dict[Hashable, Found | None] = {}

    def first(self, index: Index, module: Module, call: Node, depth: int = 0) -> Found | None:
        """Return the first thing that the test names, in a callee or in that one's callees."""
        instance = _instance(index, module, call) if depth < _MAX_DEPTH else None
        if instance is None:
            return None
        function, bound = instance
        types = frozenset(
            (formal.start_byte, found.name, found.dtype) for formal, found in bound.items()
        )
        key = (function.module.path, types, depth)
        if key not in self._known:
            self._known[key] = self._search(index.assuming(bound), function, depth)
        return self._known[key]

    def _search(self, index: Index, function: Symbol, depth: int) -> Found | None:
        module = function.module
        for node in _sure_code(function.body):
            if what := self.test(index, module, node):
                return Found(what, module.path, line(node))
            if found := self.first(index, module, node, depth + 1):
                return found
        return None


def _instance(index: Index, module: Module, node: Node) -> tuple[Symbol, dict[Node, Type]] | None:
    """Return a call's function and the types of its formals, if one of those is narrow."""
    call = index.call_of(module, node) if node.type == "call" else None
    function = call.function if call else None
    if call is None or function is None or too_deep(function.node):
        return None
    explicit = function.given_parameters(parameters_of(node))
    bound = {formal.node: index.type_of(module, value) for formal, value in explicit}
    for formal, value in call.pairs:
        given, annotation = index.type_of(module, value), formal.annotation
        if given.dtype and not index.annotated(function.module, annotation).dtype:
            bound[formal.node] = given
            first = (
                arguments(annotation)[:1] if annotation and annotation.type == "subscript" else []
            )
            for named in (
                each for each in function.parameters if each.name in [text(v) for _, v in first]
            ):
                bound.setdefault(named.node, Type("DType", dtype=given.dtype))
    bound = {formal: found for formal, found in bound.items() if found.dtype}
    return (function, bound) if any(map(is_narrow, bound.values())) else None


def _sure_code(block: Node) -> Iterator[Node]:
    """A branch at compile time may keep a dtype from the code in it, and from all that follows."""
    for statement in statements(block):
        source = code_only(statement.text or b"").lstrip()
        is_early = source.startswith((b"comptime", b"@parameter"))
        if statement.type == "if_statement" and is_early:
            if not words(source).isdisjoint((b"return", b"assert", b"constrained")):
                return
        elif statement.type != "function_definition" and statement.type != "constant_declaration":
            for part in parts(statement) if statement.child_by_field_name("body") else [statement]:
                inner = part if part.type == "block" else part.child_by_field_name("body")
                yield from _sure_code(inner) if inner else walk(part)
