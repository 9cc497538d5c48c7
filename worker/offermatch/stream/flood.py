"""Tells a broken producer from the odd bad record."""

from collections import deque


class FloodWatch:
    """Watches one partition. A flood is `limit` dead letters among twice as many records."""

    def __init__(self, limit: int, released_below: int) -> None:
        self._limit = limit
        self._released_below = released_below
        self._offsets: deque[int] = deque(maxlen=limit)

    def floods(self, offset: int) -> bool:
        """Note a dead letter."""
        if not self._limit or offset < self._released_below:
            return False
        self._offsets.append(offset)
        return len(self._offsets) == self._limit and offset - self._offsets[0] < 2 * self._limit
