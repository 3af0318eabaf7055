"""--native keeps what a conversion did around its scale, and lists every change in every report."""

import json

import pytest

import migrator
from migrator.output.report.formats import to_json, to_markdown
from migrator.output.report.terminal import report
from tests.passes.sample import MINI, program
from tests.passes.test_surroundings import HALVES
from tests.support import after, migrate, outcome, quant, run, statuses, write

GUARDS = """if isinf(x):
            return Self(7) if x > 0 else Self(15)
        if x == 0:
            return Self(0)
        if scale < TINY:
            return Self(  # A block of nothing.
                16
            )
        var size = abs(x / scale)"""
NIBBLE = "from std.math import isinf\n\ncomptime TINY = Float32(1e-30)\n" + (
    quant("blocks")
    .partition("\n")[2]
    .replace("var size = abs(x / scale)", GUARDS)
    .replace(
        "        var size = sizes[",
        "        if self.code & 7 == 0:\n            return 0\n        var size = sizes[",
    )
)
SHRINK = """from std.memory import bitcast

def shrink(x: Float32, scale: Float32) raises -> UInt8:
    if scale < 0:
        raise Error("a negative scale")  # Callers rely on this.
    if x == 0:
        return 0
    var bits = bitcast[DType.uint32](x / scale)
    var size = min(bits & 0x7FFFFFFF, 0x43E00000)
    var sign = UInt8(bits >> 24) & 0x80
    if bits & 0x7FFFFFFF > 0x7F800000:
        return 0x7F
    return sign if size < 0x3C800000 else sign | UInt8((size >> 20) - (120 << 3))
"""
EDGES = """from std.math import inf
from std.sys import argv
from blocks import Nibble
from shrink import shrink

def main() raises:
    var huge = inf[DType.float32]() * Float32(len(argv()))
    var none = Float32(len(argv()) - 1)
    print(Nibble.pack(-huge, huge).unpack(huge), Nibble.pack(huge, huge).unpack(huge))
    print(Nibble.pack(1, none).code, Nibble(0).unpack(huge), Nibble.pack(6, 2).unpack(2))
    print(shrink(none, none), shrink(3, 2))
    try:
        _ = shrink(1, -1)
    except error:
        print(error)
"""


@pytest.mark.parametrize("in_steps", [False, True])
@pytest.mark.long
def test_what_came_before_the_scale_stays(in_steps, version, tmp_path):
    files = {"blocks.mojo": NIBBLE, "shrink.mojo": SHRINK, "main.mojo": EDGES}
    root = write(tmp_path, files, version)
    expected = "-inf inf\n0 0.0 6.0\n0 60\na negative scale\n"
    if in_steps:
        migrate(root)
    else:
        assert run(version, root) == expected
    plan = migrate(root, native=["Nibble", "shrink"])
    assert {each.name for each in plan.targets if each.native} == {"Nibble", "shrink"}
    assert run(version, root) == expected
    assert "# Callers rely on this." in after(plan, "shrink.mojo")
    assert "# A block of nothing." in after(plan, "dtype_helpers.mojo")
    assert migrator.plan_migration(root, native=["Nibble", "shrink"]).changes == ()


def listed(plan, *sentences):
    """Whether the text and the Markdown both say all of these."""
    pages = report(outcome(plan)), to_markdown(outcome(plan)).replace("\\", "")
    return all(each in page for each in sentences for page in pages)


def document(plan):
    return json.loads(to_json(outcome(plan)))


def notes(plan):
    found = [each for each in document(plan)["findings"] if each["rule"] == "native-change"]
    messages = [each["message"] for each in found]
    assert listed(plan, *messages)
    return "\n".join(messages)


def test_a_use_of_the_scale_that_cannot_stay_is_listed(tmp_path):
    code = SHRINK.replace("x / scale", "x / max(scale, 0.001)")
    plan = migrator.plan_migration(write(tmp_path, {"a.mojo": code}), native=["all"])
    assert "shrink loses what it does with `scale` at line 8" in notes(plan)


def test_other_scales_and_other_raw_values_are_listed(tmp_path):
    root = write(tmp_path, {"blocks.mojo": NIBBLE.replace("[0.0, 0.5,", "[0.0, 0.25,")})
    said = notes(migrator.plan_migration(root, native=["Nibble"]))
    assert "Nibble.pack becomes encode(x / scale), with infinity left unscaled" in said
    assert "raw values outside its own codes" in said
    plain = write(tmp_path, {"blocks.mojo": quant("blocks")})
    said = notes(migrator.plan_migration(plain, native=["Nibble"]))
    assert "at -1.0, 1.0 gives 0x02 now and 0x0a afterwards" in said


def test_a_merged_cast_and_another_nan_are_listed(tmp_path):
    plan = migrator.plan_migration(
        write(tmp_path, HALVES), native=["to_half", "Half", "Signalling"]
    )
    assert "to_half becomes the cast, and the compiler merges" in notes(plan)
    assert listed(plan, "inputs will give another NaN")


def test_an_unknown_conversion_is_listed_as_unproven(tmp_path):
    mini = quant("mini").replace("Float32(steps) / 512", "Float32(steps) / far()")
    files = {"mini.mojo": mini, "migrate-dtypes.toml": '[dtypes]\nMini = "float8_e4m3fn"'}
    plan = migrator.plan_migration(write(tmp_path, files), native=["Mini"])
    assert statuses(plan) == {"Mini": "migrated"}
    assert listed(plan, "unpack is replaced unproven")
    decoder = document(plan)["targets"][0]["conversions"][1]
    assert (decoder["rewrite"], decoder["original_vs_rewrite"]["verdict"]) == ("native", "unknown")


def test_every_cause_and_every_caller_is_listed(tmp_path):
    files = program("print(a + b, Mini(number=2.0))") | {"lib/mini.mojo": MINI}
    plan = migrator.plan_migration(write(tmp_path, files), native=["Mini"])
    causes = [c for each in plan.targets[0].conversions for c in each.original_vs_rewrite.causes]
    assert len(causes) > 2 and listed(plan, *(f"afterwards ({each.cause})" for each in causes))
    [other] = [each.name for each in plan.targets[0].conversions if not each.main]
    assert listed(plan, f"{other}: 1.1 encodes as 0x38")
    assert "calls a changed conversion: " in notes(plan) and "__add__" in notes(plan)
