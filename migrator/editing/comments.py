"""Keep the comments of code that is rewritten, above the code that takes its place."""

import re
from collections.abc import Collection
from functools import cache

from tree_sitter import Node

from migrator.catalog.tables import table
from migrator.editing.edit_set import EditSet
from migrator.mojo.names.modules import Module
from migrator.mojo.syntax.edits import (
    Edit,
    Span,
    alone_on_its_lines,
    indentation,
    insert,
    line_end,
    line_start,
    render,
)
from migrator.mojo.syntax.nodes import code_only, line, parent, text

_HOLD_STATEMENTS = ("block", "module")
_NUMBER_OR_WORD = re.compile(r"\d[\w.]*|([^\W\d_]+)")
_BANNER = re.compile(r"([=*#~_─━═-])\1{3}")


def comments_between(module: Module, start: int, end: int) -> list[Node]:
    """Return the comments that begin in a range of bytes."""
    found = []
    while (start := module.source.find(b"#", start, end)) >= 0:
        node = module.root.descendant_for_byte_range(start, start + 1)
        if node and node.type == "comment" and node.start_byte == start:
            found.append(node)
        start = max(start + 1, node.end_byte if node and node.type == "comment" else 0)
    return found


def comments_above(module: Module, declaration: Node) -> list[Node]:
    """Return the comment lines that touch a declaration from above."""
    source, found = module.source, []
    start = line_start(source, declaration.start_byte)
    while start > 0:
        above = line_start(source, start - 1)
        comments = comments_between(module, above, start)
        if not comments or not alone_on_its_lines(source, comments[0]):
            break
        found.append(comments[0])
        start = above
    return found[::-1]


def worth_keeping(
    module: Module, comments: list[Node], code: bytes, changed: Collection[str] = ()
) -> list[str]:
    """Return the text of those comments that do more than explain the steps of `code`.

    A comment explains steps if each of its words is the field's, or is in that code. Adjacent lines
    are one comment, less its sentences about the results for a cause that is `changed`.
    """
    known = _step_words() | _words(code_only(code).decode(errors="replace"))
    passages: list[list[Node]] = []
    for comment in comments:
        follows = passages and line(passages[-1][-1]) == line(comment) - 1
        if follows and alone_on_its_lines(module.source, comment):
            passages[-1].append(comment)
        else:
            passages.append([comment])

    topics = [table("templates")["prose"][cause] for cause in changed]
    kept = []
    for passage in passages:
        lines = [text(comment).rstrip() for comment in passage]
        if _words(" ".join(lines)).isdisjoint(_tags()):
            current = (rows for rows in _sentences(lines) if not _speaks_of(topics, rows))
            lines = [row for rows in current for row in rows]
        said = _words(" ".join(lines))
        is_heading = any(map(_BANNER.search, lines)) and said.isdisjoint(_tags())
        if not said <= known and not (is_heading and len(said) <= 4):
            kept += lines
    return kept


def _sentences(lines: list[str]) -> list[list[str]]:
    """Divide comment lines wherever a sentence ends with its line."""
    found: list[list[str]] = []
    for row in lines:
        is_new = not found or found[-1][-1].endswith((".", "!", "?"))
        if is_new or (row.lstrip("# ")[:2].istitle() and not found[-1][-1].endswith(",")):
            found.append([])
        found[-1].append(row)
    return found


def _speaks_of(topics: list[str], lines: list[str]) -> bool:
    return any(re.search(topic, " ".join(lines), re.IGNORECASE) for topic in topics)


def names_another_result(module: Module, value: Node, cause: str) -> Edit | None:
    """Return the removal of a remark like `# Zero`, behind a value that becomes a special one."""
    end_of_line = line_end(module.source, value.end_byte)
    for comment in comments_between(module, value.end_byte, end_of_line):
        prose, said = table("templates")["prose"], [text(comment)]
        is_other = _speaks_of([prose["result"]], said) and not _speaks_of([prose[cause]], said)
        if is_other and not worth_keeping(module, [comment], value.text or b""):
            start = len(module.source[: comment.start_byte].rstrip())
            end = len(module.source[: comment.end_byte].rstrip())
            return Edit(start, end, sees_to_comments=True)
    return None


def heads_nothing(source: bytes, comments: list[str], end: int) -> bool:
    """Return whether comments are a framed heading, and another follows what goes up to `end`."""
    following = source[end:].lstrip().partition(b"\n")[0].decode(errors="replace")
    is_last = not following or (following.startswith("#") and _BANNER.search(following))
    is_framed = comments[1:] and _BANNER.search(comments[0]) and _BANNER.search(comments[-1])
    return bool(is_last and is_framed) and _words(" ".join(comments)).isdisjoint(_tags())


def comments_of(module: Module, declaration: Node) -> list[Node]:
    """Return the comments just above a declaration, and those on its own lines."""
    end = line_end(module.source, declaration.end_byte - 1)
    inside = comments_between(module, declaration.start_byte, end)
    return [*comments_above(module, declaration), *inside]


def _words(prose: str) -> set[str]:
    found = {match[1].lower() for match in _NUMBER_OR_WORD.finditer(prose) if match[1]}
    return {word.removesuffix("s") for word in found if len(word) > 1}


@cache
def _step_words() -> set[str]:
    return _words(table("templates")["comments"]["steps"])


@cache
def _tags() -> set[str]:
    return _words(table("templates")["comments"]["tags"])


def rescued(module: Module, edits: list[Edit], margin: str = "") -> list[Edit]:
    """Return insertions for the comments that these edits drop, in code that loses this margin."""
    lost: dict[int, list[str]] = {}
    seen: set[Node] = set()
    for edit in edits:
        comments = [comment for comment in _dropped(module, edit) if comment not in seen]
        seen.update(comments)
        if not comments:
            continue
        around = module.root.descendant_for_byte_range(edit.start, edit.end) or module.root
        if around.type in _HOLD_STATEMENTS or _has_body(around):
            kept = worth_keeping(module, comments, module.source[edit.start : edit.end])
            lost.setdefault(_line_at(module, edit.start), []).extend(kept)
        else:  # Within one statement, what a comment speaks of is still there.
            for comment in comments:
                start = _statement(module.source, parent(comment)).start_byte
                lost.setdefault(start, []).append(text(comment).rstrip())
    return [above(module, start, lines, margin) for start, lines in lost.items() if lines]


def above(module: Module, offset: int, comments: list[str], margin: str = "") -> Edit:
    """Return an insertion of comment lines before the line or statement at an offset."""
    start = _line_at(module, offset)
    indent = module.source[line_start(module.source, start) : start].decode().removeprefix(margin)
    return insert(start, "".join(f"{comment}\n{indent}" for comment in comments))


def _line_at(module: Module, offset: int) -> int:
    """Return the start of the comment line, or of the statement, that an offset lies in."""
    node = module.root.descendant_for_byte_range(offset, offset + 1) or module.root
    if node.type == "comment" and alone_on_its_lines(module.source, node):
        return node.start_byte
    return _statement(module.source, node).start_byte


def moved_text(edits: EditSet, module: Module, code: Node) -> str:
    """A statement or expression with its edits applied, and without its margin."""
    source = module.source
    rest = source[code.end_byte : line_end(source, code.end_byte)].rstrip()
    ends_in_comment = parent(code).type == "block" and rest.lstrip().startswith(b"#")
    part = Span(code.start_byte, code.end_byte + len(rest) * ends_in_comment)
    own = [each for each in edits.edits_of(module) if part.start <= each.start < part.end]
    new = render(source, own + rescued(module, own), part).replace(b"\r\n", b"\n")
    return new.decode(errors="surrogateescape").replace("\n" + indentation(source, code), "\n")


def _dropped(module: Module, edit: Edit) -> list[Node]:
    """Return the comments that an edit neither quotes nor writes again."""
    if edit.sees_to_comments:
        return []
    quoted = [piece for piece in edit.pieces if isinstance(piece, Span)]
    written = "".join(piece for piece in edit.pieces if isinstance(piece, str))
    return [
        comment
        for comment in comments_between(module, edit.start, edit.end)
        if not any(part.start <= comment.start_byte < part.end for part in quoted)
        and text(comment).rstrip() not in written
    ]


def _has_body(node: Node) -> bool:
    return node.child_by_field_name("body") is not None


def _statement(source: bytes, node: Node) -> Node:
    """The nearest statement or clause, at or around a node, that starts a line."""
    while node.parent is not None and (
        not (node.parent.type in _HOLD_STATEMENTS or _has_body(node))
        or source[line_start(source, node.start_byte) : node.start_byte].strip()
    ):
        node = node.parent
    return node
