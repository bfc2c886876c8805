"""One cluster, with accounting and a managed directory, goes through the years. The files and tests run in order."""

import pytest


@pytest.fixture(scope="session", autouse=True)
def installed(lab):
    """A later file goes on from what the earlier ones left, and can also be run alone."""
    if not (lab.folder / "labslurm.yml").exists():
        lab.configure(directory={"type": "managed"}, accounting={"enabled": True})
        lab.labslurm("install")
