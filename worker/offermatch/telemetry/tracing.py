"""Spans for batches, and W3C trace context from an offer's headers to its decision's."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from opentelemetry import trace
from opentelemetry.trace import Link, Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

Header = tuple[str, str | bytes | None]
Headers = Sequence[Header] | None

_PROPAGATOR = TraceContextTextMapPropagator()
_FIELDS = frozenset(_PROPAGATOR.fields)
_NO_PARENT = trace.set_span_in_context(trace.INVALID_SPAN)
_tracer = trace.get_tracer("offermatch")


def use_provider(provider: trace.TracerProvider | None) -> None:
    """Make spans with `provider`, or with the process's global one if it is None."""
    global _tracer
    _tracer = trace.get_tracer("offermatch", tracer_provider=provider)


def child_span(name: str) -> AbstractContextManager[Span]:
    # An exception's text may quote a secret or a record, so it stays out of spans.
    return _tracer.start_as_current_span(
        name, record_exception=False, set_status_on_exception=False
    )


def trace_headers(headers: Headers) -> list[Header]:
    """The trace context among a record's headers, unparsed."""
    return [header for header in headers if header[0] in _FIELDS] if headers else []


@contextmanager
def in_trace_of(headers: Headers) -> Iterator[None]:
    """Give log lines about one record that record's trace id."""
    span = _sender(headers)
    with trace.use_span(span if span.get_span_context().is_valid else trace.get_current_span()):
        yield


class BatchTrace:
    """The span of one batch. It has no parent, and links to the senders of the batch's records.

    A batch may pass between threads: each enters `active()` for its part; the last calls `end()`.
    """

    def __init__(self, topic: str, group: str, records: Sequence[Headers]) -> None:
        self._span = _tracer.start_span(
            f"process {topic}",
            _NO_PARENT,
            SpanKind.CONSUMER,
            _messaging("process", topic)
            | {
                "messaging.consumer.group.name": group,
                "messaging.batch.message_count": len(records),
            },
        )
        self._own_headers: list[Header] = []
        if self._span.is_recording():
            self._own_headers = _headers_of(self._span)
            for sender in _valid_senders(records):
                self._span.add_link(sender)

    def active(self) -> AbstractContextManager[Span]:
        """Stages and log lines inside belong to this batch."""
        return trace.use_span(self._span, record_exception=False, set_status_on_exception=False)

    def outgoing(self, received: Headers, topic: str) -> list[Header]:
        """Trace headers for the record that answers one with the headers `received`.

        The sender's trace always continues. If it is sampled and spans are being exported, it gains
        a span that links to the batch. A record that came with no trace joins the batch's.
        """
        carried = trace_headers(received)
        if not carried:
            return list(self._own_headers)
        if not self._own_headers:
            return carried
        sender = _sender(carried)
        if not sender.get_span_context().trace_flags.sampled:
            return carried
        span = _tracer.start_span(
            f"create {topic}",
            trace.set_span_in_context(sender),
            SpanKind.PRODUCER,
            _messaging("create", topic),
            [Link(self._span.get_span_context())],
        )
        span.end()
        return _headers_of(span)

    def end(self, error_type: str | None = None) -> None:
        """`error_type` is a short code for why the batch was discarded, such as "aborted"."""
        if error_type:
            self._span.set_attribute("error.type", error_type)
            self._span.set_status(StatusCode.ERROR)
        self._span.end()


def _messaging(operation: str, topic: str) -> dict[str, str | int]:
    return {
        "messaging.system": "kafka",
        "messaging.operation.name": operation,
        "messaging.operation.type": operation,
        "messaging.destination.name": topic,
    }


def _sender(headers: Headers) -> Span:
    carrier = {
        name: value.decode("latin-1") if isinstance(value, bytes) else value
        for name, value in trace_headers(headers)
        if value
    }
    return trace.get_current_span(_PROPAGATOR.extract(carrier))


def _valid_senders(records: Iterable[Headers]) -> Iterator[trace.SpanContext]:
    senders = (_sender(headers).get_span_context() for headers in records if headers)
    return (sender for sender in senders if sender.is_valid)


def _headers_of(span: Span) -> list[Header]:
    carrier: dict[str, str] = {}
    _PROPAGATOR.inject(carrier, trace.set_span_in_context(span))
    return [(name, value.encode()) for name, value in carrier.items()]
