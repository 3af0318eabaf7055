import zlib

import pytest

from migrator.mojo.usage import faults
from tests import support


def pytest_addoption(parser):
    parser.addoption(
        "--both-compilers", action="store_true", help="run every case on 0.26.1 and 1.2"
    )
    parser.addoption("--long", action="store_true", help="also run the tests that are marked long")
    parser.addoption("--all-compilers", action="store_true", help="use all measured Mojo versions")
    parser.addoption(
        "--refresh", action="store_true", help="rewrite expected patches and generated docs"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "version" in item.fixturenames:
            item.add_marker(pytest.mark.compiler)
    if not config.getoption("--long"):
        long = [item for item in items if item.get_closest_marker("long")]
        config.hook.pytest_deselected(items=long)
        items[:] = (item for item in items if item not in long)
    if not (config.getoption("--both-compilers") or config.getoption("--all-compilers")):
        items[:] = filter(has_its_turn, items)
    # The slow ones go first, so that no core waits for one at the end.
    items.sort(key=lambda item: not item.get_closest_marker("compiler"))


def has_its_turn(item):
    """A compile takes seconds, so the cases are dealt out to the compilers by their names."""
    if "version" not in item.fixturenames or item.get_closest_marker("on_both"):
        return True
    version = item.callspec.params["version"]
    turn = zlib.crc32(item.name.replace(version, "").encode()) >> 8
    return version == support.CI_VERSIONS[1 - turn % 2]


@pytest.fixture(autouse=True)
def compilers_are_for_marked_tests(request, monkeypatch):
    if not request.node.get_closest_marker("compiler"):
        monkeypatch.setattr(support, "compiler", lambda _: pytest.fail("mark this test `compiler`"))


@pytest.fixture(autouse=True)
def a_failed_analysis_fails_the_test(monkeypatch):
    monkeypatch.setattr(
        faults, "described", lambda error: pytest.fail(f"analysis failed: {error!r}")
    )


def pytest_generate_tests(metafunc):
    if "version" in metafunc.fixturenames:
        every = metafunc.config.getoption("--all-compilers")
        metafunc.parametrize("version", support.ALL_VERSIONS if every else support.CI_VERSIONS)


@pytest.fixture
def expect(request):
    """Compare text with a checked-in file, or rewrite the file under --refresh."""

    def check(path, text):
        if request.config.getoption("--refresh"):
            path.write_text(text)
        assert text == path.read_text(), "if the change is meant, run pytest --refresh"

    return check
