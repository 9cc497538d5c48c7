"""Tells variants of a product apart. What only one side states is, as a rule, no conflict."""

import re
from collections.abc import Iterator, Sequence, Set
from functools import lru_cache

from offermatch.text.amounts import compare_amounts
from offermatch.text.difference import AGREES, CONFLICTS, Difference
from offermatch.text.lexicon import (
    ALWAYS_ACCESSORIES,
    FOR_WORDS,
    INCLUDED_AFTER,
    INCLUDED_BEFORE,
    LETTER_SIZES,
    MEANINGS,
    Aspect,
)
from offermatch.text.traits import Traits
from offermatch.text.words import CODE, LETTERS, NUMBER, SHORT_CODE

EXCLUSIVE_ASPECTS = (Aspect.COLOUR, Aspect.FLAVOUR, Aspect.SIZE, Aspect.CONDITION, Aspect.AUDIENCE)
_DIGITS = re.compile(r"\d+")
_NOTHING: frozenset[str] = frozenset()


# The decision rules and the model's encoder ask about the same pair in turn.
@lru_cache(maxsize=4096)
def compare(offer: Traits, product: Traits) -> Sequence[Difference]:
    """Return each respect that both sides state, or whose absence marks a variant."""
    found = list(compare_amounts(offer.quantities, product.quantities))
    if offer.meanings or product.meanings:
        found += _compare_meanings(offer, product)
    if offer.numbering and product.numbering:
        found += _compare_numbering(offer, product)
    if offer.negations or product.negations:
        found += _compare_negations(offer, product)
    return found


def _compare_meanings(offer: Traits, product: Traits) -> Iterator[Difference]:
    for aspect in EXCLUSIVE_ASPECTS:
        if (ours := offer.meanings.get(aspect)) and (theirs := product.meanings.get(aspect)):
            agrees = ours <= theirs or theirs <= ours
            yield _difference(aspect, ours, theirs, agrees=agrees)
    for aspect, unshared in _MARKED_BY_ABSENCE:
        if aspect in offer.meanings or aspect in product.meanings:
            only_ours, only_theirs = unshared(offer, product), unshared(product, offer)
            if only_ours or only_theirs:
                yield _difference(aspect, only_ours, only_theirs)


def _compare_negations(offer: Traits, product: Traits) -> Iterator[Difference]:
    for word in sorted(offer.negations & product.vocabulary):
        yield _difference(Aspect.FLAVOUR, {"not " + word}, {word})
    for word in sorted(product.negations & offer.vocabulary):
        yield _difference(Aspect.FLAVOUR, {word}, {"not " + word})


def _editions(side: Traits, other: Traits) -> Set[str]:
    """Return suffixes such as `Pro` on a model name that the other side gives without them."""
    editions = side.meanings.get(Aspect.EDITION, _NOTHING)
    if editions <= other.vocabulary:
        return _NOTHING
    found = set()
    for index, word in enumerate(side.words):
        if index and word in editions and word not in other.vocabulary:
            name = side.words[index - 1]
            is_model_name = side.kinds[index - 1] in (NUMBER, SHORT_CODE, LETTERS)
            is_suffix = is_model_name or name in editions or word in ("pro", "max", "lite")
            if is_suffix and name in other.vocabulary and name + word not in other.glued:
                found.add(word)
    return found


def _accessories(side: Traits, other: Traits) -> Set[str]:
    """Return the words that make this side an accessory where the other is the thing itself."""
    named = side.meanings.get(Aspect.ACCESSORY, _NOTHING)
    if not named:
        return _NOTHING
    is_for_something = not FOR_WORDS.isdisjoint(side.vocabulary - other.vocabulary)
    theirs = other.meanings.get(Aspect.ACCESSORY, _NOTHING)
    if not FOR_WORDS.isdisjoint(other.vocabulary) or named & theirs & ALWAYS_ACCESSORIES:
        return _NOTHING
    found = set()
    for index, word in enumerate(side.words):
        name = MEANINGS[word][-1].name if word in MEANINGS else None
        if name not in named or name in theirs:
            continue
        is_included = not (
            INCLUDED_BEFORE.isdisjoint(side.words[max(index - 4, 0) : index])
            and INCLUDED_AFTER.isdisjoint(side.words[index + 1 : index + 3])
        )
        if not is_included and (is_for_something or name in ALWAYS_ACCESSORIES):
            found.add(word)
    return found


_MARKED_BY_ABSENCE = ((Aspect.EDITION, _editions), (Aspect.ACCESSORY, _accessories))


def _compare_numbering(offer: Traits, product: Traits) -> Iterator[Difference]:
    """Find a size, shade, generation or model for which the other side has another in its place."""
    ours = _unshared_numbering(offer, product)
    theirs = _unshared_numbering(product, offer) if ours else {}
    for pattern in sorted(ours.keys() & theirs.keys()):
        only_difference = len(offer.vocabulary ^ product.vocabulary) == 2
        for one, other in ((one, other) for one in ours[pattern] for other in theirs[pattern]):
            places = zip(offer.neighbours(one), product.neighbours(other), strict=True)
            same_place = any(near and near == far for near, far in places)
            if same_place or only_difference or offer.kinds[one] is CODE:
                what = {"#": "number", "": Aspect.SIZE}.get(pattern, "model")
                yield _difference(what, {offer.words[one]}, {product.words[other]})
                return


def _unshared_numbering(side: Traits, other: Traits) -> dict[str, list[int]]:
    """Group the positions of numbers and codes that the other side lacks by their pattern."""
    found: dict[str, list[int]] = {}
    for index in side.numbering:
        word = side.words[index]
        if word in other.vocabulary:
            continue
        if word in LETTER_SIZES:
            found.setdefault("", []).append(index)
        elif not _is_respelled(side, index, other):
            found.setdefault(_DIGITS.sub("#", word).replace("#.#", "#"), []).append(index)
    return found


def _is_respelled(side: Traits, index: int, other: Traits) -> bool:
    word = side.words[index]
    if side.kinds[index] is NUMBER:
        bare = word.lstrip("0").removesuffix(".0")
        if any(bare == each.lstrip("0").removesuffix(".0") for each in other.words):
            return True
        before, after = side.neighbours(index)
        return before + word in other.vocabulary or word + after in other.vocabulary
    return side.kinds[index] is CODE and word in other.glued


def _difference(what: str, ours: Set[str], theirs: Set[str], agrees: bool = False) -> Difference:
    standing = AGREES if agrees else CONFLICTS
    return Difference(str(what), ", ".join(sorted(ours)), ", ".join(sorted(theirs)), standing)
