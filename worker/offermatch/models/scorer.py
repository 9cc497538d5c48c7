"""Score pairs with one bundle, on an engine that has passed the bundle's check."""

import copy
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import numpy as np
from numpy.typing import NDArray

from offermatch.errors import ModelError
from offermatch.models.bundle import Bundle
from offermatch.models.engines.buckets import BucketedEngine
from offermatch.models.engines.choice import open_engine, plans_to_try
from offermatch.models.engines.plan import Plan
from offermatch.models.shape import EncodedPair
from offermatch.settings import Settings
from offermatch.telemetry.stages import stage
from offermatch.text.item import Item

log = logging.getLogger(__name__)

Pairs = Sequence[tuple[Item, Item]]
_ENCODED_AT_ONCE = 32
# Pairs times the layers' weights: a few milliseconds of one core. On busy cores, handing less
# than this to another thread costs more time than it saves.
_LIGHT_WORK = 16_000_000


class PendingLogits:
    def __init__(self, runs: Sequence[Callable[[], NDArray[np.float32]]]) -> None:
        self._runs = runs

    def result(self) -> NDArray[np.float32]:
        """Wait for the engine. The `infer` stage is this wait, so it leaves out what overlapped."""
        with stage("infer"):
            # The last run ends about last, so this thread is seldom woken twice.
            return _joined([run() for run in reversed(self._runs)][::-1])


class Scorer:
    """Raises ModelError unless some engine that the settings allow reproduces the check pairs."""

    def __init__(self, bundle: Bundle, settings: Settings, while_serving: bool = False) -> None:
        self.bundle = bundle
        plans = plans_to_try(bundle, settings)
        self._encoder = bundle.encoder(while_serving)
        self._encoding = threading.Lock()
        self._in_background = False
        failures = []
        for plan in plans:
            try:
                self._start(plan, settings)
                break
            except Exception as error:  # Each library raises its own kinds.
                self.close()
                failures.append(f"{plan.label}: {error}")
        else:
            raise ModelError(f"no engine can serve {bundle.path}. {'; '.join(failures)}")
        for failure in failures:
            log.warning("passed over the engine %s", failure)
        log.info("model %s (%s) runs on %s", bundle.name, bundle.digest, self.plan.label)
        self.identity = f"{bundle.digest} {self.plan.label}".encode()

    def key(self, item: Item) -> bytes:
        return self._encoder.key(item)

    def logits(self, pairs: Pairs) -> NDArray[np.float32]:
        if self._in_background:
            return self._one_batch_at_a_time(pairs)
        return self.submit(pairs).result()

    def submit(self, pairs: Pairs, following: int = 0) -> PendingLogits:
        """Encode on this thread, and hand each batch to the engine as soon as it is full.

        The caller will submit about `following` more pairs before it waits.
        """
        with stage("tokenise"):
            if not following and 0 < len(pairs) <= self.light_load:
                return PendingLogits([partial(self._engine.run, self._encode(pairs))])
            batches = self._batches(pairs, following)
            return PendingLogits([self._run(batch).result for batch in batches])

    def in_background(self) -> "Scorer":
        """Return a view for side work: its `logits` takes one core, and records no stage."""
        view = copy.copy(self)
        view._in_background = True
        return view

    def close(self) -> None:
        """Wait for the runs in flight, then free the engine."""
        self._threads.shutdown()
        vars(self).pop("_engine", None)

    def _start(self, plan: Plan, settings: Settings) -> None:
        self.plan = plan
        # So many pairs run on the caller's thread.
        weights = self.bundle.manifest.shape.layer_weights
        self.light_load = max(1, _LIGHT_WORK // weights) if plan.is_reentrant else 0
        self._threads = ThreadPoolExecutor(plan.streams, thread_name_prefix="inference")
        self._engine = self._threads.submit(open_engine, self.bundle, plan, settings).result()
        self._check()

    def _check(self) -> None:
        checks = self.bundle.manifest.check_pairs
        pairs = [(Item(check.offer), Item(check.product)) for check in checks]
        logits = self._one_batch_at_a_time(pairs)
        self.check_error = float(np.abs(logits - [check.logit for check in checks]).max())
        tolerance = self.bundle.manifest.tolerance[self.plan.precision]
        if not self.check_error <= tolerance:
            raise ModelError(
                f"a check pair's logit is off by {self.check_error:.3g}, and {tolerance} is allowed"
            )
        if isinstance(self._engine, BucketedEngine):
            apart = self._threads.submit(self._engine.disagreement, self._encode(pairs)).result()
            # Two buckets may each be off by the tolerance, in opposite directions.
            if not apart <= 2 * tolerance:
                raise ModelError(f"the shape of its batch moves a logit by {apart:.3g}")

    def _one_batch_at_a_time(self, pairs: Pairs) -> NDArray[np.float32]:
        return _joined([self._run(batch).result() for batch in self._batches(pairs)])

    def _run(self, batch: list[EncodedPair]) -> Future[NDArray[np.float32]]:
        return self._threads.submit(self._engine.run, batch)

    def _encode(self, pairs: Pairs) -> list[EncodedPair]:
        with self._encoding:
            return self._encoder.encode(pairs)

    def _batches(self, pairs: Pairs, following: int = 0) -> Iterator[list[EncodedPair]]:
        """Fill the token budget, but shrink the last batches so that all streams end together."""
        budget, other_streams = self.plan.batch_tokens, self.plan.streams - 1
        batch: list[EncodedPair] = []
        tokens, left = 0, len(pairs)
        for start in range(0, len(pairs), _ENCODED_AT_ONCE):
            for pair in self._encode(pairs[start : start + _ENCODED_AT_ONCE]):
                batch.append(pair)
                tokens += len(pair.tokens)
                left -= 1
                if not left or tokens >= budget or len(batch) * other_streams >= left + following:
                    yield batch
                    batch, tokens = [], 0


def _joined(parts: list[NDArray[np.float32]]) -> NDArray[np.float32]:
    return np.concatenate(parts) if parts else np.zeros(0, np.float32)
