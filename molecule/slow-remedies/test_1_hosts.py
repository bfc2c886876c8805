"""A fault is planted on a host, the commands of doctor's remedy are run as printed, and then a job must run."""

from typing import NamedTuple

import pytest
from planted import CONF, DROP_IN, FAULTS, KEY, RESTART, STATE
from remedies import assert_well, finding, follow

from labslurm.catalog.paths import MEMBERSHIP, RECORD

GRES, BUILD = "/etc/slurm/gres.conf", '$(dirname "$(dirname "$(readlink /usr/local/sbin/slurmd)")")'
FAILING = f"{RESTART} || true"


class Case(NamedTuple):
    id: str
    host: str
    plant: str
    by_hand: str = ""  # What the remedy asks for in words. It is done before the remedy's commands.
    unless: str | None = None


def edited(path, script):
    """The file keeps its old time."""
    return f"cp -p {path} /root/kept; sed '{script}' /root/kept >{path}; touch -r /root/kept {path}"


def slurm_says(reason, state="DRAIN"):
    """slurmctld signs its own reasons as slurm."""
    return f"runuser -u slurm -- scontrol update NodeName=cpu State={state} Reason='{reason}'"


def drop_in(line):
    return f"mkdir -p {DROP_IN}; printf '[Service]\\n{line}\\n' >{DROP_IN}/zz.conf; {RESTART}"


def empty_package(name):
    control = f"Package: {name}\\nVersion: 1\\nArchitecture: all\\nMaintainer: x\\nDescription: x\\n"
    build = f"printf '{control}' >/tmp/deb/DEBIAN/control; dpkg-deb --build /tmp/deb /tmp/empty.deb"
    return f"mkdir -p /tmp/deb/DEBIAN; {build}; dpkg -i /tmp/empty.deb"


OTHER_ID = r's/\("cluster_id": *"\)/\1ff/'
# As `docker run --gpus` makes one: systemd limits its devices, and does not know of the card in its /dev.
CONTAINER = (
    "systemd-run --scope --unit=docker-0123456789abcdef -p DevicePolicy=strict -p 'DeviceAllow=char-* m' "
    "-p 'DeviceAllow=/dev/null rw' unshare --mount sh -c "
    "'mount -t tmpfs tmpfs /dev && mknod /dev/nvidia0 c 195 0 && exec sleep 900' >/dev/null 2>&1 &"
)
OTHER_KEY = f"cp -p {KEY} /root/key; echo other >>{KEY}; systemctl restart munge; cp -p /root/key {KEY}"
# A container cannot have a clock of its own, but munged can.
FAST_MUNGED = (
    "apt-get -qq update; apt-get -qy install libfaketime; mkdir -p /run/systemd/system/munge.service.d\n"
    "printf '[Service]\\nEnvironment=FAKETIME=+20m LD_PRELOAD=%s\\n' /usr/lib/*/faketime/libfaketimeMT.so.1"
    " >/run/systemd/system/munge.service.d/clock.conf; systemctl daemon-reload; systemctl restart munge"
)
# A lab's own wrapper, which sends scontrol to where no slurmctld listens.
OLD_PORT = (
    f"(cat {CONF}; echo SlurmctldPort=7817) >/opt/old.conf; cd /usr/local/bin; mv scontrol /opt\n"
    "printf '#!/bin/sh\\nSLURM_CONF=/opt/old.conf exec /opt/scontrol \"$@\"\\n' >scontrol; chmod 755 scontrol"
)
BY_HAND = {
    "port-taken": "systemctl stop squatter",
    "plugin-stale": "rm /etc/slurm/plugstack.conf",
    "config-not-in-use": f"sed -i /SLURM_CONF/d {DROP_IN}/old.conf; rm -r /opt/old",
    "foreign-slurm": "rm /usr/sbin/slurmd",
    "port-blocked": "ip rule del ipproto 6 prohibit",
}
CASES = [
    *(Case(it.id, it.host, it.plant, BY_HAND.get(it.id, "")) for it in FAULTS),
    Case("munge-key", "cpu", OTHER_KEY),
    Case("munge-key", "control", OTHER_KEY),
    Case("munge-key-missing", "cpu", f"rm {KEY}"),
    Case("munge-permissions", "cpu", "chmod o+w /var/lib"),
    Case("munge-unusable", "cpu", "systemctl kill -s STOP munge"),
    Case(
        "munge-time",
        "cpu",
        FAST_MUNGED,
        "rm -r /run/systemd/system/munge.service.d; systemctl daemon-reload; systemctl restart munge",
    ),
    Case("munge-refuses", "cpu", "chmod -x /usr/bin/unmunge", "chmod +x /usr/bin/unmunge"),
    Case("controller-unanswered", "cpu", OLD_PORT, "mv /opt/scontrol /usr/local/bin"),
    Case(
        "not-examined",
        "control",
        f"cd {BUILD}/bin; mv squeue real; ln -s /bin/false squeue",
        f"cd {BUILD}/bin; mv real squeue",
    ),
    Case("slurmd-silent", "gpu", "systemctl kill -s STOP --kill-whom=main slurmd"),
    Case("slurmctld-silent", "control", "systemctl kill -s STOP slurmctld"),
    Case("accounting-down", "control", "systemctl stop slurmdbd", unless="journalctl"),
    Case("daemon-masked", "cpu", "systemctl stop munge; systemctl mask munge"),
    Case(
        "daemon-permissions",
        "control",
        f"systemctl stop slurmctld; chown root {STATE}/clustername; chmod 600 {STATE}/clustername\n"
        "chown root /var/log/slurm/slurmctld.log; systemctl start slurmctld || true",
        f"chown slurm {STATE}/clustername /var/log/slurm/slurmctld.log",
    ),
    Case(
        "state-unreadable",
        "control",
        f"systemctl stop slurmctld; truncate --size=30 {STATE}/node_state; systemctl start slurmctld || true",
        f"cp {STATE}/node_state.old {STATE}/node_state",
    ),
    Case("id-differs", "cpu", "usermod --uid 977 slurm; systemctl restart slurmd"),
    Case("id-taken", "cpu", "useradd --non-unique --system --uid $(id -u slurm) twin", "usermod --uid 978 twin"),
    Case("config-stale", "cpu", f"touch {CONF}"),
    Case("config-edited", "gpu", edited(CONF, "s/^ReturnToService=2/ReturnToService=1/")),
    Case("name-not-in-config", "control", "hostname other; systemctl restart slurmctld || true"),
    Case("name-wrong", "cpu", edited("/etc/hosts", r"/control/s/^\S*/192.0.2.9/")),
    Case("name-unresolved", "control", edited("/etc/hosts", r"/\bgpu\b/d")),
    Case("program-broken", "cpu", f"mv {BUILD}/sbin/slurmd /root; {FAILING}"),
    Case("version-differs", "cpu", f"printf '#!/bin/sh\\necho slurm 23.02.1\\n' >{BUILD}/bin/sinfo"),
    Case("program-replaced", "cpu", f"cd {BUILD}/sbin; cp -p slurmd new; mv new slurmd"),
    Case(
        "cgroup-unusable",
        "cpu",
        f"mv {BUILD}/lib/slurm/cgroup_v?.so /root; {FAILING}",
        f"mv /root/cgroup_v?.so {BUILD}/lib/slurm",
    ),
    Case(
        "topology-unreadable",
        "cpu",
        f"cd {BUILD}/sbin; mv slurmd real; printf '#!/bin/sh\\n[ $1 = -C ] && echo x || exec %s/real $@' $PWD >slurmd\n"
        "chmod +x slurmd",
        f"cd {BUILD}/sbin; mv real slurmd",
    ),
    Case("job-limits", "cpu", drop_in("LimitNOFILE=1024"), f"sed -i /Limit/d {DROP_IN}/zz.conf"),
    Case("logind-removes-ipc", "cpu", "rm /etc/systemd/logind.conf.d/*; systemctl restart systemd-logind"),
    Case("gpu-no-uvm", "gpu", "rm /dev/nvidia-uvm", unless="modprobe|dmesg"),
    Case("gpu-device-missing", "gpu", f"{edited(GRES, 's/nvidia.0-1./nvidia[6-7]/')}; {FAILING}"),
    Case("record-unreadable", "control", f"cp -p {RECORD} {RECORD}.previous; truncate --size=99 {RECORD}"),
    Case("other-cluster", "cpu", edited(MEMBERSHIP, OTHER_ID), f"cp -p /root/kept {MEMBERSHIP}", unless="labslurm"),
    Case("container-loses-gpus", "gpu", CONTAINER, "systemctl stop docker-0123456789abcdef.scope"),
    Case("gpus-open", "gpu", "systemctl stop labslurm-gpu-guard"),
    Case("job-ports-blocked", "cpu", "ip rule add ipproto 6 sport 47613 prohibit", "ip rule del ipproto 6 prohibit"),
    Case("logs-not-forwarded", "cpu", empty_package("syslog-ng-core"), "dpkg --purge syslog-ng-core"),
    Case("disk-full", "cpu", "mount -t tmpfs -o size=2m full /tmp; fallocate -l 2M /tmp/x", "umount /tmp"),
    Case("disk-read-only", "cpu", "mount -t tmpfs -o ro none /tmp", "umount /tmp", unless="dmesg"),
    Case(
        "node-unhealthy",
        "cpu",
        "mkdir -p /data; echo /data >/etc/slurm/required-mounts; /usr/local/libexec/labslurm/check-health || true",
        "echo 'data /data tmpfs defaults 0 0' >>/etc/fstab; mount /data",  # Later tests reboot it.
    ),
    Case("node-held", "cpu", "scontrol update NodeName=cpu State=DRAIN Reason='labslurm: changing'"),
    Case("node-not-responding", "cpu", slurm_says("Not responding", "DOWN")),
    Case("node-low-memory", "cpu", slurm_says("Low RealMemory")),
    Case("node-low-cpus", "cpu", slurm_says("Low socket*core*thread count")),
    Case("node-gres", "cpu", slurm_says("gres/gpu count reported lower than configured (0 < 1)")),
    Case("node-unkillable", "cpu", "scontrol update NodeName=cpu State=DRAIN Reason='Kill task failed'"),
    Case("node-did-not-wake", "cpu", slurm_says("ResumeTimeout reached")),
    Case("node-down", "cpu", slurm_says("Reboot timed out")),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.id}-{case.host}")
def test_remedy(lab, case):
    lab.as_root(case.host, case.plant)
    found = finding(lab, case.id)
    if case.by_hand:
        lab.as_root(case.host, case.by_hand)
    follow(lab, found, unless=case.unless)
    assert_well(lab)
