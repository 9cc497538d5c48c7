"""Learning from unlabelled offers, a settled REVIEW queue and existing links."""

import json

import pytest
from tests.support.worker import offer_for, products

from offermatch import Matcher, Settings
from offermatch.models.bundle import Bundle
from offermatch.records import Offer, Product
from offermatch.training.anchoring import Probes, anchored
from offermatch.training.calibrate import calibrate
from offermatch.training.closing import close
from offermatch.training.labels import Labels, OfferLabels, PairLabel
from offermatch.training.own_labels import own_labels
from offermatch.training.plan import Plan, plan_for

PRODUCTS = products(300)
LINKS = [(offer_for(each), each.product_id) for each in PRODUCTS]
SETTINGS = Settings()


@pytest.fixture(scope="module")
def default():
    return Bundle.open(None)


def linked(offers=LINKS):
    return Labels([], [OfferLabels(PRODUCTS, offers)])


@pytest.fixture
def files(tmp_path):
    rows = [{**offer.model_dump(mode="json"), "true_product_id": truth} for offer, truth in LINKS]
    (tmp_path / "o.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "p.jsonl").write_text("\n".join(each.model_dump_json() for each in PRODUCTS))
    return [tmp_path / "o.jsonl", "--catalogue", tmp_path / "p.jsonl", "-o", tmp_path / "out"]


def vague_probes(is_labelled):
    offers = [Offer(offer_id="o", title=" ".join(p.title.split()[:-2])) for p in PRODUCTS[:80]]
    truths = [[each.product_id] if is_labelled else None for each in PRODUCTS[:80]]
    return [Probes(PRODUCTS, list(zip(offers, truths, strict=True)))]


@pytest.mark.parametrize("is_labelled", [False, True])
@pytest.mark.parametrize("shift", [-1, 1.5])
def test_a_bundle_that_is_only_bolder_or_shyer_is_set_back(
    default, recalibrated, shift, is_labelled
):
    was = default.calibration
    moved = recalibrated("moved", choice_bias=was.choice_bias + shift, pair_bias=was.pair_bias + 1)
    found = anchored(moved, default, vague_probes(is_labelled), SETTINGS)
    assert found.choice_bias == pytest.approx(was.choice_bias, abs=0.1)
    assert found.pair_bias == pytest.approx(was.pair_bias, abs=0.1)
    assert found.match_threshold == was.match_threshold
    assert found.review_threshold == pytest.approx(was.review_threshold, abs=0.03)


def test_verdicts_earn_a_better_bundle_a_little_more_recall(default, recalibrated):
    dull = recalibrated("dull", choice_scale=0.3)
    bold = {}
    for is_labelled in (False, True):
        offers = [(offer, [truth] if is_labelled else None) for offer, truth in LINKS[:80]]
        bold[is_labelled] = anchored(default, dull, [Probes(PRODUCTS, offers)], SETTINGS)
    assert bold[True].choice_bias - bold[False].choice_bias == pytest.approx(0.3, abs=0.02)


def test_own_labels_are_matches_and_what_a_barcode_bears_out(never_sure):
    kettle = Product(product_id="k", title="Bosch TWK3A011 Kettle 1.7 L", gtins=["4242002717197"])
    offers = [
        Offer(offer_id="barcode", title="Bosch Kettle", gtin="4242002717197"),
        Offer(offer_id="conflict", title="Bosch TWK3A011 Kettle 1 L", gtin="4242002717197"),
        Offer(offer_id="stranger", title="Garden hose 25 m"),
        *(offer for offer, _ in LINKS[:50]),
    ]

    def labels(**settings):
        with Matcher([kettle, *PRODUCTS], **settings) as matcher:
            labelled, aside = own_labels(offers, [kettle, *PRODUCTS], matcher)
        names = {offer.offer_id for offer, _ in aside.offers}
        return {offer.offer_id: truth for offer, truth in labelled.offers}, names

    assert labels(model=never_sure.path)[0] == {"barcode": "k"}
    labelled, aside = labels()
    allowed = {o.offer_id: truth for o, truth in LINKS[:50] if o.offer_id not in aside}
    assert labelled.items() <= (allowed | {"barcode": "k"}).items()
    assert len(labelled) > 15
    assert 0 < len(aside) < 20


def test_a_queue_is_learnt_from_but_never_calibrated_on(default, never_sure):
    fair = plan_for(linked(), Labels(), default, False, SETTINGS)
    parts = [{o.offer_id for o in each.offers()} for each in (fair.training, fair.calibration)]
    compared = {offer.offer_id for offer in fair.comparison.offers()}
    assert len(parts[0] | parts[1] | compared) == sum(map(len, [*parts, compared])) == 300
    assert min(len(parts[1]), len(compared)) > 20

    queue = plan_for(linked(), Labels(), never_sure, False, SETTINGS)
    assert not queue.calibration
    assert queue.can_anchor
    assert "REVIEW queue" in queue.notes[0]
    assert plan_for(linked(), Labels(), never_sure, True, SETTINGS).calibration


def test_a_queue_of_pairs_is_known_too_and_becomes_a_small_catalogue(recalibrated):
    unsure = recalibrated("unsure", pair_scale=0.01)
    pairs = [
        PairLabel(offer_for(p), PRODUCTS[n - n % 2], n % 2 == 0) for n, p in enumerate(PRODUCTS)
    ]
    plan = plan_for(Labels([pairs]), Labels(), unsure, False, SETTINGS)
    assert not plan.calibration
    [small] = plan.training.offer_sets
    titles = {each.product_id: each.title for each in small.products}
    assert {titles[truth] == offer.title for offer, truth in small.offers if truth} == {True}
    assert {o.title for o, _ in small.offers}.isdisjoint(o.title for o, _ in plan.probes[0].offers)


def test_calibrate_refuses_a_queue(cli, files, never_sure):
    command = ["model", "calibrate", "--model", never_sure.path, "--offers", *files]
    status, output = cli(*command)
    assert status == 1
    assert "REVIEW queue" in output
    assert cli(*command, "--representative")[0] == 0


def test_links_alone_keep_their_promise_when_products_are_absent(default, tmp_path):
    """Each product has a plainer twin, which an offer fits nearly as well."""
    plain = PRODUCTS[:200]
    full = [
        Product(product_id=f"full-{p.product_id}", title=f"{p.title} kargo bedava") for p in plain
    ]
    listed = [*plain[::2], *full]
    links = [(offer_for(each), each.product_id) for each in full]

    def false_matches(absent):
        labels = Labels([], [OfferLabels(listed, links[:100])])
        bundle = calibrate(default, labels, 0.99, tmp_path / str(absent), SETTINGS, absent)
        offers, withheld = zip(*((offer, [truth]) for offer, truth in links[100:]), strict=True)
        with Matcher(listed, model=bundle.path) as matcher:
            return sum(bool(each.product_id) for each in matcher.match(offers, withheld))

    assert false_matches(0.25) <= 2 < 20 < false_matches(0)


def test_the_closing_comparison_objects_only_to_a_worse_bundle(default, renamed, never_sure):
    plan = Plan(comparison=linked(LINKS[:60]))
    assert close(renamed, default, plan, 0.95, 0.25, SETTINGS).objection is None
    assert "recall" in close(never_sure, default, plan, 0.95, 0.25, SETTINGS).objection
    plan = Plan(traffic=Probes(PRODUCTS, [(offer, None) for offer, _ in LINKS[:60]]))
    assert "links are lost" in close(never_sure, default, plan, 0.95, 0.25, SETTINGS).objection


def test_unlabelled_offers_alone_adapt_a_bundle(cli, files, default):
    status, output = cli("model", "train", "--steps", 4, "--unlabelled", *files)
    assert status == 0
    assert "offers that training did not see" in output
    adapted = Bundle.open(files[-1])
    assert "of its own decisions" in adapted.card
    assert adapted.manifest.ranker == default.manifest.ranker
    assert adapted.manifest.sha256 != default.manifest.sha256
    assert adapted.calibration.match_threshold == default.calibration.match_threshold


def test_training_fails_when_it_ends_worse_than_it_began(cli, files, monkeypatch):
    def spoilt(draft, *_):
        calibration = draft.calibration.model_copy(update={"match_threshold": 2})
        return draft.with_calibration(calibration, draft.path)

    monkeypatch.setattr("offermatch.training.train._calibrated", spoilt)
    status, output = cli("model", "train", "--steps", 1, "--offers", *files)
    assert status == 1
    assert "worse than `default` in recall" in output
    assert "labels that neither saw" in Bundle.open(files[-1]).card
