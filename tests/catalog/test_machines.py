"""The records of rules/machines.toml against an emulated ARM, and against assembly for GPUs."""

import re
from dataclasses import replace

import numpy as np
import pytest

from migrator.catalog.formats import FORMATS, NATIVE
from migrator.catalog.machines import Machine, archs
from migrator.catalog.versions import Mojo, release
from migrator.prover.domains import standard
from migrator.prover.domains.steps import union
from migrator.records import NARROW_CAUSES
from tests import support
from tests.catalog import cross

# The first two have no BF16 instructions.
CPUS = ["neoverse-n1", "apple-m1", "neoverse-v1", "apple-m2"]
USUAL = [("0.26.1.0", "neoverse-n1"), ("1.2.0", "apple-m2")]

MAX_VERSIONS = ["26.3", "26.5", "26.7"]
USUAL_GPUS = ["sm_100a", "gfx942", "apple-m1"]
CAST = [form for form in NATIVE.values() if form.bits >= 8]

# A Float64 with `n` as its top half and a 1 as its last bit. Float32 drops that bit, which can
# leave a tie where there was none.
MERGE = "bitcast[DType.uint16](bitcast[DType.float64](n.cast[DType.uint64]() << 32 | 1).cast[DType.float32]().cast[DType.{}]()).cast[DType.uint32]()"
TIES = {"float16": 0x3FF00200, "bfloat16": 0x3FF01000}  # 1 + 2^-11 and 1 + 2^-8
MERGES = {("merge", dtype): MERGE.format(dtype) for dtype in TIES}
MOVE = "bitcast[DType.uint16](choose(n < 65536, bitcast[DType.bfloat16](n.cast[DType.uint16]()), bitcast[DType.bfloat16]((n >> 16).cast[DType.uint16]()))).cast[DType.uint32]()"


def pytest_generate_tests(metafunc):
    every = metafunc.config.getoption("--all-compilers")
    if "cpu" in metafunc.fixturenames:
        pairs = [(each, cpu) for each in support.ALL_VERSIONS for cpu in CPUS] if every else USUAL
        metafunc.parametrize(("mojo", "cpu"), pairs)
    if "gpu" in metafunc.fixturenames:
        metafunc.parametrize("max_version", MAX_VERSIONS if every else MAX_VERSIONS[-1:])
        metafunc.parametrize(
            "gpu",
            [n for n, e in archs().items() if e["known"] == "assembly"] if every else USUAL_GPUS,
        )


def edges(form, machine):
    starts = standard.cast_table(form, machine).starts
    return union(starts, (starts - 1) % 2**32)


def causes(machine, form, direction):
    """The causes that have to be accepted to leave a cast with no hazards."""
    every = frozenset(["nan", "nan-bits", "flush", "rounding"])
    needed = {c for c in every if replace(machine, accepted=every - {c}).hazards(form, direction)}
    return {NARROW_CAUSES.get(cause, cause) for cause in needed}


def decodes_exactly(form, codes, got, *, on_cpu):
    """A NaN must have the bits on record, where the record has any."""
    values = standard.cast_values(form, on_cpu=on_cpu)
    low, high = (side.view(np.uint32)[codes % (1 << form.bits)] for side in (values.lo, values.hi))
    is_nan = np.isnan(got.astype(np.uint32).view(np.float32))
    return np.where(low == high, got == low, is_nan).all()


@pytest.mark.compiler
@pytest.mark.long
def test_arm_at_both_sides_of_every_breakpoint_and_on_every_code(mojo, cpu, tmp_path):
    machine = Machine(Mojo(release(mojo)), "arm64")
    forms = [form for form in FORMATS.values() if machine.cast(form)]
    assert forms == [form for form in FORMATS.values() if Machine(machine.mojo).cast(form)]
    bits = union(np.arange(65536), list(TIES.values()), *(edges(form, machine) for form in forms))
    vectors = cross.casts(forms, "wide[{dtype}]({x})")
    expressions = cross.casts(forms) | {(*key, "wide"): each for key, each in vectors.items()}
    results = cross.on_arm(mojo, cpu, tmp_path, expressions | MERGES | {"move": MOVE}, bits)

    for key in expressions:
        got, form = results[key], FORMATS[key[1]]
        if key[0] == "encode":
            assert (got == standard.cast_table(form, machine).at(bits)).all(), key
        else:
            assert decodes_exactly(form, bits, got, on_cpu=True), key
    for dtype, tie in TIES.items():
        merged = results["merge", dtype][bits == tie][0] % 2 == 1
        assert merged == bool(machine.hazards(FORMATS[dtype], "merge")), dtype
    # The hazard on record for ARM is in comparisons. A plain choice keeps every code.
    assert (results["move"][:65536] == bits[:65536]).all()


@pytest.mark.compiler
@pytest.mark.long
def test_gpu_assembly_at_both_sides_of_every_breakpoint_and_on_every_code(
    max_version, gpu, tmp_path
):
    machine = Machine(Mojo(release(max_version)), gpu)
    forms = [form for form in CAST if machine.cast(form)]
    assert forms
    merges = {} if gpu.startswith("apple") else MERGES  # Metal has no Float64.
    texts = cross.for_gpu(max_version, gpu, tmp_path, cross.casts(forms) | merges)

    for form in forms:
        # ARM's breakpoints and the random inputs find a step that the record lacks.
        others = edges(form, Machine(machine.mojo, "arm64"))
        bits = union(
            edges(form, machine), others, np.random.default_rng(0).integers(2**32, size=9999)
        )
        encode = cross.interpret(gpu, texts["encode", form.dtype], bits)
        assert (encode.output == standard.cast_table(form, machine).at(bits)).all(), form.dtype
        codes = np.arange(1 << form.bits)
        decode = cross.interpret(gpu, texts["decode", form.dtype], codes)
        assert decodes_exactly(form, codes, decode.output, on_cpu=False), form.dtype
        if form.dtype != "bfloat16":  # No other format's model says which NaN it decodes to.
            decode.doubts.discard("nan")
        for direction, run in {"encode": encode, "decode": decode}.items():
            assert run.doubts == causes(machine, form, direction), (form.dtype, direction)

    for key in merges:
        # A merged cast skips Float32, or goes back from it to Float64 to round to odd.
        steps = re.findall(r"cvt(?:\.rn)?[._](f32[._]f64|f64[._]f32)", texts[key])
        merged = [each[:3] for each in steps] != ["f32"]
        assert merged == bool(machine.hazards(FORMATS[key[1]], "merge")), key
