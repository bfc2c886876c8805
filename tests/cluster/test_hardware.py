from hypothesis import given
from hypothesis import strategies as st

from labslurm.cluster.hardware import Hardware, accept, describe_change, real_memory
from labslurm.facts.gpus import Card
from labslurm.facts.topology import Topology

CARD = Card(uuid="GPU-a", pci_address="0000:3b:00.0", minor=0, name="GeForce RTX 3090", memory_mb=24268)


def hardware(memory_mb=128000, cards=(CARD,), cores=8):
    shape = {"boards": 1, "sockets_per_board": 1, "cores_per_socket": cores, "threads_per_core": 1}
    return Hardware(topology=Topology(cpus=cores, memory_mb=memory_mb, **shape), cards=cards)


@given(st.integers(256, 8192) | st.integers(256, 2**24), st.integers(-1200, 1200))
def test_accepted_memory_always_leaves_a_margin_under_a_quarter(before, drift):
    now = max(256, before + drift)
    assert 0.75 * now < real_memory(accept(hardware(before), hardware(now)).topology.memory_mb) < now


def test_drift_and_a_driver_renaming_are_no_change():
    seen = hardware(127990, (CARD.model_copy(update={"name": "NVIDIA GeForce RTX 3090", "memory_mb": 24576}),))
    assert accept(None, seen) == seen
    assert accept(hardware(), seen) == hardware()
    assert describe_change(hardware(), seen) == []


def test_real_changes_are_described():
    other = CARD.model_copy(update={"uuid": "GPU-b", "name": "NVIDIA RTX A6000"})
    assert describe_change(hardware(), hardware(112000, (other,), cores=4)) == [
        "CPUs: 8 (1:1:8:1 boards:sockets:cores:threads) -> 4 (1:1:4:1 boards:sockets:cores:threads)",
        "memory: 128000 MB -> 112000 MB (a large drop: possibly a dead DIMM)",
        "GPU removed: GeForce RTX 3090 (GPU-a, PCI 0000:3b:00.0, minor 0)",
        "GPU added: NVIDIA RTX A6000 (GPU-b, PCI 0000:3b:00.0, minor 0)",
    ]


def test_a_new_minor_number_is_a_change():
    (line,) = describe_change(hardware(), hardware(cards=(CARD.model_copy(update={"minor": 1}),)))
    assert line.startswith("GPU changed")
