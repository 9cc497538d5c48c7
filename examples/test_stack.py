"""How another team's test starts offermatch with testcontainers. Needs Docker.

pytest examples/test_stack.py
"""

from contextlib import closing
from pathlib import Path

import pytest
from consumer import links
from producer import publish
from testcontainers.compose import DockerCompose

OFFERMATCH_CHECKOUT = Path(__file__).parents[1]


@pytest.fixture
def stack(monkeypatch):
    """Kafka, a registry and a ready worker. Gives both addresses and the topic prefix."""
    # A name and ports of its own keep the test away from a stack that you started by hand.
    monkeypatch.setenv("COMPOSE_PROJECT_NAME", "offermatch-test")
    monkeypatch.setenv("KAFKA_PORT", "29092")
    monkeypatch.setenv("REGISTRY_PORT", "28081")
    monkeypatch.setenv("WORKER_PORT", "29464")
    compose = DockerCompose(OFFERMATCH_CHECKOUT, services=["worker"], build=True, wait=True)
    try:
        compose.start()
        yield "127.0.0.1:29092", "http://127.0.0.1:28081", ""
    finally:
        # With no services named, everything that the worker brought up goes too.
        DockerCompose(OFFERMATCH_CHECKOUT).stop()


@pytest.mark.timeout(120, func_only=True)
def test_our_offer_is_tied_to_our_product(stack):
    publish(*stack)
    with closing(links(*stack)) as decided:
        assert next(decided) == ("shop-1/42", "tea-1kg")
