"""The checker's models against the real compilers, ml_dtypes and gfloat."""

import platform

import gfloat.formats
import ml_dtypes
import numpy as np
import pytest

from migrator.catalog.formats import NATIVE
from migrator.catalog.machines import Machine
from migrator.catalog.versions import Mojo, release
from migrator.prover.domains import standard
from migrator.prover.domains.steps import INFINITY, SIGN, union
from tests import support

OCP = {
    "float8_e4m3fn": "e4m3",
    "float8_e5m2": "e5m2",
    "float4_e2m1fn": "e2m1",
    "float8_e8m0fnu": "e8m0",
}
PRELUDE = "from std.memory import bitcast\n"
READ = '    var numbers = List[Int]()\n    for word in open("inputs", "r").read().split():\n        numbers.append(Int(word))\n'


def same(a, b):
    return (a.view(np.uint32) == b.view(np.uint32)) | (np.isnan(a) & np.isnan(b))


@pytest.mark.parametrize("dtype", NATIVE)
def test_every_code_means_what_ml_dtypes_and_gfloat_say(dtype):
    form = NATIVE[dtype]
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
    form = NATIVE["float4_e2m1fn"]
    table = standard.cast_table(form, Machine(Mojo(release("1.2"))))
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


@pytest.mark.long
def test_the_casts_at_both_sides_of_every_breakpoint_and_on_every_code(version, tmp_path):
    machine = Machine(Mojo(release(version)))
    forms = [form for form in NATIVE.values() if machine.cast(form)]
    starts = union(*(standard.cast_table(form, machine).starts for form in forms))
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
        assert (encoded == standard.cast_table(form, machine).at(bits)).all(), form.dtype
        known, codes = standard.cast_values(form, on_cpu=True), bits % (1 << form.bits)
        low, high = (side[codes].view(np.uint32) for side in (known.lo, known.hi))
        assert same(decoded.astype(np.uint32).view(np.float32), known.lo[codes]).all(), form.dtype
        assert (decoded == low)[low == high].all(), form.dtype
