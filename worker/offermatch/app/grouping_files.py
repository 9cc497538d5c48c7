"""Groups the rows of one file that are the same product, and writes the groups."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from offermatch.app.matching_files import batches, judge
from offermatch.errors import InputError
from offermatch.files.options import ReadOptions
from offermatch.files.output import row_writer
from offermatch.files.records import read_listings, read_products
from offermatch.matching.duplicates import group_duplicates
from offermatch.matching.matcher import Matcher
from offermatch.records import Offer, Outcome, Product
from offermatch.settings import Settings


class Grouped(NamedTuple):
    are_offers: bool
    group_sizes: list[int]


def group_file(
    path: Path,
    catalogue: Path | None,
    output: Path | None,
    settings: Settings,
    reading: ReadOptions,
) -> Grouped:
    """Write a row for each offer, or for each product that has a duplicate, a group at a time."""
    with reading.map.shared():
        listings = read_listings(path, reading)
        products = read_products(catalogue, reading) if catalogue else ()
    rows: list[Offer | Product] = list(listings)
    are_offers = any(isinstance(row, Offer) for row in rows)

    def show(share: float) -> None:
        if reading.on_progress:
            reading.on_progress(path, round(share * len(rows)), share, share == 1)

    with Matcher(products, settings) as matcher:
        if catalogue and rows:
            if not are_offers:
                raise InputError(f"--catalogue goes with a file of offers; {path} has no offer_id")
            rows = list(_unmatched(matcher, rows, catalogue))
        groups = group_duplicates(matcher, rows, show)
    id_column = "offer_id" if are_offers else "product_id"
    columns = ("group_id", "group_size", id_column, "title")
    with row_writer(output, columns) as write:
        for group in (each for each in groups if are_offers or len(each) > 1):
            ids = [getattr(row, id_column) for row in group]
            for own_id, row in zip(ids, group, strict=True):
                write(dict(zip(columns, (ids[0], len(group), own_id, row.title), strict=True)))
    return Grouped(are_offers, list(map(len, groups)))


def _unmatched(matcher: Matcher, rows: list[Offer | Product], catalogue: Path) -> Iterable[Offer]:
    for batch in batches(row for row in rows if isinstance(row, Offer)):
        judged = zip(batch, judge(matcher, batch, catalogue), strict=True)
        yield from (offer for offer, judgement in judged if judgement.outcome is Outcome.NO_MATCH)
