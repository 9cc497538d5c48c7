"""How each word of one listing relates to the other listing."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from offermatch.compiled import Array, kernel, subroutine
from offermatch.text.amounts import pack_of, same_amount
from offermatch.text.letters import (
    ends_with,
    find,
    has_word,
    is_digit,
    key_of,
    likeness,
    partial_likeness,
    room_for,
    starts_with,
)
from offermatch.text.listings import Listings, Side, longest_in, place_of, scope_of, side_of
from offermatch.text.meanings import in_aspect, means
from offermatch.text.reader import DESCRIPTION, DETAILS, MAX_WORDS, NAME
from offermatch.text.variants import Comparison
from offermatch.text.words import CODE, LETTERS, NUMBER, QUANTITY, SHORT_CODE, WORD


class Relation(IntEnum):
    """Bundles depend on this order."""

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


EXACT, EQUIVALENT, INSIDE, EXTENDS, STEM, DESCRIBED, NEAR, SIMILAR, RIVAL, MISSING = map(
    int, Relation
)
LAST_FOUND = DESCRIBED


class Alignment(NamedTuple):
    listings: Listings
    pairs: Array
    differences: Array
    # By pair, side (0 is the offer) and word of the name.
    relations: Array

    def of(self, chosen: Array) -> "Alignment":
        return self._replace(pairs=self.pairs.take(chosen), relations=self.relations[chosen])


class _Details(NamedTuple):
    letters: Array
    glued: Array


def align(comparison: Comparison) -> Alignment:
    listings, pairs, _ = comparison
    relations = np.empty((len(pairs), 2, MAX_WORDS), np.uint8)
    _align_all(listings, pairs, room_for(longest_in(listings)), relations)
    return Alignment(*comparison, relations)


@kernel
def _align_all(listings: Listings, pairs: Array, room: Array, relations: Array) -> None:
    for at in range(len(pairs)):
        both = pairs[at].offer, pairs[at].product
        scope = scope_of(listings, both[0], both[1])
        sides = side_of(listings, both[0], NAME, scope), side_of(listings, both[1], NAME, scope)
        found = relations[at, 0], relations[at, 1]
        for own in range(2):
            for place in range(len(sides[own].words)):
                is_shared = place_of(sides[1 - own].words, sides[own].words[place].key) >= 0
                found[own][place] = EXACT if is_shared else MISSING
        for own in range(2):
            _mark_respelled(sides[own], found[own], sides[1 - own], found[1 - own])
        for own in range(2):
            start = listings.edges[both[1 - own] * listings.field_count + DESCRIPTION]
            end = listings.edges[both[1 - own] * listings.field_count + DETAILS + 1]
            details = _Details(
                listings.letters[start.letter : end.letter], listings.glued[start.glued : end.glued]
            )
            _relate_all(sides[own], found[own], sides[1 - own], found[1 - own], details, room)


@subroutine
def _mark_respelled(side: Side, ours: Array, other: Side, theirs: Array) -> None:
    """Mark words that the other side writes in pieces, and those pieces."""
    for at in range(len(side.words)):
        word = side.words[at]
        start = -1 if ours[at] == EXACT else find(other.glued, side.letters[word.start : word.end])
        first = last = -1
        for place in range(len(other.words) if start >= 0 else 0):
            if other.words[place].glued_start == start:
                first = place
            if other.words[place].glued_end == start + word.end - word.start:
                last = place
        if first >= 0 and last >= 0:
            ours[at] = EQUIVALENT
            for piece in other.words[first : last + 1]:
                place = place_of(other.words, piece.key)
                theirs[place] = min(theirs[place], EQUIVALENT)


@subroutine
def _relate_all(
    side: Side, ours: Array, other: Side, theirs: Array, details: _Details, room: Array
) -> None:
    for at in range(len(side.words)):
        word = side.words[at]
        if word.is_repeat:
            ours[at] = ours[place_of(side.words, word.key)]
        elif ours[at] != MISSING:
            continue
        elif word.kind == WORD:
            ours[at] = _relate_word(side, at, other, theirs, details.letters, room)
        elif word.kind == QUANTITY:
            ours[at] = _relate_quantity(word, pack_of(side.words), other, theirs, details.letters)
        elif word.kind == CODE:
            glued = side.glued[word.glued_start : word.glued_end]
            ours[at] = _relate_code(word, glued, other, theirs, details.glued, room)
        else:
            ours[at] = _relate_short(word, other, theirs, details.letters)


@subroutine
def _relate_word(
    side: Side, at: int, other: Side, theirs: Array, details: Array, room: Array
) -> int:
    by_meaning = MISSING
    for meaning in side.meanings:
        if meaning.word == at and meaning.scope & side.scope:
            if means(other, meaning.value):
                return EQUIVALENT
            if in_aspect(other, meaning.aspect):
                by_meaning = RIVAL
    text = side.letters[side.words[at].start : side.words[at].end]
    if len(text) > 3 and find(other.glued, text) >= 0:
        return INSIDE
    closest, best = text[:0], 54.999
    for place in range(len(other.words)):
        each = other.letters[other.words[place].start : other.words[place].end]
        could_win = 200 * min(len(text), len(each)) > best * (len(text) + len(each))
        alike = likeness(text, each, room) if could_win and theirs[place] != EXACT else 0.0
        if alike > best:
            closest, best = each, alike
    if len(closest) > 2 and starts_with(text, closest):
        return EXTENDS
    if starts_with(closest, text[:5]):
        return STEM
    if best >= 75:
        return NEAR
    return DESCRIBED if has_word(details, text) else by_meaning


@subroutine
def _relate_quantity(
    word: np.record, pack: float, other: Side, theirs: Array, details: Array
) -> int:
    text, relation = other.letters[word.start : word.end], MISSING
    number_length = len(text)
    while not is_digit(text[number_length - 1]):
        number_length -= 1
    for place in range(len(other.words)):
        each = other.words[place]
        if each.unit == word.unit:
            # Where both give one pack count, one amount may be a piece's and one the whole pack's.
            less, more = min(word.amount, each.amount), max(word.amount, each.amount)
            is_total = pack == pack_of(other.words) and same_amount(less * pack, more, word.unit)
            if is_total or same_amount(less, more, word.unit):
                return EQUIVALENT
            is_near = abs(word.amount - each.amount) <= 0.05 * word.amount
            relation = min(relation, NEAR if is_near else RIVAL)
        elif theirs[place] != EXACT and each.key == key_of(text[:number_length]):
            relation = EXTENDS
    if has_word(details, text):
        return DESCRIBED
    return INSIDE if relation == MISSING and find(other.glued, text) >= 0 else relation


@subroutine
def _relate_short(word: np.record, other: Side, theirs: Array, details: Array) -> int:
    """For a few letters or digits, which turn up inside other words by chance."""
    text, relation = other.letters[word.start : word.end], MISSING
    for place in range(len(other.words)):
        each = other.words[place]
        if theirs[place] == EXACT:
            continue
        rival = other.letters[each.start : each.end]
        if each.kind != WORD and (starts_with(rival, text) or ends_with(rival, text)):
            return INSIDE
        if word.digit_count and each.kind >= NUMBER:
            if each.bare_digits == word.bare_digits:
                return STEM
            is_short = each.kind == NUMBER or each.kind == SHORT_CODE
            if is_short and is_digit(text[0]) == is_digit(rival[0]):
                relation = RIVAL
        elif not word.digit_count and each.kind == LETTERS:
            relation = RIVAL
    if len(text) > 2 and find(other.glued, text) >= 0:
        return NEAR
    return DESCRIBED if has_word(details, text) else relation


@subroutine
def _relate_code(
    word: np.record, glued: Array, other: Side, theirs: Array, details: Array, room: Array
) -> int:
    if find(other.glued, glued) >= 0:
        return INSIDE
    if find(details, glued) >= 0:
        return DESCRIBED
    relation = MISSING
    for place in range(len(other.words)):
        each = other.words[place]
        if theirs[place] == EXACT or each.kind < NUMBER:
            continue
        if each.end - each.start > 3 and find(glued, other.letters[each.start : each.end]) >= 0:
            return EXTENDS
        if word.digit_count > 1 and each.digits == word.digits:
            relation = STEM
        elif each.kind == CODE:
            relation = min(relation, RIVAL)
    alike = 0.0 if relation == STEM else partial_likeness(glued, other.glued, room)
    return NEAR if alike >= 82 else SIMILAR if alike >= 60 else relation
