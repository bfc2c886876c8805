"""Plans for a cluster made up in memory: a controller and two nodes, all as the last run left them."""

from dataclasses import replace

import pytest

from labslurm.catalog.distributions import DISTRIBUTIONS
from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.new_defaults import offers
from labslurm.cluster.record import Build, Record
from labslurm.cluster.upgrades import Switch
from labslurm.config.model import Config
from labslurm.facts.accounts import Accounts
from labslurm.facts.gpus import GpuReport
from labslurm.facts.host import Membership
from labslurm.facts.slurm import Job, NodeState, SlurmState
from labslurm.facts.units import Unit
from labslurm.inventory.model import Connection, Host
from labslurm.phases.roll_back import keeping_shares
from labslurm.plan.job_start import trial_files
from labslurm.plan.lost_folders import SPOOL_LOST
from labslurm.plan.make import Target, make_plan
from labslurm.plan.options import ChangeOptions
from labslurm.plan.restarts import DAEMONS, Restarts, loaded_digest, loaded_name
from labslurm.plan.situation import Situation
from labslurm.plan.stamps import Observed, Stamp
from labslurm.plan.tasks import Additions, tasks_for
from labslurm.plan.wanted import want
from labslurm.render.slurm import render_config

BUILD = Build(id="22.05.8-x", series="22.05", version="22.05.8", origin="x", source_sha256="0")
NAMES = ("head", "a", "b")
SLURMD_C = "NodeName=x CPUs=8 Boards=1 SocketsPerBoard=1 CoresPerSocket=8 ThreadsPerCore=1 RealMemory={}"
INSTALL = ChangeOptions()


def target_of(situation, options):
    wanted = want(situation, options)
    cluster = cluster_of(wanted.record)
    record = wanted.record.but(build=BUILD, files=render_config(cluster, wanted.record.layout))
    tasks = tasks_for(record, cluster, situation.facts, dict.fromkeys(situation.facts, Additions()))
    return Target(record, cluster, tasks, wanted.in_doubt)


class World:
    def __init__(self, bare_host, made):
        self.made = made
        ids = {"munge": 991, "slurm": 990}
        packages = {*DISTRIBUTIONS["debian12"].runtime_packages, "chrony"}
        common = {"accounts": Accounts(ids, ids), "packages": packages, "membership": Membership(cluster_id="x")}
        self.situation = Situation(
            Config(),
            Record(cluster_id="x"),
            {name: Host(name, Connection(name), name == "head", name != "head") for name in NAMES},
            {name: bare_host(f"eth0 192.0.2.{n + 1}/24", hostname=name, **common) for n, name in enumerate(NAMES)},
            gpus={name: self.cards(name, "Tesla T4", "Tesla T4") for name in "ab"},
            slurmd_c=dict.fromkeys("ab", SLURMD_C.format(64000)),
            slurm=SlurmState({name: NodeState(name, frozenset({"IDLE"})) for name in "ab"}, ()),
        )
        target = target_of(self.situation, INSTALL)
        record = target.record.with_hosts("ab", verified=True).with_generation("", "", "install", ())
        self.situation = replace(self.situation, record=record)
        self.observed = {name: self._as_left(name, target) for name in NAMES}

    def cards(self, name, *models):
        return GpuReport(self.made.member(name, cards=models).hardware.cards)

    @staticmethod
    def _as_left(name, target):
        tasks = [task for task in target.tasks if task.host == name]
        stamps = {task.role: Stamp(task.digest, {}) for task in tasks}
        for task in (task for task in tasks if task.role in DAEMONS):
            stamps[loaded_name(task.role)] = Stamp(loaded_digest(task, target.record.files), {})
        units = {unit: Unit(True, True, True) for task in tasks for unit in task.enables}
        folders = {target.record.layout.state_dir: {}, target.record.layout.spool_dir: {}}
        return Observed(stamps, folders, {path: text for task in tasks for path, text in task.files.items()}, units)

    def plan(self, options=INSTALL, config=None, states=(), jobs=(), **changes):
        nodes = {**self.situation.slurm.nodes, **{state.name: state for state in states}}
        changes = {"slurm": SlurmState(nodes, tuple(jobs)), **changes}
        situation = replace(self.situation, config=Config.model_validate(config), **changes)
        return make_plan(situation, options, target_of(situation, options), self.observed, ["debian12-x86_64"])

    def swapped(self, *models):
        return {**self.situation.gpus, "a": self.cards("a", *models)}


@pytest.fixture
def world(bare_host, made):
    return World(bare_host, made)


def job(state="RUNNING", partition="main", nodes=("a",), named=()):
    return Job("7", "ada", state, (partition,), nodes, named, "1:00", ())


def faults(plan):
    return [finding.id for finding in plan.findings if finding.severity == "fault"]


def test_nothing_to_do_even_after_memory_drifts(world):
    assert not world.plan().has_work
    assert not world.plan(slurmd_c=dict.fromkeys("ab", SLURMD_C.format(63990))).has_work


@pytest.mark.parametrize(
    ("settings", "restarts", "drains"),
    [
        ({"MaxArraySize": "5"}, Restarts(reload=True), ()),
        ({"TreeWidth": "9"}, Restarts(True, ("a", "b")), ()),
        ({"ProctrackType": "proctrack/pgid"}, Restarts(True, ("a", "b")), ("a", "b")),
    ],
)
def test_a_setting_gets_no_more_than_it_needs(world, settings, restarts, drains):
    plan = world.plan(config={"slurm": {"settings": settings}})
    assert (plan.restarts, plan.drains, plan.needs_yes) == (restarts, drains, bool(drains))


def test_what_would_lose_the_queue_is_refused(world):
    assert faults(world.plan(config={"cluster": "other"})) == ["setting-refused"]
    assert faults(world.plan(config={"partitions": {"new": {}}}, jobs=[job("PENDING", nodes=())])) == [
        "partition-in-use"
    ]
    removing = ChangeOptions(remove=frozenset("a"))
    assert faults(world.plan(removing, jobs=[job("PENDING", nodes=(), named=("a",))])) == ["node-named-by-job"]
    assert faults(world.plan(removing, jobs=[job(named=("a",))])) == []


def test_a_swap_drains_that_node_alone(world):
    plan = world.plan(gpus=world.swapped("Tesla T4", "NVIDIA L40S"), jobs=[job(), job(nodes=("b",))])
    assert (plan.drains, plan.resume, plan.jobs, faults(plan)) == (("a",), ("a",), (job(),), [])


def test_a_swap_that_is_not_accepted_now_holds_the_node_and_changes_no_file(world):
    plan = world.plan(ChangeOptions(accept=frozenset()), gpus=world.swapped("NVIDIA L40S"))
    assert (list(plan.holds), plan.diffs, plan.resume) == (["a"], (), ())


def test_fewer_gpus_need_the_flag(world):
    assert faults(world.plan(gpus=world.swapped())) == ["fewer-gpus"]
    assert faults(world.plan(ChangeOptions(accept_fewer_gpus=True), gpus=world.swapped())) == []


def test_without_the_controller_a_node_with_jobs_is_not_reshaped(world):
    facts = {**world.situation.facts, "a": replace(world.situation.facts["a"], job_steps=1)}
    assert faults(world.plan(gpus=world.swapped("Tesla T4", "NVIDIA L40S"), facts=facts, slurm=None)) == [
        "cannot-drain"
    ]


def test_only_the_drains_that_are_ours_or_named_are_cleared(world):
    persons = [NodeState(name, frozenset({"IDLE", "DRAIN"}), "fan", "root") for name in "ab"]
    assert world.plan(states=persons).resume == ()
    assert world.plan(ChangeOptions(resume=True), states=persons).resume == ()
    assert world.plan(ChangeOptions(resume=True, accept=frozenset("b")), states=persons).resume == ("b",)
    assert world.plan(states=[replace(persons[0], reason="labslurm: behind")]).resume == ("a",)
    assert world.plan(states=[replace(persons[0], reason="Kill task failed", reason_by="slurm")]).resume == ()


def test_a_node_that_is_away_is_held_only_if_it_misses_something(world):
    facts = {name: world.situation.facts[name] for name in ("head", "b")}
    assert not world.plan(facts=facts).has_work
    plan = world.plan(facts=facts, config={"slurm": {"settings": {"MaxArraySize": "5"}}})
    assert (plan.behind, plan.holds) == (("a",), {"a": "labslurm: behind"})


def test_right_files_that_a_daemon_never_loaded_still_need_a_restart(world):
    del world.observed["b"].stamps["slurmd.loaded"]
    plan = world.plan()
    assert (plan.todos, plan.restarts) == ((), Restarts(slurmds=("b",)))


@pytest.mark.parametrize(("series", "notifies"), [("23.02", False), ("23.11", True)])
def test_the_daemons_units_suit_the_series_of_the_build(world, series, notifies):
    record = world.situation.record.but(build=BUILD.model_copy(update={"series": series}))
    tasks = tasks_for(record, cluster_of(record), world.situation.facts, dict.fromkeys(NAMES, Additions()))
    told = {task.variables[f"{task.role}_notifies"] for task in tasks if task.role in ("slurmctld", "slurmd")}
    assert told == {notifies}


def test_a_hand_edit_of_a_nodes_shape_drains_it_before_it_is_overwritten(world):
    texts = world.observed["head"].texts
    texts["/etc/slurm/slurm.conf"] = texts["/etc/slurm/slurm.conf"].replace("gpu:t4:2", "gpu:t4:1")
    assert world.plan().drains == ("a", "b")


@pytest.mark.parametrize(("cold", "drains"), [(False, ()), (True, ("a",))])
def test_an_upgrade_leaves_a_host_that_is_away_behind(world, cold, drains):
    facts = {name: host for name, host in world.situation.facts.items() if name != "b"}
    plan = world.plan(ChangeOptions(switch=Switch(BUILD, BUILD, cold)), config={}, facts=facts)
    assert (plan.drains, plan.behind, plan.holds) == (drains, ("b",), {"b": "labslurm: behind"})
    assert plan.restarts.controller_first


@pytest.mark.parametrize(
    ("old", "switch", "refused"),
    [
        ("cons_res", None, True),
        ("cons_res", Switch(BUILD, BUILD), False),
        ("linear", Switch(BUILD, BUILD), True),
        ("linear", Switch(BUILD, BUILD, cold=True), False),
    ],
)
def test_select_type_changes_only_where_an_upgrade_loses_no_queue(world, old, switch, refused):
    record = world.situation.record
    files = {name: text.replace("cons_tres", old) for name, text in record.files.items()}
    plan = world.plan(ChangeOptions(switch=switch), config={}, record=record.but(files=files))
    assert ("setting-refused" in faults(plan)) == refused


def sized(world, name, *cards):
    report = world.cards(name, *(model for model, _ in cards))
    updates = ({"memory_mb": memory_mb} for _, memory_mb in cards)
    return GpuReport(tuple(card.model_copy(update=it) for card, it in zip(report.cards, updates, strict=True)))


WITH_SCREEN = (("Tesla T4", 15360), ("Quadro P400", 2048))


@pytest.mark.parametrize(
    ("cards", "config", "options", "offered"),
    [
        (WITH_SCREEN, {}, INSTALL, ["t4"]),
        (WITH_SCREEN, {"nodes": {"a": {"include_gpus": ["0000:01:00.0"]}}}, INSTALL, ["t4", "p400"]),
        (WITH_SCREEN, {"partitions": {"toy": {"gpus": ["p400"]}}}, INSTALL, ["t4", "p400"]),
        (WITH_SCREEN, {}, ChangeOptions(adopt=True), ["t4", "p400"]),
        (WITH_SCREEN[1:] * 2, {}, INSTALL, ["p400", "p400"]),
    ],
)
def test_a_new_node_leaves_its_display_card_out(world, cards, config, options, offered):
    changes = {"record": Record(cluster_id="x"), "gpus": {**world.situation.gpus, "a": sized(world, "a", *cards)}}
    cluster = target_of(replace(world.situation, config=Config.model_validate(config), **changes), options).cluster
    assert [gpu.type.removeprefix("quadro_") for gpu in cluster.nodes[0].offered] == offered
    assert any("display card" in note for note in cluster.warnings) == (len(offered) == 1)


def test_an_old_node_keeps_its_display_card_and_a_new_one_stays_without(world):
    situation = replace(world.situation, gpus={**world.situation.gpus, "a": sized(world, "a", *WITH_SCREEN)})
    new = target_of(replace(situation, record=Record(cluster_id="x")), INSTALL).record
    old = new.with_hosts("a", display_cards=())
    for record, count, offered in ((new, 1, []), (old, 2, ["nodes.a.exclude_gpus"])):
        assert len(target_of(replace(situation, record=record), INSTALL).cluster.nodes[0].offered) == count
        assert [offer.key for offer in offers(Config(), record) if offer.key.startswith("nodes.")] == offered


def test_a_display_card_in_place_of_another_is_a_card_fewer(world):
    cards = sized(world, "a", *WITH_SCREEN).cards
    swapped = GpuReport((cards[0], cards[1].model_copy(update={"uuid": "GPU-new"})))
    gpus = {**world.situation.gpus, "a": swapped}
    before = world.situation.record.nodes["a"]
    known = before.model_copy(update={"cards": (cards[0], before.cards[1])})
    plan = world.plan(gpus=gpus, record=world.situation.record.with_hosts("a", hardware=known))
    assert "fewer-gpus" in [finding.id for finding in plan.findings]


@pytest.mark.parametrize(
    ("config", "jobs", "kept"),
    [({}, (), ("gone",)), ({"cluster": "other"}, (job(),), ("gone",)), ({"cluster": "other"}, (), ())],
)
def test_an_empty_share_partition_goes_with_a_change_on_an_empty_queue(world, config, jobs, kept):
    record, state = world.situation.record.but(share_partitions=("gone",)), replace(world.situation.slurm, jobs=jobs)
    situation = replace(world.situation, record=record, slurm=state, config=Config.model_validate(config))
    assert want(situation, INSTALL).record.share_partitions == kept


def test_an_old_cluster_is_offered_what_would_change_it(world):
    record = world.situation.record
    assert [offer.key for offer in offers(Config(), record) if "scheduling" in offer.key] == [
        "scheduling.reserve_for_gpus",
        "scheduling.reservations",
        "scheduling.max_time",
    ]
    assert "RestrictedCoresPerGPU" not in target_of(world.situation, INSTALL).record.files["slurm.conf"]


def test_going_back_keeps_the_share_partitions_of_the_failed_change(world):
    previous = world.situation.record
    back = keeping_shares(previous, previous.but(share_partitions=("t4",)))
    assert 'PartitionName=t4 Nodes="" State=DRAIN' in back.files["slurm.conf"]
    assert back.files == render_config(cluster_of(back), back.layout)
    assert keeping_shares(previous, previous) == previous


def renamed(world, old="b", new="big"):
    def under_new_name(table):
        return {new if name == old else name: value for name, value in table.items()}

    situation = world.situation
    world.observed = under_new_name(world.observed)
    world.observed[new].texts.setdefault("/etc/slurm/accepted-gpus.json", None)
    hosts = under_new_name({**situation.hosts, old: replace(situation.hosts[old], name=new)})
    return {"hosts": hosts, **{it: under_new_name(getattr(situation, it)) for it in ("facts", "gpus", "slurmd_c")}}


def test_a_machine_under_a_new_name_is_renamed_once_it_is_empty(world):
    changes = renamed(world)
    plan = world.plan(jobs=[job("PENDING", nodes=(), named=("b",))], **changes)
    assert (plan.renamed, plan.added, plan.removed, plan.drains) == ({"b": "big"}, (), (), ("b",))
    assert (plan.resume, faults(plan)) == (("big",), [])
    assert faults(world.plan(jobs=[job(named=("b",))], **changes)) == ["node-named-by-job"]


def test_a_new_name_loses_neither_options_nor_cards(world):
    changes = renamed(world)

    def refusals(config=None, **more):
        situation = replace(world.situation, config=Config.model_validate(config), **{**changes, **more})
        return [finding.id for finding in want(situation, INSTALL).findings if finding.hosts]

    assert refusals({"partitions": {"p": {"nodes": "a,b"}}}) == ["old-name-in-config"]
    assert refusals({"nodes": {"b,big": {"features": "x"}}}) == []
    assert refusals(gpus={**changes["gpus"], "big": world.cards("b", "Tesla T4")}) == ["fewer-gpus"]


def test_a_change_to_how_jobs_start_holds_new_jobs_until_it_is_tested(world):
    fan = NodeState("b", frozenset({"DRAIN"}), "fan", "root")
    plan = world.plan(config={"slurm": {"settings": {"TaskProlog": "/x", "PrologSlurmctld": "/y"}}}, states=[fan])
    assert (plan.trial.node_keys, list(plan.holds), plan.resume, plan.drains) == (("TaskProlog",), ["a"], ("a",), ())
    assert set(plan.restarts.slurmds) == {"a", "b"}
    assert world.plan(config={"slurm": {"settings": {"MaxArraySize": 7}}}).trial is None


def test_the_first_node_gets_only_the_keys_that_are_tried():
    old = {"slurm.conf": "Prolog=/a\nPrologFlags=X\nEpilog=/b\n", "cgroup.conf": "old"}
    new = {"slurm.conf": "PrologFlags=Y\nProlog=/c\nNodeName=n\n", "cgroup.conf": "new"}
    tried = trial_files(old, new, ("Prolog", "Epilog", "cgroup.conf"))
    assert tried == {"slurm.conf": "PrologFlags=X\nProlog=/c\n", "cgroup.conf": "new"}


@pytest.mark.parametrize(
    ("found", "munge", "slurmds", "slurmctld"),
    [
        ({"silent": {"a": "slurmd"}}, [], ("a",), False),
        ({"silent": {"head": "slurmctld"}}, [], (), True),
        ({"silent": {"a": "munge"}}, ["a"], ("a",), False),
        ({"other_key": frozenset("a")}, ["head", "a"], ("a",), True),
    ],
)
def test_a_daemon_with_the_right_files_that_does_not_work(world, found, munge, slurmds, slurmctld):
    plan = world.plan(**found)
    assert [todo.task.host for todo in plan.todos if todo.task.role == "munge"] == munge
    assert (plan.restarts.slurmds, plan.restarts.slurmctld) == (slurmds, slurmctld)


def test_every_job_of_a_partition_that_goes_is_listed(world):
    jobs = [replace(job("PENDING", "mine", ()), id=str(number)) for number in range(9)]
    [finding] = world.plan(jobs=jobs).findings
    assert (len(finding.evidence), "JobId=0,1,2,3,4,5,6,7,8 " in finding.remedy) == (9, True)


def test_a_waiting_job_over_a_new_time_limit_is_named(world):
    jobs = [replace(job("PENDING", nodes=()), time_left=left) for left in ("2-00:00:00", "30:00")]
    [finding] = world.plan(config={"partitions": {"main": {"nodes": "a,b", "max_time": "1h"}}}, jobs=jobs).findings
    assert (finding.id, len(finding.evidence)) == ("time-limit-lowered", 1)


def without_folder(world, host, folder):
    seen = world.observed[host]
    world.observed[host] = replace(seen, fingerprints={it: {} for it in seen.fingerprints if it != folder})


def test_a_deleted_state_folder_is_not_made_again(world):
    without_folder(world, "head", "/var/spool/slurmctld")
    assert faults(world.plan()) == ["state-lost"]


@pytest.mark.parametrize("steps", [0, 1])
def test_a_node_that_lost_its_spool_folder_stays_out_while_its_jobs_run(world, steps):
    facts = {**world.situation.facts, "a": replace(world.situation.facts["a"], job_steps=steps)}
    held = NodeState("a", frozenset({"DRAIN"}), SPOOL_LOST, "root")
    assert world.plan(facts=facts, states=[held]).resume == (() if steps else ("a",))
    without_folder(world, "a", "/var/spool/slurmd")
    assert world.plan(facts=facts).holds == ({"a": SPOOL_LOST} if steps else {})


@pytest.mark.parametrize(("used", "unproven"), [(8, ()), (1, ("a",))])
def test_an_untested_node_is_work_once_it_has_room(world, used, unproven):
    facts = {**world.situation.facts, "a": replace(world.situation.facts["a"], stamped=frozenset({"untested"}))}
    assert world.plan(facts=facts, states=[NodeState("a", frozenset({"MIXED"}), cpus_used=used)]).unproven == unproven
