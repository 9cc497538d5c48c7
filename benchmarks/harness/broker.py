"""The broker of `make kafka`, for the length of one benchmark."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.support.kafka import LocalKafka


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
            yield Broker(broker.address, broker.pid)
