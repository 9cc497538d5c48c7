"""The load generator for the peers: JSON over kept-alive HTTP connections."""

import json
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from typing import NamedTuple

from benchmarks.harness.load import arrivals
from benchmarks.harness.processes import PATIENCE_S, BenchmarkError, Child, Stopwatch, Turn
from benchmarks.peers.workload import Pair

_MOST_CONNECTIONS = 64


class Engine(NamedTuple):
    """Which session a request asks for, and how many padded tokens go into one run of it."""

    model: str
    threads: int
    batch_tokens: int


class Plan(NamedTuple):
    engine: Engine
    request_pairs: int
    in_flight: int

    def cuts(self, total: int) -> tuple[tuple[int, int], ...]:
        """Split `total` pairs into requests. The last ones shrink, so that no core ends idle."""
        cuts, start = [], 0
        while start < total:
            share = max(1, total // 200, (total - start) // self.in_flight)
            cuts.append((start, start := start + min(self.request_pairs, share)))
        return tuple(cuts)


class Client:
    def __init__(self, peer: str, port: int, server: Child) -> None:
        self.peer = peer
        self._port = port
        self._server = server

    def wait_until_ready(self, engine: Engine) -> None:
        def answers() -> bool:
            with self._connections() as post:
                return bool(post(self._body([("ready", "yet")], engine)))

        self._server.wait_until(answers)

    def flat_out(self, pairs: Sequence[Pair], plan: Plan) -> tuple[Turn, list[float]]:
        """Return the time from the first request to the last answer, and the logits."""
        bodies = [self._body(pairs[start:end], plan.engine) for start, end in plan.cuts(len(pairs))]
        with self._connections() as post, ThreadPoolExecutor(plan.in_flight) as pool:
            watch = Stopwatch(server=self._server.process.pid)
            answers = list(pool.map(post, bodies))
            turn = watch.stop(len(pairs))
        return turn, [logit for answer in answers for logit in self._logits(answer)]

    def open_loop(self, pairs: Sequence[Pair], engine: Engine, rate: float) -> list[float]:
        """Send one pair a request, and return each one's latency in seconds."""
        bodies = [self._body([pair], engine) for pair in pairs]
        with self._connections() as post, ThreadPoolExecutor(_MOST_CONNECTIONS) as pool:

            def latency(due: float, body: bytes) -> float:
                post(body)
                return time.perf_counter() - due

            waiting = [pool.submit(latency, *arrival) for arrival in arrivals(bodies, rate)]
            return [request.result() for request in waiting]

    @contextmanager
    def _connections(self) -> Iterator[Callable[[bytes], bytes]]:
        """Yield a function that posts on the calling thread's own connection."""
        path = "/v2/models/scorer/infer" if self.peer == "triton" else "/score"
        mine = threading.local()

        def post(body: bytes) -> bytes:
            if not hasattr(mine, "connection"):
                connection = HTTPConnection("127.0.0.1", self._port, timeout=PATIENCE_S)
                mine.connection = opened.enter_context(closing(connection))
            mine.connection.request("POST", path, body, {"Content-Type": "application/json"})
            response = mine.connection.getresponse()
            answer = response.read()
            if response.status != 200:
                raise RefusedError(f"{self.peer} answered {response.status}: {answer[:500]!r}")
            return answer

        with ExitStack() as opened:
            yield post

    def _body(self, pairs: Sequence[Pair], engine: Engine) -> bytes:
        query: dict[str, object] = {"pairs": pairs, **engine._asdict()}
        if self.peer == "jina":
            query = {"data": [query]}
        elif self.peer == "triton":
            tensor = {"name": "pairs", "datatype": "BYTES", "shape": [len(pairs), 2], "data": pairs}
            query = {"inputs": [tensor], "parameters": engine._asdict()}
        return json.dumps(query).encode()

    def _logits(self, answer: bytes) -> list[float]:
        found = json.loads(answer)
        if self.peer == "jina":
            return found["data"][0]["logits"]
        return found["outputs"][0]["data"] if self.peer == "triton" else found


class RefusedError(BenchmarkError, ConnectionError):
    """The peer answered with an error, as it does until its model is loaded."""
