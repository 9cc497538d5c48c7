"""Words that name a variant, in folded spelling. The first word of a line names its meaning."""

import itertools
from enum import StrEnum
from typing import NamedTuple


class Aspect(StrEnum):
    COLOUR = "colour"
    FLAVOUR = "flavour"
    SIZE = "size"
    CONDITION = "condition"
    AUDIENCE = "audience"
    EDITION = "edition"
    ACCESSORY = "accessory"


class Meaning(NamedTuple):
    aspect: Aspect
    name: str


_COLOURS = """
black siyah schwarz noir negro nero zwart czarny czarna blk
white beyaz weiss blanc blanco bianco bialy biala wht
red kirmizi rot rouge rojo rosso rood czerwony czerwona
blue mavi blau bleu azul blauw niebieski niebieska
navy lacivert
green yesil grun vert verde groen zielony zielona
yellow sari gelb jaune amarillo giallo zolty
orange turuncu
purple mor violet lila lilac
pink pembe rozowy
brown kahverengi braun marron
grey gray gri grau gris grigio grijs szary graphite anthracite antrasit
silver gumus silber argent plata argento zilver srebrny
gold altin
beige bej
burgundy bordo
turquoise turkuaz
cyan camgobegi
magenta macenta
"""
_FLAVOURS = """
plain sade
strawberry cilek erdbeere fraise fresa truskawka
banana muz banane banan
apple elma apfel jablko
orange portakal pomarancza
lemon limon zitrone citron cytryna
lime limonka
peach seftali pfirsich brzoskwinia
cherry visne kiraz kirsche wisnia
apricot kayisi
grape uzum
pomegranate nar
pineapple ananas
mango
melon kavun
watermelon karpuz
raspberry ahududu frambuaz himbeere malina
blackberry bogurtlen
blueberry yabanmersini mersini
mulberry karadut
pear armut
fig incir
mandarin mandalina tangerine
coconut hindistan kokos
vanilla vanilya vanille wanilia
chocolate cikolata kakao cocoa schokolade choco
caramel karamel
honey bal
mint nane peppermint spearmint mieta
cinnamon tarcin
hazelnut findik haselnuss
pistachio antep antepfistik antepfistigi
almond badem mandel
walnut ceviz
sesame susam
cheese peynir
onion sogan
garlic sarimsak
tomato domates
ketchup ketcap
barbecue barbeku bbq
vinegar sirke
chicken tavuk pilic
beef dana sigir
lamb kuzu
turkey hindi
salmon somon
lavender lavanta lawenda
rose gul
jasmine yasemin
chamomile papatya camomile
"""
_SIZES = """
small kucuk
medium orta
large buyuk
xl
xxl 2xl
xxxl 3xl
"""
_CONDITIONS = """
refurbished yenilenmis renewed reconditioned
used kullanilmis preowned
"""
_AUDIENCES = """
men mens erkek herren homme
women womens kadin bayan ladies damen femme
"""
_EDITIONS = "pro\nmax\nplus\nultra\nmini\nlite\nfe\nse\nti\nxt\nzero\nair\nslim\noled\nii\niii\niv"
_ACCESSORIES = """
case cases kilif kilifi cover sleeve hulle schutzhulle etui funda coque
lid kapak kapagi
protector koruyucusu koruyucu schutzfolie panzerglas
strap kordon kordonu kayis
charger adapter adaptor adaptoru aleti
cable kablo kablosu
holder stand mount bracket tutucu standi aparati
bag canta cantasi torbasi bags
filter filters filtre filtresi
refill refills yedek yedegi replacement spare
battery batarya bataryasi
remote kumanda kumandasi
"""
# These are accessories wherever they stand; the others only beside one of `FOR_WORDS`.
ALWAYS_ACCESSORIES = frozenset(["case", "protector"])
FOR_WORDS = frozenset(["for", "fits", "compatible", "icin", "uyumlu", "fur", "pour", "para", "dla"])
INCLUDED_BEFORE = frozenset(["with", "w", "and", "incl", "including", "includes", "mit", "jewel"])
INCLUDED_AFTER = frozenset(["hediyeli", "hediye", "dahil", "included", "ile"])
LETTER_SIZES = frozenset(["xs", "s", "m", "l", "xl", "xxl", "xxxl"])


def _read_meanings() -> dict[str, list[Meaning]]:
    meanings: dict[str, list[Meaning]] = {}
    for aspect, lines in _LINES.items():
        # `Çilekli` is "with strawberry".
        endings = ("", "li", "lu") if aspect is Aspect.FLAVOUR else ("",)
        for words in map(str.split, lines.strip().splitlines()):
            for word, ending in itertools.product(words, endings):
                meanings.setdefault(word + ending, []).append(Meaning(aspect, words[0]))
    return meanings


_LINES = {
    Aspect.COLOUR: _COLOURS,
    Aspect.FLAVOUR: _FLAVOURS,
    Aspect.SIZE: _SIZES,
    Aspect.CONDITION: _CONDITIONS,
    Aspect.AUDIENCE: _AUDIENCES,
    Aspect.EDITION: _EDITIONS,
    Aspect.ACCESSORY: _ACCESSORIES,
}
MEANINGS = _read_meanings()
