"""Compares the quantities and pack counts of two listings."""

import math
from collections.abc import Iterator, Set

from offermatch.text.difference import Difference, Standing
from offermatch.text.traits import Traits
from offermatch.text.units import COUNT, MEASURES

PACK_COUNT = MEASURES[COUNT]
_CONTENTS = ("g", "ml", "oz")
# One product has several true figures (base and boost clock), so the model weighs these.
_QUOTED_VARIOUSLY = ("mhz", "mp", "rpm")
# Shops round (`50.4 g`, `50 g`), and a terabyte is 1000 or 1024 gigabytes.
_TOLERANCE = {"g": 0.009, "ml": 0.009, "mm": 0.009, "inch": 0.012, "gb": 0.024}


def same_amount(one: float, other: float, unit: str) -> bool:
    rounding = 0.5 if unit in ("g", "ml") and min(one, other) >= 20 else 0
    return math.isclose(one, other, rel_tol=_TOLERANCE.get(unit, 1e-9), abs_tol=rounding)


def compare_amounts(offer: Traits, product: Traits) -> Iterator[Difference]:
    counts = offer.amounts.get(COUNT, set()), product.amounts.get(COUNT, set())
    packs = math.prod(counts[0]), math.prod(counts[1])
    for unit, ours in offer.amounts.items():
        theirs = product.amounts.get(unit)
        if not theirs or unit in _QUOTED_VARIOUSLY:
            continue
        standing = Standing.AGREES if _compatible(ours, theirs, unit) else Standing.CONFLICTS
        shown = _show(ours, unit), _show(theirs, unit)
        if unit == COUNT and packs[0] != packs[1]:
            # `3x56 wipes` is not `56 wipes`, but `2x50` may be the same as `100`.
            standing = Standing.CONFLICTS
        elif unit == COUNT and counts[0] - {1} != counts[1] - {1}:
            standing = Standing.UNCLEAR
        elif unit in _CONTENTS and packs[0] != packs[1] and not all(counts):
            totals = (
                {amount * packs[0] for amount in ours},
                {amount * packs[1] for amount in theirs},
            )
            if standing is Standing.AGREES or _compatible(*totals, unit):
                # One side may be a multipack, or may just not count what is in the box.
                shown = _show_pack(packs[0], shown[0]), _show_pack(packs[1], shown[1])
                yield Difference(PACK_COUNT, *shown, Standing.UNCLEAR)
                continue
        elif unit in _CONTENTS and standing is Standing.CONFLICTS and packs[0] > 1:
            # With equal counts, one side may give the weight of a piece and the other the total.
            if _compatible({amount * packs[0] for amount in ours}, theirs, unit) or _compatible(
                ours, {amount * packs[1] for amount in theirs}, unit
            ):
                standing = Standing.UNCLEAR
        what = PACK_COUNT if standing is Standing.UNCLEAR else MEASURES[unit]
        yield Difference(what, *shown, standing)


def _compatible(ours: Set[float], theirs: Set[float], unit: str) -> bool:
    """Tell whether one side states nothing that the other does not."""
    return ours == theirs or _within(ours, theirs, unit) or _within(theirs, ours, unit)


def _within(some: Set[float], others: Set[float], unit: str) -> bool:
    return all(any(same_amount(one, other, unit) for other in others) for one in some)


def _show(amounts: Set[float], unit: str) -> str:
    return ", ".join(f"{amount:.10g} {unit}" for amount in sorted(amounts))


def _show_pack(count: float, content: str) -> str:
    return content if count == 1 else f"{count:.10g} {COUNT}, {content}"
