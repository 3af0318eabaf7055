"""File operations that cannot leave one folder, and the lock on that folder.

Every path is walked from the folder's descriptor, a component at a time and never through a link,
so a link that appears halfway through a write is refused like one that was always there.
"""

import errno
import fcntl
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from migrator.output.write.metadata import copy_metadata

_FOLDER = os.O_RDONLY | os.O_DIRECTORY
_NAMES_SHOWN = 10


class NotPlainError(OSError):
    """A link, a pipe or the like stands where a regular file or a real folder should."""


@dataclass(frozen=True)
class File:
    data: bytes
    status: os.stat_result


def is_confined(path: str) -> bool:
    """Whether a path is relative, normalised and free of `..`."""
    return "\0" not in path and {"", ".", ".."}.isdisjoint(path.split("/"))


def parents(path: str) -> list[str]:
    """The folders above a path, outermost first, without the root."""
    return [path[:index] for index, character in enumerate(path) if character == "/"]


def shown(path: str | Path) -> str:
    """A path as it can stand in a one-line message."""
    text = str(path)
    return text if text.isprintable() else repr(text)


def listed(paths: Sequence[str]) -> str:
    """Paths for a one-line message."""
    names = ", ".join(map(shown, paths[:_NAMES_SHOWN]))
    hidden = len(paths) - _NAMES_SHOWN
    return f"{names} and {hidden} more" if hidden > 0 else names


def explained(error: OSError) -> str:
    """Where an operation failed and why, for a one-line message."""
    reason = error.strerror or str(error)
    return f"{shown(error.filename)}: {reason}" if error.filename else reason


class Tree:
    """An open folder. Paths are relative to it, and an OSError names the whole such path."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._descriptor = os.open(root, _FOLDER)

    def close(self) -> None:
        os.close(self._descriptor)

    def try_lock(self, *, shared: bool = False) -> bool:
        """Lock the folder until `close`, unless another run holds it.

        Locking the folder itself leaves no file behind, and the kernel frees a killed run's lock.
        """
        kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        try:
            fcntl.flock(self._descriptor, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def exists(self, path: str) -> bool:
        with suppress(FileNotFoundError), self._parent(path) as (folder, name):
            os.lstat(name, dir_fd=folder)
            return True
        return False

    def names(self, path: str) -> list[str]:
        """What a folder holds; nothing if it is missing."""
        with suppress(FileNotFoundError), self._parent(path) as (folder, name):
            descriptor = _open_folder(folder, name)
            try:
                return sorted(os.listdir(descriptor))
            finally:
                os.close(descriptor)
        return []

    def read(self, path: str) -> File | None:
        """A regular file, or None if nothing is there."""
        with suppress(FileNotFoundError), self._opened(path) as descriptor:
            with open(descriptor, "rb", closefd=False) as file:
                data = file.read()
            return File(data, os.fstat(descriptor))
        return None

    def create(
        self, path: str, data: bytes, like: str | None = None, *, dated: bool = False
    ) -> None:
        """Write a new file to disk, with the metadata of the file `like`, and its times if `dated`.

        An error names `like`, if there is one, since that is the file which the user knows.
        """
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with (
            self._opened(like) if like else nullcontext() as model,
            self._parent(path) as (folder, name),
        ):
            descriptor = os.open(name, flags, 0o600 if like else 0o666, dir_fd=folder)
            try:
                rest = memoryview(data)
                while rest:
                    rest = rest[os.write(descriptor, rest) :]
                if model is not None:
                    copy_metadata(model, descriptor)
                    if dated:
                        status = os.fstat(model)
                        os.utime(descriptor, ns=(status.st_atime_ns, status.st_mtime_ns))
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def make_like(self, path: str, like: str) -> None:
        """Give a file the extended attributes, owner and mode of the file `like`."""
        with self._opened(like) as model, self._opened(path) as descriptor:
            copy_metadata(model, descriptor)

    def move(self, source: str, target: str) -> None:
        """Rename atomically, replacing any file at `target`."""
        with self._parent(target) as (new_folder, new), self._parent(source) as (old_folder, old):
            os.replace(old, new, src_dir_fd=old_folder, dst_dir_fd=new_folder)

    def make_folder(self, path: str) -> None:
        """Make a folder and those above it, where they are missing."""
        for step in (*parents(path), path):
            with suppress(FileExistsError), self._parent(step) as (folder, name):
                os.mkdir(name, dir_fd=folder)

    def remove_file(self, path: str) -> None:
        with suppress(FileNotFoundError), self._parent(path) as (folder, name):
            os.unlink(name, dir_fd=folder)

    def remove_if_empty(self, path: str) -> None:
        with suppress(OSError), self._parent(path) as (folder, name):
            os.rmdir(name, dir_fd=folder)

    def remove_all(self, path: str) -> None:
        """Remove a file, a link, or a folder with all that it holds."""
        with suppress(FileNotFoundError), self._parent(path) as (folder, name):
            if not stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
                os.unlink(name, dir_fd=folder)
                return
            for child in self.names(path):
                self.remove_all(f"{path}/{child}")
            os.rmdir(name, dir_fd=folder)

    def flush_parents(self, paths: Sequence[str]) -> None:
        """Put on disk the folder entries that lead to these paths."""
        steps = (step for path in paths for step in (*parents(path), path))
        for step in {step.rpartition("/")[0]: step for step in steps}.values():
            # Some file systems cannot sync a folder, and only a power cut would show it.
            with suppress(OSError), self._parent(step) as (folder, _):
                os.fsync(folder)

    @contextmanager
    def _opened(self, path: str) -> Iterator[int]:
        """Open a regular file for reading."""
        with self._parent(path) as (folder, name):
            _require(folder, name, stat.S_IFREG)
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            try:
                yield descriptor
            finally:
                os.close(descriptor)

    @contextmanager
    def _parent(self, path: str) -> Iterator[tuple[int, str]]:
        """The open folder that holds a path, and the path's last component."""
        if not is_confined(path):
            raise NotPlainError(errno.EINVAL, "not a path inside the project", path)
        *folders, name = path.split("/")
        descriptor = os.dup(self._descriptor)
        try:
            for folder in folders:
                outer, descriptor = descriptor, _open_folder(descriptor, folder)
                os.close(outer)
            yield descriptor, name
        except OSError as error:
            error.filename = path
            raise
        finally:
            os.close(descriptor)


def _open_folder(parent: int, name: str) -> int:
    _require(parent, name, stat.S_IFDIR)
    return os.open(name, _FOLDER | os.O_NOFOLLOW, dir_fd=parent)


def _require(parent: int, name: str, kind: int) -> None:
    found = stat.S_IFMT(os.lstat(name, dir_fd=parent).st_mode)
    if found == stat.S_IFLNK:
        raise NotPlainError(errno.ELOOP, f"{shown(name)} is a symbolic link")
    if found != kind:
        wanted = "folder" if kind == stat.S_IFDIR else "regular file"
        raise NotPlainError(errno.EINVAL, f"{shown(name)} is not a {wanted}")
