"""Edits, removals and requests for imports, gathered before any text is made."""

import posixpath
import re
from collections import defaultdict
from copy import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tree_sitter import Node

from migrator.catalog.versions import Mojo
from migrator.editing.spelling import usual_root
from migrator.mojo.names.modules import Module, location
from migrator.mojo.names.scopes import is_reference, standard_name
from migrator.mojo.names.symbols import Entity
from migrator.mojo.syntax.edits import Edit, encode, newline_of, remove_statements, render
from migrator.mojo.syntax.nodes import text
from migrator.mojo.types.infer import Index
from migrator.project.tree import Project


class Import(NamedTuple):
    """Where a name comes from: a location in the project, or a module path as it is spelled."""

    name: str
    location: str | None = None
    module: str = ""


@dataclass
class EditSet:
    index: Index
    project: Project
    replacements: dict[Module, list[Edit]] = field(default_factory=lambda: defaultdict(list))
    late: dict[Module, list[Edit]] = field(default_factory=lambda: defaultdict(list))
    """Renamings, which go inside any other edit on the same range."""
    removed: dict[Module, list[Node]] = field(default_factory=lambda: defaultdict(list))
    wants: dict[str, dict[str, Import]] = field(default_factory=lambda: defaultdict(dict))
    """For each file, the names that its new text needs."""
    exports: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """Wanted names that a package offers on, whether or not it uses them."""
    stale_imports: dict[str, set[tuple[str, str]]] = field(default_factory=lambda: defaultdict(set))
    """For each file, the module paths and names of imports whose declaration is gone."""
    appended: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    modelled_on: dict[str, Module] = field(default_factory=dict)
    """For a new file, the one whose line ends and search path it follows."""
    deleted: set[str] = field(default_factory=set)
    heirs: dict[str, tuple[str, str]] = field(default_factory=dict)
    """For a file that may be emptied, the file and the section that then get its comments."""
    _roots: dict[str, str | None] = field(default_factory=dict)

    @property
    def mojo(self) -> Mojo:
        return self.project.mojo

    def copy(self) -> "EditSet":
        """One that can be added to without changing this one."""
        made = {name: _copied(value) for name, value in vars(self).items() if name != "_roots"}
        return EditSet(**made)

    def edits_of(self, module: Module) -> list[Edit]:
        return self.replacements.get(module, []) + self.late.get(module, [])

    def usual_root(self, location: str) -> str | None:
        """Where the files whose imports went stale import a location from."""
        if location not in self._roots:
            self._roots[location] = usual_root(self.index.modules, self.stale_imports, location)
        return self._roots[location]

    def library_name(self, name: str, modules: list[Module]) -> str:
        """A library function's name, or another where the project has taken that name."""
        for module in (*modules, *self.index.modules.with_wildcards):
            for node in module.occurrences([name.encode()]):
                declares = node.parent is not None and node.parent.type in (
                    "function_definition",
                    "formal",
                )
                if (is_reference(node) or declares) and standard_name(
                    self.lookup(module, node)
                ) != name:
                    return f"native_{name}"
        return name

    def lookup(self, module: Module, node: Node) -> Entity:
        return self.index.lookup(module, text(node), node)

    def want(self, path: str, name: str, home: str) -> str:
        """Ask for a name that is declared in the file `home`."""
        if home != path:
            self.wants[path].setdefault(name, Import(name, location(home)))
        return name

    def want_bitcast(self, path: str, spelled: str) -> str:
        self.wants[path][spelled] = Import("bitcast", module=self.mojo.library("memory"))
        return spelled

    def generated_file(self, beside: Module, stem: str, header: str) -> str:
        """The path of a generated module, which is begun if it does not exist."""
        modules, folder = self.index.modules, beside.folder
        if not modules.is_package(folder) and not modules.at(posixpath.join(folder, stem)):
            # Outside packages, modules are imported by their bare names, so two would collide.
            twins = [
                each
                for each in (*modules.all, *self.modelled_on)
                if posixpath.basename(each) == f"{stem}.mojo"
            ]
            homes = {posixpath.dirname(each) for each in twins}
            if folder not in homes and not all(map(modules.is_package, homes)):
                stem += "_" + re.sub(r"\W", "_", folder or "root", flags=re.ASCII)
        existing = modules.at(posixpath.join(folder, stem))
        path = existing.path if existing else posixpath.join(folder, f"{stem}.mojo")
        if existing is None and path not in self.modelled_on:
            self.modelled_on[path] = beside
            self.appended[path].insert(0, licence_of(beside.source) + header)
        return path

    def rendered(self) -> dict[str, bytes | None]:
        """Every touched file's new text, before its imports are settled."""
        known = self.index.modules.all
        paths = {module.path for module in (*self.replacements, *self.late, *self.removed)}
        paths |= {*self.appended, *self.stale_imports, *self.wants}
        files: dict[str, bytes | None] = dict.fromkeys(self.deleted)
        for path in sorted(paths - self.deleted):
            module = known.get(path)
            source = b""
            if module is not None:
                removals = remove_statements(module.source, self.removed.get(module, []))
                source = render(module.source, [*removals, *self.edits_of(module)])
            newline = newline_of((module or self.modelled_on[path]).source)
            for section in self.appended.get(path, ()):
                source = _append(source, section, newline)
            files[path] = source
        return files


def licence_of(source: bytes) -> str:
    """Return the comment that opens a file, with a blank line, if it is about the licence."""
    opening = re.match(rb"(?:\xef\xbb\xbf)?(?:#!.*\n)?((?:#.*\n)*)", source)
    found = opening[1].decode(errors="surrogateescape").replace("\r\n", "\n") if opening else ""
    return f"{found}\n" if re.search(r"(?i)copyright|licen[cs]e|©", found) else ""


def _copied(value: Any) -> Any:
    """Copy containers, and not the modules and nodes in them."""
    made = copy(value) if isinstance(value, dict | list | set) else value
    if isinstance(made, dict):
        made.update({key: _copied(each) for key, each in made.items()})
    return made


def _append(source: bytes, section: str, newline: bytes) -> bytes:
    if not source.strip():
        return source + encode(section, newline)
    body = source.rstrip()
    after_code = (
        body.rpartition(b"\n")[2][:1] in (b" ", b"\t") or "\nfn " in section or "\ndef " in section
    )
    return body + newline * (3 if after_code else 2) + encode(section, newline)
