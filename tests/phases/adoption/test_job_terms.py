"""Whatever a job could do before an adoption, it can do after, or the plan says so."""

import pytest

from labslurm.cluster.doubts import doubts_about
from labslurm.config.model import Config
from labslurm.phases.adoption.carry import carry
from labslurm.phases.adoption.differences import against_hardware
from labslurm.phases.adoption.old_config import read_old_config

SHAPE = "CPUs=32 Sockets=1 CoresPerSocket=16 ThreadsPerCore=2 RealMemory=128000"
ONE_NODE = f"NodeName=a {SHAPE} Gres=gpu:4\nPartitionName=p Nodes=a Default=YES"


@pytest.fixture
def adopt(made):
    def carried_and_cluster(text, series="22.05", gres="", **options):
        conf = f"ClusterName=lab\nSlurmUser=slurm\n{text}\n"
        old = read_old_config({"slurm.conf": conf, "gres.conf": gres}, {})
        members = [made.member(name, cards=["Tesla T4"] * 4) for name in old.nodes]
        cards = {member.name: member.hardware.cards for member in members}
        carried = carry(old, series, cards, dict.fromkeys(cards, 128000), **options)
        cluster = made.cluster(members, **carried.config)
        assert options or not doubts_about(Config.model_validate(carried.config), cluster)
        return carried, cluster

    return carried_and_cluster


@pytest.mark.parametrize(
    ("key", "value", "jobs"),
    [("DefMemPerGPU", 32000, 4), ("DefMemPerNode", 128000, 1), ("DefMemPerNode", 64000, 2), ("DefMemPerCPU", 4000, 32)],
)
@pytest.mark.parametrize("separator", ["\n", " "], ids=["cluster", "partition"])
def test_as_many_jobs_fit_as_before(adopt, key, value, jobs, separator):
    carried, cluster = adopt(f"{ONE_NODE}{separator}{key}={value}")
    lowered = int({**cluster.settings, **cluster.partitions[0].settings}[key])
    assert lowered == cluster.nodes[0].real_memory // jobs
    assert any(f"{key} goes from {value} to {lowered}" in line for line in carried.changes)


def test_a_default_with_room_to_spare_stays(adopt):
    carried, cluster = adopt(f"{ONE_NODE}\nDefMemPerGPU=16000\nReturnToService=1")
    assert (cluster.settings["DefMemPerGPU"], carried.changes) == ("16000", [])


def test_fast_schedule_is_dropped_with_a_note(adopt):
    carried, cluster = adopt(f"FastSchedule=1\n{ONE_NODE}")
    assert "FastSchedule" not in cluster.settings
    assert carried.left_behind == ["FastSchedule=1: Slurm has long ignored it"]


@pytest.mark.parametrize(("series", "kept", "dropped"), [("24.05", "/a,/b", []), ("23.11", "/b", ["Prolog=/a"])])
def test_every_prolog_that_ran_is_kept(adopt, series, kept, dropped):
    carried, cluster = adopt(f"Prolog=/a\nProlog=/b\n{ONE_NODE}", series)
    assert cluster.settings["Prolog"] == kept
    assert [line.partition(":")[0] for line in carried.left_behind] == dropped


def test_a_node_in_no_partition_stays_closed(adopt):
    _, cluster = adopt(f"NodeName=desk {SHAPE}\n{ONE_NODE}")
    assert [partition.nodes for partition in cluster.partitions] == [("a",)]


def test_a_default_partition_that_is_new_is_an_open_one_and_is_told_of(adopt):
    text = f"NodeName=a {SHAPE}\nPartitionName=own Nodes=a AllowGroups=own\nPartitionName=open Nodes=a"
    carried, cluster = adopt(text)
    assert [partition.name for partition in cluster.partitions if partition.default] == ["open"]
    assert any("names no partition was refused, and will go to open" in line for line in carried.changes)
    assert "default" not in adopt(text, has_default=True)[0].config["partitions"]["open"]


def test_what_slurm_takes_is_carried(adopt):
    _, cluster = adopt(
        f"NodeName=a {SHAPE} Feature=gpu:a100,mem=1t\n"
        'PartitionName=gpu+long Nodes=a Default=YES MaxTime=-1 DefaultTime=30:00 AllowGroups="domain users"'
    )
    [partition] = cluster.partitions
    assert (partition.name, partition.allow_groups) == ("gpu+long", ("domain users",))
    assert (partition.settings["MaxTime"], partition.settings["DefaultTime"]) == ("INFINITE", "00:30:00")
    assert cluster.nodes[0].features == ("gpu:a100", "mem=1t")


def test_the_plan_names_autodetect_return_to_service_and_sockets(adopt):
    carried, cluster = adopt(ONE_NODE, gres="AutoDetect=nvml")
    assert [any(word in line for line in carried.changes) for word in ("AutoDetect", "ReturnToService")] == [True, True]
    line = "NodeName=a Sockets=2 CoresPerSocket=8 ThreadsPerCore=2 RealMemory=128000 Gres=gpu:4"
    old = read_old_config({"slurm.conf": line}, {}).nodes["a"]
    assert list(against_hardware(old, cluster.nodes[0])) == [
        "it says that its cores are in 2 sockets, but they are in 1"
    ]


@pytest.mark.parametrize(
    ("lines", "state", "spool"),
    [
        ("", "/var/spool/slurmctld", "/var/spool/slurmd"),
        ("StateSaveLocation=/var/spool/\nSlurmdSpoolDir=/var/spool", "/var/spool/slurmctld", "/var/spool/slurmd"),
        ("StateSaveLocation=/var/lib/s\nSlurmdSpoolDir=/var/lib/s/d", "/var/spool/slurmctld", "/var/lib/s/d"),
        ("StateSaveLocation=/var/lib/s\nSlurmdSpoolDir=/var/lib/d.%n", "/var/lib/s", "/var/spool/slurmd"),
        ("StateSaveLocation=/nfs/s\nSlurmctldHost=x\nSlurmctldHost=y", "/var/spool/slurmctld", "/var/spool/slurmd"),
    ],
)
def test_folders_that_are_not_slurms_own_move(adopt, lines, state, spool):
    carried, cluster = adopt(f"{lines}\n{ONE_NODE}")
    assert (carried.layout.state_dir, carried.layout.spool_dir) == (state, spool)
    assert cluster.settings.keys().isdisjoint(carried.moved_folders)


@pytest.mark.parametrize(
    "lines",
    [
        "SlurmctldHost=x(10.0.0.1)\nSlurmctldHost=y(10.0.0.2)",
        "BackupController=y\nBackupAddr=10.0.0.2\nControlMachine=x",
    ],
)
def test_a_backup_controller_is_given_up_in_words(adopt, lines):
    carried, cluster = adopt(f"{lines}\n{ONE_NODE}")
    assert carried.left_behind == ["the backup controller y: labslurm runs one, so its slurmctld is stopped"]
    assert not [key for key in cluster.settings if "backup" in key.lower()]
