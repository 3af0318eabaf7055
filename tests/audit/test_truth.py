"""What the audit says of programs that are easy to misjudge, held against the compiler."""

import re
from pathlib import Path

import numpy as np
import pytest

import migrator
from migrator.plan.planner import make_plan
from migrator.project.tree import Project
from tests import support
from tests.support import found, write

SAMPLES = Path(__file__).with_name("samples")
WRONG, EDGES = "Wrong on ordinary finite values", "Wrong on overflow or subnormals"
RULE = "Different from the cast by a published rule"
MX = "E8M0 rounded down, as by the MX scale rule"
ROUNDED_FIRST = "E8M0 rounded down, from a maximum that is first rounded to a few bits"
SAYS = {
    "maximum_not_reset": ("Quantisers", "note[scale-clips]", "does not reset its maximum"),
    "nan_is_clamped": ("Different only on NaN or the sign of zero", "nan gives 448.0, not nan"),
    "unsigned_e4m3_scale": (WRONG, "code 0xb8 gives 1.0, not -1.0", "UE4M3"),
    "sign_not_masked_in_a_loop": (WRONG, "decode_e2m1  float4_e2m1fn"),
    "code_split_into_bytes": ("Different only on NaN or the sign of zero", "gives inf, not nan"),
    "magnitudes_for_a_search": ("Exact", "given a code with no sign"),
    "elements_not_clamped": (RULE, "note[scale-clips]", "[511] comes back as [nan]", "lose all"),
    "fnuz_infinity_is_nan": (RULE, "convention: ONNX saturating", "inf gives nan, not 57344.0"),
    "infinity_loses_its_sign": (EDGES, "code 0xfc gives inf, not -inf"),
    "e4m3_with_infinities": (EDGES, "code 0x78 gives inf", "IEEE-style E4M3"),
    "scale_of_a_quotient": (RULE, "convention: E8M0 rounded up"),
    "stored_exponent_differs": (RULE, "note[scale-clips]", "the E8M0 code of 2^8 times that scale"),
    "scale_multiplies": ("Quantisers", "note[scale-clips]", "multiplies its elements by the scale"),
    "masked_lanes": ("Exact", "given a code of 7 or less"),
    "half_without_sign": (WRONG, "code 0xbc00 gives 1.0, not -1.0"),
    "half_from_bits": (EDGES, "narrowed  float16  encode", "the Float32 with those bits"),
    "rounder_without_subnormals": (EDGES, "snapped  float8_e4m3fn  encode"),
    "stored_scale_differs": (
        "Quantisers",
        "note[scale-clips]",
        "stores that scale rounded to float8_e4m3fn",
    ),
    "guard_with_and": (EDGES, "code 0x00 gives 0.0,", "code 0xff gives 7.0, not nan"),
    "e4m3_from_half_correct": ("Exact", "half_to_e4m3  float8_e4m3fn  encode"),
    "branch_under_a_target_test": (EDGES, "code 0x0001 gives 6.1035156e-05, not 5.9604645e-08"),
    "first_term_of_sum": ("Exact", "f  bfloat16  decode inline"),
    "half_carry_lost": (WRONG, "1.9999 gives 1.0, not 2.0"),
    "magnitude_only": ("Exact", "its callers are not seen to rule out"),
    "mxfp4_half_scale_correct": (RULE, "doubled FP4 table with a halved scale", "0xff gives 1.7"),
    "mxfp4_half_scale_plain_table": (WRONG, "code 0x7f gives 0.5, not 1.0", "results are half"),
    "mxfp4_ocp_rule": (RULE, "convention: E8M0 rounded down", "7.6 gives 1.0, not 2.0"),
    "ocp_conforming": (RULE, "OCP non-saturating", "1000.0 gives nan, not 448.0", "MX scale rule"),
    "relu_after_decode": ("Exact", ", 1 target"),
    "scale_code_zero": ("Not decided", "not decided on 0x00"),
    "sign_applied_later": ("Exact", "a sign that is applied elsewhere"),
    "leading_one_kept": (WRONG, "float16", "1.0 gives 1.9990234, not 1.0"),
    "doubled_fp4_integers": ("Exact", "twice the standard's, as integers", "on the way"),
    "e4m3_no_rebias": (WRONG, "code 0x38 gives 7.523164e-37, not 1.0", "2^-120 times"),
    "e8m0_signed_byte": (WRONG, "code 0x80 gives 1.1754944e-38, not 2.0"),
    "fp6_and_e3m4": (WRONG, "code 0x01 gives 0.25, not 0.125", "float6_e3m2fn", "float8_e3m4"),
    "fp8_range_half_used": ("Quantisers", "its elements reach only 224 of 448"),
    "e8m0_to_bf16_pair": (EDGES, "code 0x00 gives 0.0,", "code 0xff gives inf"),
    "fp4_threshold_lanes": ("Different only on NaN or the sign of zero", "snap  float4_e2m1fn"),
    "upper_half_by_index": (RULE, "convention: bfloat16 truncation"),
    "nvfp4_no_tensor_scale": ("Exact", "note[scale-clips]", "[10000] comes back as [2688]"),
    "pun_through_address": (EDGES, "code 0x0001 gives 0.0,", "code 0x7c00 gives 0.0, not inf"),
}
"""For each sample, the first heading of its report, and some things that the report says."""
CALLS = {
    "half_from_bits": "narrowed(bitcast[DType.uint32](x))",
    "guard_with_and": "total([UInt8(bits)])",
    "branch_under_a_target_test": "widen(UInt16(bits))",
    "half_carry_lost": "float_to_half(x)",
    "mxfp4_half_scale_correct": "half_of_e8m0(UInt8(bits))",
    "mxfp4_half_scale_plain_table": "e8m0_scale(UInt8(bits))",
    "ocp_conforming": "to_e5m2_unsaturated(x)",
    "leading_one_kept": "store_as_f16(x)",
    "e4m3_no_rebias": "Float32(e4m3_to_bf16(UInt8(bits)))",
    "e8m0_signed_byte": "e8m0_to_float(bitcast[DType.int8](UInt8(bits)))",
    "fp6_and_e3m4": "decode_fp6_e2m3(UInt8(bits))",
    "e8m0_to_bf16_pair": "bitcast[DType.float32](scale_pair(UInt8(bits)) << 16)",
    "upper_half_by_index": "bitcast[DType.uint16](chop(x))",
    "pun_through_address": "widen(UInt16(bits))",
}
"""How to run the first target of a sample on `bits`, or on the float `x` that has those bits."""


def project(root, name, **more):
    return write(root, {"main.mojo": (SAMPLES / f"{name}.mojo").read_text(), **more})


@pytest.mark.parametrize("name", SAYS)
def test_the_report_on_a_sample(name, tmp_path):
    heading, *phrases = SAYS[name]
    report = support.command(project(tmp_path, name), text=True).stderr
    assert report.splitlines()[2] == f"{heading}:"
    assert [phrase for phrase in phrases if phrase not in report] == []
    strict = migrator.plan_migration(tmp_path, strict=True)
    fails = any(f.severity != "note" and f.rule != "legacy-dtype" for f in strict.findings)
    is_wrong = heading in (WRONG, EDGES) and name != "infinity_loses_its_sign"
    assert fails == (is_wrong or "note[scale-clips]" in phrases) or name == "guard_with_and"
    assert strict.targets == make_plan(Project(tmp_path, {"strict": True}), exhaustive=True).targets


@pytest.mark.compiler
def test_the_compiled_samples_give_their_witnesses(tmp_path):
    lines, expected = [], []
    for name, call in CALLS.items():
        target = migrator.plan_migration(project(tmp_path / name, name)).targets[0]
        conversion = target.conversions[0]
        causes = [c for c in conversion.original_vs_native.causes if c.old.startswith("0x")]
        assert causes, name
        code = (SAMPLES / f"{name}.mojo").read_text().replace("def main()", "def unused()")
        code += f"\ndef run(bits: UInt32):\n    var x = bitcast[DType.float32](bits)\n    print({call})\n"
        head = "" if "import bitcast" in code else "from std.memory import bitcast\n"
        write(tmp_path / "all", {f"{name}.mojo": head + code})
        lines += [f"    {name}.run({cause.input} + zero)\n" for cause in causes]
        is_code = conversion.direction == "encode"
        expected += [str(np.float32(int(c.old, 16) if is_code else c.old_decimal)) for c in causes]
    main = "from std.sys import argv\n" + "".join(f"import {name}\n" for name in CALLS)
    main += "\ndef main():\n    var zero = UInt32(len(argv()) - 1)\n" + "".join(lines)
    root = write(tmp_path / "all", {"main.mojo": main})
    printed = support.run("1.2", root, "main.mojo", "--disable-warnings").split()
    assert [str(np.float32(number)) for number in printed] == expected


def test_a_sum_is_no_part_of_the_decode_that_is_rewritten(tmp_path):
    plan = migrator.plan_migration(project(tmp_path, "first_term_of_sum"), accept=support.BFLOAT16)
    assert "s += Float32(bitcast[DType.bfloat16](c[k]))" in support.after(plan, "main.mojo")


@pytest.mark.parametrize("name", ["magnitude_only", "mxfp4_half_scale_correct"])
def test_native_leaves_what_no_cast_can_stand_for(name, tmp_path):
    plan = migrator.plan_migration(project(tmp_path, name), native=["all"])
    assert (plan.changes, {target.status for target in plan.targets}) == ((), {"kept"})


def test_the_json_has_conventions_and_quantisers(tmp_path):
    report = support.report(project(tmp_path, "mxfp4_ocp_rule"))
    conventions = [c["convention"] for target in report["targets"] for c in target["conversions"]]
    assert conventions == ["OCP saturating", MX]
    (quantiser,) = report["quantisers"]
    assert (quantiser["name"], quantiser["dtype"]) == ("quantise", "float4_e2m1fn")
    assert (quantiser["worst_loss"], "OCP rule" in quantiser["rule"]) == (0.25, True)


def test_a_configured_target_is_judged_in_any_view_or_told_why_not(tmp_path):
    settings = '[dtypes]\ne4m3_to_bf16 = "float8_e5m2"\nmain = "bfloat16"\n'
    root = project(tmp_path, "e4m3_no_rebias", **{"migrate-dtypes.toml": settings})
    plan = migrator.plan_migration(root)
    assert [(t.name, t.dtype) for t in plan.targets] == [("e4m3_to_bf16", "float8_e5m2")]
    (message,) = (f.message for f in plan.findings if f.rule == "unknown-format")
    assert (
        message
        == "`dtypes` names main, which cannot be judged because of a function without arguments"
    )


HEAD = "from std.math import isnan, nan\nfrom std.memory import bitcast\n\n"
HALF = """def widen(h: UInt16) -> Float32:
    var e = UInt32(h >> 10) & 31
    if e == 0:
        return Float32(h & 1023) * (-5.9604644775390625e-08 if h >> 15 else 5.9604644775390625e-08)
    var top = UInt32(h >> 15) << 31 | (255 if e == 31 else e + {bias}) << 23
    return bitcast[DType.float32](top | UInt32(h & 1023) << {shift})
"""
E4M3 = """def widen(b: UInt8) -> Float32:
    if {is_nan}:
        return nan[DType.float32]()
    var e = Int(b >> 3) & 15
    var size = Float32((Int(b & 7) + (8 if e else 0)) << max(e, 1)) / {unit}
    return -size if b > 127 else size
"""
NARROW = """def narrow(x: Float32) -> UInt8:
    var word = Int(bitcast[DType.uint32](x))
    var e = max(min((word >> 23 & 255) - {bias}, 30), 0)
    return UInt8(word >> 24 & 128 | e << 2 | word >> {shift} & 3)
"""


def judged(root, code):
    plan = migrator.plan_migration(write(root, {"main.mojo": HEAD + code}), strict=True)
    return plan, [(t.dtype, c) for t in plan.targets for c in t.conversions]


@pytest.mark.parametrize(
    ("code", "dtype", "old", "new"),
    [
        (HALF.format(bias=113, shift=13), "float16", "2.0", "1.0"),
        (HALF.format(bias=127, shift=13), "float16", "32768.0", "1.0"),
        (HALF.format(bias=112, shift=12), "float16", "1.4995117", "1.9990234"),
        (HALF.format(bias=112, shift=14), "float16", "1.999023", "1.0"),
        (E4M3.format(is_nan="b & 127 == 127", unit=2048), "float8_e4m3fn", "0.5", "1.0"),
        (E4M3.format(is_nan="b == 128", unit=1024), "float8_e4m3fnuz", "2.0", "1.0"),
        (NARROW.format(bias=110, shift=21), "float8_e5m2", "4.0", "1.0"),
        (NARROW.format(bias=112, shift=20), "float8_e5m2", "1.0", "1.5"),
    ],
)
def test_a_wrong_bias_or_shift_is_still_that_formats_conversion(code, dtype, old, new, tmp_path):
    plan, [(found_dtype, conversion)] = judged(tmp_path, code)
    (cause,) = (c for c in conversion.original_vs_native.causes if c.cause == "rounding")
    assert (found_dtype, [f.severity for f in plan.findings]) == (dtype, ["warning"])
    assert float(cause.old_decimal) / float(cause.new_decimal) == pytest.approx(
        float(old) / float(new)
    )
    (target,) = migrator.plan_migration(tmp_path, native=["all"]).targets
    assert all(c.repairs or c.rewrite == "kept" for c in target.conversions)


def test_where_two_formats_fit_it_is_said(tmp_path):
    _, [(dtype, conversion)] = judged(tmp_path, E4M3.format(is_nan="False", unit=2048))
    assert (dtype, "float8_e4m3fn with a bias" in conversion.remarks[0]) == (
        "float8_e4m3fnuz",
        True,
    )


def test_a_nibble_that_is_read_as_signed_is_wrong(tmp_path):
    code = """def load(data: List[Int8], mut out: List[Float32]):
    for i in range(len(data)):
        var code = Int(data[i] >> 4)
        var e = (code & 7) >> 1
        var size = Float32(((code & 1) + (2 if e else 0)) << max(e, 1)) / 4
        out[i] = -size if code >= 8 else size
"""
    _, [(dtype, conversion)] = judged(tmp_path, code)
    (cause,) = (c for c in conversion.original_vs_native.causes if c.cause == "sign")
    assert (dtype, cause.input, cause.old_decimal) == ("float4_e2m1fn", "0x0a", "1.0")


@pytest.mark.parametrize(
    ("use", "verdict"),
    [
        ("return Float32(raw(b)) * 1.329227995784916e36", "different on nan"),
        ("return Float32(raw(b)) * scale", "unknown on"),
        ("print(raw(b))\n    return Float32(raw(b + 1)) * 1.329227995784916e36", "unknown on"),
        ("return Float32(raw(b)) * 2", "different on rounding subnormals nan"),
    ],
)
def test_a_factor_is_followed_to_the_caller(use, verdict, tmp_path):
    code = (SAMPLES / "e4m3_no_rebias.mojo").read_text().partition("def main")[0]
    code = (
        code.replace("e4m3_to_bf16", "raw")
        + f"def use(codes: List[UInt8], scale: Float32) -> Float32:\n    var b = codes[0]\n    {use}\n"
    )
    plan = migrator.plan_migration(write(tmp_path, {"main.mojo": code}))
    found_verdict = plan.targets[0].conversions[0].original_vs_native
    assert (
        " ".join([found_verdict.verdict, "on", *(c.cause for c in found_verdict.causes)]) == verdict
    )


ROUND = """def narrow(x: Float32) -> UInt16:
    var word = bitcast[DType.uint32](x)
    return UInt16((word + 0x7FFF + (word >> 16 & 1)) >> 16)

def store(values: List[Float32], mut out: List[UInt16]):
    for i in range(len(values)):
        var x = values[i]
"""


@pytest.mark.parametrize(
    ("call", "is_kept_away"),
    [
        ("out[i] = narrow(x)", False),
        ("out[i] = 0x7FC0 if isnan(x) else narrow(x)", True),
        ("if i > 0 and x == x:\n            out[i] = narrow(x)", True),
        ("if i > 0 or x == x:\n            out[i] = narrow(x)", False),
        ("out[i] = narrow(min(x, 1e30))", True),
        ("out[i] = narrow(min(x, 1e30)) + narrow(x)", False),
        ("out[i] = narrow(1.5)", False),
    ],
)
def test_the_guards_of_all_callers_confine_a_verdict(call, is_kept_away, tmp_path):
    _, [(_, conversion), *_] = judged(tmp_path, f"{ROUND}        {call}\n")
    assert (conversion.original_vs_native.causes == (), bool(conversion.requires)) == (
        is_kept_away,
    ) * 2


@pytest.mark.parametrize(
    "after", ["max({}, 0)", "abs({})", "-{}", "{} * 2", "{} + 1e-3", "min({}, 6)", "0 + {}"]
)
def test_what_comes_after_a_decode_is_no_part_of_it(after, tmp_path):
    value = after.format("bitcast[DType.float32](UInt32(code) << 16)")
    _, [(_, conversion)] = judged(
        tmp_path, f"def f(code: UInt16) -> Float32:\n    return {value}\n"
    )
    assert conversion.original_vs_native.equivalent


@pytest.mark.parametrize(
    ("name", "body", "says"),
    [
        ("fp8_to_float", "Float32(code) / 16", "code 0x38 gives 3.5, not 1.0"),
        (
            "decodeE5M2",
            "Float32(bitcast[DType.float8_e4m3fn](code))",
            "code 0x3c gives 1.5, not 1.0",
        ),
        ("e4m3_to_float", "Float32(bitcast[DType.float8_e4m3fn](code))", None),
        ("fp8_to_exponent", "Float32(code >> 3)", None),
        (
            "e8m0_to_float",
            "bitcast[DType.float32](UInt32(code - 1) << 23)",
            "code 0x7f gives 0.5, not 1.0",
        ),
        ("rgbe_to_float", "bitcast[DType.float32](UInt32(code - 1) << 23)", None),
        ("e8m0_to_reciprocal", "bitcast[DType.float32](UInt32(254 - code) << 23)", None),
        ("byte_to_float", "Float32(code) / 16", None),
    ],
)
def test_a_name_is_only_a_reason_to_look(name, body, says, tmp_path):
    plan, _ = judged(tmp_path, f"def {name}(code: UInt8) -> Float32:\n    return {body}\n")
    claims = [f for f in plan.findings if f.rule == "claimed-format"]
    assert [(f.severity, f.message.rpartition(": ")[2]) for f in claims] == (
        [("warning", says)] if says else []
    )


@pytest.mark.parametrize(
    ("body", "convention"),
    [
        ("word >> 23", MX),
        ("255 if isnan(x) else min((word + 0x7FFFFF) >> 23, 254)", "E8M0 rounded up"),
        ("255 if isnan(x) else min((word + 0x400000) >> 23, 254)", "E8M0 rounded to nearest"),
        ("255 if isnan(x) else min((word + 0x200000) >> 23, 254)", ROUNDED_FIRST),
        ("127 if x == 0 else word >> 23", None),
    ],
)
def test_a_scale_follows_a_rule_on_every_input_or_is_held_against_it(body, convention, tmp_path):
    code = f"def f(x: Float32) -> UInt8:\n    var word = bitcast[DType.uint32](abs(x))\n    return UInt8({body})\n"
    plan, [(_, conversion)] = judged(tmp_path, code)
    (finding,) = plan.findings
    assert (conversion.convention, finding.severity == "note") == (convention, bool(convention))
    assert convention or re.search(
        r"nearest rule \(.* MX scale rule\) on 1 input: 0.0 gives 1.0", finding.message
    )


def test_a_table_that_nested_loops_fill_is_judged(tmp_path):
    code = """def widen(code: UInt8) -> Float32:
    var table = List[Float32]()
    for sign in range(2):
        for e in range(4):
            for m in range(2):
                var size = Float32((m + (2 if e else 0)) << max(e, 1)) / 4
                table.append(-size if sign else size)
    return table[Int(code & 15)]
"""
    plan, [(dtype, conversion)] = judged(tmp_path, code)
    assert (dtype, conversion.original_vs_native.equivalent) == ("float4_e2m1fn", True)
    assert not found(plan, "unknown-format")


@pytest.mark.parametrize(
    ("more", "is_applied"),
    [("signs[i] = x < 0", True), ("total += x * x", False), ("signs[i] = x != x", False)],
)
def test_a_lost_sign_is_excused_only_by_code_that_can_read_it(more, is_applied, tmp_path):
    code = f"""def store(values: List[Float32], mut out: List[UInt16], mut signs: List[Bool], mut total: Float32):
    for i in range(len(values)):
        var x = values[i]
        {more}
        out[i] = UInt16((bitcast[DType.uint32](x) & 0x7FFFFFFF) >> 16)
"""
    _, [(_, conversion)] = judged(tmp_path, code)
    has_lost_it = any(cause.cause == "sign" for cause in conversion.original_vs_native.causes)
    assert (has_lost_it, bool(conversion.requires)) == (not is_applied, is_applied)


def test_a_big_endian_half_is_no_e5m2(tmp_path):
    code = HALF.format(bias=112, shift=13).replace("(h: UInt16)", "(raw: UInt16)")
    code = code.replace("    var e =", "    var h = raw >> 8 | raw << 8\n    var e =")
    assert [dtype for dtype, _ in judged(tmp_path, code)[1]] == ["float16"]


BLOCK = """def quantise(block: List[Float32], outer: Float32, mut out: List[Float8_e4m3fn]):
    var top = {start}
    for x in block:
        top = max(top, {size})
    var scale = {scale}
    for x in block:
        out.append((x / scale).cast[DType.float8_e4m3fn]())
"""
BY_BITS = {"start": "UInt32(0x800000)", "size": "bitcast[DType.uint32](x) & 0x7FFFFFFF"}
NARROW_SCALE = "Float32((top / 448 / outer).cast[DType.float8_e4m3fn]()) * {} + 1e-30"


@pytest.mark.parametrize(
    ("parts", "says"),
    [
        ({}, ""),
        ({"size": "x"}, "scale-clips: quantise takes its scale from the largest value"),
        ({"scale": "top / 127"}, "scale-too-large: the elements of quantise reach only 127 of 448"),
        (BY_BITS | {"scale": "bitcast[DType.float32](top) / 448"}, ""),
        (BY_BITS | {"scale": "bitcast[DType.float32](top) / 512"}, "scale-clips: quantise loses"),
        ({"scale": NARROW_SCALE.format("outer")}, ""),
        (
            {"scale": NARROW_SCALE.format("1")},
            "scale-clips: quantise leaves the tensor's scale out",
        ),
    ],
)
def test_a_quantiser_is_listed_and_its_scale_judged(parts, says, tmp_path):
    usual = {"start": "Float32(1e-10)", "size": "abs(x)", "scale": "top / 448"}
    plan, _ = judged(tmp_path, BLOCK.format(**usual | parts))
    (quantiser,) = plan.quantisers
    assert quantiser.rule and quantiser.worst_loss is not None
    assert [f"{f.rule}: {f.message}"[: len(says)] for f in plan.findings] == (
        [says] if says else []
    )


def test_explain_names_the_rounding_that_a_scale_is_held_to(tmp_path):
    done = support.command(project(tmp_path, "scale_of_a_quotient"), "--explain", "quantise")
    assert b"the standard (e8m0-rounding = up)" in done.stdout


def test_a_callers_power_of_two_is_no_nan_and_needs_no_rounding(tmp_path):
    code = """
from std.memory import bitcast

def to_scale(x: Float32) -> UInt8:
    if not x > 0:
        return 0
    return UInt8((bitcast[DType.uint32](x) + 0x200000) >> 23)

def scale_for(size: Float32) -> UInt8:
    var scale = Float32(1)
    while size / scale > 6:
        scale *= 2
    return to_scale(scale)
"""
    (target,) = migrator.plan_migration(write(tmp_path, {"a.mojo": code})).targets
    assert {c.cause for c in target.conversions[0].original_vs_native.causes} <= {"subnormals"}


@pytest.mark.parametrize(("is_first", "listed"), [(True, ["check"]), (False, [])])
def test_a_maximum_after_the_last_encoding_is_no_scale(is_first, listed, tmp_path):
    peak = "    for x in data:\n        worst = max(worst, abs(x))\n"
    encode = "    for x in data:\n        codes.append(x.cast[DType.float8_e4m3fn]())\n"
    code = "def check(data: List[Float32], mut codes: List[Float8_e4m3fn]):\n"
    code += "    var worst = Float32(0)\n" + (peak + encode if is_first else encode + peak)
    plan = migrator.plan_migration(write(tmp_path, {"a.mojo": code + "    print(worst)\n"}))
    assert [found.name for found in plan.quantisers] == listed


@pytest.mark.parametrize(
    ("seen", "index", "missing"),
    [
        ("1, 31", "at + i", 31),
        ("2, 32", "at + i", 1),
        ("at + 1, at + 31", "i", 31),
        ("2, 32, 2", "at + i", 1),
        ("1, 32", "at + i", None),
        ("16", "at + 2 * i + 1", 2),
        ("32", "at + 31 - i", None),
        ("1, count", "at + i", None),
        ("31", "at + i % 32", None),
    ],
)
def test_an_element_that_the_maximum_leaves_out(seen, index, missing, tmp_path):
    code = f"""
def quantise(x: List[Float32], at: Int, count: Int, mut codes: List[Float8_e4m3fn]):
    var peak = abs(x[at])
    for i in range({seen}):
        peak = max(peak, abs(x[{index}]))
    var scale = peak / 448 if peak > 0 else 1
    for i in range(32):
        codes.append((x[at + i] / scale).cast[DType.float8_e4m3fn]())
"""
    plan = migrator.plan_migration(write(tmp_path, {"a.mojo": code}))
    said = [re.search(r"leaves element (\d+)", f.message)[1] for f in plan.findings]
    assert said == ([str(missing)] if missing else [])
    assert [found.worst_loss for found in plan.quantisers] == [1 if missing else 0]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= peak /", "= max(peak, abs(x[31])) /"),
        ("max(peak, abs(x[i]))", "max(peak, max(abs(x[i]), next_size(x, i)))"),
        ("        codes.append(", "        if i < 31:\n            codes.append("),
        ("range(32)", "range(31)"),
    ],
)
def test_no_element_is_left_out(old, new, tmp_path):
    code = """
def next_size(x: List[Float32], i: Int) -> Float32:
    return abs(x[i + 1])

def quantise(x: List[Float32], mut codes: List[Float8_e4m3fn]) -> Float32:
    var peak = Float32(1e-9)
    for i in range(31):
        peak = max(peak, abs(x[i]))
    var scale = peak / 448
    for i in range(32):
        var item = x[i]
        codes.append((item / scale).cast[DType.float8_e4m3fn]())
    return scale * x[32]
"""
    assert found(migrator.plan_migration(write(tmp_path, {"a.mojo": code})), "scale-clips")
    plan = migrator.plan_migration(write(tmp_path, {"a.mojo": code.replace(old, new)}))
    assert (plan.findings, [seen.worst_loss for seen in plan.quantisers]) == ((), [0])


def test_a_code_that_is_put_right_afterwards_does_not_overflow(tmp_path):
    code = (SAMPLES / "elements_not_clamped.mojo").read_text()
    mended = "var code = to_code(block[i] * gain)\n        codes[i] = code - 1 if code & 127 == 127 else code"
    write(tmp_path, {"a.mojo": code.replace("codes[i] = to_code(block[i] * gain)", mended)})
    plan = migrator.plan_migration(tmp_path)
    assert (found(plan, "scale-clips"), plan.quantisers[0].worst_loss) == ([], 0.125)


def test_one_infinite_code_does_not_make_an_ieee_format(tmp_path):
    code = (SAMPLES / "e4m3_with_infinities.mojo").read_text()
    write(tmp_path, {"a.mojo": code.replace("if exponent == 15", "if code == 0x78")})
    report = support.command(tmp_path, text=True).stderr
    assert "code 0x78 gives inf" in report and "IEEE" not in report


def test_a_scale_made_from_a_maximum_gets_no_negative_witness(tmp_path):
    code = """
from std.memory import bitcast

def scale_of(block: List[Float32], mut scales: List[UInt8]):
    var peak = Float32(0)
    for x in block:
        if x > peak:
            peak = x
    scales.append(UInt8(max(Int(bitcast[DType.uint32](peak) >> 23) - 2, 0)))
"""
    (target,) = migrator.plan_migration(write(tmp_path, {"a.mojo": code})).targets
    causes = target.conversions[0].original_vs_native.causes
    assert causes and not any(cause.input_decimal.startswith("-") for cause in causes)


def test_a_ceiling_that_doubles_exact_powers_is_named(tmp_path):
    code = """
def round_up_e8m0(scale: Float32) -> UInt8:
    return UInt8(min((scale.to_bits[DType.uint32]() >> 23 & 255) + 1, 254))
"""
    plan = migrator.plan_migration(write(tmp_path, {"a.mojo": code}))
    (message,) = (f.message for f in plan.findings if f.rule == "claimed-format")
    assert message.endswith("1.0 gives 0x80, not 0x7f")


def test_a_count_of_quotients_is_only_a_least_count_of_inputs(tmp_path):
    targets = migrator.plan_migration(project(tmp_path, "mxfp4_ocp_rule")).targets
    (scale,) = (c for target in targets for c in target.conversions if "divided" in c.source)
    assert scale.original_vs_native.causes and not scale.original_vs_native.exact


@pytest.mark.parametrize(
    ("stored", "gain", "said"),
    [
        ("UInt8(max(exponent, 0))", "power", None),
        (
            "bitcast[DType.uint8]((peak * own / 448).cast[DType.float8_e4m3fn]())",
            "448 / peak",
            "e4m3fn",
        ),
        ("UInt8(exponent & 255)", "power", "the block [1e-38] gets a huge one"),
        ("UInt8(max(exponent, 0))", "448 / peak", "rounded to float8_e8m0fnu"),
        ("bitcast[DType.uint8]((peak / 448).cast[DType.float8_e4m3fn]())", "448 / peak", "e4m3fn"),
    ],
)
def test_the_stored_scale_is_held_against_the_one_that_is_used(stored, gain, said, tmp_path):
    code = f"""
from std.memory import bitcast

def quantise(block: List[Float32], own: Float32, mut codes: List[Float8_e4m3fn], mut scales: List[UInt8]):
    var peak = Float32(1e-40)
    for x in block:
        peak = max(peak, abs(x))
    var exponent = Int(bitcast[DType.uint32](peak) >> 23) - 8
    var power = bitcast[DType.float32](UInt32(254 - max(exponent, 0)) << 23)
    scales.append({stored})
    for x in block:
        codes.append((x * ({gain})).cast[DType.float8_e4m3fn]())
"""
    plan = migrator.plan_migration(write(tmp_path, {"a.mojo": code}))
    messages = [finding.message for finding in plan.findings if finding.rule == "scale-clips"]
    assert [said in message for message in messages] == [True] * bool(said)
