"""What `teams` makes of slurm.conf and of the database, and what it refuses."""

import pytest
from pydantic import ValidationError

from labslurm.catalog.paths import Layout
from labslurm.cluster.record import Record
from labslurm.config.model import Config
from labslurm.errors import InputError
from labslurm.facts.slurm import Job, SlurmState
from labslurm.features.accounting.billing import billing_weights
from labslurm.features.accounting.feature import AccountingFeature
from labslurm.features.teams import jobs, rules
from labslurm.features.teams.feature import TeamsFeature
from labslurm.features.teams.people import People, refuse_strangers
from labslurm.features.teams.settings import settings_of
from labslurm.onhost.teams.settings import load
from labslurm.plan.conf_changes import compare
from labslurm.plan.conf_needs import Need
from labslurm.plan.conf_text import parse_slurm_conf
from labslurm.render.slurm import render_config

RTX, T4 = "NVIDIA GeForce RTX 3090", "Tesla T4"
VISION = {"vision": {"members": "ada", "owns": "a"}}


@pytest.fixture
def build(made):
    members = [
        made.member("a", cards=[RTX] * 2),
        made.member("b", cards=[T4] * 2),
        made.member("c", cards=[T4], cores=64, memory_mb=512000),
    ]
    return lambda **given: (Config.model_validate(given), made.cluster(members, **given))


def files_of(config, cluster):
    more = [it for feature in (AccountingFeature(), TeamsFeature()) for it in feature.slurm_conf(config, cluster)]
    return render_config(cluster, Layout(), more)


def partitions_of(config, cluster):
    parsed = parse_slurm_conf(files_of(config, cluster)["slurm.conf"])
    return {name: {it.key: it.value for it in line.values()} for name, line in parsed.partitions.items()}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"teams": {"x": {}}}, "needs `members` or `group`"),
        ({"teams": {"spare": {"members": "ada"}}}, "through which nodes are borrowed"),
        ({"teams": {"A b": {"members": "ada"}}}, "not a team's name"),
        ({"teams": {"x": {"members": ["a'b"]}}}, "login name"),
        ({"teams": {"x": {"members": "root"}}}, "cannot be root"),
        ({"teams": {"x": {"members": "ada", "max_gpus": 2, "max_gpus_per_user": 3}}}, "more than the whole team's"),
        ({"teams": VISION | {"x": {"group": "g", "owns": "A.lab.example"}}}, "which vision owns already"),
        ({"teams": VISION, "accounting": {"enabled": False}}, "needs accounting"),
        ({"teams": VISION, "accounting": {"enforce": False}}, "needs accounting"),
        ({"teams": VISION, "slurm": {"settings": {"PreemptMode": "CANCEL"}}}, "sets PreemptType"),
        ({"teams": VISION, "slurm": {"settings": {"JobSubmitPlugins": "all_partitions"}}}, "would put jobs in spare"),
        ({"teams": VISION, "partitions": {"spare": {"default": True}}}, "gives spare `default`"),
        ({"teams": VISION, "partitions": {"vision": {"nodes": "b"}}}, "gives vision `nodes`"),
    ],
)
def test_refusals(given, cause):
    with pytest.raises(ValidationError, match=cause):
        Config.model_validate(given)


def test_an_unknown_node_and_an_old_series_are_refused_but_rules_work_there(build):
    with pytest.raises(InputError, match=r"teams\.x\.owns in labslurm\.yml names z"):
        build(teams={"x": {"members": "ada", "owns": "z"}})
    with pytest.raises(InputError, match=r"needs 24\.11"):
        build(teams=VISION, slurm={"version": "22.05"})
    assert "Preempt" not in files_of(*build(teams={"x": {"group": "g"}}, slurm={"version": "22.05"}))["slurm.conf"]


def test_owned_nodes_leave_every_other_partition_and_only_spare_gives_way(build):
    common = {
        "main": {"default": True, "max_time": 60, "allow_groups": "staff"},
        "fast": {"nodes": "a,b", "priority": 7},
    }
    lines = partitions_of(*build(teams=VISION, partitions=common | {"vision": {"max_time": 600}}))
    assert {name: it.get("Nodes") for name, it in lines.items()} == {
        "DEFAULT": None,
        "main": "b,c",
        "fast": "b",
        "vision": "a",
        "spare": "a",
    }
    assert {name: it["PreemptMode"] for name, it in lines.items() if "PreemptMode" in it} == {
        "DEFAULT": "OFF",
        "spare": "REQUEUE",
    }
    assert (lines["vision"]["AllowAccounts"], lines["vision"]["PriorityTier"]) == ("vision", "8")
    assert (lines["spare"]["MaxTime"], lines["spare"]["AllowGroups"]) == (lines["main"]["MaxTime"], "staff")
    assert lines["vision"]["MaxTime"] != lines["main"]["MaxTime"]


def test_the_wrappers_take_over_from_the_plugin_that_would_put_every_job_in_spare(build):
    shared = {"scheduling": {"share_partitions": True}}
    assert "all_partitions" in files_of(*build(**shared))["slurm.conf"]
    config, cluster = build(teams=VISION, **shared)
    assert "all_partitions" not in files_of(config, cluster)["slurm.conf"]
    assert settings_of(config, cluster).teams["vision"].partitions == ["vision", "t4", "t4_2", "main"]


def test_turning_teams_on_drains_nothing(build):
    change = compare(files_of(*build(accounting={"enabled": True})), files_of(*build(teams=VISION)))
    assert (change.need, change.reshaped_nodes, change.removed_partitions) == (Need.RESTART, set(), set())


def test_the_hosts_read_the_settings_as_they_were_written(build, tmp_path):
    settings = settings_of(*build(teams=VISION | {"all-of-us": {"group": "lab staff"}}))
    (path := tmp_path / "teams.json").write_text(settings.text())
    assert load(str(path)) == settings
    path.write_text("{}")
    assert load(str(path)) is None


@pytest.mark.parametrize(
    ("given", "weights"),
    [
        ({}, "CPU=1,GRES/gpu=16"),
        ({"accounting": {"gpu_weights": {"t4": 0.5}}}, "CPU=1,GRES/gpu:rtx3090=16,GRES/gpu:t4=8"),
        ({"nodes": {"b": {"shards": 3}}}, "CPU=1,GRES/gpu=16,GRES/shard:t4=5.3333"),
    ],
)
def test_weights(build, given, weights):
    assert billing_weights(*build(**given)) == weights


def test_only_what_differs_is_set_and_limits_on_other_things_stay(build):
    teams = {"class": {"group": "g", "gpu_types": "rtx3090", "max_gpus": 6}, "new": {"group": "h", "shares": 3}}
    wanted = rules.wanted_rules(*build(teams=teams, accounting={"max_gpus_per_user": 2}, nodes={"b": {"shards": 4}}))
    found = rules.parse_rules(
        "team-class|DenyOnLimit|cpu=9,gres/gpu=6,gres/shard=24|gres/gpu=1|gres/gpu:rtx3090=0,gres/gpu:t4=0\n",
        "|class|1|team-class|team-class\nada|new|1|normal|\n",
    )
    assert list(rules.missing_entries(found, wanted, "lab")) == [
        ("add", "qos", "name=team-new"),
        ("add", "account", "name=new", "cluster=lab"),
    ]
    assert {what: " ".join(words[5:]) for what, words in rules.wrong_terms(found, wanted).items()} == {
        "the QOS team-class": "MaxTRESPerUser=gres/gpu=2,gres/shard=8 "
        "MaxTRESPerJob=gres/gpu:rtx3090=-1,gres/shard:t4=0",
        "the QOS team-new": "MaxTRESPerUser=gres/gpu=2,gres/shard=8 Flags+=DenyOnLimit",
        "the account new": "Fairshare=3 QOS=team-new DefaultQOS=team-new",
    }
    assert rules.wrong_terms(wanted, wanted) == {}


def test_a_new_stranger_is_refused_and_one_who_has_left_is_not():
    config, people = Config.model_validate({"teams": VISION}), People(frozenset(), {})
    with pytest.raises(InputError, match="names ada, which is no user"):
        refuse_strangers(Record(cluster_id="x"), config, people, "head")
    refuse_strangers(Record(cluster_id="x", config=config), config, people, "head")


def test_the_plan_names_the_waiting_jobs_that_only_an_owned_node_could_run(build):
    def job(number, user="nora", types=(), nodes=()):
        return Job(number, user, "PENDING", ("main",), (), nodes, "1:00", types, True, nodes)

    queue = (job("1"), job("2", types=("rtx3090",)), job("3_[1-4]", nodes=("a",)), job("4", "ada", nodes=("a",)))
    [finding] = jobs.check_stranded(SlurmState({}, queue), build()[1], build(teams=VISION)[1], {"ada"})
    assert "JobId=2,3 Partition=spare" in finding.remedy


def test_a_waiting_job_moves_only_if_all_its_partitions_have_gone(build):
    listing = "1|vision|old|\n2|users|old,gone|\n3|users|old,main|\n"
    moves = jobs.moves_from_retired(listing, ["old", "gone"], settings_of(*build(teams=VISION)))
    assert moves == {"vision,main": ["1"], "main": ["2"]}
