"""Remembers whole judgements, so that a repeated offer skips retrieval too."""

import xxhash
from cachetools import LRUCache

from offermatch.matching.judge import Case, Judged

_NOT_CONTENT = {"offer_id", "merchant_id", "updated_at"}


class JudgementMemo:
    def __init__(self, size: int) -> None:
        self._size = size
        self._judgements: LRUCache[int, Judged] = LRUCache(size)
        self._basis: object = None

    def rest_on(self, basis: object) -> None:
        """Forget everything if the catalogue or the models are not what they were."""
        if basis != self._basis:
            self._basis = basis
            self._judgements = LRUCache(self._size)

    @staticmethod
    def key(case: Case) -> int:
        offer, rejected = case
        content = offer.__pydantic_serializer__.to_json(offer, exclude=_NOT_CONTENT)
        if rejected:
            content += repr(sorted(rejected)).encode()
        return xxhash.xxh3_128_intdigest(content)

    def get(self, key: int) -> Judged | None:
        return self._judgements.get(key)

    def put(self, key: int, judged: Judged) -> None:
        if self._size:
            self._judgements[key] = judged
