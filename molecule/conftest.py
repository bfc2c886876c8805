import os

import pytest
from lab import Lab


@pytest.fixture(scope="session")
def lab():
    """The scenario's sandbox, which Molecule has booted."""
    return Lab(os.environ["LABSLURM_SANDBOX"])


def pytest_runtest_logreport(report):
    """For `make` to repeat at its end, as an hour of output would bury a failure."""
    if report.failed and (path := os.environ.get("FAILURES")):
        lines = [line[:300] for line in report.longreprtext.splitlines() if line.startswith((">", "E"))]
        with open(path, "a") as file:
            print(report.nodeid, *lines[:4], *lines[4:][-12:], sep="\n", file=file)
