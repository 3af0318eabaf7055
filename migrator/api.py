"""The public functions: plan a migration, and apply a plan."""

import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from migrator.errors import MigrationError
from migrator.plan.model import Plan
from migrator.project.tree import Project


def plan_migration(
    path: str | PathLike[str] = ".",
    *,
    native: Sequence[str] | None = None,
    only: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    keep_tests: bool | None = None,
    fix_hazards: bool | None = None,
    mojo_version: str | None = None,
    accept: Sequence[str] | None = None,
    machines: Sequence[str] | None = None,
    strict: bool | None = None,
    fit_tests: bool | None = None,
    mojo_args: Sequence[str] | None = None,
    select: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    retype: Sequence[str] | None = None,
) -> Plan:
    """Work out a migration, and write nothing. None leaves a setting to the configuration."""
    from migrator.plan.planner import make_plan

    given = {
        "native": native,
        "only": only,
        "exclude": exclude,
        "keep-tests": keep_tests,
        "fix-hazards": fix_hazards,
        "mojo-version": mojo_version,
        "accept": accept,
        "machines": machines,
        "strict": strict,
        "fit-tests": fit_tests,
        "mojo-args": mojo_args,
        "select": select,
        "ignore": ignore,
        "retype": retype,
    }
    settings = {key: value for key, value in given.items() if value is not None}
    return with_fitted_tests(make_plan(Project(Path(path), settings)), None, quiet=True)


def with_fitted_tests(plan: Plan, mojo: str | None, *, quiet: bool) -> Plan:
    if not plan._project.config.fit_tests or not any(e.native or e.accepted for e in plan.targets):
        return plan

    from migrator.output.verify.compiler import find_compiler
    from migrator.output.verify.fit import fitted

    return fitted(plan, find_compiler(plan._project, mojo), quiet=quiet)


def apply_plan(plan: Plan, *, allow_dirty: bool = False) -> Path | None:
    """Write all of a plan or none of it. Returns the folder of originals, if any were kept."""
    from migrator.output.write.transaction import write_changes

    if not plan.changes:
        return None
    plan._project.require_whole()
    if not allow_dirty:
        _refuse_unstaged_deletions(plan)
    return write_changes(plan.root, plan.changes, allow_dirty=allow_dirty)


def _refuse_unstaged_deletions(plan: Plan) -> None:
    """Such a file would be committed as it is, beside a migration that did not see it."""
    names = {each.name for each in plan.targets if each.status == "migrated"}
    names.update(part for each in plan.changes for part in Path(each.path).with_suffix("").parts)
    for path, source in plan._project.deleted_sources().items():
        if names.intersection(re.findall(r"\w+", source.decode(errors="replace"))):
            raise MigrationError(
                f"{plan._project.shown(path)} is deleted but still tracked, and may use what is "
                "migrated; restore it, stage the deletion, or pass --allow-dirty"
            )
