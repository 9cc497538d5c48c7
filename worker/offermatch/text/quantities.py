"""Rewrites each quantity as one word in one unit, and reads such words back."""

import re
from functools import lru_cache

from offermatch.text.units import COUNT, MEASURES, UNITS, Unit

_NUMBER = r"\d{1,7}(?:[.,]\d{1,4}){0,2}"
_UNIT = "|".join(re.escape(spelling) for spelling in sorted(UNITS, key=len, reverse=True))
_COUNT_UNIT = "|".join(spelling for spelling, unit in UNITS.items() if unit.base == COUNT)
_QUANTITY = re.compile(
    rf"""(?=\d)(?<!\w)(?<!\d[.,])
    (?:(?P<lead>{_NUMBER})(?P<joint>\ ?[x*]\ ?|-))?
    (?P<number>{_NUMBER})(?:\ ?'\ ?|[ -]?)(?P<unit>{_UNIT})(?:'?l[iu]k)?
    (?:\.?\ ?[x*]\ ?(?P<times>\d{{1,3}})(?![.,]?\d|\ ?(?:[cm]?m|inch|")(?!\w))
        (?:\ ?'?\ ?(?:{_COUNT_UNIT}))?)?
    (?!\w)""",
    re.VERBOSE,
)
_GLUED_TO_WORD = re.compile(r"(?=\d)(?<=[a-z]{5})(?=\d[\d.,x]{0,9} ?(?:ml|gr|kg|lt)\b)")
_COUNT_PHRASE = re.compile(r"\b(?:(?:pack|set|box|case) of (\d{1,4})\b|(\d{1,3})er[ -]?pack\b)")
_COUNT_WORDS = {"tekli": 1, "ikili": 2, "uclu": 3, "dortlu": 4, "besli": 5, "twinpack": 2}
_COUNT_WORD = re.compile(rf"\b(?:{'|'.join(_COUNT_WORDS)})\b")
_CANONICAL = re.compile(rf"(\d+(?:\.\d+)?)({'|'.join(MEASURES)})")
_SIDES = ("mm", "inch", "ft")
_PACKED = ("g", "ml", "oz", "gb", "mb", "wash", COUNT)


def rewrite_quantities(folded: str) -> str:
    """Turn `6x0,2 Lt` into `6pc 200ml`."""
    folded = _GLUED_TO_WORD.sub(" ", folded)
    folded = _COUNT_PHRASE.sub(lambda found: f"{found[1] or found[2]}{COUNT}", folded)
    folded = _COUNT_WORD.sub(lambda found: f"{_COUNT_WORDS[found[0]]}{COUNT}", folded)
    return _QUANTITY.sub(_rewrite, folded)


@lru_cache(maxsize=1 << 14)
def read_quantity(word: str) -> tuple[float, str] | None:
    """Return the amount and unit of a normalised word such as `200ml`."""
    found = _CANONICAL.fullmatch(word)
    return (float(found[1]), found[2]) if found else None


def _rewrite(found: re.Match[str]) -> str:
    unit = UNITS[found["unit"]]
    if found["unit"] in ("l", "m") and _value(found["number"], unit) >= 1000:
        return found[0]  # `DCS-2210L` is a model
    words = [_word(found["number"], unit)]
    if lead := found["lead"]:
        # `6-10 kg` is a range and `50x70 cm` two sides; `6x200 ml` is a pack.
        if found["joint"] == "-" or unit.base in _SIDES:
            same_unit = _value(lead, unit) < _value(found["number"], unit) or unit.base in _SIDES
            words.insert(0, _word(lead, unit) if same_unit else lead)
        elif unit.base in _PACKED:
            words.insert(0, _word(lead, UNITS[COUNT]))
        else:
            words.insert(0, lead + found["joint"].rstrip())
    if times := found["times"]:
        words.insert(0, _word(times, UNITS[COUNT]))
    return f" {' '.join(words)} "


def _word(number: str, unit: Unit) -> str:
    amount = f"{_value(number, unit) * unit.factor:.4f}".rstrip("0").rstrip(".")
    return amount + unit.base


def _value(number: str, unit: Unit) -> float:
    *whole, last = number.replace(",", ".").split(".")
    is_grouped = len(last) == 3 and unit.groups_thousands and whole != ["0"]
    if not whole or is_grouped:
        return float("".join([*whole, last]))
    return float(f"{''.join(whole)}.{last}")
