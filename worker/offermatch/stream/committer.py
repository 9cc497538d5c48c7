"""Commits parcels, and only then lets the local store and the metrics know of them."""

from collections.abc import Sequence
from contextlib import ExitStack
from time import time

from confluent_kafka import KafkaException

from offermatch.stream.delivery import Delivery
from offermatch.stream.entries import Parcel, discard
from offermatch.stream.saver import Saver
from offermatch.stream.tenure import Tenure
from offermatch.telemetry import metrics
from offermatch.telemetry.stages import stage


def commit(
    parcels: Sequence[Parcel],
    tenure: Tenure,
    fence_topic: str,
    delivery: Delivery,
    group: object,
    saver: Saver,
) -> None:
    """Raises KafkaException if the commit failed or its fate is unknown."""
    # Even a batch that consumed nothing sends its homes' offsets: that is what fences a zombie.
    offsets = {(fence_topic, home): tenure.committed[fence_topic, home] for home in tenure.homes}
    for parcel in parcels:
        offsets |= parcel.offsets
    outputs = [output for parcel in parcels for output in parcel.outputs]
    traces = [parcel.trace for parcel in parcels if parcel.trace]
    try:
        with ExitStack() as spans:
            for trace in traces:
                spans.enter_context(trace.active())
                spans.enter_context(stage("publish"))
            state_offsets = delivery.send(outputs, offsets, group)
    except KafkaException:
        metrics.TRANSACTIONS.add(1, "aborted")
        discard(parcels, "aborted")
        raise
    metrics.TRANSACTIONS.add(1, "committed")
    tenure.committed = tenure.committed | offsets
    now_ms = time() * 1000
    for parcel in parcels:
        for (counter, label), count in parcel.counts.items():
            counter.add(count, label)
        if parcel.sent_at_ms:
            waits = [(now_ms - sent) / 1000 for sent in parcel.sent_at_ms]
            metrics.LATENCY.record_all(waits, parcel.lane)
    for trace in traces:
        trace.end()
    saver.add(parcels, state_offsets)
