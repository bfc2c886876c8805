from pathlib import Path

import pytest

from labslurm.errors import InputError
from labslurm.sandbox import image, state, vm


def hosts():
    return [state.Host("control", "controller"), state.Host("node", "compute")]


def test_only_the_named_host_becomes_a_machine_with_its_disks():
    control, node = both = hosts()
    state.make_virtual(both, "node:A,B-2")
    assert (control.vm, node.vm, node.disks) == (False, True, ["A", "B-2"])
    line = " ".join(vm.command(state.Sandbox("s", "bookworm", "", "192.0.2.0/24", None, both), node, Path("/image")))
    assert "sandbox_address=192.0.2.11 " in line
    assert "drive=nvme1,serial=B-2" in line


@pytest.mark.parametrize("text", ["other", "", "node:A,A", "node:A,", "node:../x", "node:a=b", "node:" + "A" * 21])
def test_bad_machines_are_refused(text):
    with pytest.raises(InputError):
        state.make_virtual(hosts(), text)


def test_machines_have_an_image_of_their_own():
    assert image.location("bookworm", vm=True) != image.location("bookworm")
