"""--verify and --reformat."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import migrator
from migrator.errors import MigrationError
from migrator.output.verify.compiler import Compiler, find_compiler
from migrator.output.verify.judge import verify
from migrator.output.verify.printed import comparable_lines
from migrator.project.tree import Project
from tests import support
from tests.support import command, fixture, quant, source, tree, write

MAIN = "from mini import Mini\n\ndef main():\n    print(Mini.pack(1.1).raw)\n"
NO_TABLES = "*/probe?.mojo*) exit 1;;"


def small(root, **more):
    return write(root, {"mini.mojo": quant("mini"), "main.mojo": MAIN, **more})


def scripted(root, cases="", banner="Mojo 1.2.0 (0)"):
    """Put a compiler in the project's environment that acts on `case "$*"`, and else succeeds."""
    path = root / ".venv/bin/mojo"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\ncase "$*" in\n--version) echo "{banner}";;\n{cases}\nesac\n')
    path.chmod(0o755)
    return root


@pytest.mark.compiler
@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            b"exponent = 1",
            b"exponent = 2",
            [
                "Mini encode (mini.mojo): this compiler on this CPU disagrees",
                "main.mojo: its output changed",
            ],
        ),
        (b"size *= 64", b"size *= nothing", ["dtype_helpers.mojo:", "main.mojo: "]),
    ],
)
@pytest.mark.long
def test_a_planted_fault_is_caught(old, new, expected, tmp_path):
    plan = migrator.plan_migration(small(tmp_path))
    broken = replace(
        plan,
        changes=tuple(
            replace(each, after=each.after and each.after.replace(old, new))
            for each in plan.changes
        ),
    )
    regressions = verify(support.outcome(broken), Compiler(support.compiler("1.2"))).regressions
    assert len(regressions) == 2 and all(map(str.startswith, regressions, expected)), regressions


@pytest.mark.compiler
@pytest.mark.long
def test_a_newly_failing_test_stops_the_write_and_old_failures_stand_apart(tmp_path):
    pinned = 'from mini import Mini\n\ndef main() raises:\n    if Mini.pack(1.1).raw != {}:\n        raise Error("moved")\n'
    root = small(tmp_path, **{"main.mojo": pinned.format(0x38), "old.mojo": pinned.format(0)})
    before = tree(root)
    done = command(
        root,
        "--native",
        "Mini",
        "--verify",
        "--write",
        "--mojo",
        support.compiler("1.2"),
        text=True,
    )
    assert (done.returncode, tree(root)) == (1, before)
    assert "regression: main.mojo:" in done.stderr and "moved (it reaches Mini.pack)" in done.stderr
    assert "failed before too: old.mojo" in done.stderr


@pytest.mark.compiler
@pytest.mark.long
def test_a_tolerance_edit_that_was_not_needed_is_named(tmp_path):
    test = (
        source("demo/tests/test_blocks.mojo")
        .replace("quant", "blocks")
        .replace("0.45, 4.0, 9.5", "1.0, 6.0")
    )
    root = write(tmp_path, {"blocks.mojo": quant("blocks"), "test_blocks.mojo": test})
    plan = migrator.plan_migration(root, native=["Power"], only=["Power"])
    assert verify(support.outcome(plan), Compiler(support.compiler("1.2"))).notes == [
        "test_blocks.mojo:11: the test also passes with its old bound, so the edit was not needed"
    ]


@pytest.mark.parametrize(
    ("action", "said"), [("kill -SEGV $$", "crashed"), ("sleep 60", "timed out")]
)
def test_a_compiler_that_crashes_or_hangs(action, said, tmp_path, monkeypatch):
    monkeypatch.setattr("migrator.output.verify.compiler.TIMEOUT", 1)
    root = scripted(small(tmp_path), f"run*/after/*) {action};;")
    plan = migrator.plan_migration(root)
    [regression] = verify(support.outcome(plan), find_compiler(plan._project, None)).regressions
    assert regression.startswith(f"main.mojo: {said}")


@pytest.mark.compiler
def test_reformat_touches_only_files_that_were_formatted(tmp_path):
    root = fixture("demo", tmp_path)
    write(root, {"untidy.mojo": source("demo/main.mojo") + "\n\ncomptime WIDE  = 1\n"})
    write(root, {"quant/mini.mojo": quant("mini").replace("exponent = 1", "exponent  = 1")})
    assert command(root, "--write", "--reformat", "--mojo", support.compiler("1.2")).returncode == 0
    assert "WIDE  =" in (root / "untidy.mojo").read_text()
    assert "exponent = 1" in (root / "quant/dtype_helpers.mojo").read_text()


CUT = """from std.memory import bitcast


def to_bf16(value: Float32) -> UInt16:
    var bits = bitcast[DType.uint32](value)
    return UInt16(bits >> 16)
"""
E4M3 = """from std.math import nan


def e4m3(code: UInt8) -> Float32:
    var exponent = Int((code >> 3) & 0xF)
    var fraction = Int(code & 7)
    if exponent == 15 and fraction == 7:
        return nan[DType.float32]()
    var size = Float32(fraction) / 512
    if exponent > 0:
        size = (1 + Float32(fraction) / 8) * Float32(2) ** Float32(exponent - 7)
    return -size if code >= 128 else size
"""
PINNED = '[dependencies]\nmojo = "==1.2.0"\n\n[tasks]\n'
REJECT = "echo 'x.mojo:1:1: error: unable to locate module' >&2; exit 1"
RAISE = "echo 'mojo: error: execution exited with a non-zero result: 1' >&2; exit 1"


@pytest.mark.compiler
@pytest.mark.long
def test_an_assertion_that_only_a_task_turns_on_stops_the_write(tmp_path):
    test = 'from codec import to_bf16\n\ndef main():\n    debug_assert(to_bf16(1.1) == 0x3F8C, "cut off")\n'
    tasks = 'test = { cmd = "mojo run -DASSERT=all -I../src test_codec.mojo", cwd = "tests" }'
    files = {"src/codec.mojo": CUT, "tests/test_codec.mojo": test, "pixi.toml": PINNED + tasks}
    before = tree(write(tmp_path, files))
    flags = ["--native", "all", "--verify", "--write", "--mojo", support.compiler("1.2")]
    done = command(tmp_path, *flags, text=True)
    assert (done.returncode, tree(tmp_path)) == (1, before)
    assert "cut off (it reaches to_bf16)" in done.stderr
    assert (
        "flags for tests/test_codec.mojo: -I src -D ASSERT=all (from task test in pixi.toml), "
        "--fp-mode contract=off (from migrate-dtypes), run in tests\n"
    ) in done.stderr


@pytest.mark.compiler
@pytest.mark.long
def test_a_suite_that_was_compiled_elsewhere_first_is_compared_in_full(tmp_path, monkeypatch):
    suite = """from std.testing import TestSuite, assert_equal
from codec import e4m3

def test_sign() raises:
    assert_equal(e4m3(5), -e4m3(133))

def main() raises:
    TestSuite.discover_tests[__functions_in_module()]().run()
"""
    files = {"codec.mojo": E4M3, "suite.mojo": suite}
    first, root = (write(tmp_path / name, files) for name in ("by hand", "project"))
    # The compile cache is under this folder, and hands out the path of the first copy.
    monkeypatch.setenv("XDG_CACHE_HOME", support._RESULTS.name)
    support.run("1.2", first, first / "suite.mojo", "--fp-mode", "contract=off")
    flags = ["--verify", "--mojo", support.compiler("1.2")]
    checked = support.report(root, *flags)["verification"]
    assert (checked["status"], checked["passed"]) == ("verified", ["suite.mojo"])
    assert checked["notes"] == []


SUITE = """value [ 1.5 ]
At /tmp/a/./t.mojo:5:17: 1 is not 2

Running 2 tests for /tmp/a b/./t.mojo
    PASS [ 0.001 ] test_one
    \x1b[93mSKIP\x1b[0m [ 0.002 ] test_two
--------
Summary [ 0.003 ] 2 tests run: 1 passed , 0 failed , 1 skipped
"""


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("0.00", "12.34", True),
        ("/tmp/a b/./", "", True),
        ("/tmp/a/./t.mojo:5:17", "t.mojo:7:9", True),
        ("/tmp/a/./", "/my project/", True),
        ("[ 1.5 ]", "[ 1.25 ]", False),
        ("value", "\x1b[91mvalue", False),
        ("not 2", "not 3", False),
        ("PASS", "SKIP", False),
        ("test_two", "test_three", False),
        ("Running 2", "Running 1", False),
    ],
)
def test_only_times_and_places_are_left_out_of_a_comparison(old, new, is_same):
    first, second = (
        comparable_lines(text, Path("/my project")) for text in (SUITE, SUITE.replace(old, new))
    )
    assert old in SUITE and (first == second) == is_same


@pytest.mark.parametrize(
    ("before", "after", "regression"),
    [
        (RAISE, REJECT, "main.mojo: x.mojo:1:1: error: unable to locate module"),
        (
            f"echo '  FAIL [ 0.1 ] test_a'; {RAISE}",
            f"echo '  FAIL [ 0.2 ] test_a'; echo '  FAIL [ 0.1 ] test_b'; {RAISE}",
            "main.mojo: FAIL test_b",
        ),
        (f"echo '  FAIL [ 0.1 ] test_a'; {RAISE}", f"echo '  FAIL [ 0.2 ] test_a'; {RAISE}", None),
    ],
)
def test_an_old_failure_hides_no_new_one(before, after, regression, tmp_path):
    cases = f"run*/before/*main.mojo) {before};;\nrun*/after/*main.mojo) {after};;\nrun*probe*) exit 1;;"
    checked = support.report(scripted(small(tmp_path), cases), "--verify")["verification"]
    assert checked["regressions"] == ([regression] if regression else [])


@pytest.mark.parametrize(
    "flags", [["--verify"], ["--reformat"], ["--native", "all", "--fit-tests"]]
)
def test_a_compiler_of_another_version_is_an_error(flags, tmp_path):
    before = tree(scripted(small(tmp_path), banner="Mojo 0.26.1.0 (156d3ac6)"))
    done = command(tmp_path, "--write", *flags, text=True)
    assert (done.returncode, tree(tmp_path)) == (2, before)
    assert "is Mojo 0.26.1, but the project is on Mojo 1.2.0 (pixi.toml); name such" in done.stderr


@pytest.mark.parametrize(
    ("pin", "banner", "is_allowed"),
    [
        ("1.2.0", "Mojo 1.2.0.dev2026093005 (0)", True),
        ("1.1.0", "Mojo 1.2.0.dev2026093005 (0)", False),
        ("1.0.0", "Mojo 1.0.0b3.dev2026070106 (0)", True),
        ("1.0.0b1", "Mojo 0.26.3.0.dev2026040105 (0)", True),
        ("1.0.0", "Mojo 1.0.0b2 (0)", False),
        ("1.2.0", "something else", False),
        (None, "Mojo 0.25.7.0 (0)", True),
    ],
)
def test_which_compilers_a_project_allows(pin, banner, is_allowed, tmp_path):
    manifest = pin and f'[dependencies]\nmojo = "=={pin}"\n'
    project = Project(scripted(small(tmp_path, **{"pixi.toml": manifest}), banner=banner), {})
    if is_allowed:
        assert find_compiler(project, None).banner == banner
    else:
        with pytest.raises(MigrationError, match=f"the project is on Mojo {pin} "):
            find_compiler(project, None)


@pytest.mark.compiler
def test_code_that_compiles_neither_before_nor_after_is_not_verified(tmp_path):
    needy = CUT.replace(
        "from std.memory import bitcast", "from std.memory import bitcast\nfrom absent import shift"
    )
    before = tree(
        write(tmp_path, {"codec.mojo": needy + "\ndef used() -> Int:\n    return shift()\n"})
    )
    flags = ["--native", "all", "--verify", "--write", "--mojo", support.compiler("1.2")]
    done = command(tmp_path, *flags, text=True)
    assert (done.returncode, tree(tmp_path)) == (1, before), done.stderr
    assert "Not verified with Mojo 1.2.0" in done.stderr and "Verified" not in done.stderr
    assert "not checked: codec.mojo: " in done.stderr and "module 'absent'" in done.stderr
    assert "because nothing could be checked." in done.stderr


@pytest.mark.parametrize("flags", [[], ["--quiet"], ["--check", "--quiet"]])
def test_new_files_that_compile_do_not_make_up_for_their_users(flags, tmp_path):
    before = tree(scripted(small(tmp_path), f"doc*dtype_*) ;;\n*.mojo*) {REJECT};;"))
    done = command(tmp_path, "--verify", "--write", *flags, text=True)
    assert (done.returncode, tree(tmp_path)) == (1, before)
    assert "could be neither run nor compiled" in done.stderr


def test_a_change_that_was_only_compiled_says_so(tmp_path):
    found = support.report(scripted(small(tmp_path), f"run*) {RAISE};;"), "--verify", "--write")
    checked = found["verification"]
    assert (found["written"], checked["status"], checked["passed"]) == (True, "verified", [])
    assert "the changes were only compiled: no program or table ran them" in checked["notes"]
    assert checked["builds"][0] == {
        "path": "main.mojo",
        "cwd": ".",
        "flags": [{"arguments": ["-I", "."], "source": "the project's layout"}],
    }


def test_a_run_with_no_changes_does_not_fail(tmp_path):
    root = scripted(write(tmp_path, {"main.mojo": "def main():\n    pass\n"}))
    done = command(root, "--verify", "--write", "--output-format", "json")
    assert (done.returncode, json.loads(done.stdout)["verification"]["status"]) == (0, "unchanged")


@pytest.mark.parametrize("flag", ["--verify", "--fit-tests"])
def test_each_set_of_flags_is_run_and_the_layout_is_added_only_where_needed(flag, tmp_path):
    tasks = 'a = "mojo run -I lib -D A=1 main.mojo"\nb = "mojo run -I other -D B main.mojo"'
    files = {"pixi.toml": PINNED + tasks, "lib/a.txt": "", "other/a.txt": ""}
    root, log = small(tmp_path / "project", **files), tmp_path / "log"
    scripted(
        root,
        f"""run*/after/*main.mojo) echo "$*" | sed "s|$PWD|.|g" >> '{log}';;
        doc*/before/project/other\\ /*) {REJECT};;\nrun*probe*) exit 1;;""",
    )
    done = command(root, "--native", "all", flag, "--mojo-args", "-D A=2", text=True)
    assert sorted(log.read_text().splitlines()) == [
        "run -I ./lib -D A=2 ./main.mojo",
        "run -I ./other -I . -D B -D A=2 ./main.mojo",
    ]
    said = "flags for main.mojo: -I lib (from task a in pixi.toml), -D A=2 (from mojo-args)"
    assert said in done.stderr


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("-I nowhere", "-I nowhere cannot be used, because there is no such folder"),
        ("-D 'A", "No closing quotation"),
        ("--wat", "cannot run a program with --wat: unrecognized argument"),
    ],
)
def test_bad_compiler_arguments_are_an_error(given, said, tmp_path):
    scripted(small(tmp_path), "*--wat*) echo 'mojo: error: unrecognized argument' >&2; exit 1;;")
    done = command(tmp_path, "--verify", f"--mojo-args={given}", text=True)
    assert done.returncode == 2 and said in done.stderr


@pytest.mark.compiler
@pytest.mark.parametrize(
    "last_lines",
    [
        "print(Mini.pack(1.1).raw, file=stderr)",
        'print(Mini.pack(1.1).raw)\n    raise Error("late")',
    ],
    ids=["on stderr", "before an old failure"],
)
@pytest.mark.long
def test_changed_output_is_seen(last_lines, tmp_path):
    main = "from mini import Mini\nfrom std.sys import stderr\n\ndef main() raises:\n    var idle = 0\n"
    plan = migrator.plan_migration(small(tmp_path, **{"main.mojo": f"{main}    {last_lines}\n"}))
    compiler = Compiler(support.compiler("1.2"))
    assert verify(support.outcome(plan), compiler).regressions == []
    changes = [
        replace(change, after=change.after and change.after.replace(b"(1.1)", b"(2.1)"))
        for change in plan.changes
    ]
    (found,) = verify(support.outcome(replace(plan, changes=tuple(changes))), compiler).regressions
    assert found.startswith("main.mojo: its output changed")


def test_the_unchanged_program_runs_again_only_if_something_differs(tmp_path):
    log, output = tmp_path / "calls.txt", tmp_path / "output.txt"
    cases = f'*/main.mojo*) echo "$1 $*" >> {log}; cat {output};; {NO_TABLES}'
    root = scripted(small(tmp_path / "project"), cases)

    def calls():
        log.write_text("")
        command(root, "--verify", env={"XDG_CACHE_HOME": str(tmp_path / "cache")})
        lines = log.read_text().splitlines()
        assert all(line.startswith("run ") for line in lines)
        return [side for line in lines for side in ("before", "after") if f"/{side}/" in line]

    output.write_text("56\n")
    assert (calls(), calls()) == (["before", "after"], ["after"])
    output.write_text("57\n")
    assert calls() == ["after", "before"]
    write(root, {"data.txt": "new"})
    assert calls() == ["before", "after"]


def test_nothing_is_recalled_if_a_program_writes_a_file(tmp_path):
    log = tmp_path / "calls.txt"
    root = scripted(
        small(tmp_path / "project"), f'*/main.mojo*) echo "$*" >> {log}; : > made;; {NO_TABLES}'
    )
    for _ in range(2):
        command(root, "--verify", env={"XDG_CACHE_HOME": str(tmp_path / "cache")})
    assert log.read_text().count("/before/project/main.mojo") == 2


def test_other_output_is_noted_where_it_is_allowed(tmp_path):
    root = scripted(
        small(tmp_path), f"*/before/*main.mojo*) echo 56;; */main.mojo*) echo 57;; {NO_TABLES}"
    )
    notes = support.report(root, "--verify", "--native", "all")["verification"]["notes"]
    assert "main.mojo: it prints something else, as this run allows" in notes
