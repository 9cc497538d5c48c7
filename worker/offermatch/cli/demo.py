from typing import TYPE_CHECKING

from offermatch.cli.options import with_settings
from offermatch.cli.terminal import tell

if TYPE_CHECKING:
    from offermatch.settings import Settings


@with_settings("model", "device", "cache_size")
def command(settings: "Settings") -> None:
    """See the worker match sample offers, with nothing to set up.

    Starts an embedded broker and the real worker, sends a small Turkish and English catalogue with
    offers for it, and prints the decisions, the throughput and the cache hits.

    \b
    Example:
      offermatch demo
    """
    tell("Starting an embedded broker and the worker...")
    from rich.console import Console

    from offermatch.app.demo import run_demo
    from offermatch.app.demo_view import view
    from offermatch.telemetry.logs import configure_logs

    configure_logs(settings.model_copy(update={"log_level": "error", "log_format": "text"}))
    console = Console()
    if not console.is_terminal:
        console.width = 160
    console.print(view(run_demo(settings), console.width))
