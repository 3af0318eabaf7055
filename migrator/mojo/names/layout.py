"""Where the Mojo files lie, and which of them an import can mean. It knows only their paths.

A location is a path without its suffix: a file's, or a folder's.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from migrator.catalog.stdlib import is_standard
from migrator.mojo.syntax.identifiers import as_location


class Layout:
    def __init__(self, paths: Iterable[str], links: Mapping[str, str], name: str) -> None:
        self._paths, self._links, self._name = list(paths), links, name
        self._tiers: dict[tuple[str, str, bool], list[list[str]]] = {}

    @cached_property
    def _folders(self) -> set[str]:
        found = {""}
        for path in self._paths:
            while (path := path.rpartition("/")[0]) not in found:
                found.add(path)
        return found

    @cached_property
    def _packages(self) -> set[str]:
        parts = (path.rpartition("/") for path in self._paths)
        return {folder for folder, _, name in parts if name.rpartition(".")[0] == "__init__"}

    def is_package(self, folder: str) -> bool:
        return folder in self._packages

    def _real(self, path: str) -> str:
        for link, real in self._links.items():
            if path == link or path.startswith(link + "/"):
                return real + path[len(link) :]
        return path

    @cached_property
    def _located(self) -> dict[str, list[str]]:
        """The files at each location: a package, then a file of its name."""
        real = {path: path for path in self._paths}
        real |= {link: path for link, path in self._links.items() if path in real}
        # Of two files that differ only in their suffix, the compiler takes the `.mojo`.
        ranked = sorted(real, key=lambda path: path.endswith(".mojo"))
        files = {posixpath.splitext(path)[0]: real[path] for path in ranked}
        found = {location: [path] for location, path in files.items()}
        for location, path in files.items():
            folder, _, stem = location.rpartition("/")
            if stem == "__init__":
                found.setdefault(folder, []).insert(0, path)
        return found

    def files_at(self, location: str) -> list[str]:
        return self._located.get(location) or self._located.get(self._real(location), [])

    def exists(self, location: str) -> bool:
        return self._real(location) in self._folders or bool(self.files_at(location))

    @cached_property
    def _roots_holding(self) -> dict[str, list[str]]:
        """For each name, the folders that hold something of that name and are not packages."""
        found = defaultdict(list)
        for location in sorted({*self._folders, *self._located, *self._links} - {""}):
            folder, _, name = location.rpartition("/")
            if not self.is_package(folder):
                found[name].append(folder)
        return found

    def locate(self, folder: str, dotted: str, is_script: bool) -> list[list[str]]:
        """Return the locations that an import may mean, in tiers from the likeliest down.

        The compiler's search path is not written anywhere, so every plausible root is tried.
        """
        key = (folder, dotted, is_script)
        if key not in self._tiers:
            self._tiers[key] = list(self._locate(*key))
        return self._tiers[key]

    def _locate(self, folder: str, dotted: str, is_script: bool) -> Iterator[list[str]]:
        relative = as_location(dotted)
        if dotted.startswith("."):
            base = folder
            for _ in range(len(dotted) - len(dotted.lstrip(".")) - 1):
                base = posixpath.dirname(base)
            yield [posixpath.join(base, relative).rstrip("/")]
            return
        above = [folder]
        while above[-1]:
            above.append(posixpath.dirname(above[-1]))
        top, _, below = relative.partition("/")
        near = [root for root in above if not self.is_package(root)]
        # A program's own folder comes first. A module's depends on the program that imports it.
        tiers = [near[:1], near[1:]] if is_script else [near]
        tiers.append([root for root in self._roots_holding.get(top, ()) if root not in above])
        # A package's own modules have bare names only if it is put on the search path itself.
        if below or not is_standard(top):
            tiers += [[root] for root in above if self.is_package(root)]
        if top == "std":
            return
        for roots in tiers:
            if found := [at for root in roots if self.exists(at := posixpath.join(root, relative))]:
                yield found
        if top == self._name and self.is_package("") and self.exists(below):
            yield [below]
