"""Say which comments a plan takes out of the project."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from migrator.editing.comments import comments_between
from migrator.editing.line_diff import diff_lines
from migrator.mojo.markers import PREFIX
from migrator.mojo.names.modules import Module
from migrator.mojo.syntax.nodes import line, words
from migrator.passes.model import Decision
from migrator.project.tree import SUFFIXES
from migrator.records import Change, Finding

_NEARBY = 200
"""Bytes on each side of a comment, by which two with the same text are told apart."""


class _Comment(NamedTuple):
    path: str
    line: int
    text: bytes
    nearby: frozenset[bytes]

    @property
    def key(self) -> tuple[str, bytes]:
        """What stays the same when it moves. Code moves only within its folder."""
        return self.path.rpartition("/")[0], self.text


def lost_comments(changes: list[Change], decisions: list[Decision]) -> Iterator[Finding]:
    """Yield a note for each file with comments that stand nowhere afterwards."""
    removed: dict[tuple[str, bytes], list[_Comment]] = defaultdict(list)
    added: list[_Comment] = []
    for change in changes:
        old, new = change.before or b"", change.after or b""
        if not change.path.endswith(SUFFIXES):
            continue
        edits = diff_lines(old.split(b"\n"), new.split(b"\n"))
        for comment in _comments(change.path, old, [edit[:2] for edit in edits]):
            removed[comment.key].append(comment)
        added += _comments(change.path, new, [edit[2:] for edit in edits])

    for moved in added:
        if origins := removed[moved.key]:
            origins.remove(max(origins, key=lambda old: len(old.nearby & moved.nearby)))

    lines: dict[str, list[int]] = defaultdict(list)
    unmatched = sorted(old for origins in removed.values() for old in origins)
    reworded = _reworded_lines(decisions) if unmatched else set()
    for comment in unmatched:
        if (comment.path, comment.line) not in reworded:
            lines[comment.path].append(comment.line)
    for path, numbers in lines.items():
        listed = ", ".join(map(str, numbers))
        message = f"the comments at lines {listed} go with their code"
        if len(numbers) == 1:
            message = f"the comment at line {listed} goes with its code"
        yield Finding(path, numbers[0], 1, "dropped-comment", "note", message)


def _reworded_lines(decisions: list[Decision]) -> set[tuple[str, int]]:
    from migrator.passes.conversions.rewording import rewordings

    return {
        (module.path, module.source.count(b"\n", 0, edit.start) + 1)
        for module, edits in rewordings(decisions).items()
        for edit in edits
    }


def _comments(path: str, source: bytes, ranges: list[tuple[int, int]]) -> list[_Comment]:
    """Return the comments on some ranges of lines, which count from 0. Our markers are left out."""
    numbers = {number for start, end in ranges for number in range(start, end)}
    lines = source.split(b"\n")
    if not any(b"#" in lines[number] for number in numbers):
        return []
    found = []
    for node in comments_between(Module(path, source, is_rewritten=True), 0, len(source)):
        text = (node.text or b"").rstrip()
        if line(node) - 1 in numbers and not text.startswith(PREFIX + b" v"):
            around = source[max(node.start_byte - _NEARBY, 0) : node.end_byte + _NEARBY]
            found.append(_Comment(path, line(node), text, frozenset(words(around))))
    return found
