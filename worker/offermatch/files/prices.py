"""Prices as people write them: `1.299,90`, `1,299.90`, `1299.90 TL`, `₺1 299`."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from offermatch.files.options import DecimalMark

_SYMBOLS = {"TL": "TRY", "₺": "TRY", "€": "EUR", "£": "GBP", "$": "USD", "US$": "USD", "ZŁ": "PLN"}
_CURRENCY = r"[A-Z]{3}|TL|US\$|[Tt]l|zł|[₺€£$¥₹₽]"
_PRICE = re.compile(
    rf"(?P<sign>[-+]?)(?P<before>{_CURRENCY})?\s*(?P<number>-?[\d.,]?\d[\d.,'’\s]*?)(?:,-)?"
    rf"\s*(?P<after>{_CURRENCY})?"
)
_PLAIN = re.compile(r"\d+(\.\d\d?)?")
_SCIENTIFIC = re.compile(r"\d+(\.\d+)?[eE][-+]?\d+")
# Grouped thousands, and then a fraction, under each decimal mark.
_FORMS = {
    "dot": re.compile(r"-?(\d*|[1-9]\d{0,2}([,'’\s]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?"),
    "comma": re.compile(r"-?(\d*|[1-9]\d{0,2}([.'’\s]\d{3})+)(,\d*)?"),
}
_PUNCTUATION = {"dot": re.compile(r"[^-\d.]"), "comma": re.compile(r"[^-\d,]")}
_MAX_LENGTH = 64


def _parts(text: str) -> re.Match[str] | None:
    return (
        _PRICE.fullmatch(unicodedata.normalize("NFKC", text)) if len(text) < _MAX_LENGTH else None
    )


def _readings(text: str) -> dict[str, float]:
    """The amount under each decimal mark that makes sense of the text."""
    parts = _parts(text)
    if not parts:
        return {}
    number, sign = parts["number"], -1 if parts["sign"] == "-" else 1
    return {
        mark: sign * float(_PUNCTUATION[mark].sub("", number).replace(",", "."))
        for mark, form in _FORMS.items()
        if form.fullmatch(number)
    }


def parse_price(value: Any, decimal: DecimalMark | None) -> Any:
    """Raises ValueError for text that is no amount, or that is two without `decimal`."""
    if not isinstance(value, str):
        return value
    if _PLAIN.fullmatch(value):
        return float(value)
    readings = _readings(value)
    amounts = set(readings.values())
    if len(amounts) == 1:
        return amounts.pop()
    if not amounts:
        if _SCIENTIFIC.fullmatch(value):
            return float(value)
        raise ValueError("is not an amount")
    if decimal is None:
        raise ValueError(
            f"is {readings['dot']:g} with --decimal dot and {readings['comma']:g} with "
            "--decimal comma; say which"
        )
    return readings[decimal]


def parse_currency(value: Any) -> str | None:
    """The ISO code for a sign or a spelling that has one."""
    written = unicodedata.normalize("NFKC", str(value)).upper().rstrip(".")
    return _SYMBOLS.get(written, written) or None


def currency_in_price(value: Any) -> str | None:
    parts = _parts(value) if isinstance(value, str) and not _PLAIN.fullmatch(value) else None
    return parse_currency(parts["before"] or parts["after"] or "") if parts else None


def decimal_mark_of(values: Iterable[str]) -> DecimalMark | None:
    """The mark that a column's clear prices use, if they agree."""
    marks = {mark for each in map(_readings, values) if len(each) == 1 for mark in each}
    return None if len(marks) != 1 else "dot" if "dot" in marks else "comma"
