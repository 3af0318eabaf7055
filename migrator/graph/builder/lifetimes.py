"""Tell whether copying, moving or destroying a one-field struct does anything but move its field.

The compiler inserts those calls where it sees fit, so the prover can only do without them.
"""

from typing import TYPE_CHECKING

from migrator.graph.model import Binding
from migrator.graph.values import Value
from migrator.mojo.names.symbols import Symbol

if TYPE_CHECKING:
    from migrator.graph.builder.graphs import Graphs

_DESTRUCTORS = ("__del__", "__deinit__")
_COPIERS = ("__copyinit__", "__moveinit__")


def has_plain_lifetime(graphs: "Graphs", struct: Symbol) -> bool:
    for method in graphs.index.all_members(struct):
        if method.kind != "function" or not (method.name in _DESTRUCTORS or _copies(method)):
            continue
        graph = graphs.finished(method, Binding())
        if graph is None:
            continue  # It is being built, and its own effects will show there.
        if graph.memory is not graph.start:
            return False
        source = graph.inputs.get(method.inputs[0].name) if _copies(method) else None
        if source and not (isinstance(source, Value) and graph.results == (source.expr,)):
            return False
    return True


def _copies(method: Symbol) -> bool:
    if len(method.inputs) != 1:
        return False
    source = method.inputs[0]
    by_keyword = source.keyword_only and source.name in ("copy", "move", "take")
    return method.name in _COPIERS or (method.name == "__init__" and by_keyword)
