"""Each contestant finds its best settings, then takes turns, and has its scores checked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from benchmarks.harness.processes import CORES, BenchmarkError, Turn
from benchmarks.peers.bare import BareSession
from benchmarks.peers.client import Client, Engine, Plan
from benchmarks.peers.workload import Pair, Workload, pairs_of

BARE = "bare session"
LOGIT_TOLERANCE = 1e-3
# So many tries of a peer's settings take as long as a turn.
_TRIALS_A_TURN = 3
_BATCH_TOKENS = (256, 640, 1280)


@dataclass
class Record:
    """All that was measured of one server with one model."""

    server: str
    model: str
    settings: dict[str, object] = field(default_factory=dict)
    tried: dict[str, float] = field(default_factory=dict)
    turns: list[Turn] = field(default_factory=list)
    offered_per_s: float = 0
    latencies: list[float] = field(default_factory=list)
    worst_score_error: float = 0

    def check(self, scores: Sequence[float], expected: Sequence[float], tolerance: float) -> None:
        error = float(np.abs(np.subtract(scores, expected)).max())
        if not error <= tolerance:
            raise BenchmarkError(f"{self.server} scores {self.model} wrongly, by up to {error:.3g}")
        self.worst_score_error = max(self.worst_score_error, error)


class Bare:
    """Sets the work for all who serve its file: the pairs of a turn, and their right logits."""

    def __init__(self, model: str, file: Path, workload: Workload, seconds: float) -> None:
        self.record = Record(BARE, model)
        self.file = file
        self.session = BareSession(file)
        singly = Engine(model, threads=1, batch_tokens=1)
        self.rate = 20.0
        for _ in range(2):  # The first try warms the session up, and sizes the second.
            warm_up = pairs_of(workload.warm_up(self.rate * seconds / 6))
            self.rate = self.session.flat_out(warm_up, singly)[0].rate
        self.questions = workload.timed(self.rate * seconds)
        # The peers get their pairs in the order that suits the file, at no cost to them.
        self.pairs = self.session.in_best_order(pairs_of(self.questions))
        self.trial_pairs = self.session.in_best_order(pairs_of(self.questions[::_TRIALS_A_TURN]))

        turn, self.logits = self.session.flat_out(self.pairs, singly)
        rates = {singly: turn.rate}
        for engine in {*(Engine(model, 1, n) for n in _BATCH_TOKENS), Engine(model, CORES, 640)}:
            rates[engine] = self._flat_out(engine).rate
        self.engine = max(rates, key=rates.__getitem__)
        self.rate = rates[self.engine]
        self.record.settings = self.engine._asdict()
        self.record.tried = {str(engine): rate for engine, rate in rates.items()}

    def take_turn(self) -> None:
        self.record.turns.append(self._flat_out(self.engine))

    def _flat_out(self, engine: Engine) -> Turn:
        turn, logits = self.session.flat_out(self.pairs, engine)
        self.record.check(logits, self.logits, LOGIT_TOLERANCE)
        return turn


class Peer:
    def __init__(self, client: Client, bare: Bare, singles: list[Pair], offered: float) -> None:
        self.record = Record(client.peer, bare.record.model, offered_per_s=offered)
        self._client, self._bare, self._singles = client, bare, singles
        client.wait_until_ready(bare.engine)
        self._plan = self._best_plan()
        self._quickest = self._quickest_engine()
        self.record.settings = self._plan._asdict() | self._plan.engine._asdict()
        self.record.settings["threads_for_latency"] = self._quickest.threads
        del self.record.settings["engine"]

    def take_turn(self) -> None:
        turn, logits = self._client.flat_out(self._bare.pairs, self._plan)
        self.record.check(logits, self._bare.logits, LOGIT_TOLERANCE)
        self.record.turns.append(turn)
        self.record.latencies += self._client.open_loop(
            self._singles, self._quickest, self.record.offered_per_s
        )

    def _best_plan(self) -> Plan:
        pairs = self._bare.trial_pairs
        alone, together = (self._bare.engine._replace(threads=threads) for threads in (1, CORES))
        plans = [
            Plan(alone, 4, 2 * CORES),
            Plan(alone, 16, 2 * CORES),
            Plan(alone, 64, 2 * CORES),
            Plan(alone, 64, CORES),
            Plan(together, 64, 2),
        ]
        self._client.flat_out(pairs[: 2 * CORES], Plan(alone, 1, 2 * CORES))  # Warms up.
        # With few pairs, several plans come to the same requests: try those once, as the largest.
        distinct = {(p.engine, p.in_flight, p.cuts(len(pairs))): p for p in plans}.values()
        rates = {plan: self._client.flat_out(pairs, plan)[0].rate for plan in distinct}
        self.record.tried = {str(plan): rate for plan, rate in rates.items()}
        return max(rates, key=rates.__getitem__)

    def _quickest_engine(self) -> Engine:
        pairs = self._singles[: max(2, round(self._bare.rate / 20))]
        return max(
            (self._bare.engine._replace(threads=threads) for threads in {1, CORES}),
            key=lambda engine: self._client.flat_out(pairs, Plan(engine, 1, 1))[0].rate,
        )
