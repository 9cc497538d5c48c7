"""An immutable run of products as flat arrays, which can be mapped from files as they are."""

import mmap
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from offermatch.catalogue.features import exact_key, product_features
from offermatch.text.item import Item

# Large jobs go in steps of this size, which bounds their memory and their hold on the GIL.
_ROWS_A_STEP = 10_000
_OWN_PAGES_FROM_BYTES = 1 << 18


class Ragged(NamedTuple):
    """Lists of unequal length, laid end to end."""

    values: NDArray[Any]
    starts: NDArray[np.int64]

    def at(self, index: int) -> NDArray[Any]:
        return self.values[self.starts[index] : self.starts[index + 1]]

    def gather(self, indices: NDArray[np.integer]) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """Return the chosen lists end to end, and their lengths."""
        starts, ends = self.starts[indices], self.starts[1:][indices]
        # Joining views is several times quicker than building an index for every value.
        view = self.values.data
        joined = b"".join([view[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)])
        return np.frombuffer(joined, self.values.dtype), ends - starts


class Segment(NamedTuple):
    records: Ragged  # by row: the product as JSON
    features: Ragged  # by row: as `product_features` gives them
    terms: NDArray[np.uint32]  # the features that occur, sorted
    postings: Ragged  # by term: the rows that have it
    keys: NDArray[np.int64]  # the keys of ids and GTINs, sorted
    key_rows: NDArray[np.int64]

    @property
    def size(self) -> int:
        return len(self.records.starts) - 1


def build_segment(items: Sequence[Item]) -> Segment:
    records = [item.listing.model_dump_json(exclude_none=True).encode() for item in items]
    features = [product_features(item) for item in items]
    keys = [(exact_key("id", item.product_id), row) for row, item in enumerate(items)]
    keys += [(exact_key("gtin", g), row) for row, item in enumerate(items) for g in item.gtins]
    return _index(
        Ragged(np.frombuffer(b"".join(records), np.uint8), _starts([len(r) for r in records])),
        Ragged(np.fromiter(chain(*features), np.uint32), _starts([len(f) for f in features])),
        *np.array(keys, np.int64).T,
    )


def merge_segments(segments: Sequence[Segment], keep: NDArray[np.bool_]) -> Segment:
    """Join segments in order, with only the rows that `keep` marks (numbered across them all)."""
    offsets = _starts([segment.size for segment in segments])
    masks = np.split(keep, offsets[1:-1])
    rows = np.concatenate([s.key_rows + at for s, at in zip(segments, offsets, strict=False)])
    keys = np.concatenate([segment.keys for segment in segments])
    kept = keep[rows]
    return _index(
        _join([segment.records for segment in segments], masks),
        _join([segment.features for segment in segments], masks),
        keys[kept],
        (np.cumsum(keep) - 1)[rows[kept]],
    )


def _join(parts: Sequence[Ragged], masks: Sequence[NDArray[np.bool_]]) -> Ragged:
    lengths = [np.diff(part.starts)[mask] for part, mask in zip(parts, masks, strict=True)]
    starts = _starts(np.concatenate(lengths))
    values = _allocate(starts[-1], parts[0].values.dtype)
    filled = 0
    for part, mask in zip(parts, masks, strict=True):
        for row in range(0, len(mask), _ROWS_A_STEP):
            edges = part.starts[row : row + _ROWS_A_STEP + 1]
            wanted = np.repeat(mask[row : row + _ROWS_A_STEP], np.diff(edges))
            piece = part.values[edges[0] : edges[-1]][wanted]
            values[filled : filled + len(piece)] = piece
            filled += len(piece)
    return Ragged(values, starts)


def _index(
    records: Ragged, features: Ragged, keys: NDArray[np.int64], key_rows: NDArray[np.int64]
) -> Segment:
    order = np.argsort(keys)
    return Segment(records, features, *_invert(features), keys[order], key_rows[order])


def _invert(features: Ragged) -> tuple[NDArray[np.uint32], Ragged]:
    """Return the terms and their postings: count each term, then deal the rows out to them."""
    steps = [
        features.starts[row : row + _ROWS_A_STEP + 1]
        for row in range(0, max(1, len(features.starts) - 1), _ROWS_A_STEP)
    ]
    tallies = [np.unique(features.values[e[0] : e[-1]] // 2, return_counts=True) for e in steps]
    # Asked for counts, numpy sorts; its other way, by hashing, is far slower here.
    terms, _ = np.unique(np.concatenate([found for found, _ in tallies]), return_counts=True)
    totals = np.zeros(len(terms), np.int64)
    for found, counts in tallies:
        totals[terms.searchsorted(found)] += counts
    starts = _starts(totals)
    free, rows = starts[:-1].copy(), _allocate(starts[-1], np.dtype(np.uint32))
    for step, (edges, (found, counts)) in enumerate(zip(steps, tallies, strict=True)):
        own_rows = np.repeat(np.arange(len(edges) - 1) + step * _ROWS_A_STEP, np.diff(edges))
        pairs = (features.values[edges[0] : edges[-1]] // 2).astype(np.int64) << 32 | own_rows
        pairs.sort()
        at = terms.searchsorted(found)
        places = np.repeat(free[at] - _starts(counts)[:-1], counts) + np.arange(len(pairs))
        rows[places] = pairs & 0xFFFFFFFF
        free[at] += counts
    return terms, Ragged(rows, starts)


def _allocate(length: int, kind: np.dtype[Any]) -> NDArray[Any]:
    """Large arrays get pages of their own, which the system gets back when they are dropped."""
    size = int(length) * kind.itemsize
    if size < _OWN_PAGES_FROM_BYTES:
        return np.empty(length, kind)
    return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), kind)


def _starts(lengths: Sequence[int] | NDArray[np.int64]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
