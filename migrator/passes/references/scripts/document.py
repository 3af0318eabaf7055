"""Read YAML and TOML into one small tree whose every byte knows its place in the file."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Literal

from migrator.passes.references.paths.edits import Edit, apply, covered, drop_commas, whole_lines

if TYPE_CHECKING:
    from tree_sitter import Language, Node

Style = Literal["plain", "single", "double", "literal", "folded", "raw", "basic", "opaque"]

# The YAML scanner keeps its stack of indents in a fixed buffer, which deep nesting overruns.
_TOO_DEEP = re.compile(rb"\n[ ?:-]{120}")
_FOLD = rb"[ \t]*\r?\n\s*"
_ESCAPE = rb"\\[ \t]*\r?\n\s*|\\."
_SPECIAL = {
    "plain": _FOLD,
    "single": b"''|" + _FOLD,
    "double": _ESCAPE + b"|" + _FOLD,
    "basic": _ESCAPE + rb"|\r\n",
    "raw": rb"\r\n",
}
_ESCAPES = {b"\\n": b"\n", b"\\t": b"\t", b'\\"': b'"', b"\\\\": b"\\", b"\\/": b"/", b"''": b"'"}


@dataclass(frozen=True)
class Scalar:
    """A string's contents, without its quotes or its block header."""

    start: int
    end: int
    style: Style


@dataclass(frozen=True)
class Entry:
    """A pair, a TOML table or, with an empty key, an item of a list."""

    start: int
    end: int
    key: tuple[str, ...]
    value: Value


@dataclass(frozen=True)
class Group:
    """A mapping or a list; `flow` if commas separate its entries.

    Entries are built on demand, because most of a workflow is never looked at.
    """

    start: int
    end: int
    build: Callable[[], Iterable[Entry]]
    is_list: bool
    flow: bool

    @cached_property
    def entries(self) -> tuple[Entry, ...]:
        return tuple(self.build())

    def get(self, *keys: str) -> Value | None:
        return next((e.value for e in self.entries if e.key and e.key[-1] in keys), None)


Value = Scalar | Group


@dataclass(frozen=True)
class Text:
    """A scalar's value, with the offset in the file of each byte and of the end."""

    data: bytes
    offsets: tuple[int, ...]

    def span(self, start: int, end: int) -> tuple[int, int]:
        return self.offsets[start], self.offsets[end]

    def without(self, edits: Sequence[Edit]) -> bytes:
        pairs = zip(self.data, self.offsets, strict=False)
        return bytes(byte for byte, offset in pairs if not covered(edits, offset))


@cache
def _language(name: str) -> Language:
    from tree_sitter import Language

    return Language(import_module(f"tree_sitter_{name}").language())


def parse(language: str, source: bytes) -> Node | None:
    """The root of a syntax tree without errors."""
    from tree_sitter import Parser

    root = Parser(_language(language)).parse(source).root_node
    return None if root.has_error else root


def children(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def raw(source: bytes, value: Value | Entry | None) -> str:
    """A value as it is written, which is enough for keys, names and folders."""
    return source[value.start : value.end].decode(errors="replace") if value else ""


def scalars(value: Value | None) -> Iterator[Scalar]:
    if isinstance(value, Scalar):
        yield value
    elif value:
        for entry in value.entries:
            yield from scalars(entry.value)


def _meaning(style: Style, written: bytes, indented: bool) -> bytes:
    if written.startswith((b"\\", b"''")):
        # A rare escape stands for one unknown character, so that no path is read into it.
        return b"" if b"\n" in written else _ESCAPES.get(written, b"$")
    if style in ("literal", "raw", "basic") or indented or written.count(b"\n") > 1:
        return b"\n"
    return b" "


def decode(source: bytes, scalar: Scalar) -> Text:
    """A scalar's value. Blank lines may collapse, since no pattern or command depends on them."""
    special = _SPECIAL.get(scalar.style, _FOLD)
    margin = scalar.start - source.rfind(b"\n", 0, scalar.start) - 1
    if scalar.style in ("literal", "folded"):
        special = rb"(?:\r?\n {0,%d})+" % margin
    data, at, was_indented = bytearray(), scalar.start, False
    offsets: list[int] = []
    for match in re.compile(special).finditer(source, scalar.start, scalar.end):
        is_indented = scalar.style == "folded" and source.startswith((b" ", b"\t"), match.end())
        meaning = _meaning(scalar.style, match[0], was_indented or is_indented)
        data += source[at : match.start()] + meaning
        offsets += range(at, match.start() + len(meaning))
        at, was_indented = match.end(), is_indented
    data += source[at : scalar.end]
    return Text(bytes(data), (*offsets, *range(at, scalar.end + 1)))


def _yaml_entry(source: bytes, node: Node, is_list: bool) -> Entry:
    start, end = node.start_byte, node.end_byte
    key: tuple[str, ...] = ()
    inner: Node | None = node
    if node.type == "block_sequence_item":
        inner, end = next(iter(children(node)), None), start + 1
    elif not is_list:
        name = node.child_by_field_name("key") or node
        key = (source[name.start_byte : name.end_byte].decode(errors="replace").strip("'\""),)
        inner, end = node.child_by_field_name("value"), min(end, name.end_byte + 1)
    if inner is None:
        return Entry(start, end, key, Scalar(end, end, "opaque"))
    value = _yaml_value(source, inner)
    # A block's node runs on over the comments that follow it, which belong to the next entry.
    end = value.end if inner.type == "block_node" else inner.end_byte
    return Entry(start, end, key, value)


def _yaml_value(source: bytes, node: Node) -> Value:
    if node.type in ("block_node", "flow_node"):
        parts = children(node)
        if parts[0].type == "tag":
            return Scalar(node.start_byte, node.end_byte, "opaque")
        node = parts[-1]
    kind, start, end = node.type, node.start_byte, node.end_byte
    if kind == "plain_scalar":
        return Scalar(start, end, "plain")
    if kind.endswith("quote_scalar"):
        return Scalar(start + 1, end - 1, "single" if kind.startswith("single") else "double")
    if kind == "block_scalar":
        body = source[start:end].partition(b"\n")[2].lstrip()
        first = end - len(body)
        style: Style = "literal" if source.startswith(b"|", start) else "folded"
        return Scalar(first, first + len(body.rstrip()), style)
    if kind.endswith(("_mapping", "_sequence")):
        is_list, flow = kind.endswith("_sequence"), kind.startswith("flow")
        items = children(node)
        end = end if flow else _yaml_entry(source, items[-1], is_list).end
        return Group(
            start, end, lambda: (_yaml_entry(source, i, is_list) for i in items), is_list, flow
        )
    return Scalar(start, end, "opaque")


def read_yaml(source: bytes) -> Group | None:
    """The list of a file's documents; None if it is not YAML."""
    root = None if _TOO_DEEP.search(b"\n" + source) else parse("yaml", source)
    if root is None:
        return None
    nodes = [n for document in children(root) for n in children(document) if "node" in n.type]
    return Group(0, len(source), lambda: (_yaml_entry(source, n, True) for n in nodes), True, False)


def _toml_key(source: bytes, node: Node) -> tuple[str, ...]:
    if node.type == "dotted_key":
        return tuple(part for child in children(node) for part in _toml_key(source, child))
    return (source[node.start_byte : node.end_byte].decode().strip("'\""),)


def _toml_entry(source: bytes, node: Node) -> Entry:
    start = node.start_byte
    if node.type == "pair":
        key, value = children(node)
        return Entry(start, value.end_byte, _toml_key(source, key), _toml_value(source, value))
    if node.type in ("table", "table_array_element"):
        key, *pairs = children(node)
        entries = tuple(_toml_entry(source, pair) for pair in pairs)
        end = entries[-1].end if entries else source.index(b"]", key.end_byte) + 1
        return Entry(
            start, end, _toml_key(source, key), Group(start, end, lambda: entries, False, False)
        )
    return Entry(start, node.end_byte, (), _toml_value(source, node))


def _toml_value(source: bytes, node: Node) -> Value:
    kind, start, end = node.type, node.start_byte, node.end_byte
    if kind == "string":
        quotes = 3 if source.startswith((b'"""', b"'''"), start) else 1
        style: Style = "basic" if source.startswith(b'"', start) else "raw"
        return Scalar(start + quotes, end - quotes, style)
    if kind in ("array", "inline_table", "document"):
        entries = tuple(_toml_entry(source, child) for child in children(node))
        return Group(start, end, lambda: entries, kind == "array", kind != "document")
    return Scalar(start, end, "opaque")


def read_toml(source: bytes) -> Group | None:
    """A file's tables and top-level pairs; None if it is not TOML."""
    import tomli

    try:
        tomli.loads(source.decode("utf-8-sig"))
        root = parse("toml", source)
        value = _toml_value(source, root) if root else None
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, Group) else None


def drop_entries(source: bytes, group: Group, dropped: Collection[int]) -> list[Edit]:
    if group.flow:
        return drop_commas(source, group.entries, dropped)
    gone = [group.entries[i] for i in dropped]
    return [whole_lines(source, e.start, e.end) or Edit(e.start, e.end) for e in gone]


def _words(data: bytes) -> list[list[bytes]]:
    return [words for line in data.splitlines() if (words := line.split())]


def _agrees(source: bytes, old: Value, result: bytes, new: Value, edits: Sequence[Edit]) -> bool:
    """Whether a value lost just what the edits delete, white space within lines aside."""
    inside = [edit for edit in edits if edit.start < old.end and old.start < edit.end]
    if not inside and source[old.start : old.end] == result[new.start : new.end]:
        return True
    if isinstance(old, Scalar):
        if not isinstance(new, Scalar) or new.style != old.style:
            return False
        return _words(decode(source, old).without(inside)) == _words(decode(result, new).data)
    kept = [entry for entry in old.entries if not covered(inside, entry.start)]
    if isinstance(new, Scalar):
        return not kept and new.start == new.end
    return (
        old.is_list == new.is_list
        and [entry.key for entry in kept] == [entry.key for entry in new.entries]
        and all(
            _agrees(source, a.value, result, b.value, inside)
            for a, b in zip(kept, new.entries, strict=True)
        )
    )


def checked(
    source: bytes, root: Group, edits: Sequence[Edit], read: Callable[[bytes], Group | None]
) -> tuple[Edit, ...]:
    """The edits if the result parses to the old tree less what they delete, and otherwise none."""
    if not edits:
        return ()
    result = apply(source, edits)
    tree = read(result)
    same = tree is not None and _agrees(source, root, result, tree, edits)
    return tuple(edits) if same else ()
