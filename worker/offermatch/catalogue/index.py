"""The catalogue: products by id, and the search for an offer's candidates."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offermatch.catalogue.features import (
    exact_key,
    offer_features,
    product_features,
    word_feature,
)
from offermatch.catalogue.retrieval import Asked, Retriever
from offermatch.catalogue.segment import build_segment
from offermatch.catalogue.store import Contents, Store
from offermatch.records import Product
from offermatch.text.item import Item

_PRODUCTS_A_STEP = 10_000
_REPRICINGS_KEPT = 100_000

Rows = NDArray[np.integer]


class Hit(NamedTuple):
    item: Item
    similarity: float


@dataclass(frozen=True)
class ProductChange:
    product_id: str
    before: Item | None
    after: Item | None

    @property
    def material(self) -> bool:
        """Whether the product came, went, or changed in a way that can move a match."""
        if self.before is None or self.after is None:
            return True
        return (
            self.before.fingerprint != self.after.fingerprint
            or self.before.listing.category != self.after.listing.category
        )

    @property
    def is_repricing(self) -> bool:
        """Whether the price alone changed, which no search reads."""
        if self.before is None or self.after is None:
            return False
        before, after = self.before.listing, self.after.listing
        return before.model_copy(update={"price": after.price}) == after


class Catalogue:
    """Answers depend on the products held, never on how they came. For one thread at a time."""

    def __init__(self, products: Iterable[Product] = ()) -> None:
        self.version = 0
        # Only prices have changed since this version: each of these products', at its version.
        self._settled_at = 0
        self._repriced_at: dict[str, int] = {}
        self._store = Store()
        self._retriever = Retriever(self._store)
        changes = ((product.product_id, product) for product in products)
        while step := list(islice(changes, _PRODUCTS_A_STEP)):
            self.apply(step)
        self.compact()

    def __len__(self) -> int:
        return self._store.size

    def __contains__(self, product_id: str) -> bool:
        return self.get(product_id) is not None

    def get(self, product_id: str) -> Item | None:
        found = self._find([product_id]).get(product_id)
        return found[1] if found else None

    def apply(self, changes: Iterable[tuple[str, Product | None]]) -> list[ProductChange]:
        """Upsert products and delete those given as None. Return the net effect on each."""
        latest = dict(changes)
        held = self._find(latest)
        effects, dead_rows = [], []
        for product_id, product in latest.items():
            row, before = held.get(product_id, (-1, None))
            if product == (before.listing if before else None):
                continue
            effects.append(ProductChange(product_id, before, Item(product) if product else None))
            if before:
                dead_rows.append(row)
        if effects:
            items = [effect.after for effect in effects if effect.after]
            self._store.change(dead_rows, build_segment(items) if items else None)
            is_repricing = all(effect.is_repricing for effect in effects)
            self._advance([effect.product_id for effect in effects] if is_repricing else None)
        return effects

    def is_as_it_was(self, version: int, product_ids: Iterable[str]) -> bool:
        """Whether searches find what they did at `version`, and these products are unchanged."""
        return version >= self._settled_at and all(
            self._repriced_at.get(product_id, 0) <= version for product_id in product_ids
        )

    def search(self, offers: Sequence[Item], limit: int) -> list[list[Hit]]:
        """Return up to `limit` products for each offer, most similar first, ties by id.

        Products that share a GTIN with the offer are included however unlike their text is.
        """
        self._store.tidy()
        if not self._store.size:
            return [[] for _ in offers]
        step = self._retriever.offers_at_once
        groups = (offers[start : start + step] for start in range(0, len(offers), step))
        return [hits for group in groups for hits in self._search(group, limit)]

    def similarity(self, offer: Item, product: Item) -> float:
        """Measure as `search` does, from 0 to 1. The product need not be in the catalogue."""
        return self.similarities(offer, [product])[0]

    def similarities(self, offer: Item, products: Sequence[Item]) -> list[float]:
        if not products:
            return []
        marked = list(map(_marked_features, products))
        asked, lengths = Asked.of([offer_features(offer)]), np.array([*map(len, marked)])
        offers = np.zeros_like(lengths)
        found = self._retriever.similarities(asked, offers, np.concatenate(marked), lengths)
        return list(map(float, found))

    def frequencies(self, words: Iterable[str]) -> list[int]:
        """Return about how many products have each normalised word; never fewer than do."""
        counts: list[int] = self._store.rarity.counts[list(map(word_feature, words))].tolist()
        return counts

    def compact(self) -> None:
        """Bring the index into its quickest form. Blocks for seconds at a million products."""
        self._store.compact()

    def contents(self) -> Contents:
        """Return what a snapshot needs. Another thread may read it while changes go on."""
        return self._store.contents()

    def restore(self, contents: Contents) -> None:
        """Replace every product with those of a snapshot."""
        self._store.restore(contents)
        self._advance(None)

    def _advance(self, repriced: Sequence[str] | None) -> None:
        """Begin a new version. None means that more than prices changed."""
        self.version += 1
        if repriced and len(self._repriced_at) + len(repriced) <= _REPRICINGS_KEPT:
            self._repriced_at |= dict.fromkeys(repriced, self.version)
        else:
            self._settled_at, self._repriced_at = self.version, {}

    def _find(self, product_ids: Collection[str]) -> dict[str, tuple[int, Item]]:
        rows = self._store.find([exact_key("id", product_id) for product_id in product_ids])
        found = zip(rows.tolist(), self._store.items(rows), strict=True)
        return {item.product_id: (row, item) for row, item in found}

    def _search(self, offers: Sequence[Item], limit: int) -> list[list[Hit]]:
        asked = Asked.of([*map(offer_features, offers)])
        shortlists = self._retriever.shortlists(asked, limit)
        barcoded = [self._barcoded(offer) for offer in offers]
        rows = [
            np.concatenate([np.array(first), others[~np.isin(others, first)]]) if first else others
            for first, others in zip(barcoded, shortlists, strict=True)
        ]
        found = []
        for first, own, similarities in zip(
            barcoded, rows, self._measure(asked, rows), strict=True
        ):
            hits = self._best_hits(own[: len(first)], similarities[: len(first)], limit)
            more = self._best_hits(own[len(first) :], similarities[len(first) :], limit - len(hits))
            found.append(sorted(hits + more, key=_rank) if hits else more)
        return found

    def _barcoded(self, offer: Item) -> list[int]:
        keys = [exact_key("gtin", gtin) for gtin in offer.gtins]
        return self._store.find(keys).tolist() if keys else []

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
