"""Sets what the matcher said beside the label, for a pair or for an offer."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from offermatch.records import Judgement, Listing, Offer, Outcome, Reason

if TYPE_CHECKING:
    from offermatch.matching.matcher import Matcher

NO_CATEGORY = "(none)"
# Under any other reason a rule decided, and no threshold would make a MATCH of it.
_BY_THRESHOLD = {Reason.CONFIDENT, Reason.GTIN_MATCH, Reason.UNCERTAIN, Reason.LOW_SCORE}


class Case(NamedTuple):
    category: str
    outcome: Outcome
    probability: float
    findable: bool  # there is a true match to be found
    right: bool  # the best candidate is that match
    group: str | None = None  # cases of one group are not independent
    retrieved: bool = True
    by_threshold: bool = True


def pair_case(offer: Listing, product: Listing, label: bool, score: float, is_match: bool) -> Case:
    category = offer.category or product.category or NO_CATEGORY
    return Case(category, Outcome.MATCH if is_match else Outcome.NO_MATCH, score, label, label)


def offer_cases(
    matcher: "Matcher",
    labelled: Sequence[tuple[Offer, str | None]],
    judgements: Sequence[Judgement],
) -> list[Case]:
    """An offer with no category takes its true product's, or else its best candidate's."""
    cases = []
    retrieved = matcher.retrieve([offer for offer, _ in labelled])
    for (offer, truth), judgement, hits in zip(labelled, judgements, retrieved, strict=True):
        best = judgement.product_id or next((c.product_id for c in judgement.candidates), None)
        product = matcher.catalogue.get(truth or best or "")
        considered = [hit.item for hit in hits] if offer.candidates is None else offer.candidates
        cases.append(
            Case(
                category=offer.category or (product and product.listing.category) or NO_CATEGORY,
                outcome=judgement.outcome,
                probability=judgement.match_probability,
                findable=truth is not None,
                right=truth is not None and best == truth,
                group=truth,
                retrieved=any(each.product_id == truth for each in considered),
                by_threshold=judgement.reason in _BY_THRESHOLD,
            )
        )
    return cases
