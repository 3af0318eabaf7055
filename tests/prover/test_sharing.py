"""Equal programs share their results, and each still speaks of its own lines."""

import numpy as np

from migrator.prover import tabulate
from tests.prover.checker import conversions

SLIPPED = """
def {}(x: Float32) -> UInt8:
    if x > 100:
        return {}
    return bitcast[DType.uint8](x.cast[DType.float8_e4m3fn]())
"""
UNKNOWN = """
def {}(code: UInt8) -> Float32:
    return elsewhere(code)
"""


def test_a_verdict_is_shared_but_not_its_places():
    listed = [("first", 0), ("second", 0), ("other", 1)]
    found = conversions(
        "from std.memory import bitcast" + "".join(SLIPPED.format(*f) for f in listed)
    )
    first, second, other = (found(name) for name, _ in listed)
    assert first == second != other
    assert first.accepting({"overflow"}, first.machine) is second.accepting(
        {"overflow"}, first.machine
    )
    causes = [code.against_native.causes[0] for code in (first, second, other)]
    assert [(cause.line, cause.old) for cause in causes] == [(4, "0x00"), (9, "0x00"), (14, "0x01")]


def test_a_shared_run_is_stopped_at_its_own_line():
    found = conversions(UNKNOWN.format("first") + UNKNOWN.format("second"))
    first, second = found("first"), found("second")
    assert first.program == second.program
    runs = [tabulate.run_on(code.program, code.machine, np.arange(4)) for code in (first, second)]
    assert [run.stuck.place.line for run in runs] == [3, 6]
