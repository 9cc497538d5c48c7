"""Made-up spellings of a title, which are the same product, and variants, which are not."""

import random
import re
from collections.abc import Callable, Sequence, Set

from offermatch.text.quantities import read_quantity
from offermatch.text.units import COUNT
from offermatch.text.words import ACCESSORY, Kind
from offermatch.training.worded import Worded, kind_of, sense_of, spellings_by_value

Words = list[str]
Change = Callable[[Words, int, random.Random], Words]

_PUFFERY = """new, brand new, original, genuine, official, authentic, sale, offer, deal, quality,
    bargain, clearance, save now, today only, best buy, online, cheap, 100 original, uk seller,
    yeni, orijinal, orjinal, garantili, turkiye garantili, ithalatci garantili, resmi distributor,
    avantajli, firsat, kacirma, taze, kaliteli, en iyi fiyat, hemen al, yeni urun, gunun firsati,
    neu, angebot, ovp, promocja, nowosc, oferta, nuevo, promo"""
_ACCESSORIES = """case for {}, {} case, {} silicone cover, screen protector for {}, {} stand,
    {} replacement battery, charger for {}, {} strap, {} wall bracket, {} carry bag, {} kilif,
    {} replacement filter, {} uyumlu kilif, {} ekran koruyucu, {} sarj aleti, {} kordon, etui {},
    {} yedek filtre, {} tasima cantasi, {} kumandasi, {} arka kapak, {} toz torbasi, {} hulle"""
_EDITIONS = ("pro", "max", "plus", "ultra", "mini", "lite", "pro max", "xl", "se", "ii", "2")
WORD, _, NUMBER, QUANTITY, SHORT_CODE, CODE = Kind


def respelled(item: Worded, generator: random.Random, changes: int = 1) -> Worded:
    words = list(item.title_words)
    for _ in range(changes if len(words) > 1 else 0):
        [change] = generator.choices(list(_SPELLINGS), list(_SPELLINGS.values()))
        words = change(words, generator.randrange(len(words)), generator)
    return _retitled(item, words)


def thinned(item: Worded, generator: random.Random) -> Worded:
    """Leave out a field, as many feeds do."""
    field = generator.choice(("brand", "price", "description"))
    return Worded(item.listing.model_copy(update={field: None}))


def variant(item: Worded, stated: Set[str], generator: random.Random) -> Worded | None:
    """Change something that is `stated` on the other side too. None if there is nothing to."""
    words = list(item.title_words)
    options = [
        (change, index)
        for index, word in enumerate(words)
        if word in stated and words.count(word) == 1
        for change in _variations(word)
    ]
    if not options:
        return None
    if generator.random() < 0.12:
        return _retitled(
            item, generator.choice(_ACCESSORIES.split(",")).format(" ".join(words)).split(), True
        )
    change, index = generator.choice(options)
    changed = change(words, index, generator)
    return None if stated >= set(changed) - set(words) else _retitled(item, changed, True)


def renamed(item: Worded, offer: Worded, stranger: Worded) -> Worded | None:
    """Give the item the stranger's brand, where only the brand ties it to the offer."""
    if not (item.title_words and stranger.title_words):
        return None
    old, new = item.title_words[0], stranger.title_words[0]
    stated = offer.vocabulary
    shares_code = any(kind_of(word) is CODE for word in stated & item.vocabulary)
    is_new = new not in stated and new not in item.vocabulary
    if shares_code or not (old in stated and is_new and _is_plain(old) and _is_plain(new)):
        return None
    other = _retitled(item, [new if word == old else word for word in item.title_words], True)
    return Worded(other.listing.model_copy(update={"brand": item.listing.brand and new}))


def _retitled(item: Worded, words: Sequence[str], is_other_product: bool = False) -> Worded:
    dropped = dict.fromkeys(("mpn", "description", "attributes") if is_other_product else ())
    return Worded(item.listing.model_copy(update=dropped | {"title": " ".join(words)}))


def _replaced(words: Words, index: int, *others: str) -> Words:
    return [*words[:index], *others, *words[index + 1 :]]


def _is_plain(word: str) -> bool:
    return kind_of(word) is WORD and not sense_of(word)


def _drop(words: Words, index: int, _: random.Random) -> Words:
    # The first words name the brand and the line; later ones tend to say what kind of thing it is.
    is_spare = index > 1 and len(words) > 4 and _is_plain(words[index])
    return _replaced(words, index) if is_spare else words


def _move(words: Words, index: int, generator: random.Random) -> Words:
    end = index + generator.randint(1, 2)
    rest = words[:index] + words[end:]
    place = generator.randint(0, len(rest))
    return rest[:place] + words[index:end] + rest[place:]


def _puff(words: Words, index: int, generator: random.Random) -> Words:
    puffery = " ".join(generator.sample(_PUFFERY.split(","), generator.randint(1, 2))).split()
    return words + puffery if index % 3 else puffery + words


def _cut_short(words: Words, _: int, generator: random.Random) -> Words:
    """As a till's receipt does."""
    return [
        word[: generator.randint(3, 5)]
        if at and _is_plain(word) and generator.random() < 0.4
        else word
        for at, word in enumerate(words)
    ]


def _mistype(words: Words, index: int, generator: random.Random) -> Words:
    word = words[index]
    if len(word) < 6 or not _is_plain(word):
        return words
    at = generator.randrange(3, len(word))
    forms = (word[:at], word[:at] + word[at + 1 :], word + generator.choice(("i", "li", "s", "si")))
    return _replaced(words, index, generator.choice(forms))


def _resplit(words: Words, index: int, _: random.Random) -> Words:
    if kind_of(words[index]) >= SHORT_CODE:
        return _replaced(words, index, *re.findall(r"\d+[a-z]?$|\d+|[^\d]+", words[index]))
    if index + 1 < len(words) and QUANTITY not in map(kind_of, words[index : index + 2]):
        return [*words[:index], words[index] + words[index + 1], *words[index + 2 :]]
    return words


def _translate(words: Words, _: int, generator: random.Random) -> Words:
    def synonym(word: str) -> str:
        sense = sense_of(word)
        return generator.choice(spellings_by_value(sense.aspect)[sense.value]) if sense else word

    return list(map(synonym, words))


def _total(words: Words, _: int, __: random.Random) -> Words:
    for index in range(len(words) - 1):
        count, each = read_quantity(words[index]), read_quantity(words[index + 1])
        if count and each and count[1] == COUNT and each[1] in ("g", "ml"):
            return [*words[:index], f"{count[0] * each[0]:g}{each[1]}", *words[index + 2 :]]
    return words


def _variations(word: str) -> list[Change]:
    kind = kind_of(word)
    if sense := sense_of(word):
        has_others = len(spellings_by_value(sense.aspect)) > 1
        return [_other_meaning] if has_others and sense.aspect != ACCESSORY else []
    if not any(map(str.isdigit, word)):
        return []
    if kind is QUANTITY:
        return [_other_amount]
    if kind in (NUMBER, SHORT_CODE):
        return [_other_digit, _other_digit, _edition]
    return [_other_digit] if kind is CODE else []


def _other_meaning(words: Words, index: int, generator: random.Random) -> Words:
    sense = sense_of(words[index])
    assert sense
    others = [
        each for value, each in spellings_by_value(sense.aspect).items() if value != sense.value
    ]
    return _replaced(words, index, generator.choice(generator.choice(others)))


def _other_amount(words: Words, index: int, generator: random.Random) -> Words:
    amount, unit = read_quantity(words[index]) or (1, COUNT)
    changed = amount * generator.choice((0.25, 0.5, 0.66, 0.8, 1.25, 1.5, 2, 2, 4))
    return _replaced(words, index, f"{max(1, round(changed))}{unit}")


def _other_digit(words: Words, index: int, generator: random.Random) -> Words:
    word = words[index]
    at = generator.choice([at for at, letter in enumerate(word) if letter.isdigit()])
    digit = generator.choice([each for each in "123456789" if each != word[at]])
    return _replaced(words, index, word[:at] + digit + word[at + 1 :])


def _edition(words: Words, index: int, generator: random.Random) -> Words:
    return _replaced(words, index, words[index], *generator.choice(_EDITIONS).split())


_SPELLINGS: dict[Change, float] = {
    _drop: 4,
    _move: 3,
    _puff: 2,
    _mistype: 2,
    _cut_short: 1,
    _resplit: 1,
    _translate: 0.5,
    _total: 2,
}
