"""Print a graph for people, and check that it is well formed.

python -m migrator.graph.printer FILE [FUNCTION]
"""

import struct
import sys
from pathlib import Path

from migrator.graph import nodes
from migrator.graph.builder.graphs import graph_of
from migrator.graph.model import Callee, Graph
from migrator.graph.nodes import MEMORY, Node, Token, Unmodelled, loop_variables
from migrator.mojo.names.modules import Modules
from migrator.mojo.types.infer import Index
from migrator.prover.ir import FLOATS, width

_SAME_DTYPE = frozenset("add sub mul truediv floordiv mod and or xor lshift rshift min max".split())


def printed(graph: Graph) -> str:
    """Return one line for each node, after the lines of its arguments."""
    names: dict[Node, str] = {}
    lines: list[str] = []
    for node in graph.nodes:
        if not node.args and node.op in ("const", "name", "literal", "argument", "undefined"):
            names[node] = _leaf(node)
            continue
        names[node] = f"%{len(lines) + 1}"
        words = [node.op, _label(node), ", ".join(names[arg] for arg in node.args)]
        dtype = "" if node.dtype == MEMORY else f" : {node.dtype}"
        lines.append(f"{names[node]} = {' '.join(filter(None, words))}{dtype}")
    if graph.memory is not graph.start:
        lines.append(f"leave {names[graph.memory]}")
    if graph.results:
        lines.append(f"return {', '.join(names[result] for result in graph.results)}")
    return "".join(f"{line}\n" for line in lines)


def _leaf(node: Node) -> str:
    if node.op != "const":
        return "undefined" if node.op == "undefined" else _label(node).strip("()")
    if node.dtype in FLOATS:
        pattern = node.value.to_bytes(width(node.dtype) // 8)
        return f"{struct.unpack('>f' if node.dtype == 'float32' else '>d', pattern)[0]:#.6g}"
    if node.dtype == "bool":
        return str(bool(node.value))
    is_negative = node.dtype.startswith("int") and node.value >> width(node.dtype) - 1
    return str(node.value - (1 << width(node.dtype)) if is_negative else node.value)


def _label(node: Node) -> str:
    if isinstance(node.value, Callee):
        part = f" {node.value.part}" if node.value.part > 0 else ""
        return f"({node.value.function.qualified}{part})"
    if isinstance(node.value, Token | Unmodelled):
        return f"({node.value.name})"
    return str(node.value[1]) if node.op == "literal" else ""


def faults(graph: Graph) -> list[str]:
    """Return what is wrong with a graph. The tests ask this of every graph that they build."""
    found = [f"{node}: {fault}" for node in graph.nodes for fault in _faults_of(node)]
    if any(root.free for root in (graph.memory, graph.risks, *graph.results)):
        found.append("a variable of a loop is used outside it")
    if graph.memory.dtype != MEMORY:
        found.append("it leaves no memory")
    return found


def _faults_of(node: Node) -> list[str]:
    dtypes = [arg.dtype for arg in node.args]
    if node.op in nodes.EFFECTS and (node.dtype, dtypes[0]) != (MEMORY, MEMORY):
        return ["an effect must take memory and give memory"]
    if node.op == "load" and dtypes[0] != MEMORY:
        return ["it must read memory"]
    if node.op in ("select", "after") and dtypes[0] != "bool":
        return ["its test is no Bool"]
    if node.op == "select" and node.dtype != nodes.OBJECT and set(dtypes[1:]) != {node.dtype}:
        return ["its sides differ in type"]
    if node.op == "after" and any(old.op != "carried" for old, _ in loop_variables(node)):
        return ["it lists something other than a loop's variables"]
    if node.op in _SAME_DTYPE and set(dtypes) != {node.dtype}:
        return ["its operands differ in type"]
    return []


def main(path: str, *wanted: str) -> None:
    """Print the graphs of a file. What it imports is looked for in its own folder."""
    file = Path(path)
    sources = {other.name: other.read_bytes() for other in (file, *file.parent.glob("*.mojo"))}
    index = Index(Modules(sources, {}, ""))
    for function in index.declarations(index.modules.all[file.name]):
        if function.kind == "function" and (not wanted or function.name in wanted):
            print(f"{function.qualified}:\n{printed(graph_of(index, function))}")


if __name__ == "__main__":
    main(*sys.argv[1:])
