"""A name means what it means to every compiler, or it is ambiguous and nothing rests on it."""

import re

import pytest

from migrator.mojo.names.modules import Modules
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.types.infer import Index
from tests.mojo.sample import HALF, plan_of
from tests.support import BFLOAT16, after, migrate, mojo, statuses, tree, write

TAG = "struct Tag[n: Int]:\n    def __init__(out self):\n        pass\n"
BESIDE = {"a.mojo": "comptime X = 1\ncomptime _U = 1\n", "b.mojo": "comptime X = 2\n"}
BESIDE |= {"via.mojo": "from a import X\n", "stars.mojo": "from a import *\n"}
BESIDE |= {"own.mojo": "comptime abs = 3\ncomptime byte_swap = 3\n"}

# The top of a module, the start of its function, a name there, and the value that it has.
CERTAIN = [
    ("from a import X\nfrom b import *", "", "X", 1),
    ("from a import *\nfrom b import X", "", "X", 2),
    ("comptime X = 3\nfrom b import *", "", "X", 3),
    ("from a import X\nfrom via import X", "", "X", 1),
    ("from via import *\nfrom stars import *", "", "X", 1),
    ("from a import *\nfrom std.math import *", "", "X", 1),
    ("from own import abs", "", "abs", 3),
    ("comptime X = 3", "from b import *", "X", 2),
    ("from a import X", "from b import X", "X", 2),
    ("from a import X", "from own import *", "X", 1),
    ("import b as c", "", "c.X", 2),
    ("from `a` import `X` as `x y`", "", "`x y`", 1),
]
AMBIGUOUS = [
    ("from a import *\nfrom b import *", "", "X", {}),
    ("from stars import *\nfrom b import *", "", "X", {}),
    ("from a import X\nfrom b import X", "", "X", {}),
    ("", "from a import X\n    from b import X", "X", {}),
    ("from both import X", "", "X", {"both.mojo": "from a import *\nfrom b import *\n"}),
    ("from own import *", "", "abs", {}),
    ("comptime abs = 4", "from a import *", "abs", {}),
    ("from own import *\nfrom std.bit import *", "", "byte_swap", {}),
    ("from a import *\nfrom std.memory.unsafe import *", "", "X", {}),
    ("from a import *\nfrom elsewhere import *", "", "X", {}),
    ("from elsewhere import *", "", "abs", {}),
    ("from elsewhere import *\nfrom std.math import *", "", "floor", {}),
    ("comptime X = 3", "from elsewhere import *", "X", {}),
    ("from bit import byte_swap", "", "byte_swap", {"bit.mojo": BESIDE["own.mojo"]}),
    ("from bit import *", "", "byte_swap", {"bit/__init__.mojo": BESIDE["own.mojo"]}),
    ("import bit", "", "bit.byte_swap", {"bit.mojo": BESIDE["own.mojo"]}),
    ("from a import X", "", "X", {"a/__init__.mojo": "comptime X = 9\n"}),
    ("import a", "", "a.X", {"a/__init__.mojo": "comptime X = 9\n"}),
    ("from u import X", "", "X", {"lib/u.mojo": "from a import X\n", "lib/a.mojo": "alias X = 9"}),
    (
        "from p import K",
        "",
        "K.X",
        {
            "p/__init__.mojo": "from .K import K\n",
            "p/K.mojo": "comptime X = 1\nstruct K:\n    comptime X = 2\n",
        },
    ),
]


def probe(top, start, name):
    return f"{top}\n{TAG}def f():\n    {start}\n    var it: Tag[0] = Tag[{name}]()\n"


def meaning(top, start, name, files=(), path="probe.mojo"):
    sources = BESIDE | dict(files) | {path: probe(top, start, name)}
    index = Index(Modules({path: text.encode() for path, text in sources.items()}, {}, ""))
    module = index.modules.all[path]
    at = module.source.rindex(b"Tag[") + 4
    return index.entity_of(module, module.root.named_descendant_for_byte_range(at, at + len(name)))


def value(found):
    assert isinstance(found, Symbol)
    return int(found.node.child_by_field_name("right").text)


@pytest.mark.parametrize(("top", "start", "name", "expected"), CERTAIN)
def test_certain_names(top, start, name, expected):
    assert value(meaning(top, start, name)) == expected


def test_the_compiler_agrees_on_certain_names(version, tmp_path):
    files = {f"m{n}.mojo": probe(*case[:3]) for n, case in enumerate(CERTAIN)}
    main = "".join(f"import m{n}\n" for n in range(len(CERTAIN))) + "def main():\n"
    main += "".join(f"    m{n}.f()\n" for n in range(len(CERTAIN)))
    write(tmp_path, BESIDE | files | {"main.mojo": main}, version)
    # Each probe is a type error, whose message gives the value away.
    errors = mojo(version, tmp_path, "build", "main.mojo").stderr
    shown = re.findall(r"m(\d+)\.mojo:.* convert 'Tag\[(?:Int\()?(\d)", errors)
    assert {int(n): int(found) for n, found in shown} == dict(enumerate(c[3] for c in CERTAIN))


@pytest.mark.parametrize(("top", "start", "name", "files"), AMBIGUOUS)
def test_ambiguous_names(top, start, name, files):
    assert meaning(top, start, name, files).doubt


def test_names_with_one_reading_that_compiles():
    assert value(meaning("from utils import X", "", "X", {"utils.mojo": "comptime X = 4"})) == 4
    assert value(meaning("from utils import X", "", "X", {"src/utils.mojo": "alias X = 4"})) == 4
    assert value(meaning("from a import X", "", "X", {"a.🔥": "comptime X = 9"})) == 1
    package = {"p/__init__.mojo": "comptime Y = 9\nfrom .k import k", "p/q/__init__.mojo": ""}
    package |= {"p/k.mojo": "comptime Z = 8\ndef k():\n    pass\n"}
    assert value(meaning("", "", "Y", package, "p/q/u.mojo")) == 9
    assert value(meaning("from p import k", "", "k.Z", package)) == 8


@pytest.mark.parametrize(
    ("top", "name", "files", "path"),
    [
        ("from std.bit import byte_swap", "byte_swap", ["std/bit.mojo"], "probe.mojo"),
        ("from bit import byte_swap", "byte_swap", ["p/bit.mojo", "p/__init__.mojo"], "p/u.mojo"),
        ("from std.math import *\nfrom a import *", "abs", [], "probe.mojo"),
        ("from std.math import *\nfrom a import *", "floor", [], "probe.mojo"),
        ("", "abs", ["p/__init__.mojo"], "p/u.mojo"),
    ],
)
def test_library_names(top, name, files, path):
    found = meaning(top, "", name, dict.fromkeys(files, BESIDE["own.mojo"]), path)
    assert (found.name, found.is_standard, found.doubt) == (name, True, "")


def test_a_wildcard_brings_no_private_name_and_none_before_it_stands():
    assert not isinstance(meaning("from a import *", "", "_U"), Symbol)
    assert not isinstance(meaning("from a import *", "", "`_U`"), Symbol)
    source = b"comptime X = 3\ndef f():\n    _ = X\n    from b import *\n"
    index = Index(Modules({"m.mojo": source, "b.mojo": b"comptime X = 2\n"}, {}, ""))
    module = index.modules.all["m.mojo"]
    assert value(index.entity_of(module, module.occurrences([b"X"])[1])) == 3


DECODE = """from std.memory import bitcast
{}


def decode(code: UInt8) -> Float32:
    return Float32(bitcast[DType.float16]({}))
"""
SHIFTED, SWAPPED = "UInt16(code) << SHIFT", "byte_swap(UInt16(code))"
OTHERS = {"ocp.mojo": "comptime SHIFT = 8\n", "legacy.mojo": "comptime SHIFT = 7\n"}
OTHERS |= {"bit.mojo": "def byte_swap(v: UInt16) -> UInt16:\n    return v << 8\n"}


@pytest.mark.parametrize(
    ("imports", "bits", "why"),
    [
        ("from ocp import *", SHIFTED, None),
        ("from ocp import *\nfrom legacy import *", SHIFTED, "more than one place"),
        ("from ocp import SHIFT\nfrom elsewhere import *", SHIFTED, "wildcard import of elsewhere"),
        ("from bit import byte_swap", SWAPPED, "more than one place"),
    ],
)
def test_no_proof_rests_on_an_ambiguous_name(imports, bits, why, tmp_path):
    files = OTHERS | {"main.mojo": DECODE.format(imports, bits)}
    files |= {"migrate-dtypes.toml": '[dtypes]\ndecode = "float8_e5m2"\n'}
    plan = plan_of(write(tmp_path, files))
    verdicts = [c.original_vs_native.verdict for target in plan.targets for c in target.conversions]
    assert (verdicts == ["equivalent"]) == (why is None)
    assert why is None or why in repr((plan.targets, plan.findings))


USE = "\n\ndef main():\n    print(Half.pack(1.5).unpack())\n"


@pytest.mark.parametrize(
    ("imports", "status"),
    [
        ("from half import *\nfrom std.testing import *", "migrated"),
        ("from half import Half\nfrom elsewhere import *", "migrated"),
        ("from half import *\nfrom other import *", "blocked"),
        ("from other import *\nfrom half import *", "blocked"),
        ("from other import Half\nfrom half import Half", "blocked"),
        ("from half import *\nfrom elsewhere import *", "blocked"),
    ],
)
def test_a_struct_that_may_be_meant_is_blocked(imports, status, tmp_path):
    files = {"half.mojo": HALF, "other.mojo": "struct Half:\n    pass\n"}
    plan = plan_of(write(tmp_path, files | {"main.mojo": imports + USE}))
    assert statuses(plan) == {"Half": status}
    assert status == "migrated" or "main.mojo:5" in plan.targets[0].reason


def test_a_use_that_leans_on_its_package_is_rewritten(tmp_path):
    files = {"p/__init__.mojo": "from .half import Half\n", "p/half.mojo": HALF}
    files |= {"p/user.mojo": "def f(x: Float32) -> Half:\n    return Half.pack(x)\n"}
    plan = plan_of(write(tmp_path, files, "0.26.1.0"))
    assert "Half" not in after(plan, "p/user.mojo")


def test_lifted_code_keeps_no_ambiguous_name(tmp_path):
    half = (
        "from a import *\nfrom b import *\n"
        + HALF
        + "\n    def x(self) -> Int:\n        return X\n"
    )
    main = "from half import Half\n\n\ndef main():\n    print(Half.pack(1.5).x())\n"
    plan = plan_of(write(tmp_path, BESIDE | {"half.mojo": half, "main.mojo": main}))
    assert "`X` could be imported from more than one place" in plan.targets[0].reason


@pytest.mark.parametrize("name", ["BF16", "half_pack", "bitcast"])
def test_no_new_name_reaches_a_file_that_has_it_from_another_wildcard(name, tmp_path):
    user = "from half import Half\n\n\ndef f(x: Float32) -> UInt16:\n"
    user += "    var h: Half = Half.pack(x)\n    return h.raw\n"
    files = {"half.mojo": HALF, "user.mojo": user, "own.mojo": f"comptime {name} = 3\n"}
    files |= {"main.mojo": f"from own import *\nfrom user import *\n\ncomptime IT = {name}\n"}
    assert statuses(migrate(write(tmp_path, files), accept=BFLOAT16)) == {"Half": "migrated"}
    sources = {path: code for path, code in tree(tmp_path).items() if path.endswith(".mojo")}
    index = Index(Modules(sources, {}, ""))
    main = index.modules.all["main.mojo"]
    assert value(index.lookup(main, name, main.root)) == 3
