"""An offer's hits: the products that share its barcode, and those most like its text."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offermatch.catalogue.features import exact_key, offer_features, product_features
from offermatch.catalogue.retrieval import Asked, Retriever
from offermatch.catalogue.store import Store
from offermatch.text.item import Item

Rows = NDArray[np.integer]


class Hit(NamedTuple):
    item: Item
    similarity: float


class Searcher:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._retriever = Retriever(store)

    def search(self, offers: Sequence[Item], limit: int) -> list[list[Hit]]:
        if not self._store.size:
            return [[] for _ in offers]
        step = self._retriever.offers_at_once
        groups = (offers[start : start + step] for start in range(0, len(offers), step))
        return [hits for group in groups for hits in self._search_together(group, limit)]

    def similarities(self, offer: Item, products: Sequence[Item]) -> list[float]:
        if not products:
            return []
        marked = list(map(_marked_features, products))
        asked, lengths = Asked.of([offer_features(offer)]), np.array([*map(len, marked)])
        offers = np.zeros_like(lengths)
        found = self._retriever.similarities(asked, offers, np.concatenate(marked), lengths)
        return list(map(float, found))

    def _search_together(self, offers: Sequence[Item], limit: int) -> list[list[Hit]]:
        asked = Asked.of([*map(offer_features, offers)])
        shortlists = self._retriever.shortlists(asked, limit)
        rows, barcoded = zip(*map(self._barcoded_first, offers, shortlists), strict=True)
        found = []
        for own, similarities, cut in zip(rows, self._measure(asked, rows), barcoded, strict=True):
            hits = self._best_hits(own[:cut], similarities[:cut], limit)
            others = self._best_hits(own[cut:], similarities[cut:], limit - len(hits))
            found.append(sorted(hits + others, key=_rank) if hits else others)
        return found

    def _barcoded_first(self, offer: Item, shortlist: Rows) -> tuple[Rows, int]:
        """Put the rows that share a GTIN with the offer in front, and count them."""
        if not offer.gtins:
            return shortlist, 0
        barcoded = self._store.find([exact_key("gtin", gtin) for gtin in offer.gtins]).tolist()
        return np.fromiter(dict.fromkeys(barcoded + shortlist.tolist()), np.uint32), len(barcoded)

    def _measure(self, asked: Asked, rows: Sequence[Rows]) -> list[NDArray[np.float64]]:
        """Return each offer's similarity to each of its rows."""
        counts, joined = [*map(len, rows)], np.concatenate(rows)
        similarities = np.empty(len(joined))
        if len(joined):
            order = joined.argsort()
            offers = np.arange(len(rows)).repeat(counts).take(order)
            features = self._store.features(joined.take(order))
            similarities[order] = self._retriever.similarities(asked, offers, *features)
        return [similarities[start:end] for start, end in pairwise([0, *accumulate(counts)])]

    def _best_hits(self, rows: Rows, similarities: NDArray[np.float64], limit: int) -> list[Hit]:
        if not (len(rows) and limit):
            return []
        order = similarities.argsort()[::-1]
        best = similarities.take(order).tolist()
        count = min(limit, len(best))
        while count < len(best) and best[count] == best[count - 1]:
            count += 1
        hits = list(map(Hit, self._store.items(rows.take(order[:count])), best))
        if len(set(best[:count])) < count:
            hits.sort(key=_rank)
        return hits[:limit]


# A changed product is compared with many offers in a row.
@lru_cache(maxsize=256)
def _marked_features(product: Item) -> NDArray[np.uint32]:
    return np.array(product_features(product), np.uint32)


def _rank(hit: Hit) -> tuple[float, str]:
    return -hit.similarity, hit.item.product_id
