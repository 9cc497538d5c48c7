"""JSON Lines: one object a line."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

from pydantic_core import from_json

from offermatch.errors import InputError
from offermatch.files.formats.lines import open_lines
from offermatch.files.formats.table import SAMPLE_ROWS, Row, Table


@contextmanager
def open_json_lines(path: Path, encoding: str) -> Iterator[Table]:
    """The columns are the keys of the first rows; a later row may have others."""
    with open_lines(path, encoding) as (lines, share):
        rows = (_row(number, line) for number, line in enumerate(lines, 1) if line.strip())
        head = list(islice(rows, SAMPLE_ROWS))
        if not head:
            raise InputError(f"{path} is empty")
        columns = list(dict.fromkeys(key for row in head if not row.fault for key in row.cells))
        if not columns:
            raise InputError(
                f"{path}, row {head[0].number}: expected JSON Lines, one whole object a line "
                "(`jq -c '.[]'` makes that of a JSON array)"
            )
        yield Table(columns, chain(head, rows), share)


def _row(number: int, line: str) -> Row:
    try:
        value = from_json(line)
    except ValueError as error:
        return Row(number, {"line": line.strip()}, f"is not JSON: {error}")
    if not isinstance(value, dict):
        return Row(number, {"line": line.strip()}, "is not a JSON object")
    return Row(number, value)
