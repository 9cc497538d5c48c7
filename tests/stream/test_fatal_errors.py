import traceback
from contextlib import ExitStack

import pytest
from confluent_kafka import KafkaError, KafkaException

from offermatch.stream.clients import fatal_errors_unwrapped
from offermatch.telemetry.stages import stage


def test_a_bare_kafka_error_becomes_an_exception_that_can_be_handled_and_logged():
    fenced = KafkaError(KafkaError._FENCED, "fenced", fatal=True)
    with pytest.raises(KafkaException) as caught, ExitStack() as spans:
        spans.enter_context(stage("publish"))
        with fatal_errors_unwrapped():
            raise fenced
    assert caught.value.args[0].code() == KafkaError._FENCED
    assert "fenced" in "".join(traceback.format_exception(caught.value))
