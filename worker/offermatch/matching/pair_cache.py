"""A bounded LRU cache of pair scores in front of the model."""

from collections.abc import Callable
from dataclasses import dataclass

import xxhash
from cachetools import LRUCache

from offermatch.models.scorer import Pairs, Scorer
from offermatch.telemetry import metrics
from offermatch.telemetry.stages import stage

# Two titles such as `-` and `???` differ in no word, yet name nothing: the model is not asked.
_NAMELESS = -30.0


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

    def logits(self, scorer: Scorer, pairs: Pairs) -> list[float]:
        return self.submit(scorer, pairs, {})()

    def submit(
        self, scorer: Scorer, pairs: Pairs, batch: dict[int, float], following: int = 0
    ) -> Callable[[], list[float]]:
        """Start scoring what is not known, and return a function that waits for every logit.

        Calls that share `batch` score equal pairs once, even with the cache off. Their functions
        must be called in the same order. About `following` pairs come in later calls.
        """
        cached, missing = self._logits, {}
        with stage("cache"):
            sides = {item: scorer.key(item) for item in {item for pair in pairs for item in pair}}
            identity = scorer.identity
            keys = [xxhash.xxh3_128_intdigest(identity + sides[a] + sides[b]) for a, b in pairs]
            for key, (offer, product) in zip(keys, pairs, strict=True):
                if key in batch:
                    continue
                if cached is not None and key in cached:
                    batch[key] = cached[key]
                else:
                    batch[key] = _NAMELESS
                    if offer.name_words and product.name_words:
                        missing[key] = offer, product
        self._stats.count(hits=len(pairs) - len(missing), scored=len(missing))
        pending = scorer.submit(list(missing.values()), following) if missing else None

        def collect() -> list[float]:
            if pending:
                fresh = dict(zip(missing, pending.result().tolist(), strict=True))
                batch.update(fresh)
                if cached is not None:
                    cached.update(fresh)
            return [batch[key] for key in keys]

        return collect
