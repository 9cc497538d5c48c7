"""How each word of one listing relates to the other listing."""

import re
from enum import IntEnum
from functools import lru_cache

from rapidfuzz import fuzz, process

from offermatch.text.amounts import same_amount
from offermatch.text.item import Item
from offermatch.text.lexicon import MEANINGS
from offermatch.text.quantities import read_quantity
from offermatch.text.traits import Traits
from offermatch.text.words import Kind


class Relation(IntEnum):
    EXACT = 0
    EQUIVALENT = 1  # split otherwise, translated or rounded
    INSIDE = 2  # part of a longer word there
    EXTENDS = 3  # a word there is part of this one
    STEM = 4  # the same beginning, or for a code the same digits
    DESCRIBED = 5  # only in the other side's description or attributes
    NEAR = 6
    SIMILAR = 7
    RIVAL = 8  # the other side has another value of this kind
    MISSING = 9


LAST_FOUND = Relation.DESCRIBED
_LETTERS = re.compile(r"\D+")


class Side:
    """One listing, prepared for alignment with many others."""

    __slots__ = ("boundaries", "described", "kinds", "traits", "words")

    def __init__(self, item: Item) -> None:
        self.traits = item.traits
        self.kinds = dict(zip(self.traits.words, self.traits.kinds, strict=True))
        self.words = list(self.kinds)
        self.described = f" {' '.join(item.detail_words)} "
        self.boundaries = {0: 0}
        end = 0
        for index, word in enumerate(self.traits.words, start=1):
            end += len(word) - word.count(".")
            self.boundaries[end] = index


def align(offer: Side, product: Side) -> tuple[list[Relation], list[Relation]]:
    """Return the relation of each distinct word, for the offer and for the product."""
    only_offer = [word for word in offer.words if word not in product.kinds]
    only_product = [word for word in product.words if word not in offer.kinds]
    respelled = _respelled(only_offer, product) | _respelled(only_product, offer)
    return (
        _relate_all(offer, product, only_product, respelled),
        _relate_all(product, offer, only_offer, respelled),
    )


# The decision rules and the evidence ask about the same pair in turn.
@lru_cache(maxsize=1)
def unfound_words(offer: Item, product: Item) -> tuple[list[str], list[str]]:
    """Return the words of each side that the other has in no form."""
    sides = Side(offer), Side(product)
    ours, theirs = (
        [word for word, relation in zip(side.words, found, strict=True) if relation > LAST_FOUND]
        for side, found in zip(sides, align(*sides), strict=True)
    )
    return ours, theirs


def _respelled(words: list[str], other: Side) -> set[str]:
    """Return words that the other side writes in pieces, and those pieces."""
    found: set[str] = set()
    for word in words:
        start = other.traits.glued.find(word)
        if start in other.boundaries and (end := other.boundaries.get(start + len(word))):
            found.update((word, *other.traits.words[other.boundaries[start] : end]))
    return found


def _relate_all(
    side: Side, other: Side, unshared: list[str], respelled: set[str]
) -> list[Relation]:
    return [
        Relation.EXACT
        if word in other.kinds
        else Relation.EQUIVALENT
        if word in respelled
        else _RELATE[kind](word, other, unshared)
        for word, kind in side.kinds.items()
    ]


def _relate_word(word: str, other: Side, unshared: list[str]) -> Relation:
    by_meaning = _relate_meaning(word, other.traits) if word in MEANINGS else Relation.MISSING
    if by_meaning is Relation.EQUIVALENT:
        return by_meaning
    if len(word) > 3 and word in other.traits.glued:
        return Relation.INSIDE
    if nearest := process.extractOne(word, unshared, scorer=fuzz.ratio, score_cutoff=55):
        closest, likeness, _ = nearest
        if len(closest) > 2 and word.startswith(closest):
            return Relation.EXTENDS
        if closest.startswith(word[:5]):
            return Relation.STEM
        if likeness >= 75:
            return Relation.NEAR
    return Relation.DESCRIBED if f" {word} " in other.described else by_meaning


def _relate_meaning(word: str, other: Traits) -> Relation:
    relation = Relation.MISSING
    for aspect, name in MEANINGS[word]:
        if name in other.meanings.get(aspect, ()):
            return Relation.EQUIVALENT
        if aspect in other.meanings:
            relation = Relation.RIVAL
    return relation


def _relate_quantity(word: str, other: Side, unshared: list[str]) -> Relation:
    amount, unit = read_quantity(word) or (0.0, "")
    theirs = other.traits.amounts.get(unit, ())
    if any(same_amount(amount, each, unit) for each in theirs):
        return Relation.EQUIVALENT
    if f" {word} " in other.described:
        return Relation.DESCRIBED
    if word.removesuffix(unit) in unshared:
        return Relation.EXTENDS
    if any(abs(amount - each) <= 0.05 * amount for each in theirs):
        return Relation.NEAR
    if theirs:
        return Relation.RIVAL
    return Relation.INSIDE if word in other.traits.glued else Relation.MISSING


def _relate_short(word: str, other: Side, unshared: list[str]) -> Relation:
    """For a few letters or digits, which turn up inside other words by chance."""
    digits = _LETTERS.sub("", word)
    relation = Relation.MISSING
    for each in unshared:
        kind = other.kinds[each]
        if kind is not Kind.WORD and (each.startswith(word) or each.endswith(word)):
            return Relation.INSIDE
        if digits and kind >= Kind.NUMBER:
            if _LETTERS.sub("", each).strip("0") == digits.strip("0"):
                return Relation.STEM
            if word[0].isdigit() == each[0].isdigit() and kind in (Kind.NUMBER, Kind.SHORT_CODE):
                relation = Relation.RIVAL
        elif not digits and kind is Kind.LETTERS:
            relation = Relation.RIVAL
    if len(word) > 2 and word in other.traits.glued:
        return Relation.NEAR
    return Relation.DESCRIBED if f" {word} " in other.described else relation


def _relate_code(word: str, other: Side, unshared: list[str]) -> Relation:
    word = word.replace(".", "")
    if word in other.traits.glued:
        return Relation.INSIDE
    if word in other.described.replace(" ", ""):
        return Relation.DESCRIBED
    digits = _LETTERS.sub("", word)
    codes = [each for each in unshared if other.kinds[each] >= Kind.NUMBER]
    if any(len(each) > 3 and each in word for each in codes):
        return Relation.EXTENDS
    if len(digits) > 1 and any(_LETTERS.sub("", each) == digits for each in codes):
        return Relation.STEM
    likeness = fuzz.partial_ratio(word, other.traits.glued, score_cutoff=60)
    if likeness:
        return Relation.NEAR if likeness >= 82 else Relation.SIMILAR
    has_rival = any(other.kinds[each] is Kind.CODE for each in codes)
    return Relation.RIVAL if has_rival else Relation.MISSING


_RELATE = {
    Kind.WORD: _relate_word,
    Kind.LETTERS: _relate_short,
    Kind.NUMBER: _relate_short,
    Kind.QUANTITY: _relate_quantity,
    Kind.SHORT_CODE: _relate_short,
    Kind.CODE: _relate_code,
}
