"""Compares the attributes that say which variant an item is."""

from collections.abc import Collection, Iterator, Mapping

from offermatch.text.difference import AGREES, CONFLICTS, Difference
from offermatch.text.item import Item
from offermatch.text.lexicon import MEANINGS
from offermatch.text.normalise import normalise
from offermatch.text.traits import Traits
from offermatch.text.variants import compare

_NAMES = {
    **dict.fromkeys(["color", "renk", "farbe", "couleur", "kolor"], "colour"),
    **dict.fromkeys(["beden", "boyut", "numara", "ebat", "grosse", "taille", "rozmiar"], "size"),
    **dict.fromkeys(["durum", "durumu", "kondisyon", "zustand"], "condition"),
}
_VALUES = {"s": "small", "m": "medium", "l": "large", "yeni": "new", "sifir": "new"}
_FILLERS = frozenset(["size", "beden", "numara", "no", "boy", "eu", "renk", "brand"])

Identity = Mapping[str, frozenset[str]]


def attribute_name(name: str) -> str:
    name = normalise(name)
    return _NAMES.get(name, name)


def identity_of(item: Item, names: Collection[str]) -> Identity:
    """Return the item's values for the named attributes, in one language and spelling."""
    if not item.listing.attributes:
        return {}
    named = ((_NAMES.get(name, name), value) for name, value in item.attributes.items())
    return {
        name: frozenset(canonical(word) for word in value.split() if word not in _FILLERS)
        for name, value in named
        if name in names
    }


def canonical(word: str) -> str:
    return MEANINGS[word][0].name if word in MEANINGS else _VALUES.get(word, word)


def compare_identities(
    offer: Item, ours: Identity, product: Item, theirs: Identity
) -> Iterator[Difference]:
    """Compare attribute with attribute or, where one side lacks it, with that side's title."""
    for name in sorted(ours.keys() | theirs.keys()):
        if name in ours and name in theirs:
            standing = AGREES if ours[name] == theirs[name] else CONFLICTS
            yield Difference(name, _show(ours[name]), _show(theirs[name]), standing)
            continue
        if name in ours:
            found = compare(Traits(sorted(ours[name])), _with_sizes_spelt(product))
        else:
            found = compare(_with_sizes_spelt(offer), Traits(sorted(theirs[name])))
        yield from (each for each in found if each.offer_value and each.product_value)


def _with_sizes_spelt(item: Item) -> Traits:
    return Traits([_VALUES.get(word, word) for word in item.traits.words])


def _show(words: frozenset[str]) -> str:
    return " ".join(sorted(words))
