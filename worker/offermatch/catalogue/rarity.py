"""How much each feature says: its inverse frequency among the products of this moment."""

import numpy as np
from numpy.typing import NDArray

from offermatch.catalogue.features import FEATURE_COUNT

# Weights are whole numbers, so that a sum is the same in whatever order its terms are stored.
_STEPS_PER_NAT = 6
# In a handful of products every word is frequent; these imagined others keep weights sensible.
_IMAGINED_PRODUCTS = 50


class Rarity:
    """`counts` holds the products that have each feature, and `weights` follows from it."""

    def __init__(self, counts: NDArray[np.int32], products: int) -> None:
        self.counts = counts
        self.weights = np.empty(FEATURE_COUNT, np.uint8)
        self._weigh_all(_top_weight(products))

    def update(self, added: NDArray[np.uint32], removed: NDArray[np.uint32], products: int) -> None:
        """Count features in and out, leaving a catalogue of so many products."""
        np.add.at(self.counts, added, np.int32(1))
        np.add.at(self.counts, removed, np.int32(-1))
        if _top_weight(products) == self._top:
            self._weigh(np.concatenate([added, removed]))
        else:
            self._weigh_all(_top_weight(products))

    def _weigh_all(self, top: int) -> None:
        self._top = top
        self.weights.view("<u2").fill(top + (2 * top << 8))  # a trigram and a word at a time
        self._weigh(np.flatnonzero(self.counts > 0))

    def _weigh(self, features: NDArray[np.integer]) -> None:
        weights = self._top - np.rint(_STEPS_PER_NAT * np.log1p(self.counts[features]))
        # A whole word counts twice as much as a trigram.
        self.weights[features] = np.maximum(weights, 1) * (1 + features % 2)


def _top_weight(products: int) -> int:
    return round(_STEPS_PER_NAT * float(np.log(products + _IMAGINED_PRODUCTS)))
