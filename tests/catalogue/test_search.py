import random

import pytest
from tests.support.products import made_up_products, made_up_title, offer_item

from offermatch.catalogue.index import Catalogue
from offermatch.records import Product

BARCODE = "8690504012344"
NAMED = {
    "milk": {"title": "Pınar Laktozsuz Süt 1,5 Lt"},
    "fridge": {"title": "Liebherr EK 1624 Comfort", "category": "Fridges"},
    "other-fridge": {"title": "Liebherr EK 1620 Comfort", "category": "Fridges"},
    "washer": {"title": "Liebherr WX900", "category": "Washing Machines"},
    "headphones": {"title": "Wireless headphones", "brand": "Sony", "mpn": "WH-1000XM5"},
    "barcoded": {"title": "Qqq", "gtins": [BARCODE]},
    "red-shirt": {"title": "Polo shirt", "attributes": {"colour": "red"}},
    "blue-shirt": {"title": "Polo shirt", "attributes": {"colour": "blue"}},
    "kettle-jp": {"title": "象印 電気ケトル"},
    "marks": {"title": "???"},
}


@pytest.fixture(scope="module")
def catalogue():
    named = [Product(product_id=name, **fields) for name, fields in NAMED.items()]
    return Catalogue(made_up_products(3000) + named)


def ids(catalogue, title, limit=5, **fields):
    [hits] = catalogue.search([offer_item(title, **fields)], limit)
    return [hit.item.product_id for hit in hits]


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("PINAR SUT LAKTOZSUZ 1500 ML", "milk"),
        ("pinar laktosuz sut", "milk"),
        ("liebherr ek1624 built in larder fridge a++ with free 2 year warranty", "fridge"),
        ("liebherr washing machine", "washer"),
        ("wh1000xm5 black", "headphones"),
        ("red polo shirt", "red-shirt"),
        ("電気ケトル 象印", "kettle-jp"),
        ("???", "marks"),
    ],
)
def test_the_product_comes_first_however_it_is_spelt(catalogue, title, expected):
    assert ids(catalogue, title)[0] == expected


def test_an_offer_like_nothing_finds_nothing(catalogue):
    assert ids(catalogue, "ЖЖЖ") == []
    assert ids(Catalogue(), "süt", gtin=BARCODE) == []


def test_a_barcode_brings_its_product_whatever_the_text(catalogue):
    found = ids(catalogue, "Pınar Laktozsuz Süt 1,5 Lt", gtin="0" + BARCODE)
    assert (len(found), found[0], found[-1]) == (5, "milk", "barcoded")
    assert ids(catalogue, "ЖЖЖ", gtin=BARCODE) == ["barcoded"]


def test_a_barcode_on_many_products_brings_the_most_similar():
    products = [each.model_copy(update={"gtins": [BARCODE]}) for each in made_up_products(200)]
    [hits] = Catalogue(products).search([offer_item(products[77].title, gtin=BARCODE)], 3)
    assert len(hits) == 3
    assert hits[0].item.listing.title == products[77].title


def test_ties_break_by_product_id():
    twins = [Product(product_id=f"{n:03}", title="Eti Cin 25 g") for n in reversed(range(500))]
    assert ids(Catalogue(twins), "eti cin", limit=3) == ["000", "001", "002"]


def test_similarity_is_1_for_the_same_name_and_agrees_with_search(catalogue):
    offer = offer_item("LIEBHERR EK 1624 comfort")
    [hits] = catalogue.search([offer], 10)
    assert hits[0].similarity == 1
    assert 0 < hits[-1].similarity < hits[1].similarity < 1
    assert [catalogue.similarity(offer, hit.item) for hit in hits] == [h.similarity for h in hits]


def test_the_shortlist_keeps_what_comparing_with_every_product_finds(catalogue):
    chance = random.Random(5)
    items = [catalogue.get(f"p{n}") for n in range(3000)]
    for offer in (offer_item(made_up_title(chance)) for _ in range(3)):
        best = max(catalogue.similarity(offer, item) for item in items)
        assert catalogue.search([offer], 5)[0][0].similarity == best


def test_the_largest_listing_is_indexed_and_found():
    chance = random.Random(1)
    words = [f"w{chance.randrange(10**6)}" for _ in range(3000)]
    fields = {"attributes": {str(n): " ".join(words[n : n + 5]) for n in range(1000)}}
    title = " ".join(words)[:4000]
    catalogue = Catalogue([Product(product_id="big", title=title, brand="x" * 4000, **fields)])
    assert ids(catalogue, title, **fields) == ["big"]


@pytest.mark.parametrize("limit", [1, 20])
def test_an_offer_finds_the_same_in_any_company(limit):
    products = made_up_products(3000)
    catalogue = Catalogue(products)
    # A second segment, and dead rows in the first.
    named = [(name, Product(product_id=name, **fields)) for name, fields in NAMED.items()]
    catalogue.apply(named + [(each.product_id, None) for each in products[::7]])
    chance = random.Random(5)
    titles = ["???", "ŋŋŋŋ", "Polo shirt", *(made_up_title(chance) for _ in range(12))]
    offers = [
        offer_item(
            chance.choice(titles), gtin=chance.choice([None, None, BARCODE, "4006381333931"])
        )
        for _ in range(100)
    ]
    together = catalogue.search(offers, limit)
    assert together == [catalogue.search([offer], limit)[0] for offer in offers]
    assert {0, 1, limit} <= set(map(len, together))
