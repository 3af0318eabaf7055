"""The SARIF log has what GitHub's code scanning requires."""

import json

from migrator.catalog.rules import rule_ids
from migrator.output.report.sarif import _rule
from tests.support import command, write

LITERAL = "    _ = Float8_e8m0fnu(1.0)\n"
UNUSED = "    pass  # migrate-dtypes: ignore[native-moves]\n"


def results(root, source):
    write(root, {"a.mojo": source})
    return json.loads(command(root, "--output-format", "sarif").stdout)["runs"][0]["results"]


def test_every_rule_is_described():
    for name in rule_ids():
        described = _rule(name)
        short, full = (described[key]["text"] for key in ("shortDescription", "fullDescription"))
        assert 10 < len(short) <= 160 and len(full) <= 1024, name
        assert described["help"]["text"].startswith(full[:40])


def test_a_region_covers_the_code_or_else_the_rest_of_its_line(tmp_path):
    source = 'def f():\n    _ = "🔥", Float8_e8m0fnu(1.0)\n' + UNUSED
    lines, covered = source.splitlines(), []
    for each in results(tmp_path, source.replace("\n", "\r\n").encode()):
        region = each["locations"][0]["physicalLocation"]["region"]
        assert region["startLine"] == region["endLine"]
        line = lines[region["startLine"] - 1]
        covered.append(line[region["startColumn"] - 1 : region["endColumn"] - 1])
    assert covered == ["1.0", "# migrate-dtypes: ignore[native-moves]"]


def test_fingerprints_are_distinct_and_survive_edits_around_them(tmp_path):
    def fingerprints(source):
        found = results(tmp_path, source)
        return [each["partialFingerprints"]["ruleAndLine/v1"] for each in found]

    before = fingerprints("def f():\n" + LITERAL * 2 + UNUSED)
    moved = f"# new\n\ndef f():\n    if True:\n    {LITERAL}    print(1)\n{LITERAL}{UNUSED}"
    assert fingerprints(moved) == before
    assert len(set(before)) == 3
