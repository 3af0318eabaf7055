"""Manifests are read as pixi and uv read them, and the report names the file of each fact."""

import pytest

from tests import support

CODE = {"a.mojo": "def main():\n    pass\n"}
WORKSPACE = '[workspace]\nplatforms = ["osx-arm64"]\n'
PIN = '[dependencies]\nmojo = "==1.2.0"\n'


def first_line(root, files):
    done = support.command(support.write(root, CODE | {"pixi.toml": None} | files), text=True)
    return done.stderr.splitlines()[0]


@pytest.mark.parametrize(
    ("chosen", "manifest"),
    [
        ("1.1.0", '[package.host-dependencies."if(unix and not osx)"]\nmojo-compiler = "1.1.*"'),
        (
            "1.1.0",
            '[package.run-dependencies]\n"if(win)" = { mojo = "==1.0.0" }\n'
            '"if(host_platform == \'linux-64\')" = { mojo = "==1.1.0" }',
        ),
        ("1.0.0", '[dependencies]\nmojo = "*"\n[constraints]\nmojo = "<1.1"'),
        (
            "1.1.0",
            '[environments.old.dependencies]\nmojo = "==1.0.0"\n[environments.default.dependencies]\nmojo = "==1.1.0"',
        ),
        ("1.1.0", '[dependencies]\nmojo = "(<1.0|>=1.1),(>0.26.2,<1.2),!=1.0.0b1,!=1.0.0b2"'),
        (
            "1.1.0",
            '[pypi-dependencies]\nmojo = ">=1.2"\n[pypi-options.dependency-overrides]\nmojo = "==1.1.0"',
        ),
        ("1.1.0", '[dependencies]\nmojo = {\n  version = "==1.1.0",\n}'),
    ],
)
def test_the_version_in_a_pixi_manifest(chosen, manifest, tmp_path):
    said = first_line(tmp_path, {"pixi.toml": WORKSPACE + manifest})
    assert said.startswith(f"Mojo {chosen} (pixi.toml), arm64 (pixi.toml),")


GROUPS = '[dependency-groups]\nold = ["mojo==1.0.0"]\nnew = ["mojo==1.1.0"]\n'


@pytest.mark.parametrize(
    "settings",
    [
        GROUPS + 'dev = [{ include-group = "new" }]',
        GROUPS + 'dev = ["mojo==1.2.0"]\n[tool.uv]\ndefault-groups = ["new"]',
        '[project]\ndependencies = ["mojo>=1.2"]\n[tool.uv]\noverride-dependencies = ["mojo==1.1.0"]',
    ],
)
def test_the_version_that_uv_installs(settings, tmp_path):
    said = first_line(tmp_path, {"pyproject.toml": settings})
    assert said.startswith("Mojo 1.1.0 (pyproject.toml), x86-64 (by default),")


def test_nightlies_of_one_build_agree(tmp_path):
    pins = '[project]\ndependencies = ["max==26.3.0.dev2026030105", "mojo==0.26.3.0.dev2026030105"]'
    assert "0.26.2 and 1.0.0b1 both allow" in first_line(tmp_path, {"pyproject.toml": pins})
    assert support.report(tmp_path)["findings"] == []


def test_a_manifest_above_no_mojo_code_adds_no_machine(tmp_path):
    files = {
        "pixi.toml": WORKSPACE + PIN,
        "site/pixi.toml": '[workspace]\nplatforms = ["linux-64"]',
    }
    assert ", arm64 (pixi.toml)," in first_line(tmp_path, files)
    files["site/b.mojo"] = ""
    assert ", x86-64 + arm64 (pixi.toml, site/pixi.toml)," in first_line(tmp_path, files)


def test_platforms_that_cannot_be_read_are_an_error(tmp_path):
    files = {".mojo-version": "1.2.0", "pixi.toml": WORKSPACE + "oops\n"}
    said = first_line(tmp_path, files)
    assert "error: pixi.toml is not valid TOML" in said and "--machines" in said
