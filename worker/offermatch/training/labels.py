"""Labelled data, whatever file it came from."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import xxhash

from offermatch.errors import InputError
from offermatch.records import Listing, Offer, Product

_HELD_OUT_ONE_IN = 5
_FEWEST_TO_CALIBRATE = 20


class PairLabel(NamedTuple):
    offer: Offer
    product: Product
    label: bool


class OfferLabels(NamedTuple):
    """Offers with the id of their true product, or None where the catalogue lacks it."""

    products: Sequence[Product]
    offers: Sequence[tuple[Offer, str | None]]


@dataclass(frozen=True)
class Labels:
    pair_sets: Sequence[Sequence[PairLabel]] = field(default_factory=list)
    offer_sets: Sequence[OfferLabels] = field(default_factory=list)

    @property
    def pair_count(self) -> int:
        return sum(map(len, self.pair_sets))

    @property
    def offer_count(self) -> int:
        return sum(len(each.offers) for each in self.offer_sets)

    def __bool__(self) -> bool:
        return bool(self.pair_count or self.offer_count)

    @property
    def has_both_answers(self) -> bool:
        answers = {pair.label for pairs in self.pair_sets for pair in pairs}
        # An offer's other candidates are its non-matches.
        has_match = any(truth for each in self.offer_sets for _, truth in each.offers)
        return answers == {True, False} if answers else has_match

    @property
    def can_calibrate(self) -> bool:
        return self.has_both_answers and self.pair_count + self.offer_count >= _FEWEST_TO_CALIBRATE

    def require_enough_to_calibrate(self) -> None:
        if not self.can_calibrate:
            raise InputError(
                f"calibration needs at least {_FEWEST_TO_CALIBRATE} labels, "
                "with both matches and non-matches"
            )

    def listings(self) -> Iterator[Listing]:
        for pairs in self.pair_sets:
            for offer, product, _ in pairs:
                yield from (offer, product)
        for products, offers in self.offer_sets:
            yield from products
            yield from (offer for offer, _ in offers)

    def digest(self) -> str:
        answers = [[pair.label for pair in pairs] for pairs in self.pair_sets]
        truths = [[truth for _, truth in each.offers] for each in self.offer_sets]
        digest = xxhash.xxh3_64(repr((answers, truths)).encode())
        for listing in self.listings():
            digest.update(listing.model_dump_json().encode())
        return digest.hexdigest()

    def split(self) -> tuple["Labels", "Labels"]:
        """Return a part to train on and a fifth to calibrate on. No offer is in both."""
        return self._part(held_out=False), self._part(held_out=True)

    def _part(self, held_out: bool) -> "Labels":
        def belongs(key: str) -> bool:
            return (zlib.crc32(key.encode()) % _HELD_OUT_ONE_IN == 0) == held_out

        return Labels(
            [[pair for pair in pairs if belongs(pair.offer.title)] for pairs in self.pair_sets],
            [
                OfferLabels(
                    products, [(o, truth) for o, truth in offers if belongs(truth or o.title)]
                )
                for products, offers in self.offer_sets
            ],
        )
