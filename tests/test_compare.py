"""benchmarks/compare.py says what differs between two builds."""

import pytest

from benchmarks.compare import Result, differences, examine
from tests.support import ROOT, quant, write


def test_targets_findings_and_patches(tmp_path):
    root = write(tmp_path, {"mini.mojo": quant("mini"), "blocks.mojo": quant("blocks")})
    old = examine(ROOT, root, [], 120)
    new = examine(ROOT, root, ["--only", "Mini"], 120)
    assert old.seconds > 0 and differences(old, old, 20) == []
    lines = [line.strip() for line in differences(old, new, 1000)]
    assert any(
        line.startswith("~ blocks.mojo:") and "Power: status migrated -> kept" in line
        for line in lines
    )
    assert any(line.startswith("- blocks.mojo:") and "[legacy-dtype]" in line for line in lines)
    assert "- blocks.mojo: no longer changed" in lines and "~ dtype_aliases.mojo" in lines
    assert any(line.startswith("old: +comptime") for line in lines)
    assert not any(line.startswith("~ mini.mojo") for line in lines)
    assert differences(old, new, 1)[-1].endswith("more lines")


def test_a_new_target_differs_and_a_new_key_does_not():
    target = {
        "path": "a.mojo",
        "line": 1,
        "name": "f",
        "dtype": "bfloat16",
        "status": "kept",
        "conversions": [],
    }
    old = Result({"targets": [target], "findings": []})
    new = Result({"targets": [target | {"added": 1}, target | {"line": 9}], "findings": []})
    assert differences(old, new, 20) == ["  targets:", "    + a.mojo:9 f: bfloat16, kept"]


@pytest.mark.parametrize(
    ("program", "timeout", "failure"),
    [
        ("raise KeyError('x')", 60, "failed with status 1: KeyError: 'x'"),
        ("import os; os.kill(os.getpid(), 9)", 60, "was killed by signal 9"),
        ("import time; time.sleep(60)", 0.2, "timed out after 0.2 s"),
        ("print('hello')", 60, "printed no JSON report"),
    ],
)
def test_a_build_that_fails(program, timeout, failure, tmp_path):
    site = write(tmp_path, {"migrator/__init__.py": "", "migrator/__main__.py": program})
    assert differences(Result(), examine(site, tmp_path, [], timeout), 20) == [
        "  the old build finished",
        f"  the new build {failure}",
    ]
