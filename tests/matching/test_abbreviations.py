"""Abbreviated words count as found, for the rules and the ranker."""

import numpy as np
import pytest
from tests.support.judging import judge
from tests.support.models import tiny_encoder

from offermatch.models.encoding.pairs import encode_items
from offermatch.records import Listing
from offermatch.text.alignment import LAST_FOUND, align
from offermatch.text.item import Item
from offermatch.text.listings import parse
from offermatch.text.reader import name_in
from offermatch.text.variants import compare


def unfound(*titles):
    reader = tiny_encoder().reader
    readings = [reader.read(Listing(title=title)) for title in titles]
    [relations] = align(compare(parse(readings, reader), np.array([0]), np.array([1]))).relations
    return [
        word.decode()
        for reading, side in zip(readings, relations, strict=True)
        for word, relation in zip(name_in(reading).split(), side, strict=False)
        if relation > LAST_FOUND
    ]


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("Ova inf. 5 flk", "Ova İnfüzyonluk 5 Flakon"),
        ("Lale FDT 220", "Lale Fondöten 220"),
        ("TZ Runner 530", "Trail Zoom Runner 530"),
        ("Ova Резинка жев.", "Ova жевательная резинка"),
        ("Ova Keksi in", "Ova Keksi Integralni"),
    ],
)
def test_an_abbreviation_and_its_words_find_each_other(short, long):
    assert unfound(short, long) == unfound(long, short) == []


@pytest.mark.parametrize(
    ("one", "other", "words"),
    [
        ("Ova Vitamin C", "Ova Vitamin Complex", ["c", "complex"]),
        ("in Ova Keksi", "Ova Keksi Integralni", ["in", "integralni"]),
        ("Nordvik Kol", "Nordvik Konsolu", ["kol", "konsolu"]),
        ("Trail Tee XS", "Trail Tee Xtra Soft", ["xs", "xtra", "soft"]),
        ("Ova Kon Konsantre", "Ova Konsantre", ["kon"]),
    ],
)
def test_a_chance_likeness_is_no_abbreviation(one, other, words):
    assert unfound(one, other) == words


def test_an_abbreviation_in_the_same_place_is_no_substitution(credulous):
    product = "Lale Matte Fondöten Beige"
    assert judge(credulous, "Lale Matte FDT Beige", product).reason == "confident"
    assert judge(credulous, "Lale Matte BRZ Beige", product).reason == "word_substituted"


def test_stored_networks_are_shown_what_they_were_trained_on():
    def tags(title):
        pair = Item(Listing(title=title)), Item(Listing(title="Ova Flakon"))
        return encode_items(tiny_encoder(), [pair]).tokens[-1].tolist()

    assert tags("Ova Flk") == tags("Ova Zzq") != tags("Ova Flakon")
