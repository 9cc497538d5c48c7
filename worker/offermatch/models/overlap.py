"""Encodes a pair for a BERT that is told, token by token, what overlaps."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

import numpy as np
import xxhash
from tokenizers import Tokenizer

from offermatch.models.alignment import LAST_FOUND, Relation, Side, align
from offermatch.models.code_shapes import SHAPE_COUNT, code_shape
from offermatch.models.pair_features import joint_features, side_features
from offermatch.models.shape import EncodedPair
from offermatch.records import Record
from offermatch.text.item import Item
from offermatch.text.lexicon import MEANINGS, Aspect
from offermatch.text.words import Kind

# Each token sums one embedding from each group; these are the groups' first rows. Row 0 is "none".
_OVERLAP = 1  # kind of word x relation
_ASPECT = _OVERLAP + len(Kind) * len(Relation)  # aspect x relation
_CODE = _ASPECT + (len(Aspect) + 1) * len(Relation)  # for a code, its shape stands in for that
_CONTEXT = _CODE + SHAPE_COUNT  # which of three words in a row are found
_FORM = _CONTEXT + 3 * 2 * 3  # field x pieces in the word x first piece or not
_POSITION = _FORM + 3 * 4 * 2
TAGS_PER_TOKEN = 5

_ASPECT_NUMBERS = {aspect: number for number, aspect in enumerate(Aspect, start=1)}
_MAX_WORD_LENGTH = 40


class OverlapSpec(Record):
    kind: Literal["overlap"] = "overlap"
    first_token: int
    tokens_per_side: int = 40
    pieces_per_word: int = 3

    @property
    def max_length(self) -> int:
        return 2 * self.tokens_per_side + 1

    @property
    def tag_count(self) -> int:
        return _POSITION + self.max_length

    @property
    def position_tags(self) -> slice:
        return slice(_POSITION, self.tag_count)


class _TokenisedSide(Side):
    """A side with the part of its token rows that no partner changes."""

    __slots__ = ("code_indices", "rows", "word_of_token")

    def __init__(self, item: Item, encoder: "OverlapEncoder") -> None:
        super().__init__(item)
        rows: list[int] = []
        word_of_token: list[int] = []
        for index, (word, kind) in enumerate(self.kinds.items()):
            pieces = encoder.pieces(word)
            if len(word_of_token) + len(pieces) > encoder.spec.tokens_per_side:
                break
            aspect = _ASPECT_NUMBERS[MEANINGS[word][0].aspect] if word in MEANINGS else 0
            overlap, meaning = _OVERLAP + kind * len(Relation), _ASPECT + aspect * len(Relation)
            if kind is Kind.CODE:
                meaning = _CODE
            form = _FORM + (_field(word, item) * 4 + min(len(pieces), 3)) * 2
            for number, piece in enumerate(pieces):
                word_of_token.append(index)
                position = _POSITION + len(word_of_token)
                rows += (piece, overlap, meaning, _CONTEXT, form + (number > 0), position)
        self.rows = np.array(rows, dtype=np.int32).reshape(-1, 1 + TAGS_PER_TOKEN)
        self.word_of_token = word_of_token
        self.code_indices = [at for at, kind in enumerate(self.kinds.values()) if kind is Kind.CODE]


class OverlapEncoder:
    def __init__(self, tokenizer: Tokenizer, spec: OverlapSpec) -> None:
        self.spec = spec
        self._tokenizer = tokenizer
        self._first_row = np.array([[spec.first_token, 0, 0, 0, 0, _POSITION]], dtype=np.int32)
        # Stands for this encoder in items, which must not keep a retired one alive.
        self._mark = object()
        # Words repeat far more than titles do.
        self.pieces = lru_cache(maxsize=1 << 17)(self._split_word)

    def key(self, item: Item) -> bytes:
        listing = item.listing
        fields = (item.name_words, item.brand_words, item.mpn_words, item.detail_words)
        text = "\n".join(map(" ".join, fields))
        text += f"\n{len(item.description_words)}\n{listing.price}\n{listing.currency}"
        return xxhash.xxh3_128_digest(text.encode())

    def encode(self, pairs: Sequence[tuple[Item, Item]]) -> list[EncodedPair]:
        return [self._encode_pair(offer, product) for offer, product in pairs]

    def _encode_pair(self, offer: Item, product: Item) -> EncodedPair:
        left, right = self._side(offer), self._side(product)
        left_relations, right_relations = align(left, right)
        tokens = np.concatenate((self._first_row, left.rows, right.rows))
        relations, details, contexts = [0], [0], [0]
        for side, other, found in ((left, right, left_relations), (right, left, right_relations)):
            context = _contexts(found)
            detail: list[int] = list(found)
            for index in side.code_indices:
                if found[index] > Relation.EQUIVALENT:
                    detail[index] = code_shape(side.words[index], other)
                else:
                    detail[index] = 0
            details += [detail[index] for index in side.word_of_token]
            relations += [found[index] for index in side.word_of_token]
            contexts += [context[index] for index in side.word_of_token]
        tokens[:, 1:4] += np.array((relations, details, contexts), dtype=np.int32).T
        tokens[1 + len(left.rows) :, 5] += self.spec.tokens_per_side
        features = side_features(left, left_relations) + side_features(right, right_relations)
        features += joint_features(offer, product)
        return EncodedPair(tokens, np.array(features, dtype=np.float32))

    def _side(self, item: Item) -> _TokenisedSide:
        side: _TokenisedSide | None = item.encodings.get(self._mark)
        if side is None:
            side = item.encodings[self._mark] = _TokenisedSide(item, self)
        return side

    def _split_word(self, word: str) -> list[int]:
        # The leading space gives byte-level vocabularies their start-of-word pieces.
        encoding = self._tokenizer.encode(" " + word[:_MAX_WORD_LENGTH], add_special_tokens=False)
        pieces: list[int] = encoding.ids[: self.spec.pieces_per_word]
        return pieces


def _field(word: str, item: Item) -> int:
    if word in item.brand_words:
        return 1
    return 2 if word in item.mpn_words else 0


def _contexts(relations: list[Relation]) -> list[int]:
    found = [2, *(int(relation <= LAST_FOUND) for relation in relations), 2]
    return [6 * found[at] + 3 * found[at + 1] + found[at + 2] for at in range(len(relations))]
