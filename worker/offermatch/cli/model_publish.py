"""`offermatch model publish`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from offermatch.cli.options import with_settings

if TYPE_CHECKING:
    from offermatch.settings import Settings


@with_settings("device")
def command(
    settings: "Settings",
    to: Annotated[
        Path, typer.Option(metavar="FOLDER", help="The model folder that workers have as --model.")
    ],
    bundle: Annotated[
        Path | None, typer.Argument(metavar="[BUNDLE]", help="Without one, the built-in model.")
    ] = None,
    check_set: Annotated[
        Path | None,
        typer.Option(metavar="PAIRS", help="Refuse a bundle that does worse on these labels."),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Overrule the check set, here and in the workers.")
    ] = False,
) -> None:
    """Roll a bundle out to the workers that follow a model folder.

    \b
    Example:
      offermatch model publish my-bundle --to /srv/models --check-set labelled.csv
    """
    from offermatch.app.publishing import publish
    from offermatch.models.bundle import Bundle

    opened = Bundle.open(bundle)
    settings = settings.model_copy(update={"check_set": check_set or settings.check_set})
    if comparison := publish(opened, to, settings, force):
        print(comparison)
    print(f"Published {opened.name} ({opened.digest}) to {to}.")
