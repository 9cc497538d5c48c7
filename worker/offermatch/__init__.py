"""Ties merchants' offers to catalogue products."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from offermatch.errors import OffermatchError
    from offermatch.matching.matcher import Matcher
    from offermatch.matching.pair_scores import PairScore
    from offermatch.records import Judgement, Offer, Outcome, Product
    from offermatch.settings import Settings

__all__ = [
    "Judgement",
    "Matcher",
    "Offer",
    "OffermatchError",
    "Outcome",
    "PairScore",
    "Product",
    "Settings",
]
_HOMES = {
    "Matcher": "matching.matcher",
    "PairScore": "matching.pair_scores",
    "OffermatchError": "errors",
    "Settings": "settings",
}


# Lazy, so that `offermatch --help` does not wait for ONNX Runtime.
def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'records')}"), name)
