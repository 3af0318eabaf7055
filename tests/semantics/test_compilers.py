"""The checker's models against the real compilers, ml_dtypes and gfloat."""

import platform
import random

import gfloat.formats
import ml_dtypes
import numpy as np
import pytest

from migrator.project.version import Mojo, release
from migrator.semantics import standard, tabulate
from migrator.semantics.formats import FORMATS
from migrator.semantics.steps import INFINITY, SIGN, union
from tests import support
from tests.semantics.checker import conversions

OCP = {
    "float8_e4m3fn": "e4m3",
    "float8_e5m2": "e5m2",
    "float4_e2m1fn": "e2m1",
    "float8_e8m0fnu": "e8m0",
}
PRELUDE = """
from std.bit import count_leading_zeros
from std.math import ceil, copysign, exp2, floor, isnan, ldexp, trunc
from std.memory import bitcast
"""
STATEMENTS = """
def fields(c: UInt8) -> Tuple[Int, UInt8]:
    if c > 200:
        return 1, UInt8(2)
    return Int(c >> 4), c & 15

def through_a_tuple(c: UInt8) -> Float32:
    var high, low = fields(c)
    var again = fields(low)
    return Float32(high * 100 + Int(low) * again[0] + Int(again[1]))

def over_a_table(c: UInt8) -> Float32:
    var edges: List[Float32] = [1, 20, 30]
    edges[1] = 25.5
    edges.append(90)
    var total = Float32(0)
    for edge in edges:
        if edge == 30:
            continue
        if Float32(c) < edge:
            break
        total += edge
    return total

def through_a_pointer(c: UInt8) -> Float32:
    var x = Float32(0)
    Pointer(to=x).unsafe_bitcast[UInt32]()[] = UInt32(c) << 22
    return x + Float32(Pointer(to=x).unsafe_bitcast[UInt16]()[unsafe_offset=1])
"""
READ = '    var numbers = List[Int]()\n    for word in open("inputs", "r").read().split():\n        numbers.append(Int(word))\n'


def same(a, b):
    return (a.view(np.uint32) == b.view(np.uint32)) | (np.isnan(a) & np.isnan(b))


@pytest.mark.parametrize("dtype", FORMATS)
def test_every_code_means_what_ml_dtypes_and_gfloat_say(dtype):
    form = FORMATS[dtype]
    codes = np.arange(1 << form.bits, dtype=form.storage)
    with np.errstate(invalid="ignore"):
        theirs = codes.view(getattr(ml_dtypes, dtype, np.float16)).astype(np.float32)
    assert same(standard.values(form), theirs).all()
    if dtype in OCP:
        info = getattr(gfloat.formats, f"format_info_ocp_{OCP[dtype]}")
        assert same(
            standard.values(form),
            np.array([gfloat.decode_float(info, int(c)).fval for c in codes], np.float32),
        ).all()


def test_fp4_rounds_as_the_ocp_format_does():
    form = FORMATS["float4_e2m1fn"]
    table = standard.cast_table(form, Mojo(release("1.2"), ""))
    bits = union(table.starts, table.starts[1:] - 1)
    bits = bits[bits & ~SIGN <= INFINITY]
    theirs = [
        gfloat.round_float(gfloat.formats.format_info_ocp_e2m1, float(x), sat=True)
        for x in bits.astype(np.uint32).view(np.float32)
    ]
    assert same(standard.values(form)[table.at(bits)], np.array(theirs, np.float32)).all()


def printed(version, root, program, numbers):
    support.write(root, {"main.mojo": program, "inputs": " ".join(map(str, numbers))}, version)
    # The models are of the plain casts; AVX512-BF16 is on record as a hazard.
    portable = ["--target-cpu", "x86-64-v3"] if platform.machine() == "x86_64" else []
    done = support.mojo(version, root, "run", *portable, "main.mojo")
    assert done.returncode == 0, done.stderr
    return [np.array(line.split(), np.int64) for line in done.stdout.splitlines()]


def each_number(expression):
    return f'    text = String()\n    for n in numbers:\n        text += String(Int({expression})) + " "\n    print(text)\n'


def test_the_casts_at_both_sides_of_every_breakpoint_and_on_every_code(version, tmp_path):
    mojo = Mojo(release(version), "")
    forms = [form for form in FORMATS.values() if form.cast(mojo)]
    starts = union(*(standard.cast_table(form, mojo).starts for form in forms))
    bits = np.concatenate([np.arange(65536), union(starts, (starts - 1) % 2**32)])
    program = f"{PRELUDE}\ndef main() raises:\n{READ}    var text: String\n"
    for form in forms:
        storage = f"DType.{form.storage}"
        program += each_number(
            f"bitcast[{storage}](bitcast[DType.float32](UInt32(n)).cast[DType.{form.dtype}]())"
        )
        program += each_number(
            f"bitcast[DType.uint32](bitcast[DType.{form.dtype}](Scalar[{storage}](n)).cast[DType.float32]())"
        )
    lines = printed(version, tmp_path, program, bits.tolist())
    for form, encoded, decoded in zip(forms, lines[::2], lines[1::2], strict=True):
        assert (encoded == standard.cast_table(form, mojo).at(bits)).all(), form.dtype
        assert same(
            decoded.astype(np.uint32).view(np.float32),
            standard.values(form)[bits % (1 << form.bits)],
        ).all(), form.dtype


def integer_expression(rng, kind, depth):
    if depth == 0:
        return f"{kind}(c)" if rng.random() < 0.6 else f"{kind}({rng.choice([1, 3, 77, 127])})"
    a, b = (integer_expression(rng, kind, depth - 1) for _ in range(2))
    other = rng.choice(
        ["Int", "UInt8", "Int8", "UInt16", "Int16", "UInt32", "Int32", "UInt64", "Int64"]
    )
    return rng.choice(
        [f"({a} {rng.choice('+-*&|^')} {b})"] * 3
        + [
            f"({a} ^ {b} & {a} + 1)",
            f"({a} ^ -{b})",
            f"(~{a})",
            f"({a} << {rng.randint(0, 7)})",
            f"({a} >> {rng.randint(0, 7)})",
        ]
        + [
            f"({a} // 3)",
            f"({a} % 5)",
            f"min({a}, {b})",
            f"abs({a})",
            f"count_leading_zeros({a})",
            f"({a} if {a} < {b} <= 100 else {b})",
        ]
        + [f"{kind}({integer_expression(rng, other, depth - 1)})"] * 3
    )


def float_expression(rng, depth):
    if depth == 0:
        return rng.choice(
            [
                "Float32(c)",
                "Float32(0.1)",
                "Float32(-0.0)",
                "(Float32(c) - 128)",
                "bitcast[DType.float32](UInt32(c) << 24)",
                "bitcast[DType.float32](UInt32(c) << 23)",
            ]
        )
    a, b = (float_expression(rng, depth - 1) for _ in range(2))
    return rng.choice(
        [f"({a} {rng.choice('+-*/')} {b})"] * 4
        + [
            f"{rng.choice(['floor', 'ceil', 'trunc', 'round', 'abs', '-'])}({a})",
            f"{rng.choice(['min', 'max', 'copysign'])}({a}, {b})",
        ]
        + [
            f"({a} if {a} {rng.choice(['<', '>=', '==', '!='])} {b} else {b})",
            f"({a}).clamp(-2, 9)",
            f"Float32(Int({a}))",
            f"Float32(Float64({a}) * 0.3)",
        ]
    )


def test_the_evaluator_agrees_with_the_compiler_on_generated_code(version, tmp_path):
    rng = random.Random(0)
    kinds = ["Int", "UInt8", "Int8", "UInt16", "Int32", "UInt32", "UInt64"]
    bodies = [f"Float32({integer_expression(rng, rng.choice(kinds), 3)})" for _ in range(70)]
    bodies += [float_expression(rng, 3) for _ in range(70)]
    bodies += [
        "exp2(Float32(c) - 127)",
        "ldexp(Float32(1.5), Int32(c) - 127)",
        "Float32(2) ** (Int(c) - 127)",
        "Float32(2.0 ** (Int(c) - 127))",
    ]
    bodies += [
        "Float32(2) ** (Float32(c) - 127)",
        "Float32(1 << (c & 7)) + Float32(5 - c)",
        "1.0 / (Float32(c) - 3)",
        "Float32(c) * 1e-40",
        "Float32(c) * (1.0 / 3.0)",
        "Float32(2 ** Int(c & 15))",
        "Float32(from_bits=UInt32(c) << 22)",
    ]
    bodies += [
        "Float32(Int(bitcast[DType.float32](UInt32(c) * 0x01FF0000).ne(1)))",
        "Float32(bitcast[DType.uint16, 2](Float32(c))[1])",
        "bitcast[DType.float32, 1](SIMD[DType.uint16, 2](7, UInt16(c) << 7))",
        "Float32(Int(Int(c) in [3, 200]))",
        *(f"{name}(c)" for name in ("through_a_tuple", "over_a_table", "through_a_pointer")),
    ]
    functions = (
        PRELUDE
        + STATEMENTS
        + "".join(
            f"\n@no_inline\ndef f{n}(c: UInt8) -> Float32:\n    return {body}\n"
            for n, body in enumerate(bodies)
        )
    )
    calls = "".join(
        f"    for n in numbers:\n        put(f{n}(UInt8(n)))\n    print()\n"
        for n in range(len(bodies))
    )
    put = '\n@no_inline\ndef put(x: Float32):\n    print(Int(bitcast[DType.uint32](x)), end=" ")\n'
    lines = printed(
        version, tmp_path, f"{functions}{put}\ndef main() raises:\n{READ}{calls}", range(256)
    )
    found, decided = conversions(functions, version=version), 0
    for n, (body, line) in enumerate(zip(bodies, lines, strict=True)):
        each = found(f"f{n}")
        value, certain, _ = tabulate.run_on(each.code.program, each.mojo, np.arange(256))
        assert same(value.lo, line.astype(np.uint32).view(np.float32))[certain].all(), body
        assert certain.any() or n < 140, body
        decided += certain.sum()
    assert decided > 0.8 * 256 * len(bodies)
