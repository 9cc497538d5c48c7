"""Start, await and stop the processes under test, and count the CPU that they take."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".cache"
CORES = len(os.sched_getaffinity(0))
OFFERMATCH = (sys.executable, "-m", "offermatch")
PATIENCE_S = 120


class BenchmarkError(Exception):
    """A contestant failed or answered wrongly, so its figure would mean nothing."""


class Child(NamedTuple):
    process: subprocess.Popen[bytes]
    log: Path

    def require_alive(self) -> None:
        if self.process.poll() is not None:
            ending = self.log.read_text(errors="replace")[-3000:]
            raise BenchmarkError(f"{self.log.stem} ended with {self.process.returncode}:\n{ending}")

    def wait_until(self, condition: Callable[[], object]) -> None:
        """Block until `condition` holds. A refused connection counts as not yet."""
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline:
            self.require_alive()
            with suppress(OSError):
                if condition():
                    return
            time.sleep(0.1)
        raise BenchmarkError(f"gave up waiting for {self.log.stem}; see {self.log}")

    def memory_mb(self) -> float:
        return sum(member.memory_info().rss for member in _family(self.process.pid)) / 1e6


def environment(**extra: object) -> dict[str, str]:
    """Ours, without the variables that would change a contestant's defaults."""
    dropped = ("OFFERMATCH_", "OTEL_", "OMP_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    return kept | {name: str(value) for name, value in extra.items()}


@contextmanager
def background(command: Sequence[object], log: Path, env: Mapping[str, str]) -> Iterator[Child]:
    """Run `command` for the length of the block. None of its descendants outlives it."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that `finally` runs then too.
    with log.open("wb") as output:
        process = subprocess.Popen(
            [str(part) for part in command],
            cwd=ROOT,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            process_group=0,
        )
    try:
        yield Child(process, log)
    finally:
        if process.poll() is None:
            family = _family(process.pid)
            process.send_signal(signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            for member in family:  # Some servers put their workers in sessions of their own.
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            process.wait()


def run(command: Sequence[object], env: Mapping[str, str] | None = None) -> str:
    """Run to the end and return stdout. A failure raises with the end of stderr."""
    words = [str(part) for part in command]
    done = subprocess.run(words, cwd=ROOT, env=env or environment(), capture_output=True, text=True)
    if done.returncode:
        raise BenchmarkError(f"{' '.join(words)} failed:\n{done.stderr[-3000:]}")
    return done.stdout


def _family(pid: int) -> list[psutil.Process]:
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


class Turn(NamedTuple):
    """One timed piece of work. `cores` is the average number that each party kept busy."""

    count: int
    seconds: float
    cores: dict[str, float]

    @property
    def rate(self) -> float:
        return self.count / self.seconds


class Stopwatch:
    """Wall time, and the CPU of the named process trees, of this process and of all else."""

    def __init__(self, **pids: int | None) -> None:
        self._families = {name: _family(pid) for name, pid in pids.items() if pid}
        self._before = self._cpu_seconds()
        self._started = time.perf_counter()

    def stop(self, count: int) -> Turn:
        seconds = time.perf_counter() - self._started
        cores = {
            name: max(0.0, used - self._before[name]) / seconds
            for name, used in self._cpu_seconds().items()
        }
        return Turn(count, seconds, cores)

    def _cpu_seconds(self) -> dict[str, float]:
        used = {
            name: sum(sum(member.cpu_times()[:2]) for member in family)
            for name, family in self._families.items()
        }
        used["generator"] = time.process_time()
        by_core = psutil.cpu_times(percpu=True)
        busy = sum(
            times.user + times.nice + times.system + times.irq + times.softirq + times.steal
            for times in (by_core[core] for core in os.sched_getaffinity(0))
        )
        return used | {"other": busy - sum(used.values())}
