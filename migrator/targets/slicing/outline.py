"""Find the text that a slice can be replaced in: some statements, and the place of their result.

Tracing guesses where it must. Here the text is lowered as strictly as a function, with one
expression as its argument, so whatever else it reads or does makes it fail.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from migrator.catalog import stdlib
from migrator.mojo.names.scopes import is_reference
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.edits import alone_on_its_lines
from migrator.mojo.syntax.nodes import (
    ancestors,
    child,
    field_text,
    parent,
    statements,
    text,
    walk,
    within,
)
from migrator.mojo.types.infer import Index
from migrator.mojo.usage.purity import is_pure
from migrator.prover import ir
from migrator.targets.lowering import builtins
from migrator.targets.lowering import values as v
from migrator.targets.lowering.expressions import Frame
from migrator.targets.lowering.regions import Input, Lowered, Region
from migrator.targets.lowering.statements import Lowering
from migrator.targets.lowering.values import Kind, Thing, Unsupported, Value
from migrator.targets.model import Codec
from migrator.targets.slicing.effects import assigned_in

_STORES = ("assignment", "augmented_assignment", "variable_declaration")
_SIMPLE = (*_STORES, "expression_statement", "return_statement")
_LOOPS = ("for_statement", "while_statement")
_LAZY = ("conditional_expression", "boolean_operator", "lambda", "comprehension")


class Outline(NamedTuple):
    codec: Codec
    """The same conversion, as a function of the source."""
    source: Node
    run: list[Node]
    """The statements that serve nothing else."""
    tail: Node
    """The expression that gives the result, or the place in which the run leaves it."""
    host: Node | None
    """The statement around such an expression."""
    is_straight: bool
    """Whether the source gives the same anywhere from the start of the run to the tail."""


def outline(index: Index, old: Codec) -> Outline | None:
    if old.requires or not old.is_plain or old.inputs[1:]:
        return None
    for tail, last, is_place in _tails(old.region):
        for source in _sources(old):
            found = _outlined(index, old, source, tail, last, is_place)
            if found and old.analysis.against(found.codec.analysis).equivalent:
                return found
    return None


def _statement(node: Node) -> Node:
    return next(each for each in (node, *ancestors(node)) if parent(each).type == "block")


def _tails(region: Region) -> Iterator[tuple[Node, Node, bool]]:
    """Each with its statement, and whether it is a place that is assigned to."""
    owners = sorted({_statement(each) for each in region.nodes}, key=lambda each: -each.end_byte)
    for statement in owners[:2]:
        inner = [e for e in region.nodes if e != statement and _statement(e) == statement]
        if inner and statement.type in _SIMPLE:
            yield max(inner, key=lambda each: each.end_byte - each.start_byte), statement, False
        stores = (each for each in walk(statement) if each.type in _STORES[:2])
        places = {text(child(each, "left")): child(each, "left") for each in stores}
        yield from ((each, statement, True) for each in places.values())


def _sources(old: Codec) -> list[Node]:
    """The slice's own source, then the variables on its way. One that only names it goes first."""
    source = old.region.source
    declared = [e for e in (source, *old.region.nodes) if e and e.type == "variable_declaration"]
    names = [child(each, "left") for each in declared]
    if source is None:
        return names
    is_named = any(each.child_by_field_name("right") == source for each in declared[:1])
    is_expression = source.parent is not None and source.parent.type != "block"
    return [source] * (is_expression and not is_named) + names


def _outlined(
    index: Index, old: Codec, source: Node, tail: Node, last: Node, is_place: bool
) -> Outline | None:
    function, module = old.function, old.function.module
    opaque = {text(source), *[text(tail)] * is_place}
    block = statements(parent(last))
    before = block[: block.index(last) + is_place]
    needed, run = {text(tail)} if is_place else _names(tail, opaque), list[Node]()
    start = _statement(old.region.nodes[0]).start_byte
    for each in before[::-1]:
        places = (child(e, "left") for e in walk(each) if e.type in _STORES)
        if needed & {*map(text, places)} or (each.start_byte >= start and _exits(each)):
            run.insert(0, each)
            needed |= _names(each, opaque)
    if is_place and tail.type != "identifier":  # An earlier store to it may have been read since.
        run = [each for each in run if each.start_byte >= start]
    code = [*run, *[tail] * (not is_place)]
    uses = [each for part in code for each in walk(part) if _is_use(each, source)]
    spans = block[block.index(run[0]) : len(before)] if run else []
    is_repeated = is_pure(index, module, source)
    is_straight = spans == run and is_repeated and (is_place or _comes_first(tail, last))
    is_early = bool(run) and all(within(each, run[0]) for each in uses)
    exits = {e.type for each in run for e in _exits(each)}
    returns = parent(tail) == last and last.type == "return_statement"
    returns &= index.result_of(function).dtype == old.gives.dtype
    ends_turn = is_place and last == block[-1] and parent(parent(last)).type in _LOOPS
    allowed = {"return_statement"} if returns else {"continue_statement"} if ends_turn else set()
    if (
        not uses
        or (exits and not (exits <= allowed and is_straight))
        or (is_place and tail.type != "identifier" and _reads_after_store(run, tail, uses))
        or b"#" in (source.text or b"")
        or (uses[1:] and not is_repeated)
        or (run and not is_straight and (is_place or not is_early))
        or (is_place and not is_pure(index, module, tail))
        or not all(alone_on_its_lines(module.source, each) for each in (*run, last))
        or not _are_dead(index, function, run, code, text(tail) * is_place)
    ):
        return None
    lowered = lower_part(index, function, uses[0], run, tail, old.gives, is_place)
    codec = old.rewritten(lowered) if lowered else None
    if codec is None:
        return None
    is_wide = index.type_of(module, tail).name == "SIMD" or codec.gives.vector
    if (is_wide and not codec.takes.vector) or codec.gives.struct:
        return None
    return Outline(codec, uses[0], run, tail, None if is_place else last, is_straight)


def _exits(statement: Node) -> list[Node]:
    """The statements in it that leave it."""
    return [
        each
        for each in walk(statement)
        if each.type == "return_statement"
        or (
            each.type in ("break_statement", "continue_statement")
            and not any(e.type in _LOOPS and within(e, statement) for e in ancestors(each))
        )
    ]


def _reads_after_store(run: list[Node], place: Node, uses: list[Node]) -> bool:
    """The source and the place may be the same memory."""
    stores = (e for each in run for e in walk(each) if e.type in _STORES)
    for store in (each for each in stores if field_text(each, "left") == text(place)):
        if statements(parent(store))[-1].type != "continue_statement":
            above = (e for e in (store, *ancestors(store)) if any(within(e, each) for each in run))
            later = ((e, u) for e in above for u in uses if parent(e).type == "block")
            if any(u.start_byte >= e.end_byte and within(u, parent(e)) for e, u in later):
                return True
    return False


def _is_use(node: Node, source: Node) -> bool:
    is_alike = node.type == source.type and node.text == source.text
    return is_alike and (node.type != "identifier" or is_reference(node))


def _names(code: Node, opaque: set[str]) -> set[str]:
    if text(code) in opaque:
        return set()
    own = {text(code)} if code.type == "identifier" else set()
    return own.union(*(_names(each, opaque) for each in code.named_children))


def _comes_first(tail: Node, host: Node) -> bool:
    """Whether an expression always runs, and before every call of its statement."""
    around = [each for each in ancestors(tail) if within(each, host)]
    return not any(each.type in _LAZY for each in around) and not any(
        each.type in ("call", "named_expression") and each.end_byte <= tail.start_byte
        for each in walk(host)
    )


def _are_dead(
    index: Index, function: Symbol, run: list[Node], code: list[Node], result: str
) -> bool:
    """Whether all that some statements assign to is mentioned nowhere but in this code."""
    module = function.module
    holder = re.split(r"[.\[]", result)[0]
    assigned = (name for each in run for name in assigned_in(each) if text(name) != holder)
    own = {index.entity_of(module, each) for each in assigned}
    if not all(isinstance(e, Symbol) and any(within(e.node, r) for r in run) for e in own):
        return False
    names = [each.name.encode(errors="surrogateescape") for each in own if isinstance(each, Symbol)]
    return not any(
        within(node, function.node)
        and is_reference(node)
        and not any(within(node, each) for each in code)
        and index.entity_of(module, node) in own
        for node in module.occurrences(names)
    )


class _Part(Lowering):
    def __init__(self, index: Index, top: Frame, known: dict[str, Value]) -> None:
        super().__init__(index)
        self.top, self.known = top, known

    def lower(self, frame: Frame, node: Node) -> Thing:
        known = self.known.get(text(node)) if frame is self.top else None
        return known or super().lower(frame, node)

    def _assign(self, frame: Frame, node: Node) -> ir.Block:
        place = self.known.get(text(child(node, "left"))) if frame is self.top else None
        if place and (node.type != "assignment" or place.expr == ir.Var(place.kind.dtype, 0)):
            raise Unsupported("an update of the source or of an element")
        if place:
            return (self._store(frame, place, self.lower(frame, child(node, "right")), node),)
        return super()._assign(frame, node)


def lower_part(
    index: Index,
    function: Symbol,
    source: Node,
    run: list[Node],
    tail: Node,
    gives: Kind,
    is_place: bool = False,
) -> Lowered | None:
    """Statements and an expression, as a function of the source."""
    found, frame = index.type_of(function.module, source), Frame(function.module, result=gives)
    is_number = found.name in ("Scalar", "SIMD") and found.dtype in stdlib.SCALARS.values()
    takes = (
        Kind(found.dtype, vector=found.name == "SIMD") if is_number else builtins.name(found.name)
    )
    if not isinstance(takes, Kind):
        return None
    frame.names.update({child(each.node, "name"): v.Lanes() for each in function.parameters})
    lowering = _Part(index, frame, {text(source): Value(ir.Var(takes.dtype, 0), takes)})
    if is_place and tail.type != "identifier":
        lowering.known[text(tail)] = lowering.variable(gives._replace(vector=takes.vector))[1]
    place = frame.place(tail)
    try:
        body = lowering.sequence(frame, run)
        result = lowering.lower(frame, tail)
    except (Unsupported, RecursionError):
        return None
    if not isinstance(result, Value):
        return None
    if any(e.type == "continue_statement" for each in run for e in _exits(each)):
        slot, again = lowering.variable(Kind("bool"))
        first, last = (ir.Assign(slot, v.truth(each).expr, each) for each in (True, False))
        held = (
            ir.Assign(result.expr.slot, ir.constant(gives.dtype, 0), True)
            if isinstance(result.expr, ir.Var)
            else first
        )
        body = (held, first, ir.While(again.expr, (last, *body), place))
    call = ir.Call(result.kind.dtype, (*body, ir.Exit("return", result.expr, place)))
    given = (Input("value", text(source), takes),)
    return Lowered(Region(function), given, result.kind, ir.Program(takes.dtype, call, place))
