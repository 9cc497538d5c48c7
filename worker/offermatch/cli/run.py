"""`offermatch run`"""

from typing import TYPE_CHECKING, Annotated

import typer

from offermatch.cli.options import with_settings

if TYPE_CHECKING:
    from offermatch.settings import Settings


@with_settings("brokers", "topic_prefix", "group_id", "model", "device", "cache_size", "http_port")
def command(
    settings: "Settings",
    processes: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Workers that share one GPU and one catalogue."),
    ] = None,
) -> None:
    """Run the worker: offers in, decisions out.

    SIGTERM or Ctrl-C commits what is in hand and stops; a second one leaves at once.

    \b
    Example:
      offermatch run --brokers 127.0.0.1:9092
    """
    from offermatch.app.processes import run_workers

    run_workers(settings.model_copy(update={"processes": processes or settings.processes}))
