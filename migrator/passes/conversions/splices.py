"""Put new code in the place of a part of a function, and read it back from there."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from tree_sitter import Node

from migrator.editing.codegen import Ends
from migrator.editing.wrapping import WIDTH
from migrator.graph import program
from migrator.graph.builder.graphs import graph_of
from migrator.graph.compare import Part, counterpart, swapped
from migrator.graph.inputs import operations
from migrator.graph.model import Graph
from migrator.graph.nodes import Node as GraphNode
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.edits import Edit, indentation, indented_like, line_end, line_start
from migrator.mojo.syntax.nodes import (
    COMPOSITE,
    child,
    code_only,
    field_text,
    line,
    parent,
    text,
    walk,
    words,
)
from migrator.mojo.types.infer import Index
from migrator.targets.arms import Arm
from migrator.targets.bindings import settings_like
from migrator.targets.lowering import lower_function
from migrator.targets.model import Codec
from migrator.targets.regions import Lowered, Span
from migrator.targets.slices.outline import Outline, lower_part


class Splice(NamedTuple):
    edits: list[Edit]
    removed: list[Node]
    old: list[Node]
    """All the code that goes."""
    lines: list[str]
    """All that comes in whole lines."""
    part: Part | None = None
    """For a slice: the part of the function's graph that the new code stands for."""
    span: Span | None = None
    """The same for a slice that is repaired, which may have several inputs."""
    repairs: tuple[str, ...] = ()
    """For a repair, what each of its edits does."""

    @property
    def swapped_part(self) -> Part | None:
        return Part(self.span.sources[0], self.span.result) if self.span else self.part


def into_arm(function: Symbol, arm: Arm, lines: list[str]) -> Splice:
    source, first = function.module.source, arm.statements[0]
    if arm.condition:
        lines = indented_like(source, [*arm.condition, *(f"    {each}" for each in lines)])
        new = "".join(f"{each}\n{indentation(source, first)}" for each in lines)
        return Splice([Edit(first.start_byte, first.start_byte, (new,))], [], [], lines)
    edit = _over(source, arm.statements, lines)
    return Splice([edit], arm.spare, [*arm.spare, *arm.statements], lines)


def _over(source: bytes, statements: list[Node], lines: list[str]) -> Edit:
    """Replace adjacent statements, and the comments among and behind them."""
    first, margin = statements[0], indentation(source, statements[0])
    end = statements[-1].end_byte
    end += len(source[end : line_end(source, end)].rstrip())
    is_inline = bool(source[line_start(source, first.start_byte) : first.start_byte].strip())
    margin += "    " * is_inline
    new = "".join(f"\n{margin}{each}" for each in indented_like(source, lines))
    if is_inline:
        return Edit(len(source[: first.start_byte].rstrip()), end, (new,))
    return Edit(first.start_byte, end, (new.lstrip(),))


def into_slice(
    function: Symbol,
    found: Outline,
    ends: Ends,
    write: Callable[[Ends], str],
    number: int,
) -> Splice:
    """`number` counts the function's slices from 1, and keeps their new locals apart."""
    source, (_, part, given, run, tail, host, is_straight, call_head) = (
        function.module.source,
        found,
    )
    taken = words(code_only(function.module.source))
    own = {
        text(child(e, "left"))
        for each in run
        for e in walk(each)
        if e.type == "variable_declaration"
    }
    used = words(code_only(function.node.text or b""))

    def fresh(*names: str) -> str:
        new = (f"{each}{number}" if number > 1 else each for each in names)
        free = chain(
            (e for e in names if e in own and e != argument),
            (e for e in new if e.encode() not in used),
        )
        numbered = (f"{names[0]}{number}_{n}" for n in range(2, len(taken) + 3))
        return next(free, None) or next(e for e in numbered if e.encode() not in taken)

    argument, lines = text(given), list[str]()
    head = (
        len(source[line_start(source, (host or run[0]).start_byte) : tail.start_byte])
        if host
        else 0
    )
    is_long = bool(run) and head + len(write(replace(ends, argument=argument))) > WIDTH
    if (
        (is_long or write(replace(ends, argument="@")).count("@") > 1)
        and given.type != "identifier"
        and (is_straight or run)
    ):
        names = ("value", "number") if found.codec.encodes else ("code", "stored")
        first = field_text(run[0], "left") if run and run[0].type == "variable_declaration" else ""
        name = (
            first
            if first in own
            and first != text(tail)
            and not found.codec.encodes
            and "if" not in write(ends).split()
            else fresh(*names)
        )
        argument, lines = name, [f"var {name} = {argument}"]
    is_operand = bool(re.search(r"@\.|@ | @", write(replace(ends, argument="@"))))
    is_bare = given.type in COMPOSITE and is_operand and not lines
    expression = write(replace(ends, argument=f"({argument})" if is_bare else argument))

    def splice(edits: list[Edit], removed: list[Node], new: list[str]) -> Splice:
        old = [*run, *[tail] * (host is not None)]
        return Splice(edits, removed, old, new, part)

    if host is None:
        assignment = f"{'var ' * (text(tail) in own)}{text(tail)} = {expression}"
        lines.append(f"{call_head}{expression})" if call_head else assignment)
        return splice([_over(source, run, lines)], [], lines)
    is_whole = parent(tail) == host or parent(tail).type not in (
        *COMPOSITE,
        "attribute",
        "subscript",
    )
    inline = expression if is_whole or " if " not in expression else f"({expression})"
    around = source[host.start_byte : tail.start_byte], source[tail.end_byte : host.end_byte]
    before, after = (each.decode(errors="surrogateescape") for each in around)
    # A project that has longer lines just here does not hold to the formatter's width.
    was = source[line_start(source, (run or [host])[0].start_byte) : host.end_byte]
    margin = len(indentation(source, host)) - max(max(map(len, was.splitlines())) - WIDTH, 0)
    is_tidy = parent(tail) == host or margin + len(before + inline + after) <= WIDTH
    if (run and not is_straight) or (is_straight and not is_tidy and "\n" not in before + after):
        wanted = ("encoded", "rounded") if found.codec.encodes else ("decoded", "widened")
        inline = text(tail) if text(tail) in own else fresh(*wanted)
        lines.append(f"var {inline} = {expression}")
    edits = [Edit(tail.start_byte, tail.end_byte, (inline,))]
    if run and (lines or not is_straight):
        together = run if is_straight else run[:1]
        edits.append(_over(source, together, lines))
        return splice(edits, run[len(together) :], [*lines, inline])
    lead = "".join(f"{each}\n{indentation(source, host)}" for each in lines)
    start = run[0].start_byte if run else host.start_byte
    end = host
    while (
        run
        and (above := end.prev_sibling)
        and above.type == "comment"
        and line(above) > run[-1].end_point[0] + 1
    ):
        end = above
    return splice([Edit(start, end.start_byte, (lead,)), *edits], [], [*lines, inline])


def successor(before: Index, index: Index, function: Symbol) -> Symbol | None:
    """The same function, in the migrated project."""

    def twins(of: Index, path: str) -> list[Symbol]:
        module = of.modules.all.get(path)
        names = (
            module.occurrences([function.name.encode(errors="surrogateescape")]) if module else []
        )
        nodes = sorted(
            (parent(e) for e in names if parent(e).type == "function_definition"), key=line
        )
        found = (of.declared(module, each) for each in dict.fromkeys(nodes) if module)
        return [each for each in found if each and each.qualified == function.qualified]

    old, new = twins(before, function.module.path), twins(index, function.module.path)
    return new[old.index(function)] if len(old) == len(new) and function in old else None


def read_back(
    before: Index, index: Index, new: Symbol, old: Codec, splices: dict[Codec, Splice]
) -> Lowered | None:
    """Return what stands for a codec in the function `new`. Raises Undecidable.

    `splices` has all that are made in the function. A slice is found again only if nothing else in
    the function has changed.
    """
    parts = {codec: part for codec, splice in splices.items() if (part := splice.swapped_part)}
    if old not in parts:
        settings = settings_like(index, new, old.settings)
        return None if settings is None else lower_function(index, new, settings)
    was, now = graph_of(before, old.function), graph_of(index, new)
    found = swapped(was, now, list(parts.values()))
    if not found or not found[parts[old]]:
        return None
    if span := splices[old].span:
        results = {part.result for part in found[parts[old]]}
        others = [part for codec, part in parts.items() if codec != old]
        return _lower_repaired(old, span, now, results, others)
    # The same value may be computed in other places too, which keep the old code.
    lowered = [lower_part(now, part, old.inputs[0].name) for part in found[parts[old]]]
    same = lower_part(was, parts[old], "")
    changed = [code for code in lowered if not (code and same and code.program == same.program)]
    if len({code and code.program for code in changed}) != 1 or not changed[0] or not same:
        return None
    return changed[0] if changed[0].gives == same.gives else None


def _lower_repaired(
    old: Codec, span: Span, graph: Graph, results: set[GraphNode], others: list[Part]
) -> Lowered | None:
    if len(results) != 1:
        return None
    (result,) = results
    inputs = {counterpart(node, result, others): given for node, given in span.inputs.items()}
    known = {node: given for node, given in inputs.items() if node}
    made = program.expression(result, known, old.program.place)
    lowered = replace(old.program, input=old.takes.dtype, result=made)
    steps = operations([result], known)
    return Lowered(
        old.region,
        old.inputs,
        old.gives,
        lowered,
        steps,
        old.fixed,
        span=Span(graph, known, result),
    )
