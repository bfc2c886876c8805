"""Whatever command stops or reconfigures slurmctld, the queue is checked against the file on disk."""

import pytest

from labslurm.errors import LabslurmError
from labslurm.facts.output import Output
from labslurm.facts.slurm import SHOW_JOBS, SHOW_NODES
from labslurm.slurm import controller as operations

CONF = "NodeName=a[1-2]\nInclude more.conf\n"


class Controller:
    name, python = "head", "python3"

    def __init__(self, partition="main", named="", free=2**30):
        self.files = {"/opt/slurm.conf": CONF.encode(), "/opt/more.conf": b"PartitionName=main Nodes=ALL\n"}
        self.free, self.changes = free, []
        self.answers = {
            ("scontrol", "show", "config"): "SLURM_CONF    = /opt/slurm.conf\nStateSaveLocation = /state\n",
            ("python3", "-I", "-", "0"): "0",
            SHOW_NODES: "NodeName=a1 State=IDLE\n\nNodeName=old State=IDLE\n",
            SHOW_JOBS: "".join(f"{job}|ada|PENDING|{partition}||{named}|1:00|||||\n" for job in (7, 8)),
        }

    def run(self, *argv, **_):
        if argv[0] == "systemctl" or "reconfigure" in argv:
            self.changes.append(argv)
        return Output(0, self.answers.get(argv, ""), "")

    def check_output(self, *argv, **_):
        return self.run(*argv).stdout

    def read(self, path):
        return self.files.get(path)

    def call(self, _, folders):
        return dict.fromkeys(folders, self.free)

    def on_disconnect(self, *_):
        pass


ACTIONS = [operations.stop_controller, operations.restart_controller, operations.reconfigure_controller]


@pytest.mark.parametrize("act", ACTIONS)
@pytest.mark.parametrize(
    ("given", "words"),
    [({"partition": "mine"}, "job 8 of ada"), ({"named": "old"}, "job 8 of ada"), ({"free": 0}, "/state has 0 MB")],
)
def test_it_is_left_running(act, given, words):
    controller = Controller(**given)
    with pytest.raises(LabslurmError, match="slurmctld was left running") as raised:
        act(controller)
    assert words in " ".join((raised.value.cause, *raised.value.evidence))
    assert controller.changes == []


@pytest.mark.parametrize("act", ACTIONS)
def test_a_queue_that_fits_the_file_and_its_includes(act):
    controller = Controller(named="a1")
    act(controller)
    assert controller.changes


def test_a_file_that_includes_itself_ends():
    controller = Controller()
    controller.files["/opt/more.conf"] = b"Include more.conf\n"
    assert operations.read_conf(controller, "/opt/slurm.conf") is None
