"""Keep the last plan, and give it again after edits that change nothing that it learnt."""

import functools
import io
import pickle
from contextlib import suppress
from dataclasses import is_dataclass
from typing import Any

from migrator import records
from migrator.mojo.names.modules import Module, Modules
from migrator.mojo.names.texts import QUESTIONS, Answers
from migrator.plan.model import Plan
from migrator.project.cache import Cache
from migrator.project.tree import Project

_KEPT = ("mojo_version", "targets", "findings", "changes", "removed_names", "quantisers", "storage")
_Learnt = tuple[Answers, dict[bytes, bool]]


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
        found, *basis = _Unpickler(io.BytesIO(cache.get(key) or b"")).load()
        if _still_holds(project, modules, *basis):
            return Plan(
                project.root,
                **found,
                _project=project,
                _evidence=lambda: afresh()._evidence(),
                _closing=lambda: afresh()._closing(),
            )
    plan = afresh()
    # A deletion is followed into the repository around the project, of which there is no record.
    if all(each.action != "delete" for each in plan.changes):
        found = {name: getattr(plan, name) for name in _KEPT}
        cache.put(key, pickle.dumps((found, *_basis(project, modules))))
    return plan


def _basis(project: Project, modules: Modules) -> tuple[object, ...]:
    """The further arguments of `_still_holds`."""
    every = modules.all.items()
    return (
        project.digests_read,
        {path: each.digest for path, each in every},
        {path: (each.answers, each.mentioned) for path, each in every if not each.is_read},
        {name: {each.path for each in modules.mentioning([name])} for name in [*modules.sought]},
    )


def _still_holds(
    project: Project,
    modules: Modules,
    others: dict[str, bytes],
    digests: dict[str, str],
    learnt: dict[str, _Learnt],
    users: dict[bytes, set[str]],
) -> bool:
    def says_the_same(module: Module) -> bool:
        answers, mentioned = learnt[module.path]
        return (
            all(module.mentions(name) == (module.path in paths) for name, paths in users.items())
            and all(module.mentions(name) == answer for name, answer in mentioned.items())
            and all(module.ask(asked, *given) == was for (asked, given), was in answers.items())
        )

    edited = [each for path, each in modules.all.items() if each.digest != digests[path]]
    if not all(each.path in learnt and says_the_same(each) for each in edited):
        return False
    for path in others:
        project.read(path)
    return project.digests_read == others
