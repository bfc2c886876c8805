"""A role runs again when anything that it is given, or any of its own files, has changed."""

import shutil
from dataclasses import replace

import pytest

from labslurm.catalog import bundle
from labslurm.plan.stamps import NEW_SETTINGS, Observed, Stamp, why_run
from labslurm.plan.steps import Step

STEP = Step("a", "time_sync", {"time_sync_servers": ["192.0.2.1"]})


def stamped(step):
    return Observed({step.role: Stamp(step.digest, {})}, {}, {}, {})


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({}, None),
        ({"variables": {"time_sync_servers": ["192.0.2.2"]}}, NEW_SETTINGS),
        ({"depends_on": ("another key",)}, NEW_SETTINGS),
        ({"unstamped": {"time_sync_restart": True}}, None),
    ],
)
def test_its_inputs(change, why):
    assert why_run(replace(STEP, **change), stamped(STEP)) == why


@pytest.mark.parametrize("folder", ["tasks", "templates"])
def test_its_files(tmp_path, monkeypatch, request, folder):
    before = stamped(STEP)
    role = shutil.copytree(bundle.ROLES / STEP.role, tmp_path / STEP.role)
    monkeypatch.setattr(bundle, "ROLES", tmp_path)
    request.addfinalizer(bundle.role_digest.cache_clear)
    bundle.role_digest.cache_clear()
    assert why_run(STEP, before) is None
    with next((role / folder).iterdir()).open("a") as file:
        file.write("- more\n")
    bundle.role_digest.cache_clear()
    assert why_run(STEP, before) == NEW_SETTINGS
