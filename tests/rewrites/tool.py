"""Migrate a batch of probes with the real command."""

import json
import math
import re
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from tests import support
from tests.rewrites.build import write_project
from tests.rewrites.probes import FLAG_SETS

TIMEOUT = 900
_BYTECODE = tempfile.TemporaryDirectory(prefix="migrate-dtypes-bytecode-")


@dataclass(frozen=True)
class Migration:
    """What the command did to one probe. With an `error`, it did not finish."""

    files: dict
    findings: list = field(default_factory=list)
    error: str | None = None
    ways: frozenset = frozenset()
    """It has `repaired` and `retyped` where the patch holds such changes."""
    asks_for_another_run: bool = False


class Tool:
    def __init__(self, tree):
        self.tree = Path(tree).resolve()

    def _run(self, folder, *arguments):
        # Python looks in the working directory first, so that must not be a tree of the tool.
        env = {"PYTHONPATH": str(self.tree), "PYTHONPYCACHEPREFIX": _BYTECODE.name}
        try:
            options = {"cwd": folder, "env": env, "text": True, "timeout": TIMEOUT}
            return support.command(*arguments, may_fail=True, **options)
        except subprocess.TimeoutExpired:
            return subprocess.CompletedProcess((), 2, "", f"no answer in {TIMEOUT} seconds")

    def flag_sets(self):
        """Return the values of `--accept` that this revision takes, with their weights."""
        with tempfile.TemporaryDirectory() as folder:
            done = self._run(folder, "--help")
        assert done.returncode == 0, done.stderr
        offered = set(re.findall(r"\w[\w-]*", re.sub(r"-\n\s+", "-", done.stdout))) | {""}
        return {
            accept: weight
            for accept, weight in FLAG_SETS.items()
            if offered.issuperset(accept.split(","))
        }

    def migrate(self, probes, version):
        """Return the migration of each probe by its package. Probes with the same flags go together."""
        migrations = {}
        for accept in {probe.accept for probe in probes}:
            migrations |= self._migrate(
                [probe for probe in probes if probe.accept == accept], version
            )
        return migrations

    def _migrate(self, probes, version):
        flags = ["--write", "--allow-dirty", "--no-cache", "--quiet", "--output-format", "json"]
        with tempfile.TemporaryDirectory(prefix="rewrites-") as folder:
            root = Path(folder)
            write_project(root, [probe.files for probe in probes], version)
            done = self._run(root, root, *flags, *probes[0].flags)
            files = {path: content.decode() for path, content in support.tree(root).items()}
        if done.returncode in (0, 1) and done.stdout.startswith("{"):
            report = json.loads(done.stdout)
            return {probe.package: _part_of(probe, files, report) for probe in probes}
        error = done.stderr.strip() or f"status {done.returncode}"
        if len(probes) == 1:
            return {probes[0].package: Migration(probes[0].files, error=error)}
        # A start costs little beside the proofs, so many small parts are cheaper than halves.
        size = math.isqrt(len(probes)) if len(probes) > 12 else 1
        migrations = {}
        for start in range(0, len(probes), size):
            migrations |= self._migrate(probes[start : start + size], version)
        if not any(migration.error for migration in migrations.values()):
            seeds = ", ".join(str(probe.seed) for probe in probes)
            error = f"only when the seeds {seeds} are in one project: {error}"
            migrations[probes[0].package] = Migration(probes[0].files, error=error)
        return migrations


def _part_of(probe, files, report):
    folder = f"{probe.package}/"
    targets = [target for target in report["targets"] if target["path"].startswith(folder)]
    groups = [
        group
        for group in report.get("storage", [])
        if group["declarations"][0]["path"].startswith(folder)
    ]
    ways = {"repaired" for target in targets for c in target["conversions"] if c.get("repairs")}
    ways |= {"retyped" for group in groups if group["status"] == "migrated"}
    return Migration(
        {path: text for path, text in files.items() if path.startswith(folder)},
        [finding for finding in report["findings"] if (finding["path"] or "").startswith(folder)],
        ways=frozenset(ways),
        asks_for_another_run=any("run again" in json.dumps(target) for target in targets),
    )
