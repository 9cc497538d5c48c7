"""Units of measure: their spellings, and the one unit that each is converted to."""

from typing import NamedTuple


class Unit(NamedTuple):
    base: str
    factor: float
    # Whether `1.200` means twelve hundred (millilitres) or one and a fifth (litres).
    groups_thousands: bool


COUNT = "pc"

_SPELLINGS = {
    Unit("g", 1, True): "g gr gm grs gram grams gramm gramos",
    Unit("mg", 1, True): "mg",
    Unit("g", 1000, False): "kg kgs kilo kilogram kilograms",
    Unit("g", 453.6, False): "lb lbs",
    Unit("oz", 1, False): "oz ounce ounces",
    Unit("ml", 1, True): "ml cc mililitre millilitre milliliter",
    Unit("ml", 10, False): "cl",
    Unit("ml", 1000, False): "l lt ltr litre litres liter liters litr litro litros",
    Unit("mm", 1, True): "mm",
    Unit("mm", 10, False): "cm",
    Unit("mm", 1000, False): "m mt metre metres meter meters",
    Unit("inch", 1, False): "inch inches inc zoll pouces pulgadas \" ''",
    Unit("ft", 1, False): "ft feet foot",
    Unit("mb", 1, True): "mb",
    Unit("gb", 1, True): "gb",
    Unit("gb", 1000, False): "tb",
    Unit("mhz", 1, True): "mhz",
    Unit("mhz", 1000, False): "ghz",
    Unit("hz", 1, True): "hz",
    Unit("mah", 1, True): "mah",
    Unit("w", 1, True): "w watt watts",
    Unit("w", 1000, False): "kw",
    Unit("v", 1, False): "v volt volts",
    Unit("mp", 1, False): "mp megapixel megapixels megapiksel",
    Unit("rpm", 1, True): "rpm devir",
    Unit("btu", 1, True): "btu",
    Unit("wash", 1, True): "yikama washes pran",
    Unit(COUNT, 1, True): (
        "adet ad li lu parca pc pcs piece pieces pack packs pk ct count szt sztuk sztuki"
        " stuck stk uds unidades rulo rolls"
    ),
}
UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()}

MEASURES = {
    "g": "weight",
    "oz": "weight",
    "mg": "strength",
    "ml": "volume",
    "mm": "length",
    "inch": "length",
    "ft": "length",
    "mb": "capacity",
    "gb": "capacity",
    "mah": "capacity",
    "btu": "capacity",
    "mhz": "frequency",
    "hz": "frequency",
    "w": "power",
    "v": "voltage",
    "mp": "resolution",
    "rpm": "speed",
    "wash": "washes",
    COUNT: "pack count",
}
