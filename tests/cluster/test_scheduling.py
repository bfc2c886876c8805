from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.catalog.paths import Layout
from labslurm.cluster.build import build_cluster
from labslurm.cluster.hardware import Hardware
from labslurm.cluster.job_defaults import gpu_default
from labslurm.cluster.model import Controller
from labslurm.config.model import Config
from labslurm.config.scheduling import Scheduling
from labslurm.plan.conf_changes import compare
from labslurm.render.slurm import render_config

A100, RTX2080TI, RTX3090 = "NVIDIA A100 80GB PCIe", "NVIDIA GeForce RTX 2080 Ti", "NVIDIA GeForce RTX 3090"
MEMORY_MB = {A100: 81920, RTX2080TI: 11264, RTX3090: 24576}
NEW = {name: True for name, field in Scheduling.model_fields.items() if field.annotation is bool}


@pytest.fixture(scope="session")
def machine(made):
    def make(name, cards=(), sockets=1, near=(), **shape):
        """`cores` are those of one socket, and `near` has the socket of each card."""
        member = made.member(name, cards=cards, **shape)
        old = member.hardware.topology
        topology = old.model_copy(update={"sockets_per_board": sockets, "cpus": old.cpus * sockets})
        sized = tuple(card.model_copy(update={"memory_mb": MEMORY_MB[card.name]}) for card in member.hardware.cards)
        places = {card.pci_address: socket for card, socket in zip(sized, near, strict=False)}
        return replace(member, hardware=Hardware(topology=topology, cards=sized), gpu_sockets=places)

    return make


@pytest.fixture
def mixed(machine):
    return [
        machine("large", [A100] * 4, 2, [0, 0, 1, 1], cores=32, memory_mb=512000),
        machine("small", [RTX2080TI] * 4, memory_mb=64000),
        machine("plain", cores=4, memory_mb=16000),
    ]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"MemSpecLimit": 27904}, {"DefMemPerCPU": "3000", "DefCpuPerGPU": "16"}),
        ({"MemSpecLimit": "21G"}, {"DefMemPerCPU": "3200", "DefCpuPerGPU": "16"}),
        ({"corespeccount": 2}, {"DefMemPerCPU": "4425", "DefCpuPerGPU": "14"}),
        ({"CpuSpecList": "0-2,31"}, {"DefMemPerCPU": "4765", "DefCpuPerGPU": "12"}),
        ({"RestrictedCoresPerGPU": 4}, {"DefMemPerCPU": "3872", "DefCpuPerGPU": "8"}),
        ({"RestrictedCoresPerGPU": 1}, {"DefMemPerCPU": "3872", "DefCpuPerGPU": "16"}),
    ],
)
def test_job_defaults_leave_what_a_node_keeps(made, machine, settings, expected):
    cluster = made.cluster([machine("n", [RTX3090] * 2)], nodes={"n": {"settings": settings}})
    assert cluster.partitions[0].settings == {"MaxTime": "INFINITE", **expected}


@pytest.mark.parametrize(
    ("cores", "cards", "slurm", "kept"),
    [
        (16, 2, {}, 6),
        (16, 2, {"version": "26.05"}, 6),
        (2, 1, {}, 1),
        (2, 2, {}, 0),
        (16, 0, {}, 0),
        (16, 2, {"version": "22.05"}, 0),
        (16, 2, {"settings": {"SelectTypeParameters": "CR_Socket_Memory"}}, 0),
    ],
)
def test_cores_are_kept_for_each_card(made, machine, cores, cards, slurm, kept):
    [node] = made.cluster([machine("n", [RTX3090] * cards, cores=cores)], scheduling=NEW, slurm=slurm).nodes
    assert node.number("RestrictedCoresPerGPU") == kept


@pytest.mark.parametrize(
    ("cores", "config", "is_kept"),
    [
        (16, {"scheduling": NEW}, True),
        (32, {"scheduling": NEW}, False),
        (16, {}, False),
        (16, {"scheduling": NEW, "slurm": {"version": "22.05"}}, False),
        (16, {"scheduling": NEW, "slurm": {"settings": {"MaxMemPerCPU": None}}}, False),
        (16, {"scheduling": NEW, "partitions": {"p": {"settings": {"DefMemPerNode": "64G"}}}}, False),
    ],
)
def test_memory_goes_with_cpus_on_like_nodes_that_keep_cores(made, machine, cores, config, is_kept):
    cluster = made.cluster([machine("a", [RTX3090] * 2, cores=16), machine("b", [RTX3090] * 2, cores=cores)], **config)
    node, limit = cluster.nodes[0], int(cluster.partitions[-1].settings.get("MaxMemPerCPU", 0))
    assert bool(limit) == is_kept
    assert not limit or node.job_memory <= limit * node.job_cpus < node.job_memory + node.job_cpus


@given(
    sockets=st.sampled_from([1, 2, 4]),
    cores=st.integers(1, 48),
    near=st.lists(st.integers(0, 3), min_size=1, max_size=8),
    name=st.sampled_from(["head", "n"]),
)
def test_every_card_can_run_a_job_beside_one_without(made, machine, sockets, cores, near, name):
    member = machine(name, [RTX3090] * len(near), sockets, [socket % sockets for socket in near], cores=cores)
    cluster = made.cluster([member], scheduling=NEW)
    [node], (cpus, memory) = cluster.nodes, gpu_default(cluster.partitions[0].settings)
    kept = node.number("RestrictedCoresPerGPU")
    assert kept * len(near) < node.job_cores
    assert memory * len(near) <= node.job_memory
    assert cpus * len(near) <= node.job_cpus or node.job_cores < len(near)
    for gpu in node.offered if kept else ():
        assert (len(gpu.cores), gpu.cores[0] % cores) == (cores, 0)
        assert kept * sum(other.cores == gpu.cores for other in node.offered) <= cores - node.spec_cores


def test_cores_are_a_cards_socket_and_come_without_a_drain(made, mixed):
    files = made.files(mixed, scheduling=NEW)
    lines = [line.split()[3::2] for line in files["gres.conf"].splitlines() if line.startswith("NodeName=large")]
    assert lines == [["File=/dev/nvidia[0-1]", "Cores=0-31"], ["File=/dev/nvidia[2-3]", "Cores=32-63"]]
    assert compare(made.files(mixed), files).reshaped_nodes == set()


@pytest.mark.parametrize("near", [[], [0]])
def test_a_node_that_does_not_place_every_card_gets_no_cores_and_a_note(made, machine, near):
    cluster = made.cluster([machine("n", [RTX3090] * 2, 2, near)], scheduling=NEW)
    assert "Cores=" not in render_config(cluster, Layout())["gres.conf"]
    assert cluster.nodes[0].settings == {}
    assert "no cores can be kept" in cluster.warnings[0]


@pytest.mark.parametrize(
    ("shape", "own", "expected"),
    [
        ({"cores": 32}, {}, {"CoreSpecCount": "2", "MemSpecLimit": "4096"}),
        ({"cores": 4, "memory_mb": 16000}, {}, {"CoreSpecCount": "1", "MemSpecLimit": "1872"}),
        ({"cores": 2, "memory_mb": 4000}, {}, {}),
        ({"cores": 4, "cards": [RTX3090] * 4}, {}, {"MemSpecLimit": "4096"}),
        ({}, {"CpuSpecList": "0", "memspeclimit": "9000"}, {"CpuSpecList": "0", "memspeclimit": "9000"}),
    ],
)
def test_a_controller_that_computes_keeps_room(made, machine, shape, own, expected):
    config = {"scheduling": {"reserve_for_controller": True}, "nodes": {"head": {"settings": own}}}
    head, other = made.cluster([machine("head", **shape), machine("other")], **config).nodes
    assert (head.settings, other.settings) == (expected, {})


def test_weights_rise_with_the_cards_unless_one_is_given(made, mixed):
    def weights(members, **config):
        return [node.number("Weight") for node in made.cluster(members, scheduling=NEW, **config).nodes]

    assert weights(mixed) == [80, 1, 11]
    assert weights(mixed, nodes={"plain": {"settings": {"weight": 5}}}) == [0, 5, 0]
    assert weights(mixed[:1]) == [0]


def test_each_kind_of_node_gives_its_own_share(made, mixed):
    cluster = made.cluster(mixed, scheduling=NEW, partitions={"all": {"max_time": "2-0"}})
    assert [partition.name for partition in cluster.partitions] == ["cpu", "rtx2080ti", "a100_80gb", "all"]
    assert [partition.default for partition in cluster.partitions] == [False, False, False, True]
    assert len({partition.settings["MaxTime"] for partition in cluster.partitions} - {"INFINITE"}) == 1
    assert gpu_default(cluster.partitions[2].settings) == (24, 92928)
    lines = render_config(cluster, Layout())["slurm.conf"].splitlines()
    backfill = "SchedulerParameters=bf_max_job_test=10000,bf_max_time=60,bf_continue,bf_interval=5"
    assert {"JobSubmitPlugins=all_partitions", backfill} <= set(lines)


@pytest.mark.parametrize(
    "config",
    [
        {"partitions": {"main": {"allow_groups": ["vision"]}}},
        {"partitions": {"main": {}, "short": {"nodes": "small"}}},
        {"slurm": {"settings": {"JobSubmitPlugins": "require_timelimit"}}},
    ],
)
def test_no_job_is_routed_past_the_administrators_terms(made, mixed, config):
    cluster = made.cluster(mixed, scheduling=NEW, **config)
    assert not any(partition.is_share for partition in cluster.partitions)
    assert any("much less than their share of large" in warning for warning in cluster.warnings)


def test_like_nodes_need_no_more_partitions(made, machine):
    members = [machine("a", [RTX3090] * 2), machine("b", [RTX2080TI] * 2, cores=20), machine("c")]
    assert [partition.name for partition in made.cluster(members, scheduling=NEW).partitions] == ["main"]


def test_a_share_partition_outlives_its_nodes(mixed):
    cluster = build_cluster(Config(), Controller("head", "192.0.2.1", "head"), mixed, shares=["a100_80gb"])
    text = render_config(cluster, Layout())["slurm.conf"]
    assert text.endswith('PartitionName=a100_80gb Nodes="" State=DRAIN\n')
    assert "JobSubmitPlugins" not in text
