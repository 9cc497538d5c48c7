"""Reviewers' verdicts, and changes of price."""

import pytest
from tests.support.worker import offer_for, products

from offermatch.records import Feedback, Offer, Outcome, Product, Reason
from offermatch.text.item import Item

MILK = Product(product_id="milk", title="Pınar Tam Yağlı Süt 1 L", price=40)
TEA = Product(product_id="tea", title="Çaykur Rize Turist Çayı 500 g", price=130)
OFFER = offer_for(MILK, "a", price=41)


@pytest.fixture(autouse=True)
def _catalogue(home):
    home.change({each.product_id: each for each in (MILK, TEA, *products(20))})
    home.rematch()


def verdict(home, **fields):
    return home.verdict("a", Feedback(offer_id="a", **fields))


def test_each_kind_of_verdict_gives_a_decision_that_says_so(home):
    model, confirmed, none, rejected, taken_back = home.apply(
        [
            home.offer(OFFER),
            verdict(home, product_id="tea"),
            verdict(home, not_in_catalogue=True),
            verdict(home, rejected_product_ids=["milk"]),
            home.verdict("a", None),
        ]
    )
    assert (model.product_id, taken_back.product_id) == ("milk", "milk")
    assert (confirmed.product_id, confirmed.reason) == ("tea", Reason.FEEDBACK_CONFIRMED)
    assert (none.outcome, none.reason) == ("NO_MATCH", Reason.FEEDBACK_NOT_IN_CATALOGUE)
    assert "milk" not in [candidate.product_id for candidate in rejected.candidates]
    assert (rejected.evidence[0].what, rejected.evidence[0].product_value) == ("feedback", "milk")
    assert {each.trigger for each in (confirmed, none, rejected, taken_back)} == {"feedback"}
    assert len({each.decision_id for each in home.published}) == 5


def test_a_verdict_that_comes_first_holds_until_a_material_change(home):
    assert home.apply([verdict(home, product_id="tea")]) == []
    cheaper = OFFER.model_copy(update={"price": 5.0, "title": "PINAR Tam Yagli Sut 1000 ml"})
    other = OFFER.model_copy(update={"title": "Pınar Tam Yağlı Süt 1 L Yeni Kutu"})
    decisions = home.apply([home.offer(each) for each in (OFFER, cheaper, other)])
    assert [each.reason == Reason.FEEDBACK_CONFIRMED for each in decisions] == [True, True, False]


def test_a_verdict_on_other_content_waits_for_that_content(home):
    reviewed = Offer(offer_id="a", title="kutu süt")
    home.apply([home.offer(OFFER)])
    home.apply([verdict(home, product_id="tea", offer_fingerprint=Item(reviewed).fingerprint)])
    assert home.truth["a"].product_id == "milk"
    assert home.apply([home.offer(reviewed)])[0].product_id == "tea"


def test_an_older_verdict_is_stale(home):
    older, newer = verdict(home, product_id="p1"), verdict(home, product_id="tea")
    assert [d.product_id for d in home.apply([home.offer(OFFER), newer, older])] == ["milk", "tea"]


def test_a_confirmed_product_must_exist(home):
    home.apply([home.offer(OFFER), verdict(home, product_id="tea")])
    home.change({"tea": None})
    home.rematch()
    assert home.truth["a"].reason == Reason.FEEDBACK_PRODUCT_MISSING
    assert (home.truth["a"].outcome, home.truth["a"].product_id) == ("REVIEW", None)
    home.change({"tea": TEA})
    home.rematch()
    assert home.truth["a"].product_id == "tea"


def test_a_change_of_price_alone_moves_no_match(home, monkeypatch):
    match = home.matcher.match

    def doubting_any_other_price(offers, rejected):
        usual = (offers[0].price, home.matcher.catalogue.get("milk").listing.price) == (41, 40)
        doubt = {} if usual else {"outcome": Outcome.REVIEW, "product_id": None}
        return [each.model_copy(update=doubt) for each in match(offers, rejected)]

    monkeypatch.setattr(home.matcher, "match", doubting_any_other_price)

    def outcome(**fields):
        return home.apply([home.offer(OFFER.model_copy(update=fields))])[0].outcome

    assert outcome() == outcome(price=4000.0) == outcome(price=None) == "MATCH"
    home.change({"milk": MILK.model_copy(update={"price": 1.0})})
    assert home.rematch() == []
    assert outcome() == outcome(price=7.0) == "MATCH"
    assert outcome(title="Pınar Tam Yağlı Süt Kutu 1 L") == "REVIEW"
