"""What a change or a verification ends with."""

from collections import defaultdict
from collections.abc import Iterable

from rich.table import Table

from labslurm.catalog.series import SERIES
from labslurm.checks.test_jobs import TestResult
from labslurm.cli.output import results
from labslurm.cluster.record import Build
from labslurm.cluster.source import missing_fixes
from labslurm.config.model import Config
from labslurm.engine.change import Outcome
from labslurm.facts.slurm import NodeState
from labslurm.hostlist import fold

_STYLES = {"passed": "green", "failed": "red", "not tested": "yellow"}


def print_tests(tests: Iterable[TestResult]) -> None:
    hosts: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for test in tests:
        hosts[test.result, test.claim, test.detail] += test.hosts
    for (result, claim, detail), names in hosts.items():
        results.print(f"{result:<11}", style=_STYLES[result], end="")
        results.print(f"{fold(names)}: {claim}{f' ({detail})' if detail else ''}")


def print_outcome(outcome: Outcome) -> None:
    if not outcome.changed:
        results.print("No changes: nothing was written or restarted.")
        if any(state.out_of_service for state in outcome.state.nodes.values()):
            _print_nodes(outcome)
        return
    results.print()
    print_tests(outcome.tests)
    _print_nodes(outcome)
    if outcome.first_install:
        _print_first_steps(outcome)


def _describe(state: NodeState) -> str:
    return f"{state.word}: {state.reason}" if state.out_of_service else state.word


def _print_nodes(outcome: Outcome) -> None:
    rows = defaultdict(list)
    for node in outcome.cluster.nodes:
        gpus = ", ".join(f"{count} x {gpu_type}" for gpu_type, count in node.gpu_counts.items()) or "-"
        state = outcome.state.nodes[node.name]
        memory = f"{node.real_memory / 1024:.1f} GB"
        rows[str(node.cpus), memory, gpus, ",".join(state.partitions), _describe(state)].append(node.name)
    table = Table(box=None, pad_edge=False)
    for title in ("Nodes", "CPUs", "Memory", "GPUs", "Partitions", "State"):
        table.add_column(title, overflow="fold")
    for cells, names in rows.items():
        table.add_row(fold(names), *cells)
    results.print()
    results.print(table, soft_wrap=False)


def print_build(outcome: Outcome) -> None:
    build = outcome.record.chosen_build
    results.print(f"\nThe cluster {outcome.cluster.name} runs Slurm {build.version}, built from {build.origin}.")
    if missing := missing_fixes(build):
        warning = f"It lacks the security fixes for {', '.join(missing)}. `labslurm doctor` says how to get them."
        results.print(warning, style="yellow")
    elif SERIES[build.series].end_of_life:
        results.print("It has every security fix that labslurm knows of. `labslurm upgrade` fetches later ones.")


def _print_first_steps(outcome: Outcome) -> None:
    login = next((name for name, host in outcome.record.hosts.items() if host.is_login), outcome.record.controller)
    print_build(outcome)
    for note in outcome.notes:
        results.print(note)
    results.print(f"\nLog in to {login} and try:\n  sinfo\n  srun hostname")
    default = next(partition for partition in outcome.cluster.partitions if partition.default)
    types = [gpu.type for node in outcome.cluster.nodes if node.name in default.nodes for gpu in node.offered]
    if types:
        results.print(f"  srun --gres=gpu:{types[0]}:1 nvidia-smi")


def print_stale_source(config: Config, build: Build) -> None:
    if config.slurm.source and config.slurm.source.sha256 not in (None, build.source_sha256):
        results.print("\nRemove slurm.source from labslurm.yml: it names another build, which `install` would refuse.")
