"""What is found never depends on how it is spelled, on how much there is, or on the prefilter."""

import pytest

import migrator
from migrator.plan.planner import make_plan
from migrator.project.tree import Project
from migrator.targets.slices import search
from tests import support
from tests.passes import guarded, test_blocks
from tests.targets import respell, shapes

BITS = """from std.memory import bitcast
comptime Real = Float32
comptime STEPS = SIMD[DType.float32, 16](0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6)

def real(word: UInt32) -> Real:
    return bitcast[DType.float32](word)

def outer(word: UInt32) -> Real:
    return real(word)
"""
THROUGH_OTHER_FILES = {
    "bits.mojo": BITS,
    "product.mojo": """from bits import outer, Real
def total(halves: List[UInt16]) -> Real:
    var sum = Real(0)
    for half in halves:
        sum += outer(UInt32(half) * 65536)
    return sum
""",
    "table.mojo": """from bits import STEPS as GRID
def expand(codes: List[UInt8], mut out: List[Float32]):
    for i in range(len(codes)):
        out[i] = GRID[Int(codes[i] % 16)]
""",
}
LOOPS = """def grow(codes: List[UInt8], mut values: List[Float32]):
    for code in codes:
        var power = Int(code) // 8 % 16
        var size = Float32(Int(code) % 8 + (8 if power > 0 else 0)) / 512
        for _ in range(1, power):
            size *= 2
        values.append(-size if code > 127 else size)

def in_halves(codes: List[UInt8], mut values: List[Float16]):
    for code in codes:
        var sign: Float16 = -1.0 if code > 127 else 1.0
        var power = Int(code >> 3 & 15)
        var part = Float16(code & 7) / 8.0
        var size = part * 0.015625
        if power > 0:
            size = (1.0 + part) * (Float16(1 << power) / 128.0)
        values.append(sign * size)
"""
FAR_SCALE = """def largest(xs: List[Float32], mut found: List[Float32]):
    found[0] = 0
    for x in xs:
        if abs(x) > found[0]:
            found[0] = abs(x)

def unit(xs: List[Float32]) -> Float32:
    var found = List[Float32](length=1, fill=0)
    largest(xs, found)
    return found[0] / 448

def scale_for(xs: List[Float32]) -> Float32:
    return unit(xs)

def shrink(xs: List[Float32], mut out: List[Float8_e4m3fn], is_loud: Bool):
    if len(xs) == 0:
        print("nothing")
        print("to do")
        return
    var scale = scale_for(xs)
    for i in range(len(xs)):
        out[i] = (xs[i] / scale).cast[DType.float8_e4m3fn]()
"""
GUARDED = (
    guarded.LOADER + guarded.GAIN + guarded.LADDER + guarded.MODES + guarded.SUM + guarded.STORES
)
QUANTISERS = "".join(test_blocks.ruled(style, "fp4", "ocp") for style in test_blocks.STYLES)
QUANTISERS += "".join(test_blocks.quantiser(f"bare_{style}", style, "fp8", "var scale = power(peak / 448, 0)") for style in test_blocks.STYLES)  # fmt: skip
PROJECTS = {
    "other files": THROUGH_OTHER_FILES,
    "loops": {"a.mojo": LOOPS},
    "far scale": {"a.mojo": FAR_SCALE},
    "guarded": {"a.mojo": guarded.HEAD + GUARDED},
    "shapes": {f"{name}.mojo": shapes.HEAD + shape.code for name, shape in shapes.SHAPES.items()},
    "quantisers": {"a.mojo": test_blocks.HEAD + QUANTISERS},
    "nibbles": {"a.mojo": test_blocks.packing("low", "high", "data")},
}


def files_of(name):
    if name in PROJECTS:
        return {path: code.encode() for path, code in PROJECTS[name].items()}
    return respell.read(support.FIXTURES / name)


@pytest.mark.parametrize("name", [*PROJECTS, "demo", "codecs"])
@pytest.mark.long
def test_another_spelling_gives_the_same_findings(name, tmp_path):
    files = files_of(name)
    expected = respell.findings(tmp_path, files, mojo_version="1.2")
    assert expected
    for way, spell in respell.SPELLINGS.items():
        assert respell.findings(tmp_path, spell(files), mojo_version="1.2") == expected, way


@pytest.mark.parametrize("way", respell.SPELLINGS)
def test_each_respelling_changes_something(way):
    files = files_of("shapes")
    assert respell.SPELLINGS[way](files) != files


@pytest.mark.parametrize(
    ("name", "targets", "rules"),
    [
        ("other files", ["bfloat16", "float4_e2m1fn"], []),
        ("loops", ["float8_e4m3fn"] * 2, []),
        ("far scale", [], ["zero-block"]),
    ],
)
def test_the_prefilter_only_skips_work(name, targets, rules, tmp_path):
    for spell in (dict, *respell.SPELLINGS.values()):
        support.write(tmp_path, spell(files_of(name)))
        quick, full = (make_plan(Project(tmp_path, {}), exhaustive=flag) for flag in (False, True))
        assert quick == full
        assert [target.dtype for target in quick.targets] == targets
        assert [f.rule for f in quick.findings if f.rule in respell.ABOUT_CODE] == rules


def many(count):
    line = "    out[{0}] = UInt16(bitcast[DType.uint32](xs[{0}]) >> 16)\n"
    body = "".join(map(line.format, range(count)))
    return {"a.mojo": f"{guarded.HEAD}def f(xs: List[Float32], mut out: List[UInt16]):\n{body}"}


@pytest.mark.long
def test_every_one_of_many_conversions_is_reported(tmp_path):
    (target,) = migrator.plan_migration(support.write(tmp_path, many(400))).targets
    assert len(target.conversions) == 400


def test_a_search_that_stops_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "MOST_STEPS", 20)
    plan = migrator.plan_migration(support.write(tmp_path, many(40)))
    assert 0 < len(plan.targets[0].conversions) < 40
    assert [f.line for f in plan.findings if f.rule == "search-limit"] == [3]


@pytest.mark.long
def test_settings_that_are_not_judged_are_reported(tmp_path):
    code = guarded.HEAD + "def f(x: Float32, bias: UInt32) -> UInt16:\n"
    code += "    return UInt16((bitcast[DType.uint32](x) + bias) >> 16)\n\ndef main():\n"
    code = code.replace("(x: Float32, bias: UInt32)", "[bias: UInt32](x: Float32)")
    for calls, is_cut in ((20, False), (40, True)):
        uses = "".join(f"    _ = f[{number}](1)\n" for number in range(calls))
        plan = migrator.plan_migration(support.write(tmp_path, {"a.mojo": code + uses}))
        assert bool(support.found(plan, "search-limit")) == is_cut
        assert is_cut or len(plan.targets[0].conversions) == calls
