"""Shows how a model does on a set that it never saw, and what 500 labels of that set add.

    python -m benchmarks.left_out --data DIR [--set polish]

A short run of the default recipe leaves the set out; it is kept under `.cache/`.
"""

import argparse
import csv
import gzip
import json
import random
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

from benchmarks.default_model import START, data_flags, train
from offermatch.app.evaluating_files import evaluate_pairs
from offermatch.files.options import ReadOptions
from offermatch.settings import Settings

LABELS = 500
BASE_STEPS = 1500


def write_sample(source, target):
    with gzip.open(source, "rt", encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    with target.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *random.Random(0).sample(rows, LABELS)])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--set", default="polish")
    parser.add_argument("--prepare", action="store_true", help="only train the base model")
    arguments = parser.parse_args()
    folder, base = arguments.data / "pairs" / arguments.set, Path(f".cache/without-{arguments.set}")
    if not (base / "manifest.json").exists():
        others = data_flags(arguments.data, [arguments.set])
        train(*others, *START, "--steps", BASE_STEPS, "-o", base)
    if arguments.prepare:
        return

    def f1(model):
        found = evaluate_pairs(folder / "test.csv.gz", Settings(model=model), ReadOptions(), 0.95)
        return asdict(found.overall.f1)

    with tempfile.TemporaryDirectory() as scratch:
        sample, tuned = Path(scratch, "sample.csv"), Path(scratch, "tuned")
        write_sample(folder / "train.csv.gz", sample)
        started = time.monotonic()
        train("--pairs", sample, "--from", base, "-o", tuned)
        seconds = round(time.monotonic() - started, 1)
        print(json.dumps({"unseen": f1(base), "fine_tuned": f1(tuned), "seconds": seconds}))


if __name__ == "__main__":
    main()
