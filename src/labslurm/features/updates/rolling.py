"""Putting a roll on the hosts, and asking after it. It has its own copy of its programs, which no install changes."""

import json
from collections.abc import Iterable, Mapping

from labslurm.catalog.bundle import ONHOST
from labslurm.errors import LabslurmError
from labslurm.facts.slurm import NodeState
from labslurm.onhost.apt_upgrades import Upgrade
from labslurm.onhost.roll_state import (
    CONTROLLER_UNIT,
    FAILED,
    FOLDER,
    LEFT,
    NODE_UNIT,
    ORDER,
    RUNNING,
    STATE,
    WISH,
    Roll,
    parse_roll,
)
from labslurm.transport.session import Session

UNITS = "/etc/systemd/system"
_BOTH = ("__init__", "roll_slurm", "roll_state", "check_gpus")
_ON_NODES = (*_BOTH, "roll_node", "apt_upgrades", "check_health")
_NOTIFYING = ("monitoring_client", "monitoring_settings", "alert_text", "textfile")
_ON_CONTROLLER = (*_BOTH, *_NOTIFYING, "roll", "roll_jobs", "roll_test_job", "backup_lock")
_UNIT = """\
# Written by labslurm, for one `labslurm update` or `labslurm reboot`. It disables itself at the end.
[Unit]
Description={title}
ConditionPathExists={file}
After=network-online.target munge.service slurmctld.service slurmd.service
StartLimitIntervalSec=0

[Service]
ExecStart=/usr/bin/python3 -IBc 'import sys; sys.path.append("{folder}"); from onhost.{module} import main; main()'
Environment=LC_ALL=C.UTF-8
Restart=on-failure
RestartSec=10

[Install]
WantedBy=multi-user.target
"""


def read_roll(controller: Session) -> Roll | None:
    content = controller.read(STATE)
    try:
        return parse_roll(content) if content else None
    except (ValueError, TypeError, LookupError, AttributeError):
        remedy = f"Run `systemctl stop {CONTROLLER_UNIT}` there and delete it. `labslurm resume` gives its nodes back."
        raise LabslurmError(f"{controller.name}: {STATE} is damaged, or of another release", remedy) from None


def unfinished_roll(controller: Session) -> Roll | None:
    roll = read_roll(controller)
    return roll if roll and not roll.is_over else None


def is_news(roll: Roll, nodes: Mapping[str, NodeState]) -> bool:
    """One that has failed is shown until the next, if it has left a node out of service or without its turn."""
    is_out = any(nodes[name].out_of_service for name in roll.at(FAILED) if name in nodes)
    return not roll.is_over or (roll.state == FAILED and (is_out or bool(roll.at(LEFT))))


def give_order(node: Session, roll: Roll, upgrades: Iterable[Upgrade]) -> None:
    node.run("systemctl", "stop", NODE_UNIT, timeout=120)
    _place(node, NODE_UNIT, _ON_NODES, title="This node's part of a roll of updates", file=ORDER, module="roll_node")
    node.write(ORDER, json.dumps({"roll": roll.id, "node": node.name, "upgrades": list(upgrades)}).encode())
    node.check_output("systemctl", "start", "--no-block", NODE_UNIT)


def start(controller: Session, roll: Roll) -> None:
    controller.run("systemctl", "stop", CONTROLLER_UNIT, timeout=120)
    _place(controller, CONTROLLER_UNIT, _ON_CONTROLLER, title="A roll of updates", file=STATE, module="roll")
    controller.on_disconnect("roll", ["systemctl", "start", "--no-block", CONTROLLER_UNIT])
    controller.write(WISH, RUNNING.encode())
    controller.write(STATE, roll.encode())
    controller.check_output("systemctl", "start", "--no-block", CONTROLLER_UNIT)
    controller.on_disconnect("roll")


def tell(controller: Session, wish: str) -> None:
    controller.write(WISH, wish.encode())
    controller.check_output("systemctl", "start", "--no-block", CONTROLLER_UNIT)


def _place(host: Session, unit: str, modules: Iterable[str], **words: str) -> None:
    for name in modules:
        host.write(f"{FOLDER}/onhost/{name}.py", (ONHOST / f"{name}.py").read_bytes())
    host.write(f"{UNITS}/{unit}", _UNIT.format(folder=FOLDER, **words).encode())
    host.check_output("chmod", "644", f"{UNITS}/{unit}")
    # A reload of systemd would take the GPUs from some containers.
    host.check_output("systemctl", "--no-reload", "enable", unit)
