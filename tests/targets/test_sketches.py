"""The sketch and the probe skip work, and lose no conversion."""

import pytest

from migrator.plan.planner import make_plan
from migrator.project.tree import Project
from migrator.prover import recognise, samples
from migrator.targets import find
from tests import support

HEAD = "from std.math import exp2\nfrom std.memory import bitcast\n\n"
BALLAST = "".join(f"    print(other * {number} + 1, other - {number})\n" for number in range(20))
SIGNATURE = "def work(codes: List[UInt16], mut out: List[Float32], other: Int):\n"
BODIES = {
    "plain": """
    for i in range(len(codes)):
        var word = UInt32(codes[i]) << 16
        out[i] = bitcast[DType.float32](word)
""",
    "a shift in a variable": """
    var by = UInt32(16)
    print(by)
    out[0] = bitcast[DType.float32](UInt32(codes[0]) << by)
""",
    "filled by a call": """
    var code = UInt16(0)
    fill(code)
    out[0] = bitcast[DType.float32](UInt32(code) << 16)
""",
    "stored in branches": """
    for i in range(len(codes)):
        var e = Int(codes[i] >> 3) & 15
        var m = Float32(codes[i] & 7)
        if e == 0:
            out[i] = m / 512
            continue
        out[i] = (1 + m / 8) * exp2(Float32(e - 7))
""",
    "read twice": """
    var seen = 0
    for i in range(len(codes)):
        var low = UInt32(codes[i] & 0xFF) << 16
        seen += 1
        out[i] = bitcast[DType.float32](UInt32(codes[i] >> 8) << 24 | low)
""",
    "stored and read": """
    var seen = 0
    var words = List[UInt32](length=1, fill=0)
    for i in range(len(codes)):
        words[0] = UInt32(codes[i]) << 16
        seen += 1
        out[i] = bitcast[DType.float32](words[0])
""",
    "a small table": """
    var halves = SIMD[DType.float32, 2](0, 0.5)
    for i in range(len(codes)):
        var code = codes[i] & 15
        var e = Int(code >> 1) & 3
        var m = Int(code & 1)
        var part = halves[m]
        var size = part if e == 0 else (1 + part) * exp2(Float32(e - 1))
        out[i] = -size if code >= 8 else size
""",
    "a table from another loop": """
    var sizes: List[Float32] = [0, 0.5, 1, 1.5, 2, 3, 4, 6]
    for i in range(len(codes)):
        var at = Int(codes[i] & 7)
        var size = sizes[at]
        out[i] = -size if codes[i] & 8 != 0 else size
""",
}
FILL = "\ndef fill(mut code: UInt16):\n    code = 7\n"


def sketches_of(root, monkeypatch):
    """Return the plan, and for each graph that was searched whether it was a sketch."""
    searched, search = [], find.slices_in

    def watched(*given, **keywords):
        searched.append("binding" in keywords)
        return search(*given, **keywords)

    monkeypatch.setattr(find, "slices_in", watched)
    return make_plan(Project(root, {})), list(searched)


@pytest.mark.parametrize("name", BODIES)
def test_a_conversion_among_unrelated_statements(name, tmp_path, monkeypatch):
    support.write(tmp_path, {"a.mojo": HEAD + SIGNATURE + BALLAST + BODIES[name] + BALLAST + FILL})
    plan, searched = sketches_of(tmp_path, monkeypatch)
    assert searched == [True, False]
    assert plan.targets and plan == make_plan(Project(tmp_path, {}), exhaustive=True)


def test_no_whole_graph_and_no_sample_for_other_code(tmp_path, monkeypatch):
    body = "    out[0] = Float32(bitcast[DType.uint32](out[1]) >> 9) * 0.3 + 0.7\n"
    support.write(tmp_path, {"a.mojo": HEAD + SIGNATURE + BALLAST + body})
    for module in (recognise, samples):
        monkeypatch.setattr(module, "sampled", lambda *_: pytest.fail("sampled"))
    plan, searched = sketches_of(tmp_path, monkeypatch)
    assert (plan.targets, plan.findings, searched) == ((), (), [True])


def test_a_generic_quantiser_is_judged_at_each_of_its_integers(tmp_path):
    code = """def quantise[dt: DType, top: Int](block: SIMD[DType.float32, 32]) -> SIMD[dt, 32]:
    var peak = max(abs(block).reduce_max(), 1e-9)
    return (block / (peak / Float32(top))).cast[dt]()

def go(xs: SIMD[DType.float32, 32], spread: Float32) -> SIMD[DType.float8_e4m3fn, 32]:
    if spread > 4:
        return quantise[DType.float8_e4m3fn, 448](xs)
    return quantise[DType.float8_e4m3fn, 512](xs)
"""
    plan = make_plan(Project(support.write(tmp_path, {"a.mojo": code}), {}))
    assert support.found(plan, "scale-clips") == [("a.mojo", 3)]


@pytest.mark.parametrize("wrong", ["x < 1 and x >= 0.0625", "x >= 1 and x <= 16"])
def test_an_encoder_that_is_wrong_on_half_of_the_probe(wrong, tmp_path):
    code = f"""def work(xs: List[Float32], mut out: List[UInt16]):
    var x = xs[0]
    var code = UInt16(bitcast[DType.uint32](x) >> 16)
    out[0] = UInt16(0) if {wrong} else code
"""
    support.write(tmp_path, {"a.mojo": HEAD + code})
    plan = make_plan(Project(tmp_path, {}))
    assert plan.targets and plan == make_plan(Project(tmp_path, {}), exhaustive=True)
