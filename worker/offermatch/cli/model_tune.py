"""`offermatch model tune`."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from offermatch.cli.options import with_reading, with_settings
from offermatch.cli.terminal import printable

if TYPE_CHECKING:
    from offermatch.files.options import ReadOptions
    from offermatch.models.engines.plan import Plan
    from offermatch.settings import Settings

_MOST_PAIRS = 2000


@with_settings("model", "device")
@with_reading
def command(
    settings: "Settings",
    reading: "ReadOptions",
    pairs: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Typical pairs to time; else the bundle's check pairs."),
    ] = None,
    seconds: Annotated[
        float, typer.Option(min=0.01, max=600, metavar="S", help="How long to time each set-up.")
    ] = 1.5,
) -> None:
    """Find this machine's fastest engine, precision, threads and batch size, and save them.

    \b
    Example:
      offermatch model tune --model my-bundle --pairs pairs.csv
    """
    from offermatch.app import tuning
    from offermatch.errors import InputError
    from offermatch.files.records import read_pairs
    from offermatch.models.bundle import Bundle
    from offermatch.text.item import Item

    bundle = Bundle.open(settings.model)
    rows = list(islice(read_pairs(pairs, reading, labelled=False), _MOST_PAIRS)) if pairs else []
    if pairs and not rows:
        raise InputError(f"{pairs} has no pairs")
    items = [(Item(each.offer), Item(each.product)) for each in rows or bundle.manifest.check_pairs]
    tried = []
    for trial in tuning.trials(bundle, settings, items, seconds):
        tried.append(trial)
        result = (
            f"dropped: {trial.dropped_because}"
            if trial.dropped_because
            else f"{trial.latency_ms:8.2f} ms for {tuning.LATENCY_PAIRS} pairs"
            f"{trial.pairs_per_second:9.0f} pairs/s"
        )
        print(printable(f"{_describe(trial.plan):64} {result}"), flush=True)
    best = tuning.best_of(tried)
    for goal, plan in best.items():
        print(f"Best for {goal}: {_describe(plan)}")
    print(f"Saved to {tuning.save(best, bundle, settings)}. The setting tuned_for picks one.")


def _describe(plan: "Plan") -> str:
    return (
        f"{plan.label} streams={plan.streams} threads={plan.stream_threads} "
        f"tokens={plan.batch_tokens}"
    )
