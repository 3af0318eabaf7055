"""Lay out afresh the statements that a run changed, where their file keeps to the usual width."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import replace

from tree_sitter import Node

from migrator.editing.line_diff import diff_lines
from migrator.editing.wrapping import COMMA, DOT, WIDTH, Token, wrapped
from migrator.mojo.markers import is_generated
from migrator.mojo.names.modules import Module
from migrator.mojo.syntax.edits import Edit, line_start, render
from migrator.mojo.syntax.nodes import is_docstring, parent, parts

_LEVELS = ["**", "* / // % @", "+ -", "<< >>", "&", "^", "|"]
_OPERATORS = {each: level for level, signs in enumerate(_LEVELS, 2) for each in signs.split()}
_CONDITIONAL = 16
_PRIORITIES = {"comparison": 10, "boolean_operator": 14, "conditional_expression": _CONDITIONAL}
_PRIORITIES |= {"for_clause": 20, "if_clause": 20}
_UNTIDY = re.compile(
    rb"\n|  |\t|[(\[{] |[, ][)\]}]| [,.]|[^\w\])]\(|^(?:from|(?:return|if|elif|while)\()"
)
"""What may be laid out otherwise even in a statement that fits on its line."""
_STRINGS = ("string", "template_string")
_DISPLAYS = ("list", "tuple", "braces", "import_from_statement")


def laid_out(old: bytes, new: Module) -> bytes:
    """The file's new text. `old` is empty for a file that is new."""
    before, after = old.splitlines(), new.source.splitlines()
    rows, is_ours = set[int](), is_generated(new.path)
    for edit in diff_lines(before, after):
        if is_ours or all(
            len(e.decode(errors="replace")) <= WIDTH for e in before[edit.old_start : edit.old_end]
        ):
            rows.update(range(edit.new_start, edit.new_end))
    if not rows or new.problem:
        return new.source
    headers = _headers(parts(new.root), sorted(rows))
    edits = (_relaid(new.source, each, rows, is_ours) for each in headers)
    return render(new.source, filter(None, edits))


def _headers(statements: list[Node], rows: list[int]) -> Iterator[list[Node]]:
    """The parts of each simple statement, and of each header, that touches these rows."""
    for each in statements:
        own = rows[bisect_left(rows, each.start_point[0]) : bisect_right(rows, each.end_point[0])]
        if not own or not each.child_count or is_docstring(each) or each.type == "decorator":
            continue
        head = [e for e in each.children if e.type != "decorator"]
        body = each.child_by_field_name("body")
        if body is not None:
            head = head[: max(at for at, e in enumerate(head) if e.type == ":") + 1]
            clauses = [e for e in parts(each) if e.child_by_field_name("body")]
            yield from _headers([*parts(body), *clauses], own)
        if bisect_left(own, head[0].start_point[0]) < bisect_right(own, head[-1].end_point[0]):
            yield head


def _relaid(source: bytes, head: list[Node], rows: set[int], is_ours: bool) -> Edit | None:
    start, end, statement = head[0].start_byte, head[-1].end_byte, parent(head[0])
    margin, rest = (
        source[line_start(source, start) : start],
        source[end:].partition(b"\n")[0].strip(),
    )
    if margin.strip(b" ") or rest[:1] not in (b"", b"#") or b"\\\n" in source[start:end]:
        return None
    written = source[start - len(margin) : end]
    if not (is_ours or rest or len(written) > WIDTH or _UNTIDY.search(written.lstrip())):
        return None
    tokens = [each for node in head for each in _tokens(source, node, statement)]
    if any("\n" in each.text or each.text.startswith("#") for each in tokens):
        return None
    if is_ours:  # The formatter breaks a conditional anywhere else first, which reads badly.
        tokens = [replace(e, priority=0) if e.priority == _CONDITIONAL else e for e in tokens]
    is_new = rows.issuperset(range(statement.start_point[0], statement.end_point[0] + 1))
    if statement.type == "import_from_statement" and is_new:
        listed = next(at for at, each in enumerate(tokens) if each.text == "import") + 1
        names = [
            replace(each, spaced=each.text != ",") for each in tokens[listed:] if not each.step
        ]
        names = names[: -1 if names[-1].text == "," else None]
        tokens[listed:] = [Token("", step=1, explodes=True), *names, Token("", step=-1)]
    is_remark = rest and b":" not in rest  # A pragma has to stay on its line.
    is_crowded = len(written) <= WIDTH < len(written) + len(rest) + 2 and b"\n" not in written
    if is_remark and is_crowded and not is_ours and not statement.child_by_field_name("body"):
        lines = [part.decode(errors="surrogateescape") for part in (rest, written.lstrip())]
        end = source.index(rest, end) + len(rest)
        return Edit(start, end, (f"\n{margin.decode()}".join(lines),))
    if rest:
        at = len(tokens) - (not tokens[-1].text)
        tokens.insert(at, Token(f" {rest.decode(errors='surrogateescape')}", spaced=True))
        end = source.index(rest, end) + len(rest)
    lines = wrapped(tokens, len(margin), is_definition=statement.type == "function_definition")
    old = source[line_start(source, start) : end].splitlines()
    if len(lines) > 2 * len(old) > 2 and max(map(len, old)) <= WIDTH:
        return None  # It is a table that its author laid out.
    return Edit(start, end, (f"\n{margin.decode()}".join(lines),))


def _tokens(source: bytes, node: Node, statement: Node) -> list[Token]:
    if _may_be_wrapped(node, statement):
        while node.type == "parenthesized_expression" and node.named_child_count == 1:
            if parts(node)[0].type in ("named_expression", "expression_list"):
                break
            node = parts(node)[0]
        first, *rest = _tokens(source, node, node)
        return [Token("", step=1), replace(first, spaced=True), *rest, Token("", step=-1)]
    if node.child_count and node.type not in _STRINGS:
        return [each for part in node.children for each in _tokens(source, part, statement)]
    return [_token(source, node)]


def _may_be_wrapped(node: Node, statement: Node) -> bool:
    if node.parent != statement or not node.is_named or node.type == "comment":
        return False
    fields = (statement.child_by_field_name(each) for each in ("right", "condition"))
    if statement.type == "if_statement" and statement.children[0].type == "comptime":
        return False
    is_value = statement.type.endswith(("_statement", "_clause", "_declaration", "assignment"))
    return statement.type == "return_statement" or (is_value and node in fields)


def _token(source: bytes, node: Node) -> Token:
    text, above = (node.text or b"").decode(errors="surrogateescape"), parent(node)
    earlier = source[max(node.start_byte - 200, 0) : node.start_byte]
    last = earlier.rstrip()[-1:]
    is_spaced = earlier[-1:].isspace() and last not in b"([{" and text not in (")", "]", "}", ",")
    is_spaced &= text != "." or above.type != "attribute"
    if not node.is_named and text in "([{":
        return Token(text, is_spaced, 1, explodes=above.type in _DISPLAYS)
    if not node.is_named and text in ")]}":
        is_single = above.type in ("tuple", "indices") and above.named_child_count == 1
        return Token(text, step=-1, is_kept_open=last == b"," and not is_single)
    return Token(text, is_spaced, priority=_priority(node, text, last))


def _priority(node: Node, text: str, last: bytes) -> int:
    above = parent(node)
    if node.is_named:
        is_continued = above.type == "concatenated_string" and node.prev_sibling is not None
        return 12 * is_continued
    if text in (",", "."):
        return COMMA if text == "," else DOT * (last in b")]\"'")
    if above.type == "binary_operator":
        return _OPERATORS[text]
    is_first = node.prev_sibling is None or node.prev_sibling.is_named
    return _PRIORITIES.get(above.type, 0) * (
        is_first and (text != "in" or above.type == "comparison")
    )
