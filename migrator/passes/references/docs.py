"""Report docs, docstrings and comments that still teach a removed struct or module."""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence

from migrator.mojo.markers import PREFIX
from migrator.passes.references.history import is_history
from migrator.passes.references.paths.files import MOJO
from migrator.records import Finding, position

_DOCS = (".md", ".mdx", ".markdown", ".rst")
_LEXEME = re.compile(
    rb'#[^\n]*|"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*+(?:"""|\Z)'
    rb"|'''.*?(?:'''|\Z)"
    rb"""|"[^"\\\n]*(?:\\.[^"\\\n]*)*+"?|'[^'\\\n]*(?:\\.[^'\\\n]*)*+'?""",
    re.S,
)
_USE = re.compile(rb"\((?!s\))|\.(?!(?:mojo|md|py|rst|txt|html)\b)[A-Za-z_]")
_IMPORT = re.compile(rb"\bimport[ \t]+(?:\([\w\s,]*|(?:\w+(?: as \w+)?,[ \t]*)*)\Z")
_DOTTED = re.compile(rb"[\w.]*")
_REACH = 200


def _finders(needles: Collection[bytes]) -> list[tuple[bytes, re.Pattern[bytes]]]:
    """One pattern for each digit, since names of formats share their few digits.

    A pattern that opens with a literal is many times quicker than an alternation, and this way a
    file is scanned about three times however many names there are.
    """
    groups: dict[bytes, list[bytes]] = {}
    for needle in sorted(needles):
        digits = [i for i in range(len(needle)) if needle[i : i + 1].isdigit()]
        at = min(digits, key=lambda i: b"86475329".find(needle[i]) % 9, default=0) + 1
        head, tail = re.escape(needle[:at]), re.escape(needle[at:])
        groups.setdefault(needle[at - 1 : at], []).append(rb"(?<=\b%s)%s\b" % (head, tail))
    return [
        (mark, re.compile(b"%s(?:%s)" % (re.escape(mark), b"|".join(branches))))
        for mark, branches in groups.items()
    ]


def _dotted_before(source: bytes, end: int) -> bytes:
    match = _DOTTED.match(source[max(0, end - _REACH) : end][::-1])
    return match[0][::-1] if match else b""


def _taught(
    source: bytes, end: int, names: Collection[bytes], modules: Collection[bytes]
) -> bytes | None:
    """The removed name or module that ends at an offset, if it is written as code."""
    written = _dotted_before(source, end)
    start = end - len(written)
    if source.endswith(b"/", 0, start):
        return None
    before = source[max(0, start - _REACH) : start]
    if written in names:
        is_code = _USE.match(source, end) or (b"import" in before and _IMPORT.search(before))
        return written if is_code else None
    dotted = written.lstrip(b".")
    is_import = before.endswith(b"from ") and source.startswith(b" import", end)
    if b"." not in dotted and not is_import:
        return None
    is_removed = any(
        (b"." + module).endswith(b"." + dotted)
        or (b"." in module and dotted.endswith(b"." + module))
        for module in modules
    )
    return written if is_removed and not source.startswith(b".mojo", end) else None


def _in_prose(source: bytes, hits: list[tuple[int, bytes]]) -> Iterator[tuple[int, bytes]]:
    """The hits that lie in a Mojo file's comments and docstrings."""
    starts = [start for start, _ in hits]
    for match in _LEXEME.finditer(source):
        if match.start() > starts[-1]:
            return
        if source.startswith((b"#", b'"""', b"'''"), match.start()):
            first = bisect_right(starts, match.start())
            # The markers of generated helpers name their targets on purpose.
            if not source.startswith(PREFIX, match.start()):
                yield from hits[first : bisect_right(starts, match.end() - 1)]


def stale_docs(
    paths: Sequence[str],
    read: Callable[[str], bytes],
    names: Collection[str],
    modules: Collection[str],
) -> list[Finding]:
    """One note for each file that shows removed code. `read` gives the text after the migration."""
    structs = {name.encode() for name in names if name}
    dotted = {module.encode() for module in modules if module}
    finders = _finders((structs | {module.rpartition(b".")[2] for module in dotted}) - {b""})
    findings = []
    for path in sorted(paths) if finders else ():
        if not path.lower().endswith(_DOCS + MOJO):
            continue
        source = read(path)
        ends = {
            m.end() for mark, finder in finders if mark in source for m in finder.finditer(source)
        }
        hits = [
            (end - len(written), written)
            for end in sorted(ends)
            if (written := _taught(source, end, structs, dotted))
            and not is_history(path, source, end - 1)
        ]
        if hits and path.endswith(MOJO):
            hits = list(_in_prose(source, hits))
        if not hits:
            continue
        start, written = hits[0]
        more = len({source.rfind(b"\n", 0, offset) for offset, _ in hits}) - 1
        others = f" ({more} more line{'s' * (more > 1)} in this file)" if more else ""
        message = (
            f"This still shows `{written.decode()}`, which the migration removes{others}. "
            "Update it to the new aliases and helpers."
        )
        findings.append(Finding(path, *position(source, start), "stale-doc", "note", message))
    return findings
