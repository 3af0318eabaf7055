"""Keep the logs of a project's searches between runs, less what an edit makes doubtful."""

import io
import pickle
from contextlib import suppress
from typing import Any, NamedTuple

from migrator.graph.builder.graphs import graphs_of
from migrator.mojo.names.units import WHOLE
from migrator.mojo.types.infer import Index
from migrator.project.cache import Cache
from migrator.project.tree import Project
from migrator.targets.prefilter.edits import Edits, Footprint
from migrator.targets.prefilter.files import helpers_in, kinds_in
from migrator.targets.prefilter.log import Answer, Answers, Log, Units


class Knowledge(NamedTuple):
    """What some searches have learnt, and what that rests on."""

    logs: dict[str, tuple[str, Units, Answers]]
    """For each kind of search: what else it depended on, what is left to search, its answers."""
    footprint: Footprint
    methods: dict[str, tuple[bool, set[str]]]
    """For each name: whether a method of that name writes memory, and the files that told."""
    signs: set[tuple[int, bytes]]
    """The words by which the prefilter picked the functions, each with the number of its kind."""


class _Unpickler(pickle.Unpickler):
    """It makes only our own records, since a cache may be shared."""

    def find_class(self, module: str, name: str) -> Any:
        for known in (Knowledge, Footprint, Answer):
            if (module, name) == (known.__module__, known.__name__):
                return known
        raise pickle.UnpicklingError(name)


class Memory:
    """Without a cache, it only joins what the processes of one run learn."""

    def __init__(self, cache: Cache | None, project: Project, index: Index) -> None:
        self._cache, self._index = cache, index
        self._logs: dict[str, Log] = {}
        self._known = Knowledge({}, Footprint(), {}, set())
        if cache:
            self._key = _key(project, index)
            with suppress(Exception):  # Any trouble with what was stored is a miss.
                self._recall(_Unpickler(io.BytesIO(cache.get(self._key) or b"")).load())

    def log(self, search: str) -> Log:
        if search not in self._logs:
            self._logs[search] = Log(*self._known.logs.get(search, ()))
        return self._logs[search]

    def _recall(self, known: Knowledge) -> None:
        modules, logs = self._index.modules, [left for _, left, _ in known.logs.values()]
        fruitful = {(path, unit) for left in logs for path in left for unit in left[path]}
        edits = Edits(modules, known.footprint, fruitful)
        edits.change_names({word for _, word in known.signs ^ self._signs()})
        if not self._have_methods_held(known, edits):
            return
        doubtful = {(path, unit) for path, units in edits.changed.items() for unit in units}
        doubtful |= edits.called
        for left in logs:
            for path, unit in doubtful:
                if unit == WHOLE:
                    left.pop(path, None)
                elif path in left:
                    left[path].add(unit)
        for _, _, answers in known.logs.values():
            for (path, unit), own in list(answers.items()):
                has_moved = any(answer.paths & edits.edited for answer in own.values())
                if has_moved or not doubtful.isdisjoint([(path, unit), (path, WHOLE)]):
                    del answers[path, unit]
        self._known = known

    def _have_methods_held(self, known: Knowledge, edits: Edits) -> bool:
        """Whether any method of some name writes memory is a fact that any graph may rest on."""
        modules, graphs = self._index.modules, graphs_of(self._index)
        touched = {*edits.edited, *edits.changed}
        edited = (modules.all[path] for path in edits.edited & modules.all.keys())
        defined = {name for module in edited for name in module.methods}
        for name, (writes, paths) in known.methods.items():
            may_be_new = not writes and name.strip("`").encode(errors="replace") in defined
            if (may_be_new or touched & paths) and graphs.has_impure_method(name) != writes:
                return False
        return True

    def _signs(self) -> set[tuple[int, bytes]]:
        kinds = kinds_in(self._index.modules)
        sorts = (kinds.scalars, kinds.floats, kinds.codes, helpers_in(self._index.modules))
        return {(number, word) for number, words in enumerate(sorts) for word in words}

    def knowledge(self) -> Knowledge:
        modules, known = self._index.modules, self._known
        logs = {
            name: (log.basis, log.left | log.found, log.answers) for name, log in self._logs.items()
        }
        if self._cache:
            known.footprint.note(modules)
        methods = {name: (name in modules.impure, paths) for name, paths in modules.asked.items()}
        return Knowledge(known.logs | logs, known.footprint, known.methods | methods, self._signs())

    def add(self, other: Knowledge, paths: set[str]) -> None:
        """Take in what another process has learnt, by a search of some files."""
        for search, log in self._logs.items():
            log.left |= {
                path: left for path, left in other.logs[search][1].items() if path in paths
            }
        self._known.footprint.add(other.footprint)
        self._known.methods.update(other.methods)

    def save(self) -> None:
        if self._cache is None:
            return
        modules, found = self._index.modules, self.knowledge()
        parsed = found.footprint.units
        for _, left, _ in found.logs.values():
            for path in left.keys() - parsed.keys():
                del left[path]
        self._cache.put(self._key, pickle.dumps(found))
        # The run depends on all that the skipped searches would have looked at.
        for path in parsed:
            modules.all[path].is_read = True
        modules.sought.update(found.footprint.watched)
        modules.sought.update(name.encode(errors="replace") for name in found.methods)


def _key(project: Project, index: Index) -> bytes:
    modules, config = index.modules, project.config
    # A folder or a package that comes or goes can change what any import means.
    folders = {(each.folder, modules.is_package(each.folder)) for each in modules.all.values()}
    layout = (project.root, sorted(folders), sorted(modules.links.items()))
    # What is a target in one file decides what is one in its callers.
    ignored = sorted(filter(project.off_limits, modules.all))
    named = (config.dtypes, config.native, config.only)
    return repr((layout, project.machine, ignored, named)).encode()
