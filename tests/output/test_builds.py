"""The flags that a project's tasks give each of its files."""

import json
import shlex
from pathlib import Path
from shutil import which

import pytest

from migrator.output.verify.builds import Builds
from migrator.output.verify.compiler import Compiler
from migrator.project.tree import Project
from tests.support import write

FILES = dict.fromkeys(["src/lib.mojo", "tests/a.mojo", "tests/b.mojo", "bench/c.mojo"], "")


def builds(tmp_path, manifest, name="pixi.toml", **files):
    root = write(tmp_path / "top/project", FILES | {name: manifest} | files)
    # This compiler accepts every argument, and lists no options.
    return Builds(Project(root, {"mojo-version": "1.2"}), Compiler(Path(which("true"))), [""])


def task(command):
    return f"[tasks]\ntest = {json.dumps(command)}\n"


def spelled(build):
    return shlex.join(word for flag in build.flags for word in flag.arguments)


def flags(found, path="tests/a.mojo"):
    return [spelled(build) for build in found.of_tasks(path)]


@pytest.mark.parametrize(
    "command",
    [
        "mojo run -I src -D X=1 tests/a.mojo",
        "mojo -Isrc -DX=1 tests/a.mojo -D ITS_OWN",
        "pixi run mojo build tests/a.mojo -o a -I ./src/ -D 'X=1' -Xlinker -Ilinker",
        'mojo test -I"src" -D X="1" tests',
        "mojo format . && cd tests && mojo run -I ../src -D X=1 a.mojo | tee log",
        "(cd bench && mojo run c.mojo) && mojo run -I $PWD/src -D X=1 tests/a.mojo",
        "mojo run -I $PIXI_PROJECT_ROOT/src -D X=${LEVEL:-1} tests/a.mojo",
        "F='-I src -D X=1'; mojo run $F tests/a.mojo",
        "mojo run -I $(pwd)/src -D X=1 tests/{{ name }}.mojo",
        "mojo run -I ../project/src -D X=1 $FILE",
        "bash -c 'for f in tests/*.mojo; do mojo run -I src -D X=1 \"$f\"; done'",
        "find tests -name '*.mojo' | xargs -I {} mojo run -I src -D X=1 {}",
        "mojo run -I src -D X=1 tests/a.mojo && mojo build -D X=1 -I src tests/a.mojo",
    ],
)
def test_ways_to_write_a_command(command, tmp_path):
    found = builds(tmp_path, task(command))
    assert (flags(found), found.notes) == (["-I src -D X=1"], [])


@pytest.mark.parametrize(
    "command",
    [
        "mojo run -D X=1 tests/b.mojo tests/a.mojo",
        "echo mojo run -D X=1 tests/a.mojo",
        "mojo doc -I src tests/a.mojo",
        "cd $SOMEWHERE/.. && mojo run -D X=1 tests/a.mojo",
        "mojo --version",
        "mojo run -D 'X=1 tests/a.mojo",
    ],
)
def test_commands_that_do_not_run_a_program(command, tmp_path):
    assert flags(builds(tmp_path, task(command))) == []


@pytest.mark.parametrize(
    ("name", "manifest"),
    [
        ("mojoproject.toml", '[tasks]\nt.cmd = ["mojo", "-I src", "-DX=1", "tests/a.mojo"]'),
        (
            "pyproject.toml",
            '[tool.pixi.feature.f.tasks.t]\ncmd = "mojo -I ../src -D X=1 a.mojo"\ncwd = "tests"',
        ),
        ("pyproject.toml", '[tool.poe.tasks]\nt = ["ls", "mojo -I src -D X=1 tests/a.mojo"]'),
        (
            "pixi.toml",
            '[activation.env]\nL = "src"\n[tasks.t]\ncmd = "mojo -I $L -D X=$N tests/a.mojo"\nenv.N = "1"',
        ),
        (
            "pixi.toml",
            '[tasks.t]\ncmd = "mojo -I src -D X={{ n }} {{ file }}"\nargs = ["file", { arg = "n", default = "1" }]',
        ),
        ("tests/pixi.toml", task("mojo -I ../src -D X=1 a.mojo")),
    ],
)
def test_ways_to_write_a_task(name, manifest, tmp_path):
    assert flags(builds(tmp_path, manifest, name)) == ["-I src -D X=1"]


def test_a_file_that_no_task_runs_borrows_folders_and_what_its_neighbours_agree_on(tmp_path):
    command = (
        "mojo -I bench -D FAST bench/c.mojo; mojo -I src -D ASSERT=all -D A tests/a.mojo; "
        "mojo -D ASSERT=all tests/b.mojo"
    )
    found = builds(tmp_path, task(command))
    assert spelled(found.borrowed("tests/new.mojo")) == "-I src -I bench -I . -D ASSERT=all"
    assert spelled(found.borrowed("src/lib.mojo")) == "-I bench -I src -I ."


def test_folders_that_the_copy_lacks_come_after_the_sources(tmp_path):
    (tmp_path / "top/sibling").mkdir(parents=True)
    command = "mojo -I built -I ../sibling -I .. tests/a.mojo"
    found = builds(tmp_path, task(command), **{".gitignore": "built/\n", "built/lib.mojopkg": ""})
    top = (tmp_path / "top").resolve()
    assert flags(found) == [f"-I .. -I . -I {top}/project/built -I {top}/sibling -I {top}"]


@pytest.mark.parametrize(
    ("flag", "reason"),
    [
        ("-I $LIBS/x", "it depends on a value that the manifest does not give"),
        ("-D X=$LEVEL", "it depends on a value that the manifest does not give"),
        ("-I ../..", "it would find the project itself and not the copy"),
        ("-I gone", "there is no such folder"),
    ],
)
def test_a_flag_that_cannot_be_passed_on_gets_a_note(flag, reason, tmp_path):
    found = builds(tmp_path, task(f"mojo run {flag} -I src tests/a.mojo"))
    assert flags(found) == ["-I src"]
    assert found.notes == [f"{flag} (from task test in pixi.toml) was left out, because {reason}"]


def test_an_equals_sign_is_part_of_the_folder_as_it_is_for_the_compiler(tmp_path):
    found = builds(tmp_path, task("mojo run -I=src tests/a.mojo"))
    assert flags(found) == [""] and found.notes[0].startswith("-I =src ")


def test_the_settings_add_flags_and_replace_a_definition(tmp_path):
    settings = {"migrate-dtypes.toml": 'mojo-args = "-O0 -DX=2,3 -I bench"'}
    found = builds(tmp_path, task("mojo -I src -D X=1 -D Y tests/a.mojo"), **settings)
    assert flags(found) == ["-I bench -I src -D Y -D X=2,3 -O0"]
