"""A conversion becomes the cast behind guards: the same by default, and standard where accepted."""

import pytest

import migrator
from tests import support
from tests.passes.guarded import (
    EVERY_CODE,
    GAIN,
    HALF_LANES,
    HEAD,
    LADDER,
    LANES,
    LOADER,
    MODES,
    STORES,
    SUM,
)
from tests.support import after, found, statuses


def planned(root, code, **options):
    return migrator.plan_migration(support.write(root, {"a.mojo": HEAD + code}), **options)


def changed_causes(plan):
    verdicts = (each.original_vs_rewrite for each in plan.targets[0].conversions)
    return {cause.cause for each in verdicts for cause in each.causes}


def test_guards_keep_the_codes_on_which_a_decoder_differs(tmp_path):
    plan = planned(tmp_path, LOADER)
    assert after(plan, "a.mojo").endswith(
        "    if code == 0x7F:\n        return 480.0\n"
        "    if code == 0xFF:\n        return -480.0\n"
        "    return Float32(bitcast[DType.float8_e4m3fn](code))\n"
    )
    assert plan.targets[0].conversions[0].original_vs_rewrite.equivalent


def test_rewrites_print_the_same_and_settle(tmp_path, version):
    support.write(
        tmp_path, {"main.mojo": HEAD + LOADER + HALF_LANES + STORES + EVERY_CODE}, version
    )
    before = support.run(version, tmp_path)
    assert set(statuses(support.migrate(tmp_path, accept=["nan-bits"])).values()) == {"migrated"}
    assert (tmp_path / "main.mojo").read_text().count("float8_e4m3fn") == 2
    assert support.run(version, tmp_path) == before
    assert migrator.plan_migration(tmp_path).changes == ()


def test_a_slice_loses_its_dead_locals_and_stays_simd(tmp_path):
    text = after(planned(tmp_path, HALF_LANES, accept=["nan-bits"]), "a.mojo")
    assert ".select(" in text
    assert not any(word in text for word in ("normal", "small", "sign", " if "))


def test_a_slice_whose_local_is_used_later_stays(tmp_path):
    assert (
        planned(tmp_path, HALF_LANES + "        print(small)\n", accept=["nan-bits"]).changes == ()
    )


def test_simd_code_does_not_become_a_slower_cast_by_default(tmp_path):
    (target,) = planned(tmp_path, LANES.replace("* body.ne(0).cast[DType.uint32]() ", "")).targets
    assert (target.status, "times as long" in target.reason) == ("kept", True)


def test_code_that_is_as_short_as_its_guards_stays(tmp_path):
    assert statuses(planned(tmp_path, GAIN)) == {"gain": "kept"}


@pytest.mark.long
def test_accepted_causes_change_and_the_other_guards_stay(tmp_path, version):
    main = "\ndef main():\n    print(gain(250), gain(-3), gain(1e9), gain(1.5))\n"
    support.write(tmp_path, {"main.mojo": HEAD + GAIN + main}, version)
    assert support.run(version, tmp_path) == "126 0 126 60\n"
    plan = support.migrate(tmp_path, accept=["rounding", "overflow"])
    assert support.run(version, tmp_path) == "120 0 126 60\n"
    assert changed_causes(plan) == {"rounding"}


def test_shifts_become_casts_once_nans_and_subnormals_are_accepted(tmp_path):
    assert planned(tmp_path, SUM).changes == ()
    text = after(planned(tmp_path, SUM, accept=["nan", "subnormals"]), "a.mojo")
    assert "        sum += Float32(bitcast[DType.bfloat16](codes[i]))\n" in text
    assert "wide" not in text


def test_ties_are_mended_by_their_comparisons(tmp_path):
    plan = planned(tmp_path, LADDER, accept=["rounding", "subnormals"])
    expected = LADDER
    for tie in ("0.25", "1.25", "2.5", "5.0"):
        expected = expected.replace(f"< {tie}", f"<= {tie}")
    assert after(plan, "a.mojo") == HEAD + expected


def test_the_stochastic_arm_of_a_mode_stays(tmp_path):
    plan = planned(tmp_path, MODES, native=["all"])
    text = after(plan, "a.mojo")
    assert "+ UInt32(noise)) >> 16)" in text
    assert text.endswith("        return bitcast[DType.uint16](x.cast[DType.bfloat16]())\n")


def test_a_wrapper_follows_what_it_calls(tmp_path):
    wrapper = "\ndef read(code: UInt8) -> Float32:\n    return load(code)\n"
    plan = planned(tmp_path, LOADER + wrapper, accept=["nan"])
    assert after(plan, "a.mojo").endswith(wrapper)
    assert statuses(plan) == {"load": "migrated", "read": "kept"}


def test_prose_that_a_change_makes_false_is_named(tmp_path):
    code = LOADER.replace("Float32:\n", 'Float32:\n    """No code is a NaN here."""\n', 1)
    assert found(planned(tmp_path, code), "stale-comment") == []
    assert found(planned(tmp_path, code, accept=["nan"]), "stale-comment") == [("a.mojo", 5)]


VECTORS = """
comptime F32 = DType.float32

def widen(codes: SIMD[DType.uint16, 8], mut out: List[SIMD[F32, 8]]):
    var words = codes.cast[DType.uint32]() << 16
    out.append(SIMD[F32, 8](from_bits=words))
"""


def test_the_file_s_own_heading_and_name_for_a_dtype(tmp_path):
    code = "# Here BF16 becomes a float, and u16 << 16 does that.\n" + HEAD + VECTORS
    plan = migrator.plan_migration(support.write(tmp_path, {"a.mojo": code}), native=["all"])
    assert ".cast[F32]()" in after(plan, "a.mojo")
    assert found(plan, "stale-comment") == [("a.mojo", 1)]


def test_an_outdated_comment_does_not_turn_up_above_the_function(tmp_path):
    remarks = "    # Ported from the vendor's kit.\n    # Our files never hold a NaN.\n"
    code = LOADER.replace("Float32:\n", f"Float32:\n{remarks}", 1)
    new = after(planned(tmp_path, code, native=["all"]), "a.mojo")
    assert "Our files" not in new and "    # Ported from the vendor's kit.\n" in new


@pytest.mark.parametrize(("flag", "known"), [("--accept", "subnormals"), ("--machines", "x86-64")])
def test_an_unknown_cause_or_machine_lists_the_known_ones(flag, known, tmp_path):
    done = support.command(support.write(tmp_path, {"a.mojo": LOADER}), flag, "odd", text=True)
    assert done.returncode == 2
    assert "'odd'" in done.stderr
    assert known in done.stderr
