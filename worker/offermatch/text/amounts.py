"""Compares the quantities and pack counts of two listings."""

import math
from collections.abc import Iterator, Mapping, Set
from functools import lru_cache

from offermatch.text.difference import AGREES, CONFLICTS, UNCLEAR, Difference, Standing
from offermatch.text.quantities import read_quantity
from offermatch.text.units import COUNT, MEASURES

# Normalised words such as `200ml`, and their amounts by unit.
Quantities = tuple[str, ...]
Amounts = Mapping[str, Set[float]]

PACK_COUNT = MEASURES[COUNT]
_UNSTATED: frozenset[float] = frozenset()
_CONTENTS = ("g", "ml", "oz")
# One product has several true figures (base and boost clock), so the model weighs these.
_QUOTED_VARIOUSLY = ("mhz", "mp", "rpm")
# Shops round (`50.4 g`, `50 g`), and a terabyte is 1000 or 1024 gigabytes.
_TOLERANCE = {"g": 0.009, "ml": 0.009, "mm": 0.009, "inch": 0.012, "gb": 0.024}


def same_amount(one: float, other: float, unit: str) -> bool:
    rounding = 0.5 if unit in ("g", "ml") and min(one, other) >= 20 else 0
    return math.isclose(one, other, rel_tol=_TOLERANCE.get(unit, 1e-9), abs_tol=rounding)


# Few quantities are common, so listings share these answers.
@lru_cache(maxsize=1 << 13)
def amounts_in(quantities: Quantities) -> Amounts:
    amounts: dict[str, set[float]] = {}
    for amount, unit in filter(None, map(read_quantity, quantities)):
        amounts.setdefault(unit, set()).add(amount)
    return amounts


@lru_cache(maxsize=1 << 14)
def compare_amounts(offer: Quantities, product: Quantities) -> tuple[Difference, ...]:
    return tuple(_differences(amounts_in(offer), amounts_in(product)))


def _differences(offer: Amounts, product: Amounts) -> Iterator[Difference]:
    counts = offer.get(COUNT, _UNSTATED), product.get(COUNT, _UNSTATED)
    for unit, ours in offer.items():
        theirs = product.get(unit)
        if not theirs or unit in _QUOTED_VARIOUSLY:
            continue
        if unit == COUNT:
            standing = _compare_counts(ours, theirs)
        elif unit in _CONTENTS:
            standing = _compare_contents(ours, theirs, unit, *counts)
        else:
            standing = AGREES if _compatible(ours, theirs, unit) else CONFLICTS
        shown = _show(ours, unit), _show(theirs, unit)
        if standing is UNCLEAR and unit != COUNT:
            shown = _show_pack(counts[0], shown[0]), _show_pack(counts[1], shown[1])
        what = PACK_COUNT if standing is UNCLEAR else MEASURES[unit]
        yield Difference(what, *shown, standing)


def _compare_counts(ours: Set[float], theirs: Set[float]) -> Standing:
    """`3x56 wipes` is not `56 wipes`, but `2x50` may be the same as `100`."""
    if math.prod(ours) != math.prod(theirs):
        return CONFLICTS
    return AGREES if ours - {1} == theirs - {1} else UNCLEAR


def _compare_contents(
    ours: Set[float], theirs: Set[float], unit: str, our_count: Set[float], their_count: Set[float]
) -> Standing:
    """Beside a pack count, an amount may be that of one piece or of them all."""
    our_pack, their_pack = math.prod(our_count), math.prod(their_count)
    if _compatible(ours, theirs, unit):
        only_one_counts = our_pack != their_pack and not (our_count and their_count)
        return UNCLEAR if only_one_counts else AGREES
    if our_pack > 1 and _compatible({each * our_pack for each in ours}, theirs, unit):
        return UNCLEAR
    if their_pack > 1 and _compatible(ours, {each * their_pack for each in theirs}, unit):
        return UNCLEAR
    return CONFLICTS


def _compatible(ours: Set[float], theirs: Set[float], unit: str) -> bool:
    """Tell whether one side states nothing that the other does not."""
    return ours == theirs or _within(ours, theirs, unit) or _within(theirs, ours, unit)


def _within(some: Set[float], others: Set[float], unit: str) -> bool:
    return all(any(same_amount(one, other, unit) for other in others) for one in some)


def _show(amounts: Set[float], unit: str) -> str:
    return ", ".join(f"{amount:.10g} {unit}" for amount in sorted(amounts))


def _show_pack(counts: Set[float], content: str) -> str:
    return f"{_show(counts, COUNT)}, {content}" if counts else content
