"""Takes over homes from whatever Kafka has committed."""

import logging
from collections.abc import Callable

from offermatch.errors import OffermatchError
from offermatch.settings import Settings
from offermatch.state.store import StateStore
from offermatch.state.stored import Ledger, Rematching
from offermatch.stream.entries import Partition
from offermatch.stream.membership import Membership
from offermatch.stream.preflight import Layout
from offermatch.stream.probe import Probe, input_topics
from offermatch.stream.restore import restore
from offermatch.stream.tenure import Tenure
from offermatch.telemetry import metrics
from offermatch.wire.topics import Topics

log = logging.getLogger(__name__)


def owned_inputs(
    probe: Probe, topics: Topics, homes: frozenset[int], home_count: int
) -> list[Partition]:
    """Partition p of every input topic goes with home p mod N, whatever the topic's size."""
    partitions = probe.partitions(input_topics(topics))
    return [partition for partition in partitions if partition[1] % home_count in homes]


def take_over(
    settings: Settings,
    layout: Layout,
    probe: Probe,
    membership: Membership,
    store: StateStore,
    go_on: Callable[[], bool],
) -> Tenure | None:
    """None if `go_on` said to stop. Raises KafkaException if it is worth trying again."""
    homes = membership.homes
    inputs = owned_inputs(probe, Topics(settings), homes, layout.home_count)
    # Every transaction moves an offset of each of its homes. So once the offsets are settled, the
    # last owner can commit nothing more, and the state topic holds all that it ever did.
    committed = membership.committed(inputs)
    if not restore(settings, probe, store, layout.state_topic_id, homes, go_on):
        return None
    ledgers = {home: store.ledger(home) or Ledger(layout.home_count) for home in homes}
    for ledger in ledgers.values():
        if ledger.home_count != layout.home_count:
            raise OffermatchError(
                f"the state topic had {ledger.home_count} partitions and now has "
                f"{layout.home_count}, which moves offers away from their history: "
                "see 'Changing the number of homes' in docs/failures.md"
            )
    if paused := sorted(partition for each in ledgers.values() for partition in each.paused):
        log.warning("Paused until `offermatch release partitions`: %s", paused)
    if any(each.rematching is Rematching.PAUSED for each in ledgers.values()):
        log.warning("Rematching is paused until `offermatch release rematching`.")
    starts, ends = probe.start_offsets(inputs), probe.end_offsets(inputs)
    offsets = {each: _resume_at(each, committed[each], starts[each], ends[each]) for each in inputs}
    return Tenure(settings, layout.home_count, ledgers, offsets)


def _resume_at(partition: Partition, committed: int, start: int, end: int) -> int:
    if start <= committed <= end:
        return committed
    if committed > end:
        metrics.OFFSETS_LOST.add(committed - end)
        log.error(
            "OFFSETS LOST: %s partition %d ends at %d, before the committed offset %d. It was "
            "truncated or made anew; reading it from its start.",
            *(*partition, end, committed),
        )
    elif committed >= 0:
        metrics.OFFSETS_LOST.add(start - committed)
        log.error(
            "OFFSETS LOST: retention removed offsets %d to %d of %s partition %d before they were "
            "read. Those records have no decision; have their producers send them again.",
            *(committed, start - 1, *partition),
        )
    return start
