"""A write is all or nothing, whatever goes wrong and whenever."""

import errno
import itertools
import json
import os
import shutil
import signal
import stat
import struct
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from migrator.errors import MigrationError
from migrator.output.write import transaction
from migrator.output.write.transaction import recover, unfinished_write, write_changes
from migrator.records import Change

STATE = ".migrate-dtypes"
CHANGES = [
    Change("old.mojo", b"struct FP8\n", None),
    Change("run.sh", b"old\r\n", b"new\r\n"),
    Change("src/é b.🔥", b"caf\xe9", b"th\xe9"),
    Change("lib/deep/aliases.mojo", None, b"comptime\n"),
]
BEFORE = {
    "old.mojo": (b"struct FP8\n", 0o640),
    "run.sh": (b"old\r\n", 0o755),
    "src": None,
    "src/é b.🔥": (b"caf\xe9", 0o600),
}
AFTER = {
    "lib": None,
    "lib/deep": None,
    "lib/deep/aliases.mojo": (b"comptime\n", 0o644),
    "run.sh": (b"new\r\n", 0o755),
    "src": None,
    "src/é b.🔥": (b"th\xe9", 0o600),
}
NEED_SPACE = ("open", "write", "mkdir", "fsync")
STEPS = (*NEED_SPACE, "replace", "unlink", "rmdir", "fchmod", "fchown", "utime")
if hasattr(os, "setxattr"):
    STEPS += ("setxattr", "removexattr")


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    # Syncing matters only to a power cut, and would take most of these tests' time.
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    umask = os.umask(0o022)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, handler)
    os.umask(umask)


@pytest.fixture
def root(tmp_path):
    return reset(tmp_path / "top" / "project")


def reset(root):
    shutil.rmtree(root, ignore_errors=True)
    (root / "src").mkdir(parents=True)
    for path, file in BEFORE.items():
        if file:
            (root / path).write_bytes(file[0])
            (root / path).chmod(file[1])
    return root


def snapshot(root, *, state=True):
    return {
        str(path.relative_to(root)): (
            (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) if path.is_file() else None
        )
        for path in root.rglob("*")
        if state or STATE not in path.relative_to(root).parts
    }


def apply(root, changes=CHANGES, allow_dirty=False):
    return write_changes(root, changes, allow_dirty=allow_dirty)


def failure(function, *arguments):
    with pytest.raises(MigrationError) as caught:
        function(*arguments)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def git(folder, *arguments):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout


def commit(folder):
    git(folder, "init", "--template=")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "start")


@contextmanager
def intercepted(hook):
    """Call `hook(number, name, arguments)` before each call that changes the disk."""
    numbers = itertools.count()

    def wrap(name, real):
        def wrapper(*arguments, **keywords):
            if name != "open" or arguments[1] & os.O_CREAT:
                hook(next(numbers), name, arguments)
            return real(*arguments, **keywords)

        return wrapper

    with pytest.MonkeyPatch.context() as patcher:
        for name in STEPS:
            patcher.setattr(os, name, wrap(name, getattr(os, name)))
        yield


def steps_of(function, root):
    steps = []
    with intercepted(lambda _, name, arguments: steps.append((name, arguments))):
        function(root)
    return steps


@pytest.fixture
def steps(tmp_path):
    return steps_of(apply, reset(tmp_path / "rehearsal"))


def step_on(steps, name, file):
    return next(n for n, step in enumerate(steps) if step[0] == name and file in step[1])


def commit_step(steps):
    return step_on(steps, "unlink", "journal.json")


def at(step, action):
    return lambda number, *_: action() if number == step else None


def fail(code):
    raise OSError(code, os.strerror(code))


def start(function, root, step, number):
    """Run a function in a child that signals itself at one step."""
    pid = os.fork()
    if pid == 0:
        status = 1
        try:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            with intercepted(at(step, lambda: os.kill(os.getpid(), number))):
                function(root)
            status = 0
        finally:
            os._exit(status)
    return pid


def exit_code(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def kill(function, root, step):
    assert exit_code(start(function, root, step, signal.SIGKILL)) == -signal.SIGKILL


def test_outside_version_control_the_originals_are_kept(root):
    assert apply(root) == root / STATE / "backup-1"
    assert snapshot(root, state=False) == AFTER
    assert snapshot(root / STATE / "backup-1") == BEFORE
    assert (root / STATE / ".gitignore").read_bytes() == b"*\n"
    assert apply(root, [Change("run.sh", b"new\r\n", b"")]) == root / STATE / "backup-2"
    assert (unfinished_write(root), recover(root)) == (False, [])
    assert sorted(os.listdir(root / STATE)) == [".gitignore", "backup-1", "backup-2"]


def test_nothing_to_keep_leaves_no_state_folder(root):
    assert apply(root, []) is None
    assert apply(root, [Change("run.sh", b"old\r\n", b"old\r\n"), Change("x", None, b"")]) is None
    assert snapshot(root) == BEFORE | {"x": (b"", 0o644)}


def test_deletions_come_last(steps):
    moves = [arguments[:2] for name, arguments in steps if name == "replace"]
    assert moves[1:] == [
        ("0.new", "aliases.mojo"),
        ("1.new", "run.sh"),
        ("2.new", "é b.🔥"),
        ("old.mojo", "3.old"),
    ]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_the_owner_is_kept(root):
    os.chown(root / "run.sh", 1234, 5678)
    apply(root)
    status = (root / "run.sh").stat()
    assert (status.st_uid, status.st_gid) == (1234, 5678)


def attributes(path):
    return {name: os.getxattr(path, name) for name in os.listxattr(path)}


def set_attribute(path, name, value):
    if not hasattr(os, "setxattr"):
        pytest.skip("Python has no extended attributes here")
    try:
        os.setxattr(path, name, value)
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        pytest.skip(f"this file system has no {name}")


def acl(user):
    """An ACL as Linux stores it: rwxr-xr-x, and one more user who may read."""
    entries = [(1, 7, -1), (2, 4, user), (4, 5, -1), (16, 5, -1), (32, 5, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def labelled(root):
    """Give attributes to a file to edit and to one to delete, and return them by path."""
    set_attribute(root / "run.sh", "user.origin", b"\0\xff")
    set_attribute(root / "run.sh", "system.posix_acl_access", acl(1234))
    set_attribute(root / "old.mojo", "user.empty", b"")
    return {path: attributes(root / path) for path in ("run.sh", "old.mojo")}


def test_attributes_and_acls_are_kept_in_edits_and_backups(root):
    before = labelled(root)
    backup = apply(root)
    assert snapshot(root, state=False) == AFTER
    assert attributes(root / "run.sh") == before["run.sh"]
    assert {path: attributes(backup / path) for path in before} == before


def test_an_edit_gains_no_acl_from_the_folder(root):
    set_attribute(root, "system.posix_acl_default", acl(1234))
    apply(root)
    assert "system.posix_acl_access" not in attributes(root / "run.sh")


def test_attributes_survive_a_kill_at_every_step(root):
    before = labelled(root)
    for step in range(commit_step(steps_of(apply, root)) + 1):
        labelled(reset(root))
        kill(apply, root, step)
        recover(root)
        assert snapshot(root) == BEFORE, step
        assert {path: attributes(root / path) for path in before} == before, step


def test_recovery_keeps_attributes_as_they_were_set_after_the_crash(root, steps):
    kill(apply, root, commit_step(steps))
    set_attribute(root / "run.sh", "user.later", b"1")
    assert "run.sh" in recover(root)
    assert attributes(root / "run.sh")["user.later"] == b"1"


def test_an_attribute_that_cannot_be_kept_stops_the_write(root, monkeypatch):
    labelled(root)
    monkeypatch.setattr(os, "setxattr", lambda *_: fail(errno.EPERM))
    assert "run.sh: its extended attribute 'user.origin' cannot be kept" in failure(apply, root)
    assert snapshot(root) == BEFORE


def test_a_file_system_without_attributes_is_written(root, monkeypatch):
    monkeypatch.setattr(os, "listxattr", lambda _: fail(errno.ENOTSUP), raising=False)
    apply(root)
    assert snapshot(root, state=False) == AFTER


def test_a_hard_link_made_at_any_step_stops_the_edit(root, steps):
    twin = root.parent / "twin"
    for step in range(step_on(steps, "replace", "run.sh")):
        reset(root)
        with intercepted(at(step, lambda: os.link(root / "src/é b.🔥", twin))):
            assert failure(apply, root, CHANGES, True).startswith("src/é b.🔥 has other hard links")
        assert snapshot(root) == BEFORE, step
        assert twin.samefile(root / "src/é b.🔥")
        twin.unlink()


def test_a_deletion_removes_one_link_and_recovery_brings_it_back(root, steps):
    twin = root.parent / "twin"
    os.link(root / "old.mojo", twin)
    kill(apply, root, commit_step(steps))
    recover(root)
    assert twin.samefile(root / "old.mojo")
    apply(root)
    assert (snapshot(root, state=False), twin.read_bytes()) == (AFTER, b"struct FP8\n")


def test_recovery_does_not_part_a_link_made_after_the_crash(root, steps):
    kill(apply, root, commit_step(steps))
    os.link(root / "run.sh", root.parent / "twin")
    assert "gained a hard link or have changed since: run.sh;" in failure(recover, root)
    assert (root.parent / "twin").samefile(root / "run.sh")
    assert snapshot(root, state=False) == BEFORE | {"run.sh": AFTER["run.sh"]}
    assert snapshot(root / STATE / "backup-1") == BEFORE


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (Change("run.sh", b"other", b"x"), "run.sh has changed since it was read"),
        (Change("a\nb", b"x", None), "'a\\nb' has changed since it was read"),
        (Change("run.sh", None, b"x"), "run.sh already exists"),
        (Change("src", None, b"x"), "src is not a regular file"),
        (Change("run.sh/x", None, b"x"), "run.sh is not a folder"),
        (Change("../x", None, b"x"), "refusing to write ../x"),
        (Change(".git/config", None, b"x"), "refusing to write .git/config"),
        (Change(f"{STATE}/x", None, b"x"), f"refusing to write {STATE}/x"),
        (CHANGES[0], "changes old.mojo twice"),
    ],
)
def test_refusals(root, change, message):
    assert message in failure(apply, root, [CHANGES[0], change])
    assert snapshot(root) == BEFORE


@pytest.mark.parametrize("path", ["old.mojo", "run.sh"])
def test_read_only_files_are_refused(root, path):
    (root / path).chmod(0o444)
    assert failure(apply, root).startswith(f"{path} is read-only;")
    assert snapshot(root) == BEFORE | {path: (BEFORE[path][0], 0o444)}


@pytest.mark.parametrize("path", ["run.sh", "old.mojo", "src", STATE])
def test_links_are_not_followed(root, path):
    if path == STATE:
        (root / path).mkdir()
    (root / path).rename(root.parent / "outside")
    (root / path).symlink_to(root.parent / "outside")
    before = snapshot(root.parent)
    assert f"{path} is a symbolic link" in failure(apply, root)
    assert snapshot(root.parent) == before


def test_a_pipe_is_refused_without_waiting(root):
    os.mkfifo(root / "pipe")
    assert "pipe is not a regular file" in failure(apply, root, [Change("pipe", b"", b"x")])


@pytest.mark.parametrize("subfolder", [False, True])
def test_committed_files_need_no_backup(root, subfolder):
    commit(root.parent if subfolder else root)
    (root / "unrelated").touch()
    assert apply(root) is None
    shutil.rmtree(root / ".git", ignore_errors=True)
    assert snapshot(root) == AFTER | {"unrelated": (b"", 0o644)}


@pytest.mark.parametrize("how", ["modified", "staged", "untracked", "ignored", "hidden"])
def test_uncommitted_changes(root, how):
    (root / "run.sh").write_bytes(b"old\n")
    if how == "ignored":
        (root / ".gitignore").write_text("run.sh\n")
    if how == "untracked":
        (root / "run.sh").unlink()
    commit(root.parent)
    (root / "run.sh").write_bytes(b"old\r\n")
    (root / "run.sh").chmod(0o755)
    if how == "staged":
        git(root, "add", "run.sh")
    if how == "hidden":
        git(root, "update-index", "--assume-unchanged", "run.sh")
    before = snapshot(root)
    assert failure(apply, root) == (
        "uncommitted changes in run.sh; commit or stash them, "
        "or pass --allow-dirty to write anyway and keep the originals"
    )
    assert snapshot(root) == before
    assert snapshot(apply(root, allow_dirty=True)) == {"run.sh": BEFORE["run.sh"]}
    assert STATE.encode() not in git(root, "status", "--porcelain", "-uall")


def test_a_repository_without_commits(root):
    git(root, "init")
    assert failure(apply, root).startswith("uncommitted changes in old.mojo, run.sh, src/é b.🔥;")


@pytest.mark.parametrize("attributes", ["*.sh text eol=crlf\n", ""])
def test_line_ends_that_git_converts_are_no_change(root, attributes):
    (root / ".gitattributes").write_text(attributes)
    git(root.parent, "init")
    git(root, "config", "core.autocrlf", "false" if attributes else "true")
    commit(root.parent)
    assert git(root, "show", "HEAD:./run.sh") == b"old\n"
    assert apply(root) is None


def test_inside_a_git_hook(root, monkeypatch):
    commit(root.parent)
    monkeypatch.setenv("GIT_DIR", ".git")
    monkeypatch.setenv("GIT_INDEX_FILE", ".git/next-index.lock")
    monkeypatch.setenv("GIT_WORK_TREE", ".")
    assert apply(root) is None


def test_git_configuration_runs_nothing(root, tmp_path):
    (root / ".gitattributes").write_text("*.sh filter=x\n*.mojo filter=unspecified\n")
    (root / "run.sh").write_bytes(b"committed\n")
    (root / "old.mojo").write_bytes(b"committed\n")
    commit(root)
    for change in CHANGES[:2]:
        (root / change.path).write_bytes(change.before)
    for key in ("core.fsmonitor", "filter.x.clean", "filter.unspecified.clean", "core.pager"):
        git(root, "config", key, f"touch '{tmp_path}/ran'; cat")
    assert failure(apply, root).startswith("uncommitted changes in old.mojo, run.sh;")
    assert not (tmp_path / "ran").exists()


def test_a_repository_that_git_cannot_read(root, monkeypatch):
    commit(root.parent)
    monkeypatch.setenv("PATH", str(root))
    assert "(cannot run git: No such file or directory)" in failure(apply, root)
    assert snapshot(apply(root, allow_dirty=True)) == BEFORE


@pytest.mark.parametrize("stays_full", [False, True])
def test_a_full_disk_at_every_step(root, steps, stays_full):
    for step in range(len(steps)):

        def hook(number, name, _, step=step):
            if number == step or (stays_full and number > step and name in NEED_SPACE):
                fail(errno.ENOSPC)

        reset(root)
        try:
            with intercepted(hook):
                apply(root)
        except MigrationError as error:
            assert "No space left on device; nothing was changed" in str(error)
            assert snapshot(root) == BEFORE, step
        else:
            assert step > commit_step(steps) or steps[step][0] == "fsync"
            assert snapshot(root, state=False) == AFTER
            assert snapshot(root / STATE / "backup-1") == BEFORE
        assert not unfinished_write(root)


def test_a_disk_that_turns_read_only_at_every_step(root, steps):
    for step in range(commit_step(steps) + 1):
        with intercepted(lambda n, *_, step=step: fail(errno.EROFS) if n >= step else None):
            assert "Read-only file system" in failure(apply, root)
        recover(root)
        assert snapshot(root) == BEFORE, step


@pytest.mark.parametrize("how", ["edited", "read-only"])
def test_a_file_that_changes_at_every_step(root, steps, how):
    path = root / "old.mojo"
    data, mode = (b"mine\n", 0o640) if how == "edited" else (b"struct FP8\n", 0o440)

    def meddle():
        path.write_bytes(data)
        path.chmod(mode)

    for step in range(step_on(steps, "replace", "old.mojo")):
        reset(root)
        with intercepted(at(step, meddle)):
            assert failure(apply, root).startswith("old.mojo ")
        assert snapshot(root) == BEFORE | {"old.mojo": (data, mode)}, step


def test_sigint_from_every_step_on(root, steps):
    for step in range(len(steps)):

        def hook(number, *_, step=step):
            if number >= step:
                signal.raise_signal(signal.SIGINT)

        reset(root)
        try:
            with intercepted(hook):
                apply(root)
        except KeyboardInterrupt:
            assert step < commit_step(steps)
            assert snapshot(root) == BEFORE, step
        else:
            assert step >= commit_step(steps)
            assert snapshot(root, state=False) == AFTER
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_sigterm_undoes_the_write_and_then_terminates(root, steps):
    child = start(apply, root, step_on(steps, "replace", "old.mojo"), signal.SIGTERM)
    assert exit_code(child) == -signal.SIGTERM
    assert snapshot(root) == BEFORE


def test_sigkill_at_every_step(root, steps):
    journal_step, last_step = step_on(steps, "replace", "journal.json"), commit_step(steps)
    for step in range(len(steps)):
        kill(apply, reset(root), step)
        left = snapshot(root)
        assert unfinished_write(root) == (journal_step < step <= last_step)
        assert snapshot(root) == left
        restored = recover(root)
        if step <= last_step:
            assert restored == sorted(
                c.path for c in CHANGES if left.get(c.path) != BEFORE.get(c.path)
            )
            assert snapshot(root) == BEFORE, step
        else:
            assert restored == []
            assert snapshot(root, state=False) == AFTER
            assert sorted(os.listdir(root / STATE)) == [".gitignore", "backup-1"]


def test_an_unfinished_write_blocks_another(root, steps):
    kill(apply, root, commit_step(steps))
    assert "did not finish" in failure(apply, root, [Change("x", None, b"")])


def test_recovery_killed_at_every_step(root, steps):
    kill(apply, root, commit_step(steps))
    for step in range(len(steps_of(recover, root))):
        kill(apply, root, commit_step(steps))
        kill(recover, root, step)
        recover(root)
        assert snapshot(root) == BEFORE, step


@pytest.mark.parametrize("path", [change.path for change in CHANGES])
def test_recovery_spares_later_edits(root, steps, path):
    kill(apply, root, commit_step(steps))
    (root / path).write_bytes(b"mine\n")
    mine = snapshot(root)[path]
    assert f"have changed since: {path};" in failure(recover, root)
    folders = {} if path in BEFORE else {"lib": None, "lib/deep": None}
    assert snapshot(root, state=False) == BEFORE | folders | {path: mine}
    assert snapshot(root / STATE / "backup-1") == BEFORE
    assert (unfinished_write(root), recover(root)) == (False, [])


def test_recovery_with_later_edits_killed_at_every_step(root):
    commit(root.parent)
    last_step = commit_step(steps_of(apply, root))
    kill(apply, reset(root), last_step)
    (root / "old.mojo").write_bytes(b"mine\n")
    crashed = shutil.copytree(root, root.parent / "crashed")
    count = len(steps_of(lambda root: failure(recover, root), root))
    for step in range(count):
        shutil.rmtree(root)
        kill(recover, shutil.copytree(crashed, root), step)
        if unfinished_write(root):
            assert "have changed since: old.mojo;" in failure(recover, root)
        assert snapshot(root, state=False) == BEFORE | {"old.mojo": (b"mine\n", 0o644)}
        assert snapshot(root / STATE / "backup-1") == {"old.mojo": BEFORE["old.mojo"]}


def test_recovery_passes_over_edits_to_files_not_yet_reached(root, steps):
    kill(apply, root, step_on(steps, "replace", "é b.🔥"))
    (root / "src/é b.🔥").write_bytes(b"mine")
    (root / "run.sh").chmod(0o700)
    assert recover(root) == ["lib/deep/aliases.mojo", "run.sh"]
    assert snapshot(root) == BEFORE | {
        "src/é b.🔥": (b"mine", 0o600),
        "run.sh": (b"old\r\n", 0o700),
    }


def test_recovery_follows_no_link(root, steps):
    kill(apply, root, commit_step(steps))
    (root / "src").rename(root.parent / "outside")
    (root / "src").symlink_to(root.parent / "outside")
    assert "have changed since: src/é b.🔥;" in failure(recover, root)
    assert (root.parent / "outside/é b.🔥").read_bytes() == b"th\xe9"


def test_two_runs_do_not_interleave(root, steps, monkeypatch):
    child = start(apply, root, step_on(steps, "replace", "old.mojo"), signal.SIGSTOP)
    os.waitpid(child, os.WUNTRACED)
    try:
        halfway = snapshot(root)
        assert not unfinished_write(root)
        with monkeypatch.context() as patcher:
            patcher.setattr(transaction, "_LOCK_WAIT_SECONDS", 0)
            assert failure(recover, root).startswith("another migrate-dtypes is writing in")
            assert failure(apply, root).startswith("another migrate-dtypes is writing in")
        assert snapshot(root) == halfway
        # The first run goes on only once the second is waiting for it.
        monkeypatch.setattr(transaction.time, "sleep", lambda _: os.kill(child, signal.SIGCONT))
        assert failure(apply, root).startswith("lib/deep/aliases.mojo already exists;")
    finally:
        os.kill(child, signal.SIGCONT)
        assert exit_code(child) == 0
    assert snapshot(root, state=False) == AFTER


VERSION_1 = """\
{
  "version": 1,
  "backup": "backup-1",
  "folders": [
    "lib"
  ],
  "files": [
    {
      "path": "lib/n\\u00e9w",
      "before": null,
      "after": "3e23e8160039594a33894f6564e1b1348bbd7a0088d42c4acb73eeaed59c009d"
    },
    {
      "path": "edited",
      "before": "ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb",
      "after": "3e23e8160039594a33894f6564e1b1348bbd7a0088d42c4acb73eeaed59c009d"
    },
    {
      "path": "deleted",
      "before": "ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb",
      "after": null
    }
  ]
}
"""


def leave_journal(root, text):
    files = {"lib/néw": "b", "edited": "b", f"{STATE}/journal.json": text}
    files |= {f"{STATE}/pending/1.old": "a", f"{STATE}/pending/2.old": "a"}
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(content)


def test_version_1_is_read(root):
    leave_journal(root, VERSION_1)
    assert recover(root) == ["deleted", "edited", "lib/néw"]
    assert snapshot(root) == BEFORE | {"edited": (b"a", 0o644), "deleted": (b"a", 0o644)}


def test_version_1_is_written(root):
    changes = [
        Change("deleted", b"a", None),
        Change("edited", b"a", b"b"),
        Change("lib/néw", None, b"b"),
    ]

    def prepare_and_apply(folder):
        for name in ("deleted", "edited"):
            (folder / name).write_bytes(b"a")
        apply(folder, changes)

    last_step = commit_step(steps_of(prepare_and_apply, root))
    kill(prepare_and_apply, reset(root), last_step)
    assert (root / STATE / "journal.json").read_text() == VERSION_1
    assert sorted(os.listdir(root / STATE / "pending")) == ["1.old", "2.old"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "has version 2, but this migrate-dtypes reads only"),
        ('"files"', '"other"', "is damaged ('files' is missing)"),
        ("}\n", "", "is damaged"),
        (VERSION_1, "[]", "is damaged"),
        ('"deleted"', "7", "7 is not a path inside the project"),
        ('"deleted"', '"../deleted"', "'../deleted' is not a path inside the project"),
        ('"deleted"', "ABSOLUTE", "is not a path inside the project"),
        ('"deleted"', '".git/config"', "'.git/config' is not a path inside the project"),
        ('"lib"', '"../lib"', "'../lib' is not a path inside the project"),
        ('"backup-1"', '"../src"', "unexpected value '../src'"),
    ],
    ids=range(10),
)
def test_bad_journals_change_nothing(root, old, new, message):
    new = new.replace("ABSOLUTE", json.dumps(str(root.parent / "deleted")))
    leave_journal(root, VERSION_1.replace(old, new))
    before = snapshot(root.parent)
    assert message in failure(recover, root)
    assert snapshot(root.parent) == before


def test_a_damaged_original_is_not_restored(root):
    leave_journal(root, VERSION_1)
    (root / STATE / "pending/1.old").write_bytes(b"")
    assert "edited" in failure(recover, root)
    assert (root / "edited").read_bytes() == b"b"


def test_a_linked_state_folder_is_not_recovered_from(root):
    leave_journal(root.parent, VERSION_1)
    (root / STATE).symlink_to(root.parent / STATE)
    before = snapshot(root.parent)
    assert not unfinished_write(root)
    assert f"{STATE} is a symbolic link" in failure(recover, root)
    assert snapshot(root.parent) == before


def test_imports_are_light():
    code = (
        "import sys, migrator.output; loaded = set(sys.modules); import migrator.output.write; "
        "print({'hashlib', 'json', 'shutil', 'subprocess'} & set(sys.modules) - loaded)"
    )
    checkout = Path(transaction.__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=checkout) == b"set()\n"
