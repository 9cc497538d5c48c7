"""The topics: their definitions in `topics/`, and their names under the settings."""

import tomllib
from functools import cache
from pathlib import Path
from typing import get_args

from pydantic import BaseModel, ConfigDict, Field

from offermatch.errors import SettingsError
from offermatch.settings.kafka import KafkaSettings, TopicRole

FOLDER = Path(__file__).parent / "contract" / "topics"


class TopicDefinition(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    purpose: str
    key: str
    value_schema: str | None = Field(default=None, alias="schema")
    producers: list[str]
    consumers: list[str]
    # None takes the `partitions` setting.
    partitions: int | None = None
    internal: bool = False
    config: dict[str, str]


@cache
def definition(role: TopicRole) -> TopicDefinition:
    return TopicDefinition(**tomllib.loads((FOLDER / f"{role}.toml").read_text("utf-8")))


class Topics:
    """Each topic's name on the cluster."""

    def __init__(self, settings: KafkaSettings) -> None:
        self.names: dict[TopicRole, str] = {
            role: settings.topic_names.get(role, settings.topic_prefix + role)
            for role in get_args(TopicRole)
        }
        if len(set(self.names.values())) < len(self.names):
            raise SettingsError("topic_names gives two topics the same name")
        self.products = self.names["products"]
        self.offers = self.names["offers"]
        self.offers_bulk = self.names["offers-bulk"]
        self.decisions = self.names["match-decisions"]
        self.feedback = self.names["match-feedback"]
        self.dead_letter = self.names["offers-dead-letter"]
        self.state = self.names["offer-state"]
        self.forwarded = self.names["offers-forwarded"]
        self.forwarded_bulk = self.names["offers-forwarded-bulk"]

    def definitions(self) -> dict[str, TopicDefinition]:
        return {name: definition(role) for role, name in self.names.items()}

    def resolve(self, name: str) -> str:
        """A topic's name on the cluster, given either that or its name in `topics/`."""
        return next((own for role, own in self.names.items() if role == name), name)
