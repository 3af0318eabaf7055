"""Find the GPU code from which a function can be called."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from tree_sitter import Node

from migrator.catalog import stdlib
from migrator.mojo.names.modules import Module
from migrator.mojo.names.scopes import is_reference
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import (
    ancestors,
    arguments,
    child,
    code_only,
    enclosing,
    field_text,
    parent,
    text,
    within,
    words,
)
from migrator.mojo.types.infer import Index

_ON_DEVICE = {each.encode() for each in stdlib.GPU_NAMES}
_SURE_SIGNS = {b"gpu", *map(str.encode, stdlib.LAUNCHERS), *(e for e in _ON_DEVICE if b"gpu" in e)}


class _Kernels(NamedTuple):
    hosts: set[Module]
    """The files that may hold GPU code, or launch it."""
    reaching: dict[Symbol, Symbol | None]


def kernel_reaching(index: Index, start: Symbol) -> Symbol | None:
    """The nearest function that runs on a GPU and can call a function, or use a struct."""
    if _Kernels not in index.kept:
        modules = index.modules
        targeted = (m for m in modules.all.values() if m.holds(b'"gpu"') or _may_target(m))
        index.kept[_Kernels] = _Kernels({*modules.mentioning(_SURE_SIGNS), *targeted}, {})
    kernels: _Kernels = index.kept[_Kernels]
    if kernels.hosts and start not in kernels.reaching:
        kernels.reaching[start] = _nearest(index, start, kernels.hosts)
    return kernels.reaching.get(start)


def _nearest(index: Index, start: Symbol, hosts: set[Module]) -> Symbol | None:
    modules = index.modules

    @cache
    def is_on_the_way(module: Module) -> bool:
        importers = set(modules.importing(module.stem)) - {module}
        return module in hosts or module.stem == "__init__" or bool(importers)

    reached, seen = [start], {start}
    for symbol in reached:
        if _asks_where_it_runs(index, symbol):
            return symbol
        for module, node in _mentions(index, symbol, is_on_the_way):
            if any(map(_launches, ancestors(node))):
                return symbol
            statement = enclosing(node, "function_definition") or _declaration(node)
            user = statement and _declared_by(index, module, statement)
            if user and user not in seen and user.name != "main":
                seen.add(user)
                reached.append(user)
    return None


def _may_target(module: Module) -> bool:
    return module.mentions(b"target") and (
        module.holds(b"elementwise[") or module.holds(b"foreach[")
    )


def _declaration(node: Node) -> Node | None:
    return next((each for each in ancestors(node) if parent(each).type == "module"), None)


def _declared_by(index: Index, module: Module, statement: Node) -> Symbol | None:
    constant = index.top(module).get(field_text(statement, "left"), [None])[0]
    return constant or index.declared(module, statement)


def _asks_where_it_runs(index: Index, symbol: Symbol) -> bool:
    """A kernel that is nested in it does not count."""
    names = _ON_DEVICE & words(code_only(symbol.node.text or b""))
    return any(
        within(each, symbol.node)
        and (is_reference(each) or parent(each).type == "attribute")
        and (symbol.kind != "function" or enclosing(each, "function_definition") == symbol.node)
        and _is_library(index, symbol.module, each)
        for each in (symbol.module.occurrences(names) if names else ())
    )


def _is_library(index: Index, module: Module, name: Node) -> bool:
    """A loop over blocks may well call its own counter `block_idx`."""
    name = name if is_reference(name) else parent(name)
    while name.type == "attribute":
        name = child(name, "object")
    return name.type == "identifier" and not isinstance(index.entity_of(module, name), Symbol)


def _mentions(
    index: Index, symbol: Symbol, matters: Callable[[Module], bool]
) -> Iterator[tuple[Module, Node]]:
    """The places that may name it. An operator has no name at its uses, so its struct stands in."""
    named = symbol.owner if symbol.owner and symbol.name.startswith("__") else symbol
    is_local = enclosing(named.node, "function_definition") is not None
    names = [named.name.encode(errors="surrogateescape")]
    for name in names:
        for module in [named.module] if is_local else index.modules.mentioning([name]):
            for node in (
                module.occurrences([name]) if matters(module) and not module.problem else ()
            ):
                above = parent(node)
                if above.type == "module_path":
                    alias = field_text(parent(above), "alias").encode(errors="surrogateescape")
                    names += [alias] * (bool(alias) and alias not in names)
                elif is_reference(node) or above.type == "attribute":
                    found = index.entity_of(module, node if is_reference(node) else above)
                    is_open = found is None and named.owner is not None
                    if found is named or found in named.overloads or is_open:
                        yield module, node


def _launches(node: Node) -> bool:
    """Whether it hands the functions among its parameters to a GPU, or may."""
    if node.type != "subscript":
        return False
    name = text(node.named_children[0]).rpartition(".")[2]
    targets = [text(value) for key, value in arguments(node) if key == "target"]
    values = [text(value) for _, value in arguments(node)]
    is_elementwise = name in ("elementwise", "foreach") and targets not in ([], ['"cpu"'])
    return name in stdlib.LAUNCHERS or is_elementwise or '"gpu"' in values
