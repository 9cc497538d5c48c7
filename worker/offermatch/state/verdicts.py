"""Judges offers with reviewers' verdicts put above the model."""

from collections.abc import Sequence

from offermatch.matching.matcher import Matcher
from offermatch.records import Candidate, Evidence, Judgement, Offer, Outcome, Reason
from offermatch.state.stored import Verdict


def judge(matcher: Matcher, cases: Sequence[tuple[Offer, Verdict | None]]) -> list[Judgement]:
    """One judgement a case, in order. The model sees only the offers that a verdict leaves open."""
    open_cases = [(offer, verdict) for offer, verdict in cases if not _is_final(verdict)]
    rejected = [verdict.rejected if verdict else () for _, verdict in open_cases]
    offers = [offer for offer, _ in open_cases]
    by_model = iter(matcher.match(offers, rejected if any(rejected) else None) if offers else ())
    judgements = []
    for offer, verdict in cases:
        if verdict is None:
            judgements.append(next(by_model))
        elif _is_final(verdict):
            judgements.append(_by_reviewer(matcher, offer, verdict))
        else:
            judgement = next(by_model)
            evidence = (*_evidence(verdict), *judgement.evidence)
            judgements.append(judgement.model_copy(update={"evidence": evidence}))
    return judgements


def _is_final(verdict: Verdict | None) -> bool:
    return verdict is not None and bool(verdict.product_id or verdict.not_in_catalogue)


def _by_reviewer(matcher: Matcher, offer: Offer, verdict: Verdict) -> Judgement:
    confirmed = verdict.product_id
    candidates: tuple[Candidate, ...] = ()
    if confirmed is None:
        outcome, reason = Outcome.NO_MATCH, Reason.FEEDBACK_NOT_IN_CATALOGUE
    elif offer.candidates is None and confirmed not in matcher.catalogue:
        outcome, reason = Outcome.REVIEW, Reason.FEEDBACK_PRODUCT_MISSING
    else:
        outcome, reason = Outcome.MATCH, Reason.FEEDBACK_CONFIRMED
        candidates = (Candidate(product_id=confirmed, score=1),)
    assert verdict.fingerprint is not None
    return Judgement(
        offer_fingerprint=verdict.fingerprint,
        outcome=outcome,
        product_id=confirmed if candidates else None,
        match_probability=1 if candidates else 0,
        candidates=candidates,
        reason=reason,
        evidence=_evidence(verdict),
        model=matcher.stamp,
    )


def _evidence(verdict: Verdict) -> tuple[Evidence, ...]:
    said = []
    if verdict.product_id:
        said.append(("confirmed", verdict.product_id, True))
    if verdict.not_in_catalogue:
        said.append(("not in the catalogue", "", False))
    if verdict.rejected:
        said.append(("rejected", ", ".join(verdict.rejected), False))
    return tuple(
        Evidence(what="feedback", offer_value=what, product_value=products, agrees=agrees)
        for what, products, agrees in said
    )
