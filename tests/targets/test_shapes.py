"""A conversion gets its verdict however it is written, and nothing else gets one."""

import pytest

import migrator
from migrator.plan.planner import make_plan
from migrator.project.tree import Project
from tests import support
from tests.targets import compiled
from tests.targets.shapes import HEAD, NO_FORMATS, SHAPES

FILES = {f"{name}.mojo": HEAD + each.code for name, each in SHAPES.items()}


def planned(root, code, **options):
    return migrator.plan_migration(support.write(root, {"a.mojo": HEAD + code}), **options)


def summary(verdict):
    if verdict.stochastic:
        return {"stochastic", str(verdict.stochastic.neighbours)}
    if not verdict.exact:
        return {verdict.verdict, "inexact"}
    return {verdict.verdict, str(verdict.differing), *(e.cause for e in verdict.causes)} - {"0"}


@pytest.mark.parametrize("name", SHAPES)
def test_a_shape_gets_its_verdict(name, tmp_path):
    shape = SHAPES[name]
    support.write(tmp_path, {"a.mojo": HEAD + shape.code})
    quick, full = (make_plan(Project(tmp_path, {}), exhaustive=each) for each in (False, True))
    (target,) = quick.targets
    assert (target.kind, target.dtype) == shape[:2]
    assert summary(target.conversions[0].original_vs_native) == set(shape.verdict.split())
    assert quick.targets == full.targets


@pytest.mark.long
def test_the_compiled_shapes_do_what_their_verdicts_say(tmp_path, version):
    support.write(tmp_path, FILES, version)
    drivers = {(name, each.dtype): each.driver for name, each in SHAPES.items()}
    assert compiled.disagreements(tmp_path, drivers, version)[:20] == []


def test_quantisers_hashes_colours_and_random_numbers_are_no_targets(tmp_path):
    support.write(tmp_path, {"a.mojo": HEAD + NO_FORMATS})
    plan = make_plan(Project(tmp_path, {}), exhaustive=True)
    assert (plan.targets, plan.findings) == ((), ())


def test_a_slice_and_its_causes_have_their_lines_in_the_json(tmp_path):
    support.write(tmp_path, {"a.mojo": HEAD + SHAPES["stores_in_branches"].code})
    (target,) = support.report(tmp_path)["targets"]
    (conversion,) = target["conversions"]
    assert (target["name"], target["kind"]) == ("expand", "inline")
    assert [conversion[key] for key in ("path", "line", "end_line")] == ["a.mojo", 7, 13]
    assert {each["line"] for each in conversion["original_vs_native"]["causes"]} == {10}


def test_the_json_has_a_stochastic_witness_and_marks_a_count_that_is_a_bound(tmp_path):
    support.write(
        tmp_path, {name: FILES[name] for name in ("logarithm.mojo", "noise_too_wide.mojo")}
    )
    bounded, noisy = (
        each["conversions"][0]["original_vs_native"] for each in support.report(tmp_path)["targets"]
    )
    assert (bounded["verdict"], bounded["exact"]) == ("different", False)
    assert (noisy["verdict"], noisy["stochastic"]["neighbours"]) == ("different", False)
    assert noisy["stochastic"]["witness"]["line"] == 6


def test_a_stochastic_encoder_is_never_replaced(tmp_path):
    plan = planned(tmp_path, SHAPES["fair_noise"].code, native=["all"])
    assert (support.statuses(plan), plan.changes) == ({"dither": "kept"}, ())


def test_each_binding_in_use_is_judged(tmp_path):
    other = "\ndef activation(codes: List[UInt8]) -> Float32:\n    return mini[4, 3](codes[0])\n"
    plan = planned(tmp_path, SHAPES["parametric"].code + other)
    assert {each.dtype: each.conversions[0].assumed for each in plan.targets} == {
        "float8_e5m2": ("E=5", "M=2"),
        "float8_e4m3fn": ("E=4", "M=3"),
    }


def test_each_rounding_mode_is_judged(tmp_path):
    code = """
def narrow(x: Float32, nearest: Bool) -> UInt16:
    var w = bitcast[DType.uint32](x)
    if nearest:
        w += 0x7FFF + (w >> 16 & 1)
    return UInt16(w >> 16)
"""
    (target,) = planned(tmp_path, code).targets
    causes = {
        each.assumed: "rounding" in summary(each.original_vs_native) for each in target.conversions
    }
    assert causes == {("nearest=False",): True, ("nearest=True",): False}


def test_an_undefined_operation_is_an_outcome_of_its_inputs_alone(tmp_path):
    code = """
def coarse_gain(x: Float32) -> UInt8:
    if x < 0:
        return 0
    if x >= 6:
        return 7
    var halves = Int(x * 2)
    return UInt8(halves if halves < 4 else 2 + halves // 2 if halves < 8 else 6)
"""
    (target,) = planned(tmp_path, code).targets
    verdict = target.conversions[0].original_vs_native
    assert verdict.exact
    assert all(each.old.startswith("0x") for each in verdict.causes)
    raised = planned(tmp_path, SHAPES["raises"].code).targets[0].conversions[0]
    assert ("0xff", "an error") in {(e.input, e.old) for e in raised.original_vs_native.causes}


def test_a_private_helper_is_a_part_of_its_codec(tmp_path):
    code = """
def _size(body: UInt8) -> Float32:
    return Float32(body) / 2 if body < 2 else Float32((2 + (body & 1)) << (body >> 1)) / 4

def value(code: UInt8) -> Float32:
    return -_size(code & 7) if code & 8 else _size(code & 7)
"""
    assert [each.name for each in planned(tmp_path, code).targets] == ["value"]


def test_code_that_may_be_a_format_and_cannot_be_run_is_listed(tmp_path):
    code = "\ndef scale(x: Float32) -> UInt8:\n    return UInt8(Int(log2(cbrt(x * x * x))) + 127)\n"
    plan = planned(tmp_path, "from std.math import cbrt\n" + code)
    (note,) = plan.findings
    assert (note.rule, note.line) == ("unknown-format", 6)
    assert "`cbrt` at a.mojo:7" in note.message


@pytest.mark.parametrize("name", ["in_a_loop", "fair_noise", "rounds_twice", "logarithm"])
def test_every_kind_can_be_explained_and_plotted(name, tmp_path):
    (target,) = planned(tmp_path, SHAPES[name].code).targets
    done = support.command(tmp_path, "--explain", target.name, "--plot", tmp_path / "a.png")
    assert done.returncode == 0, done.stderr
    assert target.dtype.encode() in done.stdout + done.stderr
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
