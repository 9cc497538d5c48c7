"""CSV and TSV. The separator is the one under which some early row is the expected header."""

import csv
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

from offermatch.errors import InputError
from offermatch.files.formats.lines import MAX_ROW_LENGTH, open_lines
from offermatch.files.formats.table import (
    HEADER_SEARCH_ROWS,
    IsHeader,
    Row,
    Table,
    filled,
    name_columns,
    rows_under,
)

_SEPARATORS = ",;\t|"
_MAX_ROW_LINES = 10_000


@contextmanager
def open_delimited(path: Path, encoding: str, is_header: IsHeader) -> Iterator[Table]:
    """Where no row is the header, the likeliest one names the columns, for the error message."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_LENGTH))
    with open_lines(path, encoding) as (lines, share):
        head = list(islice(lines, HEADER_SEARCH_ROWS))
        if not filled(head):
            raise InputError(f"{path} is empty")
        separator, header, header_end = _find_header(head, is_header)
        body = _records(path, chain(head[header_end:], lines), separator, header_end + 1)
        yield Table(name_columns(header), rows_under(header, body), share)


def _find_header(head: list[str], is_header: IsHeader) -> tuple[str, list[str], int]:
    """The separator, the header's cells and its last line's number."""
    tried = []
    for start in range(len(head)):
        for separator in _SEPARATORS:
            reader = csv.reader(head[start:], delimiter=separator, skipinitialspace=True)
            try:
                cells = next(reader)
            except csv.Error:
                continue
            tried.append((separator, cells, start + reader.line_num))
            if is_header(name_columns(cells)):
                return tried[-1]
    # A header has several cells and no numbers; a title above it has one cell.
    return max(tried, key=lambda found: _looks_like_header(found[1]), default=(",", [], 0))


def _looks_like_header(cells: list[str]) -> int:
    return filled(cell for cell in cells if not any(map(str.isdigit, cell)))


def _records(
    path: Path, lines: Iterator[str], separator: str, number: int
) -> Iterator[tuple[int, list[str]] | Row]:
    """Numbered rows. A quote that never closes costs its own line, not the rest of the file."""
    again: deque[str] = deque()
    taken: list[str] = []
    reread = 0

    def feed() -> Iterator[str]:
        while line := (again.popleft() if again else next(lines, "")):
            taken.append(line)
            if len(taken) > _MAX_ROW_LINES:
                raise csv.Error
            yield line

    while True:
        try:
            for cells in csv.reader(
                feed(), delimiter=separator, skipinitialspace=True, strict=True
            ):
                yield number, cells
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            line, *swallowed = taken
            again.extendleft(reversed(swallowed))
            taken.clear()
            reread += len(swallowed)
            if reread > 10 * (_MAX_ROW_LINES + number):  # else the time could grow as a square
                raise InputError(f"{path}, row {number}: too many quotes never close") from None
            if swallowed or line.count('"') % 2:
                yield Row(number, {"line": line.rstrip("\r\n")}, "a quote opens and never closes")
            else:  # a value that only begins with a quoted word: "Best" shoes
                yield number, next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            number += 1
