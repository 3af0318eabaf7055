"""Block quantisers: every figure against gfloat or a compiler, and no false alarm."""

import re

import gfloat
import numpy as np
import pytest
from gfloat.formats import format_info_mxfp4_e2m1, format_info_mxfp8_e4m3

import migrator
from migrator.catalog.formats import FORMATS
from migrator.plan.planner import make_plan
from migrator.project.tree import Project
from migrator.prover import blocks
from tests import support

HEAD = """
from std.memory import bitcast
from std.sys import argv

comptime GRID = SIMD[DType.float32, 8](0, 0.5, 1, 1.5, 2, 3, 4, 6)

def to_fp4(x: Float32) -> UInt8:
    var size = abs(x)
    var code = UInt8(0)
    if size > 0.25:
        code = 1
    if size >= 0.75:
        code = 2
    if size > 1.25:
        code = 3
    if size >= 1.75:
        code = 4
    if size > 2.5:
        code = 5
    if size >= 3.5:
        code = 6
    if size > 5:
        code = 7
    return code | 8 if x < 0 else code

def from_fp4(code: UInt8) -> Float32:
    return -GRID[Int(code & 7)] if code & 8 else GRID[Int(code & 7)]

def power(x: Float32, bias: UInt32) -> Float32:
    return bitcast[DType.float32]((bitcast[DType.uint32](x) + bias) & 0x7F800000)
"""
STYLES = {
    "loop": """
def NAME(block: List[Float32]) -> Float32:
    var peak = Float32(0)
    for i in range(len(block)):
        if abs(block[i]) > peak:
            peak = abs(block[i])
    SCALE
    var back = List[Float32]()
    for x in block:
        back.append(ROUND(x / scale) * scale)
    return back[0]
""",
    "reciprocal": """
def NAME_peak(block: List[Float32]) -> Float32:
    var most = Float32(0)
    for x in block:
        most = max(most, abs(x))
    return most

def NAME(block: List[Float32]) -> Float32:
    var peak = NAME_peak(block)
    SCALE
    var gain = 1 / scale
    var back = List[Float32]()
    for i in range(len(block)):
        back.append(ROUND(block[i] * gain) * scale)
    return back[0]
""",
}
ELEMENTS = {
    "fp4": (r"from_fp4(to_fp4(\1))", 6, 4),
    "fp8": (r"(\1).cast[DType.float8_e4m3fn]().cast[DType.float32]()", 448, 256),
}
RULES = {
    "down": ("power(a / TOP, 0)", "50.0%"),
    "nearest": ("power(a / TOP, 0x400000)", "33.3%"),
    "too_small": ("a / TOP / 1.25", "20.0%"),
    "up": ("power(a / TOP, 0x7FFFFF)", None),
    "exact": ("a / TOP", None),
    "ocp": ("power(a, 0) / POWER", None),
}
CASES = [(s, e, r) for s in STYLES for e in ELEMENTS for r in RULES]
GUARDS = {
    "none": ("var scale = peak / TOP", True),
    "wrong_value": ("var scale = peak / TOP\n    if scale < 0:\n        scale = 1", True),
    "too_late": ("var scale = peak / TOP\n    peak = max(peak, 1e-9)\n    _ = peak", True),
    "floor": ("var scale = max(peak, 1e-9) / TOP", False),
    "epsilon": ("var scale = peak / TOP + 1e-20", False),
    "conditional": ("var scale = peak / TOP if peak > 0 else 1", False),
    "early": ("if peak == 0:\n        return 0\n    var scale = peak / TOP", False),
}


def quantiser(name, style, element, scale):
    rounded, top, power = ELEMENTS[element]
    code = STYLES[style].replace("NAME", name).replace("SCALE", scale)
    code = code.replace("TOP", str(top)).replace("POWER", str(power))
    return re.sub(r"ROUND\((.*?)\)", rounded, code)


def ruled(style, element, rule):
    scale = f"var a = max(peak, 1e-20)\n    var scale = {RULES[rule][0]}"
    return quantiser(f"{style}_{element}_{rule}", style, element, scale)


SOURCE = HEAD + "".join(ruled(*each) for each in CASES)
SOURCE += "".join(quantiser(name, "loop", "fp8", code) for name, (code, _) in GUARDS.items())


def messages(plan, rule):
    return {each.message.split()[0]: each.message for each in plan.findings if each.rule == rule}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return support.write(tmp_path_factory.mktemp("blocks"), {"main.mojo": SOURCE})


@pytest.fixture(scope="module")
def plan(root):
    return migrator.plan_migration(root)


def test_only_a_rule_that_clips_is_reported_with_its_loss(plan):
    said = {n: re.search(r"up to (\S+%)", m)[1] for n, m in messages(plan, "scale-clips").items()}
    assert said == {"_".join(each): RULES[each[2]][1] for each in CASES if RULES[each[2]][1]}
    assert len(plan._evidence().quantisers) == len(CASES) + len(GUARDS)


def test_any_guard_on_the_right_value_counts(plan):
    assert set(messages(plan, "zero-block")) == {n for n, (_, bad) in GUARDS.items() if bad}


def test_shortcuts_lose_no_quantiser(root, plan):
    assert make_plan(Project(root, {}), exhaustive=True).findings == plan.findings


def test_every_witness_reproduces(version, plan, tmp_path):
    shown = {
        name: re.search(r"\[(\S+)\] comes back as \[(\S+)\]", message).groups()
        for name, message in messages(plan, "scale-clips").items()
    }
    shown |= {name: ("0", "nan" if bad else "0") for name, (_, bad) in GUARDS.items()}
    calls = [f"    print({name}([{given} * one]))\n" for name, (given, _) in shown.items()]
    main = "\ndef main():\n    var one = Float32(len(argv()))\n" + "".join(calls)
    source = SOURCE + main
    printed = support.run(version, support.write(tmp_path, {"main.mojo": source}, version)).split()
    wanted = [float(back) for _, back in shown.values()]
    np.testing.assert_allclose([*map(float, printed)], wanted, rtol=1e-3)


@pytest.mark.parametrize(
    ("element", "info", "worst"),
    [("fp4", format_info_mxfp4_e2m1, 0.25), ("fp8", format_info_mxfp8_e4m3, 0.125)],
)
def test_the_ocp_rule_errs_as_gfloat_does(element, info, worst, plan):
    (scaling,) = (
        e.scaling for e in plan._evidence().quantisers if e.key[1] == f"loop_{element}_ocp"
    )
    maxima = np.geomspace(1e-3, 1e5, 301).astype(np.float32).astype(np.float64)
    back = [
        gfloat.quantize_block(info, np.array([a, *[0] * 31]), gfloat.compute_scale_amax)[0]
        for a in maxima
    ]
    theirs = np.abs(back / maxima - 1)
    np.testing.assert_allclose(scaling.errors_by(None, maxima), theirs, atol=1e-6)
    np.testing.assert_allclose(scaling.errors_by(blocks.OCP, maxima), theirs, atol=1e-6)
    assert scaling.rule is blocks.OCP
    assert scaling.form is FORMATS["float4_e2m1fn" if element == "fp4" else "float8_e4m3fn"]
    assert scaling.clipping.loss == pytest.approx(worst, abs=1e-3)


PACKERS = {
    "low": "to_fp4(xs[2 * j]) | to_fp4(xs[2 * j + 1]) << 4",
    "high": "(to_fp4(xs[2 * j]) << 4) + to_fp4(xs[2 * j + 1])",
    "split": "to_fp4(xs[j]) | to_fp4(xs[j + 8]) << 4",
}
READERS = {"low": ("2 * j", "2 * j + 1"), "high": ("2 * j + 1", "2 * j"), "split": ("j", "j + 8")}


def packing(packer, reader, use):
    low, high = READERS[reader]
    return f"""{HEAD}
def pack(xs: List[Float32]) -> List[UInt8]:
    var data = List[UInt8]()
    for j in range(8):
        data.append({PACKERS[packer]})
    return data^

def expand(data: List[UInt8]) -> List[Float32]:
    var xs = List[Float32](length=16, fill=0)
    for j in range(8):
        xs[{low}] = from_fp4(data[j] & 15)
        xs[{high}] = from_fp4(data[j] >> 4)
    return xs^

def use(xs: List[Float32], other: List[UInt8]) -> List[Float32]:
    var data = pack(xs)
    return expand({use})
"""


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("packer", PACKERS)
def test_any_layout_is_fine_if_both_sides_agree(packer, reader, tmp_path):
    support.write(tmp_path, {"main.mojo": packing(packer, reader, "data")})
    said = messages(migrator.plan_migration(tmp_path), "nibble-order")
    assert list(said) == ["pack"] * (packer != reader)


def test_layouts_of_different_data_are_not_compared(tmp_path):
    support.write(tmp_path, {"main.mojo": packing("low", "high", "other")})
    assert not messages(migrator.plan_migration(tmp_path), "nibble-order")


OTHER_READERS = {
    "dot": """
def dot(w: List[UInt8], a: List[Float32]) -> Float32:
    var sum = Float32(0)
    for k in range(len(w)):
        sum += from_fp4(w[k] & 15) * a[2 * k] + a[2 * k + 1] * from_fp4(w[k] >> 4)
    return sum

def both(xs: List[Float32]) -> Float32:
    return dot(pack(xs), xs)
""",
    "pair": """
def unpack(q: SIMD[DType.uint8, 8]) -> SIMD[DType.uint8, 16]:
    return (q & 15).interleave(q >> 4)
""",
    "joined": """
def unpack(q: SIMD[DType.uint8, 8]) -> SIMD[DType.uint8, 16]:
    return (q & 15).join(q >> 4)
""",
}


@pytest.mark.parametrize("packer", PACKERS)
@pytest.mark.parametrize("reader", OTHER_READERS)
def test_other_readers(reader, packer, tmp_path):
    support.write(tmp_path, {"main.mojo": packing(packer, packer, "data") + OTHER_READERS[reader]})
    said = messages(migrator.plan_migration(tmp_path), "nibble-order")
    assert bool(said) == (packer != ("split" if reader == "joined" else "low"))


@pytest.mark.parametrize(("guarded", "fails"), [("whole", True), ("peak", False)])
def test_a_guard_on_the_tensor_is_none_on_its_blocks(guarded, fails, tmp_path):
    code = f"""{HEAD}
def nvfp4(xs: List[Float32], mut codes: List[UInt8]):
    var whole = Float32(1e-9)
    for x in xs:
        whole = max(whole, abs(x))
    for b in range(len(xs) // 16):
        var peak = Float32(0)
        for i in range(16):
            peak = max(peak, abs(xs[b * 16 + i]))
        var own = (peak * 448 / whole).cast[DType.float8_e4m3fn]().cast[DType.float32]()
        var scale = own * whole / 2688 if {guarded} > 0 else 1
        for i in range(16):
            codes.append(to_fp4((xs[b * 16 + i] / scale).clamp(-6, 6)))
"""
    plan = migrator.plan_migration(support.write(tmp_path, {"main.mojo": code}))
    assert (bool(messages(plan, "zero-block")), messages(plan, "scale-clips")) == (fails, {})
    assert plan._evidence().quantisers[0].scaling.rule.name.endswith("the nearest E4M3")


SCALED = """
from std.memory import bitcast

def scale_code(x: Float32) -> UInt8:
    return UInt8(min((bitcast[DType.uint32](abs(x)) + BIAS) >> 23, 254))

def shrink(block: SIMD[DType.float32, 4]) -> SIMD[DType.float8_e4m3fn, 4]:
    var code = scale_code(max(abs(block).reduce_max(), 1e-9) / 448)
    return (block / bitcast[DType.float32](UInt32(code) << 23)).cast[DType.float8_e4m3fn]()
"""


@pytest.mark.parametrize("options", [{"native": ["all"]}, {"accept": ["rounding", "subnormals"]}])
@pytest.mark.parametrize(
    ("bias", "setting", "change"),
    [
        ("0x7FFFFF", "", None),
        ("0x7FFFFF", 'e8m0-rounding = "nearest"', "5.9% now and 33.3% afterwards; it then loses"),
        ("0", "", "50.0% now and 33.3% afterwards"),
        ("0", 'e8m0-rounding = "up"', "50.0% now and 5.9% afterwards"),
    ],
)
def test_a_scale_rule_never_changes_in_silence(options, bias, setting, change, tmp_path):
    files = {"main.mojo": SCALED.replace("BIAS", bias), "migrate-dtypes.toml": setting}
    plan = support.migrate(support.write(tmp_path, files), **options)
    said = [each.message for each in plan.findings if "worst error" in each.message]
    assert len(said) == bool(change)
    assert all(change in each for each in said)
    clips = messages(migrator.plan_migration(tmp_path), "scale-clips")
    assert bool(clips) == ("33.3%" in (change or ""))


def test_findings_fail_only_under_strict(tmp_path):
    support.write(tmp_path, {"main.mojo": quantiser("none", "loop", "fp8", GUARDS["none"][0])})
    assert support.command(tmp_path, "--check").returncode == 0
    assert support.command(tmp_path, "--check", "--strict").returncode == 1


def test_explain_and_plot(tmp_path):
    unclear = quantiser("unclear", "loop", "fp8", "var scale = from_elsewhere(peak) * peak")
    support.write(tmp_path, {"main.mojo": HEAD + ruled("loop", "fp4", "ocp") + unclear})
    flags = ("--explain", "loop_fp4_ocp", "--plot", tmp_path / "b.svg")
    done = support.command(tmp_path, *flags, text=True)
    assert "Its scale is the OCP rule" in done.stdout
    assert re.findall(r"(\S+%)  by", done.stdout) == ["25.0%", "25.0%", "20.0%"]
    assert "can be lost whole" in done.stdout
    assert "rounded up to a power of two" in (tmp_path / "b.svg").read_text()
    assert b"data flow is unclear" in support.command(tmp_path, "--explain", "unclear").stdout
