"""The wheel, built through the source archive and run outside the checkout.

Its environment holds only the dependencies that it declares. They are linked from the test
environment, which takes no download and still shows up an undeclared import.
"""

import csv
import os
import re
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import Distribution, distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "examples" / "data"


def dependencies(of, extras=("",), seen=None):
    seen = set() if seen is None else seen
    for needed in map(Requirement, of.requires or ()):
        applies = not needed.marker or any(needed.marker.evaluate({"extra": e}) for e in extras)
        if applies and (key := (needed.name, *needed.extras)) not in seen:
            seen.add(key)
            found = distribution(needed.name)
            assert needed.specifier.contains(found.version, prereleases=True), needed
            yield found
            yield from dependencies(found, ("", *needed.extras), seen)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Runs a program of the new environment, and returns its stdout."""
    folder = tmp_path_factory.mktemp("wheel")
    python = [sys.executable, "-m"]
    subprocess.run([*python, "build", "--no-isolation", "--outdir", folder, ROOT], check=True)
    (wheel,) = folder.glob("*.whl")
    venv.create(folder / "env", symlinks=True)
    programs = folder / "env" / "bin"
    install = ["install", "--no-deps", "--no-index", "--no-compile", wheel]
    subprocess.run([*python, "pip", "--python", programs / "python", *install], check=True)

    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder / "env"}))
    for found in dependencies(Distribution.at(next(site.glob("offermatch-*.dist-info")))):
        for name in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
            if not (site / name).exists():
                (site / name).symlink_to(found.locate_file(name))

    def run(program, *arguments, **variables):
        environment = {"PATH": os.defpath, "HOME": str(folder / "home"), **variables}
        command = [programs / program, *arguments]
        return subprocess.check_output(command, cwd=folder, env=environment, text=True)

    run.folder = folder
    return run


def test_it_stands_alone_without_torch(installed):
    where = "from importlib.util import find_spec as f; print(f('offermatch').origin, f('torch'))"
    package, torch = installed("python", "-c", where).split()
    assert Path(package).is_relative_to(installed.folder)
    assert torch == "None"
    assert (Path(package).parent / "py.typed").exists()


def test_demo_and_match_agree_and_tie_no_near_miss(installed):
    # The demo must ignore a cluster that the environment names.
    shown = installed(
        "offermatch",
        "demo",
        OFFERMATCH_BROKERS="127.0.0.1:1",
        OFFERMATCH_REGISTRY_URL="http://127.0.0.1:1",
    )
    assert not (installed.folder / "home").exists()
    files = [SAMPLE / "offers.csv", "--catalogue", SAMPLE / "products.csv", "-o", "out.csv"]
    installed("offermatch", "match", *files, "--report", "report.html")
    assert "Komili" in (installed.folder / "report.html").read_text("utf-8")

    offers, decisions = (
        list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
        for path in (SAMPLE / "offers.csv", installed.folder / "out.csv")
    )
    for offer, decision in zip(offers, decisions, strict=True):
        assert decision["product_id"] in ("", offer["expected_product_id"]), offer["title"]
        assert re.search(rf"^ {re.escape(offer['title'])} +{decision['outcome']} ", shown, re.M)
    outcomes = [decision["outcome"] for decision in decisions]
    assert outcomes.count("MATCH") >= 5
    assert set(outcomes) == {"MATCH", "REVIEW", "NO_MATCH"}
    assert re.search(r"new titles +[1-9][\d,]* offers/s +[1-9][\d,]* pairs scored", shown)
    assert re.search(r"repeats of them .* 0 pairs scored +[1-9][\d,]* cache hits", shown)
