"""--verify names every assertion that newly fails, and --fit-tests widens only what it must."""

import pytest

from tests import support

pytestmark = pytest.mark.compiler

TESTS = """from std.testing import assert_almost_equal, assert_equal, assert_true
from mini import Mini

def trip(x: Float32) -> Float32:
    return Mini.pack(x).unpack()

def is_near(x: Float32) raises:
    var error = abs(trip(x) - 1.3)
    assert_true(error < 0.06, "too far")

def test_helper() raises:
    is_near(1.35)

def test_exact() raises:
    assert_equal(trip(1.1), 1.0)
    assert_almost_equal(trip(1.1), 1.0, atol=1e-6)

def test_roomy() raises:
    assert_true(abs(trip(1.1) - 1.1) < 0.2)

def main() raises:
    test_helper()
    test_exact()
    test_roomy()
"""


def run(root, *flags):
    support.write(root, {"mini.mojo": support.quant("mini"), "test_mini.mojo": TESTS})
    return support.report(root, "--native", "all", "--mojo", support.compiler("1.2"), *flags)


@pytest.mark.long
def test_verify_names_each_failure_with_its_values(tmp_path):
    regressions = run(tmp_path, "--verify")["verification"]["regressions"]
    assert [each.split(": ")[1] for each in regressions] == [
        "test_exact fails",
        "test_exact fails",
        "test_helper fails",
    ]
    assert regressions[0].startswith("test_mini.mojo:15: ")
    assert regressions[0].endswith("`trip(1.1)` was 1.0 and is 1.125")


@pytest.mark.long
def test_only_a_bound_that_fails_is_widened_and_exact_values_are_listed(tmp_path):
    findings = run(tmp_path, "--fit-tests", "--write")["findings"]
    text = (tmp_path / "test_mini.mojo").read_text()
    assert all(each in text for each in ("error < 0.08,", "# Was 0.06", "< 0.2)", "atol=1e-6"))
    lines = [text.splitlines()[e["line"] - 1] for e in findings if e["rule"] == "failing-test"]
    assert [each.split("(")[0].strip() for each in lines] == ["assert_equal", "assert_almost_equal"]
