"""How a file is to be read, and where the reader reports."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from offermatch.errors import InputError
from offermatch.files.columns import ColumnMap

DecimalMark = Literal["dot", "comma"]
DateOrder = Literal["dmy", "mdy"]


@dataclass(frozen=True)
class Problem:
    """A row that was skipped, or that was read without one of its values."""

    path: Path
    row: int
    cause: str
    cells: Mapping[str, Any]
    row_skipped: bool

    def __str__(self) -> str:
        return f"{self.path}, row {self.row}: {self.cause}"


def _refuse(problem: Problem) -> None:
    raise InputError(str(problem))


@dataclass(frozen=True)
class ReadOptions:
    """By default the first problem raises InputError, so that nothing is dropped in silence."""

    map: ColumnMap = field(default_factory=ColumnMap)
    encoding: str = "utf-8"
    decimal: DecimalMark | None = None
    dates: DateOrder | None = None
    sheets: tuple[str, ...] = ()
    on_problem: Callable[[Problem], None] = _refuse
    # Called with the file, the rows read, the share of the file if known, and whether it ended.
    on_progress: Callable[[Path, int, float | None, bool], None] | None = None
