"""Find the files that a shell script runs, and take those that go out of it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from migrator.passes.references.paths.edits import Edit, Mention, drop_separated, whole_lines
from migrator.passes.references.paths.files import MOJO, Files, Loss, is_glob, resolve
from migrator.passes.references.scripts.document import Text, children, parse

if TYPE_CHECKING:
    from tree_sitter import Node

_TEMPLATE = re.compile(rb"\$?\{\{[^{}\n]*\}\}")
_LAUNCHERS = {"pixi", "magic", "uv", "poetry", "pdm", "conda", "micromamba"}
_WRAPPERS = _LAUNCHERS | {"time", "timeout", "env", "sudo", "nice"}
_RUNNERS = _LAUNCHERS | {"just", "make", "task", "python", "python3", "bash", "sh", "pytest"}
_ELSEWHERE = ("-C", "--chdir", "--cwd", "--dir", "--project", "--manifest", "--work", "--justfile")
SUBCOMMANDS = {"run", "test", "format", "build", "debug", "doc", "package", "precompile"}
_TAKE_VALUES = {"-I", "-D", "-o", "-l", "-j", "-O", "--filter", "--line-length"}
_TAKES_LIST = re.compile(r"test|bench|lint|format|check")
_MOVES = ("cd", "pushd", "popd", "chdir", "set-location", "push-location", "pop-location")
_MAX_DEPTH = 200
NEGATIVE = re.compile(r"skip|exclu|ignor|omit|extra|fail|known|allow|disable|deselect", re.I)


@dataclass(frozen=True)
class Word:
    """An argument's place with its quotes, its value, and the blank-separated parts of that."""

    start: int
    end: int
    text: str
    parts: tuple[Mention, ...]


@dataclass(frozen=True)
class Use:
    """A command, loop or array, and the operands by which it names files.

    `shrinks` says that it takes any number of them, `vanishes` that it has no point without them,
    and `direct` that they surely are paths from the folder that they were resolved against.
    """

    words: tuple[Word, ...]
    operands: dict[int, tuple[Mention, ...]]
    shrinks: bool
    vanishes: bool
    direct: bool

    @property
    def mentions(self) -> list[Mention]:
        return [mention for parts in self.operands.values() for mention in parts]


@dataclass(frozen=True)
class Script:
    """The uses by syntax node, and the folder that the script ends in."""

    text: Text
    root: Node | None
    uses: dict[int, Use]
    folder: str | None

    @property
    def mentions(self) -> list[Mention]:
        return [mention for use in self.uses.values() for mention in use.mentions]


def split(text: Text, start: int = 0, end: int | None = None) -> tuple[Mention, ...]:
    """The blank-separated words of a text, not yet resolved."""
    found = re.compile(rb"\S+").finditer(text.data, start, len(text.data) if end is None else end)
    return tuple(
        Mention(*text.span(*match.span()), match[0].decode(errors="replace"), None)
        for match in found
        if match[0] != b"\\"
    )


def placed(parts: Sequence[Mention], base: str | None) -> tuple[Mention, ...]:
    return tuple(replace(part, path=resolve(base, part.text.removeprefix("!"))) for part in parts)


def _word(text: Text, node: Node) -> Word:
    start, end = node.start_byte, node.end_byte
    quote = node.type in ("string", "raw_string")
    value = text.data[start + quote : end - quote].decode(errors="replace")
    if re.search(r"[$`'\"]|\{\{", value):
        return Word(*text.span(start, end), "$", ())
    # The shell expands a bare glob, and leaves a quoted one to the program.
    parts = split(text, start + quote, end - quote)
    exact = tuple(replace(part, exact=not (quote and is_glob(part.text))) for part in parts)
    return Word(*text.span(start, end), value, exact)


def _is_mojo(word: Word) -> bool:
    is_option = word.text.startswith("-") or "=" in word.text
    return bool(word.parts) and not is_option and all(p.text.endswith(MOJO) for p in word.parts)


def _listed(words: Sequence[Word], first: int, base: str | None, files: Files) -> Use:
    """The use of a command that takes a list of files from word `first` on."""
    operands, understood = {}, True
    for i in range(first, len(words)):
        word = words[i]
        if word.text.startswith("-") or (i and words[i - 1].text in _TAKE_VALUES):
            continue
        path = resolve(base, word.text)
        is_value = i > 0 and words[i - 1].text.startswith("-")
        if _is_mojo(word) or (path is not None and not is_value and files.has(path)):
            operands[i] = placed(word.parts, base)
        else:
            understood = False
    return Use(tuple(words), operands, shrinks=True, vanishes=understood, direct=True)


def _compiler_use(words: Sequence[Word], first: int, base: str | None, files: Files) -> Use | None:
    action = "run"
    if first < len(words) and words[first].text in SUBCOMMANDS:
        action, first = words[first].text, first + 1
    if action in ("test", "format"):
        return _listed(words, first, base, files)
    for i in range(first, len(words)):
        previous = words[i - 1].text
        if _is_mojo(words[i]) and previous not in _TAKE_VALUES:
            # Later steps may need what `build` makes, so only `run` can go.
            operands = {i: placed(words[i].parts, base)}
            return Use(tuple(words), operands, False, action == "run", direct=True)
        if not words[i].text.startswith("-") and not previous.startswith("-"):
            break  # This is the program, and what follows are its own arguments.
    return None


def _runner_use(words: Sequence[Word], base: str | None, files: Files) -> Use | None:
    """The use of a project's own runner: `RUNNER [FOLDER] FILE...`."""
    first = next((i for i, word in enumerate(words) if _is_mojo(word)), 0)
    lead = [word.text for word in words[:first]]
    if not lead or lead[-1].startswith("-") or "$" in lead:
        return None
    if any(word.text.startswith("-") and NEGATIVE.search(word.text) for word in words):
        return None
    folder = resolve(base, lead[-1]) if len(lead) > 1 else None
    if folder is not None and ("." in posixpath.basename(folder) or not files.is_folder(folder)):
        folder = None
    if folder is not None and lead[-2] in ("just", "make", "task", "run"):
        folder = None  # A recipe that is named like a folder.
    names = lead if folder is None else lead[:-1]
    if not _TAKES_LIST.search(" ".join(map(posixpath.basename, names))):
        return None
    if folder is None or files.has(resolve(base, words[first].parts[0].text) or "\0"):
        use = _listed(words, first, base, files)
        return replace(use, direct=False, vanishes=use.vanishes and folder is None)
    return _listed(words, first, folder, files)


def command_use(words: Sequence[Word], base: str | None, files: Files) -> Use | None:
    """How a command names files, if it is the compiler or looks like a test runner."""
    texts = [word.text for word in words]
    if not texts or any(text.startswith(_ELSEWHERE) for text in texts):
        return None
    programs = [posixpath.basename(text) for text in texts]
    if "mojo" in programs and (programs[0] == "mojo" or programs[0] in _WRAPPERS):
        return _compiler_use(words, programs.index("mojo") + 1, base, files)
    if texts[0] in _RUNNERS or texts[0].startswith("./") or texts[0].endswith((".sh", ".py")):
        return _runner_use(words, base, files)
    return None


def _masked(data: bytes) -> bytes:
    """The script with CI's `${{ }}` expressions turned into variables of the same length."""
    return _TEMPLATE.sub(lambda match: b"$".ljust(len(match[0]), b"x"), data) + b"\n"


def walk(root: Node) -> Iterator[tuple[Node, bool]]:
    """Every node in source order, and whether it runs unconditionally in the script's shell."""
    pending = [(root, True)]
    while pending:
        node, certain = pending.pop()
        yield node, certain
        certain = certain and (node.type == "program" or _is_chain(node))
        pending += [(child, certain) for child in reversed(node.named_children)]


def _is_chain(node: Node) -> bool:
    return node.type == "list" and all(child.type != "||" for child in node.children)


def parse_script(data: bytes) -> Node | None:
    """Parse a script; None if it has an error, or more here-documents than the parser can hold."""
    return parse("bash", _masked(data)) if data.count(b"<<") < _MAX_DEPTH else None


def read_script(text: Text, base: str | None, files: Files) -> Script:
    root = parse_script(text.data)
    if root is None:
        return Script(text, None, {}, None)
    uses = {}
    for node, certain in walk(root):
        use = None
        if node.type == "command":
            nodes = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
            words = [_word(text, child) for child in nodes]
            if words and words[0].text.lower() in _MOVES:
                known = certain and len(words) == 2 and words[1].text != "-"
                base = resolve(base, words[1].text) if known else None
            use = command_use(words, base, files)
        elif node.type in ("for_statement", "array"):
            nodes = children(node) if node.type == "array" else node.children_by_field_name("value")
            use = _listed([_word(text, child) for child in nodes], 0, base, files)
            use = replace(use, direct=False)
        if use and use.operands:
            uses[node.id] = use
    return Script(text, root, uses, base)


def trim_words(source: bytes, words: Sequence[Mention], loss: Loss) -> list[Edit] | None:
    """The edits that take what goes out of a row of patterns; None if nothing would be left."""
    gone = {i for i, word in enumerate(words) if loss.ends(word)}
    if gone and len(gone) == len(words):
        return None
    return drop_separated(source, words, gone)


def trim_use(source: bytes, use: Use, loss: Loss) -> list[Edit] | None:
    """The edits to a use's operands; None if the whole of it should go."""
    trimmed = {i: trim_words(source, parts, loss) for i, parts in use.operands.items()}
    gone = {i for i, edits in trimmed.items() if edits is None}
    if gone and len(gone) == len(trimmed):
        return None if use.vanishes else []
    if not use.shrinks:
        return []
    inner = [edit for edits in trimmed.values() for edit in edits or ()]
    return inner + drop_separated(source, use.words, gone)


def _links(node: Node) -> list[Node]:
    """The commands of an `a && b && c` chain, or the node alone."""
    links = []
    while _is_chain(node):
        node, right = children(node)
        links.append(right)
    return [node, *reversed(links)]


def trim_script(source: bytes, script: Script, loss: Loss) -> list[Edit] | None:
    """The edits that take what goes out of a script; None if nothing would be left."""
    if script.root is None:
        return []
    trimmed = {node: trim_use(source, use, loss) for node, use in script.uses.items()}
    edits = [edit for found in trimmed.values() for edit in found or ()]

    def spans(nodes: Sequence[Node]) -> list[Edit]:
        last = len(script.text.data)
        return [Edit(*script.text.span(n.start_byte, min(n.end_byte, last))) for n in nodes]

    statements, dead = children(script.root), set()
    for at, statement in enumerate(statements):
        if statement.next_sibling and statement.next_sibling.type == "&":
            continue
        links = _links(statement)
        gone = {i for i, link in enumerate(links) if trimmed.get(link.id, ()) is None}
        if len(gone) == len(links):
            dead.add(at)
        elif gone:
            edits += drop_separated(source, spans(links), gone)
    if dead and len(dead) == len(statements):
        return None
    places = spans(statements)
    lines = {i: whole_lines(source, places[i].start, places[i].end) for i in dead}
    edits += filter(None, lines.values())
    rest = [i for i in range(len(places)) if not lines.get(i)]
    inline = {at for at, i in enumerate(rest) if i in dead}
    edits += drop_separated(source, [places[i] for i in rest], inline)
    return edits if edits and parse("bash", _masked(script.text.without(edits))) else []
