"""Finds the stored offers that a new or changed product may affect, without looking at the rest.

An offer is stored under a few keys, and a product looks up many. A key is a GTIN, a piece of a
model code, a word or a pair of words. An offer picks keys that few products have, so that a
product reaches few offers, and several, so that no one spelling can hide it.
"""

import re
from itertools import combinations

from offermatch.catalogue.features import category_words, exact_key, naming_words
from offermatch.catalogue.index import Catalogue
from offermatch.text.item import Item
from offermatch.text.normalise import NORMALISATION_VERSION
from offermatch.text.quantities import read_quantity

# Stored keys are void when this changes. Raise its first part with any change to the keys.
KEYS_VERSION = f"1.{NORMALISATION_VERSION}"
MAX_OFFER_KEYS = 8
# Below this a product is too unlike an offer to win it or to rival its winner.
MIN_SIMILARITY = 0.25

_STEM_LENGTH = 4
_PAIRED_STEMS = 24
# A word is a key by itself if no more products than this, and than this share, have it.
_RARE_COUNT = 30
_RARE_SHARE = 0.002
# Which of the leading word and the rarest others to pair, so that no word is in every pair.
_PAIRINGS = ((0, 1), (0, 2), (1, 2), (0, 3), (2, 3), (0, 4), (1, 3), (1, 4))
_NUMBER_WITH_LEAD = re.compile(r"([^\W\d]{0,2}) ?(\d+)")


def offer_keys(offer: Item, catalogue: Catalogue) -> list[int]:
    """Choose an offer's keys. The choice depends on the catalogue of the moment, so store them."""
    words = _by_stem(naming_words(offer))
    counts = dict(zip(words, catalogue.frequencies(words.values()), strict=True))
    known = sorted(filter(counts.get, words), key=counts.__getitem__)
    rare_count = min(_RARE_COUNT, _RARE_SHARE * len(catalogue))
    # A word that no product has is either a shop's noise or the name of a product to come.
    alone = [stem for stem in words if not counts[stem] and stem.isalpha()][:1]
    alone += [stem for stem in known[:2] if counts[stem] <= rare_count]
    paired = [
        stem for stem in dict.fromkeys([*list(words)[:1], *known, *words]) if stem not in alone
    ]
    if len(paired) < 3:
        alone += paired[:1]
    keys = [
        *(exact_key("gtin", gtin) for gtin in sorted(offer.gtins)),
        *(exact_key("code", piece) for piece in _code_pieces(offer)[:2]),
        *(exact_key("word", stem) for stem in alone),
        *(_pair_key(paired[a], paired[b]) for a, b in _PAIRINGS if b < len(paired)),
    ]
    return keys[:MAX_OFFER_KEYS]


def product_keys(product: Item) -> list[int]:
    """Return every key under which an offer for this product may be stored."""
    stems = list(_by_stem((*naming_words(product), *product.attribute_words[:_PAIRED_STEMS])))
    # With the leading word only, usually the brand: a category alone would reach too many offers.
    category = _by_stem(category_words(product.listing.category))
    return [
        *(exact_key("gtin", gtin) for gtin in product.gtins),
        *(exact_key("code", piece) for piece in _code_pieces(product)),
        *(exact_key("word", stem) for stem in stems),
        *(_pair_key(*pair) for pair in combinations(stems[:_PAIRED_STEMS], 2)),
        *(_pair_key(leading, stem) for leading in stems[:1] for stem in category),
    ]


def link_key(product_id: str) -> int:
    """The key for offers that have this product among their candidates."""
    return exact_key("id", product_id)


def may_affect(offer: Item, product: Item, catalogue: Catalogue) -> bool:
    """Tell whether an offer that a key found is close enough to be worth judging again."""
    return bool(
        offer.gtins & product.gtins
        or offer.codes & product.codes
        or catalogue.similarity(offer, product) >= MIN_SIMILARITY
    )


def _by_stem(words: tuple[str, ...]) -> dict[str, str]:
    """Cut off endings, so that `peyniri` meets `peynir`. Lone letters say nothing."""
    stems: dict[str, str] = {}
    for word in [word for word in words if len(word) > 1 or not word.isascii()] or words:
        stems.setdefault(word[:_STEM_LENGTH] if word.isalpha() else word, word)
    return stems


def _code_pieces(item: Item) -> list[str]:
    """Numbers, short ones with the letters before them: alike for `KGN 36` and `kgn36vl`."""
    text = " ".join("|" if read_quantity(word) else word for word in naming_words(item))
    found = _NUMBER_WITH_LEAD.findall(text)
    pieces = dict.fromkeys(number if len(number) > 3 else lead + number for lead, number in found)
    return sorted((piece for piece in pieces if len(piece) > 2), key=len, reverse=True)


def _pair_key(one: str, other: str) -> int:
    return exact_key("pair", f"{one} {other}" if one < other else f"{other} {one}")
