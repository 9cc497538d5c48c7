"""A decision as one row of a spreadsheet, with the titles that make it readable."""

from typing import Any

from offermatch.records import MatchDecision, Offer, Product

COLUMNS = (
    "offer_id", "outcome", "product_id", "match_probability", "reason", "offer_title",
    "best_candidate_id", "best_candidate_title", "evidence", "candidates", "merchant_id",
    "offer_fingerprint", "model", "model_digest",
)  # fmt: skip


def flat_decision(decision: MatchDecision, offer: Offer, best: Product | None) -> dict[str, Any]:
    evidence = (
        f"{each.what}: {each.offer_value} {'agrees' if each.agrees else 'conflicts'} "
        f"with {each.product_value}"
        for each in decision.evidence
    )
    return {
        "offer_id": decision.offer_id,
        "outcome": decision.outcome.value,
        "product_id": decision.product_id,
        "match_probability": decision.match_probability,
        "reason": decision.reason,
        "offer_title": offer.title,
        "best_candidate_id": best and best.product_id,
        "best_candidate_title": best and best.title,
        "evidence": " | ".join(evidence),
        "candidates": decision.candidates,
        "merchant_id": decision.merchant_id,
        "offer_fingerprint": decision.offer_fingerprint,
        "model": decision.model.name,
        "model_digest": decision.model.digest,
    }
