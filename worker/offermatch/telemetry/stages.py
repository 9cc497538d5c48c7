"""Times the steps of a batch apart."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from time import perf_counter
from typing import Literal

from opentelemetry import trace

from offermatch.telemetry.metrics import STAGE_DURATION
from offermatch.telemetry.tracing import child_span

Stage = Literal["decode", "retrieve", "cache", "tokenise", "infer", "decide", "publish"]


@contextmanager
def stage(name: Stage) -> Iterator[None]:
    """Record the time inside, and a child span if a span is being recorded. Use it once a batch."""
    started = perf_counter()
    try:
        with child_span(name) if trace.get_current_span().is_recording() else nullcontext():
            yield
    finally:
        STAGE_DURATION.record(perf_counter() - started, name)
