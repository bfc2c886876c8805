import json
import os
import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.facts.smi_xml import parse_listing
from labslurm.onhost import check_gpus, gpu_metrics
from labslurm.onhost.gpu_readings import Card, Driver, Reading, interpret
from labslurm.onhost.xids import XidLog
from labslurm.sandbox import cards, hardware
from labslurm.sandbox.guest import nvidia_smi
from labslurm.sandbox.state import Host

CARDS = cards.fit(["rtx3090", "t4"], minors=[1, 0])
ACCEPTED = [
    {"uuid": it.uuid, "pci_address": it.pci_address, "minor": it.minor, "name": it.model, "excluded": False}
    for it in CARDS
]


@pytest.fixture
def answer(tmp_path, monkeypatch):
    monkeypatch.setattr(nvidia_smi, "DEV", tmp_path / "dev")
    monkeypatch.setattr(nvidia_smi, "make_device_files", lambda cards: None)

    def ask(fault=None, fitted=CARDS):
        hardware.describe(Host("a", None, fitted, fault), tmp_path)
        return nvidia_smi.answer(["-q", "-x"], json.loads((tmp_path / "driver.json").read_text()))

    return ask


@pytest.mark.parametrize(
    ("fault", "of_card", "of_driver"),
    [
        (None, None, None),
        ("noise", None, None),
        ("lost", "lost", None),
        *((fault, "unfit", None) for fault in ("reset", "recovery", "remap", "ecc")),
        ("mismatch", None, "mismatch"),
        ("no-driver", None, "failed"),
    ],
)
def test_one_cause_is_one_fault(answer, fault, of_card, of_driver):
    reading = interpret(ACCEPTED, *answer(fault))
    assert [(card.uuid, kind) for card, kind, _ in reading.faults] == ([(CARDS[1].uuid, of_card)] if of_card else [])
    assert (reading.driver_fault or [None])[0] == of_driver


def test_a_card_that_is_not_listed_is_lost_unless_it_is_excluded(answer):
    assert [kind for _, kind, _ in interpret(ACCEPTED, *answer(fitted=CARDS[:1])).faults] == ["lost"]
    assert interpret([ACCEPTED[0], ACCEPTED[1] | {"excluded": True}], *answer(fitted=CARDS[:1])).faults == ()


def test_a_card_in_mig_mode_is_not_taken_for_idle(answer):
    assert [card.percent for card in interpret(ACCEPTED, *answer("mig")).cards] == [None, 0]


def test_real_drivers_give_the_cards_that_labslurm_itself_finds(samples):
    files = sorted(samples.glob("nvidia-smi/*.xml"))
    assert len(files) > 20
    for file in files:
        entries = [it for it in parse_listing(file.read_text()).entries if it.uuid and not it.fault]
        found = interpret([], 0, file.read_text()).cards
        assert [(it.uuid, it.minor, it.total_mib) for it in found] == [
            (it.uuid, it.minor, it.memory_mb) for it in entries
        ], file.name
        assert all(entry.address in (None, card.pci) for entry, card in zip(entries, found, strict=True)), file.name
        assert all(it.slowdown_celsius is None or 80 <= it.slowdown_celsius <= 110 for it in found), file.name


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("own-h100-v13", {"watts": 124.43, "celsius": 35, "slowdown_celsius": 89}),
        ("telegraf-a100-sxm4-v12", {"percent": None}),
        ("telegraf-tesla-t4", {"percent": 0, "used_mib": 1032, "watts": 26.78, "slowdown_celsius": 93}),
    ],
)
def test_figures_of_real_drivers(samples, name, figures):
    [card] = interpret([], 0, (samples / f"nvidia-smi/{name}.xml").read_text()).cards
    assert {key: getattr(card, key) for key in figures} == figures


def test_a_real_drivers_lost_card(samples):
    text = (samples / "nvidia-smi/nvtest-qx-gb200-lost.xml").read_text()
    entries = parse_listing(text).entries
    accepted = [ACCEPTED[0] | {"uuid": it.uuid or "GPU-gone", "pci_address": it.address} for it in entries]
    assert [card.pci for card, kind, _ in interpret(accepted, 0, text).faults if kind == "lost"] == [entries[1].address]


@given(
    st.text(max_size=60) | st.sampled_from(["GPU is lost", "<gpu_util>99 %</gpu_util>", "\n\t\t<supported_clocks>\n"])
)
def test_a_process_name_changes_no_figure(name):
    def xml(name):
        process = f"<processes><process_name>{name}</process_name></processes>"
        card = f"<uuid>GPU-1</uuid><utilization><gpu_util>0 %</gpu_util></utilization>{process}"
        clocks = "\n\t\t<supported_clocks>\n<value>1</value></supported_clocks>"
        return f"<nvidia_smi_log><gpu>{card}</gpu><gpu>{clocks}<uuid>GPU-2</uuid></gpu></nvidia_smi_log>"

    assert interpret([], 0, xml(name)) == interpret([], 0, xml("python"))


@pytest.fixture
def smi(tmp_path, monkeypatch):
    """It notes each start, and answers once there is something to say."""
    program = tmp_path / "nvidia-smi"
    program.write_text(f"#!/bin/sh\ncd {tmp_path}; echo >>starts; until [ -e said ]; do sleep 0.02; done; cat said\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    yield tmp_path
    (tmp_path / "said").touch()


def test_a_slow_driver_is_asked_once(smi, answer):
    driver = Driver()
    assert [driver.read(ACCEPTED, 0.01) for _ in range(3)] == [None] * 3
    (smi / "ready").write_text(answer()[1])
    (smi / "ready").rename(smi / "said")
    assert len(driver.read(ACCEPTED, 30).cards) == 2
    assert (smi / "starts").read_text() == "\n"


def test_a_hung_driver_is_a_fault_until_it_answers(smi, answer, monkeypatch):
    monkeypatch.setattr(check_gpus, "DRIVER_SECONDS", 0)
    driver = Driver()
    assert driver.read(ACCEPTED, 0.01).driver_fault[0] == "hung"
    (smi / "said").write_text(answer()[1])
    assert len((driver.read(ACCEPTED, 30) or driver.read(ACCEPTED, 30)).cards) == 2


def test_no_nvidia_smi(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert Driver().read(ACCEPTED, 1).driver_fault == ("failed", "nvidia-smi failed (127): No such file or directory")


def test_xids_come_only_from_the_kernel(tmp_path):
    (tmp_path / "dev").mkdir()
    log = XidLog(tmp_path / "dev/kmsg")
    assert log.read() == {}
    hardware.log_xid(CARDS[1], 79, tmp_path)
    with (tmp_path / "dev/kmsg").open("a") as file:
        file.write("6,1,5,-;usb 1-1: new device\n SUBSYSTEM=usb\n" * 500)
        file.write("12,2,5,-;NVRM: Xid (PCI:0000:1a:00): 48, from a program\n")
        file.write("6,3,5,-;x[1]: segfault in 4,1,5,-;NVRM: Xid (PCI:0000:1a:00): 62, in a file's name\n")
        file.write("4,4,5,-,caller=T1;NVRM: Xid (PCI:0000:3B:00 GPU-I:01): 13, pid=7, name=python\n")
    assert log.read().keys() == {("0000:27:00.0", 79), ("0000:3b:00.0", 13)}
    assert log.read()["0000:27:00.0", 79] == pytest.approx(time.time(), abs=60)


@given(st.text(max_size=30))
def test_a_label_stays_text_and_no_series_comes_twice(text):
    card = Card("GPU-1", "0000:01:00.0", 0, text, percent=35)
    rendered = gpu_metrics.render(1.5, Reading((card, card), (), ("failed", text)), [("GPU-1", "7", text)], {})
    series = [line for line in rendered.split("\n")[:-1] if not line.startswith("# ")]
    label = r'\w+="(?:[^"\\\n]|\\["\\])*"'
    values = [re.fullmatch(rf"labslurm_\w+(?:\{{{label}(?:,{label})*\}})? (\S+)", line)[1] for line in series]
    assert values == ["1.5", "0.35", "1", "1"]
