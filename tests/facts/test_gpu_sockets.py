import pytest

from labslurm.agent import probe
from labslurm.facts.pci import PciDevice, gpu_sockets


@pytest.mark.parametrize(
    ("packages", "local", "by_slurm", "socket"),
    [
        (["0-1,4-5", "2-3,6-7"], "2-3,6-7", 2, 1),
        (["1,3", "0,2"], "0,2", 2, 0),
        (["0-3", "4-7"], "6-7", 2, 1),  # One of a socket's several NUMA nodes.
        (["0-3", "4-7"], "0-7", 2, None),
        (["0-3", "4-7"], "", 2, None),
        (["0-3", "4-7"], "4-7", 4, None),
        (["0-3"], "0-3", 1, None),
    ],
)
def test_a_card_has_a_socket_only_where_that_is_certain(tmp_path, packages, local, by_slurm, socket):
    for number, cpus in enumerate(packages * 2):
        (tmp_path / f"cpu/cpu{number}/topology").mkdir(parents=True)
        (tmp_path / f"cpu/cpu{number}/topology/core_siblings_list").write_text(f"{cpus}\n")
    (tmp_path / "local_cpulist").write_text(f"{local}\n")
    near = probe.near_sockets(str(tmp_path), probe.cpus_of_sockets(str(tmp_path)))
    card = PciDevice("0000:3B:00.0", "0x10de", "0x030200", "nvidia", tuple(near))
    assert gpu_sockets([card], by_slurm).get("0000:3b:00.0") == socket
