"""Dates as people write them. One without a zone is UTC."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any

from offermatch.files.options import DateOrder

_YEAR_FIRST = re.compile(r"\d{4}\D")
_DOTTED = re.compile(r"\d\d?\.\d\d?\.\d{4}")  # no country puts the month first with dots
_TWO_FIRST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d{4}")
_NUMBER = re.compile(r"\d+(\.\d+)?")
_SECONDS_IN_2001 = 1e9
_MAX_LENGTH = 64


def parse_moment(value: Any, order: DateOrder | None) -> Any:
    """Raises ValueError for text that is no whole date, or that is two without `order`."""
    if isinstance(value, date):
        return value
    text = str(value)
    with suppress(ValueError):
        if len(text) == 8 or not _NUMBER.fullmatch(text):
            return datetime.fromisoformat(text)
    if _NUMBER.fullmatch(text) and float(text) >= _SECONDS_IN_2001:
        return float(text)  # pydantic tells seconds from milliseconds
    if _NUMBER.fullmatch(text) or len(text) > _MAX_LENGTH:
        raise ValueError("is not a date; write it as 2026-01-31T14:30:00Z")
    if _YEAR_FIRST.match(text):
        order = "mdy"
    elif _DOTTED.match(text):
        order = order or "dmy"
    moment = _parse(text, day_first=order != "mdy")
    if order is None and moment != _parse(text, day_first=False):
        raise ValueError("could have the day or the month first; pass --dates dmy or --dates mdy")
    return moment


def order_of(values: Iterable[str]) -> DateOrder | None:
    """The order that a column's clear dates use, if they agree."""
    pairs = [(int(found[1]), int(found[2])) for found in map(_TWO_FIRST.match, values) if found]
    day_first, month_first = (any(pair[place] > 12 for pair in pairs) for place in (0, 1))
    return None if day_first == month_first else "dmy" if day_first else "mdy"


def _parse(text: str, day_first: bool) -> datetime:
    from dateutil import parser

    # The parser fills what is missing from its default, so two defaults expose a partial date.
    with suppress(ValueError, OverflowError):
        first, second = (
            parser.parse(text, default=default, dayfirst=day_first, tzinfos=_zone)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
        if first == second:
            return first
    raise ValueError("is not a date; write it as 2026-01-31T14:30:00Z")


def _zone(name: str | None, offset: int | None) -> Any:
    if name and offset is None:
        raise ValueError(name)  # abbreviations are ambiguous: IST is three zones
    return UTC if offset == 0 else offset
