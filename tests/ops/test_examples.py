import runpy
from contextlib import closing
from pathlib import Path

import test_stack
from tests.support.worker import Stage

from offermatch.app.doctor import examine

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_matching_in_python(capsys):
    runpy.run_path(str(EXAMPLES / "match_in_python.py"))
    same, other_size = capsys.readouterr().out.splitlines()
    assert same.startswith("a MATCH tea-1kg ")
    assert other_size.split()[::2] == ["b", "None"]


def test_producer_consumer_and_their_test_work_outside_docker(kafka_settings, registry_url):
    with closing(Stage(kafka_settings)) as stage:
        worker = stage.start(registry_url=registry_url)
        test_stack.test_our_offer_is_tied_to_our_product(
            (kafka_settings.brokers, registry_url, kafka_settings.topic_prefix)
        )
        assert ("ok", "registry") in [finding[:2] for finding in examine(worker.settings)]
