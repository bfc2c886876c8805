"""One node has a card in MIG mode between two whole ones, and another gets shards. The tests run in order."""

import re
from types import SimpleNamespace

import pytest
from lab import wait_until

from labslurm.onhost import job_summary

A100 = "0000:27:00.0"
CREATE = f"sudo nvidia-smi mig -i {A100} -cgi 3g.40gb,1g.10gb,1g.10gb -C"
LARGE, SMALL = "a100_80gb_3g.40gb", "a100_80gb_1g.10gb"
SETTINGS = {"accounting": {"max_gpus_per_user": 2}, "idle_gpus": {"warn_minutes": 60}}
SHARDS = {**SETTINGS, "nodes": {"shared": {"shards": 4}}}
TRY_DEVICES = "cat /dev/nvidia[0-9]* /dev/nvidia-caps/* 2>&1 | grep address | cut -d: -f2 | xargs"
MONITOR = "/dev/nvidia-caps/nvidia-cap2"  # open to all, and part of no instance


def start(lab, node, gres, more=""):
    """A job that says which device files it can open, and stays."""
    job = lab.start_job(f"-w {node} -c1 --gres={gres} {more}", f"{TRY_DEVICES} >/tmp/opened-$SLURM_JOB_ID; sleep 3000")
    opened = wait_until(lambda: lab.on(node, f"cat /tmp/opened-{job} 2>/dev/null", status=None))
    return job, set(opened.split()) - {MONITOR}


def waits_for(lab, job):
    def reason():
        state, why = lab.on("control", f"squeue -h -j {job} -o '%T %r'").split(maxsplit=1)
        assert state == "PENDING"
        return why != "None" and why

    return wait_until(reason)


def end(lab, *jobs):
    lab.on("control", f"scancel {' '.join(jobs)}")
    wait_until(lambda: not set(jobs) & set(lab.on("control", "squeue -h -o %i").split()))


def summary_of(lab, job):
    return job_summary.parse(lab.on("control", f"squeue -h -j {job} -O admin_comment:"))


def caps(*minors):
    return {"/dev/nvidia1", *(f"/dev/nvidia-caps/nvidia-cap{minor}" for minor in minors)}


def test_instances_become_types_of_their_own(lab):
    lab.configure(**SETTINGS)
    lab.on("mig", f"sudo nvidia-smi -i {A100} -mig 1")
    assert "is in MIG mode and has no instance" in lab.labslurm("install", status=1)
    lab.on("mig", CREATE)
    output = lab.labslurm("install")
    for gres in (f"{LARGE}:1", f"{SMALL}:1", f"{SMALL}:2", "rtx3090:1", "t4:1"):
        assert re.search(rf"passed .*mig\S*: a job with gpu:{gres} opens its own and no other", output)
    assert "No changes" in lab.labslurm("install")


def test_a_job_on_one_instance_cannot_open_anothers_files(lab):
    (first, its), (second, others) = start(lab, "mig", f"gpu:{SMALL}:1"), start(lab, "mig", f"gpu:{SMALL}:1")
    assert sorted([its, others], key=sorted) == [caps(201, 202), caps(210, 211)]
    end(lab, first, second)
    job, opened = start(lab, "mig", "gpu:t4:1")
    assert opened == {"/dev/nvidia2"}
    end(lab, job)


def test_the_sampler_tells_instances_apart(lab):
    lab.sandbox("load", "mig", "--card", "1", "--memory", "30000")
    (large, _), (small, _) = start(lab, "mig", f"gpu:{LARGE}:1"), start(lab, "mig", f"gpu:{SMALL}:1")
    for job, expected in ((large, (LARGE, 30000, 40192)), (small, (SMALL, 0, 9728))):
        [used] = wait_until(lambda job=job: (it := summary_of(lab, job)) and it.instances)
        assert (used.type, used.memory_peak_mib, used.memory_total_mib) == expected
    assert lab.on("mig", "sudo grep -c ^labslurm_gpu_instance_memory_used /run/labslurm-metrics/gpus.prom") == "3"
    end(lab, large, small)


def test_saved_facts_render_the_same(lab, tmp_path):
    lab.labslurm("facts", "--out", tmp_path / "facts")
    render = ("render", "--facts", tmp_path / "facts", "--out", tmp_path / "out")
    lab.labslurm(*render)
    assert (tmp_path / "out/gres.conf").read_text().strip() == lab.on("control", "cat /etc/slurm/gres.conf")
    (tmp_path / "facts/mig/mig-minors").unlink()
    assert "mig-minors" in lab.labslurm(*render, status=1)


@pytest.fixture(scope="module")
def bystander(lab):
    """A job that holds a MIG instance throughout, and a check that Slurm still knows which."""
    job, held = start(lab, "mig", f"gpu:{SMALL}:1")

    def check():
        assert lab.job_state(job) == "RUNNING"
        other, opened = start(lab, "mig", f"gpu:{SMALL}:1")
        assert opened & held == {"/dev/nvidia1"}
        assert f"gpu:{SMALL}:2(IDX" in lab.on("control", "scontrol -d show node mig | grep GresUsed")
        end(lab, other)

    yield SimpleNamespace(job=job, check=check)
    lab.on("control", f"scancel {job}", status=None)


def change_under(lab, settings, gres):
    """The install waits for the job that runs on the node, and does not end it."""
    job = lab.start_job(f"-w shared -c1 --gres={gres}", "until [ -e /tmp/done-$SLURM_JOB_ID ]; do sleep 1; done")
    lab.configure(**settings)
    install = lab.spawn("install", "--yes")
    wait_until(lambda: install.poll() is not None or "waiting for its jobs" in lab.node("shared"), 300)
    assert lab.job_state(job) == "RUNNING"
    assert "drain" not in lab.node("mig")
    lab.on("shared", f"touch /tmp/done-{job}")
    output = install.communicate(timeout=900)[0]
    assert install.returncode == 0, output
    wait_until(lambda: lab.on("control", f"sacct -nXPj {job} -o state") == "COMPLETED")
    return output


def test_shards_are_turned_on_under_running_jobs(lab, bystander):
    output = change_under(lab, SHARDS, "gpu:rtx3090:1")
    assert "Its memory is not fenced" in output
    for name in ("rtx3090", "t4"):
        assert re.search(rf"passed .*shared: a job with shard:{name}:1 opens one card and no other", output)
    bystander.check()
    assert "No changes" in lab.labslurm("install")


@pytest.fixture
def crowd(lab):
    """The hosts have too few cores for so many jobs. Slurm never oversubscribes a card or a shard."""
    lab.on("control", "sudo scontrol create PartitionName=crowd Nodes=shared OverSubscribe=FORCE:16")
    yield "-p crowd"
    lab.on("control", "sudo scontrol delete PartitionName=crowd")


def test_four_jobs_share_a_card_while_a_fifth_and_a_whole_card_job_wait(lab, crowd):
    jobs, opened = zip(*(start(lab, "shared", "shard:t4:1", crowd) for _ in range(4)), strict=True)
    assert list(opened) == [{"/dev/nvidia1"}] * 4
    fifth = lab.submit(f"{crowd} --mem=100M --gres=shard:t4:1")
    assert waits_for(lab, fifth) == "Resources"
    end(lab, jobs[0])
    wait_until(lambda: lab.job_state(fifth) == "RUNNING")
    end(lab, *jobs[1:])
    whole = lab.submit(f"{crowd} --mem=100M --gres=gpu:t4:1")
    assert waits_for(lab, whole) == "Resources"
    end(lab, fifth)
    wait_until(lambda: lab.job_state(whole) == "RUNNING")
    late = lab.submit(f"{crowd} --mem=100M --gres=shard:t4:1")
    assert waits_for(lab, late) == "Resources"
    end(lab, late, whole)


def test_a_job_with_shards_is_sampled_and_counted_as_its_part(lab):
    lab.sandbox("load", "shared", "70", "--card", "0")
    job, opened = start(lab, "shared", "shard:rtx3090:2")
    assert opened == {"/dev/nvidia0"}
    [card] = wait_until(lambda: (it := summary_of(lab, job)) and it.cards)
    assert (card.type, card.shards, card.utilization_percent) == ("rtx3090", 4, 70)
    verified = lab.labslurm("verify")
    assert re.search(r"not tested shared: a job with gpu:rtx3090:1 opens", verified)
    assert re.search(r"passed +shared: a job with shard:rtx3090:1 opens", verified)
    end(lab, job)
    wait_until(lambda: "gres/shard:rtx3090=2" in lab.on("control", f"sacct -nXPj {job} -o alloctres"))


def test_shards_count_against_the_limit(lab):
    lab.configure(**{**SHARDS, "accounting": {"max_gpus_per_user": 1}})
    lab.labslurm("install", "--yes")
    job, _ = start(lab, "shared", "shard:4")
    more = lab.submit("--mem=100M --gres=shard:1")
    assert waits_for(lab, more) == "QOSMaxGRESPerUser"
    end(lab, more, job)


def test_shards_stay_while_a_job_waits_for_them(lab):
    running = lab.start_job("--gres=shard:1")
    lab.configure(**SETTINGS)
    install = lab.spawn("install", "--yes")
    wait_until(lambda: install.poll() is not None or "waiting for its jobs" in lab.node("shared"), 300)
    late = lab.submit("--mem=100M --hold --gres=shard:1")
    end(lab, running)
    assert "would start without a GPU" in install.communicate(timeout=900)[0]
    assert install.returncode == 1
    assert lab.node("shared").startswith("idle")
    refusal = lab.labslurm("install", "--yes", status=1)
    lab.on("control", "sudo " + re.search(r"`(scancel [^`]*)`", refusal)[1])
    assert lab.job_state(late) == "CANCELLED"


def test_shards_are_turned_off_under_running_jobs(lab, bystander):
    change_under(lab, SETTINGS, "shard:1")
    assert "shard" not in lab.on("control", "cat /etc/slurm/slurm.conf /etc/slurm/gres.conf")
    bystander.check()
    end(lab, bystander.job)
    assert lab.open_cards("-w shared --gres=gpu:t4:1") == ["/dev/nvidia1"]


def test_a_reboot_drains_the_node_until_the_instances_are_back(lab):
    lab.sandbox("reboot", "mig")
    wait_until(lambda: "has 0 of its 3 MIG instances" in lab.node("mig"))
    assert "create them again, or run labslurm refresh-gres mig" in lab.node("mig")
    assert "do not survive a reboot" in lab.labslurm("doctor", status=1)
    lab.on("mig", CREATE)
    wait_until(lambda: lab.node("mig").startswith("idle"), 240)
    job, opened = start(lab, "mig", f"gpu:{LARGE}:1")
    assert opened == caps(147, 148)
    end(lab, job)


def test_other_instances_drain_the_node_until_they_are_accepted(lab):
    lab.on("mig", f"sudo nvidia-smi mig -i {A100} -dgi && sudo nvidia-smi mig -i {A100} -cgi 3g.40gb,3g.40gb -C")
    lab.on("mig", "sudo /usr/local/libexec/labslurm/check-health", status=1)
    assert "has 2 of its 3 MIG instances" in lab.node("mig")
    assert "--accept-fewer-gpus" in lab.labslurm("refresh-gres", "mig", "--yes", status=1)
    output = lab.labslurm("refresh-gres", "mig", "--yes", "--accept-fewer-gpus")
    assert f"a job with gpu:{LARGE}:2 opens its own and no other" in output
    job, opened = start(lab, "mig", f"gpu:{LARGE}:1")
    # The files of instances that are gone stay, and lead nowhere.
    assert opened & caps(147, 148, 156, 157) in (caps(147, 148), caps(156, 157))
    end(lab, job)
