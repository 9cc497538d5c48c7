"""Offers with their candidates, made of real titles of which none occurs twice."""

import csv
import gzip
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.harness.processes import BenchmarkError

Pair = tuple[str, str]


class Question(NamedTuple):
    offer: str
    candidates: tuple[str, ...]


def pairs_of(questions: list[Question]) -> list[Pair]:
    return [(offer, candidate) for offer, candidates in questions for candidate in candidates]


class Workload:
    """Three pools that share no title: for throughput, for latency and for warming up."""

    def __init__(self, data: Path, candidates: int) -> None:
        # Neighbours in the alphabet share a brand or a model, as retrieved candidates do.
        titles = sorted(_distinct_titles(data))
        groups = zip(*[iter(titles)] * (candidates + 1), strict=False)
        questions = [Question(offer, tuple(others)) for offer, *others in groups]
        Random(0).shuffle(questions)
        tenth = len(questions) // 10
        self._candidates = candidates
        self._warm_up = questions[:tenth]
        self._singles = [
            Question(offer, others[:1]) for offer, others in questions[tenth : 4 * tenth]
        ]
        self._timed = questions[4 * tenth :]

    def timed(self, pairs: float) -> list[Question]:
        return _spread(self._timed, max(1, round(pairs / self._candidates)))

    def warm_up(self, pairs: float) -> list[Question]:
        return _spread(self._warm_up, max(1, round(pairs / self._candidates)))

    def singles(self, pairs: float) -> list[Question]:
        return _spread(self._singles, max(2, round(pairs)))


def _spread(pool: list[Question], count: int) -> list[Question]:
    """Pick evenly by length, so that a slow model's few pairs are as long as a fast one's many."""
    count = min(count, len(pool))
    by_length = sorted(pool, key=lambda q: sum(len(q.offer) + len(c) for c in q.candidates))
    picked = [by_length[int((index + 0.5) * len(pool) / count)] for index in range(count)]
    Random(0).shuffle(picked)
    return picked


def _distinct_titles(data: Path) -> list[str]:
    titles: dict[str, str] = {}
    for file in sorted(data.glob("pairs/wdc-*/train.csv.gz")):
        with gzip.open(file, "rt", encoding="utf-8", newline="") as lines:
            for row in csv.DictReader(lines):
                for title in (row["offer_title"], row["product_title"]):
                    titles["".join(filter(str.isalnum, title.casefold()))] = " ".join(title.split())
    titles.pop("", None)
    if not titles:
        raise BenchmarkError(f"{data} holds no pairs/wdc-*/train.csv.gz")
    return list(titles.values())
