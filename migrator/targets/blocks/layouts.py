"""Find which element a function puts in, or takes from, each half of a byte.

    for j in range(8):
        data.append(codes[2 * j] | codes[2 * j + 1] << 4)

    turn 0:  data[0] has codes[0] low and codes[1] high
    turn 1:  data[1] has codes[2] low and codes[3] high

Its indices are computed for the first two turns of each loop. Data is known only by where it lies.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from migrator.graph import memory
from migrator.graph.builder.graphs import graph_of
from migrator.graph.model import Binding, Site
from migrator.graph.nodes import Node
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.types.infer import Index
from migrator.prover.ir import Place
from migrator.targets.blocks.scopes import MOST_CALLS, Container, Scope, TooManyCalls
from migrator.targets.blocks.turns import Datum, Halves, Item, Packed, Turn

MOST_STORES = 20_000


class Layout(NamedTuple):
    function: Symbol
    at: Place
    holder: str
    """What the bytes are in: a variable's name, or the last name of a field."""
    first: str
    """The half that the earlier of a byte's two elements takes."""
    is_split: bool
    """Whether the other is not the next element."""

    def __str__(self) -> str:
        first, other = ("low", "high") if self.first == "low" else ("high", "low")
        if self.is_split:
            return f"a block's first half in the {first} nibbles and its second in the {other}"
        return f"even elements in the {first} nibble and odd ones in the {other}"


def layouts(index: Index, function: Symbol) -> tuple[Layout | None, Layout | None]:
    """Return how a function packs and how it reads, where that is one way throughout."""
    graph = graph_of(index, function, Binding(defaults=True, hopes=True))
    run, scope = _Run(), Scope(graph)
    counts = [
        n for n in graph.sites if n.op == "argument" and n.value.name in _counts(index, function)
    ]
    # A function of one position, with no loop, is the body of its callers' loops.
    is_body = len(counts) == 1 and not graph.nexts
    try:
        for number in range(2 if is_body else 1):
            turn = Turn(scope, {counts[0]: number} if is_body else {}, run.products)
            run.effects(turn, graph.effects, 0)
            results = [turn.datum(result) for result in graph.results]
            run.keep(None, number, results[0] if len(results) == 1 else results, graph.place)
    except (TooManyCalls, RecursionError):
        index.limits[function] = f"its indices pass through more than {MOST_CALLS} calls or steps"
        return None, None
    reads = _layout(function, run.reads) or _layout(function, run.products)
    return _layout(function, run.packs), reads


def _counts(index: Index, function: Symbol) -> list[str]:
    types = ((f.name, index.annotated(function.module, f.annotation)) for f in function.inputs)
    return [name for name, found in types if found.name == "Int"]


def _layout(function: Symbol, halves: Halves) -> Layout | None:
    found: dict[tuple[Container | None, str, bool], Place] = {}
    for (container, _), own in halves.items():
        if len(own) == 2 and (gap := own["high"][0] - own["low"][0]):
            found.setdefault(
                (container, "low" if gap > 0 else "high", abs(gap) > 1), own["high"][1]
            )
    if len(found) != 1:
        return None
    (((container, first, is_split), at),) = found.items()
    holder = container.name.rpartition(".")[2] if container else ""
    return Layout(function, at, holder, first, is_split)


class _Run:
    def __init__(self) -> None:
        self.packs: Halves = defaultdict(dict)
        self.reads: Halves = defaultdict(dict)
        self.products: Halves = defaultdict(dict)
        """The halves that are multiplied by the elements of another container."""
        self.lengths = Counter[Container]()
        self.stores = 0

    def effects(self, turn: Turn, effects: Sequence[tuple[Node, Site]], depth: int) -> None:
        """Run some effects in order. `depth` counts the loops that have been entered."""
        for loop, group in groupby(effects, lambda pair: pair[1].loops[depth : depth + 1]):
            listed = list(group)
            if loop:
                for inner in turn.turns_of(loop[0]):
                    self.effects(inner, listed, depth + 1)
                continue
            for effect, site in listed:
                if effect.op in ("store", "invoke", "opaque") and turn.takes(site.when):
                    self._effect(turn, effect)

    def _effect(self, turn: Turn, effect: Node) -> None:
        self.stores += 1
        if self.stores > MOST_STORES:
            raise TooManyCalls
        if effect.op != "store":
            for inner in turn.writers(effect):
                self.effects(inner, inner.scope.graph.effects, 0)
            return
        container = turn.scope.stored_in(effect)
        indices = [turn.datum(n) for n in effect.args[2:-1] if n.op != "name"]
        value = turn.datum(effect.args[-1])
        if effect.value == memory.END:
            indices = [self.lengths[container]]
            self.lengths[container] += 1
        if effect.value != memory.CELL and (indices or isinstance(value, Packed)):
            self.keep(container, indices[-1] if indices else 0, value, effect.place)

    def keep(self, container: Container | None, at: Datum, value: Datum, place: Place) -> None:
        """Note a value that is stored at an index, or with no container is the result for one."""
        if not isinstance(at, int):
            return
        if isinstance(value, Packed):
            for half, item in value._asdict().items():
                if item and item.container != container:
                    self.packs[container, at][half] = (item.at, place)
        elif isinstance(value, Item) and value.container != container:
            if value.half:
                self.reads[value.container, value.at].setdefault(value.half, (at, place))
            if container and value.half != "high":
                self.packs[container, at].setdefault("low", (value.at, place))
        elif isinstance(value, dict | list):
            lanes = value.items() if isinstance(value, dict) else enumerate(value)
            for offset, lane in lanes:
                self.keep(container, at + offset, lane, place)
