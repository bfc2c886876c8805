import pytest

from labslurm.facts.slurm import parse_jobs, parse_nodes

NODE = """NodeName=gpu1 Arch=x86_64 CoresPerSocket=2
   CPUAlloc=1 CPUEfctv=2 CPUTot=2 CPULoad=0.50
   Gres=gpu:rtx3090:2(S:0),gpu:a100_80gb:1,nic:no_consume:1
   GresUsed=gpu:rtx3090:1(IDX:0,2),gpu:a100_80gb:0(IDX:N/A),nic:0
   NodeAddr=192.0.2.1 NodeHostName=gpu1 Version=22.05.8
   RealMemory=23040 AllocMem=100 FreeMem=1 Sockets=1 Boards=1
   State={state} ThreadsPerCore=1
   Partitions=main,big
   BootTime=2026-01-01T00:00:00 SlurmdStartTime=2026-01-01T00:00:05
   {reason}
"""


@pytest.mark.parametrize(
    ("state", "reason", "registered", "ours", "persons"),
    [
        ("MIXED", "", True, False, False),
        ("IDLE+DRAIN", "Reason=labslurm: behind [root@2026-01-01T00:00:09]", True, True, False),
        ("IDLE+DRAIN", "Reason=State=IDLE CPUTot=x [a] fan [root@2026-01-01T00:00:09]", True, False, True),
        ("DOWN+NOT_RESPONDING", "Reason=Not responding [slurm@2026-01-01T00:00:09]", False, False, False),
        ("IDLE+DRAIN+INVALID_REG", "Reason=Low RealMemory [slurm@2026-01-01T00:00:09]", False, False, False),
    ],
)
def test_nodes(state, reason, registered, ours, persons):
    node = parse_nodes(NODE.format(state=state, reason=reason))["gpu1"]
    assert (node.registered, node.held_by_us, node.held_by_person) == (registered, ours, persons)
    assert (node.gpus, node.gpus_used) == ({"rtx3090": 2, "a100_80gb": 1}, {"rtx3090": 1, "a100_80gb": 0})
    assert (node.cpus, node.partitions) == (2, ("main", "big"))


@pytest.mark.parametrize(
    ("state", "shown", "reason", "whose"),
    [
        ("DOWN+DRAIN", "new fans : Not responding", "new fans", "person"),
        ("DOWN+FAIL", "new fans : Not responding", "new fans", "person"),
        ("DOWN+DRAIN", "Low fan speed : Not responding", "Low fan speed", "person"),
        ("DOWN+DRAIN", "Not responding : Not responding", "Not responding", "person"),
        ("DOWN+DRAIN", "fans : left : Not responding : ResumeTimeout reached", "fans : left", "person"),
        ("DOWN", "new kernel : reboot issued : reboot complete", "new kernel", "person"),
        ("DOWN+DRAIN", "labslurm: behind : Not responding", "labslurm: behind", "us"),
        ("DOWN+DRAIN", "Low CPUs : Not responding", "Low CPUs", "slurm"),
        ("DOWN+DRAIN", "Prolog error : Not responding", "Prolog error", "slurm"),
        ("DOWN", "Not responding : ResumeTimeout reached", "ResumeTimeout reached", "slurm"),
    ],
)
def test_a_drain_keeps_its_owner_when_slurm_adds_to_the_reason_and_signs_it(state, shown, reason, whose):
    text = NODE.format(state=f"{state}+NOT_RESPONDING", reason=f"Reason={shown} [slurm@2026-01-01T00:00:09]")
    node = parse_nodes(text)["gpu1"]
    assert (node.reason, node.held_by_person, node.held_by_us) == (reason, whose == "person", whose == "us")


def test_jobs():
    running, waiting = parse_jobs(
        "7|ada|RUNNING|main|gpu[1-2]||UNLIMITED|gres:gpu:2|N/A|N/A|N/A|\n"
        "8_[1-3]|bo|PENDING|main,big||gpu1|1:00|N/A|gres:gpu:rtx3090:1|N/A|N/A|\n",
        "7|\n8_[1-3]|gpu3\n",
    )
    assert (running.nodes, running.gpu_types, str(running)) == (("gpu1", "gpu2"), (), "job 7 of ada (running)")
    assert (waiting.named_nodes, waiting.gpu_types) == (("gpu1", "gpu3"), ("rtx3090",))
    assert waiting.partitions == ("main", "big")


@pytest.mark.parametrize(
    ("left", "words"),
    [("365-00:00:00", ""), ("364-23:59:56", ""), ("30-00:00:00", ", 30-00:00:00 left"), ("3:00", ", 3:00 left")],
)
def test_the_year_that_backfill_gives_a_job_with_no_limit_is_not_shown(left, words):
    [job] = parse_jobs(f"7|ada|RUNNING|main|gpu1||{left}|N/A|N/A|N/A|N/A|\n")
    assert str(job) == f"job 7 of ada (running{words})"


@pytest.mark.parametrize(
    ("state", "cpus", "wakes"),
    [
        ("MIXED+NOT_RESPONDING+POWERING_UP", 1, True),
        ("ALLOCATED+POWERED_DOWN", 2, True),
        ("IDLE+NOT_RESPONDING+POWERING_UP", 0, False),
        ("IDLE+POWERED_DOWN", 0, False),
        ("MIXED+POWER_DOWN", 1, False),
    ],
)
def test_a_node_that_wakes_for_a_job(state, cpus, wakes):
    shown = NODE.format(state=state, reason="").replace("CPUAlloc=1", f"CPUAlloc={cpus}")
    assert parse_nodes(shown)["gpu1"].wakes_for_job == wakes
