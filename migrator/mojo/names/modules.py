"""Parsed files, and the files that a module path can mean."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from tree_sitter import Node, Tree

from migrator.mojo.markers import PREFIX, Marker, target_markers
from migrator.mojo.names.layout import Layout
from migrator.mojo.names.texts import Text, WordIndex, question
from migrator.mojo.syntax import limits
from migrator.mojo.syntax.identifiers import spell
from migrator.mojo.syntax.nodes import (
    MAX_DEPTH,
    code_only,
    encoded,
    first_error,
    parse_tree,
    too_deep,
)

_INVISIBLE_NAMES = {
    b"\r": "a line that ends in a lone carriage return",
    b"\0": "a NUL",
    "\xa0".encode(): "a no-break space",
    "\u200b".encode(): "a zero-width space",
}
_INVISIBLE = re.compile(b"(?!\r\n)(?:%s)" % b"|".join(_INVISIBLE_NAMES))
_WORD = re.compile(rb"\w")
# A pattern that starts with a literal is searched for many times faster than an alternation.
_INDENTED_FUNCTIONS = [
    re.compile(rb"%s(?<=[ \t]%s)\b[\s\\]*(\w+|`[^`\n]*`)" % (word, word))
    for word in (b"def", b"fn")
]


@question
def _indented_functions(source: bytes) -> set[bytes]:
    return {name.strip(b"`") for pattern in _INDENTED_FUNCTIONS for name in pattern.findall(source)}


class Module(Text):
    def __init__(
        self, path: str, source: bytes, earlier: "Module | None" = None, is_rewritten: bool = False
    ) -> None:
        super().__init__(source)
        self.path = path
        self.earlier = earlier
        """A parsed version of the same file, from which this one differs little."""
        self.is_rewritten = is_rewritten
        """The limits are on what the tool is given, and a migration may carry a file past them."""

    @cached_property
    def _too_large(self) -> str | None:
        return None if self.is_rewritten else limits.too_large(self.source)

    @cached_property
    def tree(self) -> Tree:
        earlier = (self.earlier.source, self.earlier.tree) if self.earlier else None
        self.earlier = None
        return parse_tree(b"") if self._too_large else parse_tree(self.source, earlier)

    @cached_property
    def root(self) -> Node:
        return self.tree.root_node

    @property
    def is_parsed(self) -> bool:
        return "root" in vars(self)

    @property
    def methods(self) -> set[bytes]:
        """The names of what may be its methods, without backticks. It is not parsed for that."""
        return self.ask(_indented_functions)

    @cached_property
    def problem(self) -> tuple[int, str] | None:
        """Why the file cannot be analysed, with a byte offset."""
        if self._too_large:
            return 0, self._too_large
        if self.root.has_error:
            if offset := limits.too_many_blocks(self.source):
                return offset, f"its blocks are nested more than {limits.MAX_BLOCKS} deep"
            return first_error(self.root).start_byte, "it does not parse" + self._hidden_cause()
        # Even finding a parent is slow in a very deep tree, so such a file is refused whole.
        deep = None if self.is_rewritten else too_deep(self.root, beyond=500)
        return deep and (deep.start_byte, f"its code is nested more than {MAX_DEPTH} deep")

    def _hidden_cause(self) -> str:
        found = _INVISIBLE.search(code_only(self.source))
        return f": it holds {_INVISIBLE_NAMES[found[0]]}" if found else ""

    @cached_property
    def target_markers(self) -> list[Marker]:
        return target_markers(self.source) if self.holds(PREFIX) else []

    @cached_property
    def imports(self) -> list[tuple[Node, bytes]]:
        """Each import statement, in any scope, with its text."""
        found = []
        for match in re.finditer(rb"import\b", self.source):
            keyword = self.root.descendant_for_byte_range(*match.span())
            if keyword is not None and keyword.type == "import" and (statement := keyword.parent):
                found.append((statement, self.source[statement.start_byte : statement.end_byte]))
        return found

    @cached_property
    def folder(self) -> str:
        return posixpath.dirname(self.path)

    @cached_property
    def stem(self) -> str:
        return posixpath.splitext(posixpath.basename(self.path))[0]

    @cached_property
    def is_script(self) -> bool:
        return self.mentions(b"main")

    def occurrences(self, names: Iterable[bytes]) -> list[Node]:
        """The identifiers with any of these names, in source order."""
        found = []
        for name in filter(self.mentions, set(names)):
            needle = name.strip(b"`") or name
            at = self.source.find(needle)
            while at >= 0:
                if node := self._identifier(name, at, at + len(needle)):
                    found.append(node)
                at = self.source.find(needle, at + len(needle))
        return sorted(found, key=lambda node: node.start_byte)

    def occurrence_before(self, name: bytes, end: int) -> Node | None:
        needle = name.strip(b"`") or name
        while (end := self.source.rfind(needle, 0, end)) >= 0:
            if node := self._identifier(name, end, end + len(needle)):
                return node
        return None

    def _identifier(self, name: bytes, start: int, end: int) -> Node | None:
        if _WORD.match(self.source, end) and not name.startswith(b"`"):
            return None
        node = self.root.named_descendant_for_byte_range(start, end)
        is_named = node is not None and node.type == "identifier" and encoded(node) == name
        return node if is_named else None


class Modules:
    """A set of Mojo sources."""

    def __init__(self, sources: Mapping[str, bytes], links: Mapping[str, str], name: str) -> None:
        self.all = {path: Module(path, source) for path, source in sources.items()}
        self._layout = Layout(sources, links, name)
        self.links = links
        self.name = name
        """The root folder's name, by which it is imported if it is itself a package."""
        self.consulted: dict[str, set[str]] = defaultdict(set)
        """For each path or location, those that were looked at on its behalf."""
        self.watched: set[tuple[bytes, Module, Node]] = set()
        """The name and the place of each declaration whose uses were looked for."""
        self.asked: dict[str, set[str]] = {}
        """For each name of a method, the files that were asked whether such a one writes memory."""
        self.sought: set[bytes] = set()
        """The words that were looked for in all files, of this set or of one made from it."""
        self.impure: set[str] = set()
        """The names of methods that write memory, here or in a set that this one is made from."""
        self._words = WordIndex(self.all.values())
        self._rewritten: dict[str, Module | None] = {}
        """The files that are no longer those of `_words`."""

    def consult(self, user: str, locations: Iterable[str]) -> None:
        for each in set(locations) - self.consulted[user]:
            self.consulted[user].add(each)
            self.consulted[each].update(module.path for module in self.all_at(each))

    def changed(self, files: Mapping[str, bytes | None]) -> "Modules":
        """The same set with some files replaced, added or removed. The rest keep their trees."""
        result = Modules({}, self.links, self.name)
        result.sought, result.impure = self.sought, set(self.impure)
        result.all, result._words = dict(self.all), self._words
        result._rewritten = {path: m for path, m in self._rewritten.items() if path not in files}
        for path, source in files.items():
            old, new = result.all.pop(path, None), None
            if source is not None:
                is_parsed = old is not None and old.is_parsed and not old.problem
                new = Module(path, source, old if is_parsed else None, is_rewritten=True)
                result.all[path] = new
            result._rewritten[path] = new
        has_same_paths = all((path in self.all) == (path in result.all) for path in files)
        result._layout = (
            self._layout if has_same_paths else Layout(result.all, self.links, self.name)
        )
        return result

    def is_package(self, folder: str) -> bool:
        return self._layout.is_package(folder)

    def all_at(self, location: str) -> list[Module]:
        return [self.all[path] for path in self._layout.files_at(location)]

    def at(self, location: str) -> Module | None:
        return next(iter(self.all_at(location)), None)

    def exists(self, location: str) -> bool:
        return self._layout.exists(location)

    def locate(self, importer: Module, dotted: str) -> list[list[str]]:
        """Return the locations that an import may mean, in tiers from the likeliest down."""
        tiers = self._layout.locate(importer.folder, dotted, importer.is_script)
        self.consult(importer.path, (location for tier in tiers for location in tier))
        return tiers

    @cached_property
    def with_wildcards(self) -> list[Module]:
        """The modules into which a name that is new in another module can find its way."""
        return [module for module in self.all.values() if module.matches(rb"import[\s\\]*\*")]

    def importing(self, stem: str) -> list[Module]:
        """The modules that may import a module of this name."""
        return self.mentioning({spell(stem).encode(errors="surrogateescape")})

    def defining(self, method: bytes) -> list[Module]:
        """Return the modules that may have a method of this name. It parses none."""
        return [
            module for module in self.mentioning([method]) if method.strip(b"`") in module.methods
        ]

    def watching(self, name: bytes, module: Module, declaration: Node) -> list[Module]:
        """Return the files that mention a declaration's name, and note that it depends on them."""
        self.watched.add((name, module, declaration))
        return self.mentioning([name])

    def mentioning(self, names: Iterable[bytes]) -> list[Module]:
        """The modules whose code holds any of these words."""
        names = list(names)
        self.sought.update(names)
        found = [m for m in self._words.mentioning(names) if m.path not in self._rewritten]
        return found + [m for m in self._rewritten.values() if m and any(map(m.mentions, names))]


def location(path: str) -> str:
    return posixpath.splitext(path)[0].removesuffix("__init__").rstrip("/")
