"""Match offers against a catalogue in your own process, with no Kafka."""

from offermatch import Matcher

products = [
    {"product_id": "tea-500g", "title": "Çaykur Rize Turist Çayı 500 g"},
    {"product_id": "tea-1kg", "title": "Çaykur Rize Turist Çayı 1 kg"},
]
offers = [
    {"offer_id": "a", "title": "CAYKUR RIZE TURIST CAYI 1000 GR"},
    {"offer_id": "b", "title": "Çaykur Rize Turist Çayı 2 kg"},
]

with Matcher(products) as matcher:
    for offer, judgement in zip(offers, matcher.match(offers), strict=True):
        print(offer["offer_id"], judgement.outcome, judgement.product_id, judgement.reason)
