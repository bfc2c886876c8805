"""The inventory and labslurm.yml together, through `render`."""

import pytest

from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.record import HostRecord, Record
from labslurm.config.model import Config
from labslurm.errors import InputError
from labslurm.inventory.load import load_spec
from labslurm.phases.doubts import check_change
from labslurm.plan.conf_text import parse_slurm_conf
from labslurm.workflows.render import render_saved_facts

HOSTS = "[controller]\nhead\n[compute]\nn[1:3]\n"
SLURMD_C = "NodeName=x CPUs=8 Boards=1 SocketsPerBoard=1 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=32000\n"
XML = """<nvidia_smi_log><attached_gpus>1</attached_gpus><gpu id="00000000:01:00.0">
<product_name>NVIDIA GeForce RTX 3090</product_name><uuid>GPU-1</uuid><minor_number>0</minor_number>
</gpu></nvidia_smi_log>"""


@pytest.fixture
def render(tmp_path):
    def run(config="", groups="", files=None):
        given = {f"facts/n{n}/slurmd-C.txt": SLURMD_C for n in (1, 2, 3)} | (files or {})
        for name, text in {"hosts.ini": HOSTS + groups, "labslurm.yml": config, **given}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        render_saved_facts(load_spec(tmp_path / "hosts.ini", connect=False), tmp_path / "facts", tmp_path / "out")
        return (tmp_path / "out/slurm.conf").read_text()

    return run


def partitions(conf):
    return {
        name + "*" * ("default" in line): " ".join(line[key].value for key in ("nodes", "allowgroups") if key in line)
        for name, line in parse_slurm_conf(conf).partitions.items()
    }


@pytest.mark.parametrize(
    ("config", "groups", "expected"),
    [
        ("big_mem: {allow_groups: vision}", "[partition_big-mem]\nn1\n", {"main*": "n[2-3]", "big_mem": "n1 vision"}),
        ("big: {allow_groups: vision}", "[partition_big]\n#n1\n", {"main*": "n[1-3]", "big": " vision"}),
        ("all: {}", "[partition_unused]\n", {"all*": "n[1-3]"}),
        ("p: {allow_groups: [GPU Users, b]}", "", {"p*": "n[1-3] GPU Users,b"}),
        ("batch: {}, interactive: {max_time: 2h}", "", {"batch*": "n[1-3]", "interactive": "n[1-3]"}),
        ("short: {max_time: 2h, default: true}, long: {}", "", {"short*": "n[1-3]", "long": "n[1-3]"}),
        ("rest: {exclude_nodes: n2}, own: {nodes: n2}", "", {"rest*": "n[1,3]", "own": "n2"}),
        ("rest: {exclude_nodes: n2}", "", {"rest*": "n[1,3]"}),
        ("gpu+long: {}", "", {"gpu+long*": "n[1-3]"}),
    ],
)
def test_partitions_hold_what_was_meant(render, config, groups, expected):
    assert partitions(render(f"partitions: {{{config}}}", groups)) == expected


@pytest.mark.parametrize(
    ("config", "groups", "line", "words"),
    [
        ("partitions:\n  interactive: {max_time: 2h}\n  batch:\n", "", 2, "ends jobs sooner than batch"),
        ("partitions:\n  own: {allow_groups: a}\n  open:\n", "", 2, "open only to some groups"),
        ('partitions:\n  a:\n    max_time: "48:00"\n', "", 3, "48 minutes and not 48 hours"),
        ("partitions:\n  a:\n    default_time: 4:00\n", "", 3, "4 minutes"),
        ("partitions:\n  big_mem: {default: true}\n", "[partition_bigmem]\nn1\n", 2, "would hold every node"),
        ("partitions:\n  a:\n    gpus: 3090\n", "", 3, "not a GPU type here"),
        ("nodes:\n  n1:\n    settings: {MemSpecLimit: 32G}\n", "", 3, "leaves jobs none"),
        ("nodes:\n  n[1-2]: {settings: {Weight: 1}}\n  n[2-3]: {settings: {weight: 2}}\n", "", 3, "different values"),
        ("slurm:\n  version: 22.05\n  settings: {MaxBatchRequeue: 1}\n", "", 3, "new in 23.02"),
        ("slurm:\n  version: 22.05\n  settings: {Prolog: [/a, /b]}\n", "", 3, "only one program"),
    ],
)
def test_what_can_hardly_be_meant_is_refused_at_its_line(render, tmp_path, config, groups, line, words):
    with pytest.raises(InputError, match=rf"labslurm.yml, line {line}: .*{words}"):
        render(config, groups)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("order", [1, -1])
def test_the_entry_for_one_node_wins_over_that_for_a_range(render, order):
    entries = ["  n1: {settings: {Weight: 1}}\n", "  n[1-2]: {settings: {weight: 9, TmpDisk: 1G}}\n"][::order]
    conf = render("nodes:\n" + "".join(entries))
    nodes = parse_slurm_conf(conf).nodes
    assert [nodes[name]["weight"].value for name in ("n1", "n2")] == ["1", "9"]
    assert nodes["n1"]["tmpdisk"].value == "1024"
    assert conf.lower().count("weight=") == 2


def test_a_gpu_type_may_be_a_number(render):
    config = "gpu_types: {NVIDIA GeForce RTX 3090: 3090}\npartitions: {fast: {gpus: 3090}}"
    conf = render(config, files={"facts/n1/nvidia-smi.xml": XML})
    assert "Gres=gpu:3090:1" in conf
    assert partitions(conf)["fast"] == "n1"


def test_each_prolog_gets_a_line(render):
    conf = render("slurm: {settings: {Prolog: [/etc/a, /etc/b c]}}")
    assert 'Prolog=/etc/a\nProlog="/etc/b c"\n' in conf
    assert parse_slurm_conf(conf).settings["prolog"].value == "/etc/a,/etc/b c"


@pytest.mark.parametrize("name", ["nvidia_smi.xml", "Nvidia-SMI.xml", "nvidia-smi.txt", "gpus.xml", "hosts.json"])
def test_a_misnamed_file_of_facts_is_not_passed_over(render, name):
    with pytest.raises(InputError, match=f"{name} would not be read"):
        render(files={f"facts/n1/{name}": XML})


def test_other_files_may_lie_among_the_facts(render):
    files = {f"facts/n1/{name}": XML for name in ("nvidia-smi.xml", "nvidia-smi.out", "notes.txt", ".DS_Store")}
    assert "Gres=gpu:rtx3090:1" in render(files=files)


def test_addresses_come_from_the_facts_or_else_from_ansible_host_with_no_vault_password(render):
    files = {
        "host_vars/head.yml": "ansible_host: 192.0.2.{{ 1 + 1 }}",
        "group_vars/all.yml": "$ANSIBLE_VAULT;1.1;AES256\n6162\n",
        "facts/n2/host.json": '{"address": "198.51.100.2"}',
    }
    conf = parse_slurm_conf(render("", "n1 ansible_host=192.0.2.11\nn2 ansible_host=192.0.2.12\n", files))
    assert conf.settings["slurmctldhost"].value == "head(192.0.2.2)"
    assert [conf.nodes[name]["nodeaddr"].value for name in ("n1", "n2", "n3")] == ["192.0.2.11", "198.51.100.2", "n3"]


@pytest.fixture
def record(made):
    def with_partitions(**wanted):
        hardware = made.member("n").hardware
        host = HostRecord(inventory_name="n", address="192.0.2.1", hostname="n", is_controller=True, hardware=hardware)
        return Record(cluster_id="c", hosts={"n": host}, config=Config.model_validate({"partitions": wanted}))

    return with_partitions


def test_a_cluster_keeps_what_it_already_runs_with_and_is_warned(record):
    old = record(interactive={"max_time": "48:00"}, batch={}).with_generation("", "", "install", ())
    findings = check_change(None, old, old, "install")
    assert [finding.severity for finding in findings] == ["warning", "warning"]
    assert [partition.name for partition in cluster_of(old).partitions if partition.default] == ["interactive"]
    other = record(interactive={"max_time": "24:00"}, batch={})
    assert len(check_change(None, old, other, "rollback to 1")) == 2
    with pytest.raises(InputError, match="24 minutes"):
        check_change(None, old, other, "install")
    with pytest.raises(InputError, match="48 minutes"):
        check_change(None, record(), old, "install")


def test_the_record_remembers_that_a_group_is_empty(record):
    cluster = cluster_of(record(big={}).but(empty_partition_groups=("big",)))
    assert {partition.name: partition.nodes for partition in cluster.partitions} == {"main": ("n",), "big": ()}
    assert "partition big has no nodes, so no job can run in it" in cluster.warnings


def test_a_default_partition_does_not_move_in_silence(record):
    old = record(big={}).but(files={"slurm.conf": "PartitionName=big Nodes=n Default=YES"})
    [finding] = check_change(None, old, old.but(empty_partition_groups=("big",)), "install")
    assert finding.cause == "jobs that name no partition will go to main, and no longer to big"
    assert check_change(None, old, old, "install") == []
