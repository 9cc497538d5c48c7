"""A `read_committed` consumer that notes when each decision became visible."""

import threading
import time
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from benchmarks.harness.processes import PATIENCE_S, BenchmarkError, Child


class Arrival(NamedTuple):
    at: float
    key: bytes
    value: bytes


class Reader:
    def __init__(self, brokers: str, topic: str) -> None:
        self.arrivals: list[Arrival] = []
        self._consumer = Consumer(
            {
                "bootstrap.servers": brokers,
                "group.id": f"{topic}-reader",
                "isolation.level": "read_committed",
                "enable.auto.commit": False,
            }
        )
        partitions = self._consumer.list_topics(topic, PATIENCE_S).topics[topic].partitions
        self._consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in partitions])
        self._arrived = threading.Condition()
        self._wanted = 0
        self._closing = False
        self._thread = threading.Thread(target=self._read, daemon=True)
        self._thread.start()

    def wait_for(self, count: int, worker: Child) -> None:
        """Block until `count` decisions have arrived in all. Raises if they stop coming."""
        seen, deadline = -1, 0.0
        with self._arrived:
            self._wanted = count
            while not self._arrived.wait_for(lambda: len(self.arrivals) >= count, timeout=1):
                worker.require_alive()
                if len(self.arrivals) > seen:
                    seen, deadline = len(self.arrivals), time.monotonic() + 60
                elif time.monotonic() > deadline:
                    raise BenchmarkError(f"only {seen} of {count} decisions came; see {worker.log}")

    def close(self) -> None:
        self._closing = True
        self._thread.join()
        self._consumer.close()

    def _read(self) -> None:
        while not self._closing:
            if (first := self._consumer.poll(0.2)) is None:
                continue
            messages = [first, *self._consumer.consume(10_000, timeout=0)]
            now = time.perf_counter()
            with self._arrived:
                self.arrivals += [
                    Arrival(now, m.key(), m.value()) for m in messages if not m.error()
                ]
                if len(self.arrivals) >= self._wanted:
                    self._arrived.notify()
