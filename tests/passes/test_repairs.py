"""A slip is mended by a small edit of the author's own code, and the compiler confirms it."""

import pytest

import migrator
from migrator.catalog.machines import Machine
from migrator.output.patch import line_counts
from migrator.passes.conversions.repairs import search
from tests import support

EVERYTHING = ["nan", "sign", "infinity", "zero", "overflow", "subnormals", "rounding"]
HEAD = "from std.math import isnan, nan\nfrom std.memory import bitcast\n\n\n"
LADDER = """def to_fp4(x: Float32) -> UInt8:
    var sign = UInt8((bitcast[DType.uint32](x) >> 28) & 8)
    var size = abs(x)
    # The midpoints between neighbours.
    if size <= 0.25:
        return sign
    if size < 0.75:
        return sign | 1
    if size <= 1.25:
        return sign | 2
    if size < 1.75:
        return sign | 3
    if size <= 2.5:
        return sign | 4
    if size < 3.5:
        return sign | 5
    if size <= 5.0:
        return sign | 6
    return sign | 7
"""
TABLE = """comptime _SIZES = SIMD[DType.float32, 8](0, 0.5, 1, 1.5, 2, 3, 4, 6)


def from_fp4(code: UInt8) -> Float32:
    var size = _SIZES[Int(code & 7)]
    return -size if code & 8 != 0 else size
"""
SCALE = """def from_scale(code: UInt8) -> Float32:
    if code == 0:
        return 5.877472e-39
    if code == 255:
        return nan[DType.float32]()
    return bitcast[DType.float32](UInt32(code) << 23)
"""
TO_SCALE = """def to_scale(x: Float32) -> UInt8:
    if x <= 0.0 or isnan(x):
        return 0
    var word = bitcast[DType.uint32](x)
    var power = (word + 0x400000) >> 23
    return UInt8(255 if word == 0x7F800000 else min(power, 254))
"""
SCALED = """def restore(codes: List[UInt8], gain: Float32, mut out: List[Float32]):
    for i in range(len(codes)):
        var code = codes[i]
        var power = Int((code >> 1) & 3)
        var half = Float32(code & 1) * 0.5
        var size = half if power == 0 else (1 + half) * Float32(1 << (power - 1))
        out[i] = (-size if code & 8 != 0 else size) * gain
"""
FIELDS = """def from_half(half: UInt16) -> Float32:
    var sign = UInt32(half >> 15) << 31
    var power = UInt32((half >> 10) & 31)
    if power == 0:
        var size = Float32(half & 1023) * 5.9604644775390625e-08
        return -size if sign != 0 else size
    var fraction = UInt32(half & 1023) << 13
    return bitcast[DType.float32](sign | (255 if power == 31 else power + 112) << 23 | fraction)
"""
IN_A_STRUCT = """@fieldwise_init
struct Small(Copyable, Movable):
    var bits: UInt8

    def value(self) -> Float32:
        var sign = UInt32(self.bits >> 7) << 31
        var power = UInt32((self.bits >> 2) & 31)
        var fraction = UInt32(self.bits & 3)
        if power == 31:
            return bitcast[DType.float32](sign | 0x7F800000 | fraction << 21)
        if power == 0:
            return (Float32(-1) if sign != 0 else Float32(1)) * Float32(fraction) / 65536
        return bitcast[DType.float32](sign | (power + 112) << 23 | fraction << 21)
"""
PARAMETRIC = """def _decode[E: Int, M: Int, BIAS: Int](code: Int) -> Float32:
    var power = (code >> M) & ((1 << E) - 1)
    var digits = (code & ((1 << M) - 1)) + (0 if power == 0 else 1 << M)
    var size = Float32(digits) * Float32(1 << max(power, 1)) / Float32(1 << (BIAS + M))
    return -size if (code >> (E + M)) & 1 == 1 else size


def from_fp4(code: UInt8) -> Float32:
    return _decode[2, 1, 1](Int(code))


def from_fp6(code: UInt8) -> Float32:
    return _decode[3, 2, 3](Int(code))
"""
ROWS = """def from_fp4(code: UInt8) -> Float32:
    var values = SIMD[DType.float32, 16](
        0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0,
        -0.0, -0.5, -1.0, -1.5, -2.0, -3.0, -4.0, -6.0,
    )
    return values[Int(code & 15)]
"""
JOINED = """def load(raw: List[UInt8], mut out: List[Float32]):
    for i in range(len(raw) // 2):
        var half = UInt32(raw[2 * i]) | (UInt32(raw[2 * i + 1]) << 8)
        out.append(bitcast[DType.float32](half << 16))
"""
BY_DIGITS = """def from_fp4(code: UInt8) -> Float32:
    var power = Int(code >> 1) & 3
    var digits = Int(code & 1) + (0 if power == 0 else 2)
    var size = Float32(digits << max(power, 1)) / 4
    return -size if code & 8 != 0 else size
"""
TO_E5M2 = """def to_e5m2(x: Float32) -> UInt8:
    var word = bitcast[DType.uint32](x)
    var sign = (word >> 24) & 0x80
    var power = Int((word >> 23) & 0xFF)
    var fraction = word & 0x7FFFFF
    if isnan(x):
        return UInt8(sign | 0x7F)
    if abs(x) > 57344:
        return UInt8(sign | 0x7B)
    if power < 110:
        return UInt8(sign)
    if power < 113:
        var drop = UInt32(134 - power)
        var digits = fraction | 0x800000
        digits += (UInt32(1) << (drop - 1)) - 1 + ((digits >> drop) & 1)
        return UInt8(sign | (digits >> drop))
    fraction += 0xFFFFF + ((fraction >> 21) & 1)
    return UInt8(sign | (UInt32((power - 112) << 2) + (fraction >> 21)))
"""
FUSED = """def to_e4m3(x: Float32, scale: Float32) -> UInt8:
    var scaled = x / scale
    var word = bitcast[DType.uint32](scaled)
    var sign = UInt8((word >> 24) & 0x80)
    if isnan(scaled):
        return sign | 0x7F
    if abs(scaled) >= 448.0:
        return sign | 0x7E
    if abs(scaled) < 0.015625:
        return sign | UInt8(Int(round(abs(scaled) * 512.0)))
    var size = word & 0x7FFFFFFF
    size += 0x7FFFF + ((size >> 20) & 1)
    return sign | UInt8((size >> 20) - (120 << 3))
"""
WIDENED = """def load(raw: List[UInt16], mut out: List[Float32]):
    for i in range(len(raw)):
        var half = raw[i]
        out.append(bitcast[DType.float32](UInt32(half) << 16))
"""
NORMALISING = """def from_half(half: UInt16) -> Float32:
    var sign = UInt32(half & 0x8000) << 16
    var power = Int((half >> 10) & 31)
    var digits = UInt32(half & 0x3FF)
    if power == 31:
        return bitcast[DType.float32](sign | 0x7F800000 | (digits << 13))
    if power == 0:
        if digits == 0:
            return bitcast[DType.float32](sign)
        power = 1
        while digits < 0x400:
            digits <<= 1
            power -= 1
    var fraction = (digits & 0x3FF) << 13
    return bitcast[DType.float32](sign | UInt32(power + 112) << 23 | fraction)
"""
BY_POWERS = """def from_fp4(code: UInt8) -> Float32:
    var power = Int(code >> 1) & 3
    var size = Float32(code & 1) * 0.5
    if power != 0:
        size = (1 + size) * Float32(1 << (power - 1))
    return -size if code & 8 != 0 else size
"""
SLIPS = {
    "a width that loses every bit": (WIDENED, "UInt32(half) << 16", "UInt32(half << 16)"),
    "a bound behind a scale": (FUSED, "448.0", "240.0"),
    "a half behind a scale": (FUSED, "0x7FFFF +", "0x7FFF +"),
    "a bias that only normal values lack": (BY_POWERS, "(power - 1)", "power"),
    "a leading bit that stays": (NORMALISING, "(digits & 0x3FF)", "digits"),
    "the place of an encoder's sign": (TO_E5M2, "word >> 24", "word >> 23"),
    "the place of a decoder's sign": (TABLE, "code & 8", "code & 4"),
    "a leading bit": (TO_E5M2, "fraction | 0x800000", "fraction"),
    "a sign": (TO_E5M2, "sign | (digits >> drop)", "digits >> drop"),
    "a shift": (JOINED, "<< 16", "<< 15"),
    "a tie": (LADDER, "size <= 2.5", "size < 2.5"),
    "a bound": (LADDER, "size < 3.5", "size < 3.25"),
    "a code": (LADDER, "sign | 5", "sign | 4"),
    "an entry": (TABLE, "3, 4, 6", "3, 4, 5"),
    "a mask": (TABLE, "code & 8", "code & 16"),
    "an entry's sign": (ROWS, "-1.5", "1.5"),
    "a row": (ROWS, "-6.0", "-5.0"),
    "a width": (FIELDS, "UInt32(half & 1023) << 13", "UInt32((half & 1023) << 13)"),
    "a bias in a struct": (IN_A_STRUCT, "+ 112", "+ 111"),
    "a parameter": (PARAMETRIC, "[3, 2, 3]", "[3, 2, 4]"),
    "a least exponent": (BY_DIGITS, "max(power, 1)", "power"),
    "a special": (SCALE, "nan[DType.float32]()", "Float32(1) / Float32(0)"),
    "a factor beside a scale": (SCALED, "* 0.5", "* 0.25"),
}


def planned(root, code, version="1.2.0", accept=EVERYTHING):
    return migrator.plan_migration(support.write(root, {"a.mojo": code}, version), accept=accept)


@pytest.fixture
def slow_casts(monkeypatch):
    """A cast that is nearly as fast as the old code would take the place of a repair."""
    monkeypatch.setattr(Machine, "cost", lambda *_, **__: 1000)


@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_is_undone(slip, slow_casts, tmp_path):
    code, right, wrong = SLIPS[slip]
    plan = planned(tmp_path, HEAD + code.replace(right, wrong))
    assert support.after(plan, "a.mojo") == HEAD + code
    assert any(target.conversions[0].repairs for target in plan.targets)


def test_an_encoder_that_also_reads_its_input_unscaled_is_not_proven_on_the_quotient(tmp_path):
    code = FUSED.replace("448.0", "240.0").replace("(word >> 24)", "((word ^ other) >> 24)")
    code = code.replace("    var sign", "    var other = UInt32(x != x) << 31\n    var sign")
    plan = planned(tmp_path, HEAD + code)
    assert [target.status for target in plan.targets] == ["kept"] and not plan.changes


OVERFLOWING = """def to_e5m2(x: Float32) -> UInt8:
    var word = bitcast[DType.uint32](x)
    var size = word & 0x7FFFFFFF
    var code = (size - 0x38000000 + 0xFFFF + ((size >> 21) & 1)) >> 21
    if size < 0x38800000:
        code = bitcast[DType.uint32](abs(x) + 128.0) - 0x43000000
    if size >= 0x47800000:
        code = UInt32(0x7F) if size > 0x7F800000 else UInt32(0x7C)
    return UInt8(code | (word >> 31 << 7))
"""


def test_an_edit_may_move_an_overflow_that_a_guard_then_mends(tmp_path):
    guard, edit = planned(tmp_path, HEAD + OVERFLOWING).targets[0].conversions[0].repairs
    assert "abs(x) >" in guard and edit.startswith("`0xFFFF` becomes `0xFFFFF`")


def test_a_second_run_leaves_the_guard_that_mended_a_nan(tmp_path):
    code = """def to_brain(x: Float32) -> UInt16:
    var word = bitcast[DType.uint32](x)
    return UInt16((word + 0x7FFF + ((word >> 16) & 1)) >> 16)
"""
    mended = support.after(planned(tmp_path, HEAD + code, accept=["nan"]), "a.mojo")
    assert "if isnan(x):\n        return 0x7FC0" in mended
    assert not planned(tmp_path, mended, accept=["nan"]).changes


def test_a_cast_that_a_second_run_would_take_comes_at_once(tmp_path):
    code = """def to_brain(x: Float32) -> UInt16:
    var word = Int(bitcast[DType.uint32](x))
    var sign = (word >> 16) & 0x8000
    if isnan(x):
        return 0x7FC0
    if word & 0x7FFFFFFF == 0x7F800000:
        return UInt16(sign | 0x7F80)
    var exponent = max((word >> 23) & 255, 1)
    var scaled = abs(x) / (Float32(2) ** (exponent - 127)) * 128
    var kept = Int(scaled)
    if scaled - Float32(kept) > 0.5 or (scaled - Float32(kept) == 0.5 and kept % 2 == 1):
        kept += 1
    return UInt16(sign | min(((exponent - 1) << 7) + kept, 0x7F7F))
"""
    plan = planned(tmp_path, HEAD + code)
    new = support.after(plan, "a.mojo")
    assert "x.cast[DType.bfloat16]()" in new and not planned(tmp_path, new).changes


def test_no_factor_is_said_to_undo_a_slip_that_spares_the_subnormals(tmp_path):
    root = support.write(tmp_path, {"a.mojo": HEAD + SCALED.replace("(power - 1)", "power")})
    (conversion,) = support.report(root)["targets"][0]["conversions"]
    assert conversion["remarks"] == [
        "most normal values come out twice as large, and no subnormal does"
    ]


FROM_ABOVE = """def to_fp4(x: Float32) -> UInt8:
    var size = abs(x)
    var code: UInt8 = 0
    if size > 5.0: code = 7
    elif size >= 3.5: code = 6
    elif size > 2.5: code = 5
    elif size >= 1.75: code = 4
    elif size > 1.25: code = 3
    elif size >= 0.75: code = 2
    elif size > 0.25: code = 1
    return code | UInt8((bitcast[DType.uint32](x) >> 28) & 8)
"""
FLUSHING = """def from_fp4(code: UInt8, scale: Float32) -> Float32:
    var power = Int((code >> 1) & 3)
    var half = code & 1
    if power == 0:
        return Float32(-0.0) if code & 8 != 0 else Float32(0.0)
    var size = Float32(half + 2) * Float32(1 << power) / 4
    return (-size if code & 8 != 0 else size) * scale
"""


@pytest.mark.parametrize(
    ("code", "rungs", "one_rung"),
    [
        (
            LADDER,
            "<= 0.25:\n        return sign\n    if size < 0.75:\n        return sign | 1",
            "< 0.5:\n        return sign",
        ),
        (
            LADDER,
            "<= 2.5:\n        return sign | 4\n    if size < 3.5:\n        return sign | 5",
            "< 3.0:\n        return sign | 4",
        ),
        (FROM_ABOVE, ">= 0.75: code = 2\n    elif size > 0.25: code = 1", ">= 0.5: code = 2"),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_missing_rung_is_added(code, rungs, one_rung, ending, tmp_path):
    assert rungs in code
    support.write(tmp_path, {})
    (tmp_path / "a.mojo").write_text(HEAD + code.replace(rungs, one_rung), newline=ending)
    (change,) = migrator.plan_migration(tmp_path, accept=EVERYTHING).changes
    assert change.after.decode() == (HEAD + code).replace("\n", ending)


def test_a_ladder_that_never_gives_zero_gets_a_guard(tmp_path):
    plan = planned(
        tmp_path, HEAD + LADDER.replace("    if size <= 0.25:\n        return sign\n", "")
    )
    assert "if abs(x) <= 0.25:" in support.after(plan, "a.mojo")


def test_a_zero_that_skips_the_scale_goes_on_so(tmp_path):
    code = TABLE.replace("UInt8)", "UInt8, scale: Float32)").replace("& 7)]", "& 7)] * scale")
    code = code.replace("    var size", "    if code & 7 == 0:\n        return 0.0\n    var size")
    plan = planned(tmp_path, code, accept=["zero"])
    assert "code | 7" not in support.after(plan, "a.mojo")


def test_a_decoder_that_flushes_gets_its_subnormals(tmp_path):
    code = FLUSHING.replace(", scale: Float32", "").replace(" * scale", "")
    new = support.after(planned(tmp_path, code), "a.mojo")
    sizes = "-Float32(half) * 0.5 if code & 8 != 0 else Float32(half) * 0.5"
    assert new == code.replace("Float32(-0.0) if code & 8 != 0 else Float32(0.0)", sizes)


def test_a_case_that_a_scaled_decoder_gains_is_scaled(version, tmp_path):
    main = "\n\ndef main():\n    print(from_fp4(1, 8), from_fp4(9, 8), from_fp4(0, -8), from_fp4(3, 8))\n"
    support.write(tmp_path, {"main.mojo": FLUSHING + main}, version)
    plan = support.migrate(tmp_path, accept=["subnormals"])
    assert line_counts(plan.changes[0]) == (2, 0)
    assert support.run(version, tmp_path) == "4.0 -4.0 0.0 12.0\n"


def test_a_zero_that_becomes_a_value_gets_the_scale(tmp_path):
    code = SCALE.replace("UInt8)", "UInt8, gain: Float32)").replace("<< 23)", "<< 23) * gain")
    plan = planned(tmp_path, HEAD + code.replace("5.877472e-39", "0.0"), accept=["subnormals"])
    assert support.after(plan, "a.mojo") == HEAD + code.replace("e-39", "e-39 * gain")


def test_a_guard_for_inputs_that_no_caller_gives_stays(tmp_path):
    code = GUARDED_CAST.replace("to_fp8", "_to_fp8")
    code += "\n\ndef store(x: Float32) -> Float8_e4m3fn:\n    return _to_fp8(x if x > 1 else 1)\n"
    new = support.after(planned(tmp_path, HEAD + code), "a.mojo")
    assert "if x <= 0.0 or isnan(x):" in new and "240.0" not in new


MODES = """def from_fp4(code: UInt8, bias: Int = 1) -> Float32:
    var power = Int((code >> 1) & 3)
    var size = Float32(Int(code & 1) + 2) * Float32(1 << power) / Float32(2 << bias)
    if power == 0:
        size = Float32(code & 1) * 0.25
    return -size if code & 8 != 0 else size


def other(code: UInt8, bias: Int) -> Float32:
    return from_fp4(code, bias)
"""
ZERO_POINT = """from std.memory import bitcast
from std.math import isnan


def from_fp4(code: UInt8, zero: Float32 = 0.0, scale: Float32 = 1.0) -> Float32:
    var power = Int(code >> 1) & 3
    var digits = Int(code & 1) + (0 if power == 0 else 2)
    var step = Float32(0.5)
    var size = Float32(digits << max(power, 1)) * step
    return ((-size if code & 8 != 0 else size) - zero * step) * scale
"""
UNPROVEN = {
    "other scales": {
        "a.mojo": LADDER.replace("Float32)", "Float32, scale: Float32)").replace(
            "abs(x)", "abs(x) / (scale + 0.001)"
        )
    },
    "a divisor": {"a.mojo": FLUSHING.replace("* scale", "/ scale")},
    "an offset": {"a.mojo": FLUSHING.replace("* scale", "- scale").replace("32) ->", "32 = 0) ->")},
    "a zero point": {"a.mojo": ZERO_POINT},
    "other settings": {"a.mojo": MODES},
    "other dtypes": {
        "a.mojo": SCALE.replace(
            "(code: UInt8) -> Float32", "[T: DType = DType.float32](code: UInt8) -> Scalar[T]"
        )
        .replace("nan[DType.float32]()", "0.0")
        .replace("<< 23)", "<< 23).cast[T]()")
    },
}


@pytest.mark.parametrize("name", UNPROVEN)
def test_no_repair_reaches_what_its_proof_does_not(name, tmp_path):
    files = {path: HEAD + code for path, code in UNPROVEN[name].items()}
    plan = migrator.plan_migration(support.write(tmp_path, files), accept=EVERYTHING)
    conversions = [conversion for target in plan.targets for conversion in target.conversions]
    assert any(conversion.original_vs_native.causes for conversion in conversions)
    assert not any(conversion.repairs for conversion in conversions)


def test_nothing_is_repaired_unless_its_cause_is_accepted(tmp_path):
    code = HEAD + LADDER.replace("size <= 2.5", "size < 2.5")
    assert not planned(tmp_path, code, accept=[]).changes
    assert not planned(tmp_path, code, accept=["overflow", "nan"]).changes


def test_a_shared_table_is_not_edited(tmp_path):
    other = "\n\ndef top() -> Float32:\n    return _SIZES[7]\n"
    plan = planned(tmp_path, HEAD + TABLE.replace("4, 6", "4, 5") + other)
    assert "3, 4, 5)" in support.after(plan, "a.mojo")


def test_a_table_that_another_file_imports_is_not_edited(tmp_path):
    other = "from a import _SIZES as STEPS\n\ncomptime TOP = STEPS[7]\n"
    support.write(tmp_path, {"b.mojo": other})
    plan = planned(tmp_path, HEAD + TABLE.replace("4, 6", "4, 5"))
    assert "3, 4, 5)" in support.after(plan, "a.mojo")


def test_a_docstring_does_not_give_a_part_of_a_count_as_the_whole(tmp_path):
    code = """@fieldwise_init
struct Scale(Copyable, Movable):
    var biased: UInt8

    def value(self) -> Float32:
        return Float32(Float64(2.0) ** Int(self.biased - 127))


def read(scale: Scale) -> Float32:
    return scale.value()
"""
    settings = '[tool.migrate-dtypes]\ndtypes = { Scale = "float8_e8m0fnu" }\n'
    support.write(tmp_path, {"a.mojo": code, "pyproject.toml": settings})
    plan = migrator.plan_migration(tmp_path, mojo_version="1.2")
    assert any(b"read takes at least" in (change.after or b"") for change in plan.changes)


def test_a_struct_moves_although_its_helper_keeps_the_nans_that_it_might_change(tmp_path):
    code = """@fieldwise_init
struct Mini(ImplicitlyCopyable):
    var raw: UInt8

    @staticmethod
    def pack(x: Float32) -> Self:
        var word = Int(bitcast[DType.uint32](x))
        var sign = Int(0x80) if word > 0x80000000 else Int(0)
        var size = bitcast[DType.float32](UInt32(word & 0x7FFFFFFF))
        if (word & 0x7FFFFFFF) > 0x7F800000:
            return Mini(UInt8(sign | 0x7F))
        if (word & 0x7FFFFFFF) == 0x7F800000:
            return Mini(UInt8(sign | 0x7C))
        if size >= 65536.0:
            return Mini(UInt8(sign | 0x7B))
        var exponent = max(((word >> 23) & 255) - 127 + 15, 1)
        var scaled = size / (Float32(2) ** (exponent - 15)) * 4
        var quarters = 0
        while Float32(quarters + 1) <= scaled * 4:
            quarters += 1
        var kept = quarters >> 2
        if scaled - Float32(kept) > 0.5 or (scaled - Float32(kept) == 0.5 and kept % 2 == 1):
            kept += 1
        return Mini(UInt8(sign | min(((exponent - 1) << 2) + kept, 0x7B)))

    def unpack(self) -> Float32:
        return Float32(bitcast[DType.float16](UInt16(self.raw) << 8))


def main():
    print(Mini.pack(1.5).unpack())
"""
    plan = planned(tmp_path, HEAD + code, "0.26.1.0", accept=["nan-bits"])
    assert support.statuses(plan) == {"Mini": "migrated"}


OWN_NAN = """if isnan(x):
            return {0}(0x7FC0)
        if abs(x) > Float32.MAX_FINITE:
            return {0}(0x7F7F)
        return {0}(bitcast[DType.uint16](x.cast[DType.bfloat16]()))
"""


def test_a_struct_with_guards_around_its_cast_moves_with_them(tmp_path):
    code = SMALL.format(16, "return bitcast[DType.float32](UInt32(self.bits) << 16)")
    encoder = "    @staticmethod\n    def pack(x: Float32) -> Self:\n        " + OWN_NAN.format(
        "Small"
    )
    code = code.replace("    def to_f32", f"{encoder}\n    def to_f32")
    plan = planned(tmp_path, "from std.math import isnan\n" + code, accept=support.BFLOAT16)
    assert support.statuses(plan) == {"Small": "migrated"}


def test_other_nans_do_not_come_into_code_that_two_settings_share(tmp_path):
    code = """def narrow(x: Float32, mode: Int = 0) -> UInt16:
    var word = bitcast[DType.uint32](x)
    if isnan(x):
        return UInt16((word >> 16) & 0x8000) | 0x7FC0
    return UInt16((word + 0x7FFF + ((word >> 16) & 1)) >> 16)


def both(x: Float32) -> UInt16:
    return narrow(x, mode=1) ^ narrow(x, mode=0)
"""
    plan = planned(tmp_path, HEAD + code, "0.26.1.0", accept=support.BFLOAT16)
    assert support.statuses(plan) == {"narrow": "kept"}


def test_a_guard_leaves_no_idle_test_behind(tmp_path):
    plan = planned(tmp_path, HEAD + TO_SCALE, accept=["nan"])
    new = support.after(plan, "a.mojo")
    assert new.count("isnan(x)") == 1 and "if x <= 0.0:" in new
    assert line_counts(plan.changes[0]) == (3, 1)


def test_a_comment_beside_a_repair_is_pointed_out(slow_casts, tmp_path):
    code = SCALE.replace(
        "nan[DType.float32]()", "Float32(1) / Float32(0)  # As the vendor's tool does"
    )
    assert support.found(planned(tmp_path, HEAD + code), "stale-comment") == [("a.mojo", 9)]


def test_a_remark_that_names_the_old_result_goes_with_it(slow_casts, tmp_path):
    code = SCALE.replace("nan[DType.float32]()", "Float32(1) / Float32(0)  # Infinity")
    plan = planned(tmp_path, HEAD + code)
    assert support.after(plan, "a.mojo") == HEAD + SCALE
    assert support.found(plan, "stale-comment") == []


GUARDED_CAST = """def to_fp8(x: Float32) -> Float8_e4m3fn:
    if x <= 0.0 or isnan(x):
        return bitcast[DType.float8_e4m3fn, 1](SIMD[DType.uint8, 1](0))  # Zero

    if x >= 240.0:
        return bitcast[DType.float8_e4m3fn, 1](SIMD[DType.uint8, 1](0x7E))
    var size = x if x > 0 else -x
    return size.cast[DType.float8_e4m3fn]()
"""


def test_guards_around_the_cast_are_mended_and_not_respelled(tmp_path):
    assert not planned(tmp_path, HEAD + GUARDED_CAST, accept=[]).changes
    plan = planned(tmp_path, HEAD + GUARDED_CAST, accept=["rounding"])
    assert support.after(plan, "a.mojo") == HEAD + GUARDED_CAST.replace("240.0", "448.0")
    plan = planned(tmp_path, HEAD + GUARDED_CAST, accept=["nan"])
    assert support.after(plan, "a.mojo").endswith(GUARDED_CAST.replace(" or isnan(x)", ""))


BY_ARITHMETIC = """from std.math import inf, ldexp, nan

def widen(raw: UInt{bits}) -> Float32:
    var e = Int((raw >> {mantissa}) & 31)
    var part = Float32(Int(raw & {mask})) / {unit}
    var size: Float32
    if e == 31:
        if part != 0:
            return nan[DType.float32]()
        size = inf[DType.float32]()
    elif e == 0:
        size = ldexp(part, Int32(-BIAS) + 1)
    else:
        size = ldexp(1.0 + part, Int32(e - BIAS))
    return -size if raw >> ({bits} - 1) != 0 else size

comptime BIAS = {bias}
"""


@pytest.mark.parametrize(
    ("right", "slip", "dtype"),
    [
        ({"bits": 16, "mantissa": 10, "mask": 1023, "unit": 1024.0}, {"unit": 1023.0}, "float16"),
        ({"bits": 8, "mantissa": 2, "mask": 3, "unit": 4.0}, {"bias": 16}, "float8_e5m2"),
    ],
)
def test_a_slip_that_spoils_nearly_every_value(right, slip, dtype, tmp_path):
    right = right | {"bias": 15}
    plan = planned(
        tmp_path, BY_ARITHMETIC.format(**right | slip), accept=["rounding", "subnormals"]
    )
    assert [(target.kind, target.dtype) for target in plan.targets] == [("function", dtype)]
    assert support.after(plan, "a.mojo") == BY_ARITHMETIC.format(**right)


SMALL = """from std.memory import bitcast

@fieldwise_init
struct Small(Copyable, ImplicitlyCopyable, Movable):
    var bits: UInt{}

    def to_f32(self) -> Float32:
        {}

def read(x: Small) -> Float32:
    return x.to_f32()
"""
AS_E4M3 = """var e = Int(self.bits >> 3) & 15
        var m = Float32(self.bits & 7)
        var size = m / 512 if e == 0 else (1 + m / 8) * Float32(1 << e) / 128
        return -size if self.bits >= 128 else size"""


def test_two_structs_of_one_name_both_become_native(tmp_path):
    wide = SMALL.format(16, "return bitcast[DType.float32](UInt32(self.bits) << 16)")
    support.write(tmp_path, {"a.mojo": wide, "b.mojo": SMALL.format(8, AS_E4M3)})
    plan = migrator.plan_migration(tmp_path, native=["all"])
    assert [target.status for target in plan.targets] == ["migrated", "migrated"]


def test_a_method_with_the_wrong_bias_and_a_caller(tmp_path):
    plan = planned(tmp_path, SMALL.format(8, AS_E4M3.replace("/ 128", "/ 64")), accept=[])
    assert plan.targets and support.found(plan, "analysis-failed") == []


def test_a_repaired_function_gives_the_cast_s_values(version, slow_casts, tmp_path):
    check = """

def main():
    var wrong = 0
    for code in range(256):
        var ours = from_scale(UInt8(code))
        var cast = bitcast[DType.float8_e8m0fnu](UInt8(code)).cast[DType.float32]()
        wrong += Int(ours != cast and not (isnan(ours) and isnan(cast)))
    print(wrong)
"""
    slipped = SCALE.replace("nan[DType.float32]()", "0.0").replace("5.877472e-39", "0.0")
    support.write(tmp_path, {"main.mojo": HEAD.replace(", nan", "") + slipped + check}, version)
    assert support.run(version, tmp_path) == "2\n"
    plan = support.migrate(tmp_path, accept=EVERYTHING)
    assert len(plan.targets[0].conversions[0].repairs) == 2
    assert support.run(version, tmp_path) == "0\n"


MINI = """@fieldwise_init
struct Mini(ImplicitlyCopyable):
    var raw: UInt8

    @staticmethod
    def pack(x: Float32) -> Self:
        return Mini(bitcast[DType.uint8](x.cast[DType.float8_e4m3fn]()))

    def unpack(self{mode}) -> Float32:
        var power = Int(self.raw >> 3 & 15)
        var digits = Float32(self.raw & 7)
        var size = (8 + digits) * Float32(2) ** Float32(power - 10)
        if power == 0:
            size = {subnormal}
{more}        return -size if self.raw >= 0x80 else size
"""


def test_a_struct_moves_in_the_run_that_gives_its_callee_the_cast(tmp_path):
    code = """def widen(code: UInt16) -> Float32:
    return bitcast[DType.float32](UInt32(code) << 16)


@fieldwise_init
struct Brain(ImplicitlyCopyable):
    var bits: UInt16

    def to_float32(self) -> Float32:
        return widen(self.bits)


def main():
    print(Brain(0x3FC0).to_float32(), widen(0x3F80))
"""
    root = support.write(tmp_path, {"main.mojo": HEAD + code})
    plan = support.migrate(root, accept=support.BFLOAT16)
    assert support.statuses(plan) == {"widen": "migrated", "Brain": "migrated"}
    assert not migrator.plan_migration(root, accept=support.BFLOAT16).changes


THROUGH_A_TRAIT = """trait Unpacks:
    def unpack(self, mode: Int = 0) -> Float32:
        ...


def legacy[T: Unpacks](held: T) -> Float32:
    return held.unpack(1)


def old_value(held: Mini) -> Float32:
    return legacy(held)
"""


@pytest.mark.parametrize(
    ("kind", "more", "user"),
    [
        ("Int", "if mode == 1 and power == 0: size *= 2", ""),
        ("Int", "if mode > 0 and power == 0: size *= 2", ""),
        ("Float32", "if mode > 0 and power == 0: size *= 2", ""),
        ("Int", "size *= Float32(1 + mode * Int(power == 0))", THROUGH_A_TRAIT),
        (
            "Int",
            "size *= Float32(1 + mode * Int(power == 0))",
            "def f(m: Mini) -> Float32:\n    return Mini.unpack(m, 1)\n",
        ),
    ],
)
def test_a_method_is_not_repaired_where_that_changes_another_mode(kind, more, user, tmp_path):
    slip = "digits * 0.0009765625"
    code = MINI.format(mode=f", mode: {kind} = 0", subnormal=slip, more=f"        {more}\n")
    if user == THROUGH_A_TRAIT:
        code = code.replace("ImplicitlyCopyable", "ImplicitlyCopyable, Unpacks")
    main = "\n\ndef main():\n    print(Mini.pack(0.002).unpack())\n"
    root = support.write(tmp_path, {"main.mojo": f"{HEAD}{code}\n\n{user}{main}"})
    support.migrate(root, accept=["subnormals"])
    assert any(slip.encode() in text for text in support.tree(root).values())
    assert not migrator.plan_migration(root, accept=["subnormals"]).changes


CUT = """def _cut(x: Float32) -> UInt16:
    return UInt16(bitcast[DType.uint32](x) >> 16)


def pack(x: Float32{more}) -> UInt16:
    var word = bitcast[DType.uint32](x)
    return _cut(bitcast[DType.float32](word + {bias}))


def main():
    print(_cut(1.5))
"""


@pytest.mark.parametrize(
    ("more", "bias"),
    [("", "0x7FFF + ((word >> 16) & 1)"), (", noise: UInt32", "(noise & 0xFFFF)")],
)
@pytest.mark.parametrize("flags", [{"accept": EVERYTHING}, {"native": ["_cut"]}])
def test_a_conversion_is_not_mended_where_another_builds_on_its_fault(more, bias, flags, tmp_path):
    root = support.write(tmp_path, {"a.mojo": HEAD + CUT.format(more=more, bias=bias)})
    cut, _ = support.migrate(root, **flags).targets
    assert cut.status == "blocked" and "pack builds on what it gives now" in cut.reason
    assert "bitcast[DType.uint32](x) >> 16" in (root / "a.mojo").read_text()
    assert not migrator.plan_migration(root, **flags).changes


def test_an_argument_that_only_chooses_a_mode_is_no_noise(tmp_path):
    code = """def pack(x: Float32, mode: Int = 0) -> UInt16:
    var word = bitcast[DType.uint32](x)
    if mode == 0:
        word += 0x7FFF + ((word >> 16) & 1)
    return UInt16(word >> 16)
"""
    (conversion,) = planned(tmp_path, HEAD + code, accept=[]).targets[0].conversions
    assert conversion.assumed == ("mode=0",) and not conversion.original_vs_native.stochastic


def test_a_conversion_is_mended_where_its_caller_gains_by_that(tmp_path):
    plan = planned(tmp_path, HEAD + CUT.format(more="", bias="0"))
    assert support.statuses(plan)["_cut"] == "migrated"


def test_a_helper_has_no_warning_that_the_mend_of_its_callee_makes_false(tmp_path):
    code = """def widen(code: UInt8) -> Float32:
    var sign = UInt32(code & 0x80) << 24
    var rest = UInt32(code & 0x7F)
    return bitcast[DType.float32](sign if rest < 8 else sign | ((rest + 960) << 20))


@fieldwise_init
struct Mini(ImplicitlyCopyable):
    var bits: UInt8

    def value(self) -> Float32:
        return widen(self.bits)


def main():
    print(Mini(1).value(), widen(57))
"""
    plan = planned(tmp_path, HEAD + code, accept=["nan", "subnormals"])
    assert support.statuses(plan) == {"widen": "migrated", "Mini": "migrated"}
    assert not any(b"Warning" in change.after for change in plan.changes)
    assert not any(target.obstacle for target in plan.targets)


def test_a_repaired_helper_loses_its_warning_and_keeps_a_tidy_docstring(tmp_path):
    odd = "        if power == 14:\n            size = digits * 3\n"
    code = MINI.format(mode="", subnormal="digits * 0.0009765625", more=odd)
    user = "\n\ndef main():\n    print(Mini.pack(0.001).unpack())\n"
    plan = planned(tmp_path, HEAD + code + user, accept=["subnormals"])
    new = support.after(plan, "dtype_helpers.mojo")
    assert '    """Decode one Mini code."""\n' in new and "digits * 0.001953125" in new


def test_a_struct_whose_helper_could_not_be_repaired_is_repaired_in_place(tmp_path):
    odd = "        if power == 14:\n            size = digits * 3\n"
    code = MINI.format(mode="", subnormal="digits * TINY", more=odd)
    user = "from mini import Mini\n\n\ndef main():\n    print(Mini.pack(0.001).unpack())\n"
    tiny = "comptime TINY = 0.0009765625\n\n\n"
    root = support.write(tmp_path, {"mini.mojo": HEAD + tiny + code, "main.mojo": user})
    plan = migrator.plan_migration(root, accept=["subnormals"])
    assert "can be mended only where it is" in plan.targets[0].reason
    assert "TINY = 0.001953125" in support.after(plan, "mini.mojo")


def test_a_slice_is_repaired_although_its_input_comes_from_another_that_changes(tmp_path):
    code = """def through(first: UInt16, mut held: List[UInt16], mut wide: List[Float32]):
    wide.append(bitcast[DType.float32](UInt32(first) << 15))
    var code = UInt32(held.pop())
    wide.append(bitcast[DType.float32](code << 15))
"""
    root = support.write(tmp_path, {"main.mojo": HEAD + code})
    new = support.after(migrator.plan_migration(root, accept=EVERYTHING), "main.mojo")
    assert new == HEAD + code.replace("<< 15", "<< 16")


def test_a_scale_that_rounds_up_goes_on_so_as_a_helper(tmp_path):
    code = """@fieldwise_init
struct Scale(ImplicitlyCopyable):
    var biased: UInt8

    @staticmethod
    def pack(x: Float32) -> Self:
        if isnan(x):
            return Scale(0)
        return Scale(UInt8(min((bitcast[DType.uint32](abs(x)) + 0x7FFFFF) >> 23, 254)))

    def unpack(self) -> Float32:
        return bitcast[DType.float32](UInt32(self.biased) << 23)


def main():
    print(Scale.pack(1.4).unpack())
"""
    plan = support.migrate(support.write(tmp_path, {"main.mojo": HEAD + code}), accept=EVERYTHING)
    assert support.statuses(plan) == {"Scale": "migrated"}
    assert not migrator.plan_migration(tmp_path, accept=["rounding"]).changes


def test_copies_of_an_inline_conversion_share_a_search_that_finds_no_repair(tmp_path, monkeypatch):
    copy = """    var w{0} = bitcast[DType.uint32](x[{0}])
    out_[{0}] = UInt16((w{0} + 0x7FFF + (w{0} >> 16 & 1)) >> 16)
"""
    code = HEAD + "def narrow(x: List[Float32], mut out_: List[UInt16]):\n"
    (tmp_path / "m.mojo").write_text(code + "".join(map(copy.format, range(3))))
    searched, among = set(), search._Search.among

    def counted(self, slips):
        searched.add(self.old)
        return among(self, slips)

    monkeypatch.setattr(search._Search, "among", counted)
    (target,) = migrator.plan_migration(tmp_path, mojo_version="1.2", accept=["nan"]).targets
    assert len(target.conversions) == 3
    assert len(searched) == 1
