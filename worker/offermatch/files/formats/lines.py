"""A text file, gzipped or not, as lines."""

import gzip
import io
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from offermatch.errors import InputError

MAX_ROW_LENGTH = 8_000_000


@contextmanager
def open_lines(
    path: Path, encoding: str
) -> Iterator[tuple[Iterator[str], Callable[[int], float | None]]]:
    """The lines with their endings, and a function that gives the share of the file read."""
    with path.open("rb") as raw:
        size = os.fstat(raw.fileno()).st_size if raw.seekable() else 0
        source = gzip.GzipFile(fileobj=raw) if path.suffix.lower() == ".gz" else raw
        with io.TextIOWrapper(source, encoding=encoding, newline="") as text:
            yield _lines(path, text), lambda _: raw.tell() / size if size else None


def _lines(path: Path, text: io.TextIOWrapper) -> Iterator[str]:
    for number in count(1):
        try:
            line = text.readline(MAX_ROW_LENGTH + 1)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):  # the decoder works some lines ahead
                number += error.object[: error.start].count(b"\n")
            raise InputError(
                f"{path}, row {number}: the text is not {text.encoding}; name its encoding, such "
                "as --encoding windows-1254 (Turkish Windows), windows-1252 or utf-16"
            ) from None
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{path}, row {number}: the gzip data is damaged: {error}") from None
        if not line:
            return
        if len(line) > MAX_ROW_LENGTH:
            raise InputError(f"{path}, row {number}: longer than {MAX_ROW_LENGTH:,} characters")
        yield line.removeprefix("\ufeff")  # on any line: files get joined with `cat`
