"""A listing with everything that is derived from its text, each worked out at most once."""

import hashlib
from functools import cached_property, lru_cache
from typing import Any

from offermatch.records import Listing, Offer, Product
from offermatch.text.gtin import valid_gtin
from offermatch.text.normalise import normalise, split_words
from offermatch.text.traits import MAX_WORDS, Traits
from offermatch.text.words import MIN_CODE_LENGTH, is_code

# Models and codes are named early in a description; the rest is prose.
DESCRIPTION_READ_LENGTH = 600


class Item:
    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self.product_id: str = vars(listing).get("product_id", "")
        # Lets an encoder keep its work on this item for as long as the item lives.
        self.encodings: dict[object, Any] = {}

    @cached_property
    def title_words(self) -> tuple[str, ...]:
        return _words(self.listing.title)

    @cached_property
    def brand_words(self) -> tuple[str, ...]:
        return _words(self.listing.brand)

    @cached_property
    def mpn_words(self) -> tuple[str, ...]:
        return _words(self.listing.mpn)

    @cached_property
    def description_words(self) -> tuple[str, ...]:
        return _words((self.listing.description or "")[:DESCRIPTION_READ_LENGTH])

    @cached_property
    def attributes(self) -> dict[str, str]:
        """Normalised names and values, in order of name, without the empty ones."""
        given = self.listing.attributes or {}
        pairs = sorted((normalise(name), normalise(value)) for name, value in given.items())
        return {name: value for name, value in pairs if value}

    @cached_property
    def name_words(self) -> tuple[str, ...]:
        """The title's words, then those that brand and MPN add."""
        return _extend(self.title_words, self.brand_words + self.mpn_words)

    @cached_property
    def attribute_words(self) -> tuple[str, ...]:
        return tuple(" ".join(self.attributes.values()).split())

    @cached_property
    def detail_words(self) -> tuple[str, ...]:
        """Where to look for what the name leaves out."""
        if not self.listing.attributes:
            return self.description_words
        return self.description_words + self.attribute_words[:MAX_WORDS]

    @cached_property
    def words(self) -> tuple[str, ...]:
        """The name's words, then those that attribute values add."""
        if not self.listing.attributes:
            return self.name_words
        return _extend(self.name_words, self.attribute_words)

    @cached_property
    def traits(self) -> Traits:
        return Traits(self.name_words)

    @cached_property
    def codes(self) -> frozenset[str]:
        """Model codes without punctuation."""
        found = [word for word in self.words if is_code(word)]
        found.append("".join(self.mpn_words))
        codes = (code.replace(".", "") for code in found)
        return frozenset(code for code in codes if len(code) >= MIN_CODE_LENGTH)

    @cached_property
    def gtins(self) -> frozenset[str]:
        given: list[str] = []
        if isinstance(self.listing, Product):
            given = self.listing.gtins or []
        elif isinstance(self.listing, Offer) and self.listing.gtin:
            given = [self.listing.gtin]
        return frozenset(filter(None, map(valid_gtin, given)))

    @cached_property
    def fingerprint(self) -> str:
        """Changes only when what identifies the item does."""
        parts = [
            " ".join(self.title_words),
            " ".join(self.brand_words),
            "".join(self.mpn_words),
            " ".join(sorted(self.gtins)),
            *(f"{name}={value}" for name, value in self.attributes.items()),
        ]
        return hashlib.blake2b("\n".join(parts).encode(), digest_size=16).hexdigest()


# Brands repeat, and an offer is read again when its state is stored.
@lru_cache(maxsize=2048)
def _words(text: str | None) -> tuple[str, ...]:
    return tuple(split_words(text)) if text else ()


def _extend(words: tuple[str, ...], more: tuple[str, ...]) -> tuple[str, ...]:
    if not more:
        return words
    stated = set(words)
    return (*words, *(word for word in dict.fromkeys(more) if word not in stated))
