"""Logs and the HTTP endpoints."""

from typing import Literal

from pydantic import BaseModel, Field


class TelemetrySettings(BaseModel):
    http_host: str = Field(
        default="127.0.0.1",
        description="Address that serves /healthz, /readyz and /metrics.",
    )
    http_port: int | None = Field(
        default=None,
        ge=0,
        le=65535,
        description="Their port; 0 picks a free one. Unset, it is 9464, or a free one if that is "
        "taken.",
    )
    health_timeout_s: float = Field(
        default=60,
        gt=0,
        description="/healthz fails when the worker's loop has not turned for this many seconds.",
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        default="info", description="The least severe level that is logged."
    )
    log_format: Literal["auto", "json", "text"] = Field(
        default="auto", description="`auto` is text on a terminal and JSON lines elsewhere."
    )
