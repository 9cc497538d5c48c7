from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from offermatch.cli.options import Output, with_reading, with_settings
from offermatch.cli.terminal import tell

if TYPE_CHECKING:
    from offermatch.files.options import ReadOptions
    from offermatch.settings import Settings


@with_settings("model", "device", "cache_size")
@with_reading
def command(
    pairs: Annotated[
        Path, typer.Argument(metavar="PAIRS", help="Needs offer_title and product_title.")
    ],
    settings: "Settings",
    reading: "ReadOptions",
    output: Output = None,
) -> None:
    """Score a file of offer and product pairs.

    Writes each row again with `score`, the probability that the two are the same product, and
    `is_match`. The exit status is 3 if some rows could not be used.

    \b
    Example:
      offermatch score pairs.csv -o scored.csv
    """
    from offermatch.app.matching_files import score_file
    from offermatch.files.output import check_output

    if output:
        check_output(output, inputs=[pairs])
    answers = score_file(pairs, output, settings, reading)
    tell(f"{answers.total():,} pairs: {answers[True]:,} match")
    if output:
        tell(f"wrote {output}")
