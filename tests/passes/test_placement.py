"""A rewrite must hold on every machine that the code reaches."""

import pytest

import migrator
from tests import support
from tests.passes.guarded import HEAD, LOADER, SUM
from tests.support import statuses

CALLERS = {
    "indices": """
from std.gpu import thread_idx
def kernel(codes: List[UInt8]) -> Float32:
    return load(codes[thread_idx.x])
""",
    "launched": """
def kernel(code: UInt8):
    _ = load(code)
def start(context: DeviceContext) raises:
    context.enqueue_function[kernel](1, grid_dim=1, block_dim=1)
""",
    "elementwise": """
from std.algorithm import elementwise
def start(codes: List[UInt8]) raises:
    def kernel[width: Int](at: Int):
        _ = load(codes[at])
    elementwise[kernel, 1, target="gpu"](4)
""",
}


def planned(root, caller, **options):
    files = {"codec.mojo": HEAD + LOADER, "user.mojo": "from codec import load\n" + caller}
    return migrator.plan_migration(support.write(root, files), **options)


@pytest.mark.parametrize("caller", CALLERS)
def test_gpu_code_gets_no_cast_until_its_machines_are_named(caller, tmp_path):
    (target,) = planned(tmp_path, CALLERS[caller]).targets
    assert target.status == "kept"
    assert "GPU code reaches it (kernel, user.mojo:" in target.reason
    named = planned(tmp_path, CALLERS[caller], machines=["x86-64", "sm_90"])
    assert statuses(named) == {"load": "migrated"}
    assert support.found(named, "gpu-reachable") == [("codec.mojo", 4)]


def test_a_cast_that_is_not_known_to_build_for_a_gpu_is_not_used(tmp_path):
    options = {"machines": ["apple-m1"], "mojo_version": "0.26.2"}
    (target,) = planned(tmp_path, CALLERS["indices"], **options).targets
    assert target.status == "kept"
    assert "apple-m1" in target.reason


def test_a_counter_of_blocks_is_no_sign_of_a_gpu(tmp_path):
    caller = """
from std.gpu.host import DeviceContext
def each_block(codes: List[UInt8]):
    for block_idx in range(4):
        print(load(codes[block_idx]))
"""
    assert statuses(planned(tmp_path, caller)) == {"load": "migrated"}


@pytest.mark.parametrize(
    ("platforms", "status"), [(["osx-arm64"], "migrated"), (["osx-arm64", "linux-64"], "kept")]
)
def test_the_machines_are_the_manifests_platforms(platforms, status, tmp_path):
    manifest = f'[workspace]\nplatforms = {platforms}\n[dependencies]\nmojo = "==1.2.0"\n'
    support.write(tmp_path, {"a.mojo": HEAD + SUM, "pixi.toml": manifest})
    assert statuses(migrator.plan_migration(tmp_path)) == {"total": "kept"}
    assert statuses(migrator.plan_migration(tmp_path, accept=["nan-bits"])) == {"total": status}
