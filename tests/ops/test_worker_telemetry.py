"""A real worker on real Kafka, seen from outside."""

import json
import socket
from contextlib import closing

import pytest
from tests.support.kafka import PATIENCE_S, free_port
from tests.support.telemetry import TRACE_ID, get, http_receiver, scrape, total, traceparent
from tests.support.worker import Stage, offer_for, products, wait_for

CATALOGUE = products(20)


@pytest.fixture
def stage(kafka_settings):
    with closing(Stage(kafka_settings)) as stage:
        stage.send(stage.topics.products, CATALOGUE)
        yield stage


def traced(offer):
    return {"value": offer, "headers": [traceparent()]}


def test_spans_metrics_and_logs_of_a_worker_process(stage, monkeypatch, capfd):
    port, topics = free_port(), stage.topics
    with http_receiver() as receiver:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.endpoint)
        monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "100")
        stage.send(topics.offers, [traced(offer_for(CATALOGUE[0], "first"))])
        worker = stage.spawn(http_port=port)
        decision = stage.decided("first")
        wait_for(lambda: receiver.named("process"), "the batch's span")
        spans = list(receiver.spans)
        stage.send(topics.offers, [offer_for(CATALOGUE[0], "again")])
        stage.send(topics.offers, [{"key": "bad", "value": b"junk", "headers": [traceparent()]}])
        stage.settle()

        def settled():
            samples = scrape(port)
            counted = total(samples, "offermatch_effects_total") == 3
            lags = [each.value for each in samples if each.name == "offermatch_consumer_lag"]
            return counted and lags and not any(lags) and samples

        samples = wait_for(settled, "three effects and no lag")
        assert get(port, "/healthz")[0] == get(port, "/readyz")[0] == 200
        worker.terminate()
        assert worker.wait(PATIENCE_S) == 0

    (batch,) = (span for span in spans if span.name == f"process {topics.offers}")
    assert [link.trace_id.hex() for link in batch.links] == [TRACE_ID]
    children = {span.name for span in receiver.spans if span.parent_span_id == batch.span_id}
    assert children >= {"retrieve", "cache", "tokenise", "infer", "decide", "publish"}
    (created,) = receiver.named(f"create {topics.decisions}")
    assert stage.headers["first"]["traceparent"].decode().split("-")[1:3] == [
        TRACE_ID,
        created.span_id.hex(),
    ]

    assert total(samples, "offermatch_decisions_total", outcome=decision.outcome) == 2
    assert total(samples, "offermatch_dead_letters_total") == 1
    assert total(samples, "offermatch_catalogue_products") == len(CATALOGUE)
    assert total(samples, "offermatch_model_info", digest=decision.model.digest) == 1
    for name, labels in {
        "offermatch_catalogue_age_seconds": {},
        "offermatch_cache_lookups_total": {"result": "hit"},
        "offermatch_decision_latency_seconds_sum": {"lane": "realtime"},
        "offermatch_batch_size_count": {"lane": "realtime", "closed_by": "timeout"},
        "offermatch_stage_duration_seconds_sum": {"stage": "decode"},
        "messaging_client_consumed_messages_total": {"messaging_destination_name": topics.offers},
    }.items():
        assert total(samples, name, **labels) > 0, name

    lines = [json.loads(line) for line in capfd.readouterr().err.splitlines()]
    assert [line["level"] for line in lines if line.get("trace_id") == TRACE_ID] == ["warning"]


def test_a_collector_that_never_answers_costs_no_offers(stage, monkeypatch):
    offers = [offer_for(CATALOGUE[number % 20], f"o{number}") for number in range(400)]
    with socket.create_server(("127.0.0.1", 0)) as mute:
        endpoint = f"http://127.0.0.1:{mute.getsockname()[1]}"
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
        # Longer than the test waits, so any wait for the exporter fails it. The queue overflows.
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", str(1000 * PATIENCE_S))
        monkeypatch.setenv("OTEL_BSP_MAX_QUEUE_SIZE", "16")
        monkeypatch.setenv("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "8")
        stage.send(stage.topics.offers, map(traced, offers))
        worker = stage.spawn()
        stage.settle()
        worker.terminate()
        assert worker.wait(PATIENCE_S) == 0

    assert {key: len(each) for key, each in stage.history.items()} == {
        offer.offer_id: 1 for offer in offers
    }
    assert all(TRACE_ID.encode() in each["traceparent"] for each in stage.headers.values())
