import pytest

from labslurm import slurm
from labslurm.errors import LabslurmError
from labslurm.facts.output import Output
from labslurm.facts.slurm import parse_nodes
from labslurm.transport.session import Session


class Controller:
    """Every update gives the error that 24.11 gives for a node in the state UNKNOWN."""

    name = "control"
    check_output = Session.check_output

    def __init__(self, state_afterwards):
        self.state, self._afterwards = "UNKNOWN+DRAIN", state_afterwards

    def run(self, *argv, timeout=30):
        if argv[1] != "update":
            return Output(0, f"NodeName=a CPUAlloc=0 CPUTot=2 RealMemory=1\n   State={self.state}\n", "")
        self.state = self._afterwards
        return Output(1, "", "slurm_update error: Invalid node state specified")


def test_a_drain_that_was_lifted_in_spite_of_the_error_is_no_failure():
    controller = Controller("UNKNOWN+NOT_RESPONDING")
    slurm.resume(controller, slurm.read_nodes(controller).values())
    assert not slurm.read_nodes(controller)["a"].out_of_service


def test_a_drain_that_stays_is_one():
    controller = Controller("UNKNOWN+DRAIN")
    with pytest.raises(LabslurmError) as raised:
        slurm.resume(controller, slurm.read_nodes(controller).values())
    assert raised.value.cause == "control: `scontrol update NodeName=a State=UNDRAIN` failed"


@pytest.mark.parametrize(
    ("state", "started", "unknown"),
    [
        ("UNKNOWN+DRAIN", "None", True),
        ("MIXED+DRAIN", "None", True),
        ("MIXED+DRAIN", "2026-01-01T00:00:00", False),
        ("MIXED+POWERING_UP", "None", False),
        ("DOWN+NOT_RESPONDING", "None", False),
    ],
)
def test_a_job_does_not_hide_that_a_new_slurmctld_has_yet_to_hear_from_a_node(state, started, unknown):
    shown = f"NodeName=a CPUAlloc=1 CPUTot=2 RealMemory=1\n   State={state}\n   SlurmdStartTime={started}\n"
    assert parse_nodes(shown)["a"].unknown == unknown
