"""Power saving's keys in slurm.conf, and its roles."""

import json

from labslurm.cluster.record import Record
from labslurm.config.power import PowerSaving
from labslurm.features.power.choice import switch_settings
from labslurm.plan.tasks import Task
from labslurm.render.settings import Section

CONTROL, IDLE = "power_control", "power_idle"
PROGRAM = "/usr/local/libexec/labslurm/power"
PASSWORDS = "/etc/labslurm-power/passwords.json"
FAILURES = "/var/lib/labslurm-power"
_TEN_YEARS = 10 * 365 * 86400


def slurm_section(power: PowerSaving) -> Section:
    return Section(
        "Power saving",
        {
            "SuspendProgram": f"{PROGRAM}-off",
            "ResumeProgram": f"{PROGRAM}-on",
            "SuspendTime": str(_TEN_YEARS),
            "SuspendTimeout": str(power.shutdown_minutes * 60),
            "ResumeTimeout": str(power.boot_minutes * 60),
        },
        {"SuspendTime": "Slurm sees only jobs, so each node's labslurm-idle.timer says when it is unused."},
    )


def control_task(record: Record, fault: str | None) -> Task:
    return Task(
        record.controller,
        CONTROL,
        {f"{CONTROL}_settings": json.dumps(switch_settings(record), indent=1) + "\n"},
        watched=(PROGRAM, f"{PROGRAM}-on", f"{PROGRAM}-off", PASSWORDS, "/etc/labslurm-power/settings.json", FAILURES),
        fault=fault,
    )


def idle_task(power: PowerSaving, node: str) -> Task:
    """It runs last of all, once the controller is proven able to wake the node."""
    seconds = round((power.idle_minutes or 0) * 60)
    variables = {
        "node_name": node,
        "seconds": seconds,
        "look_seconds": min(30, seconds // 2),
        "shuts_down": power.commands.off is None,
    }
    return Task(
        node,
        IDLE,
        {f"{IDLE}_{key}": value for key, value in variables.items()},
        watched=(
            "/usr/local/libexec/labslurm/idle",
            "/usr/local/libexec/labslurm/keep-reason",
            "/etc/systemd/system/labslurm-keep-reason.service",
            "/etc/systemd/system/labslurm-idle.service",
            "/etc/systemd/system/labslurm-idle.timer",
        ),
        enables=("labslurm-idle.timer",),
        service="labslurm-idle.timer",
        stage="verified",
    )
