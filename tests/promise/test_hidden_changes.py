"""Changes that do not show at the line that is rewritten: calls with no name, order, and choice."""

import pytest

from tests import support
from tests.promise.test_same_results import READER, planned, ranged, sample
from tests.support import after, statuses, write

MINI = """from std.memory import bitcast

@fieldwise_init
struct Mini(ImplicitlyCopyable, Movable):
    var bits: UInt8

    @staticmethod
    def pack(x: Float32) -> Self:
        return Mini(bitcast[DType.uint8](x.cast[DType.float8_e4m3fn]()))

    def unpack(self) -> Float32:
        return Float32(bitcast[DType.float8_e4m3fn](self.bits))

"""
DECODER = """from std.math import nan
comptime MODE = 0

def mode() -> Int:
    return MODE

def decode(b: UInt8) -> Float32:
    var e = Int((b >> 3) & 15)
    var m = Int(b & 7)
    {more}
    if e == 15 and m == 7:
        return nan[DType.float32]()
    var v = Float32(m) / 512
    if e > 0:
        v = {normal}
    return -v if b >= 128 else v
"""
POWER = "(1 + Float32(m) / 8) * Float32(2) ** Float32(e - 7)"


def overloaded(name, argument="x"):
    return "".join(
        f"    def {name}(self, {argument}: {takes}) -> Bool:\n        return True\n\n"
        for takes in ("Mini", "Float32")
    )


HOLDER = "@fieldwise_init\nstruct Box(Movable):\n    var size: Float32\n\n"
IMPLICIT = """struct Wide:
    var size: Float32

    @implicit
    def __init__(out self, x: Mini):
        self.size = 2

    @implicit
    def __init__[dtype: DType](out self, x: Scalar[dtype]):
        self.size = 1
"""
GETTER = """struct Cache:
    var data: List[Mini]

    def __getitem__(self, i: Int) raises -> Mini:
        if i > 3:
            raise Error("none")
        return self.data[i]

    def __setitem__(mut self, i: Int, value: Mini):
        self.data.append(value)

def f(mut cache: Cache) raises:
    cache[9].bits = 1
"""


@pytest.mark.parametrize(
    ("code", "why"),
    [
        (HOLDER + overloaded("__contains__") + "def f(a: Box):\n    _ = 1.3 in a\n", "overload"),
        (HOLDER + overloaded("__call__") + "def f(a: Box):\n    _ = a(1.3)\n", "overload"),
        (HOLDER + overloaded("sum", "*xs") + "def f(a: Box):\n    _ = a.sum(1.3, 2.0)\n", "overload"),
        (HOLDER + overloaded("mix", "name: String, x") + 'def f(a: Box):\n    _ = a.mix(x=1.3, name=String("b"))\n', "overload"),
        (IMPLICIT, "implicit constructors"),
        (GETTER, "looks the element up"),
        ("def f(mut d: Dict[Int, Mini]) raises:\n    d[1].bits = 1\n", "looks the element up"),
        ("def g[m: Mini]() -> UInt8:\n    return m.bits\n\ndef f():\n    _ = g[Mini(0xFF)]()\n", "compile-time parameter"),
        ("comptime A = Mini(0x7F)\ncomptime B = Mini(0xFF)\ndef f():\n    _ = materialize[A]()\n    _ = materialize[B]()\n", "compile-time parameter"),
    ],
)  # fmt: skip
def test_these_uses_block_a_struct(code, why, tmp_path):
    (target,) = planned(tmp_path, MINI + code).targets
    assert (target.status, why in target.reason) == ("blocked", True), target.reason


def test_a_float_literal_makes_an_integer_alias_a_rival(tmp_path):
    uses = (
        HOLDER
        + overloaded("has").replace("Mini", "Nibble")
        + "def f(a: Box):\n    _ = a.has(1.5)\n"
    )
    plan = planned(tmp_path, support.quant("blocks") + uses)
    assert statuses(plan)["Nibble"] == "blocked"


def test_an_assertion_does_not_take_an_operator_for_another_type(tmp_path):
    other = "    def __ne__(self, other: Float32) -> Bool:\n        return True\n\n    def __eq__"
    code = sample("assert_loses_values").replace("    def __eq__", other)
    assert statuses(planned(tmp_path, code)) == {"Mini": "blocked"}


@pytest.mark.parametrize("source", ["UInt8(Int(source))", "UInt8(len(source))", "source.byte()"])
@pytest.mark.parametrize("effect", ["", "print(1)\n        "])
def test_a_method_that_runs_unnamed_counts_for_purity(source, effect, tmp_path):
    methods = [
        f"__int__(self) -> Int:\n        {effect}return self.at",
        f"__len__(self) -> Int:\n        {effect}return self.at",
        f"__bool__(self) -> Bool:\n        {effect}return True",
        "byte(self) -> UInt8:\n        if self:\n            return self.data[0]\n        return 0",
    ]
    code = READER.format(method="\n\n    def ".join(methods)).replace("source.byte()", source)
    assert bool(planned(tmp_path, code).changes) == (not effect)


@pytest.mark.parametrize(
    "more",
    [
        "if mode() == 1 and e == 0:\n        return 0",
        "if (MODE == 1) & (e == 0):\n        return 0",
        "var flush = MODE == 1 and e == 0\n    if flush:\n        return 0",
    ],
)
def test_a_switch_survives_however_it_is_reached(more, tmp_path):
    assert planned(tmp_path, DECODER.format(more="pass", normal=POWER)).changes
    (target,) = planned(tmp_path, DECODER.format(more=more, normal=POWER)).targets
    assert "it branches on `MODE`" in target.reason


def test_a_loop_over_constants_costs_nothing(tmp_path):
    normal = (
        "1\n        for _ in range(10):\n            v *= 2\n        v = Float32((8 + m) << e) / v"
    )
    (target,) = planned(tmp_path, DECODER.format(more="pass", normal=normal)).targets
    assert (target.status, "the cast" in target.reason) == ("kept", True)


def test_code_that_another_mode_also_runs_is_no_arm_of_its_own(tmp_path):
    code = DECODER.format(more="if flush and b > 127:\n        return 0", normal=POWER)
    code = code.replace("(b: UInt8)", "(b: UInt8, flush: Bool = False)")
    plan = planned(tmp_path, code.replace("/ 512", "/ 1024"), accept=["subnormals", "nan-bits"])
    assert "blocked" not in statuses(plan).values()


def test_a_test_of_the_scale_is_not_moved_ahead_of_a_return(tmp_path):
    code = sample("scale_guard_after_return")
    assert planned(tmp_path, code, accept=["subnormals"]).changes == ()


def test_a_decoder_of_magnitudes_is_given_no_sign(tmp_path):
    plan = planned(tmp_path, sample("sign_applied_later"), accept=["sign"])
    assert (plan.changes, "only magnitudes" in plan.targets[0].reason) == ((), True)


def test_a_helper_raises_only_where_the_method_did_on_every_version(tmp_path):
    code = MINI + "def main():\n    print(Mini.pack(1).unpack())\n"
    plan = support.migrate(ranged(tmp_path, code, ">=0.26.1,<1"))
    assert statuses(plan) == {"Mini": "migrated"}
    assert "raises" not in after(plan, "dtype_helpers.mojo")


@pytest.mark.compiler
def test_a_projects_own_call_location_is_left_to_it(tmp_path):
    write(tmp_path, {"main.mojo": sample("own_call_location")})
    assert statuses(support.migrate(tmp_path)) == {"Mini": "migrated"}
    assert support.run("1.2", tmp_path) == "3\n"
