"""Byte-range edits that nest: a replacement may quote source that is itself edited."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from migrator.mojo.syntax.nodes import is_docstring, parent, parts, unwrap

_KEYWORDS = b"not and or if elif else in while return".split()
_TOUCHES_KEYWORD = re.compile(b"|".join(rb"(?<=\b%s)[(\[-]" % word for word in _KEYWORDS))
"""As in `not(x)`, where what replaces the parentheses would run into the keyword."""


@dataclass(frozen=True)
class Span:
    start: int
    end: int


Piece = str | Span
"""New text, or a stretch of the original with the edits inside it applied."""


@dataclass(frozen=True)
class Edit:
    start: int
    end: int
    pieces: tuple[Piece, ...] = ()
    sees_to_comments: bool = False
    """Whether the comments that it drops are meant to go."""


def span(node: Node) -> Span:
    return Span(node.start_byte, node.end_byte)


def replace(node: Node, *pieces: Piece) -> Edit:
    return Edit(node.start_byte, node.end_byte, pieces)


def insert(offset: int, new: str) -> Edit:
    return Edit(offset, offset, (new,))


def newline_of(source: bytes) -> bytes:
    return b"\r\n" if source.count(b"\r\n") * 2 > source.count(b"\n") else b"\n"


def encode(new: str, newline: bytes) -> bytes:
    return new.encode("utf-8", "surrogateescape").replace(b"\n", newline)


def render(source: bytes, edits: Iterable[Edit], part: Span | None = None) -> bytes:
    """Apply edits to the source, or to a part of it.

    Of two edits on one range, the earlier is the outer. An edit inside another counts only where
    the outer one quotes it. Insertions go before whatever else starts at their offset.
    """
    ordered = sorted(edits, key=lambda edit: (edit.start, edit.start != edit.end, -edit.end))
    starts = [edit.start for edit in ordered]
    newline = newline_of(source)
    out: list[bytes] = []

    def emit(stretch: Span, first: int) -> None:
        at = stretch.start
        for number in range(max(first, bisect_left(starts, at)), len(ordered)):
            edit = ordered[number]
            if edit.start > stretch.end:
                break
            if edit.start < at or edit.end > stretch.end:
                continue
            out.append(source[at : edit.start])
            if at < edit.start < edit.end and _TOUCHES_KEYWORD.match(source, edit.start):
                out.append(b" ")
            for piece in edit.pieces:
                if isinstance(piece, str):
                    out.append(encode(piece, newline))
                else:
                    emit(piece, number + 1)
            at = edit.end
        out.append(source[at : stretch.end])

    emit(part or Span(0, len(source)), 0)
    return b"".join(out)


def line_start(source: bytes, offset: int) -> int:
    start = source.rfind(b"\n", 0, offset) + 1
    return 3 if start == 0 and offset >= 3 and source.startswith(b"\xef\xbb\xbf") else start


def offset_of_line(source: bytes, line: int) -> int:
    """Of its first character that is not blank."""
    *above, own = source.split(b"\n", line)[:line]
    return sum(len(each) + 1 for each in above) + len(own) - len(own.lstrip())


def line_end(source: bytes, offset: int) -> int:
    """The offset after the line's end."""
    return source.find(b"\n", offset) + 1 or len(source)


def indentation(source: bytes, node: Node) -> str:
    head = source[line_start(source, node.start_byte) : node.start_byte]
    return head[: len(head) - len(head.lstrip())].decode()


def indented_like(source: bytes, lines: list[str]) -> list[str]:
    """Lines that nest by four spaces, as this file would nest them."""
    found = re.search(rb"(?m)^(?:def|fn|struct) [^\n]*:[ \t\r]*\n([ \t]+)\S", source)
    unit = found[1].decode() if found else "    "
    return [re.sub(r"^(?:    )+", lambda m: unit * (len(m[0]) // 4), each) for each in lines]


def alone_on_its_lines(source: bytes, node: Node) -> bool:
    before = source[line_start(source, node.start_byte) : node.start_byte].strip()
    after = source[node.end_byte : line_end(source, node.end_byte)].strip()
    return not before and after[:1] in (b"", b"#")


def remove_statements(source: bytes, doomed: Sequence[Node]) -> list[Edit]:
    """Delete whole statements, leaving no empty block and no pile of blank lines."""
    gone = {node.id for node in doomed}
    edits: list[Edit] = []
    stretches: list[Span] = []
    for node in sorted(doomed, key=lambda each: each.start_byte):
        block = parent(node)
        siblings = parts(block)
        emptied = block.type == "block" and all(
            each.id in gone or is_docstring(each) for each in siblings
        )
        if not alone_on_its_lines(source, node) or (emptied and node == siblings[-1]):
            edits.append(
                replace(node, "pass") if block.type == "block" else _drop_inline(source, node)
            )
            continue
        start = line_start(source, node.start_byte)
        if node.type.endswith("_definition"):
            start = _above_comments(source, node, start)
        if stretches and not source[stretches[-1].end : start].strip():
            start = stretches.pop().start
        stretches.append(Span(start, line_end(source, node.end_byte)))
    return edits + [_with_blank_lines(source, stretch) for stretch in stretches]


def _drop_inline(source: bytes, node: Node) -> Edit:
    rest = source[node.end_byte : line_end(source, node.end_byte)]
    separator = len(rest) - len(rest.lstrip(b"; \t")) if rest.lstrip().startswith(b";") else 0
    return Edit(node.start_byte, node.end_byte + separator)


def _above_comments(source: bytes, node: Node, start: int) -> int:
    """Take in the comment lines that touch a declaration, unless they open the file."""
    top, above = start, node.prev_sibling
    while above is not None and above.type == "comment" and alone_on_its_lines(source, above):
        if line_end(source, above.end_byte) != top:
            break
        top, above = line_start(source, above.start_byte), above.prev_sibling
    return start if above is None else top


def _with_blank_lines(source: bytes, stretch: Span) -> Edit:
    """Of the blank lines before and after a deletion, keep the longer run."""
    start, end = stretch.start, stretch.end
    before = after = 0
    while start > 3 and not source[line_start(source, start - 1) : start].strip():
        start, before = line_start(source, start - 1), before + 1
    while end < len(source) and not source[end : line_end(source, end)].strip():
        end, after = line_end(source, end), after + 1
    if end == len(source) or start <= 3:
        return Edit(start, end)
    opens_block = source[stretch.start] in b" \t" and source[:start].rstrip().endswith(
        (b":", b'"""')
    )
    return Edit(stretch.start, end) if before >= after or opens_block else Edit(start, stretch.end)


def as_argument(node: Node) -> Span:
    """An expression without the parentheses that it needs no longer."""
    inner = unwrap(node)
    is_spare = b"#" not in (node.text or b"") and inner.type not in (
        "expression_list",
        "named_expression",
    )
    return span(inner if is_spare else node)


def enclosed(pieces: list[Piece], level: int, demanded: int) -> list[Piece]:
    return ["(", *pieces, ")"] if level < demanded else pieces
