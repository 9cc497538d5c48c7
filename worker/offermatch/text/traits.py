"""What a listing's words say about which variant it is."""

from collections.abc import Sequence

from offermatch.text.lexicon import MEANINGS, Aspect
from offermatch.text.quantities import read_quantity
from offermatch.text.words import Kind, kind_of

# Bounds the work on one pair; a listing names its item long before this.
MAX_WORDS = 128


class Traits:
    __slots__ = ("amounts", "glued", "kinds", "meanings", "negations", "vocabulary", "words")

    def __init__(self, words: Sequence[str]) -> None:
        self.words = words[:MAX_WORDS]
        self.vocabulary = frozenset(self.words)
        # Finds a code however a shop splits it: `nm11 946 gc` in `nm11946gca`.
        self.glued = "".join(self.words).replace(".", "")
        self.kinds = [kind_of(word) for word in self.words]
        self.amounts: dict[str, set[float]] = {}
        self.meanings: dict[Aspect, set[str]] = {}
        # `Şekersiz` (without sugar) denies `şekerli` (with sugar).
        self.negations = {
            word[:-3] + "l" + word[-2] for word in self.words if word.endswith(("siz", "suz"))
        } - self.vocabulary
        for word, kind in zip(self.words, self.kinds, strict=True):
            if kind is Kind.QUANTITY and (quantity := read_quantity(word)):
                self.amounts.setdefault(quantity[1], set()).add(quantity[0])
            for meaning in MEANINGS.get(word, ()):
                self.meanings.setdefault(meaning.aspect, set()).add(meaning.name)

    def neighbours(self, index: int) -> tuple[str, str]:
        """Return the words before and after one, empty at either end."""
        before = self.words[index - 1] if index else ""
        return before, self.words[index + 1] if index + 1 < len(self.words) else ""
