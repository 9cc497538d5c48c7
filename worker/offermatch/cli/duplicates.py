from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from offermatch.cli.options import Catalogue, Output, with_reading, with_settings
from offermatch.cli.terminal import tell

if TYPE_CHECKING:
    from offermatch.files.options import ReadOptions
    from offermatch.settings import Settings


@with_settings("model", "device")
@with_reading
def command(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Needs title, and product_id or offer_id.")
    ],
    settings: "Settings",
    reading: "ReadOptions",
    catalogue: Catalogue = None,
    output: Output = None,
) -> None:
    """Group the rows of one file that are the same product.

    Of a catalogue it writes the duplicate entries. Of offers it writes every row, and each group
    is a proposed new product; with --catalogue, only offers that are NO_MATCH there take part.
    A group's first row is its most typical, and gives the group_id.

    \b
    Example:
      offermatch duplicates products.csv -o duplicates.csv
      offermatch duplicates offers.csv --catalogue products.csv -o new-products.csv
    """
    from offermatch.app.grouping_files import group_file
    from offermatch.files.output import check_output

    if output:
        check_output(output, inputs=[file, catalogue])
    are_offers, sizes = group_file(file, catalogue, output, settings, reading)
    if are_offers:
        tell(f"{sum(sizes):,} offers make {len(sizes):,} proposed product(s)")
    else:
        shared = [size for size in sizes if size > 1]
        tell(f"{sum(sizes):,} products: {sum(shared):,} duplicates in {len(shared):,} group(s)")
    if output:
        tell(f"wrote {output}")
