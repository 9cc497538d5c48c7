"""The decision rules, with the default model and with one that calls everything a match."""

import pytest
from tests.support.judging import judge

from offermatch import Matcher, Outcome

GTIN, OTHER_GTIN = "4006381333931", "036000291452"

VARIANTS = [
    ("Ova Baldo Pirinç 500 g", "Ova Baldo Pirinç 1 kg"),
    ("Ova Vişne Suyu 6x200 ml", "Ova Vişne Suyu 200 ml"),
    ("Ova Vişne Suyu 200 ml 6'lı", "Ova Vişne Suyu 200 ml"),
    ("Pamuk Islak Havlu 3x56'lı", "Pamuk Islak Havlu 56 Adet"),
    ("Pamuk Tuvalet Kağıdı 16'lı", "Pamuk Tuvalet Kağıdı 32 Adet"),
    ("Nordvik Phone 15 8GB 128GB", "Nordvik Phone 15 8 GB 256 GB"),
    ("Nordvik Powerbank 10.000 mAh", "Nordvik Powerbank 20000 mAh"),
    ("Nordvik Phone 15 128GB", "Nordvik Phone 15 Pro 128GB"),
    ("Nordvik Phone 15 Pro Max", "Nordvik Phone 15 Pro"),
    ("Nordvik Phone 14 128GB", "Nordvik Phone 15 128GB"),
    ("Nordvik S24+ 256GB", "Nordvik S24 256GB"),
    ("Nordvik S23 256GB", "Nordvik S24 256GB"),
    ("Nordvik Buds Pro", "Nordvik Buds"),
    ("Nordvik Phone 15 Siyah", "Nordvik Phone 15 White"),
    ("Nordvik Phone 15 Kılıf", "Nordvik Phone 15"),
    ("Case for Nordvik Phone 15", "Nordvik Phone 15"),
    ("Nordvik V8 uyumlu filtre", "Nordvik V8"),
    ("Ova Çilekli Süt 200 ml", "Ova Muzlu Süt 200 ml"),
    ("Fizz Orange 330 ml", "Fizz Lemon 330 ml"),
    ("Ova Şekersiz Sakız 27 g", "Ova Şekerli Sakız 27 g"),
    ("Lale Oje 453", "Lale 454 Oje"),
    ("Lale Saç Boyası 6.11 Kumral", "Lale Saç Boyası 6.1 Kumral"),
    ("Minik Bebek Bezi 4 Numara 52'li", "Minik Bebek Bezi 5 Numara 52 Adet"),
    ("Trail Tişört Siyah M", "Trail Tişört Siyah L"),
    ("Trail T-Shirt Black Size L", "Trail T-Shirt Black Size XL"),
    ("Trail Runner Men's 42", "Trail Runner Women's 42"),
]
SPELLINGS = [
    ("Ova Limonata 1,5 Lt", "Ova Limonata 1500 ml"),
    ("Pamuk Tuvalet Kağıdı 16'lı", "Pamuk Tuvalet Kağıdı 16 Adet"),
    ("OVA CILEKLI SUT 200ML", "Ova Çilekli Süt 200 ml"),
    ("Head &amp; Mane Şampuan 1.200Ml", "Head & Mane Şampuan 1,2 L"),
    ("Ova Yumuşatıcı Lavanta 1.440 L", "Ova Yumuşatıcı Lavanta 1440 Ml"),
    ("ÜCRETSİZ KARGO! Ova Baldo Pirinç 1 kg Süper Fiyat", "Ova Baldo Pirinç 1 kg"),
    ("Baldo Pirinç 1000 g Ova", "Ova Baldo Pirinç 1 kg"),
    ("Nordvik TX-4410 Wireless Mouse - Free Shipping", "Nordvik TX4410 Wireless Mouse"),
    ("Nordvik Phone 15 128 GB Black", "Nordvik Phone 15 128GB Siyah"),
    ("Nordvik TX4410 Wireless Mouse Black", "Nordvik TX4410 Wireless Mouse"),
]


@pytest.fixture(scope="module")
def matcher():
    with Matcher() as matcher:
        yield matcher


def test_the_credulous_model_matches_anything_without_a_conflict(credulous):
    assert judge(credulous, "Garden hose", "Espresso machine").outcome is Outcome.MATCH


@pytest.mark.parametrize(("one", "other"), VARIANTS)
def test_a_variant_is_never_a_match_under_any_model(credulous, one, other):
    for offer, product in ((one, other), (other, one)):
        judgement = judge(credulous, offer, product)
        assert (judgement.outcome, judgement.product_id) == (Outcome.REVIEW, None)
        assert judgement.reason in ("variant_conflict", "pack_unclear")
        assert not judgement.evidence[0].agrees


@pytest.mark.parametrize(("one", "other"), VARIANTS)
def test_the_right_variant_wins_over_its_sibling(matcher, credulous, one, other):
    assert judge(matcher, one, other, one).product_id == "p1"
    assert judge(credulous, other, other, one).product_id == "p0"


@pytest.mark.parametrize(("offer", "product"), SPELLINGS)
def test_a_spelling_is_a_match(matcher, offer, product):
    judgement = judge(matcher, offer, product)
    assert (judgement.outcome, judgement.product_id) == (Outcome.MATCH, "p0")


@pytest.mark.parametrize(
    ("offer", "product"),
    [
        ("Nordvik american fridge freezer in steel", "Zielnik american fridge freezer in steel"),
        ("Nordvik integrated dishwasher in white", "Nordvik integrated washing machine in white"),
        ("Trail Zoom Pegasus Running Shoe", "Trail Zoom Vomero Running Shoe"),
    ],
)
def test_another_name_in_the_same_place_is_no_match_unless_a_code_agrees(credulous, offer, product):
    assert judge(credulous, offer, product).reason == "word_substituted"
    assert judge(credulous, f"{offer} KX4410", f"{product} KX4410").outcome is Outcome.MATCH


@pytest.mark.parametrize(
    ("offer", "product"),
    [
        ("Ova Bal 500 g", "Ova Balkabağı 500 g"),
        ("Lale Sun Cream 50 ml", "Lale Sunflower Cream 50 ml"),
    ],
)
def test_a_short_word_is_not_taken_for_a_longer_one_that_it_begins(matcher, offer, product):
    assert judge(matcher, offer, product).outcome is not Outcome.MATCH


def test_an_unrelated_product_is_no_match(matcher):
    judgement = judge(matcher, "Garden hose 20 m", "Nordvik espresso machine")
    assert (judgement.outcome, judgement.reason) == (Outcome.NO_MATCH, "low_score")
    assert judge(matcher, "Trail Kamp Çadırı 3 Kişilik", "Ova Ayran 200 ml").outcome == "NO_MATCH"
    assert judge(matcher, "Garden hose").reason == "no_candidates"


def test_equal_totals_with_one_pack_count_go_to_review(matcher):
    judgement = judge(matcher, "Ova Doğal Kaynak Suyu 6 x 500 Ml", "Ova Doğal Kaynak Suyu 3 Lt")
    assert (judgement.outcome, judgement.reason) == (Outcome.REVIEW, "pack_unclear")
    first = judgement.evidence[0]
    assert (first.what, first.offer_value, first.product_value) == (
        "pack count",
        "6 pc, 500 ml",
        "3 l",
    )


@pytest.mark.parametrize(
    ("offer", "products"),
    [
        ("Nordvik Phone 15", ["Nordvik Phone 15 128GB", "Nordvik Phone 15 256GB"]),
        ("Ova Baldo Pirinç", ["Ova Baldo Pirinç 1 kg", "Ova Baldo Pirinç 2,5 kg"]),
        ("Trail Tee", [{"title": "Trail Tee", "attributes": {"size": size}} for size in "ML"]),
    ],
)
def test_an_offer_that_leaves_its_variant_open_goes_to_review(matcher, offer, products):
    judgement = judge(matcher, offer, *products)
    assert (judgement.outcome, judgement.reason) == (Outcome.REVIEW, "ambiguous_variant")


def test_duplicate_entries_do_not_block_a_match_and_the_choice_is_stable(matcher):
    entries = [
        {"product_id": "b", "title": "Ova Baldo Pirinç 1 kg"},
        {"product_id": "a", "title": "Ova Pirinç Baldo 1000 Gr"},
        {"product_id": "c", "title": "OVA BALDO PIRINC 1KG 1 Adet"},
    ]
    offer = "Ova Baldo Pirinç 1 kg"
    assert judge(matcher, offer, *entries).product_id == "a"
    assert judge(matcher, offer, *reversed(entries)).product_id == "a"
    assert judge(matcher, {"title": offer, "current_product_id": "c"}, *entries).product_id == "c"


def test_identity_attributes_veto_in_any_language(credulous):
    def outcome(ours, theirs, title="Trail Tee"):
        offer = {"title": title, "attributes": ours}
        return judge(credulous, offer, {"title": "Trail Tee", "attributes": theirs}).outcome

    assert outcome({"Renk": "Siyah", "Beden": "M"}, {"color": "black", "size": "Medium"}) == "MATCH"
    assert outcome({"Renk": "Siyah"}, {"size": "M"}) == "MATCH"
    assert outcome({"warranty": "1 year"}, {"warranty": "2 years"}) == "MATCH"
    assert outcome({"Renk": "Siyah"}, {"colour": "Teal"}) == "REVIEW"
    assert outcome({"size": "42"}, {"size": "42.5"}) == "REVIEW"
    assert outcome({"condition": "used"}, {"condition": "new"}) == "REVIEW"
    assert outcome(None, {"colour": "black"}, title="Trail Tee Red") == "REVIEW"


def test_the_entry_with_the_stated_attribute_wins(matcher):
    sizes = [{"size": "L"}, None, {"size": "M"}]
    products = [{"title": "Trail Cotton Tee", "attributes": each} for each in sizes]
    assert judge(matcher, products[2], *products).product_id == "p2"


def test_policies_by_category(credulous_model):
    policies = {
        "Cables": {"identity_attributes": ["plug"]},
        "İlaç": {"match_threshold": 1.0},
    }
    with Matcher(model=credulous_model, category_policies=policies) as matcher:

        def outcome(category, ours=None, theirs=None):
            product = {"title": "Thing", "category": category, "attributes": theirs}
            return judge(matcher, {"title": "Thing", "attributes": ours}, product).outcome

        assert outcome("cables", {"colour": "red"}, {"colour": "blue"}) == "MATCH"
        assert outcome("cables", {"plug": "EU"}, {"plug": "UK"}) == "REVIEW"
        assert outcome("Toys", {"colour": "red"}, {"colour": "blue"}) == "REVIEW"
        assert (outcome("ILAC"), outcome("Toys")) == ("REVIEW", "MATCH")
        with Matcher(model=credulous_model) as plain:
            assert plain.stamp.policy_digest != matcher.stamp.policy_digest


@pytest.mark.parametrize(
    ("title", "outcome", "reason"),
    [
        ("Ova Pirinç 1 kg", "MATCH", "gtin_match"),
        ("Ova 1000 g", "MATCH", "gtin_match"),
        ("Ova Baldo Pirinç 2 kg", "REVIEW", "gtin_conflict"),
        ("Nordvik Wireless Mouse", "REVIEW", "gtin_conflict"),
    ],
)
def test_a_gtin_is_strong_evidence_but_no_proof(matcher, title, outcome, reason):
    product = {"title": "Ova Baldo Pirinç 1 kg", "gtins": [f"0{GTIN}"]}
    judgement = judge(matcher, {"title": title, "gtin": GTIN}, "Ova Osmancık Pirinç 1 kg", product)
    assert (judgement.outcome, judgement.reason) == (outcome, reason)
    assert judgement.candidates[0].product_id == "p1"


def test_a_gtin_chooses_between_equal_titles_and_a_placeholder_counts_for_nothing(matcher):
    twins = [{"title": "Lale Oje", "gtins": [each]} for each in (OTHER_GTIN, GTIN)]
    assert judge(matcher, {"title": "Lale Oje", "gtin": GTIN}, *twins).product_id == "p1"
    zeros = "0" * 13
    hose = {"title": "Garden hose", "gtins": [zeros]}
    assert judge(matcher, {"title": "Lale Oje", "gtin": zeros}, hose).outcome is Outcome.NO_MATCH


@pytest.mark.parametrize("product", ["Ova Baldo Pirinç 1 kg", "Garden hose"])
def test_disagreeing_with_an_existing_link_is_review(matcher, product):
    offer = {"title": "Ova Baldo Pirinç 1 kg", "current_product_id": "elsewhere"}
    judgement = judge(matcher, offer, product)
    assert (judgement.outcome, judgement.product_id) == (Outcome.REVIEW, None)
    assert judgement.reason == "existing_link_disagrees"
