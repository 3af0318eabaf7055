"""The wheel, the sdist, a git URL and the hooks, each used from outside the checkout."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support import FIXTURES, ROOT, commit, fixture, git


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a fresh repository, with nothing built."""
    copy = tmp_path_factory.mktemp("tool") / "tool"
    built = shutil.ignore_patterns(
        ".git", ".venv", "build", "dist", "*.so", "*.egg-info", "__pycache__", ".*_cache"
    )
    return commit(shutil.copytree(ROOT, copy, ignore=built))


@pytest.fixture(scope="module")
def packages(repository, tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", dist, repository], check=True)
    [wheel], [sdist] = (list(dist.glob(f"*{suffix}")) for suffix in (".whl", ".tar.gz"))
    return wheel, sdist


@pytest.mark.compiler
@pytest.mark.long
def test_the_manuals_hook_runs_from_the_wheel_with_no_c_compiler(packages, tmp_path):
    page = (ROOT / "docs/ci.md").read_text()
    config = re.search(r"```yaml\n(repos:\n  - repo: local.*?)```", page, re.DOTALL)[1]
    root = fixture("demo", tmp_path / "demo")
    (root / ".pre-commit-config.yaml").write_text(re.sub("<.*>", packages[0].as_uri(), config))
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    env = os.environ | {"PRE_COMMIT_HOME": str(tmp_path / "hooks"), "PATH": str(tmp_path / "bin")}
    hook = [sys.executable, "-m", "pre_commit", "run", "--all-files"]
    done = subprocess.run(hook, cwd=commit(root), env=env, capture_output=True, text=True)
    assert "quant/mini.mojo:9:8: warning[legacy-dtype]" in done.stdout, done.stdout


@pytest.mark.compiler
@pytest.mark.long
def test_the_wheel_the_sdist_and_a_git_url_each_run_the_main_job(repository, packages, tmp_path):
    wheel, sdist = packages
    assert "-cp311-abi3-" in wheel.name
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    demo, tools = fixture("demo", tmp_path / "demo"), tmp_path / "env/bin"
    for number, package in enumerate((wheel, sdist, f"git+{repository.as_uri()}")):
        again = ["--force-reinstall", "--no-deps"] if number else []
        subprocess.run(
            [tools / "pip", "install", "-q", "--no-compile", *again, package], check=True
        )
        done = subprocess.run(
            [tools / "migrate-dtypes"], cwd=demo, env={"PATH": ""}, capture_output=True, check=True
        )
        assert done.stdout == (FIXTURES / "demo.patch").read_bytes()


@pytest.mark.compiler
@pytest.mark.long
def test_a_commit_is_refused_then_fixed_then_accepted(repository, tmp_path):
    root = fixture("demo", tmp_path / "demo")
    env = os.environ | {"PRE_COMMIT_HOME": str(tmp_path / "hooks")}
    revision = git(repository, "rev-parse", "HEAD", text=True).stdout.strip()

    def attempt(*hooks):
        listed = "".join(f"      - id: {each}\n" for each in hooks)
        (root / ".pre-commit-config.yaml").write_text(
            f"repos:\n  - repo: {repository.as_uri()}\n    rev: {revision}\n    hooks:\n{listed}"
        )
        git(root, "add", "-A")
        done = git(root, "commit", "-m", "Add the project", env=env, check=False, text=True)
        return done.returncode, done.stdout + done.stderr

    git(root, "init", "-q")
    subprocess.run([sys.executable, "-m", "pre_commit", "install"], cwd=root, env=env, check=True)
    status, said = attempt("migrate-dtypes")
    assert (status, "quant/mini.mojo:9:8: warning[legacy-dtype]" in said) == (1, True), said
    status, said = attempt("migrate-dtypes-fix")
    assert (status, "git add -- " in said, "quant/dtype_helpers.mojo" in said) == (1, True, True), (
        said
    )
    status, said = attempt("migrate-dtypes-fix", "migrate-dtypes")
    assert (status, said.count("Passed")) == (0, 2), said
    (root / "tests/test_brain.mojo").unlink()
    status, said = attempt("migrate-dtypes\n        args: [--strict, --select, ci]")
    assert (status, "warning[ci-missing-file]" in said) == (1, True), said
