"""Decisions follow the catalogue."""

import random

import pytest
from tests.support.homes import agreement, shuffled_life
from tests.support.worker import offer_for, products

from offermatch.records import Offer, Product
from offermatch.state.stored import Rematching

KETTLE = Product(product_id="kettle", title="Bosch TWK3A011 Kettle 1.7 L")
WANTED = offer_for(KETTLE, "early")


@pytest.fixture
def listed(home):
    """Sixty products, each with an offer matched to it."""
    listed = products(60)
    home.change({each.product_id: each for each in listed})
    home.rematch()
    decisions = home.apply([home.offer(offer_for(each)) for each in listed])
    assert [each.product_id for each in decisions] == [each.product_id for each in listed]
    home.published.clear()
    return listed


@pytest.mark.parametrize("while_down", [False, True])
def test_a_late_product_reaches_its_offers_and_no_others(home, listed, while_down):
    home.apply([home.offer(WANTED)])
    home.change({"kettle": KETTLE}, noticed=not while_down)
    if while_down:
        home.restart()
    assert [event.offer_id for event in home.rematch()] == ["early"]
    assert [(d.product_id, d.trigger, d.revision) for d in home.published] == [
        (None, "offer", 1),
        ("kettle", "catalogue", 2),
    ]


def test_only_a_changed_outcome_is_published(home, listed):
    reworded = listed[1].model_copy(update={"brand": listed[1].title.split()[0]})
    replaced = KETTLE.model_copy(update={"product_id": "p2"})
    home.change({"p0": None, "p1": reworded, "p2": replaced})
    assert {"o-p0", "o-p1", "o-p2"} <= {event.offer_id for event in home.rematch()}
    assert sorted((d.previous_product_id, d.product_id) for d in home.published) == [
        ("p0", None),
        ("p2", None),
    ]


def test_a_rematch_neither_revives_nor_goes_back(home, listed):
    home.apply([home.offer(WANTED), home.offer(offer_for(KETTLE, "gone"))])
    home.change({"kettle": KETTLE})
    due = []
    while len(due) < 2:
        due += home.rematcher.take(10)
    home.apply([home.withdrawal("gone"), home.offer(offer_for(listed[5], "early"))])
    assert home.apply(due) == []
    assert home.truth["early"].product_id == "p5"


def test_a_deletion_is_found_after_its_tombstone_was_compacted_away(home, listed):
    home.matcher.catalogue.apply([("p0", None)])
    home.restart()
    home.rematch()
    assert home.truth["o-p0"].product_id is None


def test_a_new_products_topic_has_every_offer_judged_again(home, listed):
    home.apply([home.offer(Offer(offer_id="own", title="x", candidates=[]))])
    home.topic_id = "made anew"
    home.restart()
    assert len(home.rematch()) == len(listed)


@pytest.mark.parametrize("fault", ["deleted", "garbled"])
@pytest.mark.parametrize("repaired", [False, True])
def test_a_mass_change_publishes_nothing_until_released(home, listed, fault, repaired):
    def spoiled(product):
        return product.model_copy(update={"title": "n/a"}) if fault == "garbled" else None

    home.change({each.product_id: spoiled(each) for each in listed[:40]})
    home.rematch()
    home.restart()
    home.rematch()
    assert home.rematcher.paused
    assert home.published == []

    if repaired:
        home.change({each.product_id: each for each in listed[:40]})
    home.ledger.rematching = Rematching.RELEASED
    home.rematch()
    assert len(home.published) == (0 if repaired else 40)
    assert home.ledger.rematching is Rematching.RUNNING


def test_a_slow_mass_deletion_is_caught_too(home, listed):
    for product in listed:
        home.change({product.product_id: None})
        home.rematch()
    assert home.rematcher.paused
    assert len({d.offer_id for d in home.published if d.previous_product_id}) == 19


def test_deleting_one_popular_product_is_no_mass_change(home, listed):
    home.apply([home.offer(offer_for(listed[0], f"copy{n}")) for n in range(200)])
    home.change({"p0": None})
    home.rematch()
    assert not any(decision.product_id == "p0" for decision in home.truth.values())


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_events_ends_where_a_fresh_matcher_does(home, seed):
    home.releases_pauses = True
    everything = products(260, seed)
    offers = [offer_for(each) for each in everything[60:]]
    left_products, left_offers = shuffled_life(home, random.Random(seed), everything[:220], offers)

    assert home.truth.keys() == {offer.offer_id for offer in left_offers}
    found = agreement(home, left_products, left_offers)
    assert found["compared"] > 120
    assert found["agreeing"] >= 0.99 * found["compared"]
    assert found["pointing_at_deleted"] == 0
