"""Prose that quotes a shift follows it into the cast, and all other prose stays as it is."""

import pytest

import migrator
from tests import support

WHOLE = '''from std.memory import bitcast


def widen(code: UInt16) -> Float32:
    """{}"""
    return bitcast[DType.float32](UInt32(code) << 16)
'''
INLINE = """from std.memory import bitcast


def load(codes: List[UInt16], mut wide: List[Float32]):
    for i in range(len(codes)):
        # {}
        wide[i] = bitcast[DType.float32](UInt32(codes[i]) << 16)
"""
REWORDED = {
    "Widens a code by `code << 16`.": "Widens a code by a cast.",
    "Größe bleibt: it is a u16 << 16 bit shift.": "Größe bleibt: it is a native cast.",
    "Reads a weight (w<<16 -> f32).": "Reads a weight (bfloat16 -> f32).",
}
LEFT = [
    "Widened by `w << 16`. The offset is found by `page << 16`.",
    "The Python loader widens by `w << 16`.",
    "Widened by `w << 16`, which keeps NaN payloads intact.",
    "Widened by `w << 16`. This shift is one instruction.",
    "This is no slower by `code << 16`.",
    "The vendor does not widen it via w << 16.",
    "Packs two by `code << 8`.",
    "Goes by code << 16 and a bitcast.",
    "Gives UInt32(code) << 16 -> f32.",
    "Gives bitcast(code << 16 -> f32).",
]


def planned(root, code):
    return migrator.plan_migration(support.write(root, {"a.mojo": code}), accept=support.BFLOAT16)


@pytest.mark.parametrize("code", [WHOLE, INLINE], ids=["whole", "inline"])
@pytest.mark.parametrize("said", [*REWORDED, *LEFT])
def test_prose_is_reworded_or_else_named(code, said, tmp_path):
    plan = planned(tmp_path, code.format(said))
    assert REWORDED.get(said, said) in support.after(plan, "a.mojo")
    assert bool(support.found(plan, "stale-comment")) == (said in LEFT)
    assert support.found(plan, "dropped-comment") == []


def test_a_comment_that_is_carried_over_is_named(tmp_path):
    said = "# We use `w << 16` because the cast is slow."
    plan = planned(tmp_path, WHOLE.replace('"""{}"""', said))
    assert said in support.after(plan, "a.mojo")
    assert support.found(plan, "stale-comment") == [("a.mojo", 5)]


def test_a_heading_stays_while_the_file_has_another_such_shift(tmp_path):
    heading = "# bf16 is read by `w << 16`.\n\n" + WHOLE.format("Reads one.")
    assert "by a cast." in support.after(planned(tmp_path, heading), "a.mojo")
    other = "\n\ndef pack(high: UInt32, low: UInt32) -> UInt32:\n    return high << 16 | low\n"
    assert "by `w << 16`." in support.after(planned(tmp_path, heading + other), "a.mojo")
