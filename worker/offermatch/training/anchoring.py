"""Calibrates a trained bundle against the one it started from, where no labels show all traffic.

A *decoy* is an offer judged with its own product left out, so that whatever it is given is wrong.
The new bundle may put as much belief in decoys as the old one did. That takes no label, and a model
that only agrees more with itself gains nothing by it. Only held-out labels can earn it more.
"""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from offermatch.evaluation.figures import Floats
from offermatch.evaluation.trial import matcher_of, unlinked
from offermatch.models.bundle import Bundle
from offermatch.models.calibration import Calibration
from offermatch.records import Judgement, Offer, Product
from offermatch.settings import Settings
from offermatch.training.labels import OfferLabels

_LARGEST_SHIFT = 4.0
# So that the decoys near a MATCH count most, yet a few of them do not decide alone.
_POWER = 4
# A bundle that ranks better also picks fewer wrong products, which decoys do not show. On five
# catalogues' `valid` offers, about this many logits turned that gain from precision into recall.
_MOST_EARNED = 0.3
# Nearer than this to 0 or 1, a change in a probability changes no outcome.
_EDGE = 0.01


class Probes(NamedTuple):
    """Offers that training did not see, each with its products; None where those are unknown."""

    products: Sequence[Product]
    offers: Sequence[tuple[Offer, Collection[str] | None]]

    @staticmethod
    def of(labels: OfferLabels) -> "Probes":
        known = [(offer, [truth] if truth else []) for offer, truth in labels.offers]
        return Probes(labels.products, known)


class _Chances(NamedTuple):
    """For each offer the probability of one candidate, and that of any."""

    one: Floats
    any: Floats

    @staticmethod
    def of(judged: Sequence[tuple[Judgement, Collection[str]]]) -> "_Chances":
        """Each judgement comes with the entries of the candidate that counts."""
        one = [
            max((c.score for c in each.candidates if c.product_id in names), default=0.0)
            for each, names in judged
        ]
        total = [min(1.0, sum({c.score for c in each.candidates})) for each, _ in judged]
        return _Chances(np.array(one), np.array(total))

    def shifted(self, by: float) -> Floats:
        return np.asarray(self.one * np.exp(by) / (1 + self.any * np.expm1(by)))


class _Beliefs(NamedTuple):
    best_of_decoy: _Chances
    # Of the offers that are known to have a product.
    truth: _Chances
    # Of each offer and its best candidate, as a pair alone.
    pair: Floats

    def in_decoys(self, shift: float) -> float:
        return float((self.best_of_decoy.shifted(shift) ** _POWER).sum())

    def in_truths(self, shift: float) -> float:
        """The mean logit, or 0 without labels."""
        logits = logit(self.truth.shifted(shift).clip(_EDGE, 1 - _EDGE))
        return float(logits.sum() / max(1, len(logits)))

    def dismissed(self, below: float) -> float:
        """Count the decoys under a logit softly, since few lie near it."""
        return float(expit(below - logit(self.best_of_decoy.any)).sum())


def anchored(
    new: Bundle, start: Bundle, probes: Sequence[Probes], settings: Settings
) -> Calibration:
    """Return the calibration of `new`, which has the start's for now, shifted as it deserves."""
    old, now = (_beliefs(bundle, probes, settings) for bundle in (start, new))
    calibration = new.calibration
    shift = _root(lambda by: now.in_decoys(by) - old.in_decoys(0))
    shift += min(max(now.in_truths(shift) - old.in_truths(0), 0), _MOST_EARNED)
    pair_shift = _root(lambda by: float(expit(logit(now.pair) + by).sum() - old.pair.sum()))
    # As many end in NO_MATCH as before: a model sure of its own answers would put more there.
    review = logit(calibration.review_threshold)
    review += shift + _root(lambda by: now.dismissed(review + by) - old.dismissed(review))
    changes = {
        "choice_bias": calibration.choice_bias + shift,
        "pair_bias": calibration.pair_bias + pair_shift,
        "review_threshold": min(float(expit(review)), calibration.match_threshold / 2),
    }
    return calibration.model_copy(update={name: round(value, 4) for name, value in changes.items()})


def _beliefs(bundle: Bundle, probes: Sequence[Probes], settings: Settings) -> _Beliefs:
    decoys: list[tuple[Judgement, Collection[str]]] = []
    labelled: list[tuple[Judgement, Collection[str]]] = []
    pairs: list[float] = []
    for products, known in probes:
        offers = [unlinked(offer) for offer, _ in known]
        with matcher_of(bundle, products, settings) as matcher:
            judged = list(zip(matcher.match(offers), (names for _, names in known), strict=True))
            labelled += [(each, names) for each, names in judged if names]
            own = [_leaders(each) if names is None else names for each, names in judged]
            decoys += [(each, _leaders(each)) for each in matcher.match(offers, own)]
            nearest = zip(offers, matcher.retrieve(offers), strict=True)
            scores = matcher.score((o, hits[0].item.listing) for o, hits in nearest if hits)
            pairs += [each.score for each in scores]
    return _Beliefs(_Chances.of(decoys), _Chances.of(labelled), np.array(pairs))


def _leaders(judgement: Judgement) -> list[str]:
    """The best candidate and its duplicate entries, which share its probability."""
    return [c.product_id for c in judgement.candidates if c.score == judgement.match_probability]


def _root(rising: Callable[[float], float]) -> float:
    """The shift at which a rising function is 0, within bounds. If it is flat there, no shift."""
    if rising(0) == 0:
        return 0.0
    if rising(-_LARGEST_SHIFT) > 0:
        return -_LARGEST_SHIFT
    if rising(_LARGEST_SHIFT) < 0:
        return _LARGEST_SHIFT
    return float(brentq(rising, -_LARGEST_SHIFT, _LARGEST_SHIFT, xtol=1e-3))
