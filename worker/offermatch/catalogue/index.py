"""The catalogue: products by id, and the search for an offer's candidates."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from offermatch.catalogue.features import exact_key, word_feature
from offermatch.catalogue.search import Hit, Searcher
from offermatch.catalogue.segment import build_segment
from offermatch.catalogue.store import Contents, Store
from offermatch.records import Product
from offermatch.text.item import Item

_PRODUCTS_A_STEP = 10_000
_REPRICINGS_KEPT = 100_000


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
        self._searcher = Searcher(self._store)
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
        return self._searcher.search(offers, limit)

    def similarity(self, offer: Item, product: Item) -> float:
        """Measure as `search` does, from 0 to 1. The product need not be in the catalogue."""
        return self.similarities(offer, [product])[0]

    def similarities(self, offer: Item, products: Sequence[Item]) -> list[float]:
        return self._searcher.similarities(offer, products)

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
