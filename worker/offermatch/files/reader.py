"""The one reader: a file's rows become field values, then records, and bad rows are reported."""

import reprlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from offermatch.errors import InputError
from offermatch.files import cells
from offermatch.files.columns import Layout
from offermatch.files.dates import parse_moment
from offermatch.files.formats import open_table
from offermatch.files.formats.table import SAMPLE_ROWS, Row
from offermatch.files.options import Problem, ReadOptions
from offermatch.files.prices import currency_in_price, decimal_mark_of, parse_price

T = TypeVar("T")
Parser = Callable[[Any], Any]

_ROWS_BETWEEN_PROGRESS = 256
# By the end of the field's name, so that `gtin` serves `offer_gtin` too. Other fields are text.
_PARSERS: dict[str, Parser] = {
    "_id": cells.parse_id,
    "_ids": cells.parse_ids,
    "gtin": cells.parse_barcode,
    "gtins": cells.parse_barcodes,
    "attributes": cells.parse_attributes,
    "candidates": cells.parse_json,
    "reviewed_products": cells.parse_json,
    "label": cells.parse_truth,
    "not_in_catalogue": cells.parse_truth,
}
_short = reprlib.Repr()
_short.maxstring = 60


@dataclass(frozen=True)
class Kind(Generic[T]):
    """One kind of file. `build` makes a row's records, and raises ValueError for a bad row."""

    layout: Layout
    build: Callable[[dict[str, Any], Row], Sequence[T]]


class Reading(Iterator[T]):
    """A file's records. The header is checked at once; the rows are read on demand.

    The file is read as the first of `kinds` that its header fits. A fault of the whole file raises
    InputError, and a bad row goes to `options.on_problem`.
    """

    columns: Sequence[str]

    def __init__(self, path: Path | str, options: ReadOptions | None, *kinds: Kind[T]) -> None:
        self._path = Path(path)
        self._options = options or ReadOptions()
        steps = self._read(kinds)
        next(steps)
        self._records = chain.from_iterable(steps)

    def __next__(self) -> T:
        return next(self._records)

    def _read(self, kinds: Sequence[Kind[T]]) -> Iterator[Sequence[T]]:
        path, options = self._path, self._options

        def fitting(columns: Sequence[str]) -> list[Kind[T]]:
            return [kind for kind in kinds if options.map.fits(kind.layout, columns)]

        with open_table(path, options, lambda columns: bool(fitting(columns))) as table:
            self.columns = table.columns
            kind = (fitting(table.columns) or kinds[-1:])[0]
            options.map.check(path, kind.layout, table.columns)
            yield ()

            head = list(islice(table.rows, SAMPLE_ROWS))
            parser = _RowParser(kind.layout, options, head)
            count = good = 0
            for count, row in enumerate(chain(head, table.rows), 1):
                records = self._records_of(row, kind, parser)
                if records is not None:
                    good += 1
                    yield records
                if options.on_progress and count > len(head) and not count % _ROWS_BETWEEN_PROGRESS:
                    options.on_progress(path, count, table.share(row.number), False)
        if options.on_progress:
            options.on_progress(path, count, 1, True)
        if count and not good:
            raise InputError(f"{path}: none of its {count:,} rows can be used")

    def _records_of(self, row: Row, kind: Kind[T], parser: "_RowParser") -> Sequence[T] | None:
        records, causes = None, [row.fault] if row.fault else []
        if not causes:
            try:
                values, causes = parser.parse(row)
                records = kind.build(values, row)
            except ValidationError as error:
                causes = [_describe(error)]
            except ValueError as error:
                causes = [str(error)]
        for cause in causes:
            problem = Problem(self._path, row.number, cause, row.cells, records is None)
            self._options.on_problem(problem)
        return records


class _RowParser:
    def __init__(self, layout: Layout, options: ReadOptions, sample: Sequence[Row]) -> None:
        self._layout = layout
        self._options = options
        self._sample = sample
        # JSON Lines rows may each have their own keys.
        self._plan = lru_cache(maxsize=1_024)(self._make_plan)
        self._price_parser = lru_cache(maxsize=16)(self._make_price_parser)

    def parse(self, row: Row) -> tuple[dict[str, Any], list[str]]:
        """The row's values by field, and why any were left out. Raises ValueError."""
        values, left_out = {}, []
        for field, column, parse, required in self._plan(tuple(row.cells)):
            cell = cells.clean(row.cells[column], required)
            if cell is None:
                continue
            try:
                value = parse(cell)
            except ValueError as error:
                cause = f"{field} {_short.repr(cell)} {error}"
                if not isinstance(error, cells.UnusableValue):
                    raise ValueError(cause) from None
                left_out.append(cause)
                continue
            if value is not None:
                values[field] = value
        return values, left_out

    def _make_plan(self, columns: tuple[str, ...]) -> list[tuple[str, str, Parser, bool]]:
        plan = []
        for field, column in self._options.map.locate(self._layout, columns).items():
            parse: Parser
            if "." in field:
                parse = cells.parse_text
            elif field.endswith("price"):
                parse = self._price_parser(column)
                # First in the plan, so that a currency column overrules it.
                plan.insert(
                    0, (field.replace("price", "currency"), column, currency_in_price, False)
                )
            elif field.endswith("_at"):
                parse = partial(parse_moment, order=self._options.dates)
            else:
                parse = next(
                    (p for end, p in _PARSERS.items() if field.endswith(end)), cells.parse_text
                )
            plan.append(
                (field, column, parse, field in ("offer_id", "title") or field.endswith("_title"))
            )
        return plan

    def _make_price_parser(self, column: str) -> Parser:
        prices = (row.cells.get(column) for row in self._sample)
        return partial(parse_price, decimal=self._options.decimal or decimal_mark_of(prices))


def _describe(error: ValidationError) -> str:
    fault = error.errors(include_input=False)[0]
    field = ".".join(map(str, fault["loc"]))[:80]
    if fault["type"] == "missing":
        return f"the {error.title.lower()}'s {field} is empty"
    message = fault["msg"].removeprefix("Value error, ")
    return f"the {error.title.lower()}'s {field}: {message}" if field else message
