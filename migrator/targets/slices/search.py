"""Find the conversions inside a function: the best of any trials that overlap."""

from collections.abc import Container

from migrator.catalog.machines import Machine
from migrator.graph.builder.graphs import graphs_of
from migrator.graph.model import Binding
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.types.infer import Index
from migrator.targets.model import Codec
from migrator.targets.slices.judge import Judge, Slice
from migrator.targets.slices.trials import Trial, Trials
from migrator.targets.whole.uses import LOOKING

MOST_STEPS = 200_000
"""In all the cuts that are tried in one function. One that needs more gets a `search-limit`."""


def slices_in(
    index: Index,
    function: Symbol,
    machine: Machine,
    known: Container[Symbol],
    *,
    binding: Binding = LOOKING,
) -> list[Codec]:
    """Return the conversions inside a function. `known` has the functions that are codecs."""
    graph = graphs_of(index).graph(function, binding)
    trials = Trials(graph)
    judge = Judge(index, trials, machine, known)
    found: list[Slice] = []
    chosen: list[Slice] = []
    work = 0
    for trial in sorted(trials, key=Trial.rank, reverse=True):
        # What is settled with a higher rank than this trial can reach needs no rival.
        chosen += _settled(found, chosen, trial.rank())
        if any(not trial.steps.isdisjoint(other.steps) for other in chosen):
            continue
        work += trial.cut.inside.bit_count()
        if work > MOST_STEPS:
            index.limits[function] = f"its cuts have more than {MOST_STEPS:,} steps in all"
            break
        found += filter(None, [judge.judged(trial)])
    chosen += _settled(found, chosen, ())
    if not chosen or binding.left_out:
        graphs_of(index).forget(function, binding)
    return sorted((winner.codec for winner in chosen), key=lambda codec: codec.region.lines)


def _settled(found: list[Slice], chosen: list[Slice], bar: tuple[float, ...]) -> list[Slice]:
    """Take the slices of at least some rank from `found`. Return those that nothing beats."""
    winners: list[Slice] = []
    found.sort(key=lambda candidate: candidate.rank, reverse=True)
    while found and found[0].rank >= bar:
        best = found.pop(0)
        if all(best.steps.isdisjoint(other.steps) for other in (*chosen, *winners)):
            winners.append(best)
    return winners
