"""`offermatch feedback`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from offermatch.cli.options import with_settings
from offermatch.cli.terminal import tell

if TYPE_CHECKING:
    from offermatch.settings import Settings

app = typer.Typer(
    help="""Work with reviewers' verdicts.

\b
Example:
  offermatch feedback export -o pairs.csv
"""
)


@app.command()
@with_settings("brokers", "topic_prefix")
def export(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A .csv, .tsv or .jsonl file.")
    ],
    settings: "Settings",
) -> None:
    """Write the verdicts in force as labelled pairs for `model train`.

    \b
    Example:
      offermatch feedback export -o pairs.csv
    """
    from offermatch.app.exporting_feedback import export_feedback

    tell(f"Wrote {export_feedback(settings, output):,} labelled pairs to {output}.")
