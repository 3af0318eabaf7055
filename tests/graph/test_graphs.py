"""The builder, by its printed graphs. printed.txt has each function `f`, and then its graph."""

from pathlib import Path

import pytest

from migrator.graph import nodes
from migrator.graph.builder.graphs import graph_of
from migrator.graph.compare import Part, swapped
from migrator.graph.model import Binding
from migrator.graph.printer import faults, main, printed
from migrator.mojo.names.modules import Modules
from migrator.mojo.syntax.nodes import MAX_DEPTH, walk
from migrator.mojo.types.infer import Index
from tests import support

CASES = {
    case.partition("\n")[0]: case.partition("\n")[2].split("---\n")
    for case in Path(__file__).with_name("printed.txt").read_text().split("=== ")[1:]
}


def graph(code):
    index = Index(Modules({"a.mojo": code.encode()}, {}, ""))
    return graph_of(index, index.top(index.modules.all["a.mojo"])["f"][0])


@pytest.mark.parametrize("name", CASES)
def test_a_function_has_its_graph(name):
    code, expected = CASES[name]
    assert printed(graph(code)).strip() == expected.strip()


@pytest.mark.parametrize(
    "body",
    [
        "var y = x\n    y = y * 2\n    return y if y > n else n",
        "var y = x\n    y *= 2\n    if n < y:\n        return y\n    return n",
        "if not (x * 2 > n):\n        return n\n    else:\n        return x * 2",
    ],
)
def test_spellings_of_one_function_have_one_graph(body):
    expected = (
        "%1 = mul x, 2 : int64\n%2 = lt n, %1 : bool\n%3 = select %2, %1, n : int64\nreturn %3\n"
    )
    assert printed(graph(f"def f(x: Int, n: Int) -> Int:\n    {body}\n")) == expected


@pytest.mark.parametrize("hopes", [False, True])
def test_every_function_of_the_tests_has_a_sound_graph(hopes):
    paths = [*(support.ROOT / "tests").rglob("*.mojo"), *support.FIXTURES.rglob("*.mojo")]
    index = Index(
        Modules({str(p.relative_to(support.ROOT)): p.read_bytes() for p in paths}, {}, "")
    )
    built = 0
    for module in (module for module in index.modules.all.values() if not module.problem):
        for node in (node for node in walk(module.root) if node.type == "function_definition"):
            function = index.declared(module, node)
            assert faults(graph_of(index, function, Binding(hopes=hopes))) == [], function.name
            built += 1
    assert built > 150


def test_the_checker_finds_what_is_malformed():
    made = graph(CASES["a loop"][0])
    variable = made.results[0].args[1]
    made.results = (nodes.make("add", "int64", variable, nodes.TRUE),)
    assert [fault.rpartition(": ")[2] for fault in faults(made)] == [
        "its operands differ in type",
        "a variable of a loop is used outside it",
    ]


def test_a_long_chain_of_calls_and_of_branches_is_built():
    calls = "".join(f"def g{n}(x: Int) -> Int:\n    return g{n + 1}(x) + 1\n" for n in range(300))
    arms = "".join(f"    elif x == {n}:\n        return {n}\n" for n in range(1, 1500))
    code = f"{calls}def g300(x: Int) -> Int:\n    return x\n"
    made = graph(
        f"{code}def f(x: Int) -> Int:\n    if x == 0:\n        return g0(x)\n{arms}    return 0\n"
    )
    assert made.memory is made.start
    assert sum(node.op == "select" for node in made.nodes) == 1500


OLD = """def f(codes: UnsafePointer[Int], out: UnsafePointer[Int]):
    print("start")
    out[0] = codes[0] + codes[0]
    print("end")
"""


@pytest.mark.parametrize(
    ("old", "new", "is_right"),
    [
        ("codes[0] + codes[0]", "codes[0] << 1", True),
        ("codes[0] + codes[0]", "codes[1] << 1", False),
        ("out[0] = codes[0] + codes[0]", "out[1] = codes[0] << 1", False),
        ('codes[0] + codes[0]\n    print("end")', "codes[0] << 1", False),
        ('print("start")\n    out[0] = codes[0] + codes[0]', 'var early = codes[0]\n    print("start")\n    out[0] = early << 1', False),
    ],
)  # fmt: skip
def test_a_rewrite_may_change_the_proven_part_alone(old, new, is_right):
    before = graph(OLD)
    result = next(node for node in before.nodes if node.op == "add")
    part = Part(result.args[0], result)
    found = swapped(before, graph(OLD.replace(old, new)), [part])
    assert (found is not None) == is_right
    assert not is_right or [swap.result.op for swap in found[part]] == ["lshift"]


@pytest.mark.parametrize(
    "uses", ["print(code)\n    print(SECOND)", "print(SECOND)\n    print(code)"]
)
def test_a_part_that_takes_anothers_result_takes_all_of_it(uses):
    code = f"def f(x: Int):\n    var code = FIRST\n    {uses}\n"
    before = graph(code.replace("FIRST", "x * 3").replace("SECOND", "code + code"))
    after = graph(code.replace("FIRST", "(x << 2) - x").replace("SECOND", "code << 1"))
    results = (next(node for node in before.nodes if node.op == op) for op in ("mul", "add"))
    first, second = (Part(result.args[0], result) for result in results)
    found = swapped(before, after, [first, second])
    assert {part.result.op for part in found[first]} == {"sub"}
    assert [part.source.op for part in found[second]] == ["sub"]


def test_the_printer_takes_any_path_and_follows_imports_beside_it(tmp_path, capsys):
    (tmp_path / "other.mojo").write_text("def twice(x: Int) -> Int:\n    return x + x\n")
    code = "from other import twice\n\ndef f(x: Int) -> Int:\n    return twice(x)\n"
    (tmp_path / "main.mojo").write_text(code)
    main(str(tmp_path / "main.mojo"), "f")
    assert "%1 = call (twice) x : int64" in capsys.readouterr().out


@pytest.mark.parametrize(
    "start",
    [
        "var t: List[Float32] = [1e300, 0.1]",
        "var t: Tuple[Float32, Float32] = (0.1, 0.2)",
        "var t = List[Float32]()\n    t = [0.1, 0.2]",
        "var t: List[Float32]\n    t = [0.1, 0.2]",
        "var t = (Float32(0), Float32(0))\n    t = (0.1, 0.2)",
    ],
)
def test_a_literal_in_a_typed_table_does_not_become_a_float64(start):
    code = f"def f() -> Float32:\n    {start}\n    var item = t[1]\n    return Float32(item * 3)\n"
    index = Index(Modules({"a.mojo": code.encode()}, {}, ""))
    graph = graph_of(index, index.top(index.modules.all["a.mojo"])["f"][0])
    assert "float64" not in {node.dtype for node in graph.nodes if node.op == "mul"}


def test_a_walrus_gives_the_type_of_its_variable():
    code = "def f(x: Int) -> Int:\n    var y: UInt8 = 0\n    return x + Int((y := 200) + 200)\n"
    index = Index(Modules({"a.mojo": code.encode()}, {}, ""))
    graph = graph_of(index, index.top(index.modules.all["a.mojo"])["f"][0])
    assert "add 200, 200 : uint8" in printed(graph)


def test_a_method_that_a_migration_removes_still_counts_as_impure():
    noisy = b"struct Noisy:\n    def __add__(self, other: Int):\n        print(other)\n"
    before = Index(Modules({"a.mojo": b"def f(x: Unseen):\n    x + 1\n", "b.mojo": noisy}, {}, ""))

    def shown(index):
        return printed(graph_of(index, index.top(index.modules.all["a.mojo"])["f"][0]))

    old = shown(before)
    assert "opaque" in old and shown(Index(before.modules.changed({"b.mojo": None}))) == old


def test_a_function_that_is_nested_too_deeply_has_an_unknown_result():
    deep = "(" * (MAX_DEPTH + 20) + "x" + ")" * (MAX_DEPTH + 20)
    made = graph(f"def f(x: Int) -> Int:\n    return {deep}\n")
    assert [result.op for result in made.results] == ["result"]
    assert "code that is nested too deeply" in printed(made)
