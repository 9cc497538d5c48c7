"""Open-loop load: requests leave on a schedule, whether or not earlier ones were answered."""

import gc
import time
from collections.abc import Iterable, Iterator, Sequence
from random import Random
from typing import TypeVar

import numpy as np

T = TypeVar("T")


def arrivals(items: Iterable[T], rate: float, seed: int = 0) -> Iterator[tuple[float, T]]:
    """Yield each item when it is due, as a Poisson process, with that `perf_counter` time.

    Latency counts from the due time, so a generator that falls behind hides nothing.
    """
    random = Random(seed)
    # A full collection of the generator's own records would count as the server's latency.
    gc.freeze()
    due = time.perf_counter()
    for item in items:
        due += random.expovariate(rate)
        time.sleep(max(0.0, due - time.perf_counter()))
        yield due, item


def percentiles(seconds: Sequence[float]) -> dict[str, float]:
    p50, p99, longest = np.percentile(seconds, [50, 99, 100]) * 1000
    return {"p50_ms": p50, "p99_ms": p99, "max_ms": longest, "samples": len(seconds)}
