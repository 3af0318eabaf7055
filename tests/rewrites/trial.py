"""Migrate a batch of probes, build both versions, and say what went wrong with each probe."""

import re
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

from tests.rewrites.build import Build
from tests.rewrites.comments import missing_comments
from tests.rewrites.compare import Failure, differences
from tests.rewrites.constants import flipped, lost_branches
from tests.rewrites.probes import Probe
from tests.rewrites.rows import rows_for

BROKEN_PROBE = "the generator's own program is broken"


@dataclass
class Outcome:
    probe: Probe
    new_files: dict
    failures: list = field(default_factory=list)
    ways: frozenset = frozenset()

    @property
    def is_rewritten(self):
        return self.new_files != self.probe.files

    @property
    def kinds(self):
        return {failure.kind for failure in self.failures}


def migrate(tool, probes, version):
    """Return an outcome for each probe, with the failures that show without a compiler."""
    migrations = tool.migrate(probes, version)
    outcomes = [outcome_of(probe, migrations[probe.package]) for probe in probes]
    finished = [
        outcome
        for outcome in outcomes
        if outcome.is_rewritten and not migrations[outcome.probe.package].asks_for_another_run
    ]
    again = tool.migrate([replace(o.probe, files=o.new_files) for o in finished], version)
    for outcome in finished:
        second = again[outcome.probe.package]
        if second.error or second.files != outcome.new_files:
            outcome.failures.append(Failure("a second run goes on", second.error or "it edits"))
    return outcomes


def outcome_of(probe, migration):
    outcome = Outcome(probe, migration.files, ways=migration.ways)
    if migration.error:
        kind = f"the tool fails: {_gist(migration.error.splitlines()[-1])}"
        outcome.failures.append(Failure(kind, migration.error))
    for finding in migration.findings:
        if finding["rule"] == "analysis-failed":
            outcome.failures.append(Failure("the tool reports analysis-failed", finding["message"]))
        elif "please report this" in finding["message"]:
            outcome.failures.append(
                Failure("the tool reports a fault of its own", finding["message"])
            )
    for comment in missing_comments(probe.files, migration.files, migration.findings):
        kind = "a remark is lost" if comment.is_remark else "an explanation goes unreported"
        outcome.failures.append(Failure(kind, f"{comment.path}:{comment.line}: # {comment.text}"))
    outcome.failures += lost_branches(probe, migration.files)
    return outcome


def compile_and_compare(outcomes, version):
    """Build and run both versions of the rewritten probes, and add the failures to their outcomes."""
    entries = []
    for outcome in outcomes:
        if not outcome.is_rewritten:
            continue
        entries.append((outcome, outcome.probe, outcome.new_files))
        # What an accepted cause covers is known only for the constants' own values.
        is_tested = outcome.probe.constants and not lost_branches(outcome.probe, outcome.new_files)
        if is_tested and not outcome.probe.accepted:
            entries.append((outcome, *flipped(outcome.probe, outcome.new_files)))
    probes = [probe for _, probe, _ in entries]
    with tempfile.TemporaryDirectory(prefix="rewrites-") as folder:
        old_files = {probe.package: probe.files for probe in probes}
        old = Build(Path(folder) / "old", probes, old_files, version)
        broken = old.errors | old.crashes
        working = [probe for probe in probes if probe.package not in broken]
        new_files = {probe.package: files for _, probe, files in entries}
        new = Build(Path(folder) / "new", working, new_files, version)
        has_failed = set()
        for outcome, probe, _ in entries:
            if probe.package in broken:
                failures = [Failure(BROKEN_PROBE, broken[probe.package])]
            else:
                failures = _compare(probe, old, new)
            if probe is outcome.probe:
                outcome.failures += failures
                if failures:
                    has_failed.add(probe.package)
            elif failures and outcome.probe.package not in has_failed:
                kind = f"with its constants flipped, {failures[0].kind}"
                outcome.failures.append(Failure(kind, failures[0].detail))


def _compare(probe, old, new):
    if error := new.errors.get(probe.package):
        complaint = re.search(r"error: (.*)", error)
        gist = _gist(complaint[1]) if complaint else "the compiler crashes"
        return [Failure(f"the new program does not compile: {gist}", error)]
    if crash := new.crashes.get(probe.package):
        return [Failure("the new program crashes or hangs", crash)]
    return differences(probe, rows_for(probe), old.logs(probe), new.logs(probe))


def _gist(message):
    """Return the start of a message, without the names and numbers in it."""
    return re.sub(r"'[^']*'|\S*\d\S*", "_", message)[:70].strip()
