"""Finds offers' most similar rows: a shortlist by their rarest features, then exact scores.

Every cut is made by a count or a score of live products, and keeps all that tie, so the result
does not depend on where a product is stored. Several offers share each call to numpy, whose
overhead would otherwise cost as much as its work. An offer's number is its place among them.
"""

from collections.abc import Collection, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offermatch.catalogue.features import FEATURE_BITS, FEATURE_COUNT
from offermatch.catalogue.store import ROW_BITS, Store

_WEIGHT_BITS = 32 - ROW_BITS
_PRICE_BITS = 32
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
_OFFER_BITS = 1 << np.arange(16, dtype=np.uint16)
# More than this would not stay in the processor's cache.
_POSTINGS_AT_ONCE = 80_000

Numbers = NDArray[np.int64]


class Asked(NamedTuple):
    """Offers' features end to end, and the offer that each is of."""

    features: Numbers
    offers: Numbers

    @staticmethod
    def of(features: Sequence[Collection[int]]) -> "Asked":
        offers = np.arange(len(features)).repeat([*map(len, features)])
        return Asked(np.fromiter(chain(*features), np.int64, len(offers)), offers)


class Retriever:
    def __init__(self, store: Store) -> None:
        self._store = store
        # By feature: a bit for each offer in hand that has it. All zeros between calls.
        self._askers = np.zeros(FEATURE_COUNT, _OFFER_BITS.dtype)

    @property
    def offers_at_once(self) -> int:
        packable = (1 << ROW_BITS) // max(1, len(self._store.scales))
        return max(1, min(len(_OFFER_BITS), packable, _POSTINGS_AT_ONCE // self._budget()))

    def shortlists(self, asked: Asked, limit: int) -> list[NDArray[np.uint32]]:
        """Return, for each offer, the rows that share most of its rare features."""
        store = self._store
        places, sums = self._sum_postings(self._affordable(asked))
        length = max(limit, _FEWEST_HITS) * max(2.0, _SHORTLIST_A_HIT * store.size**0.25)
        firsts = np.arange(asked.offers[-1] + 2, dtype=np.uint32) * len(store.scales)
        shortlists = []
        for offer, (start, end) in enumerate(pairwise(places.searchsorted(firsts).tolist())):
            rows = places[start:end] - firsts[offer]
            scores = sums[start:end] * store.scales.take(rows)
            shortlists.append(rows.take(_best_of(scores, int(length))))
        return shortlists

    def similarities(
        self, asked: Asked, offers: Numbers, marked: NDArray[np.uint32], lengths: Numbers
    ) -> NDArray[np.float64]:
        """Compare each of `offers` with a product, whose features lie end to end in `marked`.

        The similarity is the weight that they share over the geometric mean of their weights.
        """
        weights = self._store.rarity.weights
        theirs = (marked >> 1).astype(np.intp)
        try:
            np.add.at(self._askers, asked.features, _OFFER_BITS.take(asked.offers))
            askers = self._askers.take(theirs)
        finally:
            self._askers[asked.features] = 0
        is_shared = askers & _OFFER_BITS.take(offers).repeat(lengths) != 0
        counted = weights.take(theirs) * (is_shared | (marked & 1 == 0))
        starts = lengths.cumsum() - lengths
        own = np.bincount(asked.offers, weights.take(asked.features)).take(offers)
        totals = np.add.reduceat(counted, starts, dtype=np.uint32) * own
        result: NDArray[np.float64]
        result = np.add.reduceat(counted * is_shared, starts, dtype=np.uint32) / np.sqrt(totals)
        return result

    def _budget(self) -> int:
        return max(_SMALLEST_BUDGET, int(_POSTINGS_BUDGET * self._store.size**0.5))

    def _affordable(self, asked: Asked) -> Asked:
        """Choose the rarest features that the budget allows: at least one, if any is known."""
        counts, budget = self._store.rarity.counts, self._budget()
        prices = counts.take(asked.features) * _PRICES.take(asked.features & 1)
        # Equally rare features are taken in the order of their numbers.
        ranked = (asked.offers << _PRICE_BITS | prices) << FEATURE_BITS | asked.features
        ranked = ranked[prices > 0]
        ranked.sort()
        features, offers = ranked & (FEATURE_COUNT - 1), ranked >> (FEATURE_BITS + _PRICE_BITS)
        costs = counts.take(features)
        spent, rarest = costs.cumsum(), offers.searchsorted(offers)
        spent -= (spent - costs).take(rarest)
        is_chosen = np.maximum(spent, costs * _PRICES.take(features & 1)) <= budget
        is_chosen[rarest] = True
        return Asked(features[is_chosen], offers[is_chosen])

    def _sum_postings(self, terms: Asked) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        """Return each `offer * rows + row` that shares a term, and the weight of those shared."""
        store, features = self._store, terms.features.astype(np.uint32)
        weights = (store.rarity.weights.take(features) >> _COARSENING.take(features & 1)) + 1
        tags = (terms.offers * len(store.scales) << _WEIGHT_BITS).astype(np.uint32) + weights
        parts = []
        for segment, offset in zip(store.segments, store.offsets, strict=False):
            at = segment.terms.searchsorted(features)
            present = segment.terms.take(at, mode="clip") == features
            rows, lengths = segment.postings.gather(at[present])
            own_tags = (tags[present] + (offset << _WEIGHT_BITS)).repeat(lengths)
            parts.append((rows << _WEIGHT_BITS) + own_tags)
        # Sorting costs by the posting, where a table of sums would cost by the product.
        packed = np.concatenate(parts)
        packed.sort()
        places = packed >> _WEIGHT_BITS
        is_last = np.ones(len(places), np.bool_)
        np.not_equal(places[1:], places[:-1], out=is_last[:-1])
        lasts = is_last.nonzero()[0]
        sums = (packed & ((1 << _WEIGHT_BITS) - 1)).cumsum(dtype=np.uint32).take(lasts)
        sums[1:] -= sums[:-1]
        return places.take(lasts), sums


def _best_of(scores: NDArray[np.floating], count: int) -> NDArray[np.intp]:
    """Return the places of the `count` highest positive scores, and of all that tie with them."""
    lowest = np.partition(scores, -count)[-count] if len(scores) > count else 0
    return (scores >= lowest if lowest else scores > 0).nonzero()[0]
