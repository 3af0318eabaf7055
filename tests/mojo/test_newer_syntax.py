"""Leading dots, lambdas and `match`, which Mojo 1.2 has."""

import pytest

from migrator.mojo.names.modules import Modules
from migrator.mojo.types.infer import Index
from tests.mojo.sample import HALF, plan_of
from tests.support import statuses, write


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        ("UInt8(1).cast[.uint32]()", "uint32"),
        ("bitcast[dtype=.float32](UInt32(1))", "float32"),
        ("Scalar[.bfloat16](1)", "bfloat16"),
        ("Scalar[D](1)", "float16"),
        ("Own[.float32]", ""),
    ],
)
def test_a_leading_dot_is_a_dtype_where_one_is_expected(value, dtype):
    source = f"comptime D: DType = .float16\nstruct Own[k: Kind]: pass\ncomptime it = {value}\n"
    index = Index(Modules({"m.mojo": source.encode()}, {}, ""))
    module = index.modules.all["m.mojo"]
    assert (
        index.type_of(module, module.root.children[-1].child_by_field_name("right")).dtype == dtype
    )


TOP = """from half import Half

@fieldwise_init
struct Box(Copyable):
    var half: Half

def take(h: Half):
    print(h.unpack())

def unrelated(n: Int):
    match n:
        case 1:
            print((lambda (x: Int) -> Int: x + 1)(n))

"""


def status_with(code, root):
    plan = plan_of(write(root, {"half.mojo": HALF, "main.mojo": TOP + code + "\n"}))
    return statuses(plan)["Half"]


def test_such_code_elsewhere_in_a_file_blocks_nothing(tmp_path):
    assert (
        status_with("def f(h: Half):\n    print(h.unpack().cast[.int8]())", tmp_path) == "migrated"
    )


@pytest.mark.parametrize(
    "code",
    [
        "def f():\n    take(.pack(1.5))",
        "def f():\n    take(h=.pack(1.5))",
        "def f():\n    var h: Half = .pack(1.5)",
        "def f() -> Half:\n    return .pack(1.5)",
        "def f(h: Half = .pack(1.5)):\n    pass",
        "def f(mut h: Half):\n    h = .pack(1.5)",
        "def f(mut all: List[Half]):\n    all.append(.pack(1.5))",
        "def f():\n    var all: List[Half] = [.pack(1.5)]",
        "def f():\n    _ = Box(.pack(1.5))",
        "def f(mut b: Box):\n    b.half = .pack(1.5)",
        "def f():\n    var b: Box = .__init__(.pack(1.5))",
        "def f(b: Box):\n    match b:\n        case Box(half=var h):\n            print(h.raw)",
        "def f():\n    var g = lambda -> Half: Half.pack(1.5)\n    print(g().raw)",
    ],
)
def test_a_struct_that_such_code_may_reach_is_blocked(code, tmp_path):
    assert status_with(code, tmp_path) == "blocked"
