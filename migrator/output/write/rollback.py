"""Undo the write that a journal describes, however far it or an earlier undoing got.

Each step is one rename or removal, chosen from what is on disk. So undoing needs no free space,
and can be killed and started again.
"""

from contextlib import suppress

from migrator.errors import MigrationError
from migrator.output.write.confined import File, NotPlainError, Tree, listed, parents, shown
from migrator.output.write.journal import JOURNAL, PENDING, STATE, Entry, Journal, digest


class ConflictError(MigrationError):
    """The write is undone, apart from files that someone has changed since."""


def roll_back(tree: Tree, journal: Journal) -> list[str]:
    """Restore the originals, drop the journal, and return the restored paths."""
    restored, conflicts = [], []
    for entry in reversed(journal.entries):
        if not _was_applied(tree, entry):
            continue
        try:
            current = tree.read(entry.path)
            found = digest(current.data if current else None)
            if found == entry.before:
                continue
            if found == entry.after and _restore(tree, entry, current):
                restored.append(entry.path)
                continue
        except NotPlainError:
            pass
        conflicts.append(entry)
    for folder in sorted(journal.new_folders, reverse=True):
        tree.remove_if_empty(folder)
    kept = [entry.path for entry in conflicts if _keep_original(tree, journal, entry)]
    if not conflicts:
        tree.remove_all(journal.backup)
    tree.flush_parents([*restored, *(f"{journal.backup}/{path}" for path in kept)])
    tree.remove_file(JOURNAL)
    tidy(tree)
    if conflicts:
        originals = f" against the originals in {shown(tree.root / journal.backup)}" if kept else ""
        raise ConflictError(
            "an unfinished write was undone, except in files that have gained a hard link or "
            f"have changed since: {listed(sorted(entry.path for entry in conflicts))}; they may "
            f"hold migrated code, so check them{originals}, then run again"
        )
    return sorted(restored)


def tidy(tree: Tree) -> None:
    """Remove staged files that no journal needs, and the state folder unless it holds backups."""
    # The outcome is settled by now, and the next write or recovery removes what this one cannot.
    with suppress(OSError):
        if tree.exists(JOURNAL):
            return
        tree.flush_parents([JOURNAL])
        tree.remove_all(PENDING)
        if tree.names(STATE) == [".gitignore"]:
            tree.remove_file(f"{STATE}/.gitignore")
        tree.remove_if_empty(STATE)


def _was_applied(tree: Tree, entry: Entry) -> bool:
    """Whether the write reached this file. Each of its steps is a rename to or from PENDING."""
    return tree.exists(entry.saved) if entry.after is None else not tree.exists(entry.staged)


def _restore(tree: Tree, entry: Entry, current: File | None) -> bool:
    """Put one original back; False if its copy is lost or damaged, or a hard link would part."""
    if entry.before is None:
        tree.remove_file(entry.path)
        return True
    saved = tree.read(entry.saved)
    if saved is None:
        return False
    if current is None:
        # The folder that the deletion emptied may have been removed since.
        for folder in parents(entry.path)[-1:]:
            tree.make_folder(folder)
    elif digest(saved.data) == entry.before and current.status.st_nlink == 1:
        # A change of mode or attributes made after the crash is an edit too.
        tree.make_like(entry.saved, entry.path)
    else:
        return False
    tree.move(entry.saved, entry.path)
    return True


def _keep_original(tree: Tree, journal: Journal, entry: Entry) -> bool:
    """Copy an original that cannot go back into the backup folder; False if there is none."""
    try:
        saved = tree.read(entry.saved)
    except NotPlainError:
        return False
    if saved is None:
        return False
    target = f"{journal.backup}/{entry.path}"
    tree.make_folder(parents(target)[-1])
    # A copy, because `_was_applied` must still find the saved file if this is killed.
    edits = f"{PENDING}/copy"
    tree.remove_file(edits)
    tree.create(edits, saved.data, entry.saved, dated=True)
    tree.move(edits, target)
    return True
