"""Files and trees as people really have them give the same migration, and keep their form."""

import os
import re
import shlex
import signal
import subprocess
import sys

import pytest

import migrator
from tests import support
from tests.support import FIXTURES, command, commit, fixture, migrate, statuses, tree, write

DEMO = tree(FIXTURES / "demo")
FORMS = {
    "crlf": (lambda text: text.replace(b"\n", b"\r\n"), lambda text: text.replace(b"\r\n", b"\n")),
    "bom": (lambda text: b"\xef\xbb\xbf" + text, lambda text: text.removeprefix(b"\xef\xbb\xbf")),
    "no final newline": (lambda text: text.rstrip(b"\n"), lambda text: text.rstrip(b"\n") + b"\n"),
    "latin-1": (
        lambda text: re.sub(rb"(?m)^(struct Block|def main).*", b"\\g<0>  # caf\xe9", text),
        lambda text: re.sub(rb"(?m)^ *# caf\xe9\n|  # caf\xe9", b"", text),
    ),
    "non-ascii": (
        lambda text: text.replace(b"var weight", 'print("é🔥"); var weight'.encode()),
        lambda text: text.replace('print("é🔥"); '.encode(), b""),
    ),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    root = fixture("demo", tmp_path_factory.mktemp("clean"))
    migrate(root, native=["Brain"])
    return tree(root)


@pytest.mark.parametrize("form", FORMS)
def test_a_form_changes_nothing_else(form, clean, tmp_path):
    dress, undress = FORMS[form]
    root = commit(write(tmp_path, {path: dress(text) for path, text in DEMO.items()}))
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0"}
    patch = command(root, "--native", "Brain", "--quiet", env=ascii_only).stdout
    support.git(root, "apply", input=patch)
    result = tree(root)
    assert {path: undress(text) for path, text in result.items()} == clean
    assert all(
        text == dress(clean[path])
        for path, text in result.items()
        if path in DEMO or form == "crlf"
    )


@pytest.mark.compiler
@pytest.mark.long
def test_tabs_and_mixed_line_ends_compile(tmp_path):
    files = {
        path: text.replace(b"    ", b"\t").replace(b":\n", b":\r\n")
        if path.endswith(".mojo")
        else text
        for path, text in DEMO.items()
    }
    root = write(tmp_path, files)
    before = support.run("1.2", root)
    assert set(statuses(migrate(root, accept=support.BFLOAT16)).values()) == {"migrated"}
    assert support.run("1.2", root) == before
    assert b"\tvar weight = mini_pack(1.1)\n" in (root / "main.mojo").read_bytes()


def test_odd_paths_modes_and_the_printed_apply_command(tmp_path):
    root = fixture("demo", tmp_path / "the répo" / "sub dir")
    (root / "quant/mini.mojo").rename(root / "quant/mini.🔥")
    (root / "main.mojo").chmod(0o755)
    (root / "link.mojo").symlink_to("main.mojo")
    commit(root.parent)
    done = command(root)
    subprocess.run(
        shlex.split(re.search(r"git -C .* apply", done.stderr.decode())[0]),
        input=done.stdout,
        check=True,
    )
    assert not (root / "quant/mini.🔥").exists()
    assert (root / "link.mojo").is_symlink() and os.access(root / "main.mojo", os.X_OK)
    assert migrator.plan_migration(root).changes == ()


def test_uses_outside_the_path_or_behind_a_link_block(tmp_path):
    root = fixture("demo", tmp_path / "demo")
    assert {
        each.reason.partition(": ")[2]
        for each in migrator.plan_migration(root / "quant").targets
        if each.reason
    } >= {"it is imported in a file that is outside the given path"}
    assert migrator.plan_migration(root / "quant/mini.mojo").removed_names == ()
    (root / "main.mojo").rename(tmp_path / "elsewhere.mojo")
    (root / "main.mojo").symlink_to(tmp_path / "elsewhere.mojo")
    assert statuses(migrate(root, accept=support.BFLOAT16)) == {
        "Power": "blocked",
        "Nibble": "migrated",
        "Brain": "blocked",
        "Mini": "blocked",
    }
    assert (tmp_path / "elsewhere.mojo").read_bytes() == DEMO["main.mojo"]


def test_uncommitted_changes_are_refused_and_originals_are_kept_outside_git(tmp_path):
    root = commit(fixture("demo", tmp_path / "git"))
    write(root, {"main.mojo": DEMO["main.mojo"] + b"# mine\n"})
    done = command(root, "--write", text=True)
    assert (done.returncode, "main.mojo" in done.stderr, "--allow-dirty" in done.stderr) == (
        2,
        True,
        True,
    )
    plain = fixture("demo", tmp_path / "plain")
    assert ".migrate-dtypes" in command(plain, "--write", text=True).stderr
    assert DEMO["quant/mini.mojo"] in [
        path.read_bytes() for path in (plain / ".migrate-dtypes").rglob("mini.mojo")
    ]


def test_the_next_write_recovers_from_a_kill(tmp_path):
    root, reference = (fixture("demo", tmp_path / name) for name in ("killed", "reference"))
    dying = """
import os, sys, migrator
replace = os.replace
def die_after_main(source, target, **options):
    replace(source, target, **options)
    if str(target).endswith("main.mojo"):
        os.kill(os.getpid(), 9)
os.replace = die_after_main
migrator.apply_plan(migrator.plan_migration(sys.argv[1]))
"""
    assert (
        subprocess.run([sys.executable, "-c", dying, root], cwd=support.ROOT).returncode
        == -signal.SIGKILL
    )
    half = tree(root)
    assert b"did not finish" in command(root).stderr and tree(root) == half
    assert command(root, "--write").returncode == 0
    migrate(reference)
    assert tree(root) == tree(reference)


def test_a_file_past_the_size_limit_blocks_what_it_may_use(tmp_path):
    root = write(
        fixture("demo", tmp_path),
        {"big.mojo": b"from quant import Mini\n" + b"# padding\n" * 900_000},
    )
    [mini] = [each for each in migrator.plan_migration(root).targets if each.status == "blocked"]
    assert (mini.name, "limit of 8 MiB" in mini.reason) == ("Mini", True)


@pytest.mark.parametrize(
    "text",
    [b"# old\rfrom quant import Mini\rdef f(m: Mini):\r\tpass\r", b"from quant import Mini\n\0\n"],
)
def test_a_file_with_strange_bytes_blocks_what_it_uses(text, tmp_path):
    plan = migrator.plan_migration(write(fixture("demo", tmp_path), {"strange.mojo": text}))
    assert statuses(plan)["Mini"] == "blocked"


def test_a_write_with_nothing_to_do_clears_what_a_killed_one_left(tmp_path):
    state = {".migrate-dtypes/.gitignore": b"*\n", ".migrate-dtypes/pending/0.old": b"old"}
    root = write(tmp_path, state)
    assert command(root).returncode == 0 and (root / ".migrate-dtypes/pending").exists()
    assert command(root, "--write").returncode == 0 and not (root / ".migrate-dtypes").exists()


def test_a_mojo_file_in_utf16_is_named_with_the_cause(tmp_path):
    root = write(tmp_path, {"a.mojo": DEMO["quant/mini.mojo"].decode().encode("utf-16")})
    [finding] = migrator.plan_migration(root).findings
    assert (finding.path, "not UTF-8" in finding.message) == ("a.mojo", True)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"def f():\r    pass\rdef g():\r    pass\r", "lone carriage return"),
        ("def f():\r\n    var\xa0a = 1 +\r\n".encode(), "no-break space"),
        (b"def f():\n    pass\0\n", "a NUL"),
    ],
)
def test_a_character_that_cannot_be_seen_is_named(source, cause, tmp_path):
    (tmp_path / "a.mojo").write_bytes(source)
    (finding,) = migrator.plan_migration(tmp_path).findings
    assert finding.rule == "syntax-error" and cause in finding.message
