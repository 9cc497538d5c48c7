"""What is known of a pair as a whole. It rides on the network's first token."""

import math

import numpy as np

from offermatch.compiled import Array, kernel, subroutine
from offermatch.text.alignment import DESCRIBED, EQUIVALENT, LAST_FOUND, Alignment
from offermatch.text.differences import AGREES, AMOUNT, MEANING, UNCLEAR, Respect
from offermatch.text.letters import (
    SPACE,
    common_start,
    find,
    has_word,
    likeness,
    room_for,
    word_end,
)
from offermatch.text.listings import Listings, Side, longest_in, price_gap, side_of, text_of
from offermatch.text.reader import BRAND, DESCRIPTION, MAX_WORDS, MPN, NAME
from offermatch.text.units import MEASURES
from offermatch.text.words import CODE, EVERYWHERE, FIRST_ASPECTS, LETTERS, WORD

# A difference sets one of these slots.
_CONTENT, _SIZE, _KIND, _COUNT, _COLOUR, _EDITION, _ACCESSORY, _NUMBER, _MODEL = range(9)
_UNCLEAR, _SLOT_COUNT, _UNREAD = 9, 10, -1
_NAMED = {
    **dict.fromkeys(["weight", "volume", "strength", "washes"], _CONTENT),
    **dict.fromkeys(["capacity", "length", "frequency", "power", "voltage", "size"], _SIZE),
    "pack count": _COUNT,
    "colour": _COLOUR,
}
_BY_UNIT = np.array([_NAMED.get(measure, _KIND) for measure in MEASURES.values()])
_BY_ASPECT = np.array([_NAMED.get(aspect, _KIND) for aspect in FIRST_ASPECTS])
_BY_RESPECT = {
    Respect.EDITION: _EDITION,
    Respect.SIZE: _SIZE,
    **dict.fromkeys([Respect.ACCESSORY, Respect.SET, Respect.MADE_FOR], _ACCESSORY),
    **dict.fromkeys([Respect.NUMBER, Respect.SIGN, Respect.ORDER], _NUMBER),
    **dict.fromkeys([Respect.MODEL, Respect.SUFFIX], _MODEL),
}
_PRICE_STEPS = np.array([0.05, 0.2, 0.45, 0.9, 1.8])
_A_SIDE = 8
_PRICES = 2 * _A_SIDE + _SLOT_COUNT
_TEXTS = _PRICES + 1 + len(_PRICE_STEPS)
FEATURE_COUNT = _TEXTS + 7


def slots_for(lexicon_version: int) -> Array:
    """Return the slot of each respect, for a model that was trained on such a lexicon."""
    known = Respect.MARK if lexicon_version == 1 else Respect.ATTRIBUTE
    return np.array([_BY_RESPECT.get(each, _KIND) if each < known else _UNREAD for each in Respect])


def pair_features(alignment: Alignment, slots: Array) -> Array:
    features = np.zeros((len(alignment.pairs), FEATURE_COUNT), np.float32)
    longest = longest_in(alignment.listings)
    texts, order = np.empty((2, longest), np.int32), np.empty(MAX_WORDS, np.int64)
    _fill_features(alignment, slots, room_for(longest), texts, order, features)
    return features


@kernel
def _fill_features(
    alignment: Alignment, slots: Array, room: Array, texts: Array, order: Array, features: Array
) -> None:
    listings = alignment.listings
    for at in range(len(alignment.pairs)):
        pair, row = alignment.pairs[at], features[at]
        both = pair.offer, pair.product
        names = (
            side_of(listings, both[0], NAME, EVERYWHERE),
            side_of(listings, both[1], NAME, EVERYWHERE),
        )
        for own in range(2):
            _fill_side(names[own].words, alignment.relations[at, own], row[own * _A_SIDE :])
            brand = side_of(listings, both[own], BRAND, EVERYWHERE)
            first_word = brand.glued[: brand.words[0].glued_end if len(brand.words) else 0]
            mpn = side_of(listings, both[own], MPN, EVERYWHERE).glued
            for column, text in ((2, first_word), (4, mpn)):
                if len(text):
                    row[_TEXTS + column + own] = 1 if find(names[1 - own].glued, text) >= 0 else -1
        _fill_differences(alignment.differences[pair.start : pair.end], slots, row[2 * _A_SIDE :])
        gap = price_gap(listings, pair.offer, pair.product)
        row[_PRICES] = gap >= 0
        for step in range(len(_PRICE_STEPS)):
            row[_PRICES + 1 + step] = gap > _PRICE_STEPS[step]
        row[_TEXTS] = likeness(names[0].glued, names[1].glued, room) / 50 - 1
        ours = texts[0][: _write_sorted(names[0], order, texts[0])]
        theirs = texts[1][: _write_sorted(names[1], order, texts[1])]
        row[_TEXTS + 1] = likeness(ours, theirs, room) / 50 - 1
        row[_TEXTS + 6] = _shared_description(listings, pair.offer, pair.product)


@subroutine
def _fill_side(words: Array, relations: Array, row: Array) -> None:
    distinct = letters = found_letters = missing_words = missing_numbers = 0
    for at in range(len(words)):
        word, relation = words[at], relations[at]
        if word.is_repeat:
            continue
        distinct += 1
        letters += word.end - word.start
        if relation <= LAST_FOUND:
            found_letters += word.end - word.start
        elif word.kind == WORD:
            missing_words += 1
        elif word.kind != LETTERS:
            missing_numbers += 1
        if word.kind == CODE:
            is_same = relation <= EQUIVALENT or relation == DESCRIBED
            row[5 if is_same else 6 if relation <= LAST_FOUND else 7] = 1
    row[0] = 2 * found_letters / max(letters, 1) - 1
    row[1] = found_letters == letters
    row[2] = math.log1p(missing_words) - 1
    row[3] = math.log1p(missing_numbers)
    row[4] = math.log1p(distinct) - 2


@subroutine
def _fill_differences(differences: Array, slots: Array, row: Array) -> None:
    for each in differences:
        slot = slots[each.respect]
        # What attributes show depends on the policy, and a score must not.
        if slot == _UNREAD or max(each.our_field, each.their_field) > DESCRIPTION:
            continue
        if each.respect == AMOUNT:
            slot = _BY_UNIT[each.subject]
        elif each.respect == MEANING and each.subject < len(_BY_ASPECT):
            slot = _BY_ASPECT[each.subject]
        if each.standing == UNCLEAR:
            row[_UNCLEAR] = 1
        elif row[slot] >= 0:
            row[slot] = 0.5 if each.standing == AGREES else -1


@subroutine
def _write_sorted(side: Side, order: Array, text: Array) -> int:
    """Write the distinct words in alphabetical order, and return the length of that text."""
    count = 0
    for at in range(len(side.words)):
        if not side.words[at].is_repeat:
            place = count
            while place and _precedes(side, at, order[place - 1]):
                order[place] = order[place - 1]
                place -= 1
            order[place] = at
            count += 1
    length = 0
    for at in order[:count]:
        for letter in side.letters[side.words[at].start : side.words[at].end]:
            text[length] = letter
            length += 1
        text[length] = SPACE
        length += 1
    return max(length - 1, 0)


@subroutine
def _precedes(side: Side, one: int, other: int) -> bool:
    ours = side.letters[side.words[one].start : side.words[one].end]
    theirs = side.letters[side.words[other].start : side.words[other].end]
    same = common_start(ours, theirs)
    return same < len(theirs) and (same == len(ours) or ours[same] < theirs[same])


@subroutine
def _shared_description(listings: Listings, offer: int, product: int) -> float:
    ours = text_of(listings, offer, DESCRIPTION)[0]
    theirs = text_of(listings, product, DESCRIPTION)[0]
    if not (len(ours) and len(theirs)):
        return 0.0
    distinct = shared = 0
    for text, other in ((ours, theirs), (theirs, ours)):
        start = 1
        while start < len(text):
            word = text[start : word_end(text, start)]
            if not has_word(text[: start - 1], word):
                distinct += 1
                shared += has_word(other, word)
            start += len(word) + 1
    return shared / (distinct - shared / 2)
