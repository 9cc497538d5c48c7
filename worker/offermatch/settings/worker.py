"""Batching, delivery, state and rematching."""

from pydantic import BaseModel


class WorkerSettings(BaseModel):
    pass
