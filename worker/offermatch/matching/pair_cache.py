"""A bounded LRU cache of pair scores in front of the model."""

from collections.abc import Sequence
from dataclasses import dataclass

import xxhash
from cachetools import LRUCache

from offermatch.models.scorer import Scorer
from offermatch.telemetry import metrics
from offermatch.telemetry.stages import stage
from offermatch.text.item import Item


@dataclass
class Stats:
    offers: int = 0
    pairs_scored: int = 0
    cache_hits: int = 0

    def count(self, hits: int, scored: int) -> None:
        self.cache_hits += hits
        self.pairs_scored += scored
        metrics.CACHE_LOOKUPS.add(hits, "hit")
        metrics.CACHE_LOOKUPS.add(scored, "miss")
        metrics.PAIRS_SCORED.add(scored)


class PairCache:
    """Keys hash the model and the normalised content of both sides: a hit needs no tokenising."""

    def __init__(self, size: int, stats: Stats) -> None:
        self._logits: LRUCache[int, float] | None = LRUCache(size) if size else None
        self._stats = stats

    def logits(self, scorer: Scorer, pairs: Sequence[tuple[Item, Item]]) -> list[float]:
        """Return each pair's logit. Equal pairs are scored once, even with the cache off."""
        with stage("cache"):
            sides = {item: scorer.key(item) for item in {item for pair in pairs for item in pair}}
            identity = scorer.identity
            keys = [xxhash.xxh3_128_intdigest(identity + sides[a] + sides[b]) for a, b in pairs]
            cached = self._logits
            known = {key: cached[key] for key in keys if key in cached} if cached else {}
            missing = {key: pair for key, pair in zip(keys, pairs, strict=True) if key not in known}
        if missing:
            fresh = dict(zip(missing, scorer.logits(list(missing.values())).tolist(), strict=True))
            known |= fresh
            if cached is not None:
                cached.update(fresh)
        self._stats.count(hits=len(pairs) - len(missing), scored=len(missing))
        return [known[key] for key in keys]
