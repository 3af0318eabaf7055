"""Pick the statements of a function that can belong to a conversion, by the names in them.

    var row = block * 32 + lane            Not picked: it is only an index.
    var word = UInt32(codes[row]) << 16    Picked: it flows into an ingredient.
    var x = bitcast[DType.float32](word)   An ingredient.
    out[row] = x * gain                    Picked: an ingredient flows into it.
    barrier()                              Not picked.

A graph of just those is a sketch. Only where that holds a conversion is the whole graph built.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import code_only, encoded, statements, words

_WORTH = 0.7
"""The share of a function's text above which a sketch saves too little."""
_INDEXED = re.compile(rb"(\w++)\[(?:[^\[\]]++|\[[^\[\]]*+\])*+\]")
_HOLDER = re.compile(rb"(\w++)[\[.]")
_TABLE = re.compile(rb"= *+\[|List|Array|Tuple|SIMD")
_HANDED = re.compile(rb"(\w++)\s*+[,).]")
_RECEIVER = re.compile(rb"[^(]*\.(?=[^(]*\()")
_EXITS = ("break_statement", "continue_statement")
_LOOPS = ("for_statement", "while_statement")
_NO_VARIABLES = frozenset({b"self", b"_", b"var", b"ref"})


@dataclass(eq=False)
class _Statement:
    node: Node
    code: bytes
    """Without its blocks."""
    outer: "_Statement | None"
    tables: set[bytes]
    """The function's variables whose items may be followed from one loop into another."""

    @cached_property
    def loop(self) -> bytes:
        """The innermost loop that it is or lies in, as a name for its `break`s to write to."""
        if self.node.type in _LOOPS:
            return b" %d" % self.node.id
        return self.outer.loop if self.outer else b" 0"

    def _with_items(self, code: bytes) -> set[bytes]:
        """What is in memory is followed only within one turn, so it has a name for each loop."""
        holders = {name + self.loop for name in _HOLDER.findall(code)}
        return (words(code) - _NO_VARIABLES) | holders

    @cached_property
    def names(self) -> set[bytes]:
        own = self._with_items(self.code)
        return own | {self.loop} if self.node.type in _LOOPS else own

    @cached_property
    def writes(self) -> set[bytes]:
        node = self.node
        if node.type == "return_statement":
            return {b"return"}
        if node.type in _EXITS:
            return {self.loop}
        if node.type == "function_definition":
            return words(encoded(node.child_by_field_name("name")))
        left = node.child_by_field_name("left")
        right = node.child_by_field_name("right")
        if b":=" in self.code or b"memcpy" in self.code or (right and right.type == "assignment"):
            return self.names
        receiver = None if left else _RECEIVER.match(self.code)
        target = (left.text or b"") if left else receiver[0] if receiver else b""
        written = words(_INDEXED.sub(rb"\1", target)) - _NO_VARIABLES
        if not receiver and b"[" not in target:
            return written
        return {name if name in self.tables else name + self.loop for name in written}

    def reads(self, tables: set[bytes]) -> set[bytes]:
        """An index counts only in what may be a table."""
        if self.node.type == "function_definition":
            return set()
        is_nested = b")[" in self.code or b"][" in self.code
        if (
            is_nested
            or self.node.type in _LOOPS
            or tables.intersection(_INDEXED.findall(self.code))
        ):
            return self.names
        return self._with_items(_INDEXED.sub(rb"\1[]", self.code))


def _blocks(statement: Node) -> Iterator[Node]:
    for part in statement.named_children:
        if part.type == "block":
            yield part
        elif part.type == "cases" or part.child_by_field_name("body"):
            yield from _blocks(part)


def _listed(
    source: bytes, block: Node, outer: _Statement | None, tables: set[bytes]
) -> Iterator[_Statement]:
    for node in statements(block):
        is_compound = node.type != "function_definition" and node.child_by_field_name("body")
        blocks = list(_blocks(node)) if is_compound else []
        starts = [node.start_byte, *(inner.end_byte for inner in blocks)]
        ends = [*(inner.start_byte for inner in blocks), node.end_byte]
        own = b"\n".join([source[start:end] for start, end in zip(starts, ends, strict=True)])
        yield (statement := _Statement(node, code_only(own), outer, tables))
        if node.type.endswith(("declaration", "assignment")) and _TABLE.search(statement.code):
            tables |= words(encoded(node.child_by_field_name("left")))
        for inner in blocks:
            yield from _listed(source, inner, statement, tables)


def unrelated(function: Symbol, is_ingredient: Callable[[bytes], bool]) -> frozenset[int] | None:
    """Return the ids of the statements that a sketch leaves out, or None if it needs them all."""
    listed = list(_listed(function.module.source, function.body, None, set()))
    own = (s for s in listed if s.node.type != "function_definition")
    seeds = {statement for statement in own if is_ingredient(b"\n%s\n" % statement.code)}
    picked, derived = _downstream(listed, seeds)
    needed = _add_upstream(listed, picked, seeds, derived)

    _add_overwriting(function, listed, picked, needed)
    if sum(len(s.code) for s in picked) > _WORTH * sum(len(s.code) for s in listed):
        return None
    left_out = (s for s in listed if s not in picked and s.code.strip() != b"return")
    return frozenset(statement.node.id for statement in left_out)


def _add_overwriting(
    function: Symbol, listed: list[_Statement], picked: set[_Statement], needed: set[bytes]
) -> None:
    """Pick what may overwrite a constant or a stored value, but not all that it needs in turn."""
    varying = {name for statement in picked for name in statement.writes}
    varying |= {formal.name.encode(errors="replace") for formal in function.formals}
    starts = (s for s in picked if s.node.type != "constant_declaration")
    blank = (s for s in starts if varying.isdisjoint(s.names - s.writes))
    constants = needed & {name for statement in blank for name in statement.writes}
    filled = {name.partition(b" ")[0] for name in varying if b" " in name}
    for statement in listed:
        is_closure = statement.node.type == "function_definition"
        handed = statement.names if is_closure else _HANDED.findall(statement.code)
        is_idle = constants.isdisjoint(handed) and filled.isdisjoint(statement.names)
        outer = None if is_idle else statement
        while outer and outer not in picked:
            picked.add(outer)
            outer = outer.outer


def _downstream(
    listed: list[_Statement], seeds: set[_Statement]
) -> tuple[set[_Statement], set[bytes]]:
    """Return what follows from some statements, by a value or a test, and the names that do."""
    picked: set[_Statement] = set()
    derived: set[bytes] = set()
    count = -1
    while len(picked) > count:
        count = len(picked)
        for statement in listed:
            if statement in picked or statement.node.type == "function_definition":
                continue
            if statement in seeds or statement.outer in picked or statement.names & derived:
                picked.add(statement)
                derived |= statement.writes - {b"return"}
    return picked, derived


def _add_upstream(
    listed: list[_Statement], picked: set[_Statement], seeds: set[_Statement], derived: set[bytes]
) -> set[bytes]:
    """Pick all that gives the picked statements a value, and return the names that they need."""
    writers: dict[bytes, list[_Statement]] = {}
    for statement in listed:
        for name in statement.writes:
            writers.setdefault(name, []).append(statement)
    needed: set[bytes] = set()
    pending = list(picked)
    for statement in pending:
        reads = (
            statement.names if statement in seeds else statement.reads(derived | statement.tables)
        )
        names = (reads | statement.writes) - needed
        needed |= names
        more = [writer for name in names for writer in writers.get(name, ())]
        for other in filter(None, [statement.outer, *more]):
            if other not in picked:
                picked.add(other)
                pending.append(other)
    return needed
