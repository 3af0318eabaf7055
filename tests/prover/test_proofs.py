"""Verdicts: planted faults are found, and what cannot be decided is `unknown`."""

import random

import numpy as np
import pytest

from migrator.prover import tabulate
from migrator.prover.domains import standard
from migrator.prover.domains.interval import point
from migrator.prover.evaluate import Evaluator
from migrator.prover.ir import Undecidable
from tests.prover.checker import conversion, conversions
from tests.support import source

CODECS = source("codecs/src/wire/bytes.mojo")


@pytest.mark.parametrize("seed", range(12))
def test_one_wrong_input_among_all_is_found(seed):
    bits = random.Random(seed).getrandbits(32)
    found = conversions(f"""{CODECS}
def f(x: Float32) -> UInt8:
    if bitcast[DType.uint32](x) == {bits}:
        return to_activation(x) ^ 1
    return to_activation(x)
""")
    verdict = found("f").against(found("to_activation"))
    assert (verdict.verdict, verdict.differing, verdict.causes[0].input) == (
        "different",
        1,
        f"{bits:#010x}",
    )


def test_a_fault_that_is_not_monotonic_is_counted_exactly():
    found = conversions(f"""{CODECS}
def f(x: Float32) -> UInt8:
    var hit = x >= 1 and x < 2 and bitcast[DType.uint32](x) & 0xFFFF == 0x1234
    return 0 if hit else to_activation(x)
""")
    assert found("f").against(found("to_activation")).differing == 128


def test_signed_zeros_differ_and_nans_are_counted_apart():
    found = conversions(f"""{CODECS}
def zero(x: Float32) -> UInt8:
    return 0 if x == 0 else to_activation(x)
def other_nan(x: Float32) -> UInt8:
    return 0xFF if x != x else to_activation(x)
def plain(code: UInt8) -> Float32:
    return bitcast[DType.float8_e4m3fn](code).cast[DType.float32]() + 0
""")
    assert [
        (each.cause, each.count, each.input) for each in found("zero").against_native.causes
    ] == [("zero", 1, "0x80000000")]
    nans = found("other_nan").against_native
    assert (nans.verdict, nans.differing, nans.nan_only) == ("different", 0, 2**24 - 2)
    assert [(each.cause, each.input) for each in found("plain").against_native.causes] == [
        ("zero", "0x80")
    ]


@pytest.mark.parametrize(
    ("body", "construct"),
    [
        ("return UInt8(Int(cbrt(x)))", "a call to `cbrt`"),
        ("return UInt8(Int(x))", "an integer made from a NaN"),
        ("_ = flush(x)", "a call to `flush`"),
        ("return UInt8(x > Float32(2**112))", "may wrap or round"),
        ("print(x)", "a call to `print`"),
        ("while x == x: pass", "a loop that runs more than"),
        ("return f(x)", "calls nested more than"),
        ("return f(x) + f(x + 1) + f(x + 2)", "more than"),
        ("return UInt8(1) << UInt8(bitcast[DType.uint32](x) >> 24)", "a shift by the type's width"),
        ("return UInt8(bitcast[DType.uint32](x / x) >> 31)", "NaN's bits"),
        ("return UInt8(x > 1e-46)", "a literal outside the range"),
        ("return UInt8(x * 0.1 - 1 > 0)", "multiply-add"),
        ("return UInt8(Int(x.to_bits()) % 251)", "limit|intervals"),
        ("return UInt8(x.cast[DType.bfloat16]().to_bits() >> 8)", "depends on the CPU"),
    ],
)
def test_what_cannot_be_decided_permits_no_rewrite(body, construct):
    found = conversion(f"def f(x: Float32) -> UInt8:\n    {body}\n    return 0\n")
    verdict = found.against(found)
    assert verdict.verdict == "unknown"
    assert any(each in verdict.construct for each in construct.split("|")), verdict.construct
    assert verdict.line in (1, 2)


HALVING = """def f(x: Float32) -> UInt8:
    var size = Float64(abs(x))
    var power = 0
    while {test}:
        size /= 2
        power += 1
    return UInt8(power)
"""


def test_an_endless_loop_is_given_up_long_before_the_limit():
    found = conversion(HALVING.format(test="size >= 2"))

    def run(value):
        evaluator = Evaluator(found.program, found.machine)
        return evaluator.run(point(np.array([value], np.float32))), evaluator.work

    (ended, of_127_turns), (endless, work) = run(2.0**127), run(np.inf)
    assert (ended.value.lo[0], ended.stuck) == (127, None)
    assert "a loop that runs more than" in endless.stuck.construct and work < of_127_turns


@pytest.mark.parametrize(
    "test", ["size >= 2 and power < 200", "size >= 2 and (power + 56) >> 8 == 0"]
)
def test_a_loop_that_a_count_ends_is_run_to_its_end(test):
    found = conversion(HALVING.format(test=test))
    run = tabulate.run_on(found.program, found.machine, np.array([np.inf, 8]))
    assert run.value.lo.tolist() == [200, 3] and run.certain.all()


def test_code_that_no_input_reaches_needs_no_model():
    verdict = conversion(f"""{CODECS}
def f(x: Float32) raises -> UInt8:
    if to_activation(x) & 0x7F > 0x7F:
        raise Error("never")
    return to_activation(x)
""").against_native
    assert verdict.equivalent


@pytest.mark.parametrize(
    ("read", "proven"),
    [
        ("UInt8(word)", True),
        ("UInt8(word & 0xFF)", True),
        ("UInt8((word << 24) >> 24)", True),
        ("UInt8(min(word, 255))", False),
        ("UInt8(word) if word < 256 else 0", False),
        ("UInt8(word | (word >> 31))", False),
    ],
)
def test_a_wide_code_needs_a_proven_mask(read, proven):
    found = conversion(f"""
def read(word: UInt32) -> UInt8:
    return {read}
def f(word: UInt32) -> Float32:
    return Float32(bitcast[DType.float8_e4m3fn](read(word)))
""")
    assert found.against_native.equivalent
    assert found.against_behaviour(standard.decoded(found.form)).equivalent == proven


@pytest.mark.parametrize("seed", range(20))
def test_the_table_of_a_generated_codec_agrees_with_plain_evaluation(seed):
    rng = random.Random(seed)
    step, cut, scale = rng.randint(18, 22), rng.uniform(0.01, 50), rng.choice([3.0, 0.7, 16.0])
    bias, mask = rng.getrandbits(step), rng.getrandbits(8)
    found = conversion(f"""
def f(x: Float32) -> UInt8:
    var word = bitcast[DType.uint32](x)
    if abs(x) < {cut}:
        return UInt8(Int(x * {scale}) & 0xFF)
    return UInt8((word + {bias}) >> {step}) ^ {mask}
""")
    table = found.behaviour
    bits = np.concatenate(
        [
            table.starts,
            (table.starts - 1) % 2**32,
            np.random.default_rng(seed).integers(0, 2**32, 50000),
        ]
    )
    x = bits.astype(np.uint32).view(np.float32)
    with np.errstate(all="ignore"):
        small = (x * np.float32(scale)).astype(np.int64) & 0xFF
    assert (
        table.at(bits)
        == np.where(np.abs(x) < np.float32(cut), small, (bits + bias) % 2**32 >> step & 0xFF ^ mask)
    ).all()
    assert (tabulate.run_on(found.program, found.machine, x)[0].lo == table.at(bits)).all()


def test_a_code_in_a_signed_type_is_its_bits():
    found = conversion(f"{CODECS}\ndef f(x: Float32) -> Int8:\n    return Int8(to_activation(x))\n")
    assert found.against_native.equivalent


def test_an_endless_nest_of_loops_meets_the_work_limit():
    body = "    var n = 1\n    while n > 0:\n        for _ in range(1000):\n            n += 1\n    return 0\n"
    verdict = conversion(f"def f(code: UInt8) -> Float32:\n{body}").against_native
    assert (verdict.verdict, verdict.construct) == (
        "unknown",
        "a proof that exceeds the work limit",
    )


@pytest.mark.parametrize(
    ("body", "sound", "unsound"),
    [
        ("return Float32(c.cast[DType.int8]().cast[DType.int64]())", "1.2", "1.0"),
        ("return Float32(divmod(Int(c) * 0x7FFFFFFFFFFFFFFF & 255, 34)[1])", "1.2", "0.26.1"),
    ],
)
def test_integer_code_that_old_compilers_get_wrong_is_unknown_on_them(body, sound, unsound):
    source = f"def f(c: UInt8) -> Float32:\n    {body}\n"
    known, unknown = (conversions(source, version=each)("f").behaviour for each in (sound, unsound))
    assert (isinstance(known, Undecidable), isinstance(unknown, Undecidable)) == (False, True)


def test_a_pointer_to_a_copy_of_what_memcpy_wrote_is_unknown():
    source = """from std.memory import unsafe_memcpy
def f(x: Float32) -> UInt8:
    var given = x
    var word = UInt32(0)
    unsafe_memcpy(dest=Pointer(to=word).unsafe_bitcast[UInt8](), src=Pointer(to=given).unsafe_bitcast[UInt8](), count=4)
    var again = word
    return Pointer(to=NAME).unsafe_bitcast[UInt8]()[unsafe_offset=3]
"""
    assert not isinstance(conversion(source.replace("NAME", "word")).behaviour, Undecidable)
    assert "other code can reach" in conversion(source.replace("NAME", "again")).behaviour.construct


def test_a_pointer_to_a_copy_of_what_a_store_wrote_is_unknown():
    source = """def f(x: Float32) -> UInt8:
    var word = UInt32(0)
    Pointer(to=word).unsafe_bitcast[Float32]()[unsafe_offset=0] = x
    var again = word
    return Pointer(to=NAME).unsafe_bitcast[UInt8]()[unsafe_offset=3]
"""
    assert not isinstance(conversion(source.replace("NAME", "word")).behaviour, Undecidable)
    assert "other code can reach" in conversion(source.replace("NAME", "again")).behaviour.construct
