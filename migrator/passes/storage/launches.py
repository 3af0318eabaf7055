"""Tell which kernel a launch runs, and with which arguments."""

from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from migrator.catalog import stdlib
from migrator.mojo.names.modules import Module
from migrator.mojo.syntax.nodes import arguments, child, enclosing, field_text, text, walk
from migrator.mojo.types.infer import Index
from migrator.mojo.types.results import method_parts


class Launch(NamedTuple):
    kernel: Node
    """The name of its function."""
    given: list[Node]


def launch_of(call: Node) -> Launch | None:
    """Read `enqueue_function[kernel](...)` and the like. None also if it names no kernel."""
    method = method_parts(call) if call.type == "call" else None
    if method is None or not method[1].startswith("enqueue_function"):
        return None
    given = [value for keyword, value in arguments(call) if not keyword]
    if method[2]:
        return Launch(_named(method[2][0]), given)
    # A kernel that was stored is cast back by `type_of(compile_function[kernel]())`.
    calls = (node for node in (walk(_value_of(given[0])) if given else ()) if node.type == "call")
    kernels = [kernel for kernel in map(compiled_by, calls) if kernel]
    return Launch(_named(kernels[0]), given[1:]) if len(kernels) == 1 else None


def compiled_by(call: Node) -> Node | None:
    """Return the `kernel` of `compile_function[kernel]()`."""
    method = method_parts(call)
    is_compile = method and method[1].startswith("compile_function") and method[2]
    return method[2][0] if method and is_compile else None


def all_launches(index: Index) -> Iterator[tuple[Module, Node]]:
    launchers = stdlib.LAUNCHERS | stdlib.GRAPH_LAUNCHERS
    names = [name.encode() for name in launchers if not name.startswith("compile")]
    for module in index.modules.mentioning(names):
        for name in () if module.problem else module.occurrences(names):
            if call := enclosing(name, "call"):
                yield module, call


def _value_of(node: Node) -> Node:
    """Return what a local is set to, if that is done in one place. Anything else stays."""
    function = enclosing(node, "function_definition") if node.type == "identifier" else None
    values = [
        statement.child_by_field_name("right")
        for statement in (walk(function) if function else ())
        if statement.type in ("variable_declaration", "assignment")
        and field_text(statement, "left") == text(node)
    ]
    return values[0] if len(values) == 1 and values[0] else node


def _named(kernel: Node) -> Node:
    return child(kernel, "value") if kernel.type == "subscript" else kernel
