import pytest

from labslurm.facts.slurm import NodeState, SlurmState
from labslurm.plan.safety import check_none_left

HUNG = "labslurm: GPU check: nvidia-smi failed"


def state(reasons):
    nodes = [NodeState(f"n{n}", frozenset(["DRAIN" if why else "IDLE"]), reason=why) for n, why in enumerate(reasons)]
    return SlurmState({node.name: node for node in nodes}, ())


@pytest.mark.parametrize(
    ("before", "after", "blamed"),
    [
        ([""], [HUNG], ["n0"]),
        (["fan", ""], ["fan", HUNG], ["n1"]),
        (["", ""], [HUNG, ""], []),
        ([HUNG], [HUNG], []),
        ([""], ["fan"], []),
    ],
)
def test_a_change_fails_if_the_last_node_in_service_drains_itself(before, after, blamed):
    assert [host for finding in check_none_left(state(before), state(after)) for host in finding.hosts] == blamed
