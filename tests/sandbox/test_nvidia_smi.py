import json
import os
from dataclasses import replace

import pytest
from defusedxml.ElementTree import fromstring

from labslurm.errors import LabslurmError
from labslurm.sandbox import cards, hardware
from labslurm.sandbox.guest import nvidia_smi
from labslurm.sandbox.state import Host


@pytest.fixture
def ask(tmp_path, monkeypatch):
    monkeypatch.setattr(nvidia_smi, "DEV", tmp_path / "dev")
    monkeypatch.setattr(nvidia_smi, "PROCESSES", tmp_path / "run/simulated-gpu-processes")
    monkeypatch.setattr(nvidia_smi, "make_device_files", lambda cards: None)

    def run(*arguments, fault=None):
        hardware.describe(Host("a", None, cards.fit(["a100_80gb", "t4"], minors=[1, 0]), fault), tmp_path)
        return nvidia_smi.answer(list(arguments), json.loads((tmp_path / "driver.json").read_text()))

    return run


def texts(answer, path):
    status, xml = answer
    assert status == 0
    return [element.text for element in fromstring(xml).findall(path)]


def test_cards_are_listed_in_pci_order_with_their_minors(ask):
    answer = ask("-q", "-x")
    assert texts(answer, "gpu/product_name") == ["NVIDIA A100 80GB PCIe", "Tesla T4"]
    assert texts(answer, "gpu/minor_number") == ["1", "0"]
    assert texts(answer, "gpu/pci/pci_bus_id") == ["00000000:1A:00.0", "00000000:27:00.0"]


@pytest.mark.parametrize(
    ("fault", "status", "words"), [("mismatch", 18, "mismatch"), ("no-driver", 9, "communicate"), ("lost", 15, "lost")]
)
def test_a_broken_driver_fails_as_the_real_one_does(ask, tmp_path, fault, status, words):
    answer = ask("-q", "-x", fault=fault)
    assert answer[0] == status
    assert words in answer[1]
    assert (tmp_path / "pci/devices/0000:1a:00.0/driver").exists() == (fault != "no-driver")


def test_mig_splits_the_first_card(ask):
    answer = ask("-x", "-q", fault="mig")
    assert texts(answer, "gpu/mig_mode/current_mig") == ["Enabled", "N/A"]
    assert texts(answer, "gpu/mig_devices/mig_device/index") == ["0", "1"]


def test_only_living_processes_are_listed(ask, tmp_path):
    (tmp_path / "run").mkdir()
    for pid in (os.getpid(), 2**30):
        hardware.attach_process(pid, tmp_path)
    assert texts(ask("-q", "-x"), "gpu/processes/process_info/pid") == [str(os.getpid())]


def test_its_xml_has_no_element_that_real_drivers_lack(ask, samples):
    def paths_in(element, prefix=""):
        return {prefix}.union(*(paths_in(child, f"{prefix}/{child.tag}") for child in element))

    real = set().union(*(paths_in(fromstring(file.read_text())) for file in samples.glob("nvidia-smi/telegraf-*.xml")))
    assert paths_in(fromstring(ask("-q", "-x", fault="mig")[1])) <= real


def test_a_load_stays_with_its_card(ask, tmp_path):
    loaded = [replace(card, load=cards.Load(90, 9000, 80)) for card in cards.fit(["t4", "t4"])]
    hardware.describe(Host("a", None, cards.fit(["t4", "rtx3090"], loaded, [1, 0])), tmp_path)
    answer = nvidia_smi.answer(["-q", "-x"], json.loads((tmp_path / "driver.json").read_text()))
    assert texts(answer, "gpu/utilization/gpu_util") == ["90 %", "0 %"]
    assert texts(answer, "gpu/fb_memory_usage/used") == ["9000 MiB", "0 MiB"]
    assert texts(answer, "gpu/temperature/gpu_temp") == ["80 C", "31 C"]


def test_an_xid_goes_only_in_a_plain_file_of_the_host(tmp_path):
    (tmp_path / "dev").mkdir()
    (tmp_path / "elsewhere").touch()
    (tmp_path / "dev/kmsg").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(LabslurmError, match="not the sandbox's own file"):
        hardware.log_xid(cards.fit(["t4"])[0], 79, tmp_path)
    assert (tmp_path / "elsewhere").read_text() == ""
