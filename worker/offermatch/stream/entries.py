"""What passes from the readers to the judge, and from the judge to the committer."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec import Struct

from offermatch.state.book import Changes
from offermatch.state.events import Event
from offermatch.telemetry import instruments
from offermatch.telemetry.tracing import BatchTrace, Header, Headers

Partition = tuple[str, int]


class Output(Struct, gc=False):
    topic: str
    key: bytes | None
    value: bytes | None
    headers: list[Header]
    # -1 leaves it to the partitioner.
    partition: int = -1


class DeadLetter(Struct, gc=False):
    output: Output
    cause: str
    pauses_partition: bool = False


class ReleaseRematching(Struct, gc=False):
    home: int


class ReleasePartitions(Struct):
    home: int
    end_offsets: dict[Partition, int]


# An Output is a record on its way home. None only moves the offset, past a transaction marker.
Work = Event | Output | DeadLetter | ReleaseRematching | ReleasePartitions | None


class Entry(Struct, gc=False):
    """An input record, decoded."""

    partition: Partition
    next_offset: int
    headers: Headers
    work: Work


@dataclass
class Parcel:
    """Everything that one batch wants committed. Several may share a transaction."""

    trace: BatchTrace | None = None
    outputs: list[Output] = field(default_factory=list)
    offsets: dict[Partition, int] = field(default_factory=dict)
    changes: Changes = field(default_factory=Changes)
    ledgers: dict[int, bytes] = field(default_factory=dict)
    # Metrics wait for the commit, so that discarded work is not counted twice.
    counts: Counter[tuple[instruments.Counter, str]] = field(default_factory=Counter)
    lane: str = ""
    sent_at_ms: list[int] = field(default_factory=list)
    # The set of partitions to read has changed.
    reopens: bool = False


def discard(parcels: Iterable[Parcel], why: str = "discarded") -> None:
    for parcel in parcels:
        if parcel.trace:
            parcel.trace.end(why)
