"""Recognise changelogs and release notes, which describe the past and must stay as they are."""

import re
from collections.abc import Iterator
from functools import lru_cache

from migrator.passes.references.paths.files import MOJO

_SURE = r"change[-_ ]?logs?|release[-_ ]?notes?|what.?s[-_ ]?new"
_FILE = re.compile(rf"{_SURE}|^(?:changes|history|news|releases?|relnotes)(?![a-z])", re.I)
_PROSE = re.compile(r"[^.]*|.*\.(?:md|mdx|markdown|rst|txt|adoc|\d+)", re.I)
_FOLDER = re.compile(
    rf"\.?(?:{_SURE}|changes|changesets?|history|news|newsfragments|releases|relnotes)(?:\.d)?",
    re.I,
)
_TITLE = re.compile(rf"[\W\d_]*(?:{_SURE}|(?:version|release) history)\b.*".encode(), re.I)
_FENCE = re.compile(rb"\s*(`{3,}(?!.*`)|~{3,})")
_HASHES = re.compile(rb" {0,3}(#{1,6})[ \t]+(.*)")
_UNDERLINE = re.compile(rb"(=+|-+)\s*")


def is_history(path: str, source: bytes, offset: int) -> bool:
    """Tell whether a place lies in a changelog, or under such a heading in another page."""
    *folders, name = path.split("/")
    if name.endswith(MOJO):
        return False
    if any(map(_FOLDER.fullmatch, folders)):
        return True
    if not _PROSE.fullmatch(name):
        return False
    if _FILE.search(name):
        return True
    return any(start <= offset < end for start, end in _history_sections(source))


@lru_cache(maxsize=1)
def _history_sections(page: bytes) -> list[tuple[int, int]]:
    """Find the byte ranges of such sections. Each ends at the next heading that is no deeper."""
    sections = []
    start, depth = None, 0
    for offset, level, title in _headings(page):
        if start is not None and level <= depth:
            sections.append((start, offset))
            start = None
        if start is None and _TITLE.fullmatch(title):
            start, depth = offset, level
    if start is not None:
        sections.append((start, len(page)))
    return sections


def _headings(page: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Yield the offset, level and title of each heading. A comment in a code block is none."""
    offset, fence, previous = 0, b"", b""
    for line in page.splitlines(keepends=True):
        text = b""
        if fence:
            if line.strip().startswith(fence):
                fence = b""
        elif opening := _FENCE.match(line):
            fence = opening[1]
        elif heading := _HASHES.match(line):
            yield offset, len(heading[1]), heading[2].strip()
        elif previous.strip() and _UNDERLINE.fullmatch(line):
            yield offset - len(previous), 1 if line.startswith(b"=") else 2, previous.strip()
        else:
            text = line
        offset, previous = offset + len(line), text
