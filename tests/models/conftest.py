import pytest
from tests.support.models import lively_bundle, tiny_bundle

from offermatch.cli.main import run


@pytest.fixture(autouse=True)
def _own_engine_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def lively(tmp_path_factory):
    return lively_bundle(tmp_path_factory.mktemp("lively"))


@pytest.fixture(scope="session")
def good(tmp_path_factory):
    return tiny_bundle(tmp_path_factory.mktemp("good"), "good")


@pytest.fixture(scope="session")
def bad(tmp_path_factory):
    return tiny_bundle(tmp_path_factory.mktemp("bad"), "bad", inverted=True)


@pytest.fixture
def cli(capsys):
    def invoke(*arguments):
        status = run([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        return status, captured.out + captured.err

    return invoke
