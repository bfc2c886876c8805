import csv
import json
import re
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.checks.cards import check_hardware
from labslurm.checks.test_jobs import judge_cards
from labslurm.cluster.hardware import Hardware, accept, describe_change
from labslurm.config.model import Config
from labslurm.config.values import GOOD_GPU_TYPE
from labslurm.errors import HardwareError
from labslurm.facts.folder import load_host_facts, save_host_facts
from labslurm.facts.gpus import read_gpus
from labslurm.inventory.load import load_spec
from labslurm.onhost import check_gpus, gpu_metrics
from labslurm.onhost.gpu_readings import interpret
from labslurm.onhost.sampler import figures_by_index
from labslurm.plan.safety import check_fewer_gpus
from labslurm.render.accepted_gpus import accepted_gpus
from labslurm.sandbox.guest.nvidia_smi import mig_minors
from labslurm.workflows.render import render_saved_facts

LARGE, SMALL, OTHER_SMALL = (2, 0, 42, 40192), (9, 0, 14, 9728), (10, 0, 14, 9728)
CAP = "/dev/nvidia-caps/nvidia-cap"


def test_each_instance_is_a_line_with_three_files(made, member):
    files = made.files([member()])
    assert "Gres=gpu:t4:2,gpu:a100_80gb_3g.40gb:1,gpu:a100_80gb_1g.10gb:2" in files["slurm.conf"]
    assert re.findall(r"Type=(\S+) (\S+) Flags=nvidia_gpu_env", files["gres.conf"]) == [
        ("t4", "File=/dev/nvidia2"),
        ("a100_80gb_3g.40gb", f"MultipleFiles=/dev/nvidia1,{CAP}156,{CAP}157"),
        ("a100_80gb_1g.10gb", f"MultipleFiles=/dev/nvidia1,{CAP}219,{CAP}220"),
        ("a100_80gb_1g.10gb", f"MultipleFiles=/dev/nvidia1,{CAP}228,{CAP}229"),
        ("t4", "File=/dev/nvidia0"),
    ]


def test_the_real_samples_render(samples, tmp_path):
    with (samples / "nvidia-smi/index.tsv").open() as table:
        [name] = [row["file"] for row in csv.DictReader(table, delimiter="\t") if row["mig"] != "no"]
    sample, host = (samples / "nvidia-smi" / name).read_text(), tmp_path / "facts/a"
    host.mkdir(parents=True)
    (tmp_path / "hosts.ini").write_text("[controller]\na ansible_host=192.0.2.1\n[compute]\na\n")
    (host / "slurmd-C.txt").write_text(
        "NodeName=a CPUs=32 Boards=1 SocketsPerBoard=1 CoresPerSocket=16 ThreadsPerCore=2 RealMemory=128000"
    )

    def render():
        render_saved_facts(load_spec(tmp_path / "hosts.ini"), host.parent, tmp_path / "out")

    (host / "nvidia-smi.xml").write_text(sample)
    with pytest.raises(HardwareError, match=r"mig-minors.* is missing"):
        render()
    (host / "mig-minors").write_text(mig_minors([1]))
    # Its owners have cut three of the four cards out of it, and not corrected the count.
    with pytest.raises(HardwareError, match="counts 4 attached GPUs and describes 1"):
        render()
    (host / "nvidia-smi.xml").write_text(sample.replace("<attached_gpus>4<", "<attached_gpus>1<"))
    render()
    assert "Gres=gpu:a100_80gb_1g.20gb:4" in (tmp_path / "out/slurm.conf").read_text()
    assert re.findall(r"MultipleFiles=(\S+)", (tmp_path / "out/gres.conf").read_text()) == [
        f"/dev/nvidia1,{CAP}{minor},{CAP}{minor + 1}" for minor in (165, 174, 183, 192)
    ]


@pytest.mark.parametrize(
    ("name", "memory_mb", "instances", "types"),
    [
        ("NVIDIA A100-PCIE-40GB", 40960, [(7, 0, 14, 4864), (1, 0, 56, 19968)], "a100_40gb_4g.20gb a100_40gb_1g.5gb"),
        ("NVIDIA A100 80GB PCIe", 81920, [(0, 0, 98, 80384)], "a100_80gb_7g.80gb"),
        ("NVIDIA A100 80GB PCIe", 81920, [(1, 0, 14, 40192), (1, 1, 28, 40192)], "a100_80gb_1c.40gb a100_80gb_2c.40gb"),
        ("NVIDIA A30", 24576, [(3, 0, 14, 5952)], "a30_1g.6gb"),
        ("NVIDIA H100 80GB HBM3", 81559, [(2, 0, 60, 40448), (5, 0, 26, 20096)], "h100_80gb_3g.40gb h100_80gb_1g.20gb"),
        ("NVIDIA H200", 143771, [(2, 0, 60, 71424), (9, 0, 16, 16384)], "h200_3g.71gb h200_1g.18gb"),
        # The sizes and names that a real H200's driver lists.
        ("NVIDIA H200", 143771, [(3, 0, 26, 33280), (4, 0, 32, 33280)], "h200_1g.35gb h200_2g.35gb"),
        ("NVIDIA H200", 143771, [(1, 0, 64, 71424)], "h200_4g.71gb"),
        ("NVIDIA H200", 143771, [(0, 0, 132, 143360)], "h200_7g.141gb"),
        ("NVIDIA B200", 183359, [(9, 0, 18, 20992)], "b200_18sm.23gb"),
    ],
)
def test_types(made, member, name, memory_mb, instances, types):
    [node] = made.cluster([member(instances=instances, product=name, memory_mb=memory_mb)]).nodes
    assert list(node.gpu_counts) == ["t4", *types.split()]


@pytest.mark.parametrize(
    ("overrides", "large", "small"),
    [
        ({"a100_80gb": "a100"}, "a100_3g.40gb", "a100_1g.10gb"),
        ({"a100_80gb_3g.40gb": "half"}, "half", "a100_80gb_1g.10gb"),
        ({"NVIDIA A100-SXM4-80GB": "a100", "a100_3g.40gb": "half"}, "half", "a100_1g.10gb"),
    ],
)
def test_types_of_ones_own(made, member, overrides, large, small):
    [node] = made.cluster([member()], gpu_types=overrides).nodes
    assert node.gpu_counts == {"t4": 2, large: 1, small: 2}
    assert [gpu.fraction for gpu in node.gpus] == [1, 1 / 2, 1 / 8, 1 / 8, 1]


@given(st.lists(st.tuples(*[st.integers(0, most) | st.just("N/A") for most in (16, 9, 200, 99999)]), max_size=4))
def test_any_instances_are_all_offered_with_good_names_or_refused(made, member, instances):
    try:
        [node] = made.cluster([member(instances=instances)]).nodes
    except HardwareError as error:
        assert error.remedy  # noqa: PT017
    else:
        assert len({gpu.devices[-1] for gpu in node.offered}) == len(instances) + 2
        assert all(re.fullmatch(GOOD_GPU_TYPE, name) for name in node.gpu_counts)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"instances": ()}, "has no instance.*do not survive a reboot"),
        ({"instances": (), "now": "Disabled", "pending": "Enabled"}, "will enter MIG mode"),
        ({"pending": "Disabled"}, "will leave MIG mode"),
        ({"table": None}, "mig-minors.*is missing"),
        ({"table": "config 1\ngpu1/gi2/access 156\n"}, "no line for gpu1/gi2/ci0/access"),
        ({"instances": [("N/A", "N/A", 14, 9728)]}, "does not give the ids"),
        ({"instances": [SMALL, SMALL]}, "same device number"),
    ],
)
def test_what_is_refused_unless_the_card_is_excluded(smi, changes, cause):
    with pytest.raises(HardwareError, match=cause):
        read_gpus(smi(**changes), None)
    assert [card.instances for card in read_gpus(smi(**changes), None, ["GPU-2"]).cards] == [(), (), ()]


def test_an_excluded_card_is_closed_as_a_whole(made, member):
    gres = made.files([member()], nodes={"a": {"exclude_gpus": ["GPU-2"]}})["gres.conf"]
    assert "Name=nic File=/dev/nvidia1\n" in gres
    assert "caps" not in gres


def test_the_table_is_saved_and_goes_with_the_instances(smi, tmp_path):
    for answer in (smi(), smi((), "Disabled", table=None)):
        save_host_facts(tmp_path, "a", slurmd_c="", smi=answer, pci=[], name="a", address="a", hostname="a")
        assert load_host_facts(tmp_path, "a").smi == answer


def test_a_whole_card_is_stored_as_before_and_a_split_one_comes_back(member):
    hardware = member().hardware
    stored = hardware.model_dump_json()
    assert list(json.loads(stored)["cards"][0]) == ["uuid", "pci_address", "minor", "name", "memory_mb"]
    assert Hardware.model_validate_json(stored) == hardware


def test_neither_the_drivers_order_nor_a_little_memory_is_a_change(member):
    before, seen = member().hardware, member(instances=[OTHER_SMALL, SMALL, (2, 0, 42, 40448)]).hardware
    assert accept(before, seen) == before
    [line] = describe_change(before, member(instances=[LARGE, SMALL, (11, 0, 14, 9728)]).hardware)
    assert re.search(r"1 x 3g.40gb, 2 x 1g.10gb \(ids 2/0,9/0,10/0\) -> .*\(ids 2/0,9/0,11/0\)", line)


@pytest.mark.parametrize("changes", [{"instances": [LARGE]}, {"instances": (), "now": "Disabled"}])
def test_no_instance_leaves_silently(member, changes):
    def record(hardware):
        return SimpleNamespace(nodes={"a": hardware}, hosts={"a": SimpleNamespace(display_cards=())}, config=Config())

    before, after = member().hardware, member(**changes).hardware
    assert [it.id for it in check_fewer_gpus(record(before), record(after))] == ["fewer-gpus"]
    assert [it.id for it in check_hardware("a", before, after)] == ["gpu-missing"]
    assert not list(check_fewer_gpus(record(after), record(before)))


@pytest.mark.parametrize(
    ("opened", "fault"),
    [
        (f"/dev/nvidia1 {CAP}219 {CAP}220 {CAP}2", None),
        (f"/dev/nvidia1 {CAP}219", "could open"),
        (f"/dev/nvidia1 {CAP}219 {CAP}220 {CAP}228", "could open"),
        (f"/dev/nvidia1 {CAP}156 {CAP}157", "could open"),
        (f"/dev/nvidia0 /dev/nvidia1 {CAP}219 {CAP}220", "could open"),
    ],
)
def test_verify_wants_one_instances_files_and_no_more(made, member, opened, fault):
    [node] = made.cluster([member()]).nodes
    output = "".join(f"open {device}\n" for device in opened.split()) + f"forbidden {CAP}1\n<uuid>GPU-2</uuid>"
    found = judge_cards(node, "a100_80gb_1g.10gb", 1, output)
    assert found is None if fault is None else fault in found


@pytest.fixture
def accepted(made, member):
    return json.loads(accepted_gpus(made.cluster([member()]).nodes[0]))


@pytest.fixture
def check(accepted, smi, tmp_path, monkeypatch):
    """The check before slurmd starts, and the commands that it ran."""
    (tmp_path / "accepted.json").write_text(json.dumps(accepted))
    (tmp_path / "driver/nvidia-caps").mkdir(parents=True)
    monkeypatch.setattr(check_gpus, "PROC", tmp_path)
    monkeypatch.setattr(check_gpus, "CAPS", tmp_path)
    monkeypatch.setattr(check_gpus, "ready_for_cuda", lambda gpus: None)

    def ask(devices="236 nvidia-caps\n", **changes):
        def run(argv, seconds):
            if argv[0] == "mknod":
                with open(argv[3], "w") as file:
                    file.write(" ".join(argv[4:]))
            return 0, smi(**changes).stdout

        monkeypatch.setattr(check_gpus, "run", run)
        (tmp_path / "devices").write_text(devices)
        (tmp_path / "driver/nvidia-caps/mig-minors").write_text(smi(**changes).mig_minors)
        return check_gpus.find_problem("a", tmp_path / "accepted.json", starting=True)

    return ask


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"instances": ()}, "has 0 of its 3 MIG instances.*create them again, or run labslurm refresh-gres a"),
        ({"instances": (), "now": "Disabled"}, "has left MIG mode.*create them again"),
        ({"instances": [LARGE, SMALL, OTHER_SMALL, (11, 0, 14, 9728)]}, "are not those in gres.conf; run"),
        ({"instances": [(2, 0, 56, 40192), SMALL, OTHER_SMALL]}, "another size"),
        ({"table": mig_minors([1]).replace(" 156\n", " 9999\n")}, "mig-minors"),
        ({"devices": ""}, "nvidia-cap156.*cannot be made"),
    ],
)
def test_a_node_with_other_instances_does_not_start(check, changes, problem):
    assert re.search(problem, check(**changes))


def test_the_check_makes_the_files_that_slurmd_needs(check, tmp_path):
    assert check(instances=[OTHER_SMALL, LARGE, SMALL]) is None
    assert (tmp_path / "nvidia-cap229").read_text() == "c 236 229"


def test_the_sampler_gives_each_index_its_own_instance(accepted, smi):
    reading = interpret(accepted, 0, smi([OTHER_SMALL, LARGE]).stdout)
    by_minor = {card.minor: card for card in reading.cards}
    figures = figures_by_index(dict(enumerate(by_minor[minor] for minor in (2, 0, 1, 1, 1))), accepted)
    assert {index: (it[0], it[3]) for index, it in figures.items()} == {
        0: ("GPU-1", None),
        1: ("GPU-3", None),
        2: ("MIG-GPU-2/2/0", 2),
        4: ("MIG-GPU-2/10/0", 10),
    }
    gauges = [it.name for it in gpu_metrics.gauges(0, reading, [("GPU-2", "7", "ada")] * 2, {})]
    assert (gauges.count("gpu_job"), gauges.count("gpu_instance_memory_used_bytes")) == (1, 2)
