"""A role runs again when anything that it is given, or any code that it runs, has changed."""

import hashlib
import json
import shutil
from dataclasses import replace

import pytest

from labslurm.catalog import bundle, digests
from labslurm.plan.restarts import loaded_digest
from labslurm.plan.stamps import NEW_DEPENDENCY, NEW_SETTINGS, Observed, Stamp, why_run
from labslurm.plan.tasks import Task

STEP = Task("a", "time_sync", {"time_sync_servers": ["192.0.2.1"]})


def stamped(task):
    return Observed({task.role: Stamp(task.digest, {}, digests.dependencies_digest(task.role))}, {}, {}, {})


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


@pytest.fixture
def append(tmp_path, monkeypatch):
    """Adds to a file in a copy of the roles and of the programs that they place."""

    def forget():
        for function in (digests.digest_of, digests.dependencies_digest, digests._sources, digests._without_comments):
            function.cache_clear()

    def append(name, text):
        with (tmp_path / name).open("a") as file:
            file.write(text)
        forget()

    monkeypatch.setattr(digests, "ROLES", shutil.copytree(bundle.ROLES, tmp_path / "roles"))
    monkeypatch.setattr(digests, "ONHOST", shutil.copytree(bundle.ONHOST, tmp_path / "onhost"))
    yield append
    forget()


@pytest.mark.parametrize(
    ("role", "file", "text", "why"),
    [
        ("time_sync", "roles/time_sync/tasks/main.yml", "- more\n", NEW_SETTINGS),
        ("time_sync", "roles/time_sync/templates/chrony.conf.j2", "more\n", NEW_SETTINGS),
        ("slurmd", "onhost/check_gpus.py", "more = 1\n", NEW_SETTINGS),
        ("munge", "roles/file_module/library/labslurm_place.py", "more = 1\n", NEW_DEPENDENCY),
        ("sssd_client", "roles/packages/tasks/main.yml", "- more\n", NEW_DEPENDENCY),
        ("health_check", "onhost/check_health.py", "more = 1\n", NEW_DEPENDENCY),
        ("munge", "roles/munge/README.md", "More.\n", None),
        ("munge", "roles/munge/meta/argument_specs.yml", "        description: More.\n", None),
        ("munge", "roles/munge/tasks/main.yml", "\n  # Why.\n", None),
        ("slurmd", "onhost/check_gpus.py", '# Why.\n"""And\nwhy."""\n', None),
    ],
)
def test_its_files(append, role, file, text, why):
    before = stamped(Task("a", role))
    append(file, text)
    assert why_run(Task("a", role), before) == why


@pytest.mark.parametrize(("text", "compiles"), [("# Why.\n", False), ("make check\n", True)])
def test_only_a_command_in_the_build_script_makes_a_new_build(append, text, compiles):
    before = digests.digest_of(digests.BUILD_SCRIPT)
    append("roles/slurm_build/files/build-slurm", text)
    assert (digests.digest_of(digests.BUILD_SCRIPT) != before) == compiles


def test_a_stamp_that_names_no_dependencies_still_holds():
    assert why_run(STEP, Observed({STEP.role: Stamp(STEP.digest, {})}, {}, {}, {})) is None


@pytest.mark.parametrize("name", digests.RELEASED)
def test_a_released_digest_holds_or_is_taken_out_of_its_table(name):
    assert digests.digest_of(name) == digests.RELEASED[name][1]


def test_the_stamp_of_what_a_daemon_has_loaded_keeps_its_format():
    files = {"slurm.conf": 'Comment="é"\n', "gres.conf": ""}
    stored = hashlib.sha256(json.dumps([STEP.digest, files], sort_keys=True).encode()).hexdigest()
    assert loaded_digest(STEP, files) == stored
