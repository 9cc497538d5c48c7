import json
import logging

import pytest
from tests.support.telemetry import SPAN_ID, TRACE_ID, traceparent

from offermatch.settings import Settings
from offermatch.telemetry.logs import configure_logs
from offermatch.telemetry.tracing import in_trace_of

log = logging.getLogger("offermatch.test")


@pytest.fixture(autouse=True)
def restore_logging(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    level = logging.root.level
    yield
    logging.root.setLevel(level)
    logging.getLogger("offermatch").setLevel(logging.NOTSET)
    logging.captureWarnings(False)


def test_json_lines_carry_the_trace_and_extra_fields(capsys):
    configure_logs(Settings())
    with in_trace_of([traceparent()]):
        log.warning("bad %s", "çay\nline", extra={"offset": 7})
    log.info("outside")
    log.debug("too quiet")
    logging.getLogger("httpx").info("GET https://user:secret@registry")

    inside, outside = map(json.loads, capsys.readouterr().err.splitlines())
    assert inside.pop("time")
    assert inside == {
        "level": "warning",
        "logger": "offermatch.test",
        "message": "bad çay\nline",
        "offset": 7,
        "trace_id": TRACE_ID,
        "span_id": SPAN_ID,
    }
    assert "trace_id" not in outside


def test_text_lines_cannot_steer_the_terminal(capsys):
    configure_logs(Settings(log_format="text"))
    log.warning("offer %s", "a\x1b[2J\nb")
    assert capsys.readouterr().err.endswith("offer a\\x1b[2J\\nb\n")
