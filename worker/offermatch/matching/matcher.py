"""The one matcher behind the worker, the file commands and the Python API."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np

from offermatch.catalogue.index import Catalogue, Hit
from offermatch.matching.contest import Contest, among_given, among_retrieved
from offermatch.matching.decision import decide
from offermatch.matching.live_models import Lineup, LiveModels
from offermatch.matching.memo import JudgementMemo
from offermatch.matching.pair_cache import PairCache, Stats
from offermatch.matching.policy import Policies
from offermatch.models.scorer import Scorer
from offermatch.records import Judgement, Listing, ModelStamp, Offer, Product, Reason, parse
from offermatch.settings import Settings
from offermatch.telemetry.stages import stage
from offermatch.text.item import Item

Fields = Mapping[str, Any]
# Bounds the memory that one call takes, however much it is given.
_AT_ONCE = 1024
_UNSURE = (0.1, 0.9)
_NAMELESS = -30.0


class PairScore(NamedTuple):
    score: float
    is_match: bool


class Matcher:
    """Matches offers against a catalogue. For one thread at a time.

    Keyword arguments override `settings`: `Matcher(products, model="bundle/", cache_size=0)`.
    Records may be given as mappings; one that is not valid raises `InputError`.
    """

    def __init__(
        self,
        products: Iterable[Product | Fields] = (),
        settings: Settings | None = None,
        **overrides: Any,
    ) -> None:
        self.settings = parse(Settings, dict(settings or ()) | overrides)
        self.catalogue = Catalogue(parse(Product, product) for product in products)
        self.models = LiveModels(self.settings)
        self.stats = Stats()
        self._policies = Policies(self.settings)
        self._cache = PairCache(self.settings.cache_size, self.stats)
        self._memo = JudgementMemo(self.settings.cache_size // 2)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.models.close()

    @property
    def stamp(self) -> ModelStamp:
        """Names the main model and the policy."""
        return self._stamp(self.models.current().primary)

    def match(
        self, offers: Iterable[Offer | Fields], rejected: Sequence[Collection[str]] | None = None
    ) -> list[Judgement]:
        """Judge each offer, in order. `rejected` gives, for each, product ids to leave out."""
        lineup = self.models.current()
        self._memo.rest_on((self.catalogue.version, _identities(lineup)))
        cases = (
            (parse(Offer, offer), rejected[index] if rejected else ())
            for index, offer in enumerate(offers)
        )
        judgements = []
        while batch := list(islice(cases, _AT_ONCE)):
            judgements += self._recall_or_judge(batch, lineup)
        self.stats.offers += len(judgements)
        return judgements

    def score(self, pairs: Iterable[tuple[Listing | Fields, Listing | Fields]]) -> list[PairScore]:
        """Give the model's probability that each (offer, product) pair is one product."""
        lineup = self.models.current()
        items = ((Item(parse(Listing, a)), Item(parse(Listing, b))) for a, b in pairs)
        scores = []
        while batch := list(islice(items, _AT_ONCE)):
            scores += self._score(batch, lineup)
        return scores

    def retrieve(self, offers: Iterable[Offer | Fields]) -> list[list[Hit]]:
        items = [Item(parse(Offer, offer)) for offer in offers]
        return self.catalogue.search(items, self.settings.retrieved_candidates)

    def contests(self, offers: Sequence[Offer]) -> list[Contest]:
        """Return each offer with its candidates as the main model scores them, undecided."""
        contests = [self._contest(offer, ()) for offer in offers]
        self._score_contests(self.models.current().primary, contests)
        return contests

    def _recall_or_judge(
        self, cases: list[tuple[Offer, Collection[str]]], lineup: Lineup
    ) -> list[Judgement]:
        if not self.settings.cache_size:
            return [judgement for judgement, _ in self._judge(cases, lineup)]
        keys = [self._memo.key(*case) for case in cases]
        known = {key: found for key in keys if (found := self._memo.get(key))}
        fresh = {key: case for key, case in zip(keys, cases, strict=True) if key not in known}
        if fresh:
            known |= zip(fresh, self._judge(list(fresh.values()), lineup), strict=True)
            for key in fresh:
                self._memo.put(key, *known[key])
        recalled = sum(known[key][1] for key in keys) - sum(known[key][1] for key in fresh)
        self.stats.count(hits=recalled, scored=0)
        return [known[key][0] for key in keys]

    def _judge(
        self, cases: list[tuple[Offer, Collection[str]]], lineup: Lineup
    ) -> list[tuple[Judgement, int]]:
        """Return each judgement with the number of pairs behind it."""
        with stage("retrieve"):
            contests = [self._contest(*case) for case in cases]
        judged: dict[int, Judgement] = {}
        for scorer, indices in _routes(lineup, [each.offer for each in contests]).items():
            judged |= self._decide(scorer, {index: contests[index] for index in indices})
        if lineup.shadow:
            best = [each.leader() for each in contests if each.scored]
            pairs = [(each.offer, each.leader().item) for each in contests if each.scored]
            scores = _pair_scores(lineup.primary, [leader.logit for leader in best])
            lineup.shadow.observe(pairs, [score.is_match for score in scores])
        if lineup.cascade:
            unsure = {
                i: contests[i] for i, each in judged.items() if each.reason == Reason.UNCERTAIN
            }
            judged |= self._decide(lineup.cascade, unsure)
        return [(judged[index], len(each.scored)) for index, each in enumerate(contests)]

    def _contest(self, offer: Offer, rejected: Collection[str]) -> Contest:
        item = Item(offer)
        link = offer.current_product_id or None
        if link in rejected:
            link = None
        if offer.candidates is not None:
            given = {each.product_id: each for each in offer.candidates}
            products = (Item(each) for each in given.values() if each.product_id not in rejected)
            return among_given(item, link, products, self._policies)
        [hits] = self.catalogue.search([item], self.settings.retrieved_candidates + len(rejected))
        if rejected:
            hits = [hit for hit in hits if hit.item.product_id not in rejected]
        is_link_missed = link and all(hit.item.product_id != link for hit in hits)
        if link and is_link_missed and (linked := self.catalogue.get(link)):
            hits.append(Hit(linked, self.catalogue.similarity(item, linked)))
        return among_retrieved(item, link, hits, self.settings.scored_candidates, self._policies)

    def _decide(self, scorer: Scorer, contests: dict[int, Contest]) -> dict[int, Judgement]:
        self._score_contests(scorer, contests.values())
        calibration, stamp = scorer.bundle.calibration, self._stamp(scorer)
        with stage("decide"):
            return {index: decide(each, calibration, stamp) for index, each in contests.items()}

    def _score_contests(self, scorer: Scorer, contests: Collection[Contest]) -> None:
        pairs = [(contest.offer, each.item) for contest in contests for each in contest.scored]
        logits = iter(self._logits(scorer, pairs))
        for contest in contests:
            for each in contest.scored:
                each.logit = next(logits)

    def _score(self, pairs: list[tuple[Item, Item]], lineup: Lineup) -> list[PairScore]:
        scores: dict[int, PairScore] = {}

        def score_with(scorer: Scorer, indices: list[int]) -> None:
            logits = self._logits(scorer, [pairs[index] for index in indices])
            scores.update(zip(indices, _pair_scores(scorer, logits), strict=True))

        for scorer, indices in _routes(lineup, [offer for offer, _ in pairs]).items():
            score_with(scorer, indices)
        if lineup.cascade:
            unsure = [i for i, each in scores.items() if _UNSURE[0] < each.score < _UNSURE[1]]
            score_with(lineup.cascade, unsure)
        return [scores[index] for index in range(len(pairs))]

    def _logits(self, scorer: Scorer, pairs: list[tuple[Item, Item]]) -> list[float]:
        # Two titles such as `-` and `???` differ in no word, yet name nothing.
        return [
            logit if offer.name_words and product.name_words else _NAMELESS
            for logit, (offer, product) in zip(
                self._cache.logits(scorer, pairs), pairs, strict=True
            )
        ]

    def _stamp(self, scorer: Scorer) -> ModelStamp:
        bundle = scorer.bundle
        return self._policies.stamp(bundle.name, bundle.digest, bundle.calibration)


def _identities(lineup: Lineup) -> list[bytes]:
    scorers = (lineup.primary, lineup.cascade, *lineup.by_category.values())
    return [scorer.identity for scorer in scorers if scorer]


def _routes(lineup: Lineup, offers: Sequence[Item]) -> dict[Scorer, list[int]]:
    routes = defaultdict(list)
    for index, offer in enumerate(offers):
        routes[lineup.by_category.get(offer.listing.category or "", lineup.primary)].append(index)
    return routes


def _pair_scores(scorer: Scorer, logits: list[float]) -> list[PairScore]:
    calibration = scorer.bundle.calibration
    probabilities = calibration.probability(np.array(logits, np.float32)).round(6).tolist()
    return [PairScore(each, each >= calibration.pair_threshold) for each in probabilities]
