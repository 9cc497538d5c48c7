"""What a listing's words say about which variant it is."""

from collections.abc import Sequence

from offermatch.text.amounts import amounts_in
from offermatch.text.lexicon import LETTER_SIZES, MEANINGS, Aspect
from offermatch.text.words import CODE, LETTERS, QUANTITY, WORD, kind_of

# Bounds the work on one pair; a listing names its item long before this.
MAX_WORDS = 128
_NONE: frozenset[str] = frozenset()


class Traits:
    __slots__ = (
        "amounts",
        "glued",
        "kinds",
        "meanings",
        "negations",
        "numbering",
        "quantities",
        "vocabulary",
        "words",
    )

    def __init__(self, words: Sequence[str]) -> None:
        self.words = words = words[:MAX_WORDS]
        self.vocabulary = frozenset(words)
        # Finds a code however a shop splits it: `nm11 946 gc` in `nm11946gca`.
        self.glued = "".join(words).replace(".", "")
        self.kinds = tuple(map(kind_of, words))
        quantities, numbering = [], []
        for index, kind in enumerate(self.kinds):
            if kind is WORD:
                continue
            word = words[index]
            if kind is QUANTITY:
                quantities.append(word)
            # Long numbers are often a shop's own stock numbers.
            elif word in LETTER_SIZES or not (kind is LETTERS or (kind is CODE and word.isdigit())):
                numbering.append(index)
        self.quantities = tuple(quantities)
        self.amounts = amounts_in(self.quantities)
        # The positions of sizes, shades, generations and models.
        self.numbering = tuple(numbering)
        self.meanings: dict[Aspect, set[str]] = {}
        for word in filter(MEANINGS.__contains__, words):
            for aspect, name in MEANINGS[word]:
                self.meanings.setdefault(aspect, set()).add(name)
        # `Şekersiz` (without sugar) denies `şekerli` (with sugar).
        denied = [word[:-3] + "l" + word[-2] for word in words if word.endswith(("siz", "suz"))]
        self.negations = frozenset(denied) - self.vocabulary if denied else _NONE

    def neighbours(self, index: int) -> tuple[str, str]:
        """Return the words before and after one, empty at either end."""
        before = self.words[index - 1] if index else ""
        return before, self.words[index + 1] if index + 1 < len(self.words) else ""
