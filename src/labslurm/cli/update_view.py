"""An update's plan and a roll, as lines for a screen."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from labslurm.cli.output import print_section
from labslurm.hostlist import fold
from labslurm.onhost.apt_upgrades import Upgrade
from labslurm.onhost.roll_state import FAILED, Roll

if TYPE_CHECKING:
    from labslurm.workflows.updating.plan import HostPlan, UpdatePlan

MOST_LISTED = 8
_KINDS = {"driver": "the driver", "kernel": "the kernel", "system": "what jobs use", "other": "what needs those"}


def print_plan(plan: "UpdatePlan", percent: int, lists_all: bool) -> None:
    def listed(upgrades: Iterable[Upgrade]) -> str:
        words = [f"{it.name} {it.old or '(new)'} -> {it.new}" for it in upgrades]
        shown = words if lists_all else words[:MOST_LISTED]
        return ", ".join(shown) + (f", and {len(words) - len(shown)} more (-v lists them)" if shown != words else "")

    def turn(host: "HostPlan") -> str:
        kinds = {words: [it for it in host.waiting if it.kind == kind] for kind, words in _KINDS.items()}
        return "; ".join(f"{words}: {listed(found)}" for words, found in kinds.items() if found) or "a reboot"

    hosts = plan.hosts
    print_section(
        "Install now, under the running jobs", _alike({name: listed(hosts[name].safe) for name in plan.at_once})
    )
    print_section(
        f"Drain, wait for the jobs, reboot and test: one node of each kind first, then {percent}% at a time",
        _alike({name: turn(hosts[name]) for name in plan.nodes}),
    )
    print_section("Reboot now", _alike({name: turn(hosts[name]) for name in plan.servers}))
    print_section("Who is affected", (f"{name}: {it}" for name in plan.turns for it in plan.affected.get(name, ())))
    print_section(
        "Left until you name it, since others depend on it", _alike({it: turn(hosts[it]) for it in plan.spared})
    )
    kept = {name: ", ".join(it.kept_back) for name, it in hosts.items() if it.kept_back}
    print_section("Kept back by a hold, by Ubuntu's phasing, or since apt would have to remove something", _alike(kept))
    print_section("Out of reach, and left as it is", _alike(dict(plan.away)))


def roll_lines(roll: Roll) -> Iterator[str]:
    yield f"{roll.summary[:1].upper()}{roll.summary[1:]}. {roll.author} started it at {roll.started}."
    yield from (f"  {line}" for line in _alike({name: str(member) for name, member in roll.members.items()}))
    yield from (f"Next: {roll.members[name].remedy}" for name in roll.at(FAILED))


def _alike(texts: dict[str, str]) -> Iterator[str]:
    names: dict[str, list[str]] = {}
    for name, text in texts.items():
        names.setdefault(text, []).append(name)
    return (f"{fold(hosts)}: {text}" for text, hosts in names.items())
