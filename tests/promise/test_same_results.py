"""Programs that a careless rewrite would change. Each is in samples/, with a `main` of its own."""

import re
from pathlib import Path

import pytest

import migrator
from tests import support
from tests.support import BFLOAT16, after, found, statuses, write

SAMPLES = Path(__file__).with_name("samples")
PRINTS = {
    "accept_reciprocal_scale": "75",
    "assert_loses_values": "True",
    "bf16_list_append": "0 0 0xffff\n0xffff 0x1",
    "generic_dtype": "57\n60",
    "inlined_reads_early": "7.0",
    "isnan_not_bool": "True 0.0",
    "local_redefines_argument": "185 57",
    "nan_round_trip": "0",
    "operator_overload": "1.5 6.0",
    "stateful_source": "-3.5 -0.029296875 402",
    "tuple_default": "1.0 2.0",
    "typed_error_field": "Mini(126)",
}


def sample(name):
    return (SAMPLES / f"{name}.mojo").read_text()


def planned(root, code, **options):
    return migrator.plan_migration(write(root, {"main.mojo": code}), **options)


def together(root, names):
    """Write one project that runs several samples, each from a package of its own."""
    files = {"main.mojo": "".join(f"from {name}.code import run as run_{name}\n" for name in names)}
    files["main.mojo"] += "\ndef main() raises:\n" + "".join(f"    run_{n}()\n" for n in names)
    for name in names:
        files[f"{name}/__init__.mojo"] = ""
        files[f"{name}/code.mojo"] = sample(name).replace("def main()", "def run()")
    return write(root, files)


@pytest.mark.compiler
@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({}, list(PRINTS)),
        ({"accept": ["subnormals"]}, ["accept_reciprocal_scale"]),
        ({"accept": BFLOAT16}, ["isnan_not_bool", "inlined_reads_early", "typed_error_field"]),
        ({"native": ["to_e4m3"]}, ["local_redefines_argument", "accept_reciprocal_scale"]),
    ],
    ids=["default", "subnormals", "bfloat16", "native"],
)
def test_the_samples_print_what_they_did(options, names, tmp_path):
    assert support.migrate(together(tmp_path, names), **options).changes
    done = support.mojo("1.2", tmp_path, "run", "main.mojo")
    assert done.stdout == "".join(f"{PRINTS[name]}\n" for name in names), done.stderr


@pytest.mark.parametrize(
    ("name", "flag"),
    [("bf16_list_append", "--accept nan-bits,flush"), ("fma_moves", "--accept nan-bits")],
)
def test_a_kept_target_names_the_flag_that_moves_it(name, flag, tmp_path):
    (target,) = planned(tmp_path, sample(name)).targets
    assert (target.status, f"{flag} allows that" in target.reason) == ("kept", True)
    causes = flag.split()[1].split(",")
    (moved,) = migrator.plan_migration(tmp_path, accept=causes).targets
    assert (moved.status, moved.accepted) == ("migrated", tuple(causes))


def test_the_wide_causes_include_the_narrow_ones(tmp_path):
    code = sample("fma_moves")
    assert planned(tmp_path, code, accept=["nan"]).targets[0].accepted == ("nan",)


def test_nan_bits_alone_does_not_rewrite_an_encoder_for_its_nan_code(tmp_path):
    code = sample("generic_dtype").replace(
        "[dtype: DType](value: Scalar[dtype])", "(value: Float32)"
    )
    assert planned(tmp_path, code.partition("def main")[0], accept=["nan-bits"]).changes == ()


def test_the_report_says_what_the_compiler_may_still_change(tmp_path):
    write(tmp_path, {"main.mojo": sample("assert_loses_values")})
    report = support.command(tmp_path, text=True).stderr
    assert "computes the same bits" in report
    assert report.count("may fuse a * b + c") == 1


def test_a_generic_body_stays_under_every_flag_that_proves(tmp_path):
    assert planned(tmp_path, sample("generic_dtype"), accept=["nan"]).changes == ()


@pytest.mark.parametrize(
    "scaling",
    [
        "var inverse = 1.0 / scale\n    var x = value * inverse",
        "var x = value * 3 / (scale * 3)",
        "var x = value / scale\n    if value < 0:\n        x = -abs(x)",
    ],
)
def test_no_scaling_is_respelled_in_a_way_that_rounds_otherwise(scaling, tmp_path):
    code = sample("accept_reciprocal_scale").replace("var x = value * (1.0 / scale)", scaling)
    plan = planned(tmp_path, code, accept=["subnormals"])
    assert not plan.changes or "value * (1.0 / scale)" in after(plan, "main.mojo")


@pytest.mark.parametrize("built", ["Tuple[Mini, Mini]()", "Variant[Mini, Int]()"])
def test_a_container_that_fills_itself_blocks(built, tmp_path):
    code = sample("tuple_default").partition("def main")[0] + f"def f():\n    _ = {built}\n"
    assert statuses(planned(tmp_path, "from std.utils import Variant\n" + code)) == {
        "Mini": "blocked"
    }


def test_a_member_of_an_unknown_holder_blocks(tmp_path):
    code = sample("typed_error_field").replace("print(problem.stored)", "print(elsewhere().stored)")
    (target,) = planned(tmp_path, "from outside import elsewhere\n" + code).targets
    assert "its holder's type is unknown" in target.reason


READER = """
struct Reader:
    var data: List[UInt8]
    var at: Int

    def {method}

def samples(mut source: Reader, mut values: List[Float32]):
    for _ in range(2):
        var field = Int(source.byte() >> 3 & 15)
        var size = Float32(Int(source.byte() & 7) + (8 if field > 0 else 0))
        size *= Float32(2) ** Float32(max(field, 1) - 10)
        values.append(-size if source.byte() > 127 else size)
"""


@pytest.mark.parametrize(
    ("method", "is_one_value"),
    [
        ("byte(self) -> UInt8:\n        var at = self.at\n        at += 1\n        return self.data[at]", True),
        ("byte(mut self) -> UInt8:\n        return self.data.pop()", False),
        ("byte(self) -> UInt8:\n        return UInt8(random_ui64(0, 255))", False),
        ("byte(self) -> UInt8:\n        print('read')\n        return self.data[0]", False),
    ],
)  # fmt: skip
def test_two_calls_are_one_value_only_if_the_callee_is_pure(method, is_one_value, tmp_path):
    plan = planned(tmp_path, "from std.random import random_ui64\n" + READER.format(method=method))
    assert bool(plan.changes) == is_one_value


@pytest.mark.long
def test_a_failing_assertion_says_what_it_said(version, tmp_path):
    code = sample("assert_loses_values").replace('"Mini(1.0)" in String(error)', "error")
    code = code.replace("Mini.pack(2))", 'Mini.pack(2), msg="why")')
    code = code.replace("Writable):", "Writable, Stringable):" if version < "1" else "Writable):")
    if version < "1":
        code = code.replace("    def __eq__", '    def __str__(self) -> String:\n        return String(self.bits)\n\n    def __eq__')  # fmt: skip
    write(tmp_path, {"main.mojo": code}, version)

    def message():
        return re.sub(r":\d+:\d+", "", support.run(version, tmp_path))

    before = message()
    assert statuses(support.migrate(tmp_path)) == {"Mini": "migrated"}
    assert "main.mojo: AssertionError" in before
    assert message() == before


def ranged(root, code, constraint):
    manifest = f'[project]\nname = "p"\nversion = "0"\ndependencies = ["mojo{constraint}"]\n'
    return write(root, {"main.mojo": code.encode(), "pyproject.toml": manifest, "pixi.toml": None})


@pytest.mark.on_both
@pytest.mark.long
def test_a_patch_compiles_on_every_version_that_the_range_allows(version, tmp_path):
    root = ranged(tmp_path, sample("version_range"), ">=0.25.7")
    assert statuses(support.migrate(root)) == {"Half": "migrated"}
    assert support.run(version, root) == "1.5\n"


def test_where_no_spelling_suits_the_range_the_version_is_asked_for(tmp_path):
    code = sample("version_range").replace("from std.memory import bitcast\n", "")
    code = re.sub(r"(?s)        var half = .*?>> 8\)\)", "        return Half(UInt8(x.cast[DType.float16]().to_bits[DType.uint16]() >> 8))", code)  # fmt: skip
    code = code.replace("bitcast[DType.float16](", "Float16(from_bits=")
    root = ranged(tmp_path, code, ">=0.25.7")
    plan = migrator.plan_migration(root)
    assert (plan.changes, "--mojo-version" in plan.targets[0].reason) == ((), True)
    assert migrator.plan_migration(root, mojo_version="1.2").changes


def test_comments_with_words_of_their_own_and_switches_survive(tmp_path):
    plan = planned(tmp_path, sample("comments_and_switch_lost"), accept=["nan-bits"])
    assert statuses(plan) == {"half_to_float": "kept", "main": "migrated"}
    text = after(plan, "main.mojo")
    assert (text.count("# TODO"), text.count("# SAFETY"), text.count("FLUSH_SUB")) == (2, 1, 2)
    assert found(plan, "dropped-comment") == []


def test_a_comment_on_the_steps_goes_and_is_reported(tmp_path):
    plan = migrator.plan_migration(support.fixture("codecs", tmp_path))
    text = after(plan, "src/wire/bytes.mojo")
    assert "    # TODO: old checkpoints have a bias of 8.\n" in text
    assert "Split the code" not in text
    (note,) = [finding for finding in plan.findings if finding.rule == "dropped-comment"]
    assert (
        "Split the code" in support.source("codecs/src/wire/bytes.mojo").split("\n")[note.line - 1]
    )


def test_a_structs_comments_move_to_its_helpers(tmp_path):
    code = sample("assert_loses_values").replace(
        "var bits: UInt8", "var bits: UInt8  # On the wire."
    )
    code = code.replace(
        "        return Float32(", "        # Ask the vendor.\n        return Float32("
    )
    helpers = after(planned(tmp_path, code), "dtype_helpers.mojo")
    assert "# On the wire.\n" in helpers
    assert "    # Ask the vendor.\n    return Float32(value)\n" in helpers
