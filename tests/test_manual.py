"""The manual says what the tool does, and the code has the shape that the manual gives it."""

import re
import tomllib
from dataclasses import fields

from migrator.catalog.rules import rule, rule_ids
from migrator.cli import parser
from migrator.output.report.explain import explain_rule
from migrator.project.config import Config, load_config
from tests.passes.guarded import HEAD, SUM
from tests.support import ROOT, command, write

README = (ROOT / "README.md").read_text()
GROUPS = {
    "hazards": "Traps of the native dtypes. In the examples, `x` is a Float32 and `n` an Int, both known only\nat run time.",
    "reports": "What a migration has to say.",
    "rewrites": "How each use of a struct changes. In the examples, `Mini` is an FP8 struct, and `a` and `b` are\nvalues of it.",
}


def block(text, language):
    return re.search(rf"```{language}\n(.*?)```", text, re.DOTALL)[1]


def test_the_readme_example():
    *_, path = block(README, "sh").split()
    done = command(path, cwd=ROOT, text=True)
    assert block(README, "diff") in done.stdout
    assert set(block(README, "text").splitlines()) <= set(done.stderr.splitlines())


def test_the_readme_example_of_a_slice(tmp_path):
    write(tmp_path, {"a.mojo": HEAD + SUM})
    done = command(tmp_path, "--accept", "nan-bits,flush", text=True)
    assert re.findall(r"```diff\n(.*?)```", README, re.DOTALL)[1] in done.stdout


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
