"""A search that is shared among processes gives what one process gives."""

import os
import sys

import pytest

from migrator.plan import planner
from migrator.plan.recall import recalled_plan
from migrator.project.cache import Cache
from migrator.project.tree import Project
from migrator.targets.prefilter import workers
from migrator.targets.prefilter.remembered import Memory
from tests import support
from tests.project.test_cache import EDITS, FILLER

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
NOTHING = {
    "hashing.mojo": "def mix(seed: UInt32) -> Float32:\n    return Float32(seed >> 8)\n",
    "zoom.mojo": "def zoom(level: Int) -> Float32:\n    return Float32(1 << level)\n",
}


@pytest.fixture
def shared(monkeypatch, tmp_path_factory):
    """Share even the smallest search, and list what the workers return."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setattr(workers, "SHARE", 1)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2})
    returned = []

    def watched(*arguments):
        returned.extend(found := workers.searched_apart(*arguments))
        return found

    monkeypatch.setattr(planner, "searched_apart", watched)
    return returned


def said(plan):
    return plan.targets, plan.findings, plan.changes, plan.quantisers


def test_the_plan_is_the_same(shared, tmp_path):
    root = support.write(support.fixture("demo", tmp_path / "demo"), NOTHING)
    plan = planner.make_plan(Project(root, {}), may_fork=True)
    assert said(plan) == said(planner.make_plan(Project(root, {})))
    logs = [learnt.logs["conversions"][1] for learnt, _ in shared]
    empty = {path for log in logs for path, left in log.items() if not left}
    assert len(shared) == 3 and set(NOTHING) <= empty


@pytest.mark.parametrize("name", ["import", "wildcard", "other caller", "new import"])
def test_the_cache_knows_what_the_workers_looked_at(name, shared, tmp_path):
    files, edit = EDITS[name]
    root = support.write(tmp_path, files | NOTHING | FILLER)
    recalled_plan(Project(root, {}), Cache())
    assert shared
    support.write(root, edit)
    fresh = planner.make_plan(Project(root, {}))
    assert fresh.targets and said(recalled_plan(Project(root, {}), Cache())) == said(fresh)


def test_a_worker_that_dies_costs_only_time(shared, monkeypatch, tmp_path):
    root = support.fixture("demo", tmp_path / "demo")
    monkeypatch.setattr(Memory, "knowledge", lambda *_: os._exit(1))
    plan = planner.make_plan(Project(root, {}), may_fork=True)
    assert not shared and said(plan) == said(planner.make_plan(Project(root, {})))
