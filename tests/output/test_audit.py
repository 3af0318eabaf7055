"""The report is an audit: worst first, with places, and with a way on."""

import shlex
import shutil

import numpy as np
import pytest
from matplotlib.figure import Figure

import migrator
from migrator.output.report.plot import draw
from tests import support
from tests.passes.guarded import GAIN, HEAD, LADDER, SUM

ONLY_NAN = """
def widen(code: UInt8) -> Float32:
    return 0 if code & 0x7F == 0x7F else Float32(bitcast[DType.float8_e4m3fn](code))
"""


def reported(root, *flags):
    return support.command(*flags, cwd=root, text=True)


def test_the_worst_come_first_and_each_cause_has_its_line(tmp_path):
    support.write(
        tmp_path, {"a.mojo": HEAD + SUM, "b.mojo": HEAD + ONLY_NAN, "c.mojo": HEAD + GAIN}
    )
    report = reported(tmp_path).stderr
    rows = [each.split()[0] for each in report.splitlines() if each.endswith(", kept")]
    assert rows == ["c.mojo:4", "b.mojo:4", "a.mojo:7"]
    assert "rounding: 240.0 gives 448.0, not 240.0 (line 9)" in report
    assert "sign: -1.0 gives 0.0, not -1.0 (line 7)" in report
    assert "nan: nan gives 0.0, not nan (line 7)" in report


@pytest.mark.parametrize("code", [GAIN, LADDER, ONLY_NAN])
def test_the_closing_command_gives_a_patch(code, tmp_path):
    first = reported(support.write(tmp_path, {"a.mojo": HEAD + code}))
    program, *flags = shlex.split(first.stderr.splitlines()[-1])
    assert (first.stdout, program) == ("", "migrate-dtypes")
    assert reported(tmp_path, *flags).stdout.startswith("diff --git a/a.mojo")


def test_a_long_report_keeps_to_a_screen(tmp_path):
    files = {f"m{n}.mojo": HEAD + ONLY_NAN.replace("return 0", f"return {n}") for n in range(30)}
    support.write(tmp_path, files)
    report = reported(tmp_path).stderr
    assert len(report.splitlines()) < 55
    assert "more; --check lists them" in report


def test_identical_copies_are_one_row_and_still_each_a_target(tmp_path):
    support.write(tmp_path, {f"m{n}.mojo": HEAD + GAIN for n in range(8)})
    report = reported(tmp_path).stderr
    assert (report.count("rounding: "), "8 targets" in report) == (1, True)
    assert "the same in m1.mojo:4, m2.mojo:4, m3.mojo:4, m4.mojo:4, m5.mojo:4, and 2 more" in report


@pytest.mark.parametrize("name", ["two/a.mojo:gain", "two/a.mojo:4", "./two/a.mojo:9"])
def test_twins_can_be_named_apart(name, tmp_path):
    support.write(tmp_path, {"one/a.mojo": HEAD + GAIN, "two/a.mojo": HEAD + GAIN})
    plan = migrator.plan_migration(tmp_path, accept=["rounding"], only=[name])
    assert [each.path for each in plan.changes] == ["two/a.mojo"]
    explained = reported(tmp_path, "--explain", name).stdout
    assert ("two/a.mojo" in explained, "one/a.mojo" in explained) == (True, False)


@pytest.mark.parametrize(("code", "status"), [(GAIN, 1), (ONLY_NAN, 0), (SUM, 0)])
def test_strict_fails_on_wrong_finite_values_alone(code, status, tmp_path):
    support.write(tmp_path, {"a.mojo": HEAD + code})
    assert reported(tmp_path, "--check").returncode == 0
    assert reported(tmp_path, "--check", "--strict").returncode == status


def test_strict_still_judges_a_struct_that_was_migrated(tmp_path):
    root = shutil.copytree(support.ROOT / "fixtures/demo", tmp_path / "demo")
    fixed = reported(root, "--check", "--write").stdout
    assert "Mini is hand-written float8_e4m3fn; now rewritten" in fixed
    assert reported(root, "--check").returncode == 0
    assert "warning[kept-target] Mini" in reported(root, "--check", "--strict").stdout
    reported(root, "--accept", "subnormals,rounding", "--write")
    assert "Mini" not in reported(root, "--check", "--strict").stdout


def test_a_struct_that_accept_cannot_mend_says_so(tmp_path):
    root = shutil.copytree(support.ROOT / "fixtures/demo", tmp_path / "demo")
    report = reported(root, "--accept", "rounding").stderr
    assert "Nibble is not mended: no cast" in report
    assert "1.1 gives 1.0, not 1.125 (line 28); mended" in report


def test_a_plot_marks_single_inputs_and_names_a_private_target(tmp_path):
    code = LADDER.replace("def nibble", "def _nibble")
    plan = migrator.plan_migration(support.write(tmp_path, {"a.mojo": HEAD + code}))
    figure = Figure()
    with np.errstate(all="ignore"):
        draw(figure.subfigures(), plan._evidence().candidates[0])
    (axes,) = figure.axes
    assert axes.get_legend().get_texts()[0].get_text().startswith("_nibble")
    assert axes.lines[-1].get_xdata().tolist() == [0.25, 1.25, 2.5, 5.0]


def test_a_scale_that_a_field_holds_is_followed_into_the_loop():
    (quantiser,) = migrator.plan_migration(support.FIXTURES / "demo").quantisers
    assert (quantiser.name, quantiser.worst_loss) == ("Block.__init__", 0.5)
