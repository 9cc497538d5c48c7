"""Progress through a file, on stderr: a bar in a terminal, a line now and then in a log."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Self

from offermatch.cli.terminal import printable, tell

if TYPE_CHECKING:
    from rich.progress import Progress

_SECONDS_BETWEEN_LINES = 15


class FileProgress:
    """Serves as `ReadOptions.on_progress`. Files that are read one after another share it."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
        self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def __call__(self, path: Path, rows: int, share: float | None, finished: bool) -> None:
        if finished:
            self._stop()
        elif sys.stderr.isatty():
            bar = self._bar = self._bar or _start_bar()
            bar.update(
                bar.task_ids[0],
                description=f"{printable(path.name)}: {rows:,} rows",
                completed=share or 0,
                total=None if share is None else 1,
            )
        elif time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            tell(f"{path}: {rows:,} rows" + ("" if share is None else f" ({share:.0%})"))

    def _stop(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None


def _start_bar() -> "Progress":
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        refresh_per_second=4,
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("", total=None)
    bar.start()
    return bar
