"""Reads the files that training and calibration learn from."""

from collections.abc import Sequence
from pathlib import Path

from offermatch.errors import InputError
from offermatch.files.options import ReadOptions
from offermatch.files.records import read_labelled_offers, read_pairs, read_products
from offermatch.records import Product
from offermatch.training.labels import Labels, OfferLabels, PairLabel


def read_catalogues(paths: Sequence[Path], options: ReadOptions) -> list[list[Product]]:
    return [list(read_products(path, options)) for path in paths]


def read_labels(
    pairs: Sequence[Path],
    offers: Sequence[Path],
    catalogues: Sequence[Sequence[Product]],
    options: ReadOptions,
) -> Labels:
    """The first file of offers belongs to the first catalogue, and so on."""
    if offers and len(offers) != len(catalogues):
        raise InputError("give one --catalogue for each file of labelled offers, in the same order")
    pair_sets = [
        [
            PairLabel(a, b, bool(label))
            for a, b, label, _ in read_pairs(path, options, labelled=True)
        ]
        for path in pairs
    ]
    offer_sets = [
        OfferLabels(products, list(read_labelled_offers(offers[at], options)) if offers else [])
        for at, products in enumerate(catalogues)
    ]
    return Labels(pair_sets, offer_sets)
