"""Compares two models on an operator's labelled pairs, before one replaces the other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from offermatch.errors import InputError
from offermatch.evaluation import figures
from offermatch.records import Listing
from offermatch.text.item import Item

if TYPE_CHECKING:
    from offermatch.models.scorer import Scorer


@dataclass(frozen=True)
class Comparison:
    current_f1: float
    new_f1: float

    def is_worse(self, tolerance: float = 0.0) -> bool:
        return self.new_f1 < self.current_f1 - tolerance

    def __str__(self) -> str:
        return f"F1 on the check set: new model {self.new_f1:.3f}, current {self.current_f1:.3f}"


class CheckSet:
    """Labelled pairs. Raises InputError unless both matches and non-matches are among them."""

    def __init__(self, pairs: Sequence[tuple[Listing, Listing, bool]]) -> None:
        self._pairs = [(offer, product) for offer, product, _ in pairs]
        self._labels = np.array([label for _, _, label in pairs], dtype=np.bool_)
        if self._labels.all() or not self._labels.any():
            raise InputError("the check set needs pairs labelled 1 and pairs labelled 0")

    def f1(self, scorer: "Scorer") -> float:
        """The model's own F1 at its own threshold, without the rules that any model gets."""
        calibration = scorer.bundle.calibration
        logits = scorer.logits([(Item(offer), Item(product)) for offer, product in self._pairs])
        accepted = calibration.probability(logits) >= calibration.pair_threshold
        figure = figures.f1(self._labels, accepted, self._labels, np.arange(len(accepted)))
        assert figure is not None
        return figure.value

    def compare(self, current: "Scorer", new: "Scorer") -> Comparison:
        return Comparison(self.f1(current), self.f1(new))
