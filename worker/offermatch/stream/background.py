"""Threads whose failure stops the worker instead of going unnoticed."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue


class Errands:
    """Runs calls that may never return. Its thread, unlike a pool's, cannot block the exit."""

    def __init__(self) -> None:
        self._waiting: SimpleQueue[tuple[Callable[[], object], Future[object]] | None]
        self._waiting = SimpleQueue()
        threading.Thread(target=self._run, name="offermatch-errands", daemon=True).start()

    def submit(self, call: Callable[[], object]) -> Future[object]:
        outcome: Future[object] = Future()
        self._waiting.put((call, outcome))
        return outcome

    def close(self) -> None:
        self._waiting.put(None)

    def _run(self) -> None:
        while self._run_next():
            pass

    def _run_next(self) -> bool:
        """A frame of its own, so that nothing of a call is kept while waiting for the next."""
        if (errand := self._waiting.get()) is None:
            return False
        call, outcome = errand
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)
        return True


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
