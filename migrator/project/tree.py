"""The project as the later stages see it: paths, bytes, settings and a Mojo version."""

import hashlib
import os
import re
import stat
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

from migrator.catalog.machines import DEFAULT_ARCH, Machine, archs, family_of, is_gpu
from migrator.catalog.versions import Mojo, between_releases, release
from migrator.errors import MigrationError
from migrator.mojo.markers import is_generated
from migrator.mojo.syntax.limits import MAX_FILE_BYTES
from migrator.project.config import holds_config, load_config, unread_settings
from migrator.project.git import git_root, read_blobs
from migrator.project.listing import ignore_spec, list_files
from migrator.project.platforms import manifest_cpus
from migrator.project.toolchain.choose import Toolchain, find_toolchain
from migrator.project.toolchain.manifests import needs_mojo
from migrator.records import Finding

SUFFIXES = (".mojo", ".🔥")
# Outside a sparse checkout, only what can run Mojo files is worth reading.
_SETUP = re.compile(r"(?:\.(?:ya?ml|toml|txt|sh|py|mk|just)|(?:^|/)[^./]+)$")
_SMALL = 200_000


class Project:
    """Reads, and never writes. Paths are relative to `root`."""

    def __init__(
        self,
        path: Path,
        overrides: Mapping[str, object],
        *,
        tracked_only: bool = False,
        explains: bool = False,
    ) -> None:
        self.tracked_only = tracked_only
        self.explains = explains
        """Whether what earlier runs migrated is to be judged too."""
        if not os.path.exists(path):
            raise MigrationError(f"{path} does not exist")
        self.path = path.resolve()
        if not self.path.is_dir() and not self.path.name.endswith(SUFFIXES):
            raise MigrationError(f"{path} is neither a folder nor a Mojo file")
        self.folder = self.path if self.path.is_dir() else self.path.parent
        self.repository = git_root(self.folder)
        self.root = _project_root(self.folder, self.repository)
        self.overrides = overrides
        self.config = load_config(self.root, overrides)
        self.listing = list_files(self.root)
        self.paths = self._tracked_paths() if tracked_only else self.listing.paths
        self._absent = {
            path: entry
            for path, entry in self.listing.tracked.items()
            if entry.is_hidden and not os.path.lexists(f"{self.root}/{path}")
        }
        self._unread: list[str] = []
        self._scope = self.path.relative_to(self.root).as_posix()
        self.links: dict[str, str] = {}
        """Symbolic links that stay inside the project, and where they lead."""
        self.outside: set[str] = set()
        """Mojo files that are links to somewhere else: read, never written."""
        self.undecoded: list[str] = []
        """Files with a Mojo name and something other than text in them."""
        self.sources = self._read_sources()
        self.is_small = sum(map(len, self.sources.values())) < _SMALL
        """Whether syntax errors are reported even in files that cannot matter."""
        self.digests_read: dict[str, bytes] = {}
        """Of all that `read` has given."""

    def with_overrides(self, more: Mapping[str, object]) -> "Project":
        return Project(self.path, {**self.overrides, **more}, tracked_only=self.tracked_only)

    def _tracked_paths(self) -> list[str]:
        """With the files that an earlier run generated beside them, which await their `git add`."""
        if not self.listing.from_git:
            return self.listing.paths
        tracked = self.listing.tracked
        folders = {path.rpartition("/")[0] for path in tracked}
        return [
            path
            for path in self.listing.paths
            if path in tracked or (is_generated(path) and path.rpartition("/")[0] in folders)
        ]

    def _read_sources(self) -> dict[str, bytes]:
        sources = {}
        prefix = f"{self.root}/"
        stored = self._from_git(
            [p for p, entry in self._absent.items() if p.endswith(SUFFIXES) or entry.is_link]
        )
        for path in self.paths:
            is_mojo = path.endswith(SUFFIXES)
            link = None
            if path in stored and self._absent[path].is_link:
                link = os.path.join(os.path.dirname(prefix + path), os.fsdecode(stored.pop(path)))
            # A link to a package has no suffix.
            elif (is_mojo or "." not in path.rpartition("/")[2]) and os.path.islink(prefix + path):
                link = prefix + path
            if link:
                real = os.path.realpath(link)
                if real.startswith(prefix):
                    self.links[path] = real[len(prefix) :]
                    continue
                self.outside.add(path)
            source = stored.get(path, self._read(path, None)) if is_mojo else None
            if source is not None and _is_binary(source):
                self.undecoded.append(path)
            elif source is not None:
                sources[path] = source
        return sources

    def _from_git(self, paths: list[str]) -> dict[str, bytes]:
        found = read_blobs(self.root, {path: self._absent[path].blob for path in paths})
        self._unread += [path for path in paths if path not in found]
        return found

    @cached_property
    def _absent_setup(self) -> dict[str, bytes]:
        return self._from_git([path for path in self._absent if _SETUP.search(path)])

    def require_whole(self) -> None:
        """Refuse to hand out changes that were planned without a sight of every tracked file."""
        if self._unread:
            raise MigrationError(
                f"{self.shown(self._unread[0])} is not checked out, and this partial clone has no "
                "copy, so the migration might break it; run `git sparse-checkout disable` first"
            )

    def deleted_sources(self) -> dict[str, bytes]:
        """The Mojo files that are gone from the working tree and still in git's next commit."""
        gone = {
            path: entry.blob
            for path, entry in self.listing.tracked.items()
            if path.endswith(SUFFIXES)
            and not entry.is_hidden
            and not os.path.lexists(f"{self.root}/{path}")
        }
        return read_blobs(self.root, gone)

    def _read(self, path: str, limit: int | None) -> bytes | None:
        full = f"{self.root}/{path}"
        try:
            status = os.stat(full)
        except OSError:
            return None
        if not stat.S_ISREG(status.st_mode) or (limit is not None and status.st_size > limit):
            return None
        try:
            with open(full, "rb", buffering=0) as file:
                return file.readall()
        except OSError as error:
            if limit is not None:
                return None
            raise MigrationError(f"cannot read {path}: {error.strerror}") from error

    def read(self, path: str) -> bytes:
        """A file's bytes; nothing for one that is missing, unreadable or over the size limit."""
        if path in self._absent and _SETUP.search(path):
            found = self._absent_setup.get(path, b"")
        else:
            found = self.sources.get(path) or self._read(path, MAX_FILE_BYTES) or b""
        self.digests_read[path] = hashlib.sha256(found).digest()
        return found

    @property
    def fingerprint(self) -> bytes:
        """All that a plan can depend on, besides `sources` and `read`."""
        places = (os.getcwd(), self.path, self.root, self.repository)
        files = (self.paths, [*self.sources], self.links, sorted(self.outside), self.undecoded)
        settings = (
            self.config,
            self.overrides,
            self.explains,
            self._toolchain,
            self.cpus,
            self.notes,
        )
        return repr((places, files, [*self._absent], self.is_small, settings)).encode()

    @cached_property
    def _above(self) -> list[str]:
        """The folders from the root's parent up to the git root."""
        depth = len(self.root.parts) - len((self.repository or self.root).parts)
        return [".." + "/.." * steps for steps in range(depth)]

    @cached_property
    def _own_sources(self) -> dict[str, bytes]:
        return {
            path: source
            for path, source in self.sources.items()
            if not self._excluded(path) and path not in self._absent
        }

    @cached_property
    def _toolchain(self) -> Toolchain:
        if self.config.mojo_version:
            given = self.config.mojo_version
            return Toolchain(between_releases(Mojo(release(given), "mojo-version"), given))
        return find_toolchain(self.root, self._above, self._own_sources, self._in_scope)

    @property
    def mojo(self) -> Mojo:
        return self._toolchain.mojo

    @cached_property
    def _cpus(self) -> tuple[list[str], str]:
        if named := [cpu for cpu in archs() if cpu in self.config.machines and not is_gpu(cpu)]:
            return named, "machines"
        cpus, paths = manifest_cpus(self.root, self.paths, self._above, self._own_sources)
        return (cpus, ", ".join(map(self.shown, paths))) if cpus else ([DEFAULT_ARCH], "by default")

    @property
    def cpus(self) -> list[str]:
        return self._cpus[0]

    @property
    def cpus_source(self) -> str:
        """Where they were read."""
        return self._cpus[1]

    @property
    def gpus(self) -> list[str]:
        return list(filter(is_gpu, dict.fromkeys(map(family_of, self.config.machines))))

    @property
    def machine(self) -> Machine:
        """The one that verdicts speak of."""
        return Machine(self.mojo, self.cpus[0], self.config.e8m0_rounding)

    @property
    def notes(self) -> list[Finding]:
        """What there is to say about the project's manifests and settings."""
        paths = filter(self._in_scope, self._own_sources)
        return [*self._toolchain.notes, *unread_settings(self.root, self._above, paths)]

    def _in_scope(self, path: str) -> bool:
        return self._scope in (".", path) or path.startswith(self._scope + "/")

    @cached_property
    def _excluded(self) -> Callable[[str], bool]:
        if not self.config.exclude:
            return lambda path: False
        spec = ignore_spec([glob.removeprefix("./") for glob in self.config.exclude])
        return spec.match_file

    def off_limits(self, path: str) -> str | None:
        """Why a file is not ours to report on or change, if it is not."""
        if not self._in_scope(path):
            return "outside the given path"
        if self._excluded(path):
            return "excluded"
        if path in self._absent:
            return "tracked by git but not checked out"
        if path in self.outside:
            return "a link to a file outside the project"
        return self._toolchain.foreign.get(path)

    def editable(self, path: str) -> bool:
        return self.off_limits(path) is None and not os.path.islink(self.root / path)

    def shown(self, path: str) -> str:
        """A path as reports give it: relative to the path that the user named."""
        return path if self.folder == self.root else os.path.relpath(self.root / path, self.folder)


def _is_binary(source: bytes) -> bool:
    """A stray NUL does not make one: such a file must still be able to block."""
    return source.count(0, 0, 4096) > source.count(b"\n", 0, 4096)


def _project_root(folder: Path, repository: Path | None) -> Path:
    for above in (folder, *folder.parents):
        if holds_config(above) or needs_mojo(above):
            return above
        if above == repository:
            return above
    return folder
