"""Logs and the HTTP endpoints."""

from pydantic import BaseModel


class TelemetrySettings(BaseModel):
    pass
