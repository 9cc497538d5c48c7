from contextlib import closing

import pytest
from tests.support.homes import Home

from offermatch.matching.matcher import Matcher
from offermatch.state.store import StateStore


@pytest.fixture
def home(tmp_path):
    with Matcher(mass_change_minimum=20) as matcher, closing(StateStore(tmp_path)) as store:
        yield Home(matcher, store)
