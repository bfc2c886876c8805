"""The alerts, as rules that Prometheus 2.31 understands.

Alertmanager's inhibition would swallow the "resolved" of whatever a run of labslurm fixes, so it is not used. Instead
a symptom or an excuse keeps an alert from starting, and never ends one.
"""

from dataclasses import dataclass
from string import Formatter
from typing import Any

from labslurm.onhost.monitoring_client import HEARTBEAT, STALE_SECONDS

# Those that mean a card which needs attention. The others come from a user's program, or are contained.
SERIOUS_XIDS = (48, 62, 64, 74, 79, 95, 119, 120, 140)
NETWORK_FILE_SYSTEMS = "nfs.*|cifs|smb.*|ceph|lustre|beegfs|gpfs"


@dataclass(frozen=True)
class Alert:
    name: str
    title: str  # for a message about several
    condition: str
    summary: str  # {label} stands for that label of the condition
    remedy: str
    lasting: str
    # Each is the right side of an `unless`.
    held_by: tuple[str, ...] = ()
    # The hosts of which nothing is known. That is not the same as resolved.
    unknown: str = "up unless on (host) labslurm_daemon_up"

    @property
    def labels(self) -> list[str]:
        named = (name for _, name, _, _ in Formatter().parse(self.summary + self.remedy) if name)
        return list(dict.fromkeys(["host", *named]))

    def rule(self) -> dict[str, Any]:
        by = f"by ({', '.join(self.labels)})"
        condition = f"group {by} ({self.condition})"
        firing = f'group {by} (ALERTS{{alertname="{self.name}", alertstate="firing"}})'
        starts = condition + "".join(f"\n  unless {it}" for it in self.held_by)
        stays = [f"{firing} and {condition}"] if self.held_by else []
        stays += [f"{firing} and on (host) ({self.unknown})"] if self.unknown else []
        values = {name: f"{{{{ $labels.{name} }}}}" for name in self.labels}
        texts = {"title": self.title, "summary": self.summary, "remedy": self.remedy}
        return {
            "alert": self.name,
            "expr": "\nor ".join(f"({it})" for it in (starts, *stays)),
            "for": self.lasting,
            "annotations": {key: text.format(**values) for key, text in texts.items()},
        }


def _of_node(series: str) -> str:
    """The controller reports these, for the host in their label `node`."""
    return f'label_replace({series}, "host", "$1", "node", "(.*)")'


def _there(condition: str) -> str:
    return f"on (host) ({condition})"


def _anywhere(condition: str) -> str:
    return f"on () ({condition})"


_RUN = _anywhere("time() - labslurm_run_timestamp_seconds < 90")
_NODE_EXCUSED = _there(_of_node("labslurm_node_excused"))
_SLURM_UNKNOWN = "up unless on () labslurm_up == 1"
_UNREACHABLE, _DAEMON_DOWN, _NO_MOUNT = "up == 0", "labslurm_daemon_up == 0", "labslurm_mount_up == 0"
_GPU_FAULT = "labslurm_gpu_fault or labslurm_gpu_driver_fault"
_GPUS_UNKNOWN = (
    "(up unless on (host) labslurm_daemon_up) or "
    '(labslurm_daemon_up{daemon="labslurm-sampler"} unless on (host) labslurm_sampler_timestamp_seconds)'
)
_CARDS_UNKNOWN = f"{_GPUS_UNKNOWN} or labslurm_gpu_driver_fault"
_AVAILABLE, _SIZE = "node_filesystem_avail_bytes", "node_filesystem_size_bytes"
_DISK_FULL = (
    f"(({_AVAILABLE} < 0.05 * {_SIZE} and {_AVAILABLE} < 10e9)"
    " or (node_filesystem_files_free == 0 and node_filesystem_files > 0)) unless node_filesystem_readonly == 1"
)
_CLOCK_SKEW = "abs(node_time_seconds - timestamp(node_time_seconds)) > 60"
_REBOOT = "Run `labslurm reboot {host}`, which waits for its jobs."
_DOCTOR = "`labslurm doctor` says why"


def _gpu_alerts() -> list[Alert]:
    card = "the {model} at {pci}"
    serious = f'labslurm_gpu_xid_timestamp_seconds{{xid=~"{"|".join(map(str, SERIOUS_XIDS))}"}}'
    hot = "labslurm_gpu_temperature_celsius"
    slowdown = "labslurm_gpu_slowdown_temperature_celsius"
    return [
        Alert(
            "GpuLost",
            "cards are lost",
            'labslurm_gpu_fault{fault="lost"}',
            f"{card} ({{uuid}}) is lost",
            f"{_REBOOT} If the card stays away, reseat it. If it is gone for good, run "
            "`labslurm refresh-gres {host} --accept-fewer-gpus`.",
            "40s",
            (_NODE_EXCUSED,),
            _CARDS_UNKNOWN,
        ),
        Alert(
            "GpuUnfit",
            "cards are unfit for work",
            'labslurm_gpu_fault{fault="unfit"}',
            f"{card} {{detail}}",
            f"{_REBOOT} If the fault comes back, replace the card.",
            "40s",
            (_NODE_EXCUSED,),
            _CARDS_UNKNOWN,
        ),
        Alert(
            "GpuXid",
            "cards have had a serious Xid error",
            f"time() - {serious} < 86400",
            "the card at {pci} has had Xid {xid} within the last day",
            f"`dmesg | grep NVRM` there has the details. {_REBOOT}",
            "2m",
            (_NODE_EXCUSED, _there(_GPU_FAULT)),
            _GPUS_UNKNOWN,
        ),
        Alert(
            "GpuOverheating",
            "cards are overheating",
            f"{hot} >= {slowdown} - 3 or ({hot} >= 90 unless {slowdown})",
            f"{card} is overheating",
            "Check its fans and the room's cooling. `labslurm drain {host} --reason hot` keeps new jobs away.",
            "2m",
            (_NODE_EXCUSED,),
            _CARDS_UNKNOWN,
        ),
        Alert(
            "GpuDriverMismatch",
            "the NVIDIA driver differs from its libraries",
            'labslurm_gpu_driver_fault{fault="mismatch"}',
            "its NVIDIA libraries were updated under the loaded driver, so new GPU jobs fail",
            _REBOOT,
            "40s",
            (_NODE_EXCUSED,),
            _GPUS_UNKNOWN,
        ),
        Alert(
            "GpuDriverFailed",
            "the NVIDIA driver does not work",
            'labslurm_gpu_driver_fault{fault!="mismatch"}',
            "its NVIDIA driver does not work: {detail}",
            f"`dmesg | grep NVRM` there has the details. {_REBOOT}",
            "1m",
            (_NODE_EXCUSED, _there('labslurm_gpu_fault{fault="lost"}')),
            _GPUS_UNKNOWN,
        ),
    ]


def _host_alerts(controller: str, file_server: str) -> list[Alert]:
    # A controller that a person has drained as a node is still needed.
    excused = _there(_of_node(f'labslurm_node_excused{{node!="{controller}"}}'))
    # Without Slurm's word, a node that sleeps looks dead.
    may_sleep = _there(f'up{{host!="{controller}"}} unless on () labslurm_up == 1')
    network_dead = _anywhere(f"count({_UNREACHABLE} unless {excused}) > count(up == 1)")
    slurmd_waits = f'labslurm_daemon_up{{daemon="slurmd"}} and on (host) ({_GPU_FAULT} or {_NO_MOUNT})'
    own_disks = f'{_AVAILABLE}{{fstype!~"tmpfs|ramfs"}}'
    free_space = "`sudo du -xh --max-depth=2 {mountpoint} | sort -h | tail` there shows what takes the room."
    return [
        Alert(
            "HostUnreachable",
            "hosts do not answer",
            f"{_UNREACHABLE} unless {excused}",
            "it should be up, and does not answer the controller",
            "Check its power and its network. If it is up, run `labslurm install`. If it is meant to be off, run "
            "`labslurm drain {host} --reason off`.",
            "2m",
            (_RUN, may_sleep),
            unknown="",
        ),
        Alert(
            "DaemonDown",
            "daemons are not running",
            _DAEMON_DOWN,
            "{daemon} is not running",
            "Run `labslurm install`. `journalctl -u {daemon}` there says why it stopped.",
            "1m",
            (_RUN, excused, f"on (host, daemon) ({slurmd_waits})"),
        ),
        Alert(
            "MountMissing",
            "folders are not mounted",
            _NO_MOUNT,
            "{mountpoint} is not mounted, or does not answer",
            "Look at its disk or file server, then run `labslurm install`.",
            "2m",
            (_RUN, excused, network_dead, _anywhere(f'up{{host="{file_server}"}} == 0')),
            unknown="up unless on (host) (labslurm_daemon_up and on (host) time() - node_boot_time_seconds > 120)",
        ),
        Alert("DiskFull", "disks are full", _DISK_FULL, "{mountpoint} is nearly full", free_space, "1m", (excused,)),
        Alert(
            "DiskFillingUp",
            "disks are filling up",
            f"predict_linear({own_disks}[6h], 86400) < 0 and {_AVAILABLE} < 0.5 * {_SIZE} and {_AVAILABLE} offset 1h",
            "at this rate {mountpoint} is full within a day",
            free_space,
            "1h",
            (excused, f"on (host, mountpoint) ({_DISK_FULL})"),
        ),
        Alert(
            "ClockSkew",
            "clocks disagree",
            _CLOCK_SKEW,
            "its clock is over a minute from the controller's, and munge fails at five",
            "`labslurm doctor` has the command that sets it. `timedatectl` there shows whether it follows a server.",
            "1m",
            (excused,),
        ),
        Alert(
            "DirectoryDown",
            "the directory does not answer",
            "labslurm_directory_up == 0 unless on () labslurm_directory_up == 1",
            "the directory at {server} does not answer, so only users whom a host has cached can log in",
            f"Look at that server and the way to it; {_DOCTOR}.",
            "3m",
            (_RUN, network_dead, _anywhere('labslurm_daemon_up{daemon="labslurm-slapd"} == 0')),
        ),
        Alert(
            "CertificateExpiring",
            "certificates are near their end",
            "labslurm_certificate_end_timestamp_seconds - time() < 21 * 86400",
            "the certificate of {certificate} ends within three weeks, or has ended",
            "Renew it, and run `labslurm install`, which renews its own by itself.",
            "5m",
            unknown="(up unless on (host) labslurm_daemon_up) or labslurm_directory_up == 0",
        ),
        Alert(
            "BackupTooOld",
            "the backup is too old",
            "time() - labslurm_backup_timestamp_seconds > 50 * 3600",
            "no nightly backup has succeeded for two days",
            f"{_DOCTOR}. `systemctl start labslurm-backup` there tries again.",
            "30m",
        ),
        Alert(
            "MetricsStale",
            "metrics are out of date",
            f"time() - node_textfile_mtime_seconds > {STALE_SECONDS} or (up == 1 unless on (host) labslurm_daemon_up)",
            "its metrics are out of date, so a fault could go unseen",
            "Run `labslurm install`.",
            "5m",
            (_RUN, excused, _there(f"{_DAEMON_DOWN} or {_CLOCK_SKEW}")),
            unknown=_UNREACHABLE,
        ),
    ]


def _slurm_alerts() -> list[Alert]:
    causes = _there(" or ".join(f"({it})" for it in (_UNREACHABLE, _DAEMON_DOWN, _NO_MOUNT, _GPU_FAULT, _CLOCK_SKEW)))
    return [
        Alert(
            "ControllerSilent",
            "slurmctld does not answer",
            "labslurm_up == 0",
            "slurmctld does not answer, so no job can start",
            f"Run `labslurm install`; {_DOCTOR}.",
            "2m",
            (_RUN, _there('labslurm_daemon_up{daemon=~"slurmctld|munge"} == 0')),
        ),
        Alert(
            "NodeDown",
            "nodes are down",
            _of_node("labslurm_node_down"),
            "Slurm has it down, or its slurmd does not answer",
            f"Run `labslurm install`; {_DOCTOR}.",
            "3m",
            (_RUN, causes),
            _SLURM_UNKNOWN,
        ),
        Alert(
            "NodeDrained",
            "nodes are drained",
            _of_node("labslurm_node_drained"),
            "it takes no jobs: {reason}",
            "Fix that, and run `labslurm resume {host}`. `labslurm doctor` says more.",
            # The health check takes up to two minutes to resume a node after the cause has gone.
            "3m",
            (_RUN, causes, _there(_DISK_FULL)),
            _SLURM_UNKNOWN,
        ),
        Alert(
            "JobsWaitWhileGpusFree",
            "jobs wait while cards are free",
            _of_node("labslurm_gpus_free_and_wanted"),
            "jobs have waited for an hour while it had free cards that would fit them",
            "`scontrol show node {host}` shows whether its cores or memory are taken, and `squeue --start` whether it "
            "is kept for a larger job.",
            "1h",
            (_RUN,),
            _SLURM_UNKNOWN,
        ),
    ]


def alerts(controller: str, file_server: str) -> list[Alert]:
    return [*_gpu_alerts(), *_host_alerts(controller, file_server), *_slurm_alerts()]


def rule_file(controller: str, file_server: str, heartbeat: bool) -> dict[str, Any]:
    rules = [alert.rule() for alert in alerts(controller, file_server)]
    rules += [{"alert": HEARTBEAT, "expr": "vector(1)"}] if heartbeat else []
    return {"groups": [{"name": "labslurm", "rules": rules}]}
