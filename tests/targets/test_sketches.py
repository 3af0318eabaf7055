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
