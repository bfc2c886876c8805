"""The nightly copies go to a folder instead, for a key of the administrator's own."""

import re

import yaml

FOLDER = "/mnt/safe"
NIGHT = "systemctl start labslurm-backup"


def test_the_folder_is_used_only_while_it_is_mounted(lab):
    lab.as_root("control", f"mkdir {FOLDER} /srv/disk")
    [recipient] = re.findall(r"age1\w+", lab.as_root("control", "age-keygen -o /root/own.key"))
    settings = yaml.safe_load((lab.folder / "labslurm.yml").read_text())
    lab.configure(**settings, backups={"folder": FOLDER, "recipients": recipient})
    assert f"{FOLDER} is on the root disk" in lab.labslurm("install", status=1)  # "backup-folder-unusable"

    lab.as_root("control", f"mount --bind /srv/disk {FOLDER}")
    job, before = lab.start_job("-c1"), lab.daemon_starts("control", "a")
    assert "Warning: the nightly" not in lab.labslurm("install")
    assert (lab.job_state(job), lab.daemon_starts("control", "a")) == ("RUNNING", before)
    assert lab.on("a", "ls /etc /etc/systemd/system | grep labslurm-backup", status=1) == ""
    assert "munge.key" in lab.as_root("control", f"{NIGHT} && age -d -i /root/own.key {FOLDER}/*.age | tar t").split()

    lab.as_root("control", f"umount {FOLDER}; {NIGHT}", status=1)
    assert lab.as_root("control", f"ls -A {FOLDER}") == ""
    assert "a mount is missing" in lab.as_root("control", "cat /var/lib/labslurm-backup/error")
