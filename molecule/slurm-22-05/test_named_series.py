"""Slurm 22.05, for a lab that names it. The tests run in order."""

import json

from big_machines import big_cluster
from lab import wait_until
from old_munge import LEAKING, install_old_munge, munge_versions
from scheduling import MACHINES, ONE_A100, check_placement, check_whole_nodes

APT = "/etc/apt/preferences.d/no-updates"


def test_the_plan_lists_the_vulnerabilities_and_the_install_ends_in_a_gpu_job(lab):
    lab.configure(slurm={"version": "22.05"})
    output = lab.labslurm("install", "--inventory", "hosts.ini")
    [warning] = [line for line in output.partition("Preparing hosts")[0].splitlines() if "Warning: Slurm 22.05" in line]
    assert output.index(warning) < output.index("Configuring hosts")
    assert "CVE-2026-65108" in warning
    assert "CVE-2023-" not in warning
    assert "CVE-2025-" not in warning
    assert "passed     busy: a job with gpu:rtx3090:1 opens its own and no other" in output
    assert lab.on("control", "sinfo -V").startswith("slurm 22.05.")


def test_doctor_has_no_fault_and_names_the_way_out(lab):
    [finding] = lab.json("doctor")["findings"]
    assert (finding["id"], finding["severity"]) == ("slurm-vulnerable", "warning")
    assert "`labslurm upgrade --to 23.11`, then `labslurm upgrade --to 24.11`" in finding["remedy"]


def test_jobs_are_recorded_with_their_memory_and_listed_as_json(lab):
    hold = 'import time; held = b\\"x\\" * 50 * 2**20; time.sleep(3000)'
    job = lab.start_job("--acctg-freq=1 -J listed", f'python3 -c "{hold}"')
    assert "listed" in [listed["name"] for listed in json.loads(lab.on("busy", "squeue --json"))["jobs"]]
    assert [node["name"] for node in json.loads(lab.on("busy", "sinfo --json"))["nodes"]] == ["busy"]

    def peak_mb(command):
        shown = lab.on("control", f"{command} -nP --noconvert -j {job}.batch -o MaxRSS 2>/dev/null", status=None)
        return int(shown) / 2**20 if shown.isdecimal() else 0

    wait_until(lambda: peak_mb("sstat") > 50)
    lab.on("control", f"scancel {job}")
    assert 50 < wait_until(lambda: peak_mb("sacct")) < 100


def test_a_host_whose_munge_cannot_be_upgraded_never_gets_the_key(lab):
    # Its own munge account would have another id than the cluster's.
    lab.on("new", "sudo groupadd -r -g 991 munge && sudo useradd -r -u 991 -g 991 munge")
    install_old_munge(lab, "new")
    pin = f"Package: munge libmunge2\nPin: version {LEAKING}\nPin-Priority: 1001\n"
    lab.on("new", f"sudo tee {APT}", typed=pin)
    output = lab.labslurm("add-node", "new", "--address", lab.hosts()["new"]["address"], "-v", status=1)
    assert f"munge2 {LEAKING} has a known vulnerability, and apt offers nothing newer" in output
    assert "Place the munge key" not in output.partition("Going back")[0]
    lab.on("new", f"sudo rm {APT}")


def test_a_node_is_added_and_its_card_swapped_under_a_running_job(lab):
    job = lab.start_job("-w busy --gres=gpu:1")
    output = lab.labslurm("add-node", "new", "--address", lab.hosts()["new"]["address"])
    assert f"upgrades munge {LEAKING}" in output
    assert LEAKING not in munge_versions(lab, "new")
    assert "passed     new: a job with gpu:rtx3090:1 opens its own and no other" in output
    lab.sandbox("gpus", "new", "rtxa6000")
    assert "passed     new: a job with gpu:rtxa6000:1" in lab.labslurm("refresh-gres", "new", "--yes")
    assert lab.open_cards("--gres=gpu:rtxa6000:1") == ["/dev/nvidia0"]
    assert lab.job_state(job) == "RUNNING"
    assert "No changes" in lab.labslurm("install")


def test_small_nodes_fill_first_and_a_job_gets_the_share_that_fits_every_node(lab, tmp_path):
    with big_cluster(lab, tmp_path, MACHINES) as big:
        check_placement(big)
        assert len(big.run(ONE_A100).cpus) == 8
        big.clear()
        check_whole_nodes(big)
