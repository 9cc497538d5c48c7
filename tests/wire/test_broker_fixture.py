"""With no broker to be had, tests skip with advice, except in CI."""

import pytest
from tests.support.kafka import ADDRESS_VARIABLE, any_broker, free_port


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip), ("true", pytest.fail)])
def test_no_broker_is_a_skip_or_a_failure(monkeypatch, tmp_path, ci, outcome):
    monkeypatch.delenv(ADDRESS_VARIABLE, raising=False)
    monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{free_port()}")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CI", ci)
    either = (pytest.skip.Exception, pytest.fail.Exception)
    with pytest.raises(either, match="install Java 17") as caught, any_broker(tmp_path):
        pass
    assert caught.type is outcome.Exception
