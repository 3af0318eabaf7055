"""Keep what the unchanged programs printed, for the next --verify of the same project."""

import hashlib
import json
import os
from contextlib import suppress
from functools import cached_property

from migrator.output.verify.builds import Build
from migrator.output.verify.compiler import Run
from migrator.output.verify.copies import Copy
from migrator.project.cache import Cache


class EarlierRuns:
    """It must be made before anything runs in the copy, since a program may write files."""

    def __init__(self, copy: Copy, cache: Cache | None) -> None:
        self._copy, self._cache = copy, cache
        self._files = _digest_of(copy) if cache else ""
        self._passed: dict[Build, Run] = {}

    def recalled(self, build: Build) -> Run | None:
        stored = self._cache.get(self._key(build)) if self._cache else None
        with suppress(ValueError, TypeError):
            return Run(0, *json.loads(stored or b""))
        return None

    def run(self, build: Build) -> Run:
        """Only a pass is kept, and none that imports from outside the project."""
        run = self._copy.run(build)
        if run.status == 0 and not any(os.path.isabs(flag.folder or "") for flag in build.flags):
            self._passed[build] = run
        return run

    def save(self) -> None:
        """If a program wrote a file, another may need that, so all have to run each time."""
        if self._cache and self._passed and _digest_of(self._copy) == self._files:
            for build, run in self._passed.items():
                self._cache.put(self._key(build), json.dumps([run.stdout, run.stderr]).encode())

    def _key(self, build: Build) -> bytes:
        return repr((self._files, self._toolchain, build)).encode()

    @cached_property
    def _toolchain(self) -> object:
        compiler = self._copy.compiler
        return compiler.path, compiler.banner, sorted(os.environ.items())


def _digest_of(copy: Copy) -> str:
    digest = hashlib.sha256()
    for path in sorted(copy.root.rglob("*")):
        digest.update(os.fsencode(path.relative_to(copy.root.parent)) + b"\0")
        if path.is_file():
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
