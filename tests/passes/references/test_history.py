"""Changelogs and release notes get no edit and no note."""

import pytest

import migrator
from migrator.passes.references.history import is_history
from tests.support import after, quant, write

EXAMPLE = "```mojo\n# Pack it\nfrom mini import Mini\nprint(Mini.pack(1.5).unpack())\n```\n"


@pytest.mark.parametrize(
    "path",
    """CHANGELOG.md ChangeLog docs/changelog-released.md nightly-changelog.mdx CHANGES.rst
    History.md NEWS NEWS-1.2 RELEASES.md RELEASE_NOTES_v2.txt v1-release-notes.md docs/whatsnew.md
    docs/Release-Notes/1.0.md releasenotes/notes/a.md changelog.d/12.bugfix .changeset/a.md
    docs/releases/v1.md""".split(),
)
def test_files_that_are_history(path):
    assert is_history(path, b"text", 0)


@pytest.mark.parametrize(
    "path",
    """README.md newsletter.md RELEASING.md docs/exchanges.md training-history.md history.mojo
    news/feed.🔥 release/README.md history.json""".split(),
)
def test_files_that_are_not(path):
    assert not is_history(path, b"text", 0)


@pytest.mark.parametrize(
    "page",
    [
        "# Tool\nNOW\n## Changelog\nPAST\n### 1.0\nPAST\n## Usage\nNOW\n",
        "## 📝 Release Notes\r\n```sh\r\n# a comment\r\n```\r\nPAST\r\n# Usage\r\nNOW",
        "NOW\n\nVersion history\n===\n\n1.0\n---\nPAST\n\n---\nPAST\n\nUsage\n=====\nNOW",
        "```sh\n# Changelog\n```\nNOW\n## How to write a changelog\nNOW\n## History\nNOW",
    ],
)
def test_sections(page):
    source = page.encode()
    for offset in range(len(source)):
        if source.startswith((b"NOW", b"PAST"), offset):
            assert is_history("README.md", source, offset) == source.startswith(b"PAST", offset)


def test_a_migration_leaves_history_alone(tmp_path):
    past = f"Added mini.mojo.\n\n{EXAMPLE}"
    files = {
        "mini.mojo": quant("mini"),
        "main.mojo": "from mini import Mini\n\ndef main():\n    print(Mini.pack(1.1).unpack())\n",
        "CHANGELOG.md": past,
        "README.md": f"{EXAMPLE}\n## Changelog\n\n{past}",
        "guide.rst": past,
        "release": "#!/bin/sh\nmojo format mini.mojo\n",
    }
    plan = migrator.plan_migration(write(tmp_path, files))
    assert "CHANGELOG.md" not in [change.path for change in plan.changes]
    usage, _, history = after(plan, "README.md").partition("## Changelog\n\n")
    assert "Mini.pack" not in usage and history == past
    assert {(note.path, note.rule) for note in plan.findings if note.rule.startswith("stale")} == {
        ("guide.rst", "stale-doc"),
        ("guide.rst", "stale-reference"),
        ("release", "stale-reference"),
    }
