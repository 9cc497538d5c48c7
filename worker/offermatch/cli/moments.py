"""Reads the time that a flag gives."""

from datetime import UTC, datetime

import typer


def parse_moment(text: str) -> datetime:
    """An ISO date or time, in UTC unless it says otherwise."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter("give a time such as 2027-01-31 or 2027-01-31T09:00") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
