"""Turns a cell into a field's value. Each parser raises ValueError with what is wrong."""

import re
from typing import Any

from pydantic_core import from_json

from offermatch.text.gtin import valid_gtin

# How databases, spreadsheets and pandas write "nothing". Exact, since NAN is a brand.
_NOTHING = frozenset({"", "-", "NULL", "null", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "\\N"})
_FORMULA_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!"}
_TRUE = {"1", "1.0", "1,0", "true", "t", "yes", "y", "evet", "doğru"}
_FALSE = {"0", "0.0", "0,0", "false", "f", "no", "n", "hayir", "yanliş"}
_SCIENTIFIC = re.compile(r"\d([.,]\d+)?[eE]\+\d\d?")
# 8.69E+12 without its plus, or after one more trip through a spreadsheet.
_ROUNDED_BARCODE = re.compile(r"\d[.,]\d+[eE]\d\d?|[1-9]\d{4,6}0{7}")
_KEPT_AS_TEXT = re.compile(r"=\"([^\"]*)\"|'(\d+)")  # ="007" and '007 keep the zeros in a sheet
_DEFUSED = re.compile(r"(^|[;\t\r\n])'(?=[-=+@])")  # see output.defuse
_LIST_SEPARATOR = re.compile(r"\s*[,;|\n]\s*")
_ATTRIBUTE_SEPARATOR = re.compile(r"[;|\n]")
_FIRST_ROUNDED = 1e15  # a spreadsheet keeps 15 digits


class UnusableValue(ValueError):
    """The value is lost, but its row can be read without it."""


def clean(value: Any, literal: bool) -> Any:
    """The cell without its padding and spreadsheet armour, or None if it says nothing."""
    if not isinstance(value, str):
        return None if value != value else value  # NaN is how pandas leaves a gap
    text = value.rstrip("\0").strip()
    if "'" in text or text.startswith("="):
        kept = _KEPT_AS_TEXT.fullmatch(text)
        text = (kept[1] or kept[2] or "") if kept else _DEFUSED.sub(r"\1", text)
    if not text or (not literal and text in _NOTHING):
        return None
    if text in _FORMULA_ERRORS:
        raise ValueError("is a spreadsheet formula that failed")
    return text


def parse_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list | dict | bytes):
        raise ValueError("is not text")
    return str(value)


def parse_id(value: Any) -> str:
    text = parse_text(value)
    if _SCIENTIFIC.fullmatch(text) or (isinstance(value, float) and value >= _FIRST_ROUNDED):
        raise ValueError("lost its digits in a spreadsheet; export the column as text")
    return text


def parse_ids(value: Any) -> list[str]:
    return [parse_id(each) for each in _listed(value)]


def parse_barcode(value: Any) -> str:
    text = parse_text(value).removesuffix(".0")
    if _SCIENTIFIC.fullmatch(text) or _ROUNDED_BARCODE.fullmatch(text):
        raise UnusableValue(
            "lost its digits in a spreadsheet and is not used; export the column as text"
        )
    # A spreadsheet drops a UPC's leading zeros; the check digit shows whether it was one.
    if 8 < len(text) < 12 and text.isdigit() and valid_gtin(text.zfill(12)):
        return text.zfill(12)
    return text


def parse_barcodes(value: Any) -> list[str]:
    if isinstance(value, str):
        if _SCIENTIFIC.fullmatch(value):  # 8,69E+12 is not a list of two
            return [parse_barcode(value)]
        value = re.sub(r"(?<=\d{8}) +(?=\d{8})", ",", value) if value[0] != "[" else value
    return [parse_barcode(each) for each in _listed(value)]


def parse_attributes(value: Any) -> dict[str, str]:
    """A JSON object, or `colour=red; size=M`."""
    if isinstance(value, str) and not value.startswith("{"):
        pairs = [
            re.split("[=:]", p, maxsplit=1) for p in _ATTRIBUTE_SEPARATOR.split(value) if p.strip()
        ]
        if any(len(pair) != 2 for pair in pairs):
            raise ValueError('is neither a JSON object nor "name=value; name=value"')
        return {name.strip(): text.strip() for name, text in pairs}
    table = parse_json(value)
    if not isinstance(table, dict):
        raise ValueError("is not a JSON object")
    return {
        str(name): ", ".join(map(parse_text, each)) if isinstance(each, list) else parse_text(each)
        for name, each in table.items()
        if each is not None
    }


def parse_truth(value: Any) -> bool:
    word = str(value).lower().replace("ı", "i")
    if word not in _TRUE and word not in _FALSE:
        raise ValueError("is not 1, 0, true or false")
    return word in _TRUE


def parse_json(value: Any) -> Any:
    """Formats with no nesting hold a list or an object as JSON text."""
    try:
        return from_json(value) if isinstance(value, str) else value
    except ValueError as error:
        raise ValueError(f"is not JSON: {error}") from None


def _listed(value: Any) -> list[Any]:
    if isinstance(value, str):
        value = parse_json(value) if value.startswith("[") else _LIST_SEPARATOR.split(value)
    members = value if isinstance(value, list) else [value]
    return [each for each in members if each not in (None, "")]
