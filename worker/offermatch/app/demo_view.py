"""Draws the demo's result for a terminal."""

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from offermatch.app.demo import Demo, Round
from offermatch.records import MatchDecision, Outcome, Reason

_STYLES = {Outcome.MATCH: "bold green", Outcome.REVIEW: "bold yellow", Outcome.NO_MATCH: "bold red"}


def view(demo: Demo) -> Group:
    return Group(
        _decisions(demo),
        Text(f"Through Kafka and back, against these {len(demo.products)} products:"),
        _speed("offers with new titles", demo.new_feed),
        _speed("offers that repeat them", demo.repeated_feed),
    )


def _decisions(demo: Demo) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column("Offer")
    table.add_column("Outcome", min_width=max(map(len, Outcome)))
    table.add_column("Product, or the nearest one")
    table.add_column("Prob.", justify="right", min_width=5)
    table.add_column("Why", overflow="fold")
    for offer in demo.sample.offers:
        decision = demo.sample.decisions[offer.offer_id]
        nearest = decision.candidates[0].product_id if decision.candidates else None
        shown = decision.product_id or nearest
        table.add_row(
            Text(offer.title),
            Text(decision.outcome, _STYLES[decision.outcome]),
            Text(demo.products[shown].title if shown else "", "" if decision.product_id else "dim"),
            f"{decision.match_probability:.2f}",
            Text(_why(decision)),
        )
    return table


def _why(decision: MatchDecision) -> str:
    conflict = next((each for each in decision.evidence if not each.agrees), None)
    if conflict and decision.reason == Reason.VARIANT_CONFLICT:
        return f"{conflict.what}: {conflict.offer_value} / {conflict.product_value}"
    return decision.reason.replace("_", " ")


def _speed(what: str, sent: Round) -> Text:
    count = len(sent.offers)
    return Text.assemble(
        f"  {count:,} {what:<24}",
        (f"{count / sent.seconds:>7,.0f} offers/s", "bold"),
        f"{sent.pairs_scored:>8,} pairs scored{sent.cache_hits:>8,} cache hits",
    )
