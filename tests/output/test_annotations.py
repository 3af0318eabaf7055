"""GitHub shows ten annotations of each level, so the worst come first and the rest are counted."""

from tests import support
from tests.passes.test_repairs import HEAD, LADDER, TABLE


def test_the_worst_are_shown_and_the_rest_counted(tmp_path):
    files = {f"exact{number}.mojo": TABLE for number in range(12)}
    files["wrong.mojo"] = HEAD + LADDER.replace("size <= 2.5", "size < 2.5")
    done = support.command(
        support.write(tmp_path, files), "--check", "--output-format", "github", text=True
    )
    lines = done.stdout.splitlines()
    assert len(lines) == 10
    assert lines[0].startswith("::notice file=wrong.mojo,line=5,")
    assert lines[-1] == "::notice title=4 more::4 kept-target; --check lists them"
