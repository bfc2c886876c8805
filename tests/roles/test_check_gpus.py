import runpy

import pytest

from labslurm.catalog.bundle import ONHOST

script = runpy.run_path(str(ONHOST / "check_gpus.py"))


def card(uuid, name="3090", memory_mb=24576, mig=False):
    return {"uuid": uuid, "name": name, "memory_mb": memory_mb, "mig": mig}


ACCEPTED = [
    {**card("a"), "minor": 0, "pci_address": "1a", "excluded": False},
    {**card("b", "A6000"), "minor": 1, "pci_address": "1b", "excluded": False},
    {**card("c"), "minor": 2, "pci_address": "1c", "excluded": True},
]


@pytest.mark.parametrize(
    ("cards", "problem"),
    [
        ([card("a"), card("b", "A6000"), card("c")], None),
        ([card("a", "renamed by the driver", 23000), card("b", "A6000"), card("c")], None),
        ([card("same model"), card("b", "A6000"), card("c")], None),
        ([card("b", "A6000"), card("a"), card("c")], "/dev/nvidia0 is now A6000"),
        ([card("c"), card("b", "A6000"), card("a")], "excluded card c"),
        ([card("smaller", memory_mb=12000), card("b", "A6000"), card("c")], "/dev/nvidia0 is now"),
        ([card("a", mig=True), card("b", "A6000"), card("c")], "MIG"),
        ([card("a")], "A6000 at 1b (b) is gone"),
        ([card("a"), card("b", "A6000"), card("c"), card("d")], "not in gres.conf"),
    ],
)
def test_compare(cards, problem):
    found = script["compare"](ACCEPTED, dict(enumerate(cards)))
    assert found is None if problem is None else problem in found


def test_real_outputs(samples):
    def minors(name):
        return list(script["cards_by_minor"](script["parse"]((samples / "nvidia-smi" / name).read_text())))

    assert minors("pai-nvidia_smi_out_of_order.xml") == [1, 2, 3, 0]
    assert minors("own-h100-v13.xml") == [0]
    assert minors("nvtest-qx-gb200-lost.xml") == [0]


GONE = "labslurm: GPU check: a card is gone"


@pytest.mark.parametrize(
    ("state", "shown", "drains", "clears"),
    [
        ("IDLE", None, True, False),
        ("DOWN", "Not responding [slurm", True, False),
        ("DOWN", "Not responding : ResumeTimeout reached [slurm", True, False),
        ("IDLE+DRAIN", "new fans [root", False, False),
        ("DOWN+DRAIN", "new fans : Not responding [slurm", False, False),
        ("DOWN+FAIL", "new fans : Not responding [slurm", False, False),
        ("DOWN", "new fans : reboot issued : reboot complete [slurm", False, False),
        ("DOWN+DRAIN", f"{GONE} : Not responding [slurm", False, True),
    ],
)
def test_only_its_own_drain_is_replaced_or_ended(state, shown, drains, clears):
    text = f"NodeName=n\n   State={state} Weight=1\n" + (f"   Reason={shown}@2026-01-01T00:00:09]\n" if shown else "")
    assert bool(script["update_for"](text, GONE, ())) == drains
    assert bool(script["update_for"](text, None, (script["REASON"],))) == clears
