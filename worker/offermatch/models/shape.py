"""The dimensions of a network, and the arrays that it takes."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from offermatch.records import Record
from offermatch.text.item import Item


class NetworkShape(Record):
    vocabulary: int
    # Rows of the one table that holds every embedding but the words': position, side, overlap.
    tags: int
    tags_per_token: int
    features: int
    width: int
    inner_width: int
    heads: int
    layers: int
    norm_epsilon: float = 1e-12
    pooler_activation: Literal["tanh", "relu"] = "tanh"

    @property
    def layer_weights(self) -> int:
        return self.layers * self.width * (4 * self.width + 2 * self.inner_width)


class EncodedPair(NamedTuple):
    tokens: NDArray[np.int32]  # [length, 1 + tags_per_token]: the word id, then the tag ids
    features: NDArray[np.float32]  # [features], added to the first token


class PairBatch(NamedTuple):
    tokens: NDArray[np.int32]  # [pairs, longest, 1 + tags_per_token], padded with zeros
    lengths: NDArray[np.int32]  # [pairs]
    features: NDArray[np.float32]  # [pairs, features]


class PairEncoder(Protocol):
    def key(self, item: Item) -> bytes:
        """Return a digest of all that the encoder reads from one side, without tokenising."""

    def encode(self, pairs: Sequence[tuple[Item, Item]]) -> list[EncodedPair]:
        """Encode (offer, product) pairs. Not safe to call from two threads at once."""


def stack(pairs: Sequence[EncodedPair]) -> PairBatch:
    lengths = np.array([len(pair.tokens) for pair in pairs], dtype=np.int32)
    tokens = np.zeros((len(pairs), lengths.max(), pairs[0].tokens.shape[1]), dtype=np.int32)
    for row, pair in zip(tokens, pairs, strict=True):
        row[: len(pair.tokens)] = pair.tokens
    return PairBatch(tokens, lengths, np.array([pair.features for pair in pairs]))
