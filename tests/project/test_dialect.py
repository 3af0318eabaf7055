"""What the tables say of each compiler's dialect and targets, held against the compiler."""

import pytest

import migrator
from migrator.catalog.tables import table
from migrator.catalog.versions import Mojo, release, releases
from migrator.project.toolchain.dialect import Dialect
from tests import support

SPELLINGS = table("dialects")["spellings"]


def test_each_example_is_rejected_just_where_its_record_says():
    for each in SPELLINGS:
        dialect = Dialect({"a.mojo": each["example"].encode()})
        rejecting = [version for version in releases()[1:] if dialect.rejected(version)]
        assert rejecting == [v for v in releases()[1:] if not Mojo(v).within(each)], each


@pytest.mark.long
def test_the_compiler_accepts_just_the_spellings_on_record(version, tmp_path):
    for each in SPELLINGS:
        (tmp_path / "a.mojo").write_text(each["example"] + "\n")
        done = support.mojo(version, tmp_path, "doc", "a.mojo")
        assert (done.returncode == 0) == Mojo(release(version)).within(each), (each, done.stderr)


def test_bfloat16_compiles_for_apple_silicon(version, tmp_path):
    code = """@export
def add(x: Float32, y: Float32) -> Float32:
    return (x.cast[DType.bfloat16]() + BFloat16(y)).cast[DType.float32]()
"""
    support.write(tmp_path, {"a.mojo": code}, version)
    target = ["--target-triple", "arm64-apple-macosx", "--target-cpu", "apple-m1"]
    done = support.mojo(version, tmp_path, "build", *target, "--emit", "asm", "a.mojo", "-o", "a.s")
    assert done.returncode == 0, done.stderr
    assert "fadd" in (tmp_path / "a.s").read_text()


def test_apple_silicon_draws_no_warning_and_its_suppressions_still_pass(tmp_path):
    files = {
        "pixi.toml": '[workspace]\nplatforms = ["osx-arm64"]\n[dependencies]\nmojo = "1.2"',
        "brain.mojo": support.quant("brain"),
        "a.mojo": "comptime A = 1  # migrate-dtypes: ignore[apple-silicon]\n",
    }
    plan = migrator.plan_migration(support.write(tmp_path, files))
    assert {each.rule for each in plan.findings}.isdisjoint({"apple-silicon", "unused-suppression"})
    assert b"reports nothing" in support.command(tmp_path, "--explain", "apple-silicon").stdout
