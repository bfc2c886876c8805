import time

import pytest


@pytest.fixture(autouse=True)
def time_zone():
    """UTC, until it is called with another."""
    with pytest.MonkeyPatch.context() as patch:

        def choose(name):
            patch.setenv("TZ", name)
            time.tzset()

        choose("UTC")
        yield choose
    time.tzset()
