"""Compose and judge probes until enough of them have been rewritten, and count what happened."""

import itertools
import math
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tests.rewrites import trial
from tests.rewrites.probes import compose

BATCH = 200


def _judge(tool, version, flag_sets, seeds):
    probes = [compose(seed, f"p{seed}", version, flag_sets) for seed in seeds]
    outcomes = trial.migrate(tool, probes, version)
    trial.compile_and_compare(outcomes, version)
    return outcomes


class Campaign:
    def __init__(self, tool, version, flag_sets, seed):
        self.tool = tool
        self.version = version
        self.flag_sets = flag_sets
        self.seeds = itertools.count(seed * 1_000_000)
        self.composed = Counter()
        self.rewritten = Counter()
        """Both counters have a probe's kind and its value of `--accept` as their keys."""
        self.ways = Counter()
        self.failing = defaultdict(list)
        """Each kind of failure has the outcomes that show it."""

    def run(self, wanted, jobs=1):
        """Yield after each round of batches. It gives up on a round in which nothing is rewritten."""
        size = min(BATCH, 2 * wanted + 10)
        judge = partial(_judge, self.tool, self.version, self.flag_sets)
        with ProcessPoolExecutor(jobs) as pool:
            while (missing := wanted - self.rewritten.total()) > 0:
                count = min(jobs, math.ceil(2 * missing / size))
                batches = [list(itertools.islice(self.seeds, size)) for _ in range(count)]
                judged = pool.map(judge, batches) if count > 1 else map(judge, batches)
                outcomes = list(itertools.chain.from_iterable(judged))
                for outcome in outcomes:
                    self._count(outcome)
                yield
                if not any(outcome.is_rewritten for outcome in outcomes):
                    return

    def _count(self, outcome):
        key = outcome.probe.kind, outcome.probe.accept
        self.composed[key] += 1
        self.rewritten[key] += outcome.is_rewritten
        self.ways.update(outcome.ways)
        for kind in outcome.kinds:
            self.failing[kind].append(outcome)

    def examples(self, count):
        """Return the shortest few probes for each kind of failure and each kind of target."""
        examples, taken = [], Counter()
        for kind, outcomes in sorted(self.failing.items()):
            for outcome in sorted(outcomes, key=lambda outcome: len(outcome.probe.decisions)):
                taken[kind, outcome.probe.kind] += 1
                if taken[kind, outcome.probe.kind] <= count:
                    examples.append((kind, outcome))
        return examples

    def summary(self):
        lines = [
            f"Mojo {self.version}: {self.composed.total():,} probes composed, "
            f"{self.rewritten.total():,} rewritten and compared; {self.ways['repaired']:,} "
            f"repaired, {self.ways['retyped']:,} retyped"
        ]
        for part, label in enumerate(("{}", "--accept {}")):
            for name in sorted({key[part] for key in self.composed}):
                keys = [key for key in self.composed if key[part] == name]
                rewritten = sum(self.rewritten[key] for key in keys)
                composed = sum(self.composed[key] for key in keys)
                shown = label.format(name) if name else "default flags"
                lines.append(f"  {rewritten:6,} of {composed:6,} rewritten: {shown}")
        broken = len(self.failing.get(trial.BROKEN_PROBE, []))
        lines.append(f"  {broken:6,} originals do not compile or run")
        for kind, outcomes in sorted(self.failing.items()):
            targets = Counter(outcome.probe.kind for outcome in outcomes)
            parts = ", ".join(f"{count} {target}" for target, count in sorted(targets.items()))
            lines.append(f"  {len(outcomes):6,} fail: {kind} ({parts})")
        return "\n".join(lines)
