from rich.console import Console

from labslurm.checks.finding import Finding
from labslurm.cli.status_view import print_status, prometheus_text
from labslurm.cluster.record import Record
from labslurm.facts.slurm import NodeState, SlurmState
from labslurm.workflows.status import describe


def node(number):
    drained = number % 17 == 0
    kind = ("rtx3090", "a100_80gb", "rtx2080ti", "rtxa6000")[number % 4]
    return NodeState(
        f"vision-gpu{number:03}",
        frozenset({"IDLE", "DRAIN"} if drained else {"MIXED"}),
        *(("Low RealMemory", "slurm") if drained else ("", "")),
        version="22.05.8" if number else "22.05.3",
        started="now",
        cpus=128,
        cpus_used=0 if drained else number % 3,
        memory_mb=512000,
        gpus={kind: 8},
        gpus_used={kind: number % 3},
    )


def test_200_nodes_fit_one_screen_of_80_columns():
    state = SlurmState({each.name: each for each in map(node, range(200))}, ())
    console = Console(width=80)
    with console.capture() as screen:
        print_status(console, describe(Record(cluster_id="x"), state, ()))
    lines = screen.get().splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80
    assert "it has less memory than slurm.conf says" in " ".join(screen.get().split())
    assert "Behind: vision-gpu000 has Slurm 22.05.3" in screen.get()
    assert "/25600" in screen.get()


def test_metrics_of_a_dead_cluster():
    text = prometheus_text(None, [Finding("slurmctld-down", ('a"b',), "", "")])
    assert "labslurm_up 0\n" in text
    assert 'labslurm_finding{id="slurmctld-down",severity="fault",host="a\\"b"} 1\n' in text
