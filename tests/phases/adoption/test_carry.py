"""Old config files, through labslurm.yml, to the new ones."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.phases.adoption import blockers, differences
from labslurm.phases.adoption.carry import carry
from labslurm.phases.adoption.found import Found
from labslurm.phases.adoption.old_config import read_old_config
from labslurm.plan.conf_needs import Need
from labslurm.plan.conf_text import parse_slurm_conf

BASE = "ClusterName=Lab1\nSlurmUser=slurm\nStateSaveLocation=/var/spool/slurmctld\n"
NODE = "NodeName=a CPUs=32 CoresPerSocket=16 ThreadsPerCore=2 RealMemory=128000"
T4, A100 = "Tesla T4", "NVIDIA A100-SXM4-40GB"


class Adopted:
    def __init__(self, made, text, gres="", cgroup="", **hardware):
        self.old = read_old_config({"slurm.conf": BASE + text, "gres.conf": gres, "cgroup.conf": cgroup}, {})
        members = [made.member(name, **hardware) for name in self.old.nodes]
        self.carried = carry(self.old, "22.05", {member.name: member.hardware.cards for member in members})
        self.cluster = made.cluster(members, **self.carried.config)
        self.files = made.files(members, **self.carried.config)
        self.conf = parse_slurm_conf(self.files["slurm.conf"])

    @property
    def must_end(self):
        return differences.why_jobs_must_end(self.old.nodes["a"], self.cluster.nodes[0])


@pytest.mark.parametrize(
    ("line", "processors"),
    [
        ("", (1, 1)),
        ("CPUs=32", (32, 32)),
        ("Procs=8 ThreadsPerCore=2", (8, 4)),
        ("Sockets=2 CoresPerSocket=8 ThreadsPerCore=2", (32, 16)),
        ("CPUs=16 Sockets=2 CoresPerSocket=8 ThreadsPerCore=2", (16, 16)),
        ("CPUs=24 Boards=1 SocketsPerBoard=1 CoresPerSocket=16 ThreadsPerCore=1", (16, 16)),
        ("CPUs=10 CoresPerSocket=4", (4, 4)),
    ],
)
def test_a_node_has_the_processors_that_slurm_would_infer(line, processors):
    assert read_old_config({"slurm.conf": f"NodeName=a {line}"}, {}).nodes["a"].processors == processors


@pytest.mark.parametrize(
    ("gres", "lines", "cards", "minors", "new", "safe"),
    [
        ("gpu:2", "Name=gpu File=/dev/nvidia[0-1]", [T4, T4], (), "gpu:t4:2", True),
        ("gpu:2", "Name=gpu File=/dev/nvidia[0-1]", [T4, T4], (1, 0), "gpu:t4:2", False),
        ("gpu:1", "Name=gpu File=/dev/nvidia0", [T4, T4], (), "gpu:t4:2", False),
        ("gpu:3", "Name=gpu File=/dev/nvidia[0-2]", [T4, A100, T4], (), "gpu:t4:2,gpu:a100_40gb:1", False),
        ("gpu:Tesla:2", "NodeName=a Name=gpu Type=tesla File=/dev/nvidia[0,1]", [T4, T4], (), "gpu:Tesla:2", True),
        ("gpu:2080:1", "Name=gpu Type=2080 File=/dev/nvidia0", [T4], (), "gpu:2080:1", True),
        ("gpu:t4:1,gpu:a100-sxm4:1", "AutoDetect=nvml", [T4, A100], (), "gpu:t4:1,gpu:a100-sxm4:1", True),
        (
            "gpu:big:1,gpu:small:1",
            "Name=gpu Type=small File=/dev/nvidia0\nName=gpu Type=big File=/dev/nvidia1",
            [T4, A100],
            (),
            "gpu:small:1,gpu:big:1",
            False,
        ),
        ("gpu:1,mps:100", "Name=gpu File=/dev/nvidia0", [T4], (), "gpu:t4:1", False),
    ],
)
def test_gpu_types_are_kept_and_jobs_wait_only_where_indices_change(made, gres, lines, cards, minors, new, safe):
    adopted = Adopted(made, f"{NODE} Gres={gres}", lines, cards=cards, minors=minors)
    assert adopted.cluster.nodes[0].gres == new
    assert (adopted.must_end is None) == safe


def test_other_cores_need_an_empty_node_and_other_memory_does_not(made):
    assert Adopted(made, "NodeName=a CPUs=32").must_end == "its CPUs change"
    adopted = Adopted(made, NODE, memory_mb=64000)
    assert adopted.must_end is None
    assert list(differences.against_hardware(adopted.old.nodes["a"], adopted.cluster.nodes[0])) == [
        "it says 128000 MB of memory, but there are 64000 MB"
    ]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "SelectType=select/cons_res\nSelectTypeParameters=CR_CPU\nProctrackType=proctrack/pgid",
        "selecttype=select/cons_tres\nTaskPlugin=affinity,cgroup\nSlurmdPort=7003\nSwitchType=switch/none",
        "SlurmdSpoolDir=/srv/slurmd/\nJobAcctGatherType=jobacct_gather/linux\nTaskPlugin=task/none",
    ],
)
def test_nothing_that_jobs_or_the_queue_rely_on_changes(made, text):
    adopted = Adopted(made, f"{text}\n{NODE}\nPartitionName=p Nodes=a")
    assert differences.changed_keys(adopted.old, adopted.files, Need.IDLE) == []
    assert differences.changed_keys(adopted.old, adopted.files, Need.REFUSED) == []
    assert "DefMem" not in adopted.files["slurm.conf"]
    assert adopted.carried.left_behind == []


def test_defaults_are_not_written_down(made):
    text = "MpiDefault=none\nSlurmdTimeout=300\nKillWait=60\nReturnToService=2\nSlurmdPidFile=/x\nDefMemPerCPU=100"
    settings = Adopted(made, f"{text}\n{NODE}").carried.config["slurm"]["settings"]
    assert {key: value for key, value in settings.items() if value} == {"KillWait": 60, "DefMemPerCPU": 100}


def test_default_lines_node_sets_and_the_last_default_partition(made):
    text = """
    NodeName=DEFAULT Weight=3
    NodeName=a Feature=fast,ib
    NodeName=DEFAULT Weight=9
    NodeName=b[1-2]
    NodeSet=quick Feature=fast
    PartitionName=early Nodes=b1 Default=YES
    PartitionName=DEFAULT MaxTime=1:00:00 AllowGroups=staff,phd
    PartitionName=late Nodes=quick,b2 Default=yes DefaultTime=2:00:00 Priority=4 State=DOWN
    PartitionName=empty
    """
    carried = Adopted(made, text).carried
    assert carried.config["nodes"] == {
        "a": {"features": ["fast", "ib"], "settings": {"Weight": 3}},
        "b[1-2]": {"settings": {"Weight": 9}},
    }
    late = {"nodes": "a,b2", "default": True, "allow_groups": ["staff", "phd"], "max_time": "1:00:00"}
    assert carried.config["partitions"] == {
        "early": {"nodes": "b1"},
        "late": {**late, "settings": {"Priority": 4, "State": "DOWN"}},
    }
    assert carried.left_behind == ["PartitionName=empty: it has no nodes"]


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("JobSubmitPlugins=lua", "JobSubmitPlugins=lua: labslurm's build has no lua plugin"),
        ("SlurmUser=root", "SlurmUser=root: slurmctld runs as slurm"),
        (
            "JobCompPass=hunter2",
            "JobCompPass=...: it cannot hold a password or a token, since every user can read slurm.conf; "
            "keep job records with `accounting`, or let that server admit the slurm account without one",
        ),
        ("DownNodes=a State=DOWN", "DownNodes=a State=DOWN: labslurm.yml has no such lines"),
        ("Include /gone.conf", "Include /gone.conf: labslurm.yml has no such lines"),
    ],
)
def test_what_cannot_be_carried_is_told(made, line, told):
    assert Adopted(made, f"{line}\n{NODE}").carried.left_behind == [told]


def test_limits_that_were_off_stay_off(made):
    files = Adopted(made, f"TaskPlugin=task/cgroup\n{NODE}", cgroup="ConstrainDevices=yes\nMaxRAMPercent=90").files
    keys = [line for line in files["cgroup.conf"].splitlines() if "=" in line]
    assert keys == ["ConstrainDevices=yes", "AllowedSwapSpace=0", "MaxRAMPercent=90"]


@pytest.mark.parametrize(("amount", "refused"), [("125G", True), ("100G", False), ("0", False), ("1T", False)])
def test_a_waiting_job_must_still_fit(made, amount, refused):
    adopted = Adopted(made, f"{NODE}\nPartitionName=p Nodes=a")
    assert bool(list(blockers.check_waiting_memory(f"7|p|{amount}\n", adopted.old, adopted.cluster))) == refused


@pytest.mark.parametrize(
    ("version", "remedy"),
    [("slurm-wlm 21.08.5", "Upgrade it by hand to 22.05"), ("slurm 31.05.0", "Upgrade labslurm"), (None, "--adopt")],
)
def test_a_series_that_cannot_be_built_is_refused_with_the_way_forward(version, remedy):
    [finding] = blockers.check_found({"head": Found(version=version, conf="/etc/slurm/slurm.conf")}, "head")
    assert remedy in finding.remedy


WORDS = "NodeName= PartitionName= NodeSet= Nodes= Gres= CPUs= SlurmdPort= MaxTime= gpu : , a DEFAULT ALL 2 0 x=".split()  # noqa: SIM905


@given(st.lists(st.sampled_from([*WORDS, " ", "\n", '"', "\\", "#"]), max_size=30).map("".join))
def test_any_config_is_read_without_a_crash(text):
    old = read_old_config({"slurm.conf": text}, {})
    carried = carry(old, "22.05", dict.fromkeys(old.nodes, ()))
    assert all(node.processors[0] >= 1 for node in old.nodes.values())
    assert set(carried.config.get("partitions", ())) <= set(old.partitions)
