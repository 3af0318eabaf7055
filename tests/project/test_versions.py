"""Which Mojo version a project's manifests, locks and code come to."""

import pytest

import migrator
from migrator import MigrationError
from migrator.catalog.versions import release
from migrator.project import documents
from migrator.project.tree import Project
from tests.support import command, commit, fixture, quant, statuses

OLD = "from math import isnan\n\nfn main():\n    pass\n"
MIXED = "from std.math import isnan\n\nfn main():\n    comptime if True:\n        pass\n"
NEW = "from std.math import isnan\n\ndef main():\n    comptime if True:\n        pass\n"
NEWEST = "def f(x: Float32):\n    _ = x.cast[.float16]()\n"
ANY = "def main():\n    print('fn f(): comptime if')  # alias A = 1\n"


def project(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Project(root, {})


def pixi(constraint, package="mojo"):
    return f'[dependencies]\n{package} = "{constraint}"\n'


def pixi_lock(**environments):
    def packages(version):
        return "".join(
            f"      - conda: https://example.invalid/max/linux-64/{name}.conda\n"
            for name in ("zlib-1.3-0", "mojo-python-9.9-0", f"mojo-{version}-release")
        )

    listed = "".join(
        f"  {name}:\n    channels:\n    - url: https://example.invalid/max-1-2\n"
        f"    packages:\n      linux-64:\n{packages(version)}"
        for name, version in environments.items()
    )
    return f"version: 6\nenvironments:\n{listed}packages:\n- conda: https://example.invalid/mojo-0.25.7.0-release.conda\n"


def toml_lock(*versions, table="package", name="mojo"):
    first = f'[[{table}]]\nname = "app"\nversion = "9.9"\ndependencies = [{{ name = "mojo" }}]\n\n'
    return first + "".join(f'[[{table}]]\nname = "{name}"\nversion = "{v}"\n\n' for v in versions)


def notes(found):
    return [(each.path, each.line) for each in found.notes]


@pytest.mark.parametrize(
    ("package", "constraint", "code", "expected"),
    [
        ("mojo", ">=0.26.1", OLD, "0.26.1"),
        ("mojo", ">=0.26.1", ANY, "0.26.1"),
        ("mojo", ">=0.26.1", NEW, "0.26.2"),
        ("mojo", ">=0.26.1", NEWEST, "1.1.0"),
        ("mojo", ">=0.26.1.0.dev2025122805,<0.27", OLD, "0.26.1"),
        ("mojo", "==0.26.1.0.dev2025122805", NEW, "0.26.1"),
        ("mojo", ">=0.25", OLD, "0.25.7"),
        ("mojo", ">=0.26", OLD, "0.26.1"),
        ("mojo", ">= 0.25.6, != 0.25.*", OLD, "0.26.1"),
        ("mojo", ">0.26.2", NEW, "1.0.0"),
        ("mojo", ">1.2", NEW, "1.3.0"),
        ("mojo", ">=1.4", NEW, "1.4.0"),
        ("mojo", ">=1.0,!=1.0.0", NEW, "1.1.0"),
        ("mojo", "0.25.*", OLD, "0.25.7"),
        ("mojo", "0.26.*", NEW, "0.26.2"),
        ("mojo", "0.26.2.0.*", NEW, "0.26.2"),
        ("mojo", "1.*", NEW, "1.0.0"),
        ("mojo", "=1.2", NEW, "1.2.0"),
        ("mojo", "1.1", NEW, "1.1.0"),
        ("mojo", "==1.1.1", NEW, "1.1.1"),
        ("mojo", "~=0.26.1", NEW, "0.26.2"),
        ("mojo", "~=0.26.1.0", NEW, "0.26.1"),
        ("mojo", "0.26.1.*|>=1.2", OLD, "0.26.1"),
        ("mojo", "0.26.1.*|>=1.2", NEW, "1.2.0"),
        ("mojo", "==1.2.0 release", NEW, "1.2.0"),
        ("mojo", "<1.0", OLD, "0.26.2"),
        ("mojo", "<=1.1", NEW, "1.1.0"),
        ("mojo", "*", NEW, "1.2.0"),
        ("mojo", "*", MIXED, "0.26.2"),
        ("mojo", "==1.0.0b2", NEW, "1.0.0b2"),
        ("mojo", "1.0.0b1", NEW, "1.0.0b1"),
        ("mojo", ">=1.0.0b2.dev2026050805,<2", NEW, "1.0.0b2"),
        ("mojo", ">=25.5.0,<26", OLD, "25.5"),
        ("mojo-compiler", "==1.1.0", NEW, "1.1.0"),
        ("max", "==26.7", NEW, "1.2.0"),
        ("modular", "==26.6.0", NEW, "1.1.0"),
        ("max", "26.4.*", NEW, "1.0.0b2"),
        ("max", ">=26.3.0.dev2026040105", NEW, "1.0.0b1"),
        ("max", "26.*", OLD, "0.26.1"),
        ("max", ">=26.8,<27", NEW, "1.3.0"),
        ("max", "<27", NEW, "1.2.0"),
        ("max", "<27", OLD, "0.26.2"),
        ("max", "<26", OLD, "0.25.7"),
        ("max", "<25.4", OLD, "25.3"),
        ("max", ">=25.7", OLD, "0.25.7"),
        ("max", ">=24.6.0,<25", OLD, "24.6"),
        ("max", ">=24.6", NEW, "0.26.2"),
    ],
)
def test_a_constraint_and_the_code_choose_a_version(package, constraint, code, expected, tmp_path):
    mojo = project(tmp_path, {"pixi.toml": pixi(constraint, package), "a.mojo": code}).mojo
    assert (mojo.version, mojo.source) == (expected, "pixi.toml")


SAYING_1_1 = [
    ("pixi.toml", "[dependencies]\n'mojo' = { version = '1.1.*', channel = 'x' }"),
    ("pixi.toml", '[dependencies.mojo]\nchannel = "x"\nversion = "1.1.*"'),
    ("pixi.toml", '[tasks]\nmojo = "0.26.1"\n[pypi-dependencies]\nmojo = "==1.1"'),
    ("pixi.toml", '[dependencies]\nmojo = ">=1.0"\nmax = "==26.6"'),
    ("pixi.toml", '[dependencies]\nmojo = "1.2"\n[target.linux-64.dependencies]\nmojo = "1.1"'),
    ("pixi.toml", '[feature.a.dependencies]\nmojo = "1.2"\n[feature.b.dependencies]\nmojo = "1.1"\n[environments]\ndefault = ["b"]'),
    ("pixi.toml", '[feature.only.dependencies]\nmojo = "1.1"'),
    ("pixi.toml", '[package.build-dependencies]\nmojo-compiler = "=1.1"'),
    ("mojoproject.toml", pixi("26.6.*", "max")),
    ("pyproject.toml", '[project]\ndependencies = [\n  # "mojo==0.26.1",\n  "mojo-thing>=9",\n  "mojo==1.1.0",\n]'),
    ("pyproject.toml", '[project]\nkeywords = ["mojo", "max"]\ndependencies = ["Modular[all] (==26.6)"]'),
    ("pyproject.toml", "[project]\ndependencies = [\"mojo==1.2; sys_platform == 'darwin'\", \"mojo==1.1; sys_platform == 'linux'\"]"),
    ("pyproject.toml", '[project.optional-dependencies]\nbuild = ["mojo_compiler==1.1"]'),
    ("pyproject.toml", '[dependency-groups]\ndev = [{include-group = "x"}, "mojo~=1.1.0"]'),
    ("pyproject.toml", '[tool.pixi.dependencies]\nmojo = "1.1.*"'),
    ("pyproject.toml", '[tool.poetry.dependencies]\nmojo = "^1.1"'),
    ("pyproject.toml", '[tool.poetry.group.dev.dependencies]\nmojo = { version = ">=1.1 <1.2 || 3" }'),
    ("requirements.txt", "-i https://example.invalid\n# mojo==1.2\nmojo==1.1.0 \\\n  --hash=sha256:00  # mojo==1.0\n"),
    ("requirements-dev.txt", "max[serve] == 26.6"),
    ("requirements/base.in", "mojo @ https://example.invalid/mojo-1.1.0-py3-none-any.whl"),
    ("environment.yml", "name: max\nchannels: [max]\ndependencies:\n  - python=3.12\n  - some::mojo=1.1=release"),
    ("environment.yml", "dependencies:\n  - mojo[version='>=1.1,<2']"),
    ("environment.yaml", "dependencies:\n  - pip\n  - pip:\n      - mojo==1.1"),
    (".mojo-version", "# the compiler\nv1.1\n"),
    ("pixi.lock", pixi_lock(cuda="1.2.0", default="1.1.0.dev2026090105")),
    ("pixi.lock", "- conda: https://example.invalid/linux-64/mojo-1.1.0-release.conda"),
    ("pixi.lock", "environments:\n  default:\n    packages:\n      linux-64:\n      - pypi: https://example.invalid/mojo_compiler-1.1.0-py3-none-any.whl"),
    ("magic.lock", pixi_lock(default="1.1.0")),
    ("uv.lock", toml_lock("1.1.0")),
    ("poetry.lock", toml_lock("26.6.0", name="max")),
    ("pylock.toml", toml_lock("1.1.0", table="packages")),
    ("pylock.dev.toml", 'packages = [{ name = "mojo", version = "1.1.0" }]'),
]  # fmt: skip


@pytest.mark.parametrize(("name", "text"), SAYING_1_1)
def test_each_kind_of_file_is_read_however_it_was_saved(name, text, tmp_path):
    saved = [
        text.encode(),
        text.encode("utf-16"),
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        f"# café\n{text}".encode("latin-1"),
    ]
    for raw in saved:
        mojo = project(tmp_path, {name: raw, "a.mojo": NEW}).mojo
        assert (mojo.version, mojo.source) == ("1.1.0", name)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.mojo": OLD}, "0.26.1"),
        ({"a.mojo": MIXED}, "0.26.2"),
        ({"a.mojo": NEW}, "1.0.0"),
        ({"a.mojo": NEWEST}, "1.1.0"),
        ({"a.mojo": NEW, "b.mojo": NEWEST, "c.mojo": NEWEST, "stray.mojo": OLD}, "1.1.0"),
        ({"a.mojo": "from memory import x\n", "memory.mojo": ""}, "1.0.0"),
        ({"a.mojo": ANY, "old/b.mojo": OLD, "migrate-dtypes.toml": 'exclude = "old"'}, "1.0.0"),
    ],
)
def test_without_a_manifest_the_code_decides(files, expected, tmp_path):
    mojo = project(tmp_path, files).mojo
    assert (mojo.version, mojo.source) == (expected, "code")


def test_calendar_versions_and_betas_sort_where_they_were_released():
    ordered = ["24.6", "25.5", "0.25.7", "0.26.1.0.dev1", "1.0.0b1", "26.4", "1.0", "1.2"]
    assert sorted(set(ordered), key=release) == ordered


@pytest.mark.parametrize(
    ("files", "expected", "said"),
    [
        ({"pixi.lock": pixi_lock(default="1.2.0", b="1.2.0"), "pixi.toml": pixi(">=1")}, "1.2.0", []),
        ({"pixi.lock": pixi_lock(default="1.0.0b2"), "pixi.toml": pixi("1.0.*")}, "1.0.0b2", []),
        ({"pixi.lock": pixi_lock(a="0.26.1.0", default="1.2.0")}, "1.2.0", [("pixi.lock", 10)]),
        ({"pixi.lock": pixi_lock(default="1.1.0"), "pixi.toml": pixi("1.2")}, "1.1.0", [("pixi.toml", 2)]),
        ({"pixi.lock": pixi_lock(default="0.26.1.0"), "pixi.toml": pixi("1.2")}, "1.2.0", [("pixi.lock", 10)]),
        ({"uv.lock": toml_lock("0.26.1.0", "1.2.0")}, "1.2.0", [("uv.lock", 7)]),
        ({"uv.lock": toml_lock("1.1", "1.2"), ".mojo-version": "1.2"}, "1.2.0", [("uv.lock", 7)]),
        ({"uv.lock": toml_lock("1.1"), "pixi.toml": "[dependencies\nmojo"}, "1.1.0", [("pixi.toml", 1)]),
        ({"pixi.toml": pixi(">=0.26.1"), "a.mojo": ANY}, "0.26.1", []),
        ({"pixi.toml": pixi("1.2"), "t/pixi.toml": "{{ mojo }}", "t/a.mojo": ""}, "1.2.0", [("t/pixi.toml", 1)]),
    ],
)  # fmt: skip
def test_files_that_disagree_are_named(files, expected, said, tmp_path):
    found = project(tmp_path, {"a.mojo": NEW, **files})
    assert (found.mojo.version, notes(found)) == (expected, said)
    assert Project(tmp_path, {"mojo-version": "1.2"}).notes == []


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("pixi.toml", '[dependencies]\nmojo = "1.2', "not valid TOML"),
        ("pixi.toml", '[dependencies]\nmojo =\xa0"1.2"', "line 2 holds a no-break space"),
        ("pixi.toml", "[dependencies]\nmojo = \u201c1.2\u201d", "line 2 holds a left double quotation mark"),
        ("environment.yml", "name:\xa0x\ndependencies:\n- mojo=1.2", "line 1 holds a no-break space"),
        ("pixi.toml", pixi("latest"), "'mojo latest' is not a version constraint"),
        ("pixi.toml", "[dependencies]\nmojo = 1.2", "'mojo = 1.2' is not a version constraint"),
        ("pixi.toml", pixi(">=1.2,<1.1"), "no Mojo release satisfies mojo >=1.2,<1.1"),
        ("pixi.toml", pixi("1.2").encode("utf-32"), "save it as UTF-8"),
        ("pixi.toml", pixi("1.2").encode("utf-16-le"), "save it as UTF-8"),
        ("requirements.txt", "mojo=1.2", "'mojo=1.2' is not a version constraint"),
        (".mojo-version", "nightly", "is not a version constraint"),
        ("uv.lock", toml_lock("1.2") + "<<<<<<< HEAD\n", r"not valid TOML.*line 10"),
        ("pixi.lock", pixi_lock(default="1.2").replace("    packages", "<<<<<<< HEAD\n    packages"), "not valid YAML.*line"),
        ("environment.yml", "mojo: " + "[" * 100_000, "nest"),
    ],
    ids=lambda value: str(value)[:30],
)  # fmt: skip
def test_a_broken_file_is_an_error_unless_the_version_is_given(name, text, cause, tmp_path):
    with pytest.raises(MigrationError, match=f"^{name}.*{cause}.*--mojo-version"):
        _ = project(tmp_path, {name: text, "a.mojo": NEW}).mojo
    given = migrator.plan_migration(tmp_path, mojo_version="1.1", machines=["arm64"])
    assert given.mojo_version == "1.1.0"


def test_a_lock_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "MAX_BYTES", 10)
    with pytest.raises(MigrationError, match=r"uv\.lock is larger than the limit"):
        _ = project(tmp_path, {"uv.lock": toml_lock("1.2")}).mojo


def test_the_lock_beside_the_code_is_read_even_if_git_ignores_it(tmp_path):
    files = {".gitignore": "*.lock", "lib/uv.lock": toml_lock("1.1"), "lib/src/a.mojo": NEW}
    project(tmp_path, files | {"pyproject.toml": '[project]\ndependencies = ["numpy"]'})
    commit(tmp_path)
    for path in (tmp_path, tmp_path / "lib/src"):
        mojo = Project(path, {}).mojo
        assert (mojo.version, mojo.source) == ("1.1.0", "lib/uv.lock")


def test_a_member_of_a_workspace_takes_the_workspaces_lock(tmp_path):
    member = {"lib/pyproject.toml": '[project]\ndependencies = ["mojo>=1"]', "lib/a.mojo": NEW}
    project(tmp_path, member | {"uv.lock": toml_lock("1.1")})
    commit(tmp_path)
    assert Project(tmp_path, {}).mojo.version == "1.1.0"
    assert Project(tmp_path / "lib", {}).mojo.source == "../uv.lock"


def test_a_folder_of_another_dialect_is_left_to_its_own_run(tmp_path):
    mini = quant("mini")
    old = mini.replace("def ", "fn ").replace("std.", "").replace("Mini", "Elder")
    files = {"pixi.toml": pixi("1.2"), "a.mojo": NEW, "mini.mojo": mini}
    project(tmp_path, files | {"old/pixi.toml": pixi("0.26.1"), "old/elder.mojo": old})
    plan = migrator.plan_migration(tmp_path)
    assert not any(each.path.startswith("old/") for each in plan.changes)
    assert list(statuses(plan).values()) == ["migrated"]
    assert b"old/pixi.toml gives Mojo 0.26.1" in command(tmp_path).stderr
    alone = migrator.plan_migration(tmp_path / "old")
    assert (alone.mojo_version, list(statuses(alone).values())) == ("0.26.1", ["migrated"])


def test_a_beta_gets_the_names_that_it_has(tmp_path):
    plan = migrator.plan_migration(fixture("packed", tmp_path, "1.0.0b2"), fix_hazards=True)
    emitted = b"".join(each.after for each in plan.changes)
    assert plan.mojo_version == "1.0.0b2" and b"def " in emitted
    assert not any(each in emitted for each in (b"\nfn ", b"unsafe_offset", b"unsafe_bitcast"))


def test_a_lock_that_forks_by_platform_is_read_for_linux(tmp_path):
    lock = "".join(
        f'[[package]]\nname = "mojo"\nversion = "{version}"\n'
        f"resolution-markers = [\"sys_platform {sign} 'darwin'\"]\n\n"
        for version, sign in (("1.2.0", "=="), ("1.1.0", "!="))
    )
    assert project(tmp_path, {"uv.lock": lock, "a.mojo": NEW}).mojo.version == "1.1.0"


@pytest.mark.parametrize(
    "including",
    [
        {"requirements.txt": "-r deps/all.txt"},
        {"environment.yml": "dependencies:\n  - pip:\n    - --requirement=deps/all.txt"},
        {"pyproject.toml": '[tool.setuptools.dynamic]\ndependencies = {file = "deps/all.txt"}'},
    ],
)
def test_included_requirements_are_followed(including, tmp_path):
    files = {"deps/all.txt": "-c pins.txt", "deps/pins.txt": "-r all.txt\nmojo==1.1", "a.mojo": NEW}
    mojo = project(tmp_path, files | including).mojo
    assert (mojo.version, mojo.source) == ("1.1.0", "deps/pins.txt")
