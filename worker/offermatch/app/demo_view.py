"""Draws the demo's result for a terminal."""

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from offermatch.app.demo import Demo, Round
from offermatch.records import MatchDecision, Outcome, Reason

FULL_WIDTH = 134
_STYLES = {Outcome.MATCH: "bold green", Outcome.REVIEW: "bold yellow", Outcome.NO_MATCH: "bold red"}


def view(demo: Demo, width: int) -> Group:
    return Group(
        _decisions(demo) if width >= FULL_WIDTH else _brief_decisions(demo),
        Text(f"Through Kafka and back, against these {len(demo.products)} products:"),
        _speed("new titles", demo.new_feed),
        _speed("repeats of them", demo.repeated_feed),
    )


def _decisions(demo: Demo) -> Table:
    table = _table("Product, or the nearest one", "Prob.", "Why")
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


def _brief_decisions(demo: Demo) -> Table:
    table = _table("Product, or why not")
    for offer in demo.sample.offers:
        decision = demo.sample.decisions[offer.offer_id]
        outcome = Text(decision.outcome, _STYLES[decision.outcome])
        table.add_row(Text(offer.title), outcome, Text(decision.product_id or _why(decision)))
    return table


def _table(*headings: str) -> Table:
    outcome = Column("Outcome", no_wrap=True)
    return Table(
        "Offer", outcome, *headings, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True
    )


def _why(decision: MatchDecision) -> str:
    conflict = next((each for each in decision.evidence if not each.agrees), None)
    if conflict and decision.reason == Reason.VARIANT_CONFLICT:
        offered, listed = conflict.offer_value or "none", conflict.product_value or "none"
        return f"{conflict.what}: {offered} / {listed}"
    return decision.reason.replace("_", " ")


def _speed(what: str, sent: Round) -> Text:
    count = len(sent.offers)
    return Text.assemble(
        f"  {count:,} {what:<16}",
        (f"{count / sent.seconds:>7,.0f} offers/s", "bold"),
        f"{sent.pairs_scored:>8,} pairs scored{sent.cache_hits:>8,} cache hits",
    )
