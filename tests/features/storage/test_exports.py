"""Whom the exports trust, and when consent to hiding files is asked for."""

import re
from types import SimpleNamespace

import pytest
from pydantic import ValidationError

from labslurm.cluster.record import HostRecord, Record
from labslurm.config.model import Config
from labslurm.engine.change import Change, Proposal
from labslurm.features.storage import exports
from labslurm.features.storage.feature import StorageFeature
from labslurm.features.storage.seen import Seen
from labslurm.plan.model import Plan, Todo
from labslurm.plan.options import ChangeOptions
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Additions

HOME = {"path": "/home"}
OPTIONS = "sync,wdelay,hide,no_subtree_check,sec=sys,rw,secure,{}root_squash,no_all_squash"


class Cluster:
    """`head` serves `a` and `b`. `root_works` are the hosts on which root has a file of /home open."""

    def __init__(self, bare_host, network="10.0.0", seen=None, root_works=(), directory=None, **storage):
        hosts = {
            name: HostRecord(inventory_name=name, hostname=name, address=f"{network}.{end}", is_controller=end == 1)
            for end, name in enumerate(("head", "a", "b"), 1)
        }
        config = Config.model_validate({"storage": {"shared": [HOME], **storage}, "directory": directory})
        self.record, self.feature, self.asked = Record(cluster_id="x", hosts=hosts, config=config), StorageFeature(), []
        facts = {name: bare_host(f"eth0 {host.address}/24") for name, host in hosts.items()}
        self.seen = dict(seen or {})
        self.situation = Situation(config, self.record, {}, facts, seen={"storage": self.seen})

        def each(names, _):
            self.asked += names
            return {name: {"/home": ["rsync (pid 7)"] * (name in root_works)} for name in names}

        self.pool = SimpleNamespace(each=each)

    def findings(self, **options):
        return self.feature.validate(self.change(**options), self.situation, self.record)[1]

    def tasks(self, host="head"):
        return {
            task.role: task for task in Additions(list(self.feature.tasks(self.record, self.situation, host))).tasks
        }

    def options(self):
        text = self.tasks()["shared_exports"].variables["shared_exports_text"]
        return [set(options.split(",")) for options in re.findall(r"\((\S+)\)", text)]

    def change(self, **options):
        """It has no means to ask."""
        return Change(None, self.pool, None, (), contact=None, options=ChangeOptions(**options), config=None)

    def at(self, stage, proposal=None):
        (ctx := self.change()).propose(proposal or self.plan())
        self.feature.act(stage, ctx)
        return ctx.plan

    def plan(self):
        todos = tuple(Todo(task, "") for host in self.record.hosts for task in self.tasks(host).values())
        return Proposal(self.situation, SimpleNamespace(record=self.record), Plan(todos=todos))


def serving(squash):
    running = "".join(f"/home  10.0.0.{end}({OPTIONS.format(squash)})\n" for end in (2, 3))
    running += f"/srv/theirs  10.0.0.2({OPTIONS.format('no_')})\n"
    return {"head": Seen.model_validate(exports.parse(running, "# Written\n/home \\\n    10.0.0.2(rw)\n"))}


def test_root_is_squashed_and_users_cannot_speak_nfs_themselves(bare_host):
    assert [{"root_squash", "secure"} <= options for options in Cluster(bare_host).options()] == [True, True]


def test_root_is_trusted_only_where_the_config_says_so(bare_host):
    cluster = Cluster(bare_host, seen=serving("no_"), shared=[{**HOME, "trust_root": True}])
    assert (cluster.findings(), cluster.tasks()["shared_exports"].fault) == ([], None)
    assert ["no_root_squash" in options for options in cluster.options()] == [True, True]
    with pytest.raises(ValidationError, match="that server decides"):
        Cluster(bare_host, shared=[{**HOME, "from": "nas:/home", "trust_root": True}])


@pytest.mark.parametrize(
    ("root_works", "skip", "waits"), [((), (), ()), (("a",), (), ("a",)), ((), ("b",), ("b",)), ("ab", (), ("a", "b"))]
)
def test_an_old_export_is_closed_with_no_drain_except_where_root_is_at_work(bare_host, root_works, skip, waits):
    cluster = Cluster(bare_host, seen=serving("no_"), root_works=root_works)
    findings = cluster.findings(skip=frozenset(skip))
    assert [(it.id, *it.hosts, it.severity) for it in findings] == [("nfs-root-trusted", it, "warning") for it in waits]
    assert ["root_squash" in options for options in cluster.options()] == [name not in waits for name in "ab"]
    task = cluster.tasks()["shared_exports"]
    assert (task.fault, task.needs_empty_node) == (None if len(waits) == 2 else "squashes root in /home", False)
    assert [it.hosts for it in exports.check_squashed(cluster.record, cluster.seen["head"])] == [("a",), ("b",)]


def test_root_at_work_never_opens_an_export_that_is_closed(bare_host):
    cluster = Cluster(bare_host, seen=serving(""), root_works="ab")
    assert (cluster.findings(), cluster.asked) == ([], [])
    assert all("root_squash" in options for options in cluster.options())


@pytest.mark.parametrize(
    ("network", "storage", "refused"),
    [
        ("10.0.0", {}, ()),
        ("100.64.0", {}, ()),
        ("128.2.10", {}, ("head", "a", "b")),
        ("128.2.10", {"own_networks": "128.2.10.0/24"}, ()),
        ("128.2.10", {"own_networks": ["128.2.10.0/31", "128.2.10.2/32"]}, ("b",)),
        ("128.2.10", {"shared": [{**HOME, "from": "nas:/home"}]}, ()),
    ],
)
def test_nothing_is_exported_over_public_addresses_that_are_not_the_lab_s_own(bare_host, network, storage, refused):
    findings = Cluster(bare_host, network, **storage).findings()
    assert [(it.id, it.hosts, it.severity) for it in findings] == [("nfs-public", refused, "fault")] * bool(refused)
    assert all("128.2.10.0/24]" in it.remedy for it in findings)


def test_a_host_whose_users_have_the_low_ports_is_told_of(bare_host):
    [finding] = Cluster(bare_host, seen={"a": Seen(lowest_user_port=0)}).findings()
    assert (finding.id, finding.hosts) == ("nfs-low-ports", ("a",))


def test_homes_are_made_on_request_only_with_a_directory(bare_host):
    assert "shared_homes" not in Cluster(bare_host).tasks()
    cluster = Cluster(bare_host, directory={"type": "managed"})
    assert cluster.tasks()["shared_homes"].variables == {"shared_homes_folders": ["/home"]}
    assert "shared_homes" not in cluster.tasks("a")


WITH_FILES = Seen.model_validate({"folders": {"/home": {"has_files": True}}})


def test_hiding_files_is_agreed_to_with_the_plan_and_nothing_is_asked_later(bare_host):
    plain = Cluster(bare_host)
    assert not plain.at("planned").needs_yes
    cluster = Cluster(bare_host, seen={"a": WITH_FILES})
    assert cluster.at("planned").needs_yes
    cluster.at("begin")
    assert [it.severity for it in cluster.findings()] == ["warning"]
    cluster.seen["b"] = WITH_FILES
    assert [it.hosts for it in cluster.findings() if it.severity == "fault"] == [("b",)]


def test_the_plan_speaks_for_a_node_that_is_asleep(bare_host):
    cluster = Cluster(bare_host)
    before = SimpleNamespace(record=cluster.record.but(config=Config()), asleep={"b"}, facts=["head", "a"], seen={})
    plan = cluster.at("planned", Proposal(before, SimpleNamespace(record=cluster.record), Plan()))
    assert plan.needs_yes
    assert plan.notes == ("b is asleep: any files that it has in /home will be hidden, and stay at /home.local",)
    cluster.at("begin")
    cluster.seen["b"] = WITH_FILES
    assert [it.severity for it in cluster.findings()] == ["warning"]
