"""Instruments that are cheap to update from any thread.

Counters and gauges keep plain numbers, which OpenTelemetry reads only when it collects. Label
values are passed by position, in the order of the instrument's `labels`.
"""

import threading
import time
from collections.abc import Iterable, Mapping, Sequence

from opentelemetry import metrics as otel

Labels = tuple[str, ...]

DECLARED: list["Instrument"] = []


class Instrument:
    def __init__(self, name: str, description: str, unit: str = "", labels: Labels = ()) -> None:
        self.name = name
        self.description = description
        self.unit = unit
        self.labels = labels
        DECLARED.append(self)

    def bind(self, meter: otel.Meter) -> None:
        """Report through `meter` from now on."""
        raise NotImplementedError

    def _attributes(self, values: Labels) -> dict[str, str]:
        return dict(zip(self.labels, values, strict=True))


class _Observed(Instrument):
    def __init__(self, name: str, description: str, unit: str = "", labels: Labels = ()) -> None:
        super().__init__(name, description, unit, labels)
        self._values: dict[Labels, float] = {}

    def value(self, *labels: str) -> float:
        return self._values.get(labels, 0)

    def _observe(self, _options: otel.CallbackOptions) -> list[otel.Observation]:
        return [
            otel.Observation(self.value(*labels), self._attributes(labels))
            for labels in self._values.copy()
        ]


class Counter(_Observed):
    """A total that only grows.

    `known` values of a single label start at zero: Prometheus cannot see the first increase of a
    series that did not exist before it.
    """

    def __init__(
        self, name: str, description: str, labels: Labels = (), known: Iterable[str] = ()
    ) -> None:
        super().__init__(name, description, labels=labels)
        self._values = {(value,): 0 for value in known} if labels else {(): 0}
        self._lock = threading.Lock()

    def add(self, amount: float, *labels: str) -> None:
        with self._lock:
            self._values[labels] = self._values.get(labels, 0) + amount

    def bind(self, meter: otel.Meter) -> None:
        meter.create_observable_counter(self.name, [self._observe], self.unit, self.description)


class Gauge(_Observed):
    def set(self, value: float, *labels: str) -> None:
        self._values[labels] = value

    def replace(self, values: Mapping[Labels, float]) -> None:
        """Set every series at once, dropping the rest (a revoked partition, a retired model)."""
        self._values = dict(values)

    def bind(self, meter: otel.Meter) -> None:
        meter.create_observable_gauge(self.name, [self._observe], self.unit, self.description)


class Age(Gauge):
    """Is set to a Unix time in seconds, and reports how long ago that was."""

    def value(self, *labels: str) -> float:
        return max(0.0, time.time() - super().value(*labels))


class Histogram(Instrument):
    def __init__(
        self, name: str, description: str, unit: str, buckets: Sequence[float], labels: Labels = ()
    ) -> None:
        super().__init__(name, description, unit, labels)
        self._buckets = buckets
        self._histogram: otel.Histogram | None = None

    def record(self, value: float, *labels: str) -> None:
        self.record_all((value,), *labels)

    def record_all(self, values: Iterable[float], *labels: str) -> None:
        if (histogram := self._histogram) is not None:
            attributes = self._attributes(labels)
            for value in values:
                # Clocks of other machines may run ahead, and the SDK refuses negative values.
                histogram.record(max(value, 0), attributes)

    def bind(self, meter: otel.Meter) -> None:
        self._histogram = meter.create_histogram(
            self.name,
            self.unit,
            self.description,
            explicit_bucket_boundaries_advisory=self._buckets,
        )


class SampledHistogram(Histogram):
    """Records every seventh value, for what is measured once an offer.

    The SDK takes about as long to record a value as fastavro takes to decode an offer. The stride
    runs on across batches and is prime, so it favours no place in a batch.
    """

    STRIDE = 7

    def bind(self, meter: otel.Meter) -> None:
        self._skips: dict[Labels, int] = {}
        super().bind(meter)

    def record_all(self, values: Iterable[float], *labels: str) -> None:
        if self._histogram is not None:
            values, skip = list(values), self._skips.get(labels, 0)
            super().record_all(values[skip :: self.STRIDE], *labels)
            self._skips[labels] = (skip - len(values)) % self.STRIDE
