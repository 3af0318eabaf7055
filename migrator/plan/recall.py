"""Keep the last plan, and give it again after edits that change nothing that it learnt."""

import functools
import io
import pickle
from contextlib import suppress
from dataclasses import is_dataclass
from typing import Any, NamedTuple

from migrator import records
from migrator.mojo.names.modules import Module, Modules
from migrator.mojo.names.texts import QUESTIONS, Answers
from migrator.plan.model import Plan
from migrator.project.cache import Cache
from migrator.project.tree import Project

_KEPT = ("mojo_version", "targets", "findings", "changes", "removed_names", "quantisers", "storage")


class _Basis(NamedTuple):
    """What a plan was made from."""

    others: dict[str, bytes]
    """The digests of the files that were read and are not Mojo."""
    digests: dict[str, str]
    answers: dict[str, Answers]
    mentioned: dict[str, dict[bytes, bool]]
    """Only for the files of which nothing was learnt but answers and mentions."""
    sought: set[bytes]
    """The words that were looked for in all files."""
    held: dict[str, set[bytes]]
    """Those of them that each such file has."""


class _Unpickler(pickle.Unpickler):
    """It makes only records and questions, since a cache may be shared."""

    def find_class(self, module: str, name: str) -> Any:
        is_ours = module.startswith("migrator.") and "__" not in module
        found = super().find_class(module, name) if is_ours else None
        if found in QUESTIONS or (module == records.__name__ and is_dataclass(found)):
            return found
        raise pickle.UnpicklingError(name)


def recalled_plan(project: Project, cache: Cache) -> Plan:
    modules = Modules(project.sources, project.links, project.root.name)

    @functools.cache
    def afresh() -> Plan:
        from migrator.plan.planner import make_plan

        return make_plan(project, modules, cache=cache, may_fork=True)

    key = project.fingerprint
    with suppress(pickle.UnpicklingError, EOFError):
        found, *stored = _Unpickler(io.BytesIO(cache.get(key) or b"")).load()
        basis = _Basis(*stored)
        if _still_holds(project, modules, basis):
            return Plan(
                project.root,
                **found,
                _project=project,
                _evidence=lambda: afresh()._evidence(),
                _closing=lambda: afresh()._closing(),
            )
        for path, module in modules.all.items():
            if module.digest == basis.digests[path]:
                module.recalled = basis.answers[path]
    plan = afresh()
    # A deletion is followed into the repository around the project, of which there is no record.
    if all(each.action != "delete" for each in plan.changes):
        found = {name: getattr(plan, name) for name in _KEPT}
        cache.put(key, pickle.dumps((found, *_basis(project, modules))))
    return plan


def _basis(project: Project, modules: Modules) -> _Basis:
    every = modules.all.items()
    modules.mentioning([name for name in modules.sought if name.startswith(b"`")])  # No words.
    return _Basis(
        project.digests_read,
        {path: module.digest for path, module in every},
        {path: module.answers for path, module in every},
        {path: module.mentioned for path, module in every if not module.is_read},
        modules.sought,
        {path: module.among(modules.sought) for path, module in every if not module.is_read},
    )


def _still_holds(project: Project, modules: Modules, basis: _Basis) -> bool:
    def says_the_same(module: Module) -> bool:
        answers, mentioned = basis.answers[module.path], basis.mentioned[module.path]
        return (
            module.among(basis.sought) == basis.held[module.path]
            and all(module.mentions(name) == was for name, was in mentioned.items())
            and all(module.ask(asked, *given) == was for (asked, given), was in answers.items())
        )

    edited = [m for path, m in modules.all.items() if m.digest != basis.digests[path]]
    if not all(module.path in basis.mentioned and says_the_same(module) for module in edited):
        return False
    for path in basis.others:
        project.read(path)
    return project.digests_read == basis.others
