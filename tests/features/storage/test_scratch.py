import runpy
import shutil
import subprocess

import pytest

from labslurm.catalog.bundle import ONHOST
from labslurm.config.workspace import Scratch
from labslurm.features.storage import scratch, verify
from labslurm.features.storage.seen import Disk, ScratchSpace

script = runpy.run_path(str(ONHOST / "scratch_disks.py"))
WANTED = Scratch(format=("A", "B", "C"))


def disk(serial, objection=None, **more):
    return Disk(device=f"/dev/{serial}", serial=serial, size=10**12, objection=objection, **more)


def remarks(space):
    return [finding.cause for finding in scratch.check_disks(WANTED, {"a": space}, all_seen=False)]


def test_only_disks_that_are_named_and_blank_are_formatted():
    space = ScratchSpace(disks=(disk("B"), disk("A"), disk("C", "it is read-only"), disk("D")))
    assert scratch.to_format(WANTED, space) == ["A", "B"]
    assert remarks(space) == [
        "C (/dev/C, 1000.0 GB) is not formatted, because it is read-only",
        "blank disks: D (/dev/D, 1000.0 GB)",
    ]


def test_an_existing_folder_is_never_mounted_over():
    space = ScratchSpace(taken=True, disks=(disk("A"),))
    assert scratch.to_format(WANTED, space) == []
    assert "/scratch exists already" in remarks(space)[0]


def test_formatted_disks_make_no_work_and_no_remark():
    blank = ScratchSpace(disks=(disk("A"), disk("B")))
    used = tuple(disk(serial, "it is mounted", mounted_at=("/scratch",)) for serial in "AB")
    done = ScratchSpace(taken=True, mounted=True, in_fstab=True, disks=used)
    assert (scratch.to_format(WANTED, done), remarks(done)) == ([], [])
    assert scratch.packages(WANTED, done) == scratch.packages(WANTED, blank) == ["e2fsprogs", "mdadm"]


def test_a_formatting_that_was_cut_off_goes_on_only_while_its_disks_are_named():
    space = ScratchSpace(unfinished=("A", "B"), disks=(disk("A", "raid"), disk("B", "raid")))
    assert scratch.to_format(WANTED, space) == ["A", "B"]
    assert scratch.to_format(Scratch(format=("A",)), space) == []


@pytest.fixture
def device(tmp_path):
    """What lsblk would say of a disk that is in fact a file."""
    if not (shutil.which("wipefs") and shutil.which("mkswap")):
        pytest.skip("wipefs and mkswap are not on the PATH")
    (tmp_path / "disk").write_bytes(bytes(2**20))
    facts = {"type": "disk", "serial": "A ", "model": None, "size": 2**20, "ro": False, "mountpoint": None}
    return {"name": str(tmp_path / "disk"), **facts}


def objections(*devices):
    return [found["objection"] for found in script["judge"](list(devices))]


@pytest.mark.parametrize(
    ("changes", "objection"),
    [
        ({}, None),
        ({"ro": True}, "it is read-only"),
        ({"children": [{"mountpoint": None}]}, "it has partitions, or is part of another device"),
        ({"children": [{"mountpoint": "/"}]}, "it is mounted at /"),
        ({"name": "/no/such/disk"}, "it is in use, or cannot be read"),
    ],
)
def test_what_is_blank(device, changes, objection):
    assert objections({**device, **changes}) == [objection]


def test_a_signature_or_an_empty_partition_table_is_not_blank(device):
    with open(device["name"], "r+b") as file:
        file.write(bytes(510) + b"\x55\xaa")
    assert objections(device) == ["it has a signature of dos"]
    subprocess.run(["mkswap", "-q", "-f", device["name"]], check=True, capture_output=True)
    assert objections(device) == ["it has a signature of swap"]


def test_a_serial_that_two_devices_share_names_neither(device):
    assert objections(device, device) == ["another device has the same serial"] * 2


def test_a_folder_with_a_hidden_file_is_taken_and_one_with_only_jobs_is_not(tmp_path):
    (tmp_path / "labslurm-jobs").mkdir()
    assert not script["is_taken"](str(tmp_path))
    (tmp_path / ".notes").touch()
    assert script["is_taken"](str(tmp_path))


def test_the_proof_wants_a_private_folder_in_the_right_place():
    output = "a 7 700 /scratch/x\nb 7 755 /scratch/x\nc 0 700 /scratch/x\nd 7 700 /tmp\n"
    assert verify.private_folders(output, 7, "/scratch") == {"a": "/scratch/x"}
