"""What the controller stores is edited, and put back. None of it reaches this machine's files, or root on a node."""

import json

import pytest

from labslurm.catalog.paths import ARCHIVES, RECORD


def write_record(lab, text):
    lab.on("control", f"sudo tee {RECORD} >/dev/null", typed=text)


@pytest.fixture
def record(lab):
    before = lab.on("control", f"sudo cat {RECORD}")
    yield json.loads(before)
    write_record(lab, before)


def test_a_path_in_place_of_a_digest_is_refused(lab, record, tmp_path):
    record["build"]["source_sha256"] = str(tmp_path / "notes")
    write_record(lab, json.dumps(record))
    assert "is damaged: build.source_sha256: is not a sha256" in lab.labslurm("install", status=1)


def test_a_newer_releases_record_asks_for_an_upgrade(lab, record):
    write_record(lab, json.dumps({**record, "unheard_of": 1}))
    assert "Upgrade labslurm" in lab.labslurm("history", status=1)


def test_the_history_chooses_no_script_and_is_checked_only_when_gone_back_to(lab, record, tmp_path):
    (script := tmp_path / "private.sh").write_text("#!/bin/sh\ntouch /tmp/private-ran\n")
    last = record["generations"][-1]
    outdated = {**last, "number": 0, "config": {**last["config"], "logs": {"keep_days": -1}}}
    last["config"]["hooks"]["post_install"] = [{"script": str(script), "on": "all"}]
    record["generations"].insert(0, outdated)
    write_record(lab, json.dumps(record))
    assert "`logs.keep_days`" in lab.labslurm("rollback", 0, "--yes", status=2)
    assert "the hook private.sh (on: all) is left out" in lab.labslurm("rollback", last["number"], "--yes")
    lab.on("control", "test ! -e /tmp/private-ran")


def test_a_build_that_was_altered_reaches_no_node(lab, record, tmp_path):
    [(name, digest)] = record["archives"].items()
    stamp = "/var/lib/labslurm/stamps/slurm_install"
    lab.on("control", f"echo more | sudo tee -a {ARCHIVES}/{name}")
    lab.on("a", f"sudo rm {stamp}")
    # Another administrator has only the controller's copy.
    assert f"{name} has been altered" in lab.labslurm("install", status=1, XDG_CACHE_HOME=str(tmp_path))
    lab.on("a", f"sudo test ! -e {stamp}")
    assert "ompil" not in lab.labslurm("install")
    assert lab.on("control", f"sudo sha256sum {ARCHIVES}/{name}").split()[0] == digest
