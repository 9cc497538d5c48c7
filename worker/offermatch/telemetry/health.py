"""What /healthz and /readyz answer from."""

from time import monotonic


class Health:
    """Written by the worker's loop and read by the HTTP thread."""

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._last_beat: float | None = None
        self._waiting_for: str | None = "starting"

    def beat(self) -> None:
        """The loop has turned. Waiting out an outage counts: a restart would not help."""
        self._last_beat = monotonic()

    def ready(self) -> None:
        self._waiting_for = None

    def not_ready(self, why: str) -> None:
        self._waiting_for = why

    def liveness_problem(self) -> str | None:
        """None while the loop turns, and before its first turn: start-up has no deadline."""
        if self._last_beat is None or (silent := monotonic() - self._last_beat) <= self._timeout_s:
            return None
        return f"the loop has not turned for {silent:.0f} s"

    def readiness_problem(self) -> str | None:
        return self._waiting_for or self.liveness_problem()
