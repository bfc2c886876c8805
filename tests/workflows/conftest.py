import pytest
from in_memory.lab import Lab
from in_memory.machine import MUNGE_KEY
from in_memory.slurm import CONF

SHAPE = "CPUs=16 Boards=1 SocketsPerBoard=1 CoresPerSocket=16 ThreadsPerCore=1 RealMemory=60000"
OLD_CONF = f"""ClusterName=old
SlurmctldHost=head
SlurmUser=slurm
StateSaveLocation=/var/spool/slurmctld
SlurmdSpoolDir=/var/spool/slurmd
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup,task/affinity
GresTypes=gpu
MaxArraySize=77
NodeName=a {SHAPE} Gres=gpu:rtx3090:2
NodeName=b {SHAPE} Gres=gpu:t4:1
PartitionName=main Nodes=a,b Default=YES
"""
OLD_GRES = "NodeName=a Name=gpu Type=rtx3090 File=/dev/nvidia[0-1]\nNodeName=b Name=gpu Type=t4 File=/dev/nvidia0\n"


@pytest.fixture
def bare(tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        yield Lab(tmp_path, patch)


@pytest.fixture
def lab(bare):
    bare.run("install")
    return bare


@pytest.fixture
def by_hand(bare):
    """A cluster that labslurm did not install."""
    for name in ("head", "a", "b"):
        host = bare.world.hosts[name]
        host.files |= {CONF: OLD_CONF.encode(), "/etc/slurm/gres.conf": OLD_GRES.encode(), "/usr/sbin/slurmd": b""}
        host.files[MUNGE_KEY] = host.loaded_key = b"old key"
        host.prefix, host.active = "/usr", {"munge", "slurmctld" if name == "head" else "slurmd"}
    bare.world.slurm.conf, bare.world.slurm.starts = OLD_CONF, {"a": 1, "b": 1}
    return bare
