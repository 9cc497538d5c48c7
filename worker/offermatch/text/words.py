"""What kind of thing a normalised word is."""

from enum import IntEnum
from functools import lru_cache

from offermatch.text.quantities import read_quantity

MIN_CODE_LENGTH = 4


class Kind(IntEnum):
    WORD = 0
    LETTERS = 1  # one or two: an article, or a part of a model name
    NUMBER = 2
    QUANTITY = 3
    SHORT_CODE = 4  # `s24`, `i7`
    CODE = 5  # `wan28108gb`, `910002`


# Python 3.11 takes as long to fetch an enum's member as to call a function.
WORD, LETTERS, NUMBER, QUANTITY, SHORT_CODE, CODE = Kind


@lru_cache(maxsize=1 << 16)
def kind_of(word: str) -> Kind:
    if word.isalpha() or not word.isascii():
        return WORD if len(word) > 2 or not word.isascii() else LETTERS
    if word.replace(".", "").isdigit():
        return CODE if len(word) > MIN_CODE_LENGTH and "." not in word else NUMBER
    if read_quantity(word):
        return QUANTITY
    return CODE if len(word) > MIN_CODE_LENGTH else SHORT_CODE


def is_code(word: str) -> bool:
    return kind_of(word) >= SHORT_CODE
