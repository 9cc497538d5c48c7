"""Which models serve, and on what."""

from pydantic import BaseModel


class ModelSettings(BaseModel):
    pass
