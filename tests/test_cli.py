"""Flags, exit statuses and output formats."""

import json
import os
import pty
import subprocess
import sys

import pytest

import migrator
from migrator.cli import main
from tests import support
from tests.support import command, fixture, report, tree, write


@pytest.fixture
def demo(tmp_path):
    return fixture("demo", tmp_path / "demo")


@pytest.mark.parametrize(
    "flags",
    [
        ["--output-format", "xml"],
        ["--mojo-version", "latest"],
        ["--native", "Nothing"],
        ["--only", "Mini,"],
        ["--explain", "Nothing"],
        ["--plot", "a.png"],
        ["--write", "--verify", "--mojo", "no/such/mojo"],
        ["--wat"],
    ],
)
def test_bad_usage_gets_one_line_and_status_two(flags, demo):
    before = tree(demo)
    for done in (command(demo, *flags), command(demo / "missing")):
        assert (done.returncode, done.stdout, done.stderr.count(b"\n")) == (2, b"", 1)
    assert tree(demo) == before


def test_the_json_contract(demo):
    found = report(demo / "quant", "--only", "Mini")
    assert (found["schema"], found["mojo"], found["targets"][3]["path"]) == (
        1,
        {"version": "1.2.0", "source": "pixi.toml"},
        "mini.mojo",
    )
    found = report(demo)
    mini = found["targets"][3]
    assert {
        key: mini[key] for key in ("name", "kind", "path", "line", "dtype", "status", "reason")
    } == {
        "name": "Mini",
        "kind": "struct",
        "path": "quant/mini.mojo",
        "line": 9,
        "dtype": "float8_e4m3fn",
        "status": "migrated",
        "reason": None,
    }
    verdict = mini["conversions"][0]["original_vs_native"]
    assert (
        verdict["causes"][0].items()
        >= {"cause": "rounding", "input": "0x3f8ccccd", "old": "0x38", "new": "0x39"}.items()
    )
    assert verdict["differing"] == sum(each["count"] for each in verdict["causes"])
    assert {"path": "quant/mini.mojo", "action": "delete", "added": 0, "removed": 44} in found[
        "changes"
    ]
    assert set(found["findings"][0]) == {"rule", "severity", "path", "line", "column", "message"}


def test_exit_statuses(demo):
    def statuses(*runs):
        return [command(demo, *flags).returncode for flags in runs]

    assert statuses([], ["--check"], ["--exclude", "main.mojo"]) == [0, 1, 1]
    write(demo, {"extra.mojo": "from quant import Mini\n\ndef f(m: Mini):\n    print(hash(m))\n"})
    assert statuses(["--check", "--write"], ["--check", "--write"], ["--check"], []) == [1, 0, 0, 1]


def test_a_suppressed_declaration_is_kept_in_silence(demo):
    mini = demo / "quant/mini.mojo"
    mini.write_text(
        mini.read_text().replace(
            "struct Mini", "# migrate-dtypes: ignore[legacy-dtype]\nstruct Mini"
        )
    )
    plan = migrator.plan_migration(demo)
    assert support.statuses(plan)["Mini"] == "kept"
    assert [each for each in plan.findings if each.path == "quant/mini.mojo"] == []


def test_a_file_that_does_not_parse_is_named_and_blocks_nothing_that_it_cannot_use(demo):
    plan = migrator.plan_migration(
        write(demo, {"draft.mojo": "def f():\n    pass\n\ndef g(:\n    pass\n"}),
        accept=support.BFLOAT16,
    )
    assert support.found(plan, "syntax-error") == [("draft.mojo", 4)]
    assert set(support.statuses(plan).values()) == {"migrated"}


def test_text_from_files_is_escaped_in_every_format(tmp_path):
    name = "a,b:\x1b[2J*%.mojo"
    root = write(tmp_path, {name: b"comptime X = Float8_e8m0fnu(1.0)  # \x1b]0;title\x07 \xe9\n"})
    outputs = {
        kind: command(root, "--check", "--output-format", kind).stdout
        for kind in ("text", "json", "sarif", "github", "markdown")
    }
    assert not any(b"\x1b" in each or b"\x07" in each for each in outputs.values())
    assert (
        b"1 | comptime X = Float8_e8m0fnu(1.0)  # \\x1b]0;title\\x07 \\xe9\n  | "
        + b" " * 28
        + b"^\n"
        in outputs["text"]
    )
    assert outputs["github"].startswith(
        b"::error file=a%2Cb%3A\\x1b[2J*%25.mojo,line=1,col=29,title=e8m0-literal::"
    )
    assert rb"\[2J\*" in outputs["markdown"]
    assert json.loads(outputs["json"])["findings"][0]["path"] == name
    [result] = json.loads(outputs["sarif"])["runs"][0]["results"]
    assert (
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
        == "a%2Cb%3A%1B%5B2J%2A%25.mojo"
    )


def test_explain_and_plot(demo, tmp_path):
    done = command(demo, "--explain", "Mini", "--plot", tmp_path / "error.png", text=True)
    assert "1.1 (0x3f8ccccd): 1.0 (0x38) -> 1.125 (0x39)" in done.stdout
    assert (tmp_path / "error.png").read_bytes().startswith(b"\x89PNG")
    assert "whole byte" in command("--explain", "fp4-pointer-index", text=True).stdout


def test_colour_only_on_a_terminal(demo):
    assert b"\x1b" not in command(demo).stderr
    ours, theirs = pty.openpty()
    env = {"PYTHONPATH": str(support.ROOT), "TERM": "xterm"}
    subprocess.run(
        [sys.executable, "-m", "migrator", demo, "--native", "Mini"],
        stdout=subprocess.DEVNULL,
        stderr=theirs,
        env=env,
        check=True,
    )
    assert b"\x1b[32mnative" in os.read(ours, 65536)


def test_a_closed_pipe_is_no_error(demo):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", "migrator", demo, "--quiet"],
        stdout=writer,
        stderr=subprocess.PIPE,
        cwd=support.ROOT,
    )
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_project_without_low_precision_code_loads_no_heavy_library(tmp_path):
    write(tmp_path, {"a.mojo": "def rate(step: Int) -> Float32:\n    return 1 / Float32(step)\n"})
    loaded = command(tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"}, text=True).stderr
    assert "migrator.plan.planner" in loaded
    assert not [name for name in ("numpy", "libcst", "rich") if f" {name}\n" in loaded]


def test_every_public_name_exists():
    assert [getattr(migrator, name).__name__ for name in migrator.__all__] == migrator.__all__


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_report_that_cannot_be_printed_says_that_the_write_happened(demo):
    def run(*flags, **streams):
        arguments = [sys.executable, "-m", "migrator", demo, *flags]
        return subprocess.run(arguments, cwd=support.ROOT, text=True, **streams)

    with open("/dev/full", "w") as full:
        assert run("--wat", stderr=full).returncode == 2
        done = run("--write", "--output-format", "json", stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "the migration was written in full" in done.stderr and "backup-1" in done.stderr
    assert not (demo / "quant/mini.mojo").exists()


@pytest.mark.parametrize(
    ("failure", "said"),
    [
        (MemoryError(), "out of memory"),
        (RuntimeError("can't start new thread"), "can't start new thread"),
        (ImportError("advice\n\nfailed to map segment"), "failed to map segment"),
        (OSError(24, "Too many open files"), "Too many open files"),
    ],
)
def test_a_failure_of_the_machine_gets_one_line(failure, said, demo, monkeypatch, capfd):
    def fail(*_, **__):
        raise failure

    monkeypatch.setattr("migrator.plan.planner.make_plan", fail)
    assert main([str(demo)]) == 2
    [line] = capfd.readouterr().err.splitlines()
    assert line.startswith("migrate-dtypes: error: ") and said in line
