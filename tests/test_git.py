"""What git tracks and what is on disk can differ, and a hook sees the tree between the two."""

import os
import re
import shlex
import shutil
import subprocess

import pytest
import yaml

import migrator
from tests.support import FIXTURES, ROOT, command, commit, fixture, git, statuses, tree, write

DEMO = tree(FIXTURES / "demo")
HOOKS = {each["id"]: each for each in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())}
WORKFLOW = ".github/workflows/top.yml"


def hook(name, root, *flags, **options):
    return command(*shlex.split(HOOKS[name]["entry"])[1:], *flags, cwd=root, text=True, **options)


def fix(root, *flags):
    """The `git add` that the fixing hook prints."""
    done = hook("migrate-dtypes-fix", root, *flags)
    assert done.returncode == 1, done.stderr
    return re.search(r"git add .*", done.stderr)[0]


@pytest.fixture
def with_app(tmp_path):
    app = {"apps/app.mojo": DEMO["main.mojo"] + b"# another program\n"}
    return commit(write(fixture("demo", tmp_path / "demo"), app))


@pytest.mark.parametrize(
    "hide",
    [
        "sparse-checkout set quant tests",
        "sparse-checkout set --sparse-index quant tests",
        "update-index --skip-worktree apps/app.mojo",
        "update-index --assume-unchanged apps/app.mojo",
    ],
)
def test_a_tracked_file_that_is_not_checked_out_blocks(hide, with_app):
    git(with_app, *hide.split())
    (with_app / "apps/app.mojo").unlink(missing_ok=True)
    plan = migrator.plan_migration(with_app, only=["Mini", "Nibble"])
    [mini] = [each for each in plan.targets if each.status == "blocked"]
    assert (mini.name, statuses(plan)["Nibble"]) == ("Mini", "migrated")
    assert re.match(r"apps/app.mojo:\d+: .* not checked out", mini.reason)


def test_a_partial_clone_that_lacks_a_file_gets_no_patch(with_app, tmp_path):
    git(with_app, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", "--sparse", with_app.as_uri(), "clone")
    root = tmp_path / "clone"
    git(root, "sparse-checkout", "set", "quant", "tests", ".github")
    before = tree(root)
    for flags in ([], ["--write", "--allow-dirty"]):
        done = command(root, *flags, text=True)
        assert (done.returncode, done.stdout, "apps/app.mojo" in done.stderr) == (2, "", True)
    assert tree(root) == before


def test_a_deletion_that_is_not_staged_stops_a_write_that_could_break_the_file(with_app):
    (commit(write(with_app, {"other.mojo": "def f():\n    pass\n"})) / "other.mojo").unlink()
    (with_app / "apps/app.mojo").unlink()
    with pytest.raises(migrator.MigrationError, match=r"apps/app\.mojo is deleted but still"):
        migrator.apply_plan(migrator.plan_migration(with_app))
    git(with_app, "rm", "apps/app.mojo")
    migrator.apply_plan(migrator.plan_migration(with_app))
    assert not (with_app / "quant/mini.mojo").exists()


def test_a_repository_that_git_refuses_gets_gits_own_words(with_app, tmp_path):
    # Only root could give the folder away, so git is told to believe that someone did.
    wrapper = tmp_path / "bin/git"
    wrapper.parent.mkdir()
    wrapper.write_text(
        "#!/bin/sh\nexport GIT_TEST_ASSUME_DIFFERENT_OWNER=1 GIT_CONFIG_NOSYSTEM=1\n"
        f'GIT_CONFIG_GLOBAL=/dev/null exec {shutil.which("git")} "$@"\n'
    )
    wrapper.chmod(0o755)
    done = command(with_app, env={"PATH": str(wrapper.parent)}, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "safe.directory" in done.stderr


@pytest.mark.parametrize("layout", ["manifest", "no manifest", "sparse"])
def test_ci_files_above_the_project_are_named(layout, tmp_path):
    fixture("demo", tmp_path / "lib")
    if layout == "no manifest":
        (tmp_path / "lib/pixi.toml").unlink()
    steps = "".join(
        f"      - run: mojo {folder}/tests/test_brain.mojo\n" for folder in ("other", "lib")
    )
    files = {WORKFLOW: f"jobs:\n  t:\n    steps:\n{steps}", "other/tests/test_brain.mojo": ""}
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text(text)
    commit(tmp_path)
    if layout == "sparse":
        git(tmp_path, "sparse-checkout", "set", "lib")
    flags = ["--native", "Brain", "--mojo-version", "1.2", "--write"]
    done = command("lib", *flags, cwd=tmp_path, text=True)
    assert not (tmp_path / "lib/tests/test_brain.mojo").exists(), done.stderr
    assert re.findall(r"\S*top.yml\S* \S+", done.stderr) == [
        f"../{WORKFLOW}:5:19: warning[stale-reference]"
    ]


def test_an_included_gitlab_file_is_read_from_the_top_of_the_repository(tmp_path):
    job = "t:\n  script: mojo test tests/test_brain.mojo{} main.mojo\n"
    fixture("demo", tmp_path / "lib")
    write(tmp_path / "lib", {".gitlab-ci.yml": job.format(" lib/tests/test_brain.mojo")})
    commit(write(tmp_path, {"tests/test_brain.mojo": "", "main.mojo": ""}))
    plan = migrator.plan_migration(tmp_path / "lib", native=["Brain"])
    assert [c.after.decode() for c in plan.changes if "gitlab" in c.path] == [job.format("")]


@pytest.mark.parametrize(
    ("name", "earlier", "flags"),
    [
        ("demo", [], []),
        ("demo", [], ["--native", "all"]),
        ("demo", ["--only", "Mini"], []),
        ("packed", [], ["--fix-hazards"]),
    ],
)
def test_the_fixing_hook_gives_the_same_again_after_a_rollback(name, earlier, flags, tmp_path):
    root = commit(fixture(name, tmp_path))
    if earlier:
        fix(root, *earlier)
        commit(root)
    first = fix(root, *flags), tree(root)
    git(root, "checkout", "--", ".")
    assert (fix(root, *flags), tree(root)) == first
    subprocess.run(first[0], shell=True, cwd=root, check=True)
    assert git(root, "ls-files", "-mo", "--exclude-standard").stdout == b""


def test_leftovers_are_recognised_when_staged_or_still_partly_in_use(tmp_path):
    root = commit(fixture("demo", tmp_path))
    fix(root, "--only", "Mini")
    git(root, "add", "-u")
    first = fix(root), tree(root)
    git(root, "checkout", "--", ".")
    assert (fix(root), tree(root)) == first
    git(root, "checkout", "--", ".")
    git(root, "add", "-A")
    fix(root)
    assert tree(root) == first[1]


def test_someones_own_function_among_the_leftovers_is_not_lost(tmp_path):
    root = commit(fixture("demo", tmp_path))
    fix(root)
    git(root, "checkout", "--", ".")
    helpers = root / "quant/dtype_helpers.mojo"
    helpers.write_text(helpers.read_text() + "\n\ndef mine():\n    pass\n")
    fix(root)
    assert "def mine()" in helpers.read_text()


def test_a_hook_judges_only_what_git_tracks(tmp_path):
    root = commit(write(tmp_path, {"a.mojo": "def f():\n    pass\n"}))
    before = tree(write(root, {"scratch.mojo": DEMO["quant/mini.mojo"]}))
    assert [hook(name, root).returncode for name in HOOKS] == [0, 0]
    assert tree(root) == before
    assert command(root, "--check").returncode == 1


def test_a_hook_sees_the_index_of_the_commit_in_progress(tmp_path):
    workflow = "jobs:\n  t:\n    steps:\n      - run: mojo a.mojo\n"
    root = commit(write(tmp_path, {"a.mojo": "", WORKFLOW: workflow}))
    shutil.copy(root / ".git/index", root / ".git/next")
    index = {"GIT_INDEX_FILE": ".git/next"}
    git(root, "rm", "a.mojo", env=os.environ | index)
    assert "ci-missing-file" in hook("migrate-dtypes", root, "--strict", env=index).stdout
