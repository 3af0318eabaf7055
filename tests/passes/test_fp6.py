"""FP6 casts are reported just where the compiler fails on them."""

import pytest

import migrator
from tests import support

HEAD = """from std.sys import argv

comptime A = DType.float6_e2m3fn
comptime B = DType.float6_e3m2fn

def main():
    var n = len(argv())
    var items = List[Scalar[A]](length=n, fill=1.5)
    var more = List[Scalar[B]](length=n, fill=1.5)
"""


def outcome(root, lines):
    support.write(root, {"main.mojo": HEAD + "".join(f"    {line}\n" for line in lines)})
    plan = migrator.plan_migration(root)
    return support.found(plan, "fp6-cast"), support.mojo("1.2", root, "run", "main.mojo")


@pytest.mark.parametrize(
    "line",
    [
        "items[0] = Float32(n).cast[A]()",
        "more[0] = Scalar[B](items[n - 1])",
        "print(Float32(more[n - 1]))",
    ],
)
@pytest.mark.compiler
@pytest.mark.long
def test_a_run_time_cast_fails_and_is_reported(line, tmp_path):
    found, done = outcome(tmp_path, [line, "print(items.unsafe_ptr(), more.unsafe_ptr())"])
    assert found == [("main.mojo", 10)]
    assert done.returncode != 0 and "is not implemented" in done.stderr


@pytest.mark.compiler
def test_constants_storage_and_a_cast_to_the_same_dtype_work(tmp_path):
    lines = [
        "items[0] = items[n - 1].cast[A]()",
        "print(len(items), len(more), Float32(1.5).cast[B]().cast[DType.float32]())",
    ]
    found, done = outcome(tmp_path, lines)
    assert (found, done.stdout) == ([], "1 1 1.5\n"), done.stderr
