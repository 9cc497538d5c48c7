"""Gathers what a report shows while a file is matched, in bounded memory."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Any

from pydantic_core import to_json

from offermatch.evaluation.cases import Case
from offermatch.evaluation.quality import Evaluation
from offermatch.files.report.marking import pieces
from offermatch.records import Judgement, Listing, ModelStamp, Offer, Outcome, Product
from offermatch.text.item import DESCRIPTION_READ_LENGTH, Item

HISTOGRAM_BINS = 20
MAX_QUEUE = 50_000
_CANDIDATES_SHOWN = 5
_SHOWN_BY_MARKS = ("title", "words")


class Report:
    """The queue keeps the first MAX_QUEUE rows; `queue_length` counts them all."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.model: ModelStamp | None = None
        self.evaluation: Evaluation | None = None
        self.reasons: Counter[tuple[Outcome, str]] = Counter()
        self.histogram: Counter[tuple[int, Outcome]] = Counter()
        self.queue_length = 0
        # As JSON already, which takes a tenth of the memory.
        self._queue: list[tuple[float, bytes]] = []
        self._products: list[bytes] = []
        self._product_places: dict[bytes, int] = {}

    @property
    def rows_kept(self) -> int:
        return len(self._queue)

    def add_offer(self, offer: Offer, judgement: Judgement, candidates: Iterable[Product]) -> None:
        """`candidates` is consumed only for an offer that joins the queue."""
        self.model = judgement.model
        self._count(judgement.outcome, judgement.reason, judgement.match_probability)
        if judgement.outcome is Outcome.REVIEW:
            scores = {each.product_id: each.score for each in judgement.candidates}
            self._enqueue(
                offer,
                ((product, scores[product.product_id]) for product in candidates),
                judgement.match_probability,
                reason=judgement.reason,
                evidence=[each for each in judgement.evidence if each.what not in _SHOWN_BY_MARKS],
            )

    def add_pair(self, offer: Offer, product: Product, case: Case) -> None:
        """Pairs have no REVIEW, so their queue holds those where model and label disagree."""
        agrees = (case.outcome is Outcome.MATCH) == case.right
        reason = f"labelled_{'' if case.right else 'no_'}match"
        self._count(case.outcome, reason, case.probability)
        if not agrees:
            scored = [(product, case.probability)]
            self._enqueue(offer, scored, case.probability, reason=reason, evidence=())

    def queue_lines(self) -> bytes:
        """JSON Lines: the rows, likeliest first; an empty line; the products that they refer to."""
        rows = (row for _, row in sorted(self._queue, key=lambda entry: -entry[0]))
        return b"\n".join([*rows, b"", *self._products])

    def _count(self, outcome: Outcome, reason: str, probability: float) -> None:
        self.reasons[outcome, reason] += 1
        self.histogram[min(int(probability * HISTOGRAM_BINS), HISTOGRAM_BINS - 1), outcome] += 1

    def _enqueue(
        self, offer: Offer, scored: Iterable[tuple[Product, float]], probability: float, **why: Any
    ) -> None:
        self.queue_length += 1
        if len(self._queue) >= MAX_QUEUE:
            return
        row = {
            "offer": _shown(offer),
            "fingerprint": Item(offer).fingerprint,
            "probability": round(probability, 3),
            "candidates": [
                (self._place_of(product), round(score, 3))
                for product, score in islice(scored, _CANDIDATES_SHOWN)
            ],
            **why,
        }
        self._queue.append((probability, to_json(row)))

    def _place_of(self, product: Product) -> int:
        # By content: an offer's own candidate may share its id with a different product.
        key = to_json(_fields(product))
        if key not in self._product_places:
            self._product_places[key] = len(self._products)
            self._products.append(to_json(_shown(product)))
        return self._product_places[key]


def _fields(listing: Listing) -> dict[str, Any]:
    fields = listing.model_dump(exclude={"candidates", "updated_at"}, exclude_none=True)
    if listing.description:
        fields["description"] = listing.description[:DESCRIPTION_READ_LENGTH]
    return fields


def _shown(listing: Listing) -> dict[str, Any]:
    """`fields` go into a verdict as they are; `pieces` are the same texts, ready for marking."""
    texts = {"title": listing.title, "brand": listing.brand, "mpn": listing.mpn}
    texts |= {f"attributes.{name}": text for name, text in (listing.attributes or {}).items()}
    return {
        "fields": _fields(listing),
        "pieces": {name: pieces(text) for name, text in texts.items() if text},
    }
