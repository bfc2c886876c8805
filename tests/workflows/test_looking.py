"""The commands that change nothing."""

import tarfile

import pytest
from in_memory.slurm import CONF


def faults(lab, status):
    findings = lab.json("doctor", status)["findings"]
    return {(it["id"], *it["hosts"]) for it in findings if it["severity"] == "fault"}


def edit_slurm_conf(host):
    host.files[CONF] += b"MaxArraySize=5\n"


def test_doctor_finds_no_fault_after_an_install_and_changes_nothing(lab):
    before = lab.world.changes
    assert (faults(lab, 0), lab.world.changes) == (set(), before)


@pytest.mark.parametrize(
    ("harm", "finding"),
    [
        (edit_slurm_conf, "config-edited"),
        (lambda host: host.active.remove("labslurm-gpu-guard"), "gpus-open"),
        (lambda host: host.active.remove("slurmd"), "slurmd-down"),
    ],
)
def test_doctor_names_a_fault_once_and_install_fixes_it(lab, harm, finding):
    harm(lab.world.hosts["b"])
    assert faults(lab, 1) == {(finding, "b")}
    lab.run("install --yes")
    assert faults(lab, 0) == set()


@pytest.mark.parametrize(("seconds", "status"), [(10, 0), (1000, 1)])
def test_doctor_gives_a_slurmctld_that_has_just_started_time_to_hear_from_a_node(lab, seconds, status):
    lab.world.slurm.deaf_for = seconds
    assert bool(faults(lab, status)) == bool(status)


def test_doctor_goes_on_without_the_controller(lab):
    lab.world.hosts["head"].is_on = False
    assert ("unreachable", "head") in faults(lab, 1)


def test_logs_are_merged_and_a_bundle_holds_no_password(lab):
    assert [line["host"] for line in lab.json("logs --since 2h")] == ["a", "b", "head"]
    lab.run("logs --bundle help.tar.gz")
    with tarfile.open(lab.folder / "help.tar.gz") as bundle:
        log = bundle.extractfile("labslurm-bundle/a/log.txt").read().decode()
    assert ("a started" in log, "hunter2" in log) == (True, False)


def test_saved_facts_render_the_nodes_as_they_were_installed(lab):
    lab.run("facts --out facts")
    lab.run("render --facts facts --out conf")
    assert (lab.folder / "facts/a/slurm-version.txt").read_text() == "slurm 26.05.5\n"
    assert (lab.folder / "conf/gres.conf").read_text() == lab.world.hosts["a"].text("/etc/slurm/gres.conf")
