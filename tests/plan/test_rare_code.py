"""Ways to write code that few projects have."""

import migrator
from tests import support

HEAD = "from std.memory import bitcast\n\n\n"
WIDEN = """def widen(code: UInt16) -> Float32:
    return bitcast[DType.float32](UInt32(code) << 16)
"""


def planned(root, code, **flags):
    support.write(root, {"a.mojo": code})
    return migrator.plan_migration(root, **{"accept": support.BFLOAT16} | flags)


def test_a_function_with_an_unknown_decorator_is_not_judged_as_a_whole(tmp_path):
    assert planned(tmp_path, HEAD + WIDEN).targets[0].kind == "function"
    assert planned(tmp_path, HEAD + "@traced\n" + WIDEN).targets[0].kind == "inline"


def test_code_that_is_nested_too_deeply_is_not_rewritten(tmp_path):
    plan = planned(tmp_path, HEAD + WIDEN.replace("(code)", "(code)" + " + 0" * 400))
    assert not plan.changes and not support.found(plan, "analysis-failed")


def test_a_conversion_in_one_case_of_a_match(tmp_path):
    code = """def load(kind: Int, codes: List[UInt16], mut wide: List[Float32]):
    __match kind:
        case 0:
            wide[0] = bitcast[DType.float32](UInt32(codes[0]) << 16)
        case _:
            wide[0] = 0
"""
    new = support.after(planned(tmp_path, HEAD + code), "a.mojo")
    assert "bitcast[DType.bfloat16](codes[0])" in new and "wide[0] = 0\n" in new


def test_a_kernel_reaches_a_function_through_a_constant(tmp_path):
    kernel = """

comptime reader = widen


def kernel(codes: Pointer[UInt16, MutAnyOrigin], wide: Pointer[Float32, MutAnyOrigin]):
    wide[] = reader(codes[unsafe_offset=global_idx.x])
"""
    plan = planned(tmp_path, "from max.gpu import global_idx\n" + HEAD + WIDEN + kernel)
    assert "GPU code reaches it" in plan.targets[0].reason


def test_a_comment_behind_a_statement_that_goes_is_kept(tmp_path):
    code = """def widen[checked: Bool = False](code: UInt16) -> Float32:
    var word = UInt32(code) << 16  # TODO: ask the vendor
    comptime if checked:
        return 0
    else:
        return bitcast[DType.float32](word)
"""
    new = support.after(planned(tmp_path, HEAD + code), "a.mojo")
    assert "bfloat16" in new and "# TODO: ask the vendor" in new


def test_an_import_that_goes_may_share_its_line(tmp_path):
    code = "from std.math import ldexp; from std.memory import bitcast\n\n\n" + WIDEN
    new = support.after(
        planned(tmp_path, code.replace("return ", "return ldexp(Float32(1), 0) * ")), "a.mojo"
    )
    assert new.startswith("from std.memory import bitcast\n")


def test_a_command_names_a_version_where_the_project_s_own_was_never_measured(tmp_path):
    files = {"a.mojo": HEAD + WIDEN, "pixi.toml": '[dependencies]\nmojo = "==1.9.0"\n'}
    command = support.report(support.write(tmp_path, files))["next"][0]
    assert "--mojo-version" in command["flags"]
    assert support.report(tmp_path, *command["flags"])["changes"]


def test_an_import_from_a_package_goes_on_to_give_the_alias(tmp_path):
    files = {
        "lib/__init__.mojo": "from .mini import FP8\n",
        "lib/mini.mojo": support.quant("mini").replace("Mini", "FP8"),
        "main.mojo": "from lib import FP8\n\n\ndef keep(x: FP8) -> FP8:\n    return x\n",
    }
    new = support.after(migrator.plan_migration(support.write(tmp_path, files)), "main.mojo")
    assert new.startswith("from lib import FP8\n") and "x: Scalar[FP8]" in new
