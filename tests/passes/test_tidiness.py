"""A patch leaves nothing behind that its reader would have to tidy."""

import pytest

import migrator
from tests import support
from tests.passes.test_repairs import HEAD

HALF = """from std.math import floor, nan
from std.memory import bitcast

comptime _BIAS = 15
comptime _UNUSED = 3
comptime MASK = 0x3FF


# ------------------------------------------------
# Raising two, by the method of our first release.
# ------------------------------------------------
def _power(n: Int) -> Float32:
    var result = Float32(1)
    for _ in range(abs(n)):
        result = result * 2 if n > 0 else result / 2
    return result


# ------------------------------------------------
# Reading
# ------------------------------------------------
def widen(half: UInt16) -> Float32:
    var exponent = Int(half >> 10) & 31
    var fraction = Float32(Int(half) & MASK) / 1024
    var size = (1 + fraction) * _power(exponent - _BIAS)
    if exponent == 31:
        size = nan[DType.float32]() if fraction != 0 else Float32.MAX
    elif exponent == 0:
        size = fraction * _power(1 - _BIAS)
    return -size if half >> 15 != 0 else size
"""
STRUCT = """struct Byte(ImplicitlyCopyable, Movable):
    var bits: UInt8

    def __init__(out self, bits: UInt8 = 0):
        self.bits = bits

    def value(self) -> Float32:
        return Float32(bitcast[DType.float8_e4m3fn](self.bits))


def build(sign: UInt8, power: UInt8) -> Byte:
    var made = Byte()
    made.bits |= sign << 7
    made.bits |= power << 3
    made.bits |= 1
    made.bits |= made.bits >> 2
    return made


def main():
    print(build(1, 7).value(), Byte(0).value())
"""
BRANCHES = """def pack(values: List[Float32], mut halves: List[UInt16]):
    for i in range(len(values)):
        var word = bitcast[DType.uint32](values[i])
        var sign = (word >> 16) & 0x8000
        var power = Int((word >> 23) & 0xFF) - 112
        if power >= 31:
            halves.append(UInt16(sign | 0x7C00))
        elif power <= 0:
            halves.append(UInt16(sign))
        else:
            halves.append(UInt16(sign | UInt32(power << 10) | ((word >> 13) & 0x3FF)))


def main():
    var halves = List[UInt16]()
    pack([1.0009, -2.0], halves)
    print(halves[0], halves[1], len(halves))
"""


def test_what_the_patch_makes_dead_goes_and_all_else_stays(tmp_path):
    plan = migrator.plan_migration(support.write(tmp_path, {"a.mojo": HALF}), accept=["nan-bits"])
    new = support.after(plan, "a.mojo")
    assert [word for word in ("_BIAS", "_power", "Raising", "nan") if word in new] == []
    assert all(word in new for word in ("_UNUSED", "MASK", "floor", "# Reading"))
    assert support.found(plan, "dropped-comment") == [("a.mojo", 10)]


@pytest.mark.long
def test_a_zero_is_a_zero_and_updates_share_a_bitcast(version, tmp_path):
    support.write(tmp_path, {"main.mojo": HEAD + STRUCT}, version)
    before = support.run(version, tmp_path)
    new = support.after(support.migrate(tmp_path), "main.mojo")
    assert new.count("Scalar[FP8](0)") == 2
    assert new.count("made = bitcast[FP8](") == 2  # The last one reads what the others wrote.
    assert support.run(version, tmp_path) == before


def test_native_replaces_stores_in_several_branches(version, tmp_path):
    support.write(tmp_path, {"main.mojo": HEAD + BRANCHES}, version)
    new = support.after(support.migrate(tmp_path, native=["all"]), "main.mojo")
    assert new.count("halves.append(") == 1 and "power" not in new
    assert support.run(version, tmp_path) == "15361 49152 2\n"


def test_a_store_keeps_its_keyword(tmp_path):
    code = BRANCHES.replace("List[UInt16]):", "Pointer[UInt16, MutAnyOrigin]):").partition(
        "def main"
    )[0]
    code = code.replace("append(", "unsafe_store(offset=i, val=")
    plan = migrator.plan_migration(support.write(tmp_path, {"a.mojo": HEAD + code}), native=["all"])
    assert support.after(plan, "a.mojo").count("val=") == 1


def test_a_store_is_not_replaced_where_one_branch_does_more(tmp_path):
    code = BRANCHES.replace("(sign))\n", "(sign))\n            halves.append(0)\n")
    root = support.write(tmp_path, {"main.mojo": HEAD + code})
    assert not migrator.plan_migration(root, native=["all"]).changes


def test_new_files_carry_the_licence_header(tmp_path):
    header = "# Copyright 2026 The Example Project.\n# SPDX-License-Identifier: MIT\n\n"
    files = {"a.mojo": header + HEAD + STRUCT, "b.mojo": header + "comptime N = 1\n"}
    plan = migrator.plan_migration(support.write(tmp_path, files))
    assert support.after(plan, "dtype_aliases.mojo").startswith(header)
