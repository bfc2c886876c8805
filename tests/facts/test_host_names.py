"""What a host calls itself and its system goes into the names of files on the administrator's machine."""

import pytest

from labslurm.facts.host import parse_probe, probe_request


def probed(release="ID=debian\nVERSION_ID=12\n", hostname="gpu1", machine="x86_64"):
    raw = {
        "texts": {"/etc/os-release": release},
        "outputs": {},
        "hostname": hostname,
        "machine": machine,
        "cores": 2,
        "systemd": True,
        "job_steps": 0,
        "units": "",
        "free_bytes": {},
        "addresses": [],
        "programs": [],
        "stamped": [],
        "pci": [],
    }
    return parse_probe(_answering_all(raw), "", 0)


def _answering_all(raw):
    request = probe_request([], gpus=False)
    texts = dict.fromkeys(request["texts"]) | raw["texts"]
    silent = {"code": 0, "stdout": "", "stderr": ""}
    return {
        **raw,
        "texts": texts,
        "outputs": dict.fromkeys(("fqdn", "passwd", "group", "packages", "ufw", "munge"), silent),
    }


@pytest.mark.parametrize(
    ("release", "machine", "platform"),
    [
        ('ID=ubuntu\nVERSION_ID="24.04"\n', "aarch64", "ubuntu24.04-aarch64"),
        ("ID=debian\nVERSION_ID=12/../../x\n", "x86_64", "debian12_.._.._x-x86_64"),
        ("ID=debian\nVERSION_ID=$HOME\n", "a/é", "debian_HOME-a__"),
    ],
)
def test_a_platform_is_one_plain_word(release, machine, platform):
    assert probed(release, machine=machine).platform == platform
