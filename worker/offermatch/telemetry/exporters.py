"""Reads the standard OTEL_* variables to decide what is exported over OTLP, and how.

The SDK's own default is to export to localhost. Here nothing is exported until a variable asks for
it. Endpoints, headers, TLS and timeouts are read by the exporters themselves.
"""

import os
from typing import Literal

from opentelemetry.sdk.metrics.export import MetricExporter
from opentelemetry.sdk.trace.export import SpanExporter

from offermatch.errors import SettingsError


def span_exporter() -> SpanExporter | None:
    match _protocol("TRACES"):
        case "grpc":
            from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as grpc

            return grpc.OTLPSpanExporter()
        case "http/protobuf":
            from opentelemetry.exporter.otlp.proto.http import trace_exporter as http

            return http.OTLPSpanExporter()
    return None


def metric_exporter() -> MetricExporter | None:
    match _protocol("METRICS"):
        case "grpc":
            from opentelemetry.exporter.otlp.proto.grpc import metric_exporter as grpc

            return grpc.OTLPMetricExporter()
        case "http/protobuf":
            from opentelemetry.exporter.otlp.proto.http import metric_exporter as http

            return http.OTLPMetricExporter()
    return None


def _protocol(signal: Literal["TRACES", "METRICS"]) -> str | None:
    """The OTLP protocol for a signal, or None if it is not to be exported."""
    if os.getenv("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return None
    variable = f"OTEL_{signal}_EXPORTER"
    chosen = {name.strip() for name in os.getenv(variable, "").lower().split(",")} - {""}
    if unknown := chosen - {"otlp", "none", "prometheus"}:
        raise SettingsError(f"{variable} must be otlp or none, not {min(unknown)!r}")
    if not ("otlp" in chosen if chosen else _option(signal, "ENDPOINT")):
        return None
    protocol = _option(signal, "PROTOCOL") or _usual_protocol(_option(signal, "ENDPOINT"))
    if protocol not in ("grpc", "http/protobuf"):
        raise SettingsError(
            f"OTEL_EXPORTER_OTLP_PROTOCOL must be grpc or http/protobuf, not {protocol!r}"
        )
    return protocol


def _usual_protocol(endpoint: str) -> str:
    return "grpc" if endpoint.rstrip("/").endswith(":4317") else "http/protobuf"


def _option(signal: str, name: str) -> str:
    specific, general = f"OTEL_EXPORTER_OTLP_{signal}_{name}", f"OTEL_EXPORTER_OTLP_{name}"
    return (os.getenv(specific) or os.getenv(general, "")).strip()
