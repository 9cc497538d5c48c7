"""The worker while its registry is away."""

from contextlib import closing

from tests.support.kafka import read_all
from tests.support.worker import Stage, offer_for, products

from offermatch.telemetry import metrics


def test_a_registry_outage_is_waited_out_and_makes_no_dead_letters(
    kafka_settings, registry_url, gate
):
    [product] = products(1)
    with closing(Stage(kafka_settings.model_copy(update={"registry_url": registry_url}))) as stage:
        gate.failure = 401
        service = stage.start(registry_url=gate.url)
        stage.until(lambda: service.health.readiness_problem() == "waiting for the registry")
        gate.failure = None
        stage.until(lambda: service.health.readiness_problem() is None)

        gate.failure = 503
        unknown_id = {"key": "b", "value": b"\x00\x7f\xff\xff\xf0"}
        stage.send(stage.topics.offers, [offer_for(product, "a", candidates=[product]), unknown_id])
        stage.until(lambda: metrics.OUTAGE.value("registry"))
        assert service.health.liveness_problem() is None
        assert sum(stage.unread().values()) == 2

        gate.failure = None
        stage.settle()
        assert stage.last("a").product_id == product.product_id
        [letter] = read_all(kafka_settings.brokers, stage.topics.dead_letter)
        assert letter.key() == b"b"
        assert not metrics.OUTAGE.value("registry")
