"""No rewrite is slower by default, and a slow cast needs --native. benchmarks/ has the clock."""

import pytest

from migrator.catalog.formats import FORMATS
from migrator.catalog.machines import Machine, archs
from migrator.catalog.tables import table
from migrator.catalog.versions import Mojo, release
from tests import support
from tests.passes.guarded import HEAD
from tests.promise.test_same_results import planned, sample
from tests.support import after, found

TRUNCATION = HEAD + "def chop(x: Float32) -> UInt16:\n    return UInt16(bitcast[DType.uint32](x) >> 16)\n"  # fmt: skip
EVERYTHING = ["nan", "subnormals", "rounding", "overflow"]


@pytest.mark.parametrize("name", ["simd_fallback_slower", "slower_bf16_maximum", "slower_e5m2"])
def test_a_fast_loop_stays_by_default(name, tmp_path):
    assert planned(tmp_path, sample(name)).changes == ()


@pytest.mark.parametrize("name", ["simd_fallback_slower", "slower_e5m2"])
def test_a_slow_cast_is_refused_by_accept_and_announced_by_native(name, tmp_path):
    plan = planned(tmp_path, sample(name), accept=EVERYTHING)
    assert plan.changes == ()
    assert "times as long on x86-64" in plan.targets[0].reason
    assert found(planned(tmp_path, sample(name), native=["all"]), "slower-code")


def test_accept_mends_by_hand_where_the_cast_is_slow(tmp_path):
    text = after(planned(tmp_path, TRUNCATION, accept=EVERYTHING), "main.mojo")
    assert "bfloat16" not in text
    assert "0x7FFF" in text


def test_the_same_code_gets_the_cast_where_that_is_fast(tmp_path):
    code = sample("simd_fallback_slower")
    assert planned(tmp_path, code, accept=EVERYTHING, mojo_version="0.26.2").changes


@pytest.mark.parametrize("arch", [arch for arch in archs() if archs()[arch]["known"] != "nothing"])
def test_every_cast_has_a_measured_cost(arch):
    for version in table("costs")[arch]:
        machine = Machine(Mojo(release(version)), arch)
        with_cast = {dtype for dtype, form in FORMATS.items() if machine.cast(form)}
        assert set(table("costs")[arch][version]) == with_cast
    assert "1.2.0" in table("costs")[arch]
    if not archs()[arch].get("gpu"):
        assert set(map(release, table("costs")[arch])) == set(map(release, support.ALL_VERSIONS))


def test_a_float16_struct_that_a_loop_carries_waits_for_its_flag(tmp_path):
    code = sample("slower_bf16_maximum").replace("UInt16(bitcast[DType.uint32](x) >> 16)", "bitcast[DType.uint16](Float16(x))")  # fmt: skip
    code = code.replace("bitcast[DType.float32](UInt32(self.bits) << 16)", "Float32(bitcast[DType.float16](self.bits))")  # fmt: skip
    (target,) = planned(tmp_path, code).targets
    assert (target.status, "main.mojo:26; --accept nan-bits" in target.reason) == ("kept", True)
    moved = planned(tmp_path, code, accept=["nan-bits"])
    assert (moved.targets[0].status, found(moved, "native-moves")) == (
        "migrated",
        [("main.mojo", 26)],
    )
    assert planned(tmp_path, code.replace("best = source[i]", "result += 1")).changes
