"""Finds the words that one title abbreviates and the other spells out: `choc`, `flk`, `NB`."""

from offermatch.compiled import Array, subroutine
from offermatch.text.letters import starts_with
from offermatch.text.listings import Side
from offermatch.text.words import LETTER_SIZE, LETTERS, WORD

_VOWELS = tuple(map(ord, "aeiouyаеиоуыэюяі"))
# Fewer letters than this begin too many words, unless they stand in the same place.
_TELLING_LENGTH = 3
_MOST_INITIALS = 4


@subroutine
def spelt_out(side: Side, at: int, other: Side, theirs: Array, found: int) -> tuple[int, int]:
    """Return the run of the other's words that this one stands for, which may be empty.

    Only words whose entry in `theirs` is above `found` are free to be stood for.
    """
    word = side.words[at]
    short = side.letters[word.start : word.end]
    # One letter is as often a name: `Vitamin C` is no `Vitamin Complex`.
    if word.kind > LETTERS or word.roles & LETTER_SIZE or len(short) < 2:
        return 0, 0
    for place in range(len(other.words)):
        each = other.words[place]
        if theirs[place] <= found or each.kind != WORD or other.letters[each.start] != short[0]:
            continue
        if _are_initials(short, other, theirs[place:], place, found):
            return place, place + len(short)
        is_placed = at and place and side.words[at - 1].key == other.words[place - 1].key
        is_telling = is_placed or len(short) >= _TELLING_LENGTH
        if is_telling and _shortens(short, other.letters[each.start : each.end]):
            return place, place + 1
    return 0, 0


@subroutine
def _shortens(short: Array, long: Array) -> bool:
    """Tell whether it is the word's beginning, or its first letter and some of its consonants."""
    matched = 1
    for letter in long[1:]:
        if matched < len(short) and letter == short[matched] and letter not in _VOWELS:
            matched += 1
    return len(short) < len(long) and (matched == len(short) or starts_with(long, short))


@subroutine
def _are_initials(short: Array, other: Side, theirs: Array, place: int, found: int) -> bool:
    if len(short) > min(_MOST_INITIALS, len(other.words) - place):
        return False
    for at in range(len(short)):
        each = other.words[place + at]
        if theirs[at] <= found or each.kind > LETTERS or other.letters[each.start] != short[at]:
            return False
    return True
