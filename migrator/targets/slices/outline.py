"""Find the text that a slice can be replaced in: some statements, and the place of their result.

The search made assumptions. Here the slice is lowered again from a graph that makes none. Which
statements go is only a proposal: graph/compare.py checks the function that results.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from tree_sitter import Node as Syntax

from migrator.graph import program
from migrator.graph.builder.graphs import graph_of
from migrator.graph.compare import Part
from migrator.graph.inputs import operations
from migrator.graph.model import Graph, Site
from migrator.graph.nodes import Node, bits, in_order, select
from migrator.graph.values import Value
from migrator.mojo.names.declarations import pattern_names
from migrator.mojo.names.scopes import is_reference
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.edits import alone_on_its_lines
from migrator.mojo.syntax.nodes import (
    ancestors,
    arguments,
    child,
    field_text,
    line,
    parent,
    parts,
    statements,
    text,
    walk,
    within,
)
from migrator.mojo.types.infer import Index
from migrator.prover import ir
from migrator.targets.model import Codec
from migrator.targets.regions import Input, Lowered, Region, Span
from migrator.targets.slices import sites

_ASSIGNMENTS = ("assignment", "augmented_assignment")
_STORES = (*_ASSIGNMENTS, "variable_declaration")
_EXITS = ("return_statement", "continue_statement")
_LAZY = ("conditional_expression", "boolean_operator", "lambda", "comprehension")


class Tail(NamedTuple):
    """Where a slice gives its result."""

    syntax: Syntax
    statement: Syntax
    is_place: bool
    """Whether statements leave the result in it, or it is the expression that gives the result."""
    call: Syntax | None = None
    """Where calls store it, one of them. `syntax` is then its last argument."""

    @property
    def place(self) -> str:
        """What `_targets` gives for a statement that stores the result."""
        if self.call:
            return _call_head(self.call)
        return text(self.syntax) if self.is_place else ""


class Outline(NamedTuple):
    codec: Codec
    """The same conversion, as a function of the source."""
    part: Part
    source: Syntax
    run: list[Syntax]
    """The statements that serve nothing else."""
    tail: Syntax
    host: Syntax | None
    """The statement around a tail that is an expression."""
    is_straight: bool
    """Whether nothing else runs from the start of the run to the tail."""
    call_head: str
    """For a result that is stored by calls, their text up to it."""


def outline(index: Index, old: Codec) -> Outline | None:
    if old.requires or not old.is_plain or old.inputs[1:] or old.region.result is None:
        return None
    graph = graph_of(index, old.function)
    result = sites.node_at(graph, old.region.result)
    if result is None or result[1].kind.struct:
        return None
    for tail in _tails(result[1]):
        for source in _sources(old):
            found = _outlined(index, graph, old, source, tail, *result)
            if found and old.analysis.against(found.codec.analysis).equivalent:
                return found
    return None


def strict_span(index: Index, old: Codec) -> Span | None:
    """Return a slice's inputs and result in the graph that makes no assumptions."""
    assert old.span and old.region.result
    graph, inputs = graph_of(index, old.function), {}
    result = sites.node_at(graph, old.region.result)
    for node, given in old.span.inputs.items():
        site = sites.latest(old.span.graph, node, old.region.result)
        found = site and sites.node_at(graph, site)
        if not found or found[0].dtype != node.dtype:
            return None
        inputs[found[0]] = given
    return result and Span(graph, inputs, result[0])


def lower_part(graph: Graph, part: Part, name: str) -> Lowered | None:
    """Return what lies between two nodes as a program, with whatever in it may fail."""
    takes, gives = (graph.sites.get(node, [None])[0] for node in part)
    if takes is None or gives is None:
        return None
    place = ir.Place(graph.function.module.path, line(gives.syntax))
    inputs = {part.source: ir.Var(part.source.dtype, 0)}
    checks = [_where_it_runs(graph, node, gives) for node in _risks(graph, part)]
    try:
        result = program.expression(part.result, inputs, place, checks=checks)
    except ir.Undecidable:
        return None
    made, steps = ir.Program(part.source.dtype, result, place), operations([part.result], inputs)
    return Lowered(
        Region(graph.function), (Input("value", name, takes.kind),), gives.kind, made, steps
    )


def _risks(graph: Graph, part: Part) -> list[Node]:
    inside = set(in_order([part.result], {part.source})) - {part.source}
    checked = (node.args[1] for node in in_order([graph.risks]) if node.op == "check")
    return [node for node in checked if node in inside and node.free <= part.result.free]


def _where_it_runs(graph: Graph, node: Node, result: Site) -> Node:
    """Return a node that computes another under just the tests that the old code did."""
    site = sites.latest(graph, node, result)
    for test in reversed(site.when if site else ()):
        if test not in result.when:
            node = select(test, node, bits(node.dtype, 0))
    return node


def _statement(node: Syntax) -> Syntax:
    return next(above for above in (node, *ancestors(node)) if parent(above).type == "block")


def _tails(result: Site) -> Iterator[Tail]:
    code = sites.code_at(result)
    statement = _statement(code)
    last = statements(parent(statement))[-1]
    if result.holder.startswith("result"):
        if last.type == "return_statement" and parts(last):
            yield Tail(parts(last)[0], last, is_place=False)
    elif code != statement:
        if not statement.child_by_field_name("body"):
            yield Tail(code, statement, is_place=False)
    else:
        stores = (node for node in walk(statement) if node.type in _ASSIGNMENTS)
        places = {text(child(store, "left")): child(store, "left") for store in stores}
        goes_on = any(node.type == "continue_statement" for node in walk(statement))
        for name, place in places.items():
            if result.holder in ("", name) or (
                result.holder.startswith("store") and place.type != "identifier"
            ):
                yield Tail(
                    place, last if goes_on and result.holder != name else statement, is_place=True
                )
        calls = {_call_head(node): node for node in walk(statement) if _may_store(node)}
        for call in calls.values() if result.holder.startswith("store") else ():
            yield Tail(arguments(call)[-1][1], last if goes_on else statement, True, call)


def _may_store(node: Syntax) -> bool:
    """Return whether a node is a statement's call, such as `out.append(x)`."""
    is_statement = node.type == "call" and parent(node).type == "expression_statement"
    return is_statement and child(node, "function").type == "attribute" and bool(arguments(node))


def _call_head(call: Syntax) -> str:
    given = (text(node) for node in parts(child(call, "arguments"))[:-1])
    keyword = arguments(call)[-1][0]
    earlier = "".join(f"{argument}, " for argument in given)
    return f"{field_text(call, 'function')}({earlier}{keyword and f'{keyword}='}"


def _targets(statement: Syntax) -> set[str]:
    """Return the places that a statement assigns to, and the calls by which it may store."""
    inner = walk(statement)
    places = {text(child(node, "left")) for node in inner if node.type in _STORES}
    return places | {_call_head(node) for node in inner if _may_store(node)}


def _sources(old: Codec) -> list[Syntax]:
    """Return a slice's source, or a variable that only names it, and then the later variables."""
    source, names = old.region.source, list[Syntax]()
    for syntax in (source, *old.region.nodes):
        above = parent(syntax) if syntax else None
        if (
            above
            and above.type == "variable_declaration"
            and above.child_by_field_name("right") == syntax
        ):
            names.append(child(above, "left"))
    if source is None or parent(source).type == "block":
        return names
    is_named = bool(names) and parent(names[0]) == parent(source)
    return names if is_named else [source, *names]


def _outlined(
    index: Index, graph: Graph, old: Codec, source: Syntax, tail: Tail, result: Node, site: Site
) -> Outline | None:
    module = old.function.module
    block = statements(parent(tail.statement))
    before = block[: block.index(tail.statement) + tail.is_place]
    run = _run(before, source, tail, _statement(old.region.nodes[0]))
    code = run if tail.is_place else [*run, tail.syntax]
    uses = [node for piece in code for node in walk(piece) if _is_use(node, source)]
    given = [graph.values.get(use.id) for use in uses]
    values = {value for value in given if value is not None}
    value = values.pop() if len(values) == 1 else None
    if not isinstance(value, Value) or not value.kind.is_number or value.kind.struct:
        return None
    if not value.expr.free <= result.free:
        return None  # It changes in a loop that the slice itself runs.

    is_unbroken = not run or before[before.index(run[0]) :] == run
    is_straight = is_unbroken and (tail.is_place or _comes_first(tail.syntax, tail.statement))
    is_early = bool(run) and all(within(use, run[0]) for use in uses)
    if run and not is_straight and (tail.is_place or not is_early):
        return None
    if any(node.type == "comment" for node in walk(source)):
        return None
    if not all(alone_on_its_lines(module.source, piece) for piece in (*run, tail.statement)):
        return None
    if not _are_dead(index, old.function, run, code, "" if tail.call else tail.place):
        return None

    part = Part(value.expr, result)
    lowered = lower_part(graph, part, text(source))
    if lowered is None or (site.kind.vector and not value.kind.vector):
        return None
    inputs = (Input("value", text(source), value.kind),)
    codec = old.rewritten(replace(lowered, inputs=inputs, gives=site.kind))
    host = None if tail.is_place else tail.statement
    head = tail.place if tail.call else ""
    return (
        Outline(codec, part, uses[0], run, tail.syntax, host, is_straight, head) if codec else None
    )


def _run(before: list[Syntax], source: Syntax, tail: Tail, first: Syntax) -> list[Syntax]:
    """Return those of some statements that give the tail its variables, or leave ahead of it."""
    known = {text(source), tail.place}
    if tail.call:
        known |= {
            field_text(tail.call, "function"),
            *(text(v) for _, v in arguments(tail.call)[:-1]),
        }
    needed = {tail.place} if tail.is_place else _names(tail.syntax, known)
    is_variable = tail.syntax.type == "identifier" and not tail.call
    run: list[Syntax] = []
    for statement in reversed(before):
        inner, is_late = walk(statement), statement.start_byte >= first.start_byte
        assigned = _targets(statement)
        if tail.is_place and not is_variable and not is_late:
            continue  # An earlier store to it may have been read since.
        if needed & assigned or (is_late and any(node.type in _EXITS for node in inner)):
            run.insert(0, statement)
            needed |= _names(statement, known)
    return run


def _is_use(node: Syntax, source: Syntax) -> bool:
    is_alike = node.type == source.type and node.text == source.text
    return is_alike and (node.type != "identifier" or is_reference(node))


def _names(code: Syntax, known: set[str]) -> set[str]:
    if text(code) in known:
        return set()
    own = {text(code)} if code.type == "identifier" else set()
    return own.union(*(_names(inner, known) for inner in code.named_children))


def _comes_first(tail: Syntax, host: Syntax) -> bool:
    """Return whether an expression always runs, and before every call of its statement."""
    if any(above.type in _LAZY for above in ancestors(tail) if within(above, host)):
        return False
    if any(
        _is_chain(above) and not within(tail, child(above, "left")) for above in ancestors(tail)
    ):
        return False
    earlier = (node for node in walk(host) if node.end_byte <= tail.start_byte)
    return not any(node.type in ("call", "named_expression") for node in earlier)


def _is_chain(node: Syntax) -> bool:
    return node.type == "comparison" and child(node, "left").type == "comparison"


def _are_dead(
    index: Index, function: Symbol, run: list[Syntax], code: list[Syntax], result: str
) -> bool:
    """Return whether the variables that some statements assign to are named nowhere else.

    The graph cannot tell, since it has nothing of a branch that is never taken.
    """
    module, holder = function.module, re.split(r"[.\[]", result)[0]
    own = set()
    for node in (node for statement in run for node in walk(statement) if node.type in _STORES):
        place = child(node, "left")
        while place.type in ("subscript", "attribute"):
            place = parts(place)[0]
        own |= {index.entity_of(module, n) for n in pattern_names(place) if text(n) != holder}
    variables = [symbol for symbol in own if isinstance(symbol, Symbol)]
    if len(variables) < len(own) or not all(any(within(v.node, s) for s in run) for v in variables):
        return False

    names = [variable.name.encode(errors="surrogateescape") for variable in variables]
    for node in module.occurrences(names):
        is_outside = within(node, function.node) and not any(within(node, piece) for piece in code)
        if is_outside and is_reference(node) and index.entity_of(module, node) in own:
            return False
    return True
