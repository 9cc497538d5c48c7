"""Finds an offer's most similar rows: a shortlist by its rarest features, then exact scores.

Every cut is made by a count or a score of live products, and keeps all that tie, so the result
does not depend on where a product is stored.
"""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from offermatch.catalogue.features import FEATURE_COUNT
from offermatch.catalogue.store import ROW_BITS, Store

_WEIGHT_BITS = 32 - ROW_BITS
# An offer reads this many postings, times the root of the catalogue's size.
_POSTINGS_BUDGET = 40
_SMALLEST_BUDGET = 2_000
# And scores this many rows exactly for each hit, times the fourth root of that size.
_SHORTLIST_A_HIT = 0.25
_FEWEST_HITS = 20
# For a trigram and for a word. Trigrams mostly repeat what their word finds, so the shortlist
# reads only the rarest and weighs them less. The shift also fits a weight into its bits.
_PRICES = np.array([40, 1])
_COARSENING = np.array([3, 2], np.uint32)


class Retriever:
    def __init__(self, store: Store) -> None:
        self._store = store
        # The weights of the offer in hand by feature; all zeros between offers.
        self._asked = np.zeros(FEATURE_COUNT, np.uint8)

    def shortlist(self, features: NDArray[np.uint32], limit: int) -> NDArray[np.int64]:
        """Return, in ascending order, the rows that share most of the offer's rare features."""
        store = self._store
        terms = self._affordable(features)
        if not len(terms):
            return np.empty(0, np.int64)
        rows, sums = self._sum_postings(terms)
        scores = sums * store.scales.take(rows)
        length = max(limit, _FEWEST_HITS) * max(2.0, _SHORTLIST_A_HIT * store.size**0.25)
        return rows[_best_of(scores, int(length))].astype(np.int64)

    def similarities(
        self, features: NDArray[np.uint32], marked: NDArray[np.uint32], lengths: NDArray[np.int64]
    ) -> NDArray[np.float64]:
        """Compare an offer with products whose features lie end to end in `marked`.

        The similarity is the weight that they share over the geometric mean of their weights.
        """
        weights = self._store.rarity.weights
        own = weights.take(features)
        theirs = (marked >> 1).astype(np.intp)
        try:
            self._asked[features] = own
            shared = self._asked.take(theirs)
        finally:
            self._asked[features] = 0
        counted = np.maximum(weights.take(theirs) * (marked & 1 == 0), shared)
        starts = lengths.cumsum() - lengths
        totals = np.add.reduceat(counted, starts, dtype=np.uint32) * float(own.sum())
        result: NDArray[np.float64]
        result = np.add.reduceat(shared, starts, dtype=np.uint32) / np.sqrt(totals)
        return result

    def _affordable(self, features: NDArray[np.uint32]) -> NDArray[np.uint32]:
        """Choose the rarest features that the budget allows: at least one, if any is known."""
        counts = self._store.rarity.counts.take(features)
        prices = counts * _PRICES.take(features & 1)
        # `features` is sorted, so equally rare ones are taken in a fixed order.
        order = prices.argsort(kind="stable")
        budget = max(_SMALLEST_BUDGET, int(_POSTINGS_BUDGET * self._store.size**0.5))
        spent = counts.take(order).cumsum()
        unknown, within = spent.searchsorted((0, budget), side="right").tolist()
        end = min(within, int(np.count_nonzero(prices <= budget)))
        chosen: NDArray[np.uint32] = features.take(order[unknown : max(end, unknown + 1)])
        return chosen

    def _sum_postings(
        self, terms: NDArray[np.uint32]
    ) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        """Return the rows that have any of the terms, and the summed weight of those they have."""
        store = self._store
        weights = (store.rarity.weights.take(terms) >> _COARSENING.take(terms & 1)) + 1
        parts = []
        for segment, offset in zip(store.segments, store.offsets, strict=False):
            at = segment.terms.searchsorted(terms)
            present = segment.terms.take(at, mode="clip") == terms
            rows, lengths = segment.postings.gather(at[present])
            tags = (weights[present] + (offset << _WEIGHT_BITS)).repeat(lengths)
            parts.append((rows << _WEIGHT_BITS) + tags)
        # Sorting costs by the posting, where a table of sums would cost by the product.
        packed = np.concatenate(parts)
        packed.sort()
        rows = packed >> _WEIGHT_BITS
        is_last = np.ones(len(rows), np.bool_)
        np.not_equal(rows[1:], rows[:-1], out=is_last[:-1])
        lasts = is_last.nonzero()[0]
        sums = (packed & ((1 << _WEIGHT_BITS) - 1)).cumsum(dtype=np.uint32).take(lasts)
        sums[1:] -= sums[:-1]
        return rows.take(lasts), sums


def sorted_features(features: Collection[int]) -> NDArray[np.uint32]:
    array = np.fromiter(features, np.uint32, len(features))
    array.sort()
    return array


def _best_of(scores: NDArray[np.floating], count: int) -> NDArray[np.intp]:
    """Return the places of the `count` highest positive scores, and of all that tie with them."""
    lowest = np.partition(scores, -count)[-count] if len(scores) > count else 0
    return (scores >= lowest if lowest else scores > 0).nonzero()[0]
