import re
from collections import defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.cluster.gpu_type import gpu_type
from labslurm.facts.gpus import Card


def type_of(name, memory_mb=None, overrides=None):
    card = Card(uuid="GPU-1", pci_address="0000:01:00.0", minor=0, name=name, memory_mb=memory_mb)
    return gpu_type(card, overrides or {})


@pytest.mark.parametrize(
    ("name", "memory_mb", "expected"),
    [
        ("NVIDIA GeForce RTX 3090", 24576, "rtx3090"),
        ("GeForce RTX 2080 Ti", 11019, "rtx2080ti"),
        ("NVIDIA GeForce RTX 4070 Ti SUPER", 16376, "rtx4070tisuper"),
        ("NVIDIA GeForce RTX 4090 D", 24564, "rtx4090d"),
        ("NVIDIA GeForce RTX 4090 Laptop GPU", 16376, "rtx4090_laptop"),
        ("NVIDIA RTX A6000", 46068, "rtxa6000"),
        ("NVIDIA RTX 6000 Ada Generation", 49140, "rtx6000ada"),
        ("Tesla T4", 15360, "t4"),
        ("NVIDIA A100-SXM4-80GB", 81920, "a100_80gb"),
        ("NVIDIA A100-PCIE-40GB", 40960, "a100_40gb"),
        ("NVIDIA H100 PCIe", 81559, "h100_pcie"),
        ("NVIDIA TITAN RTX", 24576, "titanrtx"),
        ("Quadro 6000", 6144, "quadro6000"),
        ("NVIDIA R300-SXM8-512GB HBM5", None, "r300_512gb"),
        ("NVIDIA GeForce RTX 3080", 10018, "rtx3080"),
        ("NVIDIA GeForce RTX 3080", 12053, "rtx3080_12gb"),
        ("NVIDIA GeForce RTX 3080", 12288, "rtx3080_12gb"),
        ("Graphics Device", 24576, "unnamed_24gb"),
        ("NVIDIA Graphics Device", 23028, "unnamed_24gb"),
    ],
)
def test_types(name, memory_mb, expected):
    assert type_of(name, memory_mb) == expected


@pytest.mark.parametrize("key", ["NVIDIA GeForce RTX 3090", "GeForce RTX 3090", "rtx 3090", "rtx3090"])
def test_an_override_survives_a_renaming_and_takes_no_other_product(key):
    assert type_of("NVIDIA GeForce RTX 3090", overrides={key: "mine"}) == "mine"
    assert type_of("NVIDIA GeForce RTX 3090 Ti", overrides={key: "mine"}) == "rtx3090ti"


def test_only_renamings_and_form_factors_share_a_type(samples):
    products = defaultdict(set)
    for name in (samples / "gpu-names.txt").read_text().splitlines():
        products[type_of(name)].add(name.removeprefix("NVIDIA "))
        assert type_of(f"NVIDIA {name}") == type_of(name.removeprefix("NVIDIA "))
    assert {derived for derived, names in products.items() if len(names) > 1} == {"a100_80gb", "v100_16gb"}


@given(st.text() | st.text("0123456789 GBgb-"), st.none() | st.integers(0, 2**21))
def test_any_name_gives_a_valid_type_that_the_vendor_prefix_does_not_change(name, memory_mb):
    assert re.fullmatch(r"[a-z][a-z0-9_.]*", type_of(name, memory_mb))
    assert type_of(f"NVIDIA {name}", memory_mb) == type_of(name, memory_mb)


@given(
    st.sampled_from([("RTX 4060 Ti", 8), ("RTX 4060 Ti", 16), ("RTX 4090", 24), ("RTX 4090", 48)]), st.floats(0.93, 1)
)
def test_ecc_and_driver_reservations_do_not_change_the_type(product, usable):
    name, size_gb = product
    assert type_of(name, int(size_gb * 1024 * usable)) == type_of(name, size_gb * 1024)
