import pytest

from labslurm.errors import InputError
from labslurm.sandbox import cards, state


def test_a_swap_changes_only_the_slot_with_a_new_model():
    before = cards.fit(["rtx3090", "rtx3090"])
    kept, swapped = cards.fit(["rtx3090", "rtxa6000"], before, minors=[1, 0])
    assert (kept.uuid, kept.pci_address, kept.minor) == (before[0].uuid, before[0].pci_address, 1)
    assert (swapped.pci_address, swapped.minor) == (before[1].pci_address, 0)
    assert swapped.uuid not in {card.uuid for card in before}


def test_every_slot_has_a_valid_address_of_its_own():
    addresses = {card.pci_address for card in cards.fit(["t4"] * cards.SLOTS)}
    assert len(addresses) == cards.SLOTS
    assert {len(address) for address in addresses} == {len("0000:1a:00.0")}


@pytest.mark.parametrize("minors", [[0], [0, 0], [0, 1, 2], [-1, 0], [0, 255]])
def test_minors_must_fit_the_cards(minors):
    with pytest.raises(InputError, match="minor"):
        cards.fit(["t4", "t4"], minors=minors)


@pytest.mark.parametrize(("text", "models"), [("a", []), ("a:none", []), ("a:t4,rtx3090", ["t4", "rtx3090"])])
def test_a_host_is_written_with_its_cards(text, models):
    assert [card.model for card in state.parse_host(text, "compute").cards] == models


@pytest.mark.parametrize("text", ["", "../a", "a.b", "A", "a-", "a\n", "a" * 31, "a:voodoo", "a:t4,", "a:none,t4"])
def test_a_badly_written_host_is_refused(text):
    with pytest.raises(InputError):
        state.parse_host(text, "compute")
