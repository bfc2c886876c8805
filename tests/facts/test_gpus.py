import csv
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.errors import HardwareError
from labslurm.facts.gpus import Card, GpuReport, SmiOutput, read_gpus
from labslurm.facts.pci import PciDevice
from labslurm.facts.smi_xml import without_processes

NO_DRIVER = SmiOutput(9, "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.")
MISMATCH = SmiOutput(18, "Failed to initialize NVML: Driver/library version mismatch\n")
NO_HANDLE = "Unable to determine the device handle for GPU1: 0000:0B:00.0: Unknown Error\n"


def gpu(bus, minor, memory="24576 MiB", mig="N/A", processes=()):
    listed = "".join(
        f"<process_info><pid>{pid}</pid><type>{kind}</type>\n<process_name>{name}</process_name>\n</process_info>"
        for pid, kind, name in processes
    )
    return f"""<gpu id="00000000:{bus:02X}:00.0">
        <product_name>NVIDIA GeForce RTX 3090</product_name><uuid>GPU-{bus:x}</uuid><minor_number>{minor}</minor_number>
        <mig_mode><current_mig>{mig}</current_mig></mig_mode><fan_speed>Unknown Error</fan_speed>
        <fb_memory_usage><total>{memory}</total></fb_memory_usage><processes>{listed}</processes></gpu>"""


def xml(*gpus, attached=None):
    return (
        '<?xml version="1.0" ?>\n<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">\n'
        f"<nvidia_smi_log><attached_gpus>{attached or len(gpus)}</attached_gpus>{''.join(gpus)}</nvidia_smi_log>"
    )


def answer(*gpus, attached=None):
    return SmiOutput(0, xml(*gpus, attached=attached))


def on_bus(*buses, driver="nvidia"):
    return [PciDevice(f"0000:{bus:02x}:00.0", "0x10de", "0x030200", driver) for bus in buses]


def test_cards_come_in_pci_order_with_their_own_minor_numbers():
    first, second = read_gpus(answer(gpu(0xAF, 0), gpu(0x3B, 1)), on_bus(0x3B, 0xAF)).cards
    assert first == Card(
        uuid="GPU-3b", pci_address="0000:3b:00.0", minor=1, name="NVIDIA GeForce RTX 3090", memory_mb=24576
    )
    assert second.minor == 0


@pytest.mark.parametrize("smi", [None, NO_DRIVER, SmiOutput(6, "No devices were found"), answer()])
def test_a_host_with_no_card_on_the_bus_is_a_cpu_node(smi):
    others = [
        PciDevice("0000:01:00.0", "0x1a03", "0x030000", "ast"),
        PciDevice("0000:02:00.0", "0x10de", "0x068000", None),
    ]
    assert read_gpus(smi, others) == GpuReport()


@pytest.mark.parametrize(
    ("smi", "pci", "cause"),
    [
        (None, on_bus(10, driver=None), "0000:0a:00.0.*not installed"),
        (NO_DRIVER, on_bus(10, driver="nouveau"), "nouveau.*couldn't communicate"),
        (NO_DRIVER, None, "couldn't communicate"),
        (MISMATCH, on_bus(10), "mismatch"),
        (MISMATCH, [], "mismatch"),
        (SmiOutput(0, MISMATCH.stdout), None, "mismatch"),
        (SmiOutput(None, ""), [], "in time"),
        (SmiOutput(0, ""), [], "no reason"),
        (SmiOutput(255, "", "Failed to initialize NVML: Unknown Error"), [], "255.*Unknown Error"),
        (SmiOutput(1, xml(gpu(10, 0))), [], "exit code 1"),
        (SmiOutput(0, xml(gpu(10, 0)), NO_HANDLE), [], "lost.*0000:0B:00.0"),
        (answer(gpu(10, 0), attached=2), [], "counts 2.*describes 1"),
        (answer(gpu(10, 0)), on_bus(10, 11), "0000:0b:00.0.*does not list"),
        (answer(gpu(10, 0, memory="GPU is lost")), [], "GPU-a.*GPU is lost"),
        (answer(gpu(10, 0, mig="Enabled")), [], "MIG"),
        (answer(gpu(10, "N/A")), [], "no minor number"),
        (answer(gpu(10, 0), gpu(11, 0)), [], "same minor"),
        (SmiOutput(0, '<!DOCTYPE x [<!ENTITY e "0">]>' + xml(gpu(10, "&e;"))), [], "not valid XML"),
    ],
)
def test_a_doubtful_answer_is_refused(smi, pci, cause):
    with pytest.raises(HardwareError, match=cause) as refusal:
        read_gpus(smi, pci)
    assert refusal.value.remedy


@pytest.mark.parametrize(
    ("smi", "minors"),
    [
        (None, None),
        (answer(gpu(10, 0)), [0]),
        (answer(gpu(10, 0), gpu(11, 1, mig="Enabled")), [0, 1]),
        (answer(gpu(10, 0), gpu(11, 1, memory="GPU is lost")), [0, 1]),
        (answer(gpu(10, 0), gpu(11, "GPU is lost")), [0]),
        (SmiOutput(15, NO_HANDLE + xml(gpu(10, 0), attached=2)), [0]),
    ],
)
@pytest.mark.parametrize("address", ["0000:0b:00.0", "00000000:0B:00.0", "0b:00.0"])
def test_excluding_a_card_is_the_way_out(smi, minors, address):
    pci = on_bus(10, 11) if minors else on_bus(11, driver="vfio-pci")
    with pytest.raises(HardwareError) as refusal:
        read_gpus(smi, pci)
    assert "exclude_gpus" in refusal.value.remedy
    assert [card.minor for card in read_gpus(smi, pci, [address]).cards] == (minors or [])


def test_only_compute_processes_count_and_their_names_are_not_markup():
    processes = [(7, "G", "Xorg"), (9, "C", "a & b</process_name></processes><"), (8, "C+G", "simulator")]
    smi = answer(gpu(10, 0, processes=processes), gpu(11, 1, processes=processes))
    assert read_gpus(smi, []).compute_pids == (8, 9)
    assert read_gpus(SmiOutput(0, without_processes(smi.stdout)), []) == GpuReport(read_gpus(smi, []).cards)


def test_samples(samples):
    folder = samples / "nvidia-smi"
    with (folder / "index.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    for row in rows:
        text = (folder / row["file"]).read_text()
        assert "<pid>" not in without_processes(text)
        faults = {
            "mig-minors": row["mig"] != "no",
            "minor number": not row["minor_numbers"][0].isdigit(),
            "GPU is lost": "GPU is lost" in row["note"],
            "incomplete": "trimmed upstream" in row["note"],
        }
        if cause := next((cause for cause, applies in faults.items() if applies), None):
            with pytest.raises(HardwareError, match=cause):
                read_gpus(SmiOutput(0, text), None)
            continue
        cards = read_gpus(SmiOutput(0, text), None).cards
        assert ",".join(str(card.minor) for card in cards) == row["minor_numbers"]
        assert {card.name for card in cards} == {row["product_names"]}


WHOLE = xml(gpu(10, 0, processes=[(4242, "C", "secret")]), gpu(11, 1))


@given(st.permutations(range(12)), st.permutations(range(12)))
def test_any_order_of_cards_and_minor_numbers(buses, minors):
    cards = read_gpus(answer(*map(gpu, buses, minors)), on_bus(*buses)).cards
    assert [card.minor for card in cards] == [minors[buses.index(bus)] for bus in range(12)]


def test_an_answer_cut_off_anywhere_is_refused_and_keeps_no_process():
    for length in range(len(WHOLE)):
        with pytest.raises(HardwareError):
            read_gpus(SmiOutput(0, WHOLE[:length]), [])
        assert not any(private in without_processes(WHOLE[:length]) for private in ("4242", "secret"))


@given(st.integers(0, len(WHOLE)), st.integers(0, 400), st.text())
def test_damage_never_loses_a_card(place, length, text):
    with suppress(HardwareError):
        assert len(read_gpus(SmiOutput(0, WHOLE[:place] + text + WHOLE[place + length :]), []).cards) == 2
