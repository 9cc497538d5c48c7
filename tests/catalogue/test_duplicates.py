import csv
import json
import random
import subprocess
import sys

import pytest

from offermatch.matching.duplicates import group_duplicates
from offermatch.matching.matcher import Matcher
from offermatch.records import Product

TITLES = {
    "milk": "Pınar Tam Yağlı Süt 1 Lt",
    "milk-again": "PINAR TAM YAGLI SUT 1000 ML",
    "milk-reordered": "Pınar Süt Tam Yağlı 1 L",
    "small-milk": "Pınar Tam Yağlı Süt 200 Ml",
    "drill": "Bosch GSB 18V-55 Cordless Combi Drill",
}


@pytest.fixture(scope="module")
def matcher():
    with Matcher() as matcher:
        yield matcher


@pytest.fixture(scope="module")
def credulous():
    """Matches every pair that has no conflict, so that only the grouping keeps variants apart."""
    with Matcher(match_threshold=0) as matcher:
        yield matcher


def grouped(matcher, fields_by_id):
    products = [Product(product_id=key, **fields) for key, fields in fields_by_id.items()]
    return [{each.product_id for each in group} for group in group_duplicates(matcher, products)]


def duplicates(*arguments):
    command = [sys.executable, "-m", "offermatch", "duplicates", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True)


def write(path, id_column, titles):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([(id_column, "title"), *titles.items()])
    return path


def test_spellings_are_grouped_and_variants_are_not_in_any_order(matcher):
    rows = [(key, {"title": title}) for key, title in TITLES.items()]
    for seed in range(3):
        random.Random(seed).shuffle(rows)
        expected = [{"milk", "milk-again", "milk-reordered"}, {"drill"}, {"small-milk"}]
        assert grouped(matcher, dict(rows)) == expected
    assert grouped(matcher, {}) == []


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (
            {"title": "Sony WH-1000XM5 Headphones Black"},
            {"title": "Sony WH-1000XM5 Headphones Silver"},
        ),
        ({"attributes": {"size": "S"}}, {"attributes": {"size": "XL"}}),
        ({"gtins": ["8690504012344"]}, {"gtins": ["4006381333931"]}),
    ],
)
def test_a_row_that_matches_two_variants_does_not_join_them(credulous, one, other):
    vague = {"title": "Sony WH-1000XM5 Headphones"}
    rows = {"one": vague | one, "vague": vague, "other": vague | other}
    for end in ("one", "other"):
        assert len(grouped(credulous, {key: rows[key] for key in (end, "vague")})) == 1
    assert not any({"one", "other"} <= group for group in grouped(credulous, rows))


def test_a_row_that_does_not_say_which_variant_it_is_joins_none(credulous):
    rows = {
        f"tea {size}": {"title": f"Çaykur Rize Turist Çayı {size}"} for size in ("", "1 kg", "2 kg")
    }
    assert len(grouped(credulous, rows)) == 3


def test_a_long_chain_does_not_join_variants(credulous):
    name = "Apple iPhone 13 Smartphone"
    ends = ["128GB Black", "128GB", "128GB 5G", "5G", "256GB 5G", "256GB", "256GB Blue"]
    groups = grouped(credulous, {end: {"title": f"{name} {end}"} for end in ends})
    assert len(groups) < len(ends)
    assert not any("128GB" in str(group) and "256GB" in str(group) for group in groups)


def test_a_vague_title_does_not_join_different_models(matcher):
    titles = [
        "frost free fridge freezer",
        "frost free fridge freezer white",
        "nordvik kx4410 frost free fridge freezer",
        "zielnik bm27z frost free fridge freezer white",
    ]
    groups = grouped(matcher, {title: {"title": title} for title in titles})
    assert not any({titles[2], titles[3]} <= group for group in groups)


def test_the_command_lists_a_catalogues_duplicate_entries(tmp_path):
    done = duplicates(write(tmp_path / "products.csv", "product_id", TITLES))
    rows = list(map(json.loads, done.stdout.splitlines()))
    assert {row["product_id"] for row in rows} == {"milk", "milk-again", "milk-reordered"}
    assert {(row["group_id"], row["group_size"]) for row in rows} == {(rows[0]["product_id"], 3)}
    assert "5 products: 3 duplicates in 1 group" in done.stderr


def test_the_command_proposes_products_for_the_offers_that_match_none(tmp_path):
    offers = write(tmp_path / "offers.csv", "offer_id", TITLES)
    products = write(tmp_path / "products.csv", "product_id", {"p": TITLES["drill"]})
    duplicates(offers, "--catalogue", products, "-o", tmp_path / "new.csv")
    with (tmp_path / "new.csv").open(encoding="utf-8") as file:
        sizes = {row["offer_id"]: row["group_size"] for row in csv.DictReader(file)}
    assert sizes == {"milk": "3", "milk-again": "3", "milk-reordered": "3", "small-milk": "1"}
