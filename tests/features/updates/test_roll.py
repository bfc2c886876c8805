"""The controller's steps, against nodes that are kept in memory and answer at once."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.onhost import roll, roll_jobs, roll_slurm, roll_test_job
from labslurm.onhost.roll_jobs import Job
from labslurm.onhost.roll_slurm import Node, marked, parse_nodes
from labslurm.onhost.roll_state import DONE, FAILED, LEFT, UPDATING, WAITING, Member, Roll, parse_roll

SHOWN = """\
NodeName=gpu1 Arch=x86_64 CoresPerSocket=1
   Gres=gpu:a100_3g.40gb:2(S:0),gpu:t4:1,shard:t4:4
   State=DOWN+DRAIN+NOT_RESPONDING ThreadsPerCore=1 TmpDisk=0
   Reason=labslurm update: being updated : Not responding [slurm@1700000000]
   Comment=rack 2 State=IDLE {labslurm update ab12: failed no card}

NodeName=cpu1 CoresPerSocket=1
   Gres=(null)
   State=IDLE ThreadsPerCore=1
"""


def test_nodes():
    gpu, cpu = parse_nodes(SHOWN).values()
    assert (gpu.gpu_types, gpu.is_ours, gpu.is_held) == (("a100_3g.40gb", "t4"), True, False)
    assert (gpu.word("ab12"), gpu.word("other")) == (("failed", "no card"), ("", ""))
    assert cpu == Node("cpu1", frozenset({"IDLE"}))


@given(st.from_regex(r"([a-z{}]+( [a-z]+)*)?", fullmatch=True), st.text(), st.text())
def test_a_word_is_read_back_and_leaves_the_administrators_comment(own, first, second):
    comment = marked(marked(own, "ab12", "waits", first), "ab12", "failed", second)
    assert Node("a", comment=comment).word("ab12")[0] == "failed"
    assert comment.isprintable()
    assert marked(comment, "ab12", "") == own


def test_an_interactive_job_also_holds_the_host_that_it_came_from():
    batch, shell = roll_jobs.parse_jobs("7|1700000000|a,b|1|c|\n8|NONE|a|0|c|\n")
    assert (batch, shell) == (Job("7", 1700000000, {"a", "b"}), Job("8", float("inf"), {"a", "c"}))


@pytest.mark.parametrize(
    ("gpu_type", "is_confined", "output", "cause"),
    [
        (None, True, "closed /dev/nvidia0", None),
        (None, True, "open /dev/nvidia0", "a job without a GPU could open 1 cards"),
        (None, False, "open /dev/nvidia0", None),
        ("t4", True, "open /dev/nvidia0\n<uuid>GPU-1</uuid>", None),
        ("t4", True, "forbidden /dev/nvidia0", "a job with gpu:t4:1 could open 0 cards"),
        ("t4", True, "open /dev/nvidia0\nFailed", "nvidia-smi in a job with gpu:t4:1 lists no card"),
    ],
)
def test_the_test_job(gpu_type, is_confined, output, cause):
    assert roll_test_job.judge(gpu_type, is_confined, output) == cause


class Lab:
    def __init__(self, patch, folder, kinds, most=2):
        self.nodes = {name: Node(name, frozenset({"IDLE"})) for name in kinds}
        self.jobs, self.answers, self.rebooted, self.reserved = [], {}, [], set()
        self.record = folder / "record.json"
        self.record.write_text(json.dumps({"hosts": {name: {"verified": True} for name in kinds}}))
        members = {name: Member(kind, 1, "main") for name, kind in kinds.items()}
        self.roll = Roll("ab12", "update", "me", "now", "head", str(self.record), "", most, most, {}, members)
        patch.setattr(roll, "write", lambda *_: None)
        patch.setattr(roll_slurm, "read_nodes", lambda *_: dict(self.nodes))
        patch.setattr(roll_slurm, "update", self.update)
        patch.setattr(roll_jobs, "read_jobs", lambda: self.jobs)
        patch.setattr(roll_jobs, "reserve", lambda name, *_: self.reserved.add(name))
        patch.setattr(roll_jobs, "unreserve", self.reserved.discard)
        patch.setattr(roll_test_job, "failure", lambda node, *_: roll_slurm.undrain(node))

    def update(self, name, *settings):
        given = dict(it.split("=", 1) for it in settings)
        node = replace(self.nodes[name], comment=given.get("Comment", self.nodes[name].comment))
        if "State" in given:
            node = replace(
                node, flags={"DRAIN"} if given["State"] == "DRAIN" else set(), reason=given.get("Reason", "")
            )
        self.nodes[name] = node

    def run(self, wish="running", steps=40):
        """The controller is started anew from its file before each step."""
        for _ in range(steps):
            self.roll = parse_roll(self.roll.encode())
            roll.Roller(self.roll).step(wish)
            taken_out = [name for name in self.roll.at(UPDATING) if not self.nodes[name].is_held]
            assert len(taken_out) <= (2 if self.roll.at(DONE) else 1)
            for name, node in self.nodes.items():
                if node.word("ab12")[0] == "go":
                    assert "DRAIN" in node.flags
                    assert not any(name in job.hosts for job in self.jobs)
                    self.rebooted.append(name)
                    roll_slurm.say(node, "ab12", *self.answers.get(name, ["ready"]))
        return self.roll

    @property
    def drained(self):
        return {name: node.reason for name, node in self.nodes.items() if node.is_out}


@pytest.fixture
def lab(monkeypatch, tmp_path):
    return Lab(monkeypatch, tmp_path, {"a1": "a", "a2": "a", "a3": "a", "b1": "b", "b2": "b"})


def test_one_node_of_each_kind_goes_first(lab):
    assert (lab.run().state, lab.roll.is_over) == (DONE, True)
    assert (lab.rebooted[:2], len(lab.rebooted), lab.drained) == (["a1", "b1"], 5, {})
    assert {node.comment for node in lab.nodes.values()} == {""}


def test_after_a_failure_no_other_node_is_touched(lab):
    lab.answers["a1"] = ["failed", "nvidia-smi failed"]
    assert (lab.run().state, lab.rebooted, lab.roll.at(LEFT)) == (FAILED, ["a1"], ["a2", "a3", "b1", "b2"])
    assert lab.drained == {"a1": "labslurm update: failed: nvidia-smi failed"}


def test_a_node_that_apt_left_unchanged_goes_back_to_work(lab):
    lab.answers["a1"] = ["unchanged", "apt failed: no such version"]
    assert (lab.run().state, lab.rebooted, lab.drained) == (FAILED, ["a1"], {})


def test_short_jobs_may_join_a_long_one_and_then_the_node_is_drained(lab):
    lab.jobs = [Job("1", 9e9, {"b1"}), Job("2", 9e10, {"b2"})]
    assert (lab.run().at(WAITING), lab.reserved, lab.drained, lab.rebooted) == (["b1"], {"b1"}, {}, ["a1"])
    lab.jobs = [Job("3", 9e9, {"b1"})]
    assert (lab.run().at(WAITING), lab.reserved, list(lab.drained)) == (["b1"], set(), ["b1"])
    assert (lab.run("paused").is_over, lab.drained) == (False, {})
    lab.jobs = []
    assert lab.run().state == DONE


def test_a_persons_drain_stays_and_its_node_is_not_the_first(lab):
    lab.update("a1", "State=DRAIN", "Reason=new fans")
    assert (lab.run().state, lab.rebooted[:2], lab.drained) == (DONE, ["a2", "b1"], {"a1": "new fans"})
    assert "a1" in lab.rebooted


def test_a_node_that_missed_a_change_is_left_to_install(lab):
    lab.record.write_text(lab.record.read_text().replace("true", 'true, "behind": true', 1))
    assert (lab.run().state, lab.drained) == (DONE, {"a1": "labslurm: behind"})


def test_a_node_that_never_comes_back_fails_the_roll(lab):
    lab.answers["a1"] = ["rebooting"]
    roller = roll.Roller(lab.run())
    for _ in range(roll.LIMITS["rebooting"] // roll.PAUSE_SECONDS + 2):
        roller.step("running")
    assert lab.drained == {"a1": "labslurm update: failed: it has not come back from its reboot in 45 minutes"}


@given(st.lists(st.tuples(st.sampled_from("xy"), st.integers(0, 8)), min_size=1, max_size=9), st.integers(0, 12))
def test_no_more_than_the_share_is_out_unless_that_is_one_node(nodes, most):
    members = {f"n{number}": Member(kind, gpus, None) for number, (kind, gpus) in enumerate(nodes)}
    turns = Roll("id", "update", "", "", "", "", "", most, 3, {}, members)
    while turns.at("queued"):
        chosen = turns.next_nodes((), dict.fromkeys(members, 0))
        assert len(chosen) == 1 or (1 < len(chosen) <= 3 and sum(members[it].gpus for it in chosen) <= most)
        for name in chosen:
            members[name].stage, members[name].is_tested = DONE, True
