"""Encodes pairs for a BERT that is told, token by token, what overlaps."""

import struct
from collections.abc import Sequence
from typing import Literal

import numpy as np
import xxhash
from tokenizers import Tokenizer

from offermatch.compiled import Array, kernel, subroutine
from offermatch.models.encoding.code_shapes import SHAPE_COUNT, code_shape
from offermatch.models.encoding.pair_features import pair_features, slots_for
from offermatch.models.encoding.pairs import Pairs, Prepared
from offermatch.models.shape import PairBatch
from offermatch.records import Record
from offermatch.settings.matching import IDENTITY_ATTRIBUTES
from offermatch.text.alignment import EQUIVALENT, LAST_FOUND, Alignment, Relation, align
from offermatch.text.item import Item
from offermatch.text.lexicon import Lexicon, first_lexicon
from offermatch.text.listings import Listings, Side, parse, place_of, scope_of, side_of
from offermatch.text.reader import BRAND, MPN, NAME, Reader, Reading, for_model, name_in
from offermatch.text.variants import compare
from offermatch.text.vocabulary import Vocabulary
from offermatch.text.words import AUDIENCE, CODE, CONDITION, FIRST_ASPECTS, Kind

_RELATIONS = len(Relation)
_ASPECTS = len(FIRST_ASPECTS)
# Each token sums one embedding from each group; these are the groups' first rows. Row 0 is "none".
_OVERLAP = 1  # kind of word x relation
_ASPECT = _OVERLAP + len(Kind) * _RELATIONS  # aspect x relation
_CODE = _ASPECT + (_ASPECTS + 1) * _RELATIONS  # for a code, its shape stands in for that
_CONTEXT = _CODE + SHAPE_COUNT  # which of three words in a row are found
_FORM = _CONTEXT + 3 * 2 * 3  # field x pieces in the word x first piece or not
_POSITION = _FORM + 3 * 4 * 2
TAGS_PER_TOKEN = 5

_MAX_WORD_LENGTH = 40
_WORDS_KEPT = 1 << 17
_AT_AN_END = 2


class OverlapSpec(Record):
    kind: Literal["overlap"] = "overlap"
    first_token: int
    tokens_per_side: int = 40
    pieces_per_word: int = 3
    # What the network was trained with. Bundles of format 1 name none.
    lexicon: Lexicon | None = None

    @property
    def trained_with(self) -> Lexicon:
        return self.lexicon or first_lexicon()

    @property
    def max_length(self) -> int:
        return 2 * self.tokens_per_side + 1

    @property
    def tag_count(self) -> int:
        return _POSITION + self.max_length

    @property
    def position_tags(self) -> slice:
        return slice(_POSITION, self.tag_count)


class _Pieces(dict[bytes, bytes]):
    """By word: how many pieces it has, then their ids. Words repeat far more than titles do."""

    def __init__(self, tokenizer: Tokenizer, most: int) -> None:
        self._tokenizer, self._most = tokenizer, most

    def __missing__(self, word: bytes) -> bytes:
        if len(self) >= _WORDS_KEPT:
            self.clear()
        # The leading space gives byte-level vocabularies their start-of-word pieces.
        text = " " + word.decode().lstrip("+-")[:_MAX_WORD_LENGTH]
        ids = self._tokenizer.encode(text, add_special_tokens=False).ids[: self._most]
        row = struct.pack(f"{1 + self._most}i", len(ids), *ids, *[0] * (self._most - len(ids)))
        if len(word) <= _MAX_WORD_LENGTH:
            self[word] = row
        return row


class OverlapEncoder:
    def __init__(
        self, tokenizer: Tokenizer, spec: OverlapSpec, vocabulary: Vocabulary | None = None
    ) -> None:
        self.spec = spec
        self.reader = Reader(spec.trained_with.extended(vocabulary), IDENTITY_ATTRIBUTES)
        self._pieces = _Pieces(tokenizer, spec.pieces_per_word)
        self._slots = slots_for(spec.trained_with.version)

    def prepare(self, pairs: Pairs) -> Prepared:
        """Use the comparison that the pairs bring, if it was made with this model's lexicon."""
        compared, reader = pairs.compared, self.reader
        places = {*pairs.offers, *pairs.products}
        if compared and compared.lexicon_digest == reader.lexicon.digest:
            readings, alignment = compared.readings, compared.alignment

            def aligned(chosen: Array) -> Alignment:
                return alignment.of(chosen)

            keys = {place: _key(readings[place]) for place in places}
        else:
            numbers = {place: number for number, place in enumerate(places)}
            readings = [self._reading(pairs.item(place)) for place in places]

            def aligned(chosen: Array) -> Alignment:
                sides = np.array([[*map(numbers.get, each)] for each in pairs[:2]])[:, chosen]
                return align(compare(parse(readings, reader), *sides))

            keys = dict(zip(places, map(_key, readings), strict=True))
        return Prepared(keys, keys, lambda chosen: self._encode(aligned(chosen), readings))

    def _reading(self, item: Item) -> Reading:
        reading = item.encodings.get(self.reader.digest)
        if reading is None:
            reading = item.encodings[self.reader.digest] = self.reader.read(item.listing)
        return reading

    def _encode(self, alignment: Alignment, readings: Sequence[Reading]) -> PairBatch:
        spec, pairs = self.spec, alignment.pairs
        first_rows, words = np.empty(len(readings), np.int64), list[bytes]()
        for listing in {*pairs["offer"].tolist(), *pairs["product"].tolist()}:
            first_rows[listing] = len(words)
            words += name_in(readings[listing]).split()
        pieces = np.frombuffer(b"".join(map(self._pieces.__getitem__, words)), np.int32)
        tokens = np.empty((len(pairs) * spec.max_length, 1 + TAGS_PER_TOKEN), np.int32)
        lengths = np.empty(len(pairs), np.int32)
        rows = pieces.reshape(-1, 1 + spec.pieces_per_word)
        count = _fill_tokens(
            alignment, rows, first_rows, spec.first_token, spec.tokens_per_side, tokens, lengths
        )
        return PairBatch(tokens[:count], lengths, pair_features(alignment, self._slots))


def _key(reading: Reading) -> bytes:
    return xxhash.xxh3_128_digest(for_model(reading)) if name_in(reading) else b""


@kernel
def _fill_tokens(
    alignment: Alignment,
    pieces: Array,
    first_rows: Array,
    first_token: int,
    tokens_per_side: int,
    tokens: Array,
    lengths: Array,
) -> int:
    listings, count = alignment.listings, 0
    for at in range(len(alignment.pairs)):
        both, start = (alignment.pairs[at].offer, alignment.pairs[at].product), count
        row = tokens[count]
        row[0], row[1], row[2], row[3], row[4], row[5] = first_token, 0, 0, 0, 0, _POSITION
        count += 1
        for own in range(2):
            count += _fill_side(
                listings,
                both[own],
                side_of(listings, both[1 - own], NAME, scope_of(listings, both[0], both[1])),
                alignment.relations[at, own],
                pieces[first_rows[both[own]] :],
                _POSITION + own * tokens_per_side,
                tokens[count : count + tokens_per_side],
            )
        lengths[at] = count - start
    return count


@subroutine
def _fill_side(
    listings: Listings,
    listing: int,
    other: Side,
    relations: Array,
    pieces: Array,
    position: int,
    tokens: Array,
) -> int:
    """Write the rows of the distinct words that fit, and count them. They follow `position`."""
    side = side_of(listings, listing, NAME, other.scope)
    brand = side_of(listings, listing, BRAND, other.scope).words
    mpn = side_of(listings, listing, MPN, other.scope).words
    count, before = 0, _AT_AN_END
    for at in range(len(side.words)):
        word, relation, size = side.words[at], relations[at], pieces[at, 0]
        if word.is_repeat:
            continue
        if count + size > len(tokens):
            break
        following = at + 1
        while following < len(side.words) and side.words[following].is_repeat:
            following += 1
        is_found = int(relation <= LAST_FOUND)
        after = _AT_AN_END
        if following < len(side.words):
            after = int(relations[following] <= LAST_FOUND)
        meaning = _ASPECT + _aspect_tag(side, at) * _RELATIONS + relation
        if word.kind == CODE:
            code = side.glued[word.glued_start : word.glued_end]
            meaning = _CODE + (code_shape(code, other) if relation > EQUIVALENT else 0)
        field = 1 if place_of(brand, word.key) >= 0 else 2 if place_of(mpn, word.key) >= 0 else 0
        for piece in range(size):
            row = tokens[count]
            count += 1
            row[0] = pieces[at, 1 + piece]
            row[1] = _OVERLAP + word.kind * _RELATIONS + relation
            row[2] = meaning
            row[3] = _CONTEXT + 6 * before + 3 * is_found + after
            row[4] = _FORM + (field * 4 + min(size, 3)) * 2 + (piece > 0)
            row[5] = position + count
        before = is_found
    return count


@subroutine
def _aspect_tag(side: Side, at: int) -> int:
    """A lexicon's further aspects share the tags of two that are alike in effect."""
    for meaning in side.meanings:
        if meaning.word == at and meaning.scope & side.scope:
            aspect = meaning.aspect
            return 1 + (aspect if aspect < _ASPECTS else CONDITION if meaning.is_mark else AUDIENCE)
    return 0
