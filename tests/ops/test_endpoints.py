import socket
import time

import pytest
from tests.support.telemetry import get, scrape, total

from offermatch.errors import SettingsError
from offermatch.settings import Settings
from offermatch.telemetry import health as health_module
from offermatch.telemetry import http, metrics
from offermatch.telemetry.health import Health
from offermatch.telemetry.setup import observed


@pytest.fixture
def health():
    return Health(timeout_s=60)


@pytest.fixture
def port(health):
    with observed(Settings(http_port=0), health) as port:
        yield port


def test_probes_follow_the_loop(health, port, monkeypatch):
    def statuses_at(seconds):
        monkeypatch.setattr(health_module, "monotonic", lambda: seconds)
        return get(port, "/healthz")[0], get(port, "/readyz")[0]

    assert statuses_at(1000) == (200, 503)
    health.beat()
    health.ready()
    assert statuses_at(1059) == (200, 200)
    assert statuses_at(1061) == (503, 503)
    health.beat()
    health.not_ready("catching up")
    assert statuses_at(1062) == (200, 503)
    assert get(port, "/readyz")[1] == "catching up\n"
    assert get(port, "/")[0] == 404


def test_a_replaced_gauge_drops_its_old_series(port):
    metrics.LAG.replace({("offers", "0"): 5, ("offers", "1"): 7})
    assert total(scrape(port), "offermatch_consumer_lag") == 12
    metrics.LAG.replace({("offers", "1"): 2})
    assert total(scrape(port), "offermatch_consumer_lag") == 2


def test_age_counts_from_the_time_set(port):
    metrics.CATALOGUE_AGE.set(time.time() - 5000)
    assert 5000 <= total(scrape(port), "offermatch_catalogue_age_seconds") < 5300


def test_latency_sampling_favours_no_place_in_a_batch(port):
    for _ in range(7):
        metrics.LATENCY.record_all([1, 2, 4, 8], "realtime")
        metrics.LATENCY.record_all([-3], "bulk")
    samples = scrape(port)
    assert total(samples, "offermatch_decision_latency_seconds_sum", lane="realtime") == 15
    assert total(samples, "offermatch_decision_latency_seconds_count", lane="bulk") == 1


def test_a_taken_port_is_an_error_only_if_it_was_asked_for(health, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        taken = other.getsockname()[1]
        with (
            pytest.raises(SettingsError, match="--http-port"),
            observed(Settings(http_port=taken), health),
        ):
            pass
        monkeypatch.setattr(http, "DEFAULT_PORT", taken)
        with observed(Settings(), health) as port:
            assert port != taken
            assert get(port, "/healthz") == (200, "ok\n")
