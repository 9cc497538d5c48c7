"""Parquet, a few thousand rows at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from offermatch.errors import InputError
from offermatch.files.formats.table import Row, Table

_BATCH_ROWS = 4_096
_BUFFER_BYTES = 1 << 20  # without one, a whole row group is read at once


@contextmanager
def open_parquet(path: Path) -> Iterator[Table]:
    with path.open("rb") as raw:
        with _blaming(path):
            file = pq.ParquetFile(raw, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        total = file.metadata.num_rows
        yield Table(file.schema_arrow.names, _rows(path, file), lambda number: number / total)


def _rows(path: Path, file: pq.ParquetFile) -> Iterator[Row]:
    number = 0
    with _blaming(path):
        for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
            for cells in batch.to_pylist(maps_as_pydicts="lossy"):
                number += 1
                if any(value is not None for value in cells.values()):
                    yield Row(number, cells)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from None
