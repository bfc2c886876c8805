"""What `update` and `reboot` do before the controller takes over. tests/features/updates has the roll itself."""

import json

import pytest

from labslurm.onhost.roll_state import CONTROLLER_UNIT, ORDER, STATE, WISH, parse_roll
from labslurm.workflows.updating import servers

CURL, DRIVER = ["curl", "1", "2"], ["nvidia-driver-550", "550.1", "550.2"]


@pytest.fixture
def hosts(lab):
    for name in ("head", "a", "b"):
        lab.world.hosts[name].upgrades = {"safe": [CURL], "waiting": [DRIVER]}
    return lab.world.hosts


def edit_roll(head, **fields):
    head.files[STATE] = json.dumps({**json.loads(head.files[STATE]), **fields}).encode()


@pytest.mark.parametrize(("line", "status"), [("update --plan", 0), ("update", 1), ("reboot", 1)])
def test_nothing_changes_without_a_yes(lab, hosts, line, status):
    before = lab.world.changes
    assert "Left until you name it, since others depend on it\n  head: " in lab.run(line, status)
    assert (lab.world.changes, hosts["a"].upgrades["safe"]) == (before, [CURL])


def test_what_is_safe_goes_in_and_the_controller_gets_the_rest(lab, hosts):
    job, said = lab.start_job("a"), lab.run("update --yes")
    assert "a,b: the driver: nvidia-driver-550 550.1 -> 550.2" in said
    assert "passed     a,b: srun from head" in said
    assert [hosts[name].upgrades for name in ("head", "a", "b")] == [{"safe": [], "waiting": [DRIVER]}] * 3
    roll = parse_roll(hosts["head"].files[STATE])
    assert (list(roll.members), len({it.kind for it in roll.members.values()})) == (["a", "b"], 2)
    assert json.loads(hosts["a"].files[ORDER]) == {"roll": roll.id, "node": "a", "upgrades": [DRIVER]}
    assert CONTROLLER_UNIT in hosts["head"].active & hosts["head"].enabled
    assert (job.state, hosts["head"].boots, lab.world.slurm.drains) == ("RUNNING", 1, {})
    assert lab.json("status")["roll"]["nodes"]["a"]["stage"] == "queued"


def test_a_failure_of_apt_on_the_first_host_reaches_no_other(lab, hosts):
    hosts["a"].apt_error = "E: Unmet dependencies"
    assert "E: Unmet dependencies" in lab.run("update --yes", status=1)
    assert (hosts["b"].upgrades["safe"], STATE in hosts["head"].files) == ([CURL], False)


@pytest.mark.parametrize("line", ["update --yes", "reboot a --yes", "uninstall --cluster lab"])
def test_a_roll_is_in_the_way(lab, line):
    lab.run("reboot --yes")
    assert "the reboot is under way" in lab.run(line, status=1)


def test_a_roll_is_steered_and_followed(lab):
    head = lab.world.hosts["head"]
    assert "no update or reboot is under way" in lab.run("update --pause", status=1)
    lab.run("reboot b --yes")
    assert "has been told" in lab.run("update --pause", status=1)
    edit_roll(head, state="paused")
    assert (head.files[WISH], "The reboot is paused" in lab.run("update --pause")) == (b"paused", True)
    head.active.discard(CONTROLLER_UNIT)
    assert "update-stalled" in lab.run("doctor --json", status=1)
    edit_roll(head, state="running")
    lab.run("update --continue")
    assert "update-stalled" not in lab.run("doctor --json")

    failed = {"kind": "", "gpus": 1, "partition": None, "stage": "failed", "detail": "no card", "remedy": "Reseat it."}
    lab.patch.setattr(
        lab.world, "sleep", lambda _: edit_roll(head, state="failed", is_over=True, members={"b": failed})
    )
    said = lab.run("update --wait", status=1)
    assert all(words in said for words in ("b: queued", "Next: Reseat it.", "Error: b: no card"))


def test_a_named_controller_is_rebooted_and_then_tested(lab, hosts):
    lab.patch.setattr(servers, "in_new_login", lambda *_: f"running\nboot-{hosts['head'].boots}\n".encode())
    said = lab.run("update head --yes")
    assert "these people are logged out, and their programs ended: ada" in said
    assert said.index("Waiting for head to boot") < said.index("srun from head")
    assert (hosts["head"].upgrades, hosts["head"].boots) == ({"safe": [], "waiting": []}, 2)
    assert (hosts["a"].upgrades["safe"], STATE in hosts["head"].files) == ([CURL], False)


def test_a_controller_that_does_not_come_back_is_an_error(lab):
    lab.patch.setattr(servers, "in_new_login", lambda *_: None)
    assert "head has not come back from its reboot" in lab.run("reboot head --yes", status=1)


def test_a_host_that_is_away_is_left_unless_it_was_named(lab):
    lab.world.hosts["b"].is_on = False
    assert "Bring it back" in lab.run("reboot b --yes", status=1)
    assert "Out of reach, and left as it is\n  b: " in lab.run("reboot --yes")


def test_no_node_is_rebooted_into_a_kernel_without_its_module(lab):
    lab.world.hosts["a"].next_boot = "kernel 6.9\nwithout module"
    assert "6.9, has no NVIDIA module" in lab.run("reboot --yes", status=1)
    assert STATE not in lab.world.hosts["head"].files


def test_the_hold_comes_with_unattended_upgrades_and_goes_with_its_key(lab):
    node = lab.world.hosts["a"]
    node.packages.add("unattended-upgrades")
    lab.run("install")
    assert {".*nvidia", "linux-image"} <= set(node.roles["hold_drivers"]["hold_drivers_patterns"])
    lab.configure(updates={"hold_drivers": False})
    lab.run("install --yes")
    assert node.roles["hold_drivers"] == {"hold_drivers_patterns": []}


@pytest.mark.parametrize("line", ["update --pause --cancel", "reboot a --cancel", "update nosuch"])
def test_bad_input(lab, line):
    assert "Next: " in lab.run(line, status=2)
