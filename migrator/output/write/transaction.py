"""Apply changes to the user's tree, all or nothing. See docs/safety.md."""

import os
import signal
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from migrator.errors import MigrationError
from migrator.output.write.confined import NotPlainError, Tree, explained, listed, parents, shown
from migrator.output.write.journal import (
    JOURNAL,
    PENDING,
    STATE,
    Entry,
    Journal,
    digest,
    is_project_path,
    load,
    next_backup_name,
    store,
)
from migrator.output.write.rollback import roll_back, tidy
from migrator.output.write.uncommitted import GitError, uncommitted_files
from migrator.records import Change

_LOCK_WAIT_SECONDS = 30
_LOCK_POLL_SECONDS = 0.02


def write_changes(root: Path, changes: Sequence[Change], *, allow_dirty: bool) -> Path | None:
    """Make every change or none, and return the folder of originals if any had to be kept.

    An interrupt takes its usual effect once the write is undone. One that comes when the write is
    already complete is dropped, so that an exception never means that the files were migrated.
    """
    # Deletions come last, so that no code is gone before its replacement is there.
    order = ("create", "edit", "delete")
    changes = sorted(
        (change for change in changes if change.before != change.after),
        key=lambda change: order.index(change.action),
    )
    if not changes:
        return None
    _check_paths(changes)
    try:
        with _locked(root) as tree:
            if tree.exists(JOURNAL):
                raise MigrationError(
                    f"an earlier write in {shown(root)} did not finish; "
                    "run again with --write to restore its files first"
                )
            for change in changes:
                _confirm(tree, change)
            to_keep = _originals_to_keep(root, changes, allow_dirty)
            with _held_interrupts() as check_interrupt:
                backup = _transact(tree, changes, to_keep, check_interrupt)
    except OSError as error:
        advice = "put the real file or folder there" if isinstance(error, NotPlainError) else None
        raise MigrationError(
            f"cannot write {explained(error)}; nothing was changed, "
            f"so {advice or 'fix that'} and run again"
        ) from error
    return root / backup if to_keep else None


def unfinished_write(root: Path) -> bool:
    """Whether a write died here and awaits `recover`. Changes nothing, and never waits."""
    if not os.path.lexists(root / JOURNAL):
        return False
    try:
        with closing(Tree(root)) as tree:
            return tree.try_lock(shared=True) and tree.exists(JOURNAL)
    except NotPlainError:
        return False
    except OSError as error:
        raise MigrationError(
            f"cannot look for an unfinished write: {explained(error)}; fix that and run again"
        ) from error


def recover(root: Path) -> list[str]:
    """Undo a write that died, and return the restored paths.

    Files edited since are left as they are. If the write had reached any of those, the rest are
    restored and a MigrationError names them; the next call finds nothing left to do.
    """
    if not os.path.lexists(root / STATE):
        return []
    try:
        with _locked(root) as tree:
            journal = load(tree)
            if journal is not None:
                return roll_back(tree, journal)
            tidy(tree)
            return []
    except OSError as error:
        raise MigrationError(
            f"cannot check for or undo an unfinished write: {explained(error)}; "
            "fix that and run again with --write"
        ) from error


def sweep(root: Path) -> None:
    """Remove what a run left behind if it was killed before its journal, or just after it."""
    if os.path.lexists(root / STATE):
        with closing(Tree(root)) as tree:
            if tree.try_lock():  # Otherwise the files belong to a write in progress.
                tidy(tree)


@contextmanager
def _locked(root: Path) -> Iterator[Tree]:
    with closing(Tree(root)) as tree:
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        while not tree.try_lock():
            if time.monotonic() > deadline:
                raise MigrationError(
                    f"another migrate-dtypes is writing in {shown(root)}; run again when it is done"
                )
            time.sleep(_LOCK_POLL_SECONDS)
        yield tree


@contextmanager
def _held_interrupts() -> Iterator[Callable[[], None]]:
    """Hold signals back, so that they stop a write only between steps and never stop its undoing.

    Yields a function that raises if one has come.
    """
    received: list[int] = []

    def check() -> None:
        if received:
            raise MigrationError("the write was interrupted and nothing was changed; run again")

    handlers = {}
    try:
        # Only the main thread may set handlers, and only it is ever interrupted.
        with suppress(ValueError):
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    handlers[number] = signal.signal(number, lambda n, _: received.append(n))
        yield check
        received.clear()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def _check_paths(changes: Sequence[Change]) -> None:
    seen = set()
    for change in changes:
        if not is_project_path(change.path):
            raise MigrationError(
                f"refusing to write {shown(change.path)}, which is not among the project's own "
                "files; check the paths in the configuration"
            )
        if change.path in seen:
            raise MigrationError(
                f"the plan changes {shown(change.path)} twice, so nothing was changed; "
                "please report this as a bug"
            )
        seen.add(change.path)


def _confirm(tree: Tree, change: Change) -> None:
    """Check that a file is as the plan saw it and may be replaced."""
    file = tree.read(change.path)
    if (file.data if file else None) != change.before:
        problem = "already exists" if change.before is None else "has changed since it was read"
        raise MigrationError(f"{shown(change.path)} {problem}; nothing was changed, so run again")
    if file is None:
        return
    # A rename would replace it regardless, and root passes every access check.
    if not file.status.st_mode & stat.S_IWUSR or not os.access(tree.root / change.path, os.W_OK):
        raise MigrationError(
            f"{shown(change.path)} is read-only; nothing was changed, "
            "so make it writable and run again"
        )
    # Writing in place would keep the links, but could be torn, and would edit unseen files too.
    if change.action == "edit" and file.status.st_nlink > 1:
        raise MigrationError(
            f"{shown(change.path)} has other hard links, which would keep the old contents; "
            "nothing was changed, so replace it with a copy of itself, or --exclude it, and run "
            "again"
        )


def _originals_to_keep(root: Path, changes: Sequence[Change], allow_dirty: bool) -> set[str]:
    """The files whose present contents version control could not give back."""
    paths = sorted(change.path for change in changes if change.before is not None)
    try:
        dirty = uncommitted_files(root, paths) if paths else None
    except GitError:
        if not allow_dirty:
            raise
        dirty = None
    if dirty and not allow_dirty:
        raise MigrationError(
            f"uncommitted changes in {listed(dirty)}; commit or stash them, "
            "or pass --allow-dirty to write anyway and keep the originals"
        )
    return set(paths if dirty is None else dirty)


def _transact(
    tree: Tree, changes: Sequence[Change], to_keep: set[str], check_interrupt: Callable[[], None]
) -> str:
    """Stage, apply and commit, or undo it all. Returns the path reserved for backups."""
    journal = _new_journal(tree, changes)
    steps = list(zip(changes, journal.entries, strict=True))
    try:
        _prepare_state_folder(tree)
        for change, entry in steps:
            check_interrupt()
            _stage(tree, change, entry)
        store(tree, journal)
        backups = []
        for change in changes:
            _confirm(tree, change)
            if change.before is not None and change.path in to_keep:
                backups.append(f"{journal.backup}/{change.path}")
                tree.make_folder(parents(backups[-1])[-1])
                tree.create(backups[-1], change.before, change.path, dated=True)
        for folder in journal.new_folders:
            tree.make_folder(folder)
        for change, entry in steps:
            check_interrupt()
            _apply(tree, change, entry)
        tree.flush_parents([*backups, *(change.path for change in changes)])
        check_interrupt()
        # The write is complete from the moment that no journal says otherwise.
        tree.remove_file(JOURNAL)
    except BaseException:
        _undo(tree, journal)
        raise
    finally:
        tidy(tree)
    return journal.backup


def _new_journal(tree: Tree, changes: Sequence[Change]) -> Journal:
    folders = {folder for change in changes for folder in parents(change.path)}
    return Journal(
        entries=tuple(
            Entry(index, change.path, digest(change.before), digest(change.after))
            for index, change in enumerate(changes)
        ),
        new_folders=tuple(sorted(folder for folder in folders if not tree.exists(folder))),
        backup_name=next_backup_name(tree),
    )


def _prepare_state_folder(tree: Tree) -> None:
    tree.make_folder(STATE)
    ignore = f"{STATE}/.gitignore"
    existing = tree.read(ignore)
    # A run that was killed while writing this file left it empty.
    if existing is None or not existing.data:
        tree.remove_file(ignore)
        tree.create(ignore, b"*\n")
    tree.remove_all(PENDING)
    tree.make_folder(PENDING)


def _stage(tree: Tree, change: Change, entry: Entry) -> None:
    if change.after is None:
        return
    _confirm(tree, change)
    if change.before is None:
        tree.create(entry.staged, change.after)
    else:
        tree.create(entry.staged, change.after, change.path)
        tree.create(entry.saved, change.before, change.path, dated=True)


def _apply(tree: Tree, change: Change, entry: Entry) -> None:
    # Editors do not take the lock, so look once more at the last possible moment.
    _confirm(tree, change)
    try:
        if change.after is None:
            tree.move(change.path, entry.saved)
        else:
            tree.move(entry.staged, change.path)
    except OSError as error:
        error.filename = change.path
        raise


def _undo(tree: Tree, journal: Journal) -> None:
    try:
        if tree.exists(JOURNAL):
            roll_back(tree, journal)
    except OSError as error:
        raise MigrationError(
            f"the write failed, and so did undoing it ({explained(error)}); the originals are "
            f"safe in {shown(tree.root / PENDING)}, so fix that and run again with --write"
        ) from error
