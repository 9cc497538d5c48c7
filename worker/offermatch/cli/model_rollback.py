"""`offermatch model rollback`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A model folder.")],
) -> None:
    """Send the workers back to the bundle that was published before the latest.

    \b
    Example:
      offermatch model rollback /srv/models
    """
    from offermatch.app.publishing import roll_back

    bundle = roll_back(folder)
    print(f"Rolled {folder} back to {bundle.name} ({bundle.digest}).")
