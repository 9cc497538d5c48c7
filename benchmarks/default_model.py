"""Rebuilds the default model with `offermatch model train`. Run it again to resume."""

import argparse
import subprocess
import sys
from pathlib import Path

from offermatch.models.bundle import DEFAULT_BUNDLE

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
START = ("--from", ENCODER, "--layers", 3, "--width", 128)
CATALOGUES = ("tr-grocery", "pricerunner")


def data_flags(data, left_out=()):
    flags = ["--unlabelled", data / "unlabelled/tr-offers.csv.gz"]
    for folder in sorted((data / "pairs").iterdir()):
        if folder.name not in left_out:
            flags += ["--pairs", folder / "train.csv.gz"]
            if (folder / "valid.csv.gz").exists():
                flags += ["--valid-pairs", folder / "valid.csv.gz"]
    for folder in (data / "catalogues" / name for name in CATALOGUES if name not in left_out):
        flags += ["--catalogue", folder / "products.csv.gz"]
        flags += ["--offers", folder / "offers-train.csv.gz"]
        flags += ["--valid-offers", folder / "offers-valid.csv.gz"]
    return flags


def train(*flags):
    credits = Path(__file__).with_name("default_model_credits.md")
    command = [sys.executable, "-m", "offermatch", "model", "train", "--credits", credits, *flags]
    subprocess.run(list(map(str, command)), check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, default=DEFAULT_BUNDLE)
    parser.add_argument("--steps", type=int, default=11_000)
    arguments = parser.parse_args()
    named = ("--name", "default", "-o", arguments.out)
    train(*data_flags(arguments.data), *START, "--steps", arguments.steps, *named)


if __name__ == "__main__":
    main()
