"""--retype changes all of a group or none of it, and no result."""

import re

import pytest

import migrator
from tests import support
from tests.catalog import cross
from tests.storage.uses import BLOCKED, CODECS, RETYPED, START, function

FLAGS = {"retype": ["all"], "accept": support.BFLOAT16}
CALLS = "".join(f"        print(bitcast[DType.uint32]({name}(x)))\n" for name in RETYPED)
MAIN = (
    f"\n\ndef main():\n    for step in range(9):\n        var x = Float32(step) * 1.37 - 4\n{CALLS}"
)
PROGRAM = CODECS + "".join(function(name, *parts) for name, parts in RETYPED.items()) + MAIN
KERNEL = """from max.gpu import global_idx
from max.gpu.host import DeviceContext
from std.memory import bitcast


def kernel(codes: Pointer[UInt16, MutAnyOrigin], wide: Pointer[Float32, MutAnyOrigin]):
    var code = codes[unsafe_offset=global_idx.x]
    wide[unsafe_offset=global_idx.x] = Float32(bitcast[DType.float16](code))


def main() raises:
    var context = DeviceContext()
    var stored = context.enqueue_create_buffer[DType.uint16](4)
    var result = context.enqueue_create_buffer[DType.float32](4)
    stored.enqueue_fill(0x3C00)
    context.enqueue_function[kernel](stored, result, grid_dim=1, block_dim=4)
"""


def planned(root, code, **flags):
    return migrator.plan_migration(support.write(root, {"main.mojo": code}), **FLAGS | flags)


def states(plan):
    return {group.name: group.status for group in plan.storage}


@pytest.mark.on_both
def test_retyped_storage_gives_the_same_results(version, tmp_path):
    before = support.run(version, support.write(tmp_path, {"main.mojo": PROGRAM}, version))
    plan = support.migrate(tmp_path, **FLAGS)
    assert set(states(plan).values()) == {"migrated"} and len(plan.storage) >= len(RETYPED)
    new = (tmp_path / "main.mojo").read_text()
    assert not re.search(r"\[UInt16|: UInt16|widen|narrow", new)
    assert support.run(version, tmp_path) == before
    assert not migrator.plan_migration(tmp_path, **FLAGS).changes


@pytest.mark.parametrize("name", BLOCKED)
def test_a_use_that_would_change_blocks_its_group(name, tmp_path):
    declarations, use, reason = BLOCKED[name]
    code = CODECS + function(name, declarations, f"{START}{use}\n    return widen(held[0])")
    plan = planned(tmp_path, code)
    (group,) = plan.storage
    assert group.status == "blocked" and reason in group.reason
    assert "var held: List[UInt16]" in support.after(plan, "main.mojo")


@pytest.mark.parametrize(
    ("method", "use"),
    [
        ("(self, codes: List[UInt16]) -> Float32:\n        return widen(codes[0])", "([0x3F80])"),
        ("(self, x: Float32) -> List[UInt16]:\n        return [narrow(x)]", "(x)[0]"),
    ],
)
def test_a_method_that_a_struct_has_from_a_trait_keeps_its_types(method, use, tmp_path):
    trait = f"trait Has:\n    def own{method}\n\n\n@fieldwise_init\nstruct Box(Has):\n    pass\n"
    code = CODECS + function("first", trait, f"return Float32(Box().own{use})")
    (group,) = planned(tmp_path, code).storage
    assert group.status == "blocked" and "in a trait or an extension" in group.reason


@pytest.mark.compiler
def test_a_vector_of_an_open_width_is_still_made_a_scalar(tmp_path):
    only = "def only[w: Int](codes: SIMD[DType.uint16, w]) -> Float32:\n    return widen(UInt16(codes))\n"
    code = CODECS + function("first", only, f"{START}return only[1](held[0])")
    support.write(tmp_path, {"main.mojo": f"{code}\n\ndef main():\n    print(first(1.5))\n"})
    assert set(states(support.migrate(tmp_path, **FLAGS)).values()) == {"migrated"}
    assert support.run("1.2.0", tmp_path).split() == ["1.5"]


def test_what_no_flag_lifts_is_the_reason(tmp_path):
    body = f"{START}save(held)\n    return widen(held[0])"
    code = CODECS + function("saved", "from elsewhere import save\n", body)
    (group,) = planned(tmp_path, code, accept=[]).storage
    assert "`save`, which cannot be read" in group.reason


def test_a_constant_keeps_its_name_if_all_of_its_uses_move(tmp_path):
    new = support.after(planned(tmp_path, PROGRAM), "main.mojo")
    assert "comptime REST: BFloat16 = 0.25" in new and "fill=REST" in new


def test_now_and_later_give_the_same_tree(tmp_path):
    now, later = (support.write(tmp_path / name, {"main.mojo": PROGRAM}) for name in "ab")
    support.migrate(now, **FLAGS)
    support.migrate(later, accept=support.BFLOAT16)
    support.migrate(later, **FLAGS)
    assert support.tree(now) == support.tree(later)


def test_bfloat16_waits_for_its_flags(tmp_path):
    plan = planned(tmp_path, PROGRAM, accept=[])
    waiting = [group for group in plan.storage if group.dtype == "bfloat16"]
    assert waiting and all("--accept nan-bits,flush" in group.reason for group in waiting)


def test_a_name_chooses_one_group_and_a_wrong_one_lists_them(tmp_path):
    assert states(planned(tmp_path, PROGRAM, retype=["floor"])) == {"Layer.floor": "migrated"}
    with pytest.raises(migrator.MigrationError, match=r"no group is named 'flor'.*Layer\.floor"):
        planned(tmp_path, PROGRAM, retype=["flor"])
    support.migrate(tmp_path, **FLAGS | {"retype": ["floor"]})
    assert not migrator.plan_migration(tmp_path, **FLAGS | {"retype": ["floor"]}).changes


@pytest.mark.parametrize(
    ("declarations", "value"),
    [
        ("comptime U16 = DType.uint16\ncomptime BF16 = DType.bfloat16\n", "List[Scalar[U16]]()"),
        ("comptime Row = List[UInt16]\n", "Row()"),
        ("def made() -> List[UInt16]:\n    return []\n", "made()"),
    ],
)
def test_what_a_run_has_retyped_can_be_named_again(declarations, value, tmp_path):
    body = f"var held = {value}\n    held.append(narrow(x))\n    return widen(held[0])"
    support.write(tmp_path, {"main.mojo": CODECS + function("first", declarations, body)})
    flags = FLAGS | {"retype": ["held"]}
    assert set(states(support.migrate(tmp_path, **flags)).values()) == {"migrated"}
    assert not migrator.plan_migration(tmp_path, **flags).changes
    with pytest.raises(migrator.MigrationError, match="no group is named 'x'"):
        migrator.plan_migration(tmp_path, **FLAGS | {"retype": ["x"]})


def test_an_enumerated_code_can_be_named_again(tmp_path):
    support.write(tmp_path, {"main.mojo": CODECS + function("first", *RETYPED["enumerated"])})
    flags = FLAGS | {"retype": ["code"]}
    assert set(states(support.migrate(tmp_path, **flags)).values()) == {"migrated"}
    assert not migrator.plan_migration(tmp_path, **flags).changes


def test_braces_may_build_a_struct_in_a_file_that_does_not_name_it(tmp_path):
    block = "\n\n@fieldwise_init\nstruct Block:\n    var code: UInt16\n"
    block += "\n\ndef read(block: Block) -> Float32:\n    return widen(block.code)\n"
    support.write(tmp_path, {"blocks.mojo": CODECS + block})
    user = "from blocks import read\n\n\ndef main():\n    print(read({0x3F80}))\n"
    assert "may build a Block" in planned(tmp_path, user).storage[0].reason


def test_a_conversion_goes_with_its_other_names_but_not_if_it_is_exported(tmp_path):
    support.write(tmp_path, {"codecs.mojo": CODECS.replace("def narrow", "@export\ndef narrow")})
    user = "from codecs import narrow, widen as wide\n"
    plan = planned(tmp_path, user + function("first", "", f"{START}return wide(held[0])"))
    new = support.after(plan, "codecs.mojo")
    assert "def narrow" in new and "def widen" not in new
    assert "wide" not in support.after(plan, "main.mojo")


def test_an_alias_that_ties_a_group_to_real_integers_is_named(tmp_path):
    body = "var held = Words()\n    var ids = Words()\n    print(ids[0])\n    return widen(held[0])"
    plan = planned(tmp_path, CODECS + function("first", "comptime Words = List[UInt16]\n", body))
    assert "declared as `Words`" in plan.storage[0].reason


def test_a_place_is_the_old_one_although_a_struct_has_moved(tmp_path):
    struct = """@fieldwise_init
struct Brain(ImplicitlyCopyable):
    var bits: UInt16

    def value(self) -> Float32:
        return widen(self.bits)

    def twice(self) -> Float32:
        return self.value() * 2
"""
    body = f"{START}held.append(Brain(1).bits)\n    return widen(held[0]) + Brain(2).twice()"
    code = CODECS + function("first", struct, body)
    plan = planned(tmp_path, code)
    assert support.statuses(plan)["Brain"] == "migrated"
    assert "var held" in code.splitlines()[plan.storage[0].declarations[0].line - 1]


ARENA = """    var arena: List[UInt8] = [0x38, 0x40]
    print(first(arena.unsafe_ptr()), Float32(bitcast[DType.float8_e5m2](arena[1])))
"""
OWN = """    var {0} = List[UInt8]()
    {0}.append(bitcast[DType.uint8](x.cast[DType.float8_e4m3fn]()))
    print(first({0}.unsafe_ptr()))
"""


@pytest.mark.parametrize("at", range(3))
def test_buffers_of_one_format_move_with_a_function_that_shared_bytes_go_to(at, tmp_path):
    uses = [OWN.format("left"), OWN.format("right")]
    uses.insert(at, ARENA)
    code = """from std.memory import bitcast


def first(small: ImmPointer[UInt8, _]) -> Float32:
    return Float32(bitcast[DType.float8_e4m3fn](small[]))


def show(x: Float32):
"""
    support.write(tmp_path, {"main.mojo": code + "".join(uses)})
    assert states(support.migrate(tmp_path, **FLAGS)) == {"left": "migrated"}
    new = (tmp_path / "main.mojo").read_text()
    assert (new.count("List[Float8_e4m3fn]"), new.count("unsafe_bitcast")) == (2, 1)
    assert not migrator.plan_migration(tmp_path, **FLAGS).changes


def test_shared_bytes_stay_and_their_view_is_cast(tmp_path):
    code = """from std.memory import bitcast


def first(small: ImmPointer[UInt8, _]) -> Float32:
    return Float32(bitcast[DType.float8_e5m2](small[]))


def either(raw: List[UInt8], is_small: Bool) -> Float32:
    return first(raw.unsafe_ptr()) if is_small else raw.unsafe_ptr().unsafe_bitcast[Float32]()[]
"""
    new = support.after(planned(tmp_path, code), "main.mojo")
    assert "raw: List[UInt8]" in new and "raw.unsafe_ptr().unsafe_bitcast[Float8_e5m2]()" in new


@pytest.mark.parametrize(
    ("declared", "local", "spelled"),
    [
        ("F16 = DType.float16", "", "F16"),
        ("F16 = DType.bfloat16", "", "DType.float16"),
        ("F16 = DType.float16 if WIDE else DType.bfloat16", "", "DType.float16"),
        ("F16 = DType.float16", "comptime F16 = DType.float32", "DType.float16"),
        ("ACTIVATIONS = DType.float16", "", "DType.float16"),
    ],
)
def test_an_alias_of_the_dtype_gives_way_to_one_of_the_format(declared, local, spelled, tmp_path):
    code = f"""from std.memory import bitcast
from settings import WIDE

comptime U16 = DType.uint16
comptime {declared}


def first() -> Float32:
    {local}
    var held = List[Scalar[U16]](length=2, fill=0x3C00)
    return Float32(bitcast[DType.float16](held[0]))
"""
    assert f"List[Scalar[{spelled}]]" in support.after(planned(tmp_path, code), "main.mojo")


def test_a_launch_joins_a_buffer_and_its_kernel(tmp_path):
    plan = planned(tmp_path, KERNEL)
    new = support.after(plan, "main.mojo")
    assert [own.name for own in plan.storage[0].declarations] == ["codes", "code", "stored"]
    assert (
        "Pointer[Float16," in new and "buffer[DType.float16]" in new and "fill(Float16(1.0))" in new
    )


def test_a_closing_command_offers_it_and_explain_lists_the_declarations(tmp_path):
    support.write(tmp_path, {"main.mojo": PROGRAM})
    command = support.report(tmp_path)["next"][-1]
    report = support.report(tmp_path, *command["flags"])
    assert "--retype" in command["flags"] and command["slower"]
    assert (
        sum(target["status"] == "migrated" for target in report["targets"]) == command["migrated"]
    )
    assert {group["status"] for group in report["storage"]} == {"migrated"}
    assert any(finding["rule"] == "slower-code" for finding in report["findings"])
    assert "  gains\n" in support.command(tmp_path, "--explain", "Layer.gains", text=True).stdout


@pytest.mark.long
def test_verify_runs_retyped_programs_and_names_the_launches_that_it_cannot_check(
    version, tmp_path
):
    support.write(tmp_path, {"main.mojo": PROGRAM, "launch.mojo": KERNEL}, version)
    flags = ("--retype", "all", "--accept", "nan-bits,flush", "--verify")
    result = support.report(tmp_path, *flags, "--mojo", support.compiler(version))["verification"]
    assert (result["status"], result["passed"]) == ("verified", ["main.mojo"])
    assert any("launches in launch.mojo were not checked" in note for note in result["notes"])


@pytest.mark.long
@pytest.mark.compiler
def test_verify_builds_a_changed_launch_for_the_named_gpu(tmp_path):
    flags = ("--retype", "all", "--accept", "nan-bits", "--machines", "sm_90", "--verify")
    support.write(tmp_path, {"main.mojo": KERNEL})
    report = support.report(tmp_path, *flags, "--mojo", cross.max_compiler("26.7"))
    assert report["changes"] and report["verification"]["status"] == "verified"
    assert any("were built for sm_90" in note for note in report["verification"]["notes"])
