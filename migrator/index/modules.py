"""Parsed files, and the files that a module path can mean."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from migrator.findings import position
from migrator.project.tree import MAX_FILE_BYTES, SUFFIXES
from migrator.syntax.nodes import code_only, first_error, parse, words

STANDARD_LIBRARY = frozenset(
    "std algorithm base64 benchmark bit buffer builtin collections compile complex gpu "
    "hashlib io iter itertools math memory os pathlib python random sys testing time "
    "utils".split()
)


@dataclass(eq=False)
class Module:
    path: str
    source: bytes

    @cached_property
    def root(self) -> Node:
        return parse(self.source if len(self.source) <= MAX_FILE_BYTES else b"")

    @cached_property
    def problem(self) -> tuple[int, str] | None:
        """Why the file cannot be analysed, with a byte offset."""
        if len(self.source) > MAX_FILE_BYTES:
            return 0, f"it is larger than the limit of {MAX_FILE_BYTES >> 20} MiB"
        return (
            (first_error(self.root).start_byte, "it does not parse")
            if self.root.has_error
            else None
        )

    @cached_property
    def words(self) -> set[bytes]:
        """Every word outside comments and strings."""
        return words(code_only(self.source))

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.path)

    @property
    def stem(self) -> str:
        return posixpath.splitext(posixpath.basename(self.path))[0]

    def occurrences(self, names: Iterable[bytes]) -> list[Node]:
        """The identifiers with any of these spellings, in source order."""
        found = []
        for name in self.words.intersection(names):
            at = self.source.find(name)
            while at >= 0:
                node = self.root.descendant_for_byte_range(at, at + len(name))
                if node is not None and node.byte_range == (at, at + len(name)):
                    node = node if node.is_named else node.parent
                    found += [node] if node is not None and node.type == "identifier" else []
                at = self.source.find(name, at + len(name))
        return sorted(found, key=lambda node: node.start_byte)

    def position(self, node: Node) -> tuple[int, int]:
        return position(self.source, node.start_byte)


class Modules:
    """A set of Mojo sources. A location is a path without its suffix: a file's, or a folder's."""

    def __init__(self, sources: Mapping[str, bytes], links: Mapping[str, str], name: str) -> None:
        self.all = {path: Module(path, source) for path, source in sources.items()}
        self.links = links
        self.name = name
        """The root folder's name, by which it is imported if it is itself a package."""

    def changed(self, files: Mapping[str, bytes | None]) -> "Modules":
        """The same set with some files replaced, added or removed. The rest are not parsed again."""
        result = Modules({}, self.links, self.name)
        result.all = {path: module for path, module in self.all.items() if path not in files}
        result.all |= {path: Module(path, new) for path, new in files.items() if new is not None}
        return result

    @cached_property
    def _folders(self) -> set[str]:
        found = {""}
        for path in self.all:
            while (path := path.rpartition("/")[0]) not in found:
                found.add(path)
        return found

    @cached_property
    def _plain_folders(self) -> list[str]:
        return sorted(folder for folder in self._folders if not self.is_package(folder))

    def is_package(self, folder: str) -> bool:
        return any(posixpath.join(folder, f"__init__{suffix}") in self.all for suffix in SUFFIXES)

    def _real(self, path: str) -> str:
        for link, real in self.links.items():
            if path == link or path.startswith(link + "/"):
                return real + path[len(link) :]
        return path

    def at(self, location: str) -> Module | None:
        for stem in (posixpath.join(location, "__init__"), location):
            for suffix in SUFFIXES:
                if module := self.all.get(self._real(stem + suffix)):
                    return module
        return None

    def exists(self, location: str) -> bool:
        return self._real(location) in self._folders or self.at(location) is not None

    def locate(self, importer: Module, dotted: str) -> Iterator[list[str]]:
        """The locations that an import may mean, in tiers from the likeliest down.

        The compiler's search path is not written anywhere, so every plausible root is tried.
        """
        relative = dotted.lstrip(".").replace(".", "/")
        if dotted.startswith("."):
            base = importer.folder
            for _ in range(len(dotted) - len(dotted.lstrip(".")) - 1):
                base = posixpath.dirname(base)
            yield [posixpath.join(base, relative).rstrip("/")]
            return
        above = [importer.folder]
        while above[-1]:
            above.append(posixpath.dirname(above[-1]))
        top, _, below = relative.partition("/")
        tiers = [[root] for root in above if not self.is_package(root)]
        if top not in STANDARD_LIBRARY or below:
            tiers.append([root for root in self._plain_folders if root not in above])
            tiers += [[root] for root in above if self.is_package(root)]
        if top == "std":
            return
        for roots in tiers:
            if found := [at for root in roots if self.exists(at := posixpath.join(root, relative))]:
                yield found
        if top == self.name and self.is_package("") and self.exists(below):
            yield [below]

    def importing(self, stem: str) -> list[Module]:
        """The modules that may import a module of this name."""
        return self.mentioning({stem.encode(errors="surrogateescape")})

    def mentioning(self, names: set[bytes]) -> list[Module]:
        """The modules whose code holds any of these words."""
        needles = [name for name in names if not any(other in name for other in names - {name})]
        return [
            module
            for module in self.all.values()
            if any(needle in module.source for needle in needles)
            and not names.isdisjoint(module.words)
        ]
