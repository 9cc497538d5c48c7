"""Runs the service as a process, or as several: signals, and a bound on stopping."""

import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection, wait
from typing import NoReturn

from offermatch.app.service import Service
from offermatch.errors import OffermatchError
from offermatch.settings import Settings
from offermatch.telemetry.logs import configure_logs

log = logging.getLogger(__name__)

_SIGNALS = (signal.SIGTERM, signal.SIGINT)
# With Python's 5 ms, a thread that comes back from inference or a commit idles behind the others.
_SWITCH_INTERVAL_S = 0.001
# A collection stops all threads. So young ones are kept short, and full ones, which walk every
# cached judgement, rare.
_GC_THRESHOLDS = (400, 1, 5_000)


def run_workers(settings: Settings) -> None:
    """The first SIGTERM or SIGINT drains and commits; the second leaves at once."""
    configure_logs(settings)
    if settings.processes > 1:
        _supervise(settings)
    else:
        service = Service(settings)
        _on_signals(_bounded(service.stop, settings), _leave)
        _run(service)


def _run(service: Service) -> None:
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    gc.set_threshold(*_GC_THRESHOLDS)
    # Signal handlers run on the main thread, and not while it waits inside librdkafka.
    with ThreadPoolExecutor(1, "offermatch-loop") as loop:
        running = loop.submit(service.run)
        # The kernel may give a signal to any thread, which does not wake this one.
        while not running.done():
            wait([], 0.1)
        running.result()


def _supervise(settings: Settings) -> None:
    spawn = multiprocessing.get_context("spawn")
    # The children stop when this pipe closes, as it also does if this process is killed.
    lifeline, held_end = spawn.Pipe(duplex=False)
    children = [
        spawn.Process(target=_run_child, args=(_settings_of(settings, index), lifeline))
        for index in range(settings.processes)
    ]

    def kill_all(why: str) -> None:
        for child in multiprocessing.active_children():
            child.kill()
        _leave(why)

    _on_signals(held_end.close, kill_all)
    for child in children:
        child.start()
    wait([child.sentinel for child in children])
    held_end.close()
    for child in children:
        child.join()
    if failed := sum(child.exitcode != 0 for child in children):
        raise OffermatchError(f"{failed} of {len(children)} workers failed: see the log above")


def _settings_of(settings: Settings, index: int) -> Settings:
    port, instance = settings.http_port, settings.group_instance_id
    own = {
        "http_port": port + index if port else port,
        "group_instance_id": f"{instance}-{index}" if instance else None,
    }
    return settings.model_copy(update=own)


def _run_child(settings: Settings, lifeline: Connection) -> None:
    configure_logs(settings)
    service = Service(settings)
    stop = _bounded(service.stop, settings)

    def stop_with_parent() -> None:
        wait([lifeline])
        stop()

    # A terminal signals the whole process group, so only the parent counts signals.
    _on_signals(stop, lambda _: None)
    threading.Thread(target=stop_with_parent, daemon=True).start()
    try:
        _run(service)
    except OffermatchError as error:
        log.error("%s", error)
        sys.exit(1)


def _on_signals(first: Callable[[], None], later: Callable[[str], None]) -> None:
    def handle(*_: object) -> None:
        for number in _SIGNALS:
            signal.signal(number, lambda *_: later("a second signal came"))
        first()

    for number in _SIGNALS:
        signal.signal(number, handle)


def _bounded(stop: Callable[[], None], settings: Settings) -> Callable[[], None]:
    def stop_in_time() -> None:
        log.info("Stopping.")
        limit = threading.Timer(settings.shutdown_timeout_s, _leave, ["stopping took too long"])
        limit.daemon = True
        limit.start()
        stop()

    return stop_in_time


def _leave(why: str) -> NoReturn:
    log.error("Leaving at once: %s. Records that were not committed will be read again.", why)
    os._exit(1)
