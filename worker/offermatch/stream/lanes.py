"""Shares the matcher's time between real-time offers, rematching and bulk offers."""

from collections.abc import Collection
from enum import StrEnum

from offermatch.settings import Settings


class Lane(StrEnum):
    REALTIME = "realtime"
    REMATCH = "rematch"
    BULK = "bulk"


# Shares of the time while all three have a backlog.
_WEIGHTS = {Lane.REALTIME: 6, Lane.REMATCH: 3, Lane.BULK: 1}
# A batch is never interrupted, so this is how long a real-time offer may wait behind another lane.
_SLICE_S = 0.025
_SLICE_WITHOUT_REALTIME_S = 0.1
_REALTIME_MEMORY_S = 60
# A slow model gets smaller batches, so that it makes progress and is not taken for stuck.
_LONGEST_REALTIME_S = 1
_FIRST_SIZE = 8


class LanePlanner:
    """Weighted fair queueing: the lane that has used the least of its share goes next."""

    def __init__(self, settings: Settings) -> None:
        realtime = {Lane.REALTIME: settings.batch_size}
        self._most = dict.fromkeys(Lane, settings.bulk_batch_size) | realtime
        self._sizes = dict.fromkeys(Lane, min(_FIRST_SIZE, settings.bulk_batch_size)) | realtime
        self._used = dict.fromkeys(Lane, 0.0)
        self._realtime_at = float("-inf")

    def size(self, lane: Lane) -> int:
        return self._sizes[lane]

    def choose(self, waiting: Collection[Lane]) -> Lane:
        chosen = min((lane for lane in Lane if lane in waiting), key=self._used.__getitem__)
        # An idle lane saves up no time, but is first in line when work comes.
        for lane in Lane:
            self._used[lane] = max(self._used[lane], self._used[chosen])
        return chosen

    def record(self, lane: Lane, count: int, seconds: float, searching: float, now: float) -> None:
        """A batch took `seconds`, of which `searching` went into finding its offers."""
        self._used[lane] += seconds / _WEIGHTS[lane]
        is_alone = now - self._realtime_at > _REALTIME_MEMORY_S
        allowed = _SLICE_WITHOUT_REALTIME_S if is_alone else _SLICE_S
        if lane is Lane.REALTIME:
            allowed, self._realtime_at = _LONGEST_REALTIME_S, now
            for other in (Lane.REMATCH, Lane.BULK) if is_alone else ():
                self._sizes[other] = min(self._sizes[other], _FIRST_SIZE)
        if count:
            fits = int(count * allowed / (seconds - searching))
            self._sizes[lane] = max(1, min(fits, 2 * self._sizes[lane], self._most[lane]))
