"""How to reach brokers and the registry, and how to read other teams' records."""

from pydantic import BaseModel


class KafkaSettings(BaseModel):
    pass
