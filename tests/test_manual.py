"""The manual says what the tool does, and the code has the shape that the manual gives it."""

import os
import re
import subprocess
import sys
import tomllib
from dataclasses import fields
from pathlib import Path

import pytest

from migrator.catalog.rules import rule, rule_ids
from migrator.cli import parser
from migrator.output.report.explain import explain_rule
from migrator.project.config import Config, load_config
from tests.passes.guarded import HEAD, SUM
from tests.support import ROOT, command, compiler, environment, fixture, write

README = (ROOT / "README.md").read_text()
GROUPS = {
    "hazards": "Traps of the native dtypes. In the examples, `x` is a Float32 and `n` an Int, both known only\nat run time.",
    "reports": "What a migration has to say.",
    "rewrites": "How each use of a struct changes. In the examples, `Mini` is an FP8 struct, and `a` and `b` are\nvalues of it.",
}


def block(text, language):
    return re.search(rf"```{language}\n(.*?)```", text, re.DOTALL)[1]


def shows(excerpt, output):
    """In an excerpt, `...` stands for any lines, or within a line for any text."""
    pattern = re.escape(excerpt).replace(re.escape("..."), ".*")
    return re.fullmatch(re.sub(r"(?m)^\.\*\\\n", r"(?:.*\\n)*?", pattern), output) is not None


def test_the_readme_example():
    *_, path = block(README, "sh").split()
    done = command(path, cwd=ROOT, text=True)
    assert block(README, "diff") in done.stdout
    assert shows(f"...\n{block(README, 'text')}...\n", done.stderr)


def test_the_readme_example_of_a_slice(tmp_path):
    write(tmp_path, {"a.mojo": HEAD + SUM})
    done = command(tmp_path, "--accept", "nan-bits,flush", text=True)
    assert re.findall(r"```diff\n(.*?)```", README, re.DOTALL)[1] in done.stdout


@pytest.mark.compiler
@pytest.mark.long
def test_the_tutorial(tmp_path):
    page = (ROOT / "docs/tutorial.md").read_text()
    console = "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL))
    steps = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", console)
    script = "".join(f"{{ {line}; }} 2>&1; echo END\n" for line, _ in steps)
    fixture("demo", tmp_path / "clone/fixtures/demo")
    tools = (Path(sys.executable).parent, compiler("1.2").parent, os.environ["PATH"])
    env = environment() | {"PATH": os.pathsep.join(map(str, tools))}
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_NAME": "Test", f"GIT_{role}_EMAIL": "test@example.invalid"}
    done = subprocess.run(
        ["sh", "-c", script], cwd=tmp_path / "clone", env=env, capture_output=True, text=True
    )
    for (line, excerpt), output in zip(steps, done.stdout.split("END\n")[:-1], strict=True):
        assert shows(excerpt, output), f"$ {line}\n{output}"


def test_every_link_leads_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    for page in pages:
        prose = re.sub(r"(?s)```.*?```|`[^`\n]*`(?!\])", "", page.read_text())
        for path, anchor in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", prose):
            headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (path or page.name)).read_text())
            anchors = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
            assert anchor in ("", *anchors), f"{page.name}: {path}#{anchor}"
    assert all(f"(docs/{page.name})" in README for page in pages[1:])


def test_ci_runs_the_readme_test_command():
    assert re.findall(r"```sh\n(.*)\n```", README)[1] in (ROOT / ".ci/run").read_text()


def test_the_rules_page_of_the_manual(expect):
    page = "# Rules\n\nThis page is generated from `rules/`. `migrate-dtypes --explain RULE` prints one entry.\n"
    for group, introduction in GROUPS.items():
        entries = "\n".join(explain_rule(rule(name)) for name in rule_ids(group))
        page += f"\n## {group.title()}\n\n{introduction}\n\n{entries}"
    expect(ROOT / "docs/rules.md", page)


def test_every_flag_and_setting_is_documented(tmp_path):
    page = (ROOT / "docs/command.md").read_text()
    assert set(re.findall(r"(?m)^\| `(--[\w-]+)", page)) == set(
        re.findall(r"\[(--[\w-]+)", parser().format_usage())
    )
    assert set(tomllib.loads(block(page, "toml"))) == {
        each.name.replace("_", "-") for each in fields(Config)
    }
    (tmp_path / "migrate-dtypes.toml").write_text(block(page, "toml"))
    assert load_config(tmp_path, {}).native == ("FP8",)
