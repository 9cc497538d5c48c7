"""The cache and the decision policy."""

from pydantic import BaseModel


class MatchingSettings(BaseModel):
    pass
