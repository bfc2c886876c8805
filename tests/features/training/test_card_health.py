"""nvidia-smi's XML has two readers, labslurm's and the node's own, and they must agree."""

import json
import runpy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.catalog.bundle import ONHOST
from labslurm.errors import HardwareError
from labslurm.facts.gpus import GpuReport, SmiOutput, read_gpus
from labslurm.facts.pci import PciDevice
from labslurm.facts.smi_xml import parse_listing
from labslurm.features.training.cuda import check_ailments, check_fabric

CARD = {"uuid": "GPU-a-0", "pci_address": "0000:00:00.0", "minor": 0, "name": "Tesla T4", "memory_mb": None}
SMI = ["nvidia-smi", "-q", "-x"]


def xml(more=""):
    return f"""<?xml version="1.0" ?>\n<nvidia_smi_log>\n<attached_gpus>1</attached_gpus>\n<gpu id="00000000:00:00.0">
    <product_name>Tesla T4</product_name><uuid>GPU-a-0</uuid><minor_number>0</minor_number>\n{more}
    </gpu>\n</nvidia_smi_log>\n"""


def nested(path, value):
    tags = path.split("/")
    return "".join(f"<{tag}>" for tag in tags) + value + "".join(f"</{tag}>" for tag in reversed(tags))


def load():
    return runpy.run_path(str(ONHOST / "check_gpus.py"))["parse"].__globals__


ON_NODE = load()


class Node:
    """check-gpus on a made-up machine, where `effects` says what a command does."""

    def __init__(self, folder):
        self.folder, self.output, self.ran, self.effects = folder, xml(), [], {}
        self.uvm, self.script = folder / "uvm", load()
        self.uvm.touch()
        (folder / "proc/driver/nvidia").mkdir(parents=True)
        self.script.update(run=self.run, UVM=self.uvm, PCI=folder / "pci", PROC=folder / "proc")

    def run(self, argv, seconds):
        self.ran.append(" ".join(argv))
        self.effects.get(argv[0], lambda: None)()
        return (0, self.output) if argv == SMI else (1, "")

    def problem(self, excluded=False, starting=False):
        (self.folder / "accepted").write_text(json.dumps([{**CARD, "excluded": excluded}]))
        return self.script["find_problem"]("a", self.folder / "accepted", starting)


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ("gpu_recovery_action", "None", None),
        ("gpu_recovery_action", "N/A", None),
        ("gpu_recovery_action", "Drain and Reset", "recovery action Drain and Reset"),
        ("gpu_reset_status/reset_required", "Requested functionality has been deprecated", None),
        ("gpu_reset_status/reset_required", "Yes", "requires a reset"),
        ("remapped_rows/remapped_row_unc", "3", None),
        ("remapped_rows/remapped_row_failure", "Yes", "failed to remap"),
        ("remapped_rows/remapped_row_pending", "Yes", "remap pending"),
        ("retired_pages/pending_retirement", "Yes", "to be retired"),
        ("ecc_errors/volatile/dram_correctable", "9", None),
        ("ecc_errors/aggregate/dram_uncorrectable", "9", None),
        ("ecc_errors/volatile/dram_uncorrectable", "N/A", None),
        ("ecc_errors/volatile/sram_uncorrectable_parity", "1", "uncorrectable ECC"),
        ("ecc_errors/volatile/double_bit/total", "10", "uncorrectable ECC"),
        ("processes/process_info/process_name", "GPU requires reset", None),
        ("processes/process_info/process_name", "GPU is lost <&\x01", None),
    ],
)
def test_what_makes_a_card_unfit(node, made, path, value, words):
    node.output = xml(nested(path, value))
    [member] = made.cluster([made.member("a", cards=["Tesla T4"])]).nodes
    causes = [finding.cause for finding in check_ailments(member, read_gpus(SmiOutput(0, node.output), []))]
    if words:
        assert words in causes[0]
        assert node.problem() == f"the{causes[0].removeprefix('its')}; run labslurm doctor"
    else:
        assert (causes, node.problem()) == ([], None)
    assert node.problem(excluded=True) is None
    assert node.problem(starting=True) is None


@pytest.mark.parametrize("value", ["Tesla T4", "GPU-a-0", ">0<"])
def test_a_card_that_requires_a_reset_is_not_taken_for_gone(node, value):
    said = "GPU requires reset"
    node.output = xml().replace(value, f">{said}<" if value[0] == ">" else said)
    assert "0000:00:00.0 requires a reset" in node.problem()
    with pytest.raises(HardwareError, match=said) as refusal:
        read_gpus(SmiOutput(0, node.output), [])
    assert "--gpu-reset" in refusal.value.remedy


def test_of_the_real_cards_only_the_broken_one_is_unfit(samples):
    for file in samples.glob("nvidia-smi/*.xml"):
        text = file.read_text()
        entries = parse_listing(text).entries
        ailments = [entry.ailment for entry in entries]
        assert ailments == [ON_NODE["ailment"](gpu) for gpu in ON_NODE["parse"](text)]
        assert any(ailments) == ("lost" in file.name)
        assert not any(entry.awaits_fabric for entry in entries)


LINES = st.sampled_from(["WARNING: infoROM is corrupted\n", "a & b < c\n", "\0", "\x1b[0m", "\x07\n"])


@given(st.text(), st.text(), LINES, st.integers(0, 7), st.sampled_from("\0\x01\x1f"), st.integers(0, len(xml())))
def test_noise_changes_nothing(before, after, line, row, byte, place):
    rows = (xml()[:place] + byte + xml()[place:]).split("\n")
    noisy = before + "".join((line if at == row else "") + f"{text}\n" for at, text in enumerate(rows)) + after
    assert read_gpus(SmiOutput(0, noisy), []) == read_gpus(SmiOutput(0, xml()), [])
    assert ON_NODE["cards_by_minor"](ON_NODE["parse"](noisy))[0]["uuid"] == "GPU-a-0"


@pytest.mark.parametrize("starting", [True, False])
@pytest.mark.parametrize("maker", ["nvidia-modprobe", "mknod"])
def test_the_uvm_device_is_made(node, maker, starting):
    node.uvm.unlink()
    (node.folder / "proc/devices").write_text("195 nvidia\n511 nvidia-uvm\n")
    node.effects[maker] = node.uvm.touch
    assert node.problem(starting=starting) is None
    assert node.uvm.exists()
    assert (f"mknod -m 666 {node.uvm} c 511 0" in node.ran) == (maker == "mknod")


def test_a_node_that_cannot_have_it_is_drained(node):
    node.uvm.unlink()
    assert "uvm cannot be made" in node.problem()


@pytest.mark.parametrize(("driver", "is_ours"), [("nvidia-nvswitch", True), (None, True), ("vfio-pci", False)])
def test_an_nvswitch_needs_the_fabric_manager(node, driver, is_ours):
    device = node.folder / "pci/0000:05:00.0"
    device.mkdir(parents=True)
    (device / "vendor").write_text("0x10de\n")
    (device / "class").write_text("0x068000\n")
    if driver:
        (device / "driver").symlink_to(f"../{driver}")
    assert PciDevice(device.name, "0x10de", "0x068000", driver).is_nvswitch == is_ours
    start = "systemctl start nvidia-fabricmanager"
    assert ("NVSwitch" in (node.problem() or ""), start in node.ran) == (is_ours, False)
    assert (node.problem(starting=True), start in node.ran) == (None, is_ours)
    (node.folder / "proc/7").mkdir()
    (node.folder / "proc/7/comm").write_text("nv-fabricmanage\n")
    assert node.problem() is None


def test_cards_tell_of_switches_that_are_not_on_the_bus(node):
    node.output = xml(nested("fabric/state", "In Progress"))
    assert "waiting for nvidia-fabricmanager" in node.problem()
    [finding] = check_fabric("a", "running", read_gpus(SmiOutput(0, node.output), []))
    assert "has not set up the cards" in finding.cause
    assert not list(check_fabric("a", "running", GpuReport()))
