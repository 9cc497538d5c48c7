"""One respect in which two listings were compared."""

from enum import Enum
from typing import NamedTuple

from offermatch.records import Evidence


class Standing(Enum):
    AGREES = "agrees"
    CONFLICTS = "conflicts"
    UNCLEAR = "unclear"


AGREES, CONFLICTS, UNCLEAR = Standing


class Difference(NamedTuple):
    what: str
    offer_value: str
    product_value: str
    standing: Standing

    def as_evidence(self) -> Evidence:
        return Evidence(
            what=self.what,
            offer_value=self.offer_value,
            product_value=self.product_value,
            agrees=self.standing is AGREES,
        )
