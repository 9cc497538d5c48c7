"""The worker's main loop: it keeps the group membership and owns the transaction.

lane readers (decode) --> judge (match) --> this thread (commit) --> saver (local copy)
"""

import logging
import threading
from collections.abc import Callable
from contextlib import closing
from time import monotonic
from typing import TypeVar

from confluent_kafka import KafkaException

from offermatch.errors import OutageError
from offermatch.matching.matcher import Matcher
from offermatch.records import MatchDecision
from offermatch.settings import Settings
from offermatch.state.store import StateStore
from offermatch.stream.background import Background
from offermatch.stream.committer import commit
from offermatch.stream.delivery import AlternatingTransactions, AtLeastOnce, Delivery
from offermatch.stream.entries import discard
from offermatch.stream.judge import Judge
from offermatch.stream.lane_reader import LaneReader
from offermatch.stream.lookout import Lookout
from offermatch.stream.membership import Membership
from offermatch.stream.preflight import Layout, check_layout
from offermatch.stream.probe import MissingTopicError, Probe, raise_if_denied
from offermatch.stream.saver import Saver
from offermatch.stream.takeover import take_over
from offermatch.stream.tenure import Tenure
from offermatch.telemetry import metrics
from offermatch.telemetry.health import Health
from offermatch.wire.codec import Codec
from offermatch.wire.redaction import redact
from offermatch.wire.topics import Topics

log = logging.getLogger(__name__)

T = TypeVar("T")

_TURN_S = 0.05
_RETRY_S = 0.5
# After this long in one batch the loop stops polling, so that `max.poll.interval.ms` can hand a
# stuck worker's homes to the others.
_STALL_S = 2


class Worker:
    def __init__(
        self,
        settings: Settings,
        matcher: Matcher,
        store: StateStore,
        health: Health,
        stopping: threading.Event,
    ) -> None:
        self._settings, self._store, self._health = settings, store, health
        self._stopping = stopping
        self._topics = Topics(settings)
        self._codec = Codec(settings)
        self._background = Background()
        self._probe = Probe(settings)
        self._membership = Membership(settings)
        self._lookout = Lookout(self._probe, self._topics)
        self._judge = Judge(settings, matcher, store, self._codec)
        self._delivery: Delivery = (
            AlternatingTransactions(settings)
            if settings.delivery == "transactional"
            else AtLeastOnce(settings, self._membership.commit)
        )

    def run(self) -> None:
        """Work until `stopping` is set, then commit what is in hand and leave the group."""
        try:
            layout = self._start()
            while layout and not self._stopping.is_set():
                if self._turn(_TURN_S) and self._membership.homes:
                    self._hold_homes(layout)
                elif not self._membership.homes and self._membership.has_joined:
                    self._report_readiness(False)
        finally:
            self._health.not_ready("stopping")
            self._judge.stop()
            self._lookout.stop()
            self._delivery.close()
            self._membership.close()
            self._background.join()
            self._probe.close()

    def _start(self) -> Layout | None:
        layout = self._patiently("broker", lambda: check_layout(self._settings, self._probe))
        self._patiently(
            "registry", lambda: self._codec.prepare(MatchDecision, self._topics.decisions)
        )
        if self._stopping.is_set():
            return None
        self._health.not_ready("the catalogue is catching up")
        self._background.start("judge", self._judge.run)
        self._background.start("lookout", self._lookout.run)
        # Joining earlier would take homes from workers that can serve them now.
        while not (self._judge.caught_up.wait(_TURN_S) or self._stopping.is_set()):
            self._background.check()
            self._health.beat()
        self._health.not_ready("joining the group and restoring state")
        self._membership.join()
        return layout

    def _patiently(self, service: str, attempt: Callable[[], T]) -> T | None:
        while not self._stopping.is_set():
            self._health.beat()
            try:
                result = attempt()
            except (KafkaException, OutageError) as error:
                self._health.not_ready(f"waiting for the {service}")
                metrics.OUTAGE.set(1, service)
                self._report(f"Waiting for the {service}", error)
                self._stopping.wait(2 * _RETRY_S)
            else:
                metrics.OUTAGE.set(0, service)
                return result
        return None

    def _turn(self, timeout: float = 0, prove: bool = False) -> bool:
        """Show that the worker lives, and serve rebalances. False while the judge is stuck."""
        self._background.check()
        is_stuck = monotonic() - self._judge.pulse > _STALL_S
        if not is_stuck:
            self._health.beat()
        if prove or not is_stuck:
            self._membership.poll(timeout, prove)
        else:
            self._stopping.wait(timeout)
        return not is_stuck

    def _hold_homes(self, layout: Layout) -> None:
        """Serve the homes until they change or something fails, which discards unfinished work."""
        epoch = self._membership.epoch

        def go_on() -> bool:
            self._turn()
            return self._membership.epoch == epoch and not self._stopping.is_set()

        tenure = None
        try:
            self._delivery.open()
            tenure = take_over(
                self._settings, layout, self._probe, self._membership, self._store, go_on
            )
            if tenure:
                log.info("Serving homes %s.", sorted(tenure.homes))
                with closing(Saver(self._store, tenure)) as saver:
                    self._serve(tenure, epoch, saver)
        except (KafkaException, MissingTopicError) as error:
            self._report("Starting again from the last commit", error)
            self._stopping.wait(_RETRY_S)
        finally:
            self._judge.tenure = self._lookout.tenure = None
            if tenure:
                tenure.end()

    def _serve(self, tenure: Tenure, epoch: int, saver: Saver) -> None:
        membership, gate = self._membership, self._judge.gate.open
        readers = [LaneReader(self._settings, lane, tenure, gate) for lane in tenure.batchers]
        self._judge.tenure = self._lookout.tenure = tenure
        for lane, lane_reader in zip(tenure.batchers, readers, strict=True):
            self._background.start(lane, lane_reader.run)
        while not tenure.ended:
            if self._stopping.is_set():
                tenure.stop_reading()
            self._report_readiness(any(each.waits_for_catalogue for each in readers))
            is_last = tenure.drained
            parcels = tenure.take_parcels(_TURN_S)
            self._turn(prove=bool(parcels))
            if membership.epoch != epoch or (parcels and not membership.group):
                discard(parcels)
                return
            if parcels:
                fence = self._topics.forwarded
                commit(parcels, tenure, fence, self._delivery, membership.group, saver)
            saver.write_if_due()
            if is_last or any(parcel.reopens for parcel in parcels):
                return

    def _report_readiness(self, waits_for_catalogue: bool) -> None:
        metrics.WAITING_FOR_CATALOGUE.set(int(waits_for_catalogue))
        if self._stopping.is_set():
            self._health.not_ready("stopping")
        elif self._lookout.sees_outage:
            self._health.not_ready("waiting for the broker")
        elif waits_for_catalogue:
            self._health.not_ready("the catalogue is empty")
        else:
            self._health.ready()

    def _report(self, action: str, error: Exception) -> None:
        if isinstance(error, KafkaException):
            raise_if_denied(error.args[0])
            log.warning("%s: %s", action, redact(error.args[0].str(), self._settings))
        else:
            log.warning("%s: %s", action, error)
