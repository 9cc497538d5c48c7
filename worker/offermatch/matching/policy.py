"""The thresholds and identity attributes in force, by category."""

from dataclasses import dataclass

import xxhash

from offermatch.models.calibration import Calibration
from offermatch.records import ModelStamp
from offermatch.settings import Settings
from offermatch.text.attributes import attribute_name
from offermatch.text.normalise import normalise

# Raise it with any change to the rules that can alter a decision.
RULES_VERSION = 1
_POLICY_SETTINGS = {
    "retrieved_candidates",
    "scored_candidates",
    "match_threshold",
    "review_threshold",
    "identity_attributes",
    "category_policies",
}


@dataclass(frozen=True)
class Policy:
    match_threshold: float | None
    review_threshold: float | None
    identity_attributes: frozenset[str]

    def thresholds(self, calibration: Calibration) -> tuple[float, float]:
        match, review = self.match_threshold, self.review_threshold
        return (
            calibration.match_threshold if match is None else match,
            calibration.review_threshold if review is None else review,
        )


class Policies:
    def __init__(self, settings: Settings) -> None:
        self._described = settings.model_dump_json(include=_POLICY_SETTINGS)
        general = settings.model_dump(include=set(Policy.__annotations__))
        self._general = _policy(**general)
        self._by_category = {
            normalise(category): _policy(**general | own.model_dump(exclude_none=True))
            for category, own in settings.category_policies.items()
        }

    def of(self, category: str | None) -> Policy:
        if category and self._by_category:
            return self._by_category.get(normalise(category), self._general)
        return self._general

    def stamp(self, name: str, digest: str, calibration: Calibration) -> ModelStamp:
        described = f"{RULES_VERSION}{self._described}{calibration.model_dump_json()}"
        policy_digest = xxhash.xxh3_64_hexdigest(described.encode())
        return ModelStamp(name=name, digest=digest, policy_digest=policy_digest)


def _policy(
    match_threshold: float | None,
    review_threshold: float | None,
    identity_attributes: tuple[str, ...],
) -> Policy:
    names = frozenset(map(attribute_name, identity_attributes))
    return Policy(match_threshold, review_threshold, names)
