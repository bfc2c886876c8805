"""The outputs in samples/ are model-written, in the shapes of three generations of driver. They are no recordings."""

from pathlib import Path

import pytest

from labslurm.facts.gpus import SmiOutput, read_gpus
from labslurm.facts.topology import parse_slurmd_c


@pytest.mark.parametrize(
    ("name", "cards", "shape"),
    [
        ("old-driver", [("0000:02:00.0", 0, 11178), ("0000:03:00.0", 1, 12196)], (12, 1, 64316)),
        (
            "minors-out-of-order",
            [(f"0000:{bus}:00.0", minor, 81920) for bus, minor in (("07", 2), ("0f", 3), ("87", 0), ("c1", 1))],
            (256, 8, 2063927),
        ),
        ("cloud-domains", [("0001:00:00.0", 0, 95830), ("0002:00:00.0", 1, 95830)], (80, 1, 644836)),
    ],
)
def test_a_whole_machine(name, cards, shape):
    folder = Path(__file__).with_name("samples") / name
    seen = read_gpus(SmiOutput(0, (folder / "nvidia-smi.xml").read_text()), None).cards
    topology = parse_slurmd_c((folder / "slurmd-C.txt").read_text())
    assert [(card.pci_address, card.minor, card.memory_mb) for card in seen] == cards
    assert (topology.cpus, topology.sockets, topology.memory_mb) == shape
