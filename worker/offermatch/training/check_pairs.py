"""Made-up pairs whose scores a bundle stores, so that it holds none of its training text."""

from offermatch.records import Listing
from offermatch.text.item import Item

_TITLES = (
    ("Yaylabaşı Tam Yağlı Süt 1 Lt", "YAYLABASI SUT TAM YAGLI 1000 ML"),
    ("Köpüklü Maden Suyu Limon 6x200 ml", "Köpüklü Limonlu Maden Suyu 200 Ml"),
    ("Nordvik TX-4410 Wireless Mouse, Black", "nordvik tx4410 mouse black 2.4 GHz"),
    ("Nordvik Phone 15 128 GB", "Case for Nordvik Phone 15 Pro, clear, shockproof"),
    ("Zielnik herbata zielona z miętą 20 szt", "Zielnik Grüner Tee Minze 20 Beutel 40 g"),
    ("Çay", "Кружка керамическая 350 мл 陶瓷杯"),
)


def check_pairs() -> list[tuple[Item, Item]]:
    """Each offer against its own product, and against the next one."""
    offers = [Item(Listing(title=title, price=10)) for title, _ in _TITLES]
    products = [Item(Listing(title=title, price=12)) for _, title in _TITLES]
    return [*zip(offers, products, strict=True), *zip(offers, products[1:], strict=False)]
