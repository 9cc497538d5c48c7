"""Turns a row's cells into values by field."""

import reprlib
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from offermatch.files import cells, dates, prices
from offermatch.files.columns import Layout
from offermatch.files.formats.table import Row
from offermatch.files.options import ReadOptions

Parser = Callable[[Any], Any]

# By the end of the field's name, so that `gtin` serves `offer_gtin` too. Other fields are text.
_PARSERS: dict[str, Parser] = {
    "_id": cells.parse_id,
    "_ids": cells.parse_ids,
    "gtin": cells.parse_barcode,
    "gtins": cells.parse_barcodes,
    "currency": prices.parse_currency,
    "attributes": cells.parse_attributes,
    "candidates": cells.parse_json,
    "reviewed_products": cells.parse_json,
    "label": cells.parse_truth,
    "not_in_catalogue": cells.parse_truth,
}
# Here "None" and "-" are text; elsewhere they stand for an empty cell.
_LITERAL_FIELDS = ("offer_id", "title", "offer_title", "product_title")
_short = reprlib.Repr()
_short.maxstring = 60


class _Step(NamedTuple):
    field: str
    column: str
    parse: Parser
    literal: bool = False


class RowParser:
    """`sample`, the file's first rows, settles decimal marks and date orders where it can."""

    def __init__(self, layout: Layout, options: ReadOptions, sample: Sequence[Row]) -> None:
        self._layout = layout
        self._options = options
        self._sample = sample
        # Rows of JSON Lines may each have their own keys.
        self._steps = lru_cache(maxsize=1_024)(self._plan)
        self._parser = lru_cache(maxsize=1_024)(self._choose_parser)

    def parse(self, row: Row) -> tuple[dict[str, Any], list[str]]:
        """The values, and why any were left out. Raises ValueError if the row is unusable."""
        values, left_out = {}, []
        for field, column, parse, literal in self._steps(tuple(row.cells)):
            try:
                cell = cells.clean(row.cells[column], literal)
                if cell is not None and (value := parse(cell)) is not None:
                    values[field] = value
            except ValueError as error:
                cause = f"{column} {_short.repr(row.cells[column])} {error}"
                if not isinstance(error, cells.UnusableValue):
                    raise ValueError(cause) from None
                left_out.append(cause)
        return values, left_out

    def _plan(self, columns: tuple[str, ...]) -> list[_Step]:
        located = self._options.map.locate(self._layout, columns)
        # These come first, so that a currency column overrules them.
        steps = [
            _Step(field.replace("price", "currency"), column, prices.currency_in_price)
            for field, column in located.items()
            if field.endswith("price") and "." not in field
        ]
        for field, column in located.items():
            steps.append(
                _Step(field, column, self._parser(field, column), field in _LITERAL_FIELDS)
            )
        return steps

    def _choose_parser(self, field: str, column: str) -> Parser:
        texts = (row.cells.get(column) for row in self._sample)
        sample = (text.strip() for text in texts if isinstance(text, str))
        if "." in field:  # one attribute
            return cells.parse_text
        if field.endswith("price"):
            decimal = self._options.decimal or prices.decimal_mark_of(sample)
            return partial(prices.parse_price, decimal=decimal)
        if field.endswith("_at"):
            return partial(dates.parse_moment, order=self._options.dates or dates.order_of(sample))
        return next((p for end, p in _PARSERS.items() if field.endswith(end)), cells.parse_text)
