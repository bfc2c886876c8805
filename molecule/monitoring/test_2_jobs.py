"""Two tasks on a node whose minor numbers are reversed, one busy and one idle. The tests run in order."""

import re
from dataclasses import dataclass

import pytest
from lab import wait_until

from labslurm.onhost import job_summary

# A name that looks like the line in which scontrol shows a job's cards.
NAME = "$'x\\n     Nodes=gpu CPU_IDs=0 Mem=1 GRES=gpu:rtx3090:2(IDX:0-1)\\n'"
SCRIPT = "nvidia-smi -L; head -c 60M /dev/zero | tail -c 60M | sleep 3000"


@dataclass
class Job:
    id: str
    uuid: str  # of the card that the kernel lets it open


@pytest.fixture(scope="module")
def jobs(lab, watched, mailbox):
    """The busy one and the idle one."""
    cards = lab.hosts()["gpu"]["cards"]
    assert [card["minor"] for card in cards] == [1, 0]
    mailbox.messages.clear()
    lab.sandbox("load", "gpu", 90, "--card", 0, "--memory", 20000)
    lab.sandbox("load", "gpu", 0, "--card", 1, "--memory", 300)
    array = lab.submit(f"--array=1-2 --gres=gpu:1 --mem=200M -J {NAME} -o /tmp/sampled-%a", SCRIPT)

    def opened():
        found = re.findall(r"sampled-(\d):.*UUID: (\S+)\)", lab.on("gpu", "grep -H UUID /tmp/sampled-*", status=None))
        return len(found) == 2 and {uuid: f"{array}_{task}" for task, uuid in found}

    holders = wait_until(opened)
    yield [Job(holders[card["uuid"]], card["uuid"]) for card in cards]
    lab.on("control", f"scancel {array}")
    lab.sandbox("load", "gpu", 0, "--memory", 0)
    watched.install()


def comment(lab, job):
    return lab.on("control", f"squeue -h -j {job.id} -O admin_comment:")


def figures(text):
    summary = job_summary.parse(text)
    return [(it.uuid, it.utilization_percent, it.memory_peak_mib) for it in summary.cards] if summary else []


def subjects(mailbox):
    return [it["Subject"] for it in mailbox.messages if it.recipients == ["admin@lab.example"]]


def test_each_job_gets_its_own_figures(lab, jobs):
    busy, idle = jobs
    lab.on("control", f"sudo scontrol update JobId={busy.id} AdminComment='Ticket 7'")
    assert "denied" in lab.on("control", f"scontrol update JobId={idle.id} AdminComment=mine", status=1)
    assert wait_until(lambda: figures(comment(lab, busy))) == [(busy.uuid, 90, 20000)]
    assert wait_until(lambda: figures(comment(lab, idle))) == [(idle.uuid, 0, 300)]
    held = {f'labslurm_gpu_job{{uuid="{job.uuid}",job_id="{job.id}",user="admin"}} 1' for job in jobs}
    wait_until(lambda: held <= set(lab.on("gpu", "sudo cat /run/labslurm-metrics/gpus.prom").splitlines()))


def test_the_idle_ones_owner_is_warned_once_and_the_job_goes_on(lab, jobs, mailbox):
    _, idle = jobs
    wait_until(lambda: subjects(mailbox), 180)
    warned = wait_until(lambda: (it := job_summary.parse(comment(lab, idle))).idle_warning is not None and it)
    assert f"The GPUs of job {idle.id} have been idle" in lab.on("gpu", "cat /tmp/sampled-*")
    wait_until(lambda: job_summary.parse(comment(lab, idle)).until > warned.until, 180)
    assert subjects(mailbox) == [f"lab: idle GPUs in job {idle.id}"]
    assert [lab.job_state(job.id) for job in jobs] == ["RUNNING", "RUNNING"]


def test_with_the_second_key_it_is_cancelled_after_a_warning_that_says_so(lab, jobs, watched, mailbox):
    busy, idle = jobs
    mailbox.messages.clear()
    output = watched.install(idle_gpus={"warn_minutes": 0.1, "cancel_minutes": 0.3})
    assert "will be cancelled" in output
    wait_until(lambda: len(subjects(mailbox)) == 2, 240)
    assert subjects(mailbox) == [f"lab: idle GPUs in job {idle.id}", f"lab: job {idle.id} cancelled, with idle GPUs"]
    wait_until(lambda: lab.job_state(idle.id) == "CANCELLED")
    assert lab.job_state(busy.id) == "RUNNING"


def test_the_figures_outlive_the_metrics(lab, jobs):
    busy, idle = jobs
    lab.on("control", f"scancel {busy.id}")
    lab.as_root("control", "systemctl stop labslurm-prometheus && rm -r /var/lib/private/labslurm-prometheus/*")
    lab.on("control", "sudo systemctl start labslurm-prometheus")

    def recorded(job):
        return wait_until(lambda: lab.on("control", f"sacct -nXP -j {job.id} -o AdminComment"))

    assert figures(recorded(busy)) == [(busy.uuid, 90, 20000)]
    assert figures(recorded(idle)) == [(idle.uuid, 0, 300)]
    assert recorded(busy).startswith("Ticket 7 labslurm{")
    assert job_summary.parse(recorded(idle)).cancelled_as_idle
    assert 60 <= job_summary.parse(recorded(busy)).ram_peak_mib < 200
    [row] = [it for it in lab.json("usage")["rows"] if it["user"] == "admin"]
    assert 0 < row["gpu_hours_used"] < 0.9 * row["gpu_hours_sampled"] <= row["gpu_hours"]
