from contextlib import closing

import pytest
from tests.support.worker import Stage, products


@pytest.fixture
def stage(kafka_settings):
    with closing(Stage(kafka_settings)) as stage:
        yield stage


@pytest.fixture
def catalogue(stage):
    """Thirty products, already in the products topic."""
    listed = products(30)
    stage.send(stage.topics.products, listed)
    return listed
