"""Code that looks like a native cast, and does something else when it is compiled, is left alone."""

import pytest

import migrator
from migrator.prover import tabulate
from tests import support
from tests.prover.checker import conversion, conversions

HEAD = "from std.math import copysign, ldexp\nfrom std.memory import bitcast\n\n"
HALF = "Float32(bitcast[DType.float16](UInt16(code) << 8))"
LOUD = 'def loud(code: UInt8) -> Int:\n    print("decoding", code)\n    return Int(code)\n'
TRACE = "@fieldwise_init\nstruct Trace(ImplicitlyCopyable):\n    var code: UInt8\n\n"
DECODERS = {
    "a call in an assertion's message": (
        LOUD,
        f'debug_assert(code <= 255, "bad ", loud(code))\n    return {HALF}',
        "a call to `print`",
    ),
    "a call in a tuple": (
        LOUD,
        f"return ({HALF}, loud(code))[0]",
        "a call to `print`",
    ),
    "a destructor": (
        TRACE + '    def __deinit__(deinit self):\n        print("done")\n',
        f"var trace = Trace(code)\n    return {HALF}",
        "`Trace`, which runs code when it is copied or destroyed",
    ),
    "a copy constructor": (
        TRACE + "    def __init__(out self, *, copy: Self):\n        self.code = copy.code + 1\n",
        "var a = Trace(code)\n    var b = a\n    return Float32(bitcast[DType.float16](UInt16(b.code) << 8))",
        "`Trace`, which runs code when it is copied or destroyed",
    ),
    "copysign on integers": (
        "",
        "var signed = copysign(Int16(code & 0x7F) << 8, Int16(bitcast[DType.int8](code)))\n"
        "    return Float32(bitcast[DType.float16](signed))",
        "`copysign(Int16, Int16)`",
    ),
    "a bound that wraps": (
        "",
        f"for _ in range(code, 256):\n        return {HALF}\n    return 0",
        "`pass Int = UInt8`",
    ),
    "a wide constant that is folded": (
        "comptime BIG: Int = 1 << 40\n",
        f"return {HALF} if Float32(BIG) > 0 else 0",
        "some compilers cut it short",
    ),
    "a literal that its sign rounds": (
        "",
        f"return {HALF} if 65540.5 / +6.1576123584 > 0 else 0",
        "may wrap or round",
    ),
    "a float literal past Int": (
        "",
        f"return {HALF} if Int(1e30) != 0 else 0",
        "a literal outside the range of int64",
    ),
    "a range longer than an Int": (
        "",
        f"for _ in range(UInt64(code), UInt64.MAX):\n        return {HALF}\n    return 0",
        "some compilers cut it short",
    ),
    "a tuple of other types": (
        "",
        f"return 0 if code in (300, 400) else {HALF}",
        "`UInt8 in [IntLiteral]`",
    ),
    "an Int as a scalar": (
        "def shift[dt: DType](code: Scalar[dt]) -> UInt16:\n    comptime if dt == DType.int64:\n"
        "        return UInt16(code) << 8\n    else:\n        return UInt16(code) << 7\n",
        "return Float32(bitcast[DType.float16](shift(Int(code))))",
        "not modelled on these types",
    ),
    **{
        f"a product behind {disguise}": (
            "",
            f"var k = Float32(3 + 2 * Int(code & 1))\n    var error = {disguise} - k / 10.0\n"
            f"    return {HALF} * (1.0 + error * 134217728.0)",
            "multiply-add",
        )
        for disguise in (
            "copysign(k * 0.1, Float32(1))",
            "Float32(Float64(k * 0.1))",
            "bitcast[DType.float32](bitcast[DType.uint32](k * 0.1))",
        )
    },
}


@pytest.mark.parametrize("name", DECODERS)
def test_a_decoder_that_cannot_be_modelled_is_unknown_and_stays(name, tmp_path):
    declarations, body, construct = DECODERS[name]
    source = f"{HEAD}{declarations}\ndef f(code: UInt8) -> Float32:\n    {body}\n"
    verdict = conversion(source, "float8_e5m2").against_native
    assert verdict.verdict == "unknown"
    assert construct in verdict.construct
    plan = migrator.plan_migration(support.write(tmp_path, {"main.mojo": source}))
    assert plan.changes == ()
    assert any(each.rule in ("unknown-format", "kept-target") for each in plan.findings)


def test_the_same_decoder_with_a_harmless_message_is_the_cast():
    body = f'debug_assert(code <= 255, "bad " + String(code), code)\n    return {HALF}'
    found = conversion(f"{HEAD}def f(code: UInt8) -> Float32:\n    {body}\n", "float8_e5m2")
    assert found.against_native.equivalent


def test_a_literal_one_over_zero_is_nan():
    body = f"if code & 0x7F == 0x7C:\n        return 1.0 / 0.0\n    return {HALF}"
    verdict = conversion(
        f"{HEAD}def f(code: UInt8) -> Float32:\n    {body}\n", "float8_e5m2"
    ).against_native
    assert (verdict.verdict, verdict.differing, verdict.causes[0].input) == ("different", 2, "0x7c")


def test_a_pun_on_a_vector_reads_one_lane():
    found = conversion(
        f"""{HEAD}
def f[w: Int](h: SIMD[DType.uint8, w]) -> SIMD[DType.float32, w]:
    var bits = h.cast[DType.uint16]() << 8
    return Pointer(to=bits).unsafe_bitcast[Float16]()[].cast[DType.float32]()
""",
        "float8_e5m2",
    )
    assert found.against_native.verdict == "unknown"


def test_two_narrowing_casts_may_round_once():
    found = conversion(
        f"""{HEAD}
def f(x: Float32) -> UInt16:
    if (bitcast[DType.uint32](x) & 0x7FFFFFFF) >= 0x7F800000:
        return bitcast[DType.uint16](Float16(x))
    return bitcast[DType.uint16](Float16(Float32(Float64(x) * 1.000000001)))
""",
        "float16",
    )
    assert found.against_native.verdict == "unknown"
    assert "merge" in found.against_native.construct


def test_ldexp_at_the_top_of_the_range_gives_no_false_witness():
    found = conversion(
        f"""{HEAD}
def f(e: SIMD[DType.uint8, 16]) -> SIMD[DType.float32, 16]:
    return ldexp(SIMD[DType.float32, 16](0.5), e.cast[DType.int32]().clamp(0, 254) - 126)
""",
        "float8_e8m0fnu",
    )
    assert found.against_native.verdict == "unknown"


def test_a_leading_dot_names_a_dtype():
    body = "return bitcast[.float16](code.cast[.uint16]() << 8).cast[.float32]()"
    found = conversion(f"{HEAD}def f(code: UInt8) -> Float32:\n    {body}\n", "float8_e5m2")
    assert found.against_native.equivalent


def test_twins_share_a_proof_but_are_stopped_at_their_own_lines():
    body = "(code: UInt8) -> Float32:\n    return cbrt(Float32(code))\n"
    found = conversions(f"def f{body}def g{body}")
    assert [found(name).against_native.line for name in "fg"] == [2, 4]


def test_many_codecs_are_proven_once_and_hold_no_table_of_their_own(tmp_path):
    body = "(x: Float32) -> UInt16:\n    return (bitcast[DType.uint32](x) >> 16).cast[DType.uint16]()\n"
    source = HEAD + "".join(f"def e{n}{body}" for n in range(100))
    tabulate.survey.cache_clear()
    plan = migrator.plan_migration(support.write(tmp_path, {"main.mojo": source}))
    assert len(plan.targets) == 100
    assert tabulate.survey.cache_info().misses == 1
    found = conversions(source, "bfloat16")
    assert found("e0").reachable is found("e1").reachable


def test_shared_operands_are_computed_once():
    nested = "exp2(" * 30 + "Float32(code)" + ")" * 30
    verdict = conversion(f"def f(code: UInt8) -> Float32:\n    return {nested}\n").against_native
    assert verdict.verdict == "different"
