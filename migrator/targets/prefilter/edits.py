"""Work out which units of a project an edit can have changed the meaning of.

    comptime SHIFT = 16            This is edited.
    from settings import SHIFT     So this changes, since it names SHIFT and its file saw that one.
    def widen(code): ... SHIFT     So does this, and in turn all that names `widen`.

It also goes the other way, for one step: a function is judged at its callers' settings.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from functools import cache
from hashlib import blake2b
from pathlib import PurePosixPath
from typing import TypeVar

from migrator.mojo.names.modules import Module, Modules
from migrator.mojo.names.units import WHOLE, unit_at, units_of
from migrator.mojo.syntax.identifiers import spell
from migrator.mojo.syntax.nodes import words

Key = TypeVar("Key")
Item = TypeVar("Item")
Places = set[tuple[str, str]]
"""Each is a path and one of its units."""


@dataclass
class Footprint:
    """What the searches of a project have looked at."""

    files: dict[str, str] = field(default_factory=dict)
    """The digest of every file."""
    units: dict[str, dict[str, bytes]] = field(default_factory=dict)
    """The digest of every unit, in the files that were parsed."""
    consulted: dict[str, set[str]] = field(default_factory=dict)
    """As in `Modules`."""
    watched: dict[bytes, Places] = field(default_factory=dict)
    """For each name whose uses were looked for, where it is declared."""
    uses: dict[str, dict[str, set[bytes]]] = field(default_factory=dict)
    """For each path and unit, the watched names that it has held."""

    def note(self, modules: Modules) -> None:
        """Add what has been looked at in some files."""
        self.files = {path: module.digest for path, module in modules.all.items()}
        _unite(self.consulted, modules.consulted)
        for name, module, declaration in modules.watched:
            place = (module.path, unit_at(module, declaration))
            _unite(self.watched, {word: {place} for word in words(name)})
        for path, module in modules.all.items():
            if module.is_parsed:
                texts = units_of(module)
                self.units[path] = _digests(texts)
                held = ((unit, self.watched.keys() & words(text)) for unit, text in texts.items())
                self.uses[path] = {unit: names for unit, names in held if names}
        for path in self.units.keys() - self.files.keys():
            del self.units[path], self.uses[path]

    def add(self, other: "Footprint") -> None:
        """Take in that of another search of the same files."""
        self.units |= other.units
        _unite(self.consulted, other.consulted)
        _unite(self.watched, other.watched)
        for path, uses in other.uses.items():
            _unite(self.uses.setdefault(path, {}), uses)


def _unite(sets: dict[Key, set[Item]], more: Mapping[Key, set[Item]]) -> None:
    for key, items in more.items():
        sets.setdefault(key, set()).update(items)


def _digests(texts: dict[str, bytes]) -> dict[str, bytes]:
    return {unit: blake2b(text, digest_size=12).digest() for unit, text in texts.items()}


class Edits:
    """Compares a project with a footprint."""

    def __init__(self, modules: Modules, before: Footprint, fruitful: Places) -> None:
        """What follows for the `fruitful` units from their callers can matter to other callers."""
        self._modules, self._before, self._fruitful = modules, before, fruitful
        self.changed: dict[str, set[str]] = defaultdict(set)
        """The units of each path that may mean something else now."""
        self.called: Places = set()
        """The units that may be given other settings."""
        self._pending: list[tuple[str, set[str]]] = []
        self._users: dict[str, list[str]] = defaultdict(list)
        for user, seen in before.consulted.items():
            for path in seen:
                self._users[path].append(user)
        self._words = cache(_words_by_unit)

        now = {path: module.digest for path, module in modules.all.items()}
        self.edited = {path for path, _ in now.items() ^ before.files.items()}
        for path in sorted(self.edited):
            self._compare(path)
            if (path in now) != (path in before.files):
                self.change_names(words(spell(PurePosixPath(path).stem).encode(errors="replace")))
        self._follow()

    def change_names(self, names: Set[bytes]) -> None:
        """Take all that names any of some words as changed."""
        self._reach(names, self._before.units)
        self._follow()

    def _compare(self, path: str) -> None:
        module, old = self._modules.all.get(path), self._before.units.get(path)
        if old is not None:
            new = _digests(units_of(module)) if module else {}
            self._change(path, {unit for unit, _ in old.items() ^ new.items()})
        elif module:  # Nothing has looked into it, so only its own new calls can matter.
            self._call(self._before.watched.keys() & words(module.source))

    def _change(self, path: str, units: set[str]) -> None:
        if new := units - self.changed.get(path, set()):
            self.changed[path] |= new
            self._pending.append((path, new))

    def _follow(self) -> None:
        while self._pending:
            path, units = self._pending.pop()
            if WHOLE in units:
                for user in self._users_of(path) & self._before.units.keys():
                    if WHOLE not in self.changed[user] or user == path:
                        self.changed[user].add(WHOLE)
                        self._call(self._names_in(user, None))
            else:
                names = words(" ".join(units).encode(errors="surrogateescape"))
                self._reach(names, self._users_of(path) & self._before.units.keys())
                self._call(self._names_in(path, units))

    def _users_of(self, path: str) -> set[str]:
        """Return a file, and those that have looked into it by any chain of imports."""
        found, pending = {path}, [path]
        while pending:
            more = set(self._users.get(pending.pop(), ())) - found
            found |= more
            pending += more
        return found

    def _reach(self, names: Set[bytes], paths: Iterable[str]) -> None:
        for path in paths:
            module = self._modules.all.get(path)
            if module and any(map(module.mentions, names)):
                held = self._words(module).items()
                self._change(path, {unit for unit, own in held if not own.isdisjoint(names)})

    def _names_in(self, path: str, units: set[str] | None) -> set[bytes]:
        """Return the watched names that some units held or hold now. None stands for all units."""
        held = list(self._before.uses[path].items())
        if path in self.edited and path in self._modules.all:
            held += self._words(self._modules.all[path]).items()
        names = {name for unit, own in held if units is None or unit in units for name in own}
        return self._before.watched.keys() & names

    def _call(self, names: Iterable[bytes]) -> None:
        for place in (place for name in names for place in self._before.watched[name]):
            self.called.add(place)
            if place in self._fruitful and place[0] in self._before.units:
                self._change(place[0], {place[1]})


def _words_by_unit(module: Module) -> dict[str, set[bytes]]:
    return {unit: words(text) for unit, text in units_of(module).items()}
