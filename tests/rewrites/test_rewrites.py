"""A short run of the generator, and planted differences which show that its checks can fail."""

from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

from tests import support
from tests.rewrites import trial
from tests.rewrites.build import blamed_packages
from tests.rewrites.campaign import Campaign
from tests.rewrites.comments import missing_comments
from tests.rewrites.compare import differences
from tests.rewrites.constants import flipped, lost_branches
from tests.rewrites.formats import BF16, E4M3, E8M0, FORMATS, FP16
from tests.rewrites.logs import KINDS, RECORD, Log, as_floats
from tests.rewrites.probes import FLAG_SETS, compose
from tests.rewrites.rows import rows_for
from tests.rewrites.shrink import search
from tests.rewrites.tool import Migration, Tool
from tests.rewrites.witnesses import false_witnesses

SIMPLEST = compose(0, "p0", "1.2.0", FLAG_SETS, kept=frozenset())


def test_generated_programs_mean_the_same_after_migration(version):
    tool = Tool(support.ROOT)
    campaign = Campaign(tool, version, tool.flag_sets(), seed=0)
    list(campaign.run(12))
    assert not campaign.failing, f"python -m tests.rewrites --probes 12\n{campaign.summary()}"
    assert {kind for kind, _ in +campaign.rewritten} == {"struct", "function", "inline"}


@pytest.mark.long
def test_generated_programs_give_the_witnesses_that_are_reported(version):
    probes = [compose(seed, f"p{seed}", version, {"": 1}) for seed in range(60)]
    count, false = false_witnesses(probes, version)
    assert (count > 30, false) == (True, [])


def log_of(kind, bits):
    """Return a log with one record in each row."""
    records = np.zeros((len(bits), 2), RECORD)
    records["kind"][:, 0], records["bits"][:, 0] = KINDS.index(kind), bits
    return Log(records.tobytes())


def bits_of(number):
    return int(np.float32(number).view("u4"))


def planted(direction, form, accept, given, old, new, *, only_in_context=False):
    """Return the kinds of failure when a standard conversion gives `old`, then `new`, for one input."""
    probe = replace(SIMPLEST, form=form, accept=accept, code_type=form.storage)
    rows = rows_for(probe)
    if direction == "encode":
        kind, is_planted = form.storage, rows["x"] == given
        standard = form.encode(as_floats(rows["x"]))
    else:
        kind, is_planted = "Float32", rows["code"] == given
        standard = form.decode(rows["code"] % 2**form.bits).astype("f4").view("u4")
    assert is_planted.any()
    before, after = (log_of(kind, np.where(is_planted, bits, standard)) for bits in (old, new))
    direct = f"direct_{direction}"
    old_logs = {direct: before, "case_a": before}
    new_logs = {direct: before if only_in_context else after, "case_a": after}
    return [failure.kind for failure in differences(probe, rows, old_logs, new_logs)]


@pytest.mark.parametrize(
    ("direction", "form", "given", "old", "new", "causes"),
    [
        ("encode", E4M3, bits_of(1.0625), 0x39, 0x38, ["rounding"]),
        ("encode", E4M3, bits_of(2**-9), 0, 1, ["subnormals"]),
        ("encode", E4M3, bits_of(-0.0), 0, 0x80, ["zero"]),
        ("encode", E4M3, bits_of(480), 0x7F, 0x7E, ["overflow"]),
        ("encode", E4M3, bits_of(np.inf), 0x7F, 0x7E, ["infinity"]),
        ("encode", E4M3, 0x7FA00000, 0, 0x7F, ["nan"]),
        ("encode", E4M3, 0xFFC00000, 0xFF, 0x7F, ["nan", "nan-bits"]),
        ("encode", BF16, 0x400000, 0x40, 0, ["subnormals", "flush"]),
        ("encode", BF16, 0x400000, 0, 0x40, ["subnormals"]),
        ("decode", FP16, 0x7C01, 0x7F802000, 0x7FC02000, ["nan", "nan-bits"]),
        ("decode", FP16, 1, bits_of(2**-24), 0, ["subnormals"]),
        ("decode", BF16, 1, 0x10000, 0, ["subnormals", "flush"]),
        ("decode", E4M3, 0x7F, bits_of(480), 0x7FC00000, ["nan"]),
        ("decode", E4M3, 0x78, bits_of(np.inf), bits_of(256), ["infinity"]),
        ("decode", E4M3, 0xB8, bits_of(1), bits_of(-1), ["sign"]),
        ("decode", E4M3, 0x80, 0, bits_of(-0.0), ["zero"]),
    ],
)
def test_a_difference_passes_only_under_its_own_cause(direction, form, given, old, new, causes):
    every = "nan nan-bits sign infinity zero overflow subnormals flush rounding".split()
    for accept in ["", *every]:
        assert planted(direction, form, accept, given, old, old) == []
        assert bool(planted(direction, form, accept, given, old, new)) == (accept not in causes)


def test_a_context_may_not_change_where_the_conversion_was_right():
    kinds = planted("encode", E4M3, "rounding", bits_of(1), 0x38, 0x39, only_in_context=True)
    assert kinds == ["a result differs in a context, for no accepted cause"]


def test_a_payload_is_a_difference():
    kinds = planted("decode", E4M3, "", 0x7F, 0x7FC00000, 0x7FC00001)
    assert kinds[0] == "the bits of a NaN differ in a conversion"


def test_another_type_or_another_count_of_results_is_a_difference():
    rows = rows_for(SIMPLEST)[:2]
    old = log_of("Bool", [1, 1])
    shorter = Log(old.records[1:].tobytes())
    for new, kind in ((log_of("mask", [1, 1]), "has another type"), (shorter, "differs")):
        (failure,) = differences(SIMPLEST, rows, {"case_a": old}, {"case_a": new})
        assert failure.kind == f"a result {kind} in a context"


def test_a_remark_must_survive_and_an_explanation_must_be_reported():
    remark = "SAFETY: caller 12 holds the lock"
    old = {"p/a.mojo": f"# Extract the sign bit\nf()  # {remark}\n# Extract the sign bit\n"}

    def missing(text, message="", path="p/a.mojo"):
        findings = [{"rule": "dropped-comment", "path": path, "message": message}]
        return [comment.line for comment in missing_comments(old, {"p/b.mojo": text}, findings)]

    assert missing(old["p/a.mojo"]) == []
    assert missing("", "lines 1, 2 and 3") == [2]
    assert missing("# SAFETY: caller 12\n# holds the lock\n", "lines 1 and 3") == []
    assert missing(f"# {remark}\n# Extract the sign bit\n", "line 13") == [3]
    assert missing(f"# {remark}\n", "lines 1 and 3", path="p/b.mojo") == [1, 3]


def test_a_constant_must_still_be_tested_and_can_be_flipped():
    probe = replace(SIMPLEST, constants=("QUIRK",))
    unused = {"p0/a.mojo": "from p0.b import (\n    QUIRK,\n)\ncomptime QUIRK = False  # QUIRK\n"}
    assert lost_branches(probe, unused)
    assert not lost_branches(probe, unused | {"p0/b.mojo": "if QUIRK:\n    pass\n"})
    text = flipped(probe, unused)[1]["p0_flipped/a.mojo"]
    assert "comptime QUIRK = not False" in text and "from p0_flipped.b" in text


def test_a_fault_of_the_tool_is_a_failure():
    finding = {"rule": "analysis-failed", "path": "p0/cases.mojo", "message": "KeyError"}
    assert not trial.outcome_of(SIMPLEST, Migration(SIMPLEST.files)).failures
    assert trial.outcome_of(SIMPLEST, Migration(SIMPLEST.files, [finding])).failures
    assert trial.outcome_of(SIMPLEST, Migration(SIMPLEST.files, error="KeyError")).failures


@pytest.mark.parametrize("is_announced", [False, True])
def test_a_second_run_may_go_on_only_if_the_first_says_so(is_announced):
    class Endless:
        def migrate(self, probes, version):
            return {
                probe.package: Migration(
                    {path: f"{text}\n" for path, text in probe.files.items()},
                    asks_for_another_run=is_announced,
                )
                for probe in probes
            }

    (outcome,) = trial.migrate(Endless(), [SIMPLEST], "1.2.0")
    assert outcome.kinds == (set() if is_announced else {"a second run goes on"})


def test_errors_are_laid_at_the_door_of_their_own_probes():
    output = (
        "p1/cases.mojo:3:1: error: no such name\n"
        "main.mojo:9:6: error: no such case\nfrom p12.cases import case_a\n"
        "/bin/mojo: error: failed to parse the provided Mojo source module\n"
    )
    assert blamed_packages(output, {"p1", "p2", "p12"}).keys() == {"p1", "p12"}


def test_shrinking_keeps_only_what_a_failure_needs():
    def attempt(seed, kept):
        probe = compose(seed, "p", "1.2.0", FLAG_SETS, kept)
        fails = any("Dict[" in text for text in probe.files.values())
        return trial.Outcome(probe, {}) if fails else None

    found = next(filter(None, (attempt(seed, None) for seed in range(1000))))
    steps, answers = search(found), None
    with pytest.raises(StopIteration) as end:
        while True:
            answers = [attempt(found.probe.seed, kept) for kept in steps.send(answers)]
    assert len(end.value.value.probe.decisions) <= 5 < len(found.probe.decisions)


def test_a_probe_is_rebuilt_from_its_decisions():
    for seed in range(100):
        probe = compose(seed, "p", "0.26.1.0", FLAG_SETS)
        assert compose(seed, "p", "0.26.1.0", FLAG_SETS, probe.decisions) == probe


@pytest.mark.parametrize("form", FORMATS, ids=lambda form: form.dtype)
def test_the_standard_conversions_are_those_of_ml_dtypes(form):
    dtype = np.float16 if form == FP16 else getattr(ml_dtypes, form.dtype)
    rows = rows_for(replace(SIMPLEST, form=form, accept="nan"))
    codes = rows["code"].astype(form.storage.lower())
    assert len(set(codes.tolist())) == 2**form.bits
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(form.decode(codes), codes.view(dtype).astype("f8"))
    # Out of range, Mojo saturates where ml_dtypes gives a NaN.
    numbers = as_floats(rows["x"])
    numbers = numbers[np.abs(numbers) <= form.size_of(form.largest)]
    if form == E8M0:
        numbers = numbers[numbers >= 2.0**-126]
    expected = numbers.astype("f4").astype(dtype).view(codes.dtype)
    np.testing.assert_array_equal(form.encode(numbers), expected)
