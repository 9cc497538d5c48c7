"""Made-up products that overlap as much as a real catalogue's do."""

import random

from offermatch.records import Offer, Product
from offermatch.text.item import Item

BRANDS = ["Pınar", "Sütaş", "Ülker", "Torku", "Eti", "Bosch", "Acme", "Lipton", "İçim", "Dimes"]
THINGS = ["Süt", "Çay", "Bisküvi", "Kettle", "Peynir", "Kahve", "Gofret", "Ayran", "Drill", "Lamp"]
KINDS = ["Çilekli", "Sade", "Light", "Classic", "Organik", "Mavi", "Tam Yağlı", "Mini", "Ekonomik"]
SIZES = ["200 ml", "500 g", "1 Lt", "6x200 ml", "1 Kg", "45 Gr", "XK 200", "WTG50M1"]


def made_up_title(chance):
    return " ".join(map(chance.choice, (BRANDS, KINDS, THINGS, SIZES)))


def made_up_products(count, seed=0):
    chance = random.Random(seed)
    return [
        Product(product_id=f"p{n}", title=made_up_title(chance), category=chance.choice(THINGS))
        for n in range(count)
    ]


def offer_item(title, **fields):
    return Item(Offer(offer_id="o", title=title, **fields))


def answers(catalogue, limit=10):
    """What the catalogue finds for a fixed set of offers, in a form that compares exactly."""
    chance = random.Random(99)
    offers = [offer_item(title) for title in ["süt", *(made_up_title(chance) for _ in range(25))]]
    found = catalogue.search(offers, limit)
    return [[(hit.item.listing, hit.similarity) for hit in hits] for hits in found]
