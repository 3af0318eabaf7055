"""--retype on tensors and launches, whose types are not inferred."""

import subprocess

import pytest

from tests import support
from tests.catalog import cross
from tests.storage.test_retype import FLAGS, KERNEL, planned, states
from tests.storage.uses import CODECS

TENSOR = f"""from layout import Layout, LayoutTensor
{CODECS}

def main():
    var store = Array[UInt16, 4](fill=0)
    var tensor = LayoutTensor[DType.uint16, Layout.row_major(4)](store.unsafe_ptr())
    USE
    print(widen(store[1]))
"""
FOLLOWED = """var filled = tensor.fill(0x3F80)
    filled[1] = 0x4000
    print(widen(UInt16(tensor[0])), widen((tensor.ptr + 1)[]))
    print(Float32(bitcast[DType.bfloat16, 1](tensor[1])), widen(SIMD[DType.uint16, 1](tensor[1])))
    var element = tensor[1]
    print(widen(UInt16(element)), widen(element[0]))
    var floats = Array[Float32, 4](fill=2.5)
    var source = LayoutTensor[DType.float32, Layout.row_major(4)](floats.unsafe_ptr())
    store[2] = UInt16(source[0].cast[DType.bfloat16]().to_bits())
    store[3] = bitcast[DType.uint16, 1](source[0].cast[DType.bfloat16]())
    print(widen(store[2]), widen(store[3]))
    var again = tensor.ptr.unsafe_bitcast[UInt16]()
    var inferred = Array[length=4](fill=UInt16(0x3F80))
    print(widen(again[]), widen(inferred[0]))"""
LAUNCH = "context.enqueue_function[kernel](stored,"
COMPILED = "var ready = context.compile_function[kernel]()\n    "


def test_a_tensor_moves_with_its_memory(tmp_path):
    support.write(tmp_path, {"main.mojo": TENSOR.replace("USE", FOLLOWED)})
    assert set(states(support.migrate(tmp_path, **FLAGS)).values()) == {"migrated"}
    new = (tmp_path / "main.mojo").read_text()
    assert "filled[1] = 2.0" in new and "Float32(rebind[BFloat16](tensor[0]))" in new
    assert "fill=BFloat16(1.0)" in new and "int16" not in new.partition("def main")[2].lower()


@pytest.mark.long
@pytest.mark.compiler
def test_a_retyped_tensor_gives_the_same_results(tmp_path):
    def printed():
        command = [cross.max_compiler("26.7"), "run", "main.mojo"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout

    support.write(tmp_path, {"main.mojo": TENSOR.replace("USE", FOLLOWED)})
    before = printed()
    assert support.migrate(tmp_path, **FLAGS).changes
    assert printed() == before


@pytest.mark.parametrize("use", ["tensor += tensor", "tensor -= 1", "_ = -tensor"])
def test_arithmetic_on_a_tensor_is_no_offset(use, tmp_path):
    plan = planned(tmp_path, TENSOR.replace("USE", use))
    assert states(plan) == {"store": "blocked"}
    assert "analysis-failed" not in {finding.rule for finding in plan.findings}


def test_a_kernel_that_is_compiled_first_moves_with_its_buffer(tmp_path):
    code = KERNEL.replace(LAUNCH, f"{COMPILED}context.enqueue_function(ready, stored,")
    new = support.after(planned(tmp_path, code), "main.mojo")
    assert "enqueue_create_buffer[DType.float16]" in new and "Pointer[Float16" in new


@pytest.mark.parametrize(
    "launch",
    ["context.enqueue_function([ready][0]", "builder.add_function(ready", "context.replay(ready"],
)
def test_a_launch_that_is_not_followed_blocks_a_compiled_kernel(launch, tmp_path):
    code = KERNEL.replace(LAUNCH, f"{COMPILED}{launch}, stored,")
    (group,) = planned(tmp_path, code).storage
    assert "this may launch kernel" in group.reason


def test_a_view_of_a_buffer_can_be_named_again(tmp_path):
    mapped = "with stored.map_to_host() as host:\n        host[0] = 0x3C00"
    support.write(tmp_path, {"main.mojo": KERNEL.replace("stored.enqueue_fill(0x3C00)", mapped)})
    flags = FLAGS | {"retype": ["host"]}
    assert support.migrate(tmp_path, **flags).changes
    assert not support.migrate(tmp_path, **flags).changes
