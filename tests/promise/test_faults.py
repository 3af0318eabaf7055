"""No program ends a run, and a fault of the tool's own stays in the function where it arose."""

import pytest

import migrator
from migrator.mojo.usage import faults
from migrator.prover import ir
from tests import support
from tests.passes.guarded import HEAD, LOADER
from tests.promise.test_same_results import planned, sample
from tests.support import found, statuses


def test_a_parameter_is_no_scale(tmp_path):
    (target,) = planned(tmp_path, sample("crash_one_parameter")).targets
    (nearest,) = [c for c in target.conversions if c.assumed == ("nearest=True",)]
    (cause,) = nearest.original_vs_native.causes
    assert (target.dtype, cause.cause, cause.old_decimal) == ("bfloat16", "nan", "inf")


def test_a_loop_may_assign_a_tuple(tmp_path):
    assert found(planned(tmp_path, sample("crash_tuple_in_loop")), "zero-block")


def test_calls_that_double_do_not_double_the_work(tmp_path, monkeypatch):
    made = []
    build = ir.Call.__init__
    monkeypatch.setattr(ir.Call, "__init__", lambda *a, **k: (made.append(1), build(*a, **k))[1])

    def calls_lowered(depth):
        code = (
            HEAD
            + "def g0(c: UInt16) -> Float32:\n    return bitcast[DType.float32](UInt32(c) << 16)\n"
        )
        for n in range(depth):
            code += f"def g{n + 1}(c: UInt16) -> Float32:\n    return g{n}(c) + g{n}(c + 1)\n"
        made.clear()
        assert list(statuses(planned(tmp_path / str(depth), code))) == ["g0"]
        return len(made)

    assert calls_lowered(24) < 5 * calls_lowered(12)


STAGES = [
    ("migrator.targets.find.function_codecs", lambda arguments: arguments[2]),
    ("migrator.passes.conversions.propose.propose", lambda arguments: arguments[2].function),
]


@pytest.mark.parametrize(("stage", "function_of"), STAGES)
def test_a_fault_is_confined_to_its_function(stage, function_of, tmp_path, monkeypatch):
    module, _, name = stage.rpartition(".")
    real = getattr(__import__(module, fromlist=[name]), name)

    def faulty(*arguments, **keywords):
        if function_of(arguments).name == "broken":
            raise KeyError("planted")
        return real(*arguments, **keywords)

    monkeypatch.setattr(faults, "described", repr)
    monkeypatch.setattr(stage, faulty)
    broken = LOADER.replace("def load", "def broken")
    plan = planned(tmp_path, HEAD + broken + LOADER)
    assert found(plan, "analysis-failed") == [("main.mojo", 4)]
    assert statuses(plan)["load"] == "migrated"
    assert broken in support.after(plan, "main.mojo")


def test_a_fault_in_a_use_blocks_the_struct(tmp_path, monkeypatch):
    monkeypatch.setattr(faults, "described", repr)
    monkeypatch.setattr("migrator.passes.structs.protocols.builtin_call", lambda *_: 1 / 0)
    plan = planned(tmp_path, sample("assert_loses_values"))
    assert (statuses(plan), plan.changes) == ({"Mini": "blocked"}, ())
    assert found(plan, "analysis-failed")


def test_other_tests_fail_on_such_a_fault(tmp_path, monkeypatch):
    monkeypatch.setattr("migrator.targets.find.function_codecs", lambda *_: 1 / 0)
    with pytest.raises(pytest.fail.Exception, match="ZeroDivisionError"):
        migrator.plan_migration(support.write(tmp_path, {"a.mojo": HEAD + LOADER}))
