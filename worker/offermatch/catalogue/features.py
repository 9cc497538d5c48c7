"""Turns a listing into the hashed features and exact keys that the index holds."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice, pairwise
from zlib import crc32

from xxhash import xxh3_64_intdigest

from offermatch.text.item import Item
from offermatch.text.normalise import split_words
from offermatch.text.words import is_code

# A feature is a number of so many bits. Words are odd and trigrams even.
FEATURE_BITS = 22
FEATURE_COUNT = 1 << FEATURE_BITS
# What is read of one listing, so that none costs much more than another.
MAX_WORDS = 64
MAX_ATTRIBUTE_WORDS = 24
MAX_WORD_LENGTH = 40

_CODE_PART = re.compile(r"[\d.]+|[^\d.]+")


def naming_words(item: Item) -> tuple[str, ...]:
    """The words of brand, title and MPN: those that name the item."""
    if not (item.listing.mpn or item.listing.brand):
        return item.title_words[:MAX_WORDS]
    glued_mpn = ("".join(item.mpn_words),) if item.mpn_words else ()
    return (*item.brand_words[:8], *item.title_words[:MAX_WORDS], *item.mpn_words[:8], *glued_mpn)


@lru_cache(maxsize=4096)
def category_words(category: str | None) -> tuple[str, ...]:
    # A path such as `Home > Kitchen > Kettles` ends with what says most.
    return tuple(split_words(category)[-6:]) if category else ()


def offer_features(item: Item) -> set[int]:
    return _naming_features(item) | _attribute_features(item)


def product_features(item: Item) -> list[int]:
    """Return each feature doubled, plus 1 if it is optional.

    An optional feature (of the category or an attribute) counts for a product when the offer has
    it, and not against the product when the offer does not.
    """
    naming = _naming_features(item)
    optional = (_category_features(item.listing.category) | _attribute_features(item)) - naming
    return [feature * 2 for feature in naming] + [feature * 2 + 1 for feature in optional]


def word_feature(word: str) -> int:
    return crc32(word[:MAX_WORD_LENGTH].encode()) % FEATURE_COUNT | 1


def exact_key(kind: str, text: str) -> int:
    """Hash an id, a GTIN or the like to 63 bits, which SQLite and numpy both hold as they are."""
    return xxh3_64_intdigest(f"{kind}:{text}".encode(errors="surrogatepass")) >> 1


def _naming_features(item: Item) -> set[int]:
    words = naming_words(item)
    features: set[int] = set().union(*map(_word_features, words))
    for left, right in pairwise(words):
        # One shop writes `EK 1624` and another `EK1624`.
        if not (left.isalpha() and right.isalpha()):
            features.update(_joint_features(left[-2:] + right[:2]))
    # A title of punctuation alone still needs a feature: no row of the index is empty.
    return features or {word_feature(item.listing.title)}


def _attribute_features(item: Item) -> set[int]:
    if not item.listing.attributes:
        return set()
    words = (word for value in item.attributes.values() for word in value.split()[:4])
    return set(map(word_feature, islice(words, MAX_ATTRIBUTE_WORDS)))


@lru_cache(maxsize=4096)
def _category_features(category: str | None) -> frozenset[int]:
    words = category_words(category)
    singulars = (word_feature(word.removesuffix("s")) for word in words)
    return frozenset(singulars).union(*map(_word_features, words))


@lru_cache(maxsize=50_000)
def _word_features(word: str) -> tuple[int, ...]:
    word = word[:MAX_WORD_LENGTH]
    parts = _CODE_PART.findall(word) if is_code(word) else []
    return (*map(word_feature, [word, *parts]), *_trigrams(f" {word} "))


@lru_cache(maxsize=20_000)
def _joint_features(joint: str) -> tuple[int, ...]:
    return tuple(_trigrams(joint))


def _trigrams(text: str) -> Iterable[int]:
    return (word_feature(text[at : at + 3]) - 1 for at in range(len(text) - 2))
