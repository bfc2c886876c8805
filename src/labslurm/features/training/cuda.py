"""Naming what keeps CUDA from cards that nvidia-smi lists. On the node, check-gpus fixes it or drains the node."""

from collections.abc import Iterator

from labslurm.catalog.paths import HEALTH_CHECK
from labslurm.checks.finding import Finding
from labslurm.checks.job_conditions import LACKS_UVM
from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.model import Node
from labslurm.cluster.record import Record
from labslurm.engine.change import Change, Validated
from labslurm.engine.context import Context
from labslurm.engine.feature import Feature
from labslurm.facts.gpus import GpuReport, reset_remedy
from labslurm.plan.situation import Situation
from labslurm.transport.session import Session

FABRIC_MANAGER = "nvidia-fabricmanager"
_FABRIC_MANAGER_STATE = f"""
if systemctl is-active --quiet {FABRIC_MANAGER} || grep -qsx nv-fabricmanage /proc/[0-9]*/comm; then echo running
elif [ "$(systemctl show --value --property=LoadState {FABRIC_MANAGER})" = loaded ]; then echo stopped
else echo missing
fi
"""


class CudaFeature(Feature):
    name = "cuda"

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        """A node that could not train does not join. One that has joined is drained, and holds up no other."""
        findings: list[Finding] = []
        for node in _gpu_nodes(record, situation):
            found = list(check_ailments(node, situation.gpus[node.name]))
            # One that is merely stopped is started along with slurmd.
            if (state := _fabric_manager(ctx.pool[node.name], situation)) == "missing":
                found += check_fabric(node.name, state, situation.gpus[node.name])
            findings += (it.as_warning() if node.name in situation.record.nodes else it for it in found)
        return record, findings

    def diagnose(self, ctx: Context, situation: Situation) -> Iterator[Finding]:
        nodes = {node.name: node for node in _gpu_nodes(situation.record, situation)}

        def examine(session: Session) -> list[Finding]:
            name, seen = session.name, situation.gpus[session.name]
            found = [*check_ailments(nodes[name], seen), *check_fabric(name, _fabric_manager(session, situation), seen)]
            if session.run("sh", "-c", LACKS_UVM, user="nobody").ok:
                cause = "users have no /dev/nvidia-uvm, without which CUDA does not start"
                remedy = (
                    f"Run `{HEALTH_CHECK} {name}` there, which makes it. If it stays away, `modprobe nvidia-uvm` and "
                    "`dmesg` say why. If it is there, give it mode 666."
                )
                found.append(Finding("gpu-no-uvm", (name,), cause, remedy))
            return found

        for findings in ctx.pool.each(nodes, examine).values():
            yield from findings


def check_ailments(node: Node, seen: GpuReport) -> Iterator[Finding]:
    ailments = dict(seen.ailments)
    for card in dict.fromkeys(gpu.card for gpu in node.offered if gpu.card.uuid in ailments):
        cause = f"its {card.name} at {card.pci_address} {ailments[card.uuid]}"
        yield Finding("gpu-unhealthy", (node.name,), cause, reset_remedy(card.pci_address))


def check_fabric(name: str, state: str | None, seen: GpuReport) -> Iterator[Finding]:
    see_why = f"`journalctl -u {FABRIC_MANAGER}` there says why; its version must be exactly the driver's."
    enable = f"`systemctl enable --now {FABRIC_MANAGER}`"
    troubles = {
        "missing": ("is not installed or is masked", f"Install it at the driver's exact version, and run {enable}."),
        "stopped": ("is not running", f"Run {enable}. If it fails, {see_why}"),
        **({"running": ("has not set up the cards", see_why)} if seen.awaits_fabric else {}),
    }
    if state in troubles:
        trouble, remedy = troubles[state]
        cause = f"it has an NVSwitch, and CUDA does not start because {FABRIC_MANAGER} {trouble}"
        yield Finding("gpu-no-fabric-manager", (name,), cause, remedy)


def _gpu_nodes(record: Record, situation: Situation) -> list[Node]:
    nodes = cluster_of(record).nodes if record.nodes else ()
    return [node for node in nodes if node.offered and node.name in situation.gpus]


def _fabric_manager(session: Session, situation: Situation) -> str | None:
    """None where the host needs none. From the B200 on, the switches are not on the PCI bus, and the cards tell."""
    name = session.name
    if situation.gpus[name].awaits_fabric or any(device.is_nvswitch for device in situation.facts[name].pci):
        return session.run("sh", "-c", _FABRIC_MANAGER_STATE).stdout.strip()
    return None
