"""List the edits that add a case which a conversion lacks."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from migrator.catalog.formats import Format
from migrator.editing.codegen import float_literal
from migrator.mojo.names.scopes import is_reference
from migrator.mojo.syntax.edits import Edit, indentation, render
from migrator.mojo.syntax.nodes import (
    COMPOSITE,
    arguments,
    child,
    field_text,
    line,
    parent,
    parts,
    statements,
    text,
    unwrap,
    walk,
)
from migrator.mojo.syntax.precedence import LEVELS, demand
from migrator.passes.conversions.repairs.goal import Gap
from migrator.passes.conversions.repairs.slips import (
    Slip,
    declared_before,
    masked,
    number_in,
    spelled,
)
from migrator.prover.domains.steps import as_float

_GIVING = ("return_statement", "assignment", "variable_declaration")


def missing_rungs(source: bytes, nodes: list[Node], gaps: list[Gap]) -> Iterator[Slip]:
    """Split the rung of a ladder whose bound lies where a code is skipped.

    if size < 0.5: return 0    becomes    if size <= 0.25: return 0
                                          if size < 0.75: return 1
    """
    for clause in (node for node in nodes if node.type in ("if_statement", "elif_clause")):
        test = child(clause, "condition")
        way = field_text(test, "operator")[:1] if test.type == "comparison" else ""
        bound = number_in(child(test, "right")) if way in ("<", ">") else None
        if bound is None:
            continue
        for gap in gaps:
            if not as_float(gap.first - 1) <= bound <= as_float(gap.last + 1):
                continue
            ends = [gap.first, gap.last + 1] if way == "<" else [gap.last + 1, gap.first]
            own, new = (_test(field_text(test, "left"), way, end) for end in ends)
            for body in _next_bodies(child(clause, "body"), 1 if way == "<" else -1):
                yield Slip(test, own, added=_clause_after(source, clause, new, body))


def _test(name: str, way: str, edge: int) -> str:
    """Compare with the place just below a Float32's bits, by the rounder of its two sides."""
    is_round = edge % 2 == 0
    takes_tie = is_round == (way == ">")
    bound = float_literal(as_float(edge if is_round else edge - 1))
    return f"{name} {way}{'=' if takes_tie else ''} {bound}"


def _next_bodies(body: Node, step: int) -> Iterator[list[str]]:
    """Yield copies of a rung's statements that may give the next code."""
    code = statements(body)
    lines = [text(statement) for statement in code]
    if any(s.type not in ("return_statement", "assignment") or "\n" in text(s) for s in code):
        return
    for at, statement in enumerate(code):
        value = _value(statement)
        literals = (node for node in walk(statement) if node.type == "integer")
        changes = [(node, spelled((number_in(node) or 0) + step, node)) for node in literals]
        if value and step > 0:
            changes.append((value, f"{_operand(value)} | 1"))
        for node, new in changes:
            if new:
                yield [*lines[:at], _with(statement, {node: new}), *lines[at + 1 :]]


def _clause_after(source: bytes, clause: Node, test: str, lines: list[str]) -> Edit:
    code, margin = statements(child(clause, "body")), indentation(source, clause)
    is_alone = clause.type == "if_statement" and parts(clause)[-1] == child(clause, "body")
    word = "if" if is_alone and code[-1].type == "return_statement" else "elif"
    if line(code[0]) == line(clause):
        body = " " + "; ".join(lines)
    else:
        body = "".join(f"\n{indentation(source, code[0])}{row}" for row in lines)
    last = code[-1].end_byte
    comment = re.compile(rb"[^\n]*(?:\n%b[ \t]+#[^\n]*)*" % margin.encode()).match(source, last)
    assert comment
    end = last + len(comment[0].removesuffix(b"\r"))
    return Edit(end, end, (f"\n{margin}{word} {test}:{body}",))


def missing_subnormals(nodes: list[Node], form: Format) -> Iterator[Slip]:
    """A decoder may give zero for them, or take their exponent field as it is and not as 1."""
    least = float_literal(2.0 ** (1 - form.bias - form.mantissa))
    fractions = masked(nodes, (1 << form.mantissa) - 1)
    for node in nodes:
        value = _value(node) if node.type in _GIVING else None
        zeros = [(leaf, _zero(leaf)) for leaf in _results(value)] if value else []
        if value and all(zero for _, zero in zeros):
            for name in declared_before(fractions, node):
                size = f"Float32({name}) * {least}"
                sizes = {leaf: f"-{size}" if "-" in (z or "") else size for leaf, z in zeros}
                yield Slip(value, _with(value, sizes))
    for node in nodes:
        if node.type == "identifier" and _is_summand(node):
            yield Slip(node, f"max({text(node)}, 1)")


def missing_parts(nodes: list[Node], form: Format, *, encodes: bool) -> Iterator[Slip]:
    """A significand may lack its leading bit or keep it, and an encoder's result lack its sign."""
    lead = 1 << (23 if encodes else form.mantissa)
    fractions = masked(nodes, lead - 1)
    for node in nodes:
        is_read = node.type == "identifier" and is_reference(node) and not _is_assigned(node)
        if is_read and text(node) in declared_before(fractions, node):
            yield Slip(node, _joined(node, "|", f"0x{lead:X}"))
            yield Slip(node, _joined(node, "&", f"0x{lead - 1:X}"))
    if encodes and form.signed:
        yield from _missing_signs(nodes, masked(nodes, form.sign_bit))


def missing_biases(nodes: list[Node], form: Format) -> Iterator[Slip]:
    """A power of two may be made from the exponent field as it is."""
    for node in nodes:
        is_shifted_by = field_text(parent(node), "operator") == "<<"
        if node.type == "identifier" and is_shifted_by and child(parent(node), "right") == node:
            for bias in dict.fromkeys((1, form.bias)):
                yield Slip(node, f"({text(node)} - {bias})")


def _missing_signs(nodes: list[Node], signs: list[Node]) -> Iterator[Slip]:
    for node in nodes:
        value = _value(node) if node.type == "return_statement" else None
        if value is None:
            continue
        if re.fullmatch(r"U?Int\d*", field_text(value, "function")) and arguments(value):
            value = arguments(value)[0][1]
        for name in declared_before(signs, node):
            if name not in map(text, walk(value)):
                yield Slip(value, name if number_in(value) == 0 else f"{name} | {_operand(value)}")


def _is_assigned(name: Node) -> bool:
    holder = parent(name)
    return holder.type.endswith("assignment") and child(holder, "left") == name


def _joined(name: Node, sign: str, number: str) -> str:
    new = f"{text(name)} {sign} {number}"
    return new if demand(name) <= LEVELS[sign] else f"({new})"


def _operand(value: Node) -> str:
    return f"({text(value)})" if value.type in COMPOSITE else text(value)


def _is_summand(name: Node) -> bool:
    holder = parent(name)
    if holder.type == "arguments" and len(arguments(parent(holder))) == 1:
        holder = parent(parent(holder))
    is_sum = holder.type == "binary_operator" and field_text(holder, "operator") in ("+", "-")
    return is_sum or (field_text(holder, "operator") == "<<" and child(holder, "right") == name)


def _value(statement: Node) -> Node | None:
    if statement.type == "return_statement":
        return next(iter(parts(statement)), None)
    return statement.child_by_field_name("right")


def _results(value: Node) -> list[Node]:
    if (inner := unwrap(value)).type == "conditional_expression":
        return [*_results(child(inner, "then")), *_results(child(inner, "otherwise"))]
    return [value]


def _zero(value: Node) -> str | None:
    found = re.fullmatch(r"-?(?:0(?:\.0*)?|Float32\(-?0(?:\.0*)?\))", text(value))
    return found[0] if found else None


def _with(code: Node, changes: dict[Node, str]) -> str:
    """Return the text of some code with other text for some of its parts."""
    edits = [
        Edit(node.start_byte - code.start_byte, node.end_byte - code.start_byte, (new,))
        for node, new in changes.items()
    ]
    return render(code.text or b"", edits).decode(errors="surrogateescape")
