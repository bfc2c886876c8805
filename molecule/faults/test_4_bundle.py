"""A bundle from a cluster that has every kind of secret."""

import base64
import json
import re
import tarfile


def test_a_bundle_holds_no_secret(lab, clinic, tmp_path):
    clinic.configure(directory={"type": "managed"}, accounting={"enabled": True})
    lab.labslurm("install", "--yes")
    clinic.findings()
    keys = json.loads(clinic.root("control", "cat /var/lib/labslurm/directory.json"))
    database = re.search(r"StoragePass=(\S+)", clinic.root("control", "cat /etc/slurm/slurmdbd.conf"))[1]
    munge = clinic.root("control", "base64 -w0 /etc/munge/munge.key")
    secrets = [keys["admin_password"], keys["reader_password"], database, munge[:40], "from-a-hook"]
    secrets += [keys[name].splitlines()[2] for name in ("ca_key", "server_key")]
    clinic.root("gpu", "logger -t labslurm-hook token from-a-hook")

    lab.labslurm("logs", "--bundle", tmp_path / "help.tar.gz")

    with tarfile.open(tmp_path / "help.tar.gz") as archive:
        members = {entry.name.partition("/")[2]: archive.extractfile(entry).read() for entry in archive}
    assert b"slurmdbd: " in members["control/log.txt"]
    assert b" sssd: " in members["gpu/log.txt"]
    assert b"accounting_storage/slurmdbd" in members["cpu/slurm.conf"]
    assert b"RTX 3090" in members["gpu/nvidia-smi.xml"]
    for secret in (*(text.encode() for text in secrets), base64.b64decode(munge)[:16]):
        assert len(secret) > 10
        assert [name for name, content in members.items() if secret in content] == []
