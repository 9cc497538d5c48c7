"""The broker of `make kafka`, for the length of one benchmark."""

import argparse
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from tests.support.kafka import LocalKafka
from tests.support.worker import wait_for

_WARM_UP_S = 8
_TIMEOUT_S = 20


class Broker(NamedTuple):
    address: str
    # None for a broker that was already running: its CPU then counts as "other".
    pid: int | None


def parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the flags that every benchmark on Kafka has."""
    flags = argparse.ArgumentParser(description=description)
    flags.add_argument("--data", type=Path, required=True, help="the folder of public data")
    flags.add_argument("--brokers", help="use this running broker, and start none")
    return flags


@contextmanager
def kafka(folder: Path, running: str | None = None) -> Iterator[Broker]:
    if running:
        yield Broker(running, None)
    else:
        with LocalKafka(folder / "kafka") as broker:
            _warm_up(broker.address)
            yield Broker(broker.address, broker.pid)


def _warm_up(address: str) -> None:
    """A new JVM spends three times the CPU on a transaction that a broker in service does."""
    topic, config = "warm-up", {"bootstrap.servers": address, "log_level": 3}
    admin = AdminClient(config)
    admin.create_topics([NewTopic(topic, 1)])[topic].result()
    # Without this, a transaction can wait for the group coordinator for ever.
    config["metadata.recovery.strategy"] = "none"
    producer = Producer(config | {"transactional.id": topic, "retry.backoff.ms": 2})
    with closing(Consumer(config | {"group.id": topic, "enable.auto.commit": False})) as consumer:
        consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
        # This makes the group coordinator, for which the first transaction would otherwise wait.
        wait_for(lambda: _has_coordinator(consumer, topic), "the group coordinator")
        producer.init_transactions(_TIMEOUT_S)
        group, deadline = consumer.consumer_group_metadata(), time.monotonic() + _WARM_UP_S
        while time.monotonic() < deadline:
            producer.begin_transaction()
            producer.send_offsets_to_transaction([TopicPartition(topic, 0, 0)], group, _TIMEOUT_S)
            for _ in range(10):
                producer.produce(topic, b"value" * 50, b"key")
            producer.commit_transaction(_TIMEOUT_S)
            consumer.consume(100, timeout=0)


def _has_coordinator(consumer: Consumer, topic: str) -> bool:
    try:
        return bool(consumer.committed([TopicPartition(topic, 0)], _TIMEOUT_S))
    except KafkaException:
        return False
