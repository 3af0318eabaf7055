"""Make failing probes small, by undoing their decisions for as long as they fail in the same way."""

import re
from collections import defaultdict
from pathlib import Path

from tests import support
from tests.rewrites import trial
from tests.rewrites.build import driver, write_project
from tests.rewrites.probes import compose

BATCH = 200
DEPTHS = [1, 2, 3, 9]
"""Decisions are undone in groups that share this many parts of their names, the large groups first."""


class Shrinker:
    """It shrinks many failures side by side, so that their candidates share compiles."""

    def __init__(self, tool, version, flag_sets):
        self.tool = tool
        self.version = version
        self.flag_sets = flag_sets

    def shrink(self, failures):
        """Take pairs of a kind of failure and an outcome, and return them with smaller outcomes."""
        without_compiler = [
            kind in trial.migrate(self.tool, [outcome.probe], self.version)[0].kinds
            for kind, outcome in failures
        ]
        searches = [search(outcome) for _, outcome in failures]
        smallest = [outcome for _, outcome in failures]
        answers = dict.fromkeys(range(len(searches)))
        while answers:
            wanted = []
            for index, answer in answers.items():
                try:
                    wanted += [(index, kept) for kept in searches[index].send(answer)]
                except StopIteration as end:
                    smallest[index] = end.value
            answers = defaultdict(list)
            for start in range(0, len(wanted), BATCH):
                batch = wanted[start : start + BATCH]
                outcomes = self._try(batch, failures, without_compiler)
                for (index, _), outcome in zip(batch, outcomes, strict=True):
                    answers[index].append(outcome if failures[index][0] in outcome.kinds else None)
        kinds = [kind for kind, _ in failures]
        return list(zip(kinds, self._alone(kinds, smallest), strict=True))

    def _alone(self, kinds, outcomes):
        """Migrate each probe in a project of its own, since neighbours change the helpers' names.

        An outcome stays as it is if its failure needs those neighbours.
        """
        alone = []
        for number, outcome in enumerate(outcomes):
            seed, kept = outcome.probe.seed, outcome.probe.decisions
            probe = compose(seed, f"probe{number}", self.version, self.flag_sets, kept)
            alone += trial.migrate(self.tool, [probe], self.version)
        trial.compile_and_compare(alone, self.version)
        return [
            single if kind in single.kinds else outcome
            for kind, single, outcome in zip(kinds, alone, outcomes, strict=True)
        ]

    def _try(self, batch, failures, without_compiler):
        probes = []
        for index, kept in batch:
            seed = failures[index][1].probe.seed
            package = f"p{seed}_{len(probes)}"
            probes.append(compose(seed, package, self.version, self.flag_sets, kept))
        outcomes = trial.migrate(self.tool, probes, self.version)
        pairs = zip(batch, outcomes, strict=True)
        to_compile = [outcome for (index, _), outcome in pairs if not without_compiler[index]]
        trial.compile_and_compare(to_compile, self.version)
        return outcomes


def search(outcome):
    """Yield lists of the decisions to keep, and get for each the outcome if it still fails, or None."""
    needed = set()
    for depth in DEPTHS:
        groups = defaultdict(set)
        for name in sorted(outcome.probe.decisions):
            groups[tuple(name.split("/")[:depth])].add(name)
        untried = [frozenset(group) for group in groups.values() if frozenset(group) not in needed]
        while untried:
            decisions = outcome.probe.decisions
            results = yield [decisions - group for group in untried]
            verdicts = dict(zip(untried, results, strict=True))
            needed |= {group for group, result in verdicts.items() if result is None}
            spare = [group for group, result in verdicts.items() if result is not None]
            if not spare:
                break
            # Groups that can go alone may not be able to go together, so fewer are tried too.
            outcome, gone = verdicts[spare[0]], 1
            counts = sorted({len(spare) // 2, len(spare) - 1, len(spare)} - {0, 1})
            if counts:
                results = yield [decisions.difference(*spare[:count]) for count in counts]
                for count, result in zip(counts, results, strict=True):
                    if result is not None:
                        outcome, gone = result, count
            untried = [group for group in spare[gone:] if group & outcome.probe.decisions]
    return outcome


def save(kind, outcome, version, folder):
    """Leave a failure in a new folder under `folder`, as two projects and a note. Return that folder."""
    probe = outcome.probe
    words = "-".join(re.findall(r"[A-Za-z]+", kind.replace("the new program ", "")))[:60]
    root = Path(folder) / f"{words}-{probe.kind}-{probe.seed}-mojo{version}"
    for name, files in (("before", probe.files), ("after", outcome.new_files)):
        write_project(root / name, [files], version)
    support.write(root, {"main.mojo": driver([probe])}, version)
    (root / "pixi.toml").unlink()
    (root / "flags").write_text(" ".join(probe.flags) + "\n")
    details = [failure.detail for failure in outcome.failures if failure.kind == kind]
    lines = [
        kind,
        *details,
        "",
        f"Mojo {version}, seed {probe.seed}, {probe.kind}, {probe.form.dtype}",
        f"Migrated with: migrate-dtypes before --write --allow-dirty {' '.join(probe.flags)}",
        "To compile a side: mojo build -I after main.mojo",
        f"Decisions: {', '.join(sorted(probe.decisions))}",
    ]
    (root / "failure.txt").write_text("\n".join(lines) + "\n")
    return root
