"""Owners, borrowers and the rules of each team, with real jobs."""

import re
import time
from pathlib import Path

from lab import wait_until
from pytorch import PYTHONPATH, give_pytorch
from remedies import finding, follow

EXAMPLES = Path(__file__).parents[2] / "examples"
PLACE = "echo $SLURM_JOB_ACCOUNT $SLURM_JOB_PARTITION $SLURMD_NODENAME"


def test_members_need_no_account_and_no_partition(teams):
    def place(user, options=""):
        return teams.run(user, f"srun -Q --mem=100M -c1 {options} sh -c '{PLACE}'")

    assert place("ada", "--gres=gpu:1") == "vision vision a"
    assert place("ada", "--gres=gpu:rtxa6000:1") == "vision main b"
    assert place("ada", "-A postdocs --gres=gpu:1") == "postdocs main b"
    assert place("nora", "--gres=gpu:1") == "users main b"
    assert "Borrow its nodes with --partition=spare" in teams.run("nora", "srun -p vision true", status=1)
    assert "salloc: Granted" in teams.run("ada", "salloc --mem=100M -w a true")

    for directive, partitions in (("--time=5", "vision,main"), ("-p spare", "spare")):
        script = f'#!/bin/sh\n#SBATCH --hold {directive}\necho "it\'s" $0 `true`\n'
        for line in ("sbatch --parsable", "cat >job.sh; sbatch --parsable job.sh"):
            job = teams.run("ada", line, typed=script)
            assert teams.show(job, "Partition") == partitions
            assert teams.run("ada", f"scontrol write batch_script {job} -; echo end") == script + "end"


def test_a_borrower_gives_way_in_time_and_goes_on_from_its_checkpoint(lab, teams):
    give_pytorch(lab, ["a"])
    for name in ("checkpoint.py", "checkpoint.sbatch"):
        teams.run("nora", f"cat >{name}", host="a", typed=(EXAMPLES / name).read_text())
    submit = f"PYTHONPATH={PYTHONPATH} sbatch --parsable --gres=gpu:2 -c1 --mem=1G checkpoint.sbatch --steps 100000000"
    borrower = teams.run("nora", submit, host="a")

    def output():
        return teams.run("nora", f"cat checkpoint-{borrower}.out; true", host="a")

    wait_until(lambda: " loss " in output(), 300, pause=2)
    owner = teams.start("ada", "--gres=gpu:rtx3090:2")
    times = lab.on("control", f"SLURM_TIME_FORMAT=%s squeue -hj {owner} -o '%V %S'").split()
    assert int(times[1]) - int(times[0]) <= teams.grace_seconds + 30
    teams.expect(borrower, "State RestartCnt", "PENDING 1")
    [saved] = re.findall(r"saved step (\d+)\nstopped", output())

    lab.on("control", f"sudo scancel {owner}")
    wait_until(lambda: " loss " in output().partition("after 1 restarts")[2], 400, pause=2)
    assert f"starting at step {saved}, after 1 restarts" in output()
    assert lab.on("control", f"sacct -nXDPj {borrower} -o state").split() == ["PREEMPTED", "RUNNING"]


def test_a_borrower_that_does_not_heed_the_warning_has_its_time_and_is_then_requeued(lab, teams):
    borrower, asked = teams.start("nora", "-p spare --gres=gpu:2"), time.monotonic()
    teams.start("ada", "--gres=gpu:rtx3090:2")
    assert time.monotonic() - asked >= teams.grace_seconds - 1
    assert teams.show(borrower, "State RestartCnt") == "PENDING 1"


def test_a_students_fifth_card_waits_even_in_spare_while_a_postdocs_starts(teams):
    teams.start("sam", "--gres=gpu:rtxa6000:4")
    fifth = [teams.submit("sam", f"{where} --gres=gpu:1") for where in ("", "-p spare")]
    for job in fifth:
        teams.expect(job, "State Reason", "PENDING QOSMaxGRESPerUser")
    assert "AssocGrpSubmitJobsLimit" in teams.run("sam", "sbatch -A users --gres=gpu:1 --wrap true", status=1)
    assert "Invalid qos" in teams.run("sam", "sbatch -q normal --gres=gpu:1 --wrap true", status=1)
    teams.empty_queue()

    four = teams.start("pat", "--gres=gpu:rtxa6000:4")
    one = teams.start("pat", "--gres=gpu:1")
    # Its CPU, and 16 for each card times the weight of its type.
    assert [re.search(r"billing=(\d+)", teams.show(job, "tres-alloc"))[1] for job in (four, one)] == ["129", "17"]


def test_the_class_is_kept_to_its_cards_and_told_why(lab, teams):
    refusal = teams.run("cleo", "sbatch --gres=gpu:rtxa6000:1 --wrap true", status=1)
    assert "The team class may use only rtx3090 cards, and this job asks for rtxa6000." in refusal
    first = teams.start("cleo", "--gres=gpu:1")
    assert "gres/gpu:rtx3090=1" in teams.show(first, "tres-alloc")
    teams.expect(teams.submit("cleo", "--gpus 1"), "State Reason", "PENDING Resources")

    # Slurm's own sbatch lets a job leave the type open.
    sbatch = "$(dirname $(readlink /usr/local/bin/squeue))/sbatch --parsable --mem=100M -c1 -o /dev/null"
    job = teams.run("cleo", f"{sbatch} --gres=gpu:1 --wrap 'sleep 3000'")
    teams.expect(job, "State", "RUNNING")
    found = finding(lab, "team-type-escaped")
    assert found["evidence"] == [f"job {job} of cleo holds rtxa6000"]
    follow(lab, found)
    teams.start("nora", "--gres=gpu:rtxa6000:1")
