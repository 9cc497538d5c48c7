"""Threads whose failure stops the worker instead of going unnoticed."""

import threading
from collections.abc import Callable
from concurrent.futures import Future


def in_thread(call: Callable[[], object]) -> Future[object]:
    """Start a call that may never return. Its thread, unlike a pool's, cannot block the exit."""
    outcome: Future[object] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


class Background:
    def __init__(self) -> None:
        self._threads: list[threading.Thread] = []
        self._error: BaseException | None = None

    def start(self, name: str, work: Callable[[], None]) -> None:
        def run() -> None:
            try:
                work()
            except BaseException as error:
                self._error = self._error or error

        thread = threading.Thread(target=run, name=f"offermatch-{name}", daemon=True)
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
        thread.start()

    def check(self) -> None:
        """Raise the first error that ended a thread."""
        if self._error:
            raise self._error

    def join(self) -> None:
        for thread in self._threads:
            thread.join()
