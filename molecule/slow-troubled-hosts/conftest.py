"""Troubles for hosts. They are made and fixed from the hosts' consoles, since some of them keep SSH out."""

import shlex
import subprocess
from contextlib import contextmanager

import pytest

from labslurm.sandbox import power, state

# A FUSE mount whose server never answers holds up whoever touches it, as a dead NFS server's does.
DEAF_MOUNT = """
import ctypes, os, signal, sys
options = f"fd={os.open('/dev/fuse', os.O_RDWR)},rootmode=40000,user_id=0,group_id=0,allow_other"
assert ctypes.CDLL(None).mount(b"deaf", sys.argv[1].encode(), b"fuse", 0, options.encode()) == 0
signal.pause()
"""
LOCK_HOLDER = (
    "import fcntl, signal, sys; file = open(sys.argv[1], 'a'); fcntl.lockf(file, fcntl.LOCK_EX); signal.pause()"
)
# The hosts' own disk is the machine's, so what a run writes to is put on small ones that can be filled.
DISKS = {"system": ("/etc/slurm", "/var/lib/labslurm", "/var/log/slurm", "/tmp", "/var/tmp"), "spool": ("/var/spool",)}


class Troubles:
    def __init__(self, lab):
        self.lab = lab

    def console(self, host, script):
        sandbox = state.load(self.lab.name)
        bare = ["env", "--ignore-environment", "PATH=/usr/sbin:/usr/bin"]
        enter = ["nsenter", "--all", f"--target={power.init_pid(sandbox, sandbox.host(host))}"]
        done = subprocess.run(
            [*bare, *enter, "sh", "-ec", script], capture_output=True, text=True, timeout=300, check=False
        )
        assert done.returncode == 0, f"{host}: {script}\n{done.stderr}"
        return done.stdout.strip()

    @contextmanager
    def during(self, host, make, mend):
        self.console(host, make)
        try:
            yield
        finally:
            self.console(host, mend)

    def hung_mount(self, host, folder):
        make = f"""
            test -e /dev/fuse || mknod /dev/fuse c 10 229
            mkdir -p {folder}
            systemd-run --quiet --collect --unit=deaf python3 -c {shlex.quote(DEAF_MOUNT)} {folder}
            until grep -q ^deaf /proc/mounts; do systemctl is-active --quiet deaf; sleep 0.1; done
        """
        return self.during(host, make, f"systemctl stop deaf; umount --lazy --no-canonicalize {folder}")

    def held_lock(self, host, path):
        make = f"""
            systemd-run --quiet --collect --unit=holder python3 -c {shlex.quote(LOCK_HOLDER)} {path}
            until grep -q ":$(stat -c %i {path}) " /proc/locks; do systemctl is-active --quiet holder; sleep 0.1; done
        """
        return self.during(host, make, "systemctl stop holder")

    def give_small_disks(self, host):
        for disk, folders in DISKS.items():
            self.console(host, f"mkdir /mnt/{disk}; mount -t tmpfs -o size=100M none /mnt/{disk}")
            for number, folder in enumerate(folders):
                place = f"/mnt/{disk}/{number}"
                self.console(host, f"mkdir -p {folder}; cp -a {folder} {place}; mount --bind {place} {folder}")

    def full(self, host, disks=DISKS):
        """Second links keep the files that a run replaces, each of which would leave room for the next."""
        link = "mkdir /mnt/system/kept; cp -al /mnt/system/0 /mnt/system/1 /mnt/system/kept"
        fillers = [f"/mnt/{disk}/filler" for disk in disks]
        fill = "; ".join(f"! cat /dev/zero >{it}" for it in fillers)
        return self.during(host, f"{link}; {fill}", f"rm -r /mnt/system/kept {' '.join(fillers)}")

    @contextmanager
    def hung_driver(self, host):
        self.lab.sandbox("break", host, "hang")
        try:
            yield
        finally:
            self.lab.sandbox("mend", host)


@pytest.fixture(scope="session")
def troubles(lab):
    return Troubles(lab)
