import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.errors import InputError

RTX3090, A6000 = "NVIDIA GeForce RTX 3090", "NVIDIA RTX A6000"


def layout(cluster):
    return {partition.name + "*" * partition.default: " ".join(partition.nodes) for partition in cluster.partitions}


@pytest.mark.parametrize(
    ("partitions", "expected"),
    [
        ({}, {"main*": "n1 n2 n10"}),
        ({"short": {}, "long": {"nodes": "N[1-2].lab.example"}}, {"short*": "n1 n2 n10", "long": "n1 n2"}),
        ({"a": {"nodes": "ALL"}, "b": {"gpus": ["rtxa6000"], "default": True}}, {"a": "n1 n2 n10", "b*": "n2"}),
        ({"own": {"nodes": "n1", "allow_groups": ["vision"]}}, {"main*": "n2 n10", "own": "n1"}),
        ({"main": {"nodes": "n1"}}, {"main2": "n2 n10", "main*": "n1"}),
        ({"gone": {"gpus": ["h100"]}, "rest": {}}, {"gone": "", "rest*": "n1 n2 n10"}),
    ],
)
def test_every_node_is_usable_and_one_partition_is_the_default(made, partitions, expected):
    members = [made.member("n10"), made.member("n2", cards=[A6000]), made.member("n1", cards=[RTX3090])]
    assert layout(made.cluster(members, partitions=partitions)) == expected


def test_an_inventory_group_gives_a_partition_its_nodes(made):
    members = [made.member("a", partitions=("big",)), made.member("b", partitions=("small",))]
    assert layout(made.cluster(members, partitions={"Big": {"max_time": "10"}})) == {"Big*": "a", "small": "b"}


@pytest.mark.parametrize("config", [{"partitions": {"p": {"nodes": "compte1"}}}, {"nodes": {"compte1": {}}}])
def test_an_unknown_node_suggests_the_nearest(made, config):
    with pytest.raises(InputError, match="compte1") as error:
        made.cluster([made.member("compute1"), made.member("store")], **config)
    assert "Did you mean compute1?" in error.value.remedy


@pytest.mark.parametrize("names", [["a", "A"], ["default"], ["a State=DOWN"], ["a\n"], ["a[1]"]])
def test_names_that_slurm_would_misread_are_refused(made, names):
    with pytest.raises(InputError):
        made.cluster([made.member(name, address="192.0.2.9") for name in names])


def test_warnings(made):
    cluster = made.cluster(
        [made.member("n", cards=["Graphics Device"], cores=16, threads=1, cpus=24)],
        nodes={"n": {"exclude_gpus": ["0000:ff:00.0"]}},
        partitions={"p": {"gpus": ["h100"]}},
    )
    for text in ("16 of its 24 CPUs", "gpu_types", "0000:ff:00.0", "h100", "no partition names n"):
        assert any(text in warning for warning in cluster.warnings)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, {"DefMemPerCPU": "3872", "DefCpuPerGPU": "16"}),
        ({"defcpupergpu": 2}, {"DefMemPerCPU": "3872", "DefMemPerGPU": "61952"}),
        ({"DefMemPerCPU": 8000}, {"DefCpuPerGPU": "6"}),
        ({"DefMemPerNode": 8000}, {"DefCpuPerGPU": "16"}),
        ({"MaxMemPerCPU": 1000}, {"DefMemPerCPU": "1000", "DefCpuPerGPU": "16"}),
        ({"DefMemPerCPU": None, "DefCpuPerGPU": None}, {}),
    ],
)
def test_job_defaults_give_way_to_settings(made, settings, expected):
    cluster = made.cluster([made.member("n", cards=[RTX3090] * 2)], slurm={"settings": settings})
    assert cluster.partitions[0].settings == {"MaxTime": "INFINITE", **expected}


SHAPES = st.tuples(st.integers(1, 64), st.sampled_from([1, 2, 4]), st.integers(900, 2**21), st.integers(0, 8))


@given(shapes=st.lists(SHAPES, min_size=1, max_size=4))
def test_job_defaults_let_every_node_run_full(made, shapes):
    cluster = made.cluster(
        [
            made.member(f"n{index}", cores=cores, threads=threads, memory_mb=memory, cards=[RTX3090] * gpus)
            for index, (cores, threads, memory, gpus) in enumerate(shapes)
        ]
    )
    per_cpu, cpus, per_gpu = (
        int(cluster.partitions[0].settings.get(key, 0)) for key in ("DefMemPerCPU", "DefCpuPerGPU", "DefMemPerGPU")
    )
    for node in cluster.nodes:
        cores_per_gpu = -(-cpus // node.topology.threads_per_core)
        assert 0 < per_cpu * node.cpus <= node.real_memory
        assert cores_per_gpu * len(node.offered) <= node.topology.cores
        assert per_gpu * len(node.offered) <= node.real_memory
    if shares := [node.real_memory // len(node.offered) for node in cluster.nodes if node.offered]:
        assert (per_gpu or per_cpu * max(cpus, 1)) >= 0.75 * min(shares)
