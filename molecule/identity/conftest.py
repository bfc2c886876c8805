from concurrent.futures import ThreadPoolExecutor

import pytest
from campus import Campus
from person import Person


@pytest.fixture(scope="session", autouse=True)
def campus_starting(lab):
    """Samba is slow to install, so that goes on behind the first tests."""
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(Campus, lab, "ldap", "ad")


@pytest.fixture(scope="session")
def campus(campus_starting):
    return campus_starting.result()


@pytest.fixture(scope="session")
def person(lab):
    return Person(lab)
