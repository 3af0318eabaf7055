"""Programs in which an alias, a handler or the order of evaluation decides the result."""

from pathlib import Path

import pytest

import migrator
from tests import support

FILES = {
    path.name: path.read_text() for path in sorted(Path(__file__).with_name("traps").iterdir())
}
ARE_EXACT = {"aug_order.mojo", "dict_chain.mojo", "realloc.mojo", "ref_pun.mojo"}
"""These hold a true decode, which must not be moved. The others only seem to."""


def test_no_conversion_is_called_exact_on_a_stale_value(tmp_path):
    plan = migrator.plan_migration(support.write(tmp_path, FILES))
    exact = {t.path for t in plan.targets for c in t.conversions if c.original_vs_native.equivalent}
    assert exact == ARE_EXACT


@pytest.mark.compiler
@pytest.mark.long
def test_they_print_the_same_after_a_migration(tmp_path):
    names = [name.removesuffix(".mojo") for name in FILES]
    main = "".join(f"import {name}\n" for name in names) + "\ndef main() raises:\n"
    support.write(
        tmp_path, FILES | {"main.mojo": main + "".join(f"    {n}.run()\n" for n in names)}
    )
    before = support.run("1.2", tmp_path, "main.mojo", "--disable-warnings")
    support.migrate(tmp_path, accept=support.BFLOAT16)
    assert support.run("1.2", tmp_path, "main.mojo", "--disable-warnings") == before
