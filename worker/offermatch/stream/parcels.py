"""Works out everything that a batch of input records comes to."""

import logging
from collections import Counter
from collections.abc import Sequence

from offermatch.records import MatchDecision
from offermatch.settings import Settings
from offermatch.state.book import OfferBook
from offermatch.state.events import Event, OfferSent, OfferWithdrawn, Rematch
from offermatch.state.stored import LEDGER_KEY, Rematching
from offermatch.stream.dead_letters import origin_headers
from offermatch.stream.entries import (
    DeadLetter,
    Entry,
    Output,
    Parcel,
    ReleasePartitions,
    ReleaseRematching,
)
from offermatch.stream.tenure import Tenure
from offermatch.telemetry import metrics
from offermatch.telemetry.tracing import BatchTrace, Headers
from offermatch.wire.codec import Codec
from offermatch.wire.topics import Topics

log = logging.getLogger(__name__)


class ParcelMaker:
    """Belongs to the matching thread."""

    def __init__(self, settings: Settings, codec: Codec, tenure: Tenure, book: OfferBook) -> None:
        self._group = settings.group_id
        self._topics = Topics(settings)
        self._codec, self._tenure, self._book = codec, tenure, book

    def from_entries(self, entries: Sequence[Entry], topic: str) -> Parcel:
        records = [entry for entry in entries if entry.work is not None]
        parcel = Parcel(offsets={entry.partition: entry.next_offset for entry in entries})
        if not records:
            return parcel
        parcel.trace = BatchTrace(topic, self._group, [entry.headers for entry in records])
        events, headers = [], []
        for entry in records:
            if isinstance(entry.work, Event):
                events.append(entry.work)
                headers.append(entry.headers)
            else:
                self._add_other(parcel, entry)
        for name, count in Counter(entry.partition[0] for entry in records).items():
            parcel.counts[metrics.CONSUMED, name] = count
        self._add_events(parcel, parcel.trace, events, headers)
        return parcel

    def from_rematches(self, events: Sequence[Rematch]) -> Parcel:
        parcel = Parcel()
        if events:
            parcel.trace = BatchTrace(self._topics.products, self._group, [])
            self._add_events(parcel, parcel.trace, events, [None] * len(events))
        return parcel

    def seal(self, parcel: Parcel) -> None:
        """Add the ledgers that the batch changed."""
        parcel.ledgers = self._book.changed_ledgers()
        for home, packed in parcel.ledgers.items():
            parcel.outputs.append(Output(self._topics.state, LEDGER_KEY, packed, [], home))
        for name, count in Counter(output.topic for output in parcel.outputs).items():
            parcel.counts[metrics.SENT, name] = count

    def _add_events(
        self, parcel: Parcel, trace: BatchTrace, events: Sequence[Event], headers: Sequence[Headers]
    ) -> None:
        with trace.active():
            parcel.changes = changes = self._book.advance(events)
        topic, outputs, counts = self._topics.decisions, parcel.outputs, parcel.counts
        for event, received, effect in zip(events, headers, changes.effects, strict=True):
            if isinstance(effect, MatchDecision):
                value = self._codec.encode(effect, topic)
                carried = trace.outgoing(received, topic)
                outputs.append(Output(topic, event.offer_id.encode(), value, carried))
                counts[metrics.DECISIONS, effect.outcome.value] += 1
            if isinstance(event, Rematch):
                counts[metrics.REMATCHED, event.trigger.value] += 1
            elif effect is False:
                counts[metrics.EFFECTS, "stale"] += 1
            elif isinstance(event, OfferWithdrawn):
                origin = origin_headers(event.version.source, event.version.sent_at)
                carried = [*origin, *trace.outgoing(received, topic)]
                outputs.append(Output(topic, event.offer_id.encode(), None, carried))
                counts[metrics.EFFECTS, "withdrawal"] += 1
            else:
                # A verdict that comes before its offer is kept for it.
                counts[metrics.EFFECTS, "kept" if effect is True else "decision"] += 1
                if isinstance(event, OfferSent):
                    parcel.sent_at_ms.append(event.version.sent_at)
        state = self._topics.state
        outputs += [
            Output(state, row.offer_id.encode(), row.packed, [], row.home) for row in changes.rows
        ]

    def _add_other(self, parcel: Parcel, entry: Entry) -> None:
        work = entry.work
        if isinstance(work, Output):
            parcel.outputs.append(work)
        elif isinstance(work, DeadLetter):
            parcel.outputs.append(work.output)
            parcel.counts[metrics.EFFECTS, "dead_letter"] += 1
            parcel.counts[metrics.DEAD_LETTERS, work.cause] += 1
            if work.pauses_partition:
                self._tenure.ledger_of(entry.partition).paused.add(entry.partition)
                log.error(
                    "A flood of dead letters paused %s partition %d. See `offermatch dead-letters "
                    "list`, mend the cause, then run `offermatch release partitions`.",
                    *entry.partition,
                )
        elif isinstance(work, ReleasePartitions):
            ledger = self._tenure.ledgers[work.home]
            ledger.released |= {each: work.end_offsets.get(each, 0) for each in ledger.paused}
            parcel.reopens |= bool(ledger.paused)
            ledger.paused.clear()
        elif isinstance(work, ReleaseRematching):
            ledger = self._tenure.ledgers[work.home]
            if ledger.rematching is Rematching.PAUSED:
                ledger.rematching = Rematching.RELEASED
