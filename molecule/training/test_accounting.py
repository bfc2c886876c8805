"""The accounting that a cluster has with no labslurm.yml."""

import pytest
from lab import wait_until

HOSTS = ("control", "a", "b")
# Accounts that join a domain have names like the second, which sacctmgr cannot take.
USERS = {"newcomer": 4101, "LAB\\ada": 4102, "direct": 4103, "unlucky": 4104}
WORK = "python3 -c 'held = b\"x\" * 200 * 2**20; sum(range(10**8))'"


@pytest.fixture(scope="module", autouse=True)
def users(lab):
    for host in HOSTS:
        lab.on(host, " && ".join(f"sudo useradd --badname -u {uid} '{name}'" for name, uid in USERS.items()))
    yield
    for host in HOSTS:
        lab.on(host, " && ".join(f"sudo userdel -f '{name}'" for name in USERS))


def run_as(lab, user, srun="srun"):
    """A first job, which has a step of its own. All that it prints must be its id."""
    return int(
        lab.on("control", f"cd /tmp; sudo -u '{user}' {srun} --quiet --mem=100M srun --overlap printenv SLURM_JOB_ID")
    )


def recorded(lab, job, fields):
    line = f"sacct -anXP --state=COMPLETED -S 2020-01-01 -E now -j {job} -o {fields}"
    return wait_until(lambda: lab.on("control", line, status=None).partition("sacct: error")[0])


def test_memory_and_cpu_time_are_recorded_even_of_a_short_job(lab):
    job = lab.on("control", "sbatch --parsable --wait --mem=400M -D /tmp -o /dev/null", typed=f"#!/bin/sh\n{WORK}\n")
    line = f"sacct -nP --noconvert -j {job}.batch -o State,MaxRSS,TotalCPU | grep COMPLETED || true"
    _, peak, cpu = wait_until(lambda: lab.on("control", line)).split("|")
    assert 200 * 2**20 < int(peak) < 400 * 2**20
    assert float(cpu.rpartition(":")[2]) > 0.1


def test_a_job_whose_processes_share_more_than_its_limit_in_all_runs_on(lab):
    """As a DataLoader's workers do. Added up, they have 600 MB."""
    share = 'import os, time; held = b"x" * 150 * 2**20; os.fork(); os.fork(); time.sleep(3)'
    assert lab.on("control", f"srun --quiet --mem=300M --acctg-freq=1 python3 -c '{share}'") == ""
    assert lab.on("control", "srun --quiet --mem=100M --acctg-freq=30 true") == ""


def test_a_first_job_runs_at_once_and_counts_towards_fair_share(lab):
    assert recorded(lab, run_as(lab, "newcomer"), "User,Account") == "newcomer|users"


def test_a_user_whom_the_database_cannot_hold_runs_jobs_and_hears_nothing_of_it(lab):
    assert recorded(lab, run_as(lab, "LAB\\ada"), "UID") == "4102"


def test_so_does_a_program_that_goes_round_the_wrappers(lab):
    own = lab.on("control", "readlink -f /usr/local/bin/sinfo").replace("sinfo", "srun")
    assert recorded(lab, run_as(lab, "direct", own), "UID") == "4103"


def test_a_dead_database_turns_nobody_away_and_loses_no_record(lab):
    lab.on("control", "sudo systemctl stop slurmdbd")
    try:
        job = run_as(lab, "unlucky")
        assert "accounting-down" in [finding["id"] for finding in lab.json("doctor", status=1)["findings"]]
    finally:
        lab.on("control", "sudo systemctl start slurmdbd")
    assert recorded(lab, job, "UID") == "4104"
