from typing import TYPE_CHECKING

import typer

from offermatch.cli.options import with_settings
from offermatch.cli.terminal import printable

if TYPE_CHECKING:
    from offermatch.settings import Settings


@with_settings("brokers", "topic_prefix", "model", "device")
def command(settings: "Settings") -> None:
    """Check brokers, topics, registry, model and GPU, and say how to mend each.

    Give it the worker's settings. It changes nothing. The exit status is 1 if a check fails.

    \b
    Example:
      offermatch doctor --brokers 127.0.0.1:9092
    """
    from offermatch.app.doctor import examine

    failed = False
    for finding in examine(settings):
        print(f"{finding.status:<6}{finding.subject:<11}{printable(finding.detail)}", flush=True)
        if finding.mend:
            print(f"{'':<17}to mend: {finding.mend}", flush=True)
        failed |= finding.status == "FAIL"
    raise typer.Exit(int(failed))
