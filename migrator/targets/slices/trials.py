"""List the cuts of a function that are worth trying against the formats."""

from collections.abc import Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple

from migrator.graph import nodes
from migrator.graph.model import Graph, Site
from migrator.graph.nodes import Node
from migrator.graph.values import Kind
from migrator.prover import ir
from migrator.targets.ingredients import has_view
from migrator.targets.slices import sites
from migrator.targets.slices.cuts import Cut, Cuts
from migrator.targets.slices.sources import PUNNED, Source, floats_behind, sources_in
from migrator.targets.whole.uses import conjuncts, tests_for

_GUARD_COST = 0.05
"""One branch of a conversion can agree with a format on as many codes as a faulty whole does."""


class Trial(NamedTuple):
    """A cut, at one place in the text."""

    source: Source
    result: Node
    cut: Cut
    site: Site
    guards: tuple[Node, ...]
    """The tests on the way there that depend on the source alone."""
    steps: frozenset[int]
    """The sites of its steps, less the mere casts."""
    unfollowed: tuple[Node, ...] = ()
    """The tests that decide on the same values as the source does, but not through it."""

    def rank(self, share: float = 1, *, is_divided: bool = False) -> tuple[float, ...]:
        """Of two that overlap, the one with the higher rank is the conversion."""
        share = round(share - _GUARD_COST * len(self.guards + self.unfollowed), 2)
        return share, -len(self.cut.extras) - is_divided, self.cut.inside.bit_count()


class Trials:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.punned = _stored_as_floats(graph)
        self.cuts = Cuts(graph)
        self._casts = sum(self.cuts.bit[node] for node in self.cuts.inputs if only_casts(node))

    def __iter__(self) -> Iterator[Trial]:
        for source in sources_in(self.cuts):
            following = self.cuts.following(tuple(source.given))
            for result, cut in following.items():
                if not self._is_worth_trying(source, result, cut):
                    continue
                inner = self.cuts.members(cut.inside & ~self._casts)
                for site in sites.computing(self.graph, result):
                    places = (sites.latest(self.graph, node, site) for node in inner)
                    steps = frozenset(place.order for place in places if place)
                    guards, unfollowed = self._tests(source, following, result, site)
                    yield Trial(source, result, cut, site, guards, steps, unfollowed)

    def _tests(
        self, source: Source, following: dict[Node, Cut], result: Node, site: Site
    ) -> tuple[tuple[Node, ...], tuple[Node, ...]]:
        """Return the tests that confine a source: those that can be run, and the others."""
        cuts, guards, unfollowed = self.cuts, list[Node](), list[Node]()
        leaves = reduce(or_, (cuts.leaves[node] for node in source.given))
        # Which values a loop happens to count through says nothing about a conversion.
        is_counted = all(leaf.op == "carried" for leaf in cuts.members(leaves))

        def is_guard(test: Node) -> bool:
            return _plain(test) in following and not following[_plain(test)].extras

        for whole in tests_for(self.graph, result, site.when):
            for test in [whole] if is_guard(whole) else conjuncts(whole):
                if cuts.below.get(_plain(test), 0) & cuts.bit[result]:
                    continue  # What tests the result comes after the conversion.
                if is_guard(test):
                    guards.append(test)
                elif cuts.leaves.get(_plain(test)) == leaves and not is_counted:
                    unfollowed.append(test)
        return tuple(dict.fromkeys(guards)), tuple(unfollowed)

    def _is_worth_trying(self, source: Source, result: Node, cut: Cut) -> bool:
        if result.dtype in nodes.NO_NUMBERS or not has_view(source.takes, result.dtype):
            return False
        if source.takes not in ir.FLOATS and any(n.dtype not in ir.FLOATS for n in cut.extras):
            return False  # Only an encoder takes noise.
        if not all(node in self.graph.sites for node in (*source.given, *cut.extras)):
            return False  # It lies within one operation of the text.
        is_whole = all(self.cuts.below[result] & self.cuts.bit[node] for node in source.given)
        return is_whole and (bool(source.guess) or self.cuts.has_ingredient(cut.inside))


def _plain(test: Node) -> Node:
    return test.args[0] if test.op == "not" else test


def _stored_as_floats(graph: Graph) -> dict[Node, str]:
    """Give a site to the float that an integer becomes when it is stored through a cast pointer."""
    found = {}
    for store in (node for node in graph.nodes if node.op == "store"):
        value, dtype = store.args[-1], floats_behind(store.args[1])
        if dtype and ir.is_integer(value.dtype) and ir.width(dtype) == ir.width(value.dtype):
            made = nodes.make("bitcast", dtype, value, place=store.place)
            for site in sites.computing(graph, value):
                graph.sites.setdefault(made, []).append(site._replace(kind=Kind(dtype)))
            found[made] = PUNNED
    return found


def only_casts(node: Node) -> bool:
    """Return whether a node changes just the width of a value."""
    return node.op == "cast" and ir.is_integer(node.args[0].dtype) == ir.is_integer(node.dtype)
