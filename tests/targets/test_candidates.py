"""However a type is spelled, the search without parsing finds what the full search finds."""

import pytest

from migrator.plan.planner import make_plan
from migrator.project.tree import Project
from tests import support

KINDS = """comptime Code = UInt16
comptime Real = Float32
comptime CODE = DType.uint16
comptime REAL = DType.float32

struct Layout:
    comptime Code = UInt16
    comptime Real = Float32
"""
STRUCT = """
@fieldwise_init
struct Half(ImplicitlyCopyable, Movable):
    {members}
    var raw: {code}

    @staticmethod
    def pack(x: {real}) -> Self:
        return Self((bitcast[DType.uint32](x) >> 16).cast[DType.uint16]())

    def unpack(self) -> {real}:
        return bitcast[DType.float32](self.raw.cast[DType.uint32]() << 16)
"""
FUNCTION = """
def widen(raw: {code}) -> {real}:
    return bitcast[DType.float32](raw.cast[DType.uint32]() << 16)
"""
SPELLINGS = [
    ("from kinds import Code as C, Real as R", "C", "R"),
    ("from kinds import (\n    Code as C,  # bits\n    Real as R,\n)", "C", "R"),
    ("from kinds import CODE as C, REAL as R", "Scalar[C]", "SIMD[R, 1]"),
    ("from kinds import Code as D\ncomptime C = D", "C", "Float32"),
    ("from std.simd import UInt16 as C, Float32 as R", "C", "R"),
    ("from std.simd import Scalar as S", "S[DType.uint16]", "S[DType.float32]"),
    ("import kinds", "kinds.Code", "kinds.Real"),
    ("import kinds as k", "k.Layout.Code", "Scalar[k.REAL]"),
    ("import kinds\ncomptime C = kinds.Layout.Code\ncomptime R = Scalar[kinds.REAL]", "C", "R"),
    ("comptime C = B\ncomptime B = A\ncomptime A = UInt16", "C", "Float32"),
    ("comptime C = (\n    UInt16\n)\ncomptime R = SIMD[\n    DType.float32,\n    1,\n]", "C", "R"),
    ("comptime  C\t= \\\n    UInt16; comptime R=Float32;", "C", "R"),
    ("comptime C: ImplicitlyCopyable & Movable = UInt16", "UInt16", "Float32"),
    ("", "(UInt16)", "(Float32)"),
    ("", "Scalar [DType.uint16]", "SIMD[\n        DType.float32, 1\n    ]"),
    ("", "Self.Storage", "Self.Wide"),
]  # fmt: skip
MEMBERS = "comptime Storage = UInt16\n    comptime Wide = Float32"


def module(shape, top, code, real):
    if shape is FUNCTION and "Self" in code:
        method = FUNCTION.strip().replace("\n", "\n    ")
        shape = "\nstruct Codec:\n    {members}\n\n    @staticmethod\n    " + method + "\n"
    body = shape.format(members=MEMBERS * ("Self" in code), code=code, real=real)
    return f"from std.memory import bitcast\n{top}\n{body}"


def plans(root, files):
    support.write(root, files)
    return [make_plan(Project(root, {}), exhaustive=each) for each in (False, True)]


@pytest.mark.parametrize("shape", [STRUCT, FUNCTION], ids=["struct", "function"])
@pytest.mark.parametrize(("top", "code", "real"), SPELLINGS)
def test_a_target_is_found_however_its_types_are_spelled(top, code, real, shape, tmp_path):
    files = {"kinds.mojo": KINDS, "half.mojo": module(shape, top, code, real)}
    quick, full = plans(tmp_path, files)
    assert [each.dtype for each in quick.targets] == ["bfloat16"]
    assert (quick.targets, quick.changes) == (full.targets, full.changes)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("var raw: ", "var  raw : "),
        ("    ", "\t"),
        ("struct Half", "struct  Half"),
        ("    var raw: UInt16\n", "    var raw: \\\n        UInt16\n"),
        ("    def unpack(self) -> Float32:", "    def unpack(\nself,\n) -> Float32:"),
    ],
)
def test_a_struct_is_found_however_it_is_laid_out(old, new, tmp_path):
    text = module(STRUCT, "", "UInt16", "Float32")
    quick, full = plans(tmp_path, {"half.mojo": text.replace(old, new)})
    assert [each.name for each in quick.targets] == ["Half"]
    assert quick.changes == full.changes


@pytest.mark.compiler
@pytest.mark.long
def test_every_spelling_computes_the_same_after_its_migration(tmp_path):
    files, main = {"kinds.mojo": KINDS}, []
    for n, spelling in enumerate(SPELLINGS):
        files[f"s{n}.mojo"] = module(STRUCT, *spelling).replace("Half", f"Half{n}")
        files[f"f{n}.mojo"] = module(FUNCTION, *spelling)
        widen = f"f{n}.{'Codec.' * ('Self' in spelling[1])}widen"
        main += [f"import f{n}\nfrom s{n} import Half{n}\n"]
        main += [f"    print(Half{n}.pack(1.1).unpack(), {widen}(16269))\n"]
    files["main.mojo"] = "".join([*main[::2], "\ndef main():\n", *main[1::2]])
    before = support.run("1.2", support.write(tmp_path, files))
    plan = support.migrate(tmp_path)
    assert [each.reason for each in plan.targets if each.status == "blocked"] == []
    assert support.run("1.2", tmp_path) == before


@pytest.mark.parametrize("code", ["Scalar[Self.Storage]", "Scalar[Half.Storage]"])
def test_a_field_may_take_its_dtype_from_its_struct(code, tmp_path):
    text = STRUCT.format(members="comptime Storage = DType.uint16", code=code, real="Float32")
    quick, full = plans(tmp_path, {"half.mojo": f"from std.memory import bitcast\n{text}"})
    assert [(target.name, target.dtype) for target in quick.targets] == [("Half", "bfloat16")]
    assert quick.targets == full.targets


def test_an_exhaustive_run_names_the_same_unreadable_files(tmp_path):
    files = {"idle.mojo": "def broken(:\n", "long.mojo": "# A line of a long file.\n" * 10_000}
    files["telling.mojo"] = "def f(x: UInt32) -> Float32:\n    return bitcast[DType.float32](x\n"
    project = Project(support.write(tmp_path, files), {})
    usual, exhaustive = (make_plan(project, exhaustive=way).findings for way in (False, True))
    assert [finding.path for finding in usual] == ["telling.mojo"] and usual == exhaustive
