"""Remember the files in which a search found nothing, until anything that it looked at changes."""

import json
from collections.abc import Iterable, Set
from pathlib import PurePosixPath
from typing import NamedTuple

from migrator.mojo.names.modules import Module, Modules
from migrator.project.cache import Cache
from migrator.project.tree import Project
from migrator.targets.prefilter.files import closure, helpers_in, kinds_in


class Emptiness(NamedTuple):
    """The files in which a search found nothing, with what its `Modules` recorded."""

    paths: set[str]
    consulted: dict[str, set[str]]
    watched: dict[str, set[str]]


class EmptyFiles:
    def __init__(self, cache: Cache, project: Project, modules: Modules) -> None:
        self._cache, self._modules = cache, modules
        # A folder or a package that comes or goes can change what any import means.
        folders = {(each.folder, modules.is_package(each.folder)) for each in modules.all.values()}
        layout = (project.root, sorted(folders), sorted(modules.links.items()))
        # What is a target in one file decides what is one in its callers.
        ignored = sorted(filter(project.off_limits, modules.all))
        named = (project.config.dtypes, project.config.native, project.config.only)
        kinds = [sorted(names) for names in kinds_in(modules)]
        settings = (project.machine, ignored, named, kinds, sorted(helpers_in(modules)))
        self._key = repr((layout, settings)).encode()
        self._digests = {path: each.digest for path, each in modules.all.items()}
        self._stored = cache.get(self._key)
        digests, paths, consulted, watched = json.loads(self._stored or b"[{}, [], {}, {}]")
        changed = {path for path, _ in digests.items() ^ self._digests.items()}
        # A file can change only the imports that name it.
        for path in digests.keys() ^ self._digests.keys() if digests else ():
            changed.update(each.path for each in modules.importing(PurePosixPath(path).stem))
        self.paths: set[str] = set()
        self._consulted: dict[str, set[str]] = {}
        self._watched: dict[str, set[str]] = {}
        consulted, watched = (
            {path: set(own) for path, own in record.items() if path not in changed}
            for record in (consulted, watched)
        )
        self.add(Emptiness(set(paths), consulted, watched), changed)

    def add(self, found: Emptiness, changed: Set[str] = frozenset()) -> None:
        """Take in another search's result, less what depends on some changed files."""
        modules = self._modules
        for path, seen in found.consulted.items():
            self._consulted.setdefault(path, set()).update(seen)
        # A changed file may hold a new use of a name.
        for path, names in found.watched.items():
            self._watched.setdefault(path, set()).update(names)
            users = modules.mentioning(each.encode(errors="surrogateescape") for each in names)
            self._consulted.setdefault(path, set()).update(each.path for each in users)
        self.paths |= found.paths - closure(set(changed), self._consulted.items())
        looked_at = ((each, {user}) for user, seen in self._consulted.items() for each in seen)
        for path in closure(self.paths, looked_at) & modules.all.keys():
            modules.all[path].is_read = True

    def save(self, more: Iterable[Module]) -> None:
        def merged(old: dict[str, set[str]], new: dict[str, set[str]]) -> dict[str, list[str]]:
            return {k: sorted({*old.get(k, ()), *new.get(k, ())}) for k in sorted({*old, *new})}

        record = [
            self._digests,
            sorted({*self.paths, *(each.path for each in more)}),
            merged(self._consulted, self._modules.consulted),
            merged(self._watched, self._modules.watched),
        ]
        if (value := json.dumps(record).encode()) != self._stored:
            self._cache.put(self._key, value)
