"""Faults as series, and the alerts that each must raise: those, and no other. promtool runs them."""

from typing import NamedTuple

CONTROLLER, NODES = "control", ("gpu1", "gpu2", "gpu3")
STEPS = 200  # of a minute


class Case(NamedTuple):
    name: str
    series: dict[str, str]  # in place of a sound cluster's. None takes a series away.
    firing: list[str]  # as NAME@HOST
    minute: int = 10


def steady(value):
    return f"{value}+0x{STEPS}"


def now(offset=0):
    return f"{offset}+60x{STEPS}"


def until(minute, value, then="stale"):
    return f"{value}+0x{minute - 1} {then}"


def since(minute, value):
    return f"_x{minute} {steady(value)}"


def of(host, name, **labels):
    listed = ", ".join(f'{key}="{value}"' for key, value in {"host": host, **labels}.items())
    return f"{name}{{{listed}}}"


def card(name, host="gpu1", **labels):
    return of(host, f"labslurm_gpu_{name}", uuid="GPU-1", pci="0000:27:00.0", minor=1, model="T4", **labels)


def node(name, host="gpu1", **labels):
    return of(CONTROLLER, f"labslurm_node_{name}", node=host, **labels)


def daemon(host, name):
    return of(host, "labslurm_daemon_up", daemon=name)


def disk(name, host="gpu1"):
    return of(host, f"node_filesystem_{name}", mountpoint="/data", fstype="ext4")


def of_host(host):
    return {
        daemon(host, "munge"): steady(1),
        daemon(host, "slurmctld" if host == CONTROLLER else "slurmd"): steady(1),
        of(host, "node_time_seconds"): now(),
        of(host, "node_boot_time_seconds"): steady(-(10**6)),
        of(host, "node_textfile_mtime_seconds", file="host-daemons.prom"): now(),
        disk("size_bytes", host): steady(10**12),
        disk("avail_bytes", host): steady(4 * 10**11),
        disk("files", host): steady(1000),
        disk("files_free", host): steady(500),
        disk("readonly", host): steady(0),
    }


def dead(*hosts, minute=0):
    """From that minute on, Prometheus gets nothing from them."""
    gone = {
        name: f"{values.partition('x')[0]}x{minute - 1} stale" if minute else None
        for host in hosts
        for name, values in of_host(host).items()
    }
    return gone | {of(host, "up"): until(minute, 1, steady(0)) if minute else steady(0) for host in hosts}


SLURM, BACKUP = of(CONTROLLER, "labslurm_up"), of(CONTROLLER, "labslurm_backup_timestamp_seconds")
HOT, SLOWDOWN = card("temperature_celsius"), card("slowdown_temperature_celsius")
LDAP1, LDAP2 = (of(CONTROLLER, "labslurm_directory_up", server=f"ldaps://{it}") for it in "ab")
CERTIFICATE = of(CONTROLLER, "labslurm_certificate_end_timestamp_seconds", certificate="ldaps://a")
HOME = of("gpu1", "labslurm_mount_up", mountpoint="/home")
SOUND = {
    **{name: values for host in (CONTROLLER, *NODES) for name, values in of_host(host).items()},
    **{of(host, "up"): steady(1) for host in (CONTROLLER, *NODES)},
    **dict.fromkeys((SLURM, LDAP1, LDAP2, HOME), steady(1)),
    BACKUP: steady(-26 * 3600),
    CERTIFICATE: steady(30 * 86400),
    HOT: steady(84),
    SLOWDOWN: steady(95),
}

LOST, UNFIT = card("fault", fault="lost", detail="x"), card("fault", fault="unfit", detail="requires a reset")
MISMATCH, HUNG = (of("gpu1", "labslurm_gpu_driver_fault", fault=it, detail="x") for it in ("mismatch", "hung"))
XID_79, XID_13 = (of("gpu1", "labslurm_gpu_xid_timestamp_seconds", pci="0000:27:00.0", xid=it) for it in (79, 13))
DRAINED, DOWN, EXCUSED = node("drained", reason="Low RealMemory"), node("down"), node("excused")
RUN = of(CONTROLLER, "labslurm_run_timestamp_seconds")
WANTED = of(CONTROLLER, "labslurm_gpus_free_and_wanted", node="gpu1")
ONE, ZERO = steady(1), steady(0)
SLURMD_DOWN = {daemon("gpu1", "slurmd"): ZERO}
FULL = {disk("avail_bytes"): steady(10**9)}
FALLING = {disk("avail_bytes"): f"{4 * 10**11}-{5 * 10**8}x{STEPS}"}
SKEWED = {
    of("gpu1", "node_time_seconds"): now(-400),
    of("gpu1", "node_textfile_mtime_seconds", file="host-daemons.prom"): now(-400),
}
STALE = {of("gpu1", "node_textfile_mtime_seconds", file="gpus.prom"): ZERO}

CASES = [
    Case("a sound cluster, with values near each limit", {}, [], STEPS),
    Case(
        "a lost card, and all that follows from it",
        {LOST: ONE, HUNG: ONE, XID_79: ZERO, DRAINED: ONE, **SLURMD_DOWN},
        ["GpuLost@gpu1"],
    ),
    Case("a lost card is told within a minute", {LOST: ONE}, ["GpuLost@gpu1"], 1),
    Case("a lost card is told during a run", {LOST: ONE, RUN: now()}, ["GpuLost@gpu1"]),
    Case("a lost card on a node that a person has drained", {LOST: ONE, EXCUSED: ONE}, []),
    Case("a drain does not resolve a lost card", {LOST: ONE, EXCUSED: since(5, 1)}, ["GpuLost@gpu1"]),
    Case(
        "nor does turning the node off",
        {LOST: until(6, 1), EXCUSED: since(5, 1), **dead("gpu1", minute=6)},
        ["GpuLost@gpu1"],
        30,
    ),
    Case("a card is back, and the health check follows", {LOST: until(8, 1), DRAINED: until(10, 1)}, [], 10),
    Case("an unfit card", {UNFIT: ONE, XID_79: ZERO, DRAINED: ONE}, ["GpuUnfit@gpu1"]),
    Case("a serious Xid", {XID_79: ZERO}, ["GpuXid@gpu1"]),
    Case("an old one", {XID_79: steady(-86400)}, []),
    Case("an Xid from a user's program", {XID_13: ZERO}, []),
    Case("a card at its limit", {HOT: steady(93)}, ["GpuOverheating@gpu1"]),
    Case("a hot card with no known limit", {HOT: steady(91), SLOWDOWN: None}, ["GpuOverheating@gpu1"]),
    Case("a card that is made for that heat", {HOT: steady(91)}, []),
    Case("a mismatched driver", {MISMATCH: ONE, DRAINED: ONE}, ["GpuDriverMismatch@gpu1"]),
    Case("a hung driver", {HUNG: ONE, DRAINED: ONE}, ["GpuDriverFailed@gpu1"]),
    Case("a dead node", {**dead("gpu1"), HOME: None, DOWN: ONE}, ["HostUnreachable@gpu1"]),
    Case(
        "a dead switch",
        {**dead(*NODES), HOME: None, LDAP1: ZERO, LDAP2: ZERO, **{node("down", it): ONE for it in NODES}},
        [f"HostUnreachable@{it}" for it in NODES],
    ),
    Case("a node that sleeps, or that a person has drained", {**dead("gpu1"), EXCUSED: ONE}, []),
    Case(
        "a run of labslurm",
        {RUN: now(), **dead("gpu2"), **SLURMD_DOWN, SLURM: ZERO, node("drained", "gpu3", reason="x"): ONE, HOME: ZERO},
        [],
    ),
    Case("a run that died with its lock in place", {RUN: ZERO, **SLURMD_DOWN}, ["DaemonDown@gpu1"]),
    Case("a run resolves nothing by starting", {RUN: "_x5 300+60x100", **SLURMD_DOWN}, ["DaemonDown@gpu1"]),
    Case("a stopped slurmd", {**SLURMD_DOWN, DOWN: ONE}, ["DaemonDown@gpu1"]),
    Case(
        "a stopped slurmctld, while a node sleeps",
        {daemon(CONTROLLER, "slurmctld"): ZERO, SLURM: ZERO, **dead("gpu2")},
        ["DaemonDown@control"],
    ),
    Case("a hung slurmctld", {SLURM: ZERO}, ["ControllerSilent@control"]),
    Case(
        "a controller that is drained as a node",
        {node("excused", CONTROLLER): ONE, daemon(CONTROLLER, "munge"): ZERO},
        ["DaemonDown@control"],
    ),
    Case("a hung slurmd", {DOWN: ONE}, ["NodeDown@gpu1"]),
    Case("a node that Slurm has drained", {DRAINED: ONE}, ["NodeDrained@gpu1"]),
    Case(
        "a silent slurmctld resolves no drain",
        {DRAINED: until(6, 1), SLURM: until(6, 1, ZERO)},
        ["NodeDrained@gpu1", "ControllerSilent@control"],
        15,
    ),
    Case("a missing mount", {HOME: ZERO, DRAINED: ONE, **SLURMD_DOWN}, ["MountMissing@gpu1"]),
    Case("a dead file server", {HOME: ZERO, DRAINED: ONE, **dead("gpu3")}, ["HostUnreachable@gpu3"]),
    Case("a full disk", {**FULL, DRAINED: ONE}, ["DiskFull@gpu1"]),
    Case("a disk without inodes", {disk("files_free"): ZERO}, ["DiskFull@gpu1"]),
    Case("a full disk that is read-only", {**FULL, disk("readonly"): ONE}, []),
    Case("a large disk with 3% free", {disk("avail_bytes"): steady(3 * 10**10)}, []),
    Case("a disk that is full in 13 hours", FALLING, ["DiskFillingUp@gpu1"], 130),
    Case("one that is full in a week", {disk("avail_bytes"): f"{4 * 10**11}-{4 * 10**7}x{STEPS}"}, [], 130),
    Case("a clock that is behind", {**SKEWED, DOWN: ONE}, ["ClockSkew@gpu1"]),
    Case("a clock that is seconds off", {of("gpu1", "node_time_seconds"): now(20)}, []),
    Case("no directory server", {LDAP1: ZERO, LDAP2: ZERO}, ["DirectoryDown@control"]),
    Case("one of two", {LDAP1: ZERO}, []),
    Case(
        "our own is stopped",
        {LDAP1: ZERO, LDAP2: None, daemon(CONTROLLER, "labslurm-slapd"): ZERO},
        ["DaemonDown@control"],
    ),
    Case("a certificate with ten days left", {CERTIFICATE: steady(10 * 86400)}, ["CertificateExpiring@control"]),
    Case("two nights without a backup", {BACKUP: steady(-50 * 3600)}, ["BackupTooOld@control"], 40),
    Case("jobs wait beside free cards", {WANTED: ONE}, ["JobsWaitWhileGpusFree@gpu1"], 65),
    Case("but not for long", {WANTED: until(50, 1)}, [], 65),
    Case("a sampler that hangs", STALE, ["MetricsStale@gpu1"], 15),
    Case("one that is stopped", {**STALE, daemon("gpu1", "labslurm-sampler"): ZERO}, ["DaemonDown@gpu1"], 15),
]


def promtool_tests(rule_file):
    def test(case):
        series = {name: values for name, values in (SOUND | case.series).items() if values}
        firing = (it.partition("@") for it in case.firing)
        return {
            "name": case.name,
            "interval": "1m",
            "input_series": [{"series": name, "values": values} for name, values in series.items()],
            "promql_expr_test": [
                {
                    "expr": 'group by (alertname, host) (ALERTS{alertstate="firing"})',
                    "eval_time": f"{case.minute}m",
                    "exp_samples": [{"labels": of(host, "", alertname=name), "value": 1} for name, _, host in firing],
                }
            ],
        }

    return {"rule_files": [rule_file], "evaluation_interval": "1m", "tests": list(map(test, CASES))}
