"""What each release offered still works, and what it stored still opens.

Each release has a folder. It wrote `migrated`, and was killed halfway through writing `interrupted`.
Never refresh any of it. The state folder is stored under a name that git does not ignore.
"""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

import migrator
from tests.released.surface import surface
from tests.support import command, found, migrate, run, statuses, tree, write

HERE = Path(__file__).parent
RELEASES = ["0.1", "0.2"]


def stored(name, tmp_path):
    root = shutil.copytree(HERE / name, tmp_path / name)
    if (root / "state").exists():
        (root / "state/gitignore").rename(root / "state/.gitignore")
        (root / "state").rename(root / ".migrate-dtypes")
    return root


@pytest.mark.parametrize("release", RELEASES)
def test_the_public_surface_is_still_there(release):
    assert set((HERE / release / "surface.txt").read_text().splitlines()) - set(surface()) == set()


@pytest.mark.parametrize(
    "setting",
    [
        'e8m0-rounding = "down"',
        'e8m0-rounding = "nearest"',
        'e8m0-edges = "ocp"',
        'e8m0-edges = "zero-inf"',
        'fp4-nibble-order = "low"',
        'native = "Mini,Power"',
        'only = ["Mini"]',
        'exclude = "vendor/"',
    ],
)
def test_settings_in_either_file(setting, tmp_path):
    root = stored("0.1/migrated", tmp_path)
    own = migrator.plan_migration(write(root, {"migrate-dtypes.toml": setting}))._project.config
    (root / "migrate-dtypes.toml").unlink()
    default = migrator.plan_migration(root)._project.config
    write(root, {"pyproject.toml": f"[tool.migrate-dtypes]\n{setting}\n"})
    assert migrator.plan_migration(root)._project.config == own
    assert (own == default) == (setting.split('"')[1] == "low")


def test_exit_statuses(tmp_path):
    mini = (HERE / "0.1/interrupted/quant/mini.mojo").read_text()
    root = write(tmp_path, {"mini.mojo": mini})
    assert command(root).returncode == 0
    assert command(root, "--check").returncode == 1
    assert command(root, "--no-such-flag").returncode == 2
    write(root, {"mini.mojo": mini + "\ndef f(m: Mini):\n    print(hash(m))\n"})
    assert command(root).returncode == 1
    write(root, {"mini.mojo": mini})
    assert command(root, "--check", "--write").returncode == 1
    assert command(root, "--check", "--write").returncode == 0
    assert command(write(root, {"migrate-dtypes.toml": "native = 1"})).returncode == 2


def test_a_migrated_tree_has_nothing_left_to_do(tmp_path):
    plan = migrator.plan_migration(stored("0.1/migrated", tmp_path))
    assert (plan.changes, statuses(plan)) == ((), {"Brain": "kept"})
    assert [each for each in plan.findings if each.severity != "note"] == []
    assert found(plan, "unused-suppression") == found(plan, "unknown-format") == []


@pytest.mark.compiler
@pytest.mark.long
def test_a_migrated_tree_takes_native_numerics_and_more_packed_code(tmp_path):
    root = stored("0.1/migrated", tmp_path)
    more = (HERE / "0.1/interrupted/quant/weights.mojo").read_text()
    plan = migrate(write(root, {"quant/more.mojo": more}), native=["all"])
    assert {each.name for each in plan.targets if each.native} == {"Power", "Nibble", "Mini"}
    assert "fp4_load(" in (root / "quant/more.mojo").read_text()
    assert (root / "quant/dtype_helpers.mojo").read_text().count("def fp4_load") == 1
    assert run("1.2", root) == "Mini(1.125) 2.0 2\n1.5\n2.0 -1.0 \n256.0\n"
    assert migrator.plan_migration(root, native=["all"]).changes == ()


def test_a_tree_with_a_native_bfloat16_keeps_it_and_its_settings(tmp_path):
    plan = migrator.plan_migration(stored("0.2/migrated", tmp_path))
    assert (plan.changes, plan._project.cpus) == ((), ["x86-64", "arm64"])
    assert [each for each in plan.findings if each.severity != "note"] == []
    assert statuses(plan) == {"Brain": "kept", "widen": "kept", "truncate": "kept"}


@pytest.mark.compiler
@pytest.mark.long
def test_a_tree_with_a_native_bfloat16_takes_the_standard_numerics(tmp_path):
    root = stored("0.2/migrated", tmp_path)
    assert run("1.2", root).startswith("Mini(1.0) 0x38 1.0\n")
    migrate(root, native=["all"])
    assert run("1.2", root).startswith("Mini(1.125) 0x39 1.125\n")
    assert migrator.plan_migration(root, native=["all"]).changes == ()


@pytest.mark.parametrize("release", RELEASES)
def test_an_unfinished_write_is_rolled_back(release, tmp_path):
    root = stored(f"{release}/interrupted", tmp_path)
    journal = json.loads((root / ".migrate-dtypes/journal.json").read_text())

    def digests():
        return {path: hashlib.sha256(data).hexdigest() for path, data in tree(root).items()}

    def is_original():
        return all(digests().get(each["path"]) == each["before"] for each in journal["files"])

    assert not is_original()
    # With nothing selected to change, all that the write does is to recover.
    done = command(root, "--write", "--exclude", "*", text=True)
    assert is_original(), done.stderr
    assert not (root / ".migrate-dtypes").exists()
    assert command(root, "--write", "--accept", "nan-bits,flush").returncode == 0
    assert set(tree(root)) == set(tree(HERE / release / "migrated"))
