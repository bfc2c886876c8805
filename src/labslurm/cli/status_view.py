"""A cluster's status as a screen, and as Prometheus's text format."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from labslurm.checks.finding import Finding
from labslurm.cli.reserve import line_of
from labslurm.cli.update_view import roll_lines
from labslurm.facts.text import printable
from labslurm.hostlist import fold
from labslurm.workflows.status import STATES, NodeStatus, Resources, Status, total

MOST_ROWS = 12
_STYLES = {"draining": "yellow", "drained": "yellow", "down": "red", "silent": "red", "stuck": "red"}
Sample = tuple[Mapping[str, str], int]


def print_status(console: Console, status: Status) -> None:
    def say(text: str, style: str = "") -> None:
        console.print(Text(printable(text), style), soft_wrap=False)

    states = Counter(node.state for node in status.nodes)
    counts = ", ".join(f"{states[state]} {state}" for state in STATES if states[state])
    say(f"{status.cluster or 'The cluster'}: Slurm {status.slurm_version}. Nodes: {counts}.", "bold")
    table = Table(box=None, pad_edge=False)
    for title in ("Nodes", "State", "CPUs", "Memory GB", "GPUs"):
        table.add_column(title, overflow="fold", no_wrap=title not in ("Nodes", "GPUs"))
    for nodes in _rows(status.nodes):
        state = Text(nodes[0].state, _STYLES.get(nodes[0].state, ""))
        table.add_row(Text(_names(node.name for node in nodes)), state, *_cells(total(nodes)))
    table.add_row("used/total", "", *_cells(status.totals), style="bold")
    console.print()
    console.print(table, soft_wrap=False)
    console.print()
    for reason, names in _by_value({node.name: node.reason for node in status.nodes if node.reason}).items():
        say(f"{fold(names)}: {reason}", "yellow")
    for lack, names in _by_value(status.behind).items():
        say(f"Behind: {fold(names)} {lack}. Run `labslurm install`.", "yellow")
    for reservation in status.reservations:
        say(f"Reserved as {line_of(reservation)}")
    say(f"Jobs: {_counts(status.jobs)}")
    if status.running_by:
        say(f"Running, by user: {_counts(status.running_by)}")
    if status.waiting_for:
        say(f"Pending, by reason: {_counts(status.waiting_for)}")
    if status.roll:
        console.print()
        for line in roll_lines(status.roll):
            say(line)


def _rows(nodes: Sequence[NodeStatus]) -> list[list[NodeStatus]]:
    """A row for each node, else for each state and kind of GPU, else for each state: the finest that fits."""
    rows: dict[object, list[NodeStatus]] = {}
    for detail in (3, 2, 1):
        rows = {}
        for node in nodes:
            rows.setdefault((node.state, tuple(node.gpus), node.name)[:detail], []).append(node)
        if len(rows) <= MOST_ROWS:
            break
    return list(rows.values())


def _names(names: Iterable[str]) -> str:
    names = list(names)
    folded = fold(names)
    return folded if len(folded) <= 28 or len(names) == 1 else f"{len(names)} nodes"


def _cells(use: Resources) -> tuple[Text, ...]:
    memory = f"{use.memory_mb.used / 1024:.0f}/{use.memory_mb.total / 1024:.0f}"
    gpus = ", ".join(f"{count.used}/{count.total}\N{NO-BREAK SPACE}{kind}" for kind, count in use.gpus.items())
    return Text(f"{use.cpus.used}/{use.cpus.total}"), Text(memory), Text(gpus or "-")


def _by_value(values: Mapping[str, str]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name, value in values.items():
        names.setdefault(value, []).append(name)
    return names


def _counts(counts: Mapping[str, int]) -> str:
    listed = [f"{count} {name}" for name, count in list(counts.items())[:5]]
    rest = sum(list(counts.values())[5:])
    return ", ".join([*listed, *([f"{rest} other"] if rest else [])])


def prometheus_text(status: Status | None, findings: Sequence[Finding]) -> str:
    lines = []
    for name, meaning, samples in _metrics(status, findings):
        lines += [f"# HELP labslurm_{name} {meaning}", f"# TYPE labslurm_{name} gauge"]
        for labels, value in samples:
            pairs = ",".join(f'{key}="{_escaped(text)}"' for key, text in labels.items())
            lines.append(f"labslurm_{name}{f'{{{pairs}}}' if pairs else ''} {value}")
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    return printable(text).replace("\\", "\\\\").replace('"', '\\"')


def _metrics(status: Status | None, findings: Sequence[Finding]) -> Iterator[tuple[str, str, list[Sample]]]:
    yield "up", "Whether slurmctld answers.", [({}, int(status is not None))]
    severities = Counter(finding.severity for finding in findings)
    counts: list[Sample] = [({"severity": "fault"}, severities["fault"])]
    yield "findings", "Findings of doctor.", [*counts, ({"severity": "warning"}, severities["warning"])]
    each = sorted({(finding.id, finding.severity, host) for finding in findings for host in finding.hosts or [""]})
    yield "finding", "A finding on a host.", [({"id": id, "severity": s, "host": host}, 1) for id, s, host in each]
    if status is None:
        return
    nodes = status.nodes
    states = Counter(node.state for node in nodes)
    yield "nodes", "Nodes in each state.", [({"state": state}, states[state]) for state in STATES]
    yield "node_state", "The state of a node.", [({"node": node.name, "state": node.state}, 1) for node in nodes]
    yield "behind", "Hosts that missed a change or have another Slurm.", [({}, len(status.behind))]
    for word, field in (("allocated", "used"), ("configured", "total")):
        cpus: list[Sample] = [({"node": node.name}, getattr(node.cpus, field)) for node in nodes]
        memory: list[Sample] = [({"node": node.name}, getattr(node.memory_mb, field) * 2**20) for node in nodes]
        gpus: list[Sample] = [
            ({"node": node.name, "type": kind}, getattr(use, field))
            for node in nodes
            for kind, use in node.gpus.items()
        ]
        yield f"cpus_{word}", f"CPUs {word}.", cpus
        yield f"memory_{word}_bytes", f"Memory {word}.", memory
        yield f"gpus_{word}", f"GPUs {word}.", gpus
    yield "jobs", "Jobs in each state.", [({"state": state}, count) for state, count in status.jobs.items()]
    yield "jobs_pending", "Pending jobs by reason.", [({"reason": why}, n) for why, n in status.waiting_for.items()]
