import pytest

from tests import support


def pytest_addoption(parser):
    parser.addoption(
        "--all-compilers", action="store_true", help="use all six measured Mojo versions"
    )
    parser.addoption(
        "--refresh", action="store_true", help="rewrite expected patches and generated docs"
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
