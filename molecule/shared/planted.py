"""Faults for the hosts control, gpu and cpu, each with the one finding that it must give."""

from typing import NamedTuple

CONF, KEY = "/etc/slurm/slurm.conf", "/etc/munge/munge.key"
STATE, DROP_IN = "/var/spool/slurmctld", "/etc/systemd/system/slurmd.service.d"
RESTART = "systemctl daemon-reload; systemctl restart slurmd"
LISTEN = "python3 -c 'import socket, time; s = socket.create_server((\"\", 6818)); time.sleep(900)'"
# Doctor reads only the names of the packages and apt's settings, so empty packages do.
UNATTENDED = """
mkdir -p /tmp/deb/DEBIAN; cd /tmp/deb
for name in unattended-upgrades libnvidia-ml1; do
    printf 'Package: %s\\nVersion: 1\\nArchitecture: all\\nMaintainer: x\\nDescription: x\\n' $name >DEBIAN/control
    dpkg-deb --build /tmp/deb /tmp/empty.deb; dpkg -i /tmp/empty.deb
done
echo 'APT::Periodic::Unattended-Upgrade "1";' >/etc/apt/apt.conf.d/20auto-upgrades
"""


class Fault(NamedTuple):
    id: str
    host: str
    words: str
    plant: str
    undo: str
    round: int = 0  # In which round `install` must fix it, if it is labslurm's to fix.


def edit(path, change):
    """The commands that change a file, and that put it back with its time."""
    return f"cp -p {path} /root/kept; {change}", f"cp -p /root/kept {path}"


FAULTS = [
    Fault("slurmd-down", "cpu", "slurmd is not running", "systemctl stop slurmd", RESTART, 1),
    Fault("slurmctld-down", "control", "not running", "systemctl stop slurmctld", "systemctl start slurmctld", 1),
    Fault("munge-down", "cpu", "munge is not running", "systemctl stop munge", f"systemctl start munge; {RESTART}", 2),
    Fault(
        "munge-key",
        "control",
        "Invalid credential",
        f"cp -p {KEY} /root/key; echo other >>{KEY}; systemctl restart munge; cat /root/key >{KEY}",
        f"cp -p /root/key {KEY}; systemctl restart munge slurmctld",
        2,
    ),
    Fault(
        "munge-permissions",
        "gpu",
        "mode 0644",
        f"chmod 644 {KEY}; systemctl restart munge || true",
        f"chmod 400 {KEY}; systemctl reset-failed; systemctl restart munge; {RESTART}",
        1,
    ),
    Fault("config-edited", "gpu", "MaxArraySize", *edit(CONF, f"echo MaxArraySize=77 >>{CONF}"), 2),
    Fault("config-invalid", "control", "NodeNme", *edit(CONF, f"echo NodeNme=half >>{CONF}"), 2),
    Fault("config-missing", "cpu", "no slurm.conf", *edit(CONF, f"rm {CONF}"), 2),
    Fault("name-loopback", "cpu", "127.0.1.1", *edit("/etc/hosts", "sed -i '1i 127.0.1.1 cpu' /etc/hosts"), 1),
    Fault("slurm-missing", "gpu", "sinfo", "mv /usr/local/bin/sinfo /root", "mv /root/sinfo /usr/local/bin", 1),
    Fault("drifted-slurmd", "gpu", "does not start at boot", "systemctl disable slurmd", "systemctl enable slurmd", 1),
    Fault(
        "drifted-slurmctld",
        "control",
        STATE,
        f"systemctl stop slurmctld; chown root {STATE}; systemctl start slurmctld || true",
        f"chown slurm {STATE}; systemctl restart slurmctld",
        2,
    ),
    Fault(
        "port-taken",
        "cpu",
        "Address already in use",
        f"systemctl stop slurmd; systemd-run --unit=squatter {LISTEN}\n"
        "until ss -ltn | grep -q :6818; do sleep 0.2; done; systemctl start slurmd || true",
        f"systemctl stop squatter; {RESTART}",
    ),
    Fault(
        "plugin-stale",
        "cpu",
        "spank_pyxis.so",
        f"echo required /usr/lib/spank_pyxis.so >/etc/slurm/plugstack.conf; {RESTART} || true",
        f"rm /etc/slurm/plugstack.conf; {RESTART}",
    ),
    Fault(
        "cluster-name-mismatch",
        "control",
        "CLUSTER NAME MISMATCH",
        f"systemctl stop slurmctld; printf other >{STATE}/clustername; systemctl start slurmctld || true",
        f"rm {STATE}/clustername; systemctl restart slurmctld",
    ),
    Fault(
        "config-not-in-use",
        "cpu",
        "/opt/old/slurm.conf",
        f"cp -r /etc/slurm /opt/old; mkdir {DROP_IN}\n"
        f"printf '[Service]\\nEnvironment=SLURM_CONF=/opt/old/slurm.conf\\n' >{DROP_IN}/old.conf; {RESTART}",
        f"rm -r {DROP_IN} /opt/old; {RESTART}",
    ),
    Fault("config-leftover", "gpu", "slurm-llnl", "cp -r /etc/slurm /etc/slurm-llnl", "rm -r /etc/slurm-llnl"),
    Fault("foreign-slurm", "gpu", "/usr/sbin/slurmd", "cp /usr/local/sbin/slurmd /usr/sbin", "rm /usr/sbin/slurmd"),
    Fault(
        "port-blocked",
        "cpu",
        "from its slurmd",
        "ip rule add ipproto 6 sport 6818 prohibit",
        f"ip rule del ipproto 6 sport 6818 prohibit; {RESTART}",
    ),
    Fault(
        "port-blocked",
        "cpu",
        "from slurmctld on control",
        "ip rule add ipproto 6 dport 6817 prohibit",
        "ip rule del ipproto 6 dport 6817 prohibit",
    ),
    Fault("munge-unusable", "cpu", "no credential", "chmod 700 /run/munge", "chmod 755 /run/munge", 1),
    Fault(
        "gpu-unattended-upgrades",
        "gpu",
        "libnvidia-ml1",
        UNATTENDED,
        """echo 'Unattended-Upgrade::Package-Blacklist {".*nvidia"; ".*cuda";};' >/etc/apt/apt.conf.d/51nvidia""",
    ),
    Fault(
        "node-drained",
        "cpu",
        "new fans",
        "scontrol update NodeName=cpu State=DRAIN Reason='new fans'",
        "scontrol update NodeName=cpu State=UNDRAIN",
    ),
]
