"""The garbage of closing commands is collected, and the collector is then left as it was."""

import gc
from weakref import ref

import pytest

from migrator.plan.garbage import collecting_what_is_new


class Cycle:
    def __init__(self):
        self.own = self


def test_only_what_is_new_is_collected():
    before, held = gc.get_threshold(), Cycle()
    with pytest.raises(KeyError), collecting_what_is_new():
        old, new = ref(held), ref(Cycle())
        del held
        gc.collect()
        assert old() and not new()
        raise KeyError
    gc.collect()
    assert not old() and gc.get_threshold() == before
