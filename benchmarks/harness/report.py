"""Progress goes to stderr, and the figures to the last line of stdout as JSON."""

import json
import os
import platform
import re
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median

from benchmarks.harness.processes import CORES, Turn

_STARTED = time.monotonic()


def say(text: str) -> None:
    print(f"[{time.monotonic() - _STARTED:4.0f} s] {text}", file=sys.stderr, flush=True)


def summary(turns: Sequence[Turn]) -> dict[str, object]:
    """Return the median rate, every turn's rate, and the median cores that each party took."""
    return {
        "per_s": median(turn.rate for turn in turns),
        "turns": [turn.rate for turn in turns],
        "cores": {name: median(turn.cores[name] for turn in turns) for name in turns[0].cores},
    }


def machine() -> dict[str, object]:
    facts = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", facts)
    return {
        "cpu": name[1] if name else platform.machine(),
        "cores": CORES,
        "simd": sorted({"avx2", "avx512f", "avx512_vnni", "avx_vnni"} & set(facts.split())),
        "load_average": os.getloadavg()[0],
        "python": platform.python_version(),
    }


def rounded(figures: object) -> object:
    """Keep four significant digits of every float."""
    return json.loads(json.dumps(figures), parse_float=lambda text: float(f"{float(text):.4g}"))


def finish(figures: Mapping[str, object]) -> None:
    print(json.dumps(rounded({**figures, "machine": machine()})), flush=True)
