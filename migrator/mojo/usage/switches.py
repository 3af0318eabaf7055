"""Find the constants by which an author turns a part of some code on and off.

    comptime FLUSH = False
    ...
    if FLUSH and exponent == 0:

A proof holds for the constant's present value. New code without that branch would compute the
same, and leave a switch that does nothing.
"""

from collections.abc import Hashable, Iterator

from tree_sitter import Node

from migrator.mojo.names.modules import Module
from migrator.mojo.names.scopes import is_reference
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import child, parent, parts, walk
from migrator.mojo.types import model as t
from migrator.mojo.types.infer import Index


def switch_in(index: Index, module: Module, code: list[Node]) -> Symbol | None:
    """Return a constant on which some code, or a function that it calls, branches."""
    known: dict[Hashable, Symbol | None] = index.kept.setdefault(switch_in, {})
    key = (module, *code)
    if key not in known:
        known[key] = _first_switch(index, module, code)
    return known[key]


def _first_switch(index: Index, module: Module, code: list[Node]) -> Symbol | None:
    pending = [(module, node) for node in code]
    seen: set[Symbol] = set()
    for home, root in pending:
        for named in _named_in(index, home, root):
            if named.kind == "constant" and index.type_of_entity(named) == t.BOOL:
                return named
            if named.kind == "function" and named not in seen:
                seen.update(named.overloads)
                pending += [(overload.module, overload.body) for overload in named.overloads]
        for test in _tests(root):
            constants = _constants_behind(index, home, test)
            if constants:
                return constants[0]
    return None


def _named_in(index: Index, module: Module, code: Node) -> Iterator[Symbol]:
    for node in walk(code):
        if node.type == "attribute" or (node.type == "identifier" and is_reference(node)):
            named = index.entity_of(module, node)
            if isinstance(named, Symbol):
                yield named


def _tests(code: Node) -> Iterator[Node]:
    """Yield each comparison, and each condition, taken apart at `and`, `or` and `not`."""
    pending = [node.child_by_field_name("condition") for node in walk(code)]
    pending += [node for node in walk(code) if node.type == "comparison"]
    for test in pending:
        if test is None:
            continue
        if test.type in ("boolean_operator", "not_operator", "parenthesized_expression"):
            pending += parts(test)
        else:
            yield test


def _constants_behind(index: Index, module: Module, test: Node) -> list[Symbol] | None:
    """Return the constants that decide a test, or None if it also depends on a running value."""
    found = []
    for named in _named_in(index, module, test):
        if named.kind == "constant":
            found.append(named)
        elif named.kind == "function":
            found += _constants_under(index, named)
        elif named.kind == "argument":
            return None
        elif named.kind == "variable":
            behind = _constants_in(index, named)
            if behind is None:
                return None
            found += behind
    return found


def _constants_under(index: Index, function: Symbol) -> list[Symbol]:
    """Return the constants that a function names, or any that it calls."""
    reached = list(function.overloads)
    for symbol in reached:
        if symbol.kind == "function":
            named = dict.fromkeys(_named_in(index, symbol.module, symbol.body))
            reached += [other for other in named if other not in reached]
    return [symbol for symbol in reached if symbol.kind == "constant"]


def _constants_in(index: Index, variable: Symbol) -> list[Symbol] | None:
    """Do the same for a local that is given one value and keeps it."""
    value = variable.node.child_by_field_name("right")
    if variable.owner or value is None or variable.node.type != "variable_declaration":
        return None
    for node in walk(parent(variable.node)):
        is_store = node.type in ("assignment", "augmented_assignment")
        if is_store and variable in _named_in(index, variable.module, child(node, "left")):
            return None
    return _constants_behind(index, variable.module, value)
