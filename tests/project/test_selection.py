"""`select`, `ignore` and `per-file-ignores` choose findings, and the hook fails on few."""

import pytest

from tests import support
from tests.plan.test_closing import TIED

ADDED = "def add(a: Float8_e4m3fn) -> Float8_e4m3fn:\n    return a + a\n"
CAST = "def scale(x: Float32) -> Scalar[DType.float8_e8m0fnu]:\n    return x.cast[DType.float8_e8m0fnu]()\n"
FILES = {"src/kept.mojo": TIED, "src/cast.mojo": CAST, "tests/add.mojo": ADDED}
ALL = {"kept-target", "e8m0-cast", "float8-operator"}


@pytest.mark.parametrize(
    ("settings", "flags", "left"),
    [
        ("", [], ALL),
        ("", ["--select", "kept-target"], {"kept-target"}),
        ("", ["--ignore", "e8m0,kept-target"], {"float8-operator"}),
        ('ignore = ["ALL"]', ["--select", "e8m0-cast"], {"e8m0-cast"}),
        ('per-file-ignores = { "tests/**" = ["float8-operator"] }', [], ALL - {"float8-operator"}),
        ('per-file-ignores = { "!src/*.mojo" = ["ALL"] }', [], ALL - {"float8-operator"}),
        ('per-file-ignores = { "cast.mojo" = ["ALL"] }', [], ALL - {"e8m0-cast"}),
    ],
)
def test_the_findings_that_are_left(settings, flags, left, tmp_path):
    support.write(tmp_path, FILES | {"migrate-dtypes.toml": settings})
    assert {f["rule"] for f in support.report(tmp_path, "--check", *flags)["findings"]} == left


def test_a_rule_that_does_not_exist_is_an_error(tmp_path):
    done = support.command(support.write(tmp_path, FILES), "--ignore", "kept-targt", text=True)
    assert done.returncode == 2 and "the nearest are kept-target" in done.stderr


def test_an_ignored_finding_blocks_no_migration(tmp_path):
    root = support.fixture("demo", tmp_path)
    assert support.report(root, "--ignore", "ALL")["changes"] == support.report(root)["changes"]


def test_the_hook_is_silent_on_what_is_kept_and_fails_on_an_error(tmp_path):
    root = support.commit(support.write(tmp_path, {"kept.mojo": TIED, "cast.mojo": CAST}))
    done = support.command(root, "--hook", text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
    support.commit(support.write(root, {"add.mojo": ADDED}))
    done = support.command(root, "--hook", text=True)
    assert done.returncode == 1 and len(done.stdout.splitlines()) <= 4


def test_the_hook_s_command_has_the_hook_s_flags(tmp_path):
    root = support.commit(support.write(tmp_path, {"a.mojo": TIED}))
    done = support.command(root, "--hook", "--accept", "rounding", text=True)
    assert "`migrate-dtypes --accept rounding --write`" in done.stdout


def test_the_command_that_the_hook_prints_clears_its_failure(tmp_path):
    root = support.commit(support.fixture("demo", tmp_path))
    done = support.command(root, "--hook", text=True)
    assert done.returncode == 1 and "`migrate-dtypes --write`" in done.stdout
    support.command(root, "--write")
    assert support.command(support.commit(root), "--hook").returncode == 0
