import os

import pytest
from lab import Lab


@pytest.fixture(scope="session")
def lab():
    """The scenario's sandbox, which Molecule has booted."""
    return Lab(os.environ["LABSLURM_SANDBOX"])
