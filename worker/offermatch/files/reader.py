"""The one reader: a file's rows become records, and bad rows are reported."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from offermatch.errors import InputError
from offermatch.files.columns import Layout
from offermatch.files.formats import open_table
from offermatch.files.formats.table import SAMPLE_ROWS, Row
from offermatch.files.options import Problem, ReadOptions
from offermatch.files.row_parser import RowParser

T = TypeVar("T")

_ROWS_BETWEEN_PROGRESS = 256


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
    good_rows = 0  # so far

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
            parser = RowParser(kind.layout, options, head)
            count = 0
            for count, row in enumerate(chain(head, table.rows), 1):
                records = self._records_of(row, kind, parser)
                if records is not None:
                    self.good_rows += 1
                    yield records
                if options.on_progress and count > len(head) and not count % _ROWS_BETWEEN_PROGRESS:
                    options.on_progress(path, count, table.share(row.number), False)
        if options.on_progress:
            options.on_progress(path, count, 1, True)
        if count and not self.good_rows:
            raise InputError(f"{path}: none of its {count:,} rows can be used")

    def _records_of(self, row: Row, kind: Kind[T], parser: RowParser) -> Sequence[T] | None:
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


def _describe(error: ValidationError) -> str:
    fault = error.errors(include_input=False)[0]
    field = ".".join(map(str, fault["loc"]))[:80]
    if fault["type"] == "missing":
        return f"the {error.title.lower()}'s {field} is empty"
    message = fault["msg"].removeprefix("Value error, ")
    return f"the {error.title.lower()}'s {field}: {message}" if field else message
