"""The commands that a report closes with do what they say."""

import re
import shlex

import pytest

from tests import support
from tests.passes.test_repairs import (
    BY_POWERS,
    FUSED,
    GUARDED_CAST,
    HEAD,
    LADDER,
    OVERFLOWING,
    TABLE,
)

KERNEL = """from std.gpu import global_idx
from std.memory import bitcast


def widen(codes: Pointer[UInt16, MutAnyOrigin], out_: Pointer[Float32, MutAnyOrigin]):
    var word = UInt32(codes[unsafe_offset=global_idx.x]) << 16
    out_[unsafe_offset=global_idx.x] = bitcast[DType.float32](word)
"""
DOUBLE = """def to_half(value: Float64) -> UInt16:
    var word = bitcast[DType.uint32](Float32(value))
    var sign = UInt16(word >> 16) & 0x8000
    var power = Int((word >> 23) & 255) - 112
    if power < 1:
        return sign
    if power > 30:
        return sign | 0x7C00
    return sign | UInt16(power << 10) | UInt16((word >> 13) & 1023)
"""
TIED = HEAD + LADDER.replace("size <= 2.5", "size < 2.5")


def migrated(report):
    return sum(target["status"] == "migrated" for target in report["targets"])


def test_each_command_migrates_as_many_targets_as_it_says(tmp_path):
    root = support.fixture("demo", tmp_path)
    first = support.report(root)
    assert 3 <= len(first["next"]) <= 4
    changes = [first["changes"]]
    for command in first["next"]:
        report = support.report(root, *command["flags"])
        assert migrated(report) == command["migrated"]
        assert command["slower"] == any(f["rule"] == "slower-code" for f in report["findings"])
        assert report["changes"] not in changes
        assert command["flags"] not in [later["flags"] for later in report["next"]]
        changes.append(report["changes"])


def test_the_printed_command_mends_the_bug_and_then_nothing_is_advised(tmp_path):
    support.write(tmp_path, {"a.mojo": TIED})
    text = support.command(cwd=tmp_path, text=True).stderr
    assert "to_fp4 is kept: a run changes no result unless asked; --accept rounding mends" in text
    (printed,) = re.findall(r"(?m)^  migrate-dtypes (.*)", text)
    support.command(*shlex.split(printed), "--write", cwd=tmp_path)
    assert (tmp_path / "a.mojo").read_text() == HEAD + LADDER
    assert support.report(tmp_path)["next"] == []


def said_of(root, code):
    """Return the text report as one line, and each command's summary by its flags."""
    support.write(root, {"a.mojo": HEAD + code})
    text = " ".join(support.command(cwd=root, text=True).stderr.split())
    return text, {" ".join(c["flags"]): c["summary"] for c in support.report(root)["next"]}


def test_an_overflow_that_ocp_allows_is_named_and_not_mended_by_itself(tmp_path):
    text, said = said_of(tmp_path, OVERFLOWING)
    assert "OCP allows its overflow; the cast saturates" in text
    assert "--accept infinity" not in said
    assert "it mends 1 wrong conversion" in said["--accept infinity,overflow,rounding"]


def test_a_command_that_leaves_a_fault_does_not_claim_the_mend(tmp_path):
    code = FUSED.replace("abs(scaled) >= 448.0", "word & 0x7FFFFFFF >= 0x43700000")
    text, said = said_of(tmp_path, code.replace("isnan(scaled)", "False"))
    assert "--accept rounding mends a part of it" in text
    assert "it partly mends 1 wrong conversion" in said["--accept rounding"]


def test_a_fault_against_a_rule_is_mended_by_the_causes_against_the_cast(tmp_path):
    code = """def to_brain(x: Float32) -> UInt16:
    var word = bitcast[DType.uint32](x)
    if isnan(x):
        return UInt16(word >> 16) | 0x40
    if word & 0x7F800000 == 0:
        return UInt16((word + 0x7FFF + ((word >> 16) & 1)) >> 16)
    return UInt16(word >> 16)
"""
    text, said = said_of(tmp_path, code)
    assert "--accept overflow,rounding mends it" in text
    assert "it mends 1 wrong conversion" in said["--native all"]


def test_no_flag_is_advised_that_would_spoil_what_a_later_factor_undoes(tmp_path):
    caller = "\n\ndef restore(code: UInt8, scale: Float32) -> Float64:\n"
    caller += "    print(code)\n    return Float64(from_fp4(code) * (scale * 0.5))\n"
    text, said = said_of(tmp_path, BY_POWERS.replace("(power - 1)", "power") + caller)
    assert "which a later factor undoes" in text and "so no flag changes it" in text
    assert not said


def test_one_command_mends_just_the_encoders_whose_codes_are_read_rightly(tmp_path):
    files = {"a.mojo": HEAD + GUARDED_CAST, "b.mojo": TIED, "c.mojo": TABLE.replace("4, 6", "4, 5")}
    report = support.report(support.write(tmp_path, files))
    (flags,) = (command["flags"] for command in report["next"] if "--only" in command["flags"])
    assert [change["path"] for change in support.report(tmp_path, *flags)["changes"]] == ["a.mojo"]
    assert sum("no decoder changes" in command["summary"] for command in report["next"]) == 2
    assert max(command["migrated"] for command in report["next"]) == 3


@pytest.mark.parametrize("folder", ["sub", "x,y"])
def test_a_command_spares_a_namesake(folder, tmp_path):
    decoder = "\n" * 20 + TABLE.replace("4, 6", "4, 5").replace("from_fp4", "to_fp8")
    support.write(tmp_path, {"a.mojo": HEAD + GUARDED_CAST, f"{folder}/a.mojo": decoder})
    (flags,) = (c["flags"] for c in support.report(tmp_path)["next"] if "--only" in c["flags"])
    assert [change["path"] for change in support.report(tmp_path, *flags)["changes"]] == ["a.mojo"]


def test_no_command_replaces_an_exact_table_by_other_code(tmp_path):
    done = support.command(support.write(tmp_path, {"a.mojo": TABLE}), text=True)
    assert "from_fp4 is kept: Mojo has no run-time cast" in done.stderr
    assert "migrate-dtypes " not in done.stderr and "Nothing to do" not in done.stderr


def test_a_write_that_changes_nothing_still_names_the_way_on(tmp_path):
    done = support.command(support.write(tmp_path, {"a.mojo": TIED}), "--write", text=True)
    assert "--accept rounding\n" in done.stderr


def test_a_check_plans_no_commands(tmp_path):
    assert support.report(support.write(tmp_path, {"a.mojo": TIED}), "--check")["next"] == []


def test_a_command_names_the_gpu_that_the_project_does(tmp_path):
    files = {"a.mojo": KERNEL, "build.sh": "mojo build --target-accelerator mi300x a.mojo\n"}
    report = support.report(support.write(tmp_path, files))
    command = report["next"][0]
    assert migrated(report) == 0
    assert command["flags"][:2] == ["--machines", "mi300x"] and "build.sh" in command["summary"]
    assert migrated(support.report(tmp_path, *command["flags"])) == 1


def test_native_replaces_an_encoder_from_float64(tmp_path):
    support.write(tmp_path, {"a.mojo": HEAD + DOUBLE})
    assert "--native replaces it" in support.command(tmp_path, text=True).stderr
    assert b"value.cast[DType.float16]()" in support.command(tmp_path, "--native", "all").stdout


@pytest.mark.parametrize(
    ("locked", "said"),
    [
        ("1.0.0b3.dev2026070105", "what 1.0.0b2 and 1.0.0 both allow"),
        ("1.2.0.dev2026110105", "what 1.1.0 and 1.2.0 both allow"),
        ("1.2.0", "Mojo 1.2.0 (pixi.toml)"),
    ],
)
def test_a_nightly_gets_what_its_neighbours_allow(locked, said, tmp_path):
    files = {"a.mojo": TABLE, "pixi.toml": f'[dependencies]\nmojo = "=={locked}"\n'}
    assert said in support.command(support.write(tmp_path, files), text=True).stderr


@pytest.mark.parametrize(
    ("name", "count"), [("sm_90a", 1), ("apple-m4", 1), ("nvidia:sm_80", 1), ("gfx1201", 0)]
)
def test_an_accelerator_has_the_casts_of_its_family(name, count, tmp_path):
    support.write(tmp_path, {"a.mojo": KERNEL})
    report = support.report(tmp_path, "--machines", name, "--accept", "nan-bits,flush")
    assert migrated(report) == count


def test_an_unknown_accelerator_gets_the_nearest_names(tmp_path):
    done = support.command(support.write(tmp_path, {}), "--machines", "gfx943", text=True)
    assert done.returncode == 2 and "the nearest are gfx942" in done.stderr


def test_no_command_that_moves_native_bfloat16_promises_its_speed(tmp_path):
    report = support.report(support.write(tmp_path, {"brain.mojo": support.quant("brain")}))
    assert report["next"][0]["flags"] == ["--accept", "nan-bits,flush"]
    assert report["next"][0]["summary"].endswith("even moving a 16-bit float can be.")


def test_native_replaces_a_decoder_into_float16(version, tmp_path):
    code = """
from std.sys import argv

def expand(code: UInt8) -> Float16:
    var field = Int((code >> 3) & 15)
    var size = Float16(code & 7) / 512.0
    if (code & 127) == 127:
        size = 0
    elif field > 0:
        size = (1.0 + Float16(code & 7) / 8.0) * (Float16(1 << field) / 128.0)
    return -size if code >= 128 else size

def main():
    print(expand(UInt8(0x37 + len(argv()))), expand(UInt8(0x7E + len(argv()))))
"""
    plan = support.migrate(support.write(tmp_path, {"main.mojo": code}, version), native=["all"])
    assert support.statuses(plan) == {"expand": "migrated"}
    assert support.run(version, tmp_path).split() == ["1.0", "nan"]
