import re

import pytest

from labslurm.catalog.paths import Layout
from labslurm.catalog.series import SERIES
from labslurm.config.model import Config
from labslurm.errors import InputError
from labslurm.facts.slurm import parse_jobs, parse_nodes
from labslurm.features.accounting.usage import parse_allocations
from labslurm.features.split_cards.feature import SplitCardsFeature, check_waiting_jobs
from labslurm.onhost import job_summary, slurm_metrics
from labslurm.onhost.job_summary import CardUse, InstanceUse, NodeUse, Summary
from labslurm.onhost.running_jobs import parse_shares
from labslurm.onhost.shard_use import cards_held
from labslurm.render.slurm import render_config
from labslurm.workflows.features import FEATURES

NEW = {"version": "24.11"}
T4, RTX = "Tesla T4", "NVIDIA GeForce RTX 3090"


def with_shards(made, members, **nodes):
    return made.cluster(members, slurm=NEW, nodes={name: {"shards": count} for name, count in nodes.items()})


def test_only_cards_that_jobs_can_get_have_shards(made, member):
    given = {"slurm": NEW, "accounting": {"enabled": True}, "nodes": {"a": {"shards": 4, "exclude_gpus": ["GPU-a-1"]}}}
    cluster = made.cluster([made.member("a", cards=[T4, T4], minors=[2, 0]), member("b")], **given)
    [feature] = [it() for it in FEATURES if it.name == "split_cards"]
    files = render_config(cluster, Layout(), list(feature.slurm_conf(Config(**given), cluster)))
    assert re.findall(r".*Name=shard.*", files["gres.conf"]) == [
        "NodeName=a Name=shard Type=t4 File=/dev/nvidia2 Count=4"
    ]
    assert ",shard:t4:4,nic:no_consume:1" in files["slurm.conf"]
    assert "\nGresTypes=gpu,nic,shard\n" in files["slurm.conf"]
    assert "\nAccountingStorageTRES=gres/shard,gres/shard:t4\n" in files["slurm.conf"]


def test_a_cluster_without_them_has_no_word_of_shards(made):
    cluster = made.cluster([made.member("a", cards=[T4])], slurm=NEW)
    assert not list(SplitCardsFeature().slurm_conf(Config(), cluster))
    assert "shard" not in "".join(render_config(cluster, Layout()).values())


@pytest.mark.parametrize("series", SERIES)
def test_shards_are_refused_on_a_series_where_they_do_not_work(made, series):
    settings = {"slurm": {"version": series}, "nodes": {"a": {"shards": 4}}}
    if series in ("22.05", "23.02", "23.11", "24.05"):
        with pytest.raises(InputError, match=rf"`nodes.a.shards` needs Slurm 24.11 or later.* in {series}"):
            made.cluster([made.member("a", cards=[T4])], **settings)
    else:
        assert made.cluster([made.member("a", cards=[T4])], **settings).shards_per_card == {"t4": 4}


def test_shards_are_refused_where_slurmctld_would_die_of_them(made):
    with pytest.raises(InputError, match="needs SelectType=select/cons_tres"):
        made.cluster(
            [made.member("a", cards=[T4])],
            slurm={**NEW, "settings": {"SelectType": "select/linear"}},
            nodes={"a": {"shards": 2}},
        )


def test_shards_are_refused_beside_mig_instances_unless_their_card_is_excluded(made, member):
    with pytest.raises(InputError, match="a: it has MIG instances"):
        with_shards(made, [member()], a=4)
    cluster = made.cluster([member()], slurm=NEW, nodes={"a": {"shards": 4, "exclude_gpus": ["GPU-2"]}})
    assert cluster.nodes[0].shard_counts == {"t4": 8}


def test_what_shards_cannot_do_is_said(made):
    members = [made.member("cpu"), made.member("small", cores=4, cards=[T4]), made.member("big", cards=[T4])]
    cluster = with_shards(made, members, cpu=2, small=8, big=4)
    assert [warning[:30] for warning in cluster.warnings] == [
        "cpu: `shards` does nothing the",
        "small: it has fewer cores than",
    ]
    assert cluster.shards_per_card == {"t4": 4}


def test_a_node_with_shards_keeps_no_cores_from_them(made):
    members = [made.member(name, cards=[T4]) for name in "ab"]
    cluster = made.cluster(members, slurm=NEW, scheduling={"reserve_for_gpus": True}, nodes={"a": {"shards": 4}})
    assert [bool(node.cpus_kept_per_gpu) for node in cluster.nodes] == [False, True]


@pytest.mark.parametrize(
    ("used", "cards", "has_room"),
    [
        ("gpu:t4:0(IDX:N/A),shard:t4:0(0/4,0/4)", 0, True),
        ("gpu:t4:0(IDX:N/A),shard:t4:5(1/4,4/4)", 2, True),
        ("gpu:t4:1(IDX:1),shard:t4:3(3/4,0/4)", 2, True),
        ("gpu:t4:1(IDX:1),shard:t4:4(4/4,0/4),nic:0", 2, False),
        ("gpu:t4:2(IDX:0-1),shard:t4:0(0/4,0/4)", 2, False),
    ],
)
def test_a_card_with_a_shard_in_use_is_not_free(used, cards, has_room):
    gres = "gpu:t4:2(S:0),shard:t4:8(S:0)"
    state = parse_nodes(f"NodeName=a\n   Gres={gres}\n   GresUsed={used}\n")["a"]
    assert (state.gpus, state.gpus_used["t4"], state.has_free_shard("t4")) == ({"t4": 2}, cards, has_room)
    [node] = slurm_metrics.parse_nodes(f"a|main|mixed|1/1/0/2|{gres}|{used}|root|none|")
    assert node.free("t4") == 2 - cards


@pytest.mark.parametrize(
    ("asked", "after", "fate"),
    [
        ("gres/shard:1", {}, "start without a GPU"),
        ("gres/shard", {}, "start without a GPU"),
        ("gres/shard:t4:1", {"b": 4}, "wait for ever"),
        ("gres/shard:4", {"a": 2, "b": 3}, "wait for ever"),
        ("gres/shard=4", {"b": 4}, None),
        ("gres/shard:t4", {"a": 2}, None),
        ("gres/gpu:1", {}, None),
        ("gres/gpu:shard:1", {}, None),
        ("gres/shard:9", {"a": 4}, None),
    ],
)
def test_shards_stay_while_a_job_waits_for_them(made, asked, after, fate):
    members = [made.member("a", cards=[T4]), made.member("b", cards=[RTX])]
    jobs = parse_jobs(f"7_[1-3]|ada|PENDING|main|||1:00|{asked}|N/A|N/A|N/A|")
    found = list(check_waiting_jobs(jobs, with_shards(made, members, a=4, b=4), with_shards(made, members, **after)))
    assert [it.cause.endswith(fate) for it in found] == ([True] if fate else [])
    assert all("`scancel --state=PENDING 7`" in it.remedy for it in found)


@pytest.mark.parametrize(
    ("gres", "gpus", "shards"),
    [
        ("shard:t4:2(0/4,0/0,2/4)", {2: "t4"}, {2: 4}),
        ("shard:1(1/8)", {0: ""}, {0: 8}),
        ("gpu:t4:1(IDX:1)", {1: "t4"}, {}),
    ],
)
def test_the_card_that_a_jobs_shards_are_on(gres, gpus, shards):
    share = parse_shares(f"START\n  Nodes=a CPU_IDs=0 Mem=1 GRES={gres}\n", "START", str.split)["a"]
    assert (share.gpus, share.shards) == (gpus, shards)


def summary(percent=50, peak=100):
    card = CardUse("a", "GPU-1", "T4", percent, peak, 15360, 3600, "t4", shards=8)
    instance = InstanceUse("a", "MIG-GPU-2/9/0", "A100", 5, 9728, "a100_1g.10gb")
    return Summary(0, 3600, (NodeUse("a", 1, 0, 0, 0),), (card,), instances=(instance,))


def test_a_summary_keeps_shards_and_instances():
    assert job_summary.parse(job_summary.with_summary("", summary())) == summary()


def test_a_job_is_not_advised_by_what_its_neighbours_did():
    assert job_summary.advice(summary(percent=10)) == []
    assert "ask for a whole GPU" in job_summary.advice(summary(peak=15300))[0]


@pytest.mark.parametrize(
    ("counts", "kept", "per_card", "held"),
    [
        ({"gres/gpu": 3, "gres/gpu:t4": 2}, None, {"t4": 4}, {"t4": 2, "gpu": 1}),
        ({"gres/shard": 2, "gres/shard:t4": 2}, None, {"t4": 4, "a30": 2}, {"t4": 0.5}),
        ({"gres/shard": 2, "gres/shard:t4": 2}, summary(), {"t4": 4}, {"t4": 0.25}),
        ({"gres/shard": 1}, None, {"t4": 4, "a30": 2}, {"gpu": 0.5}),
        ({"gres/shard": 1, "gres/shard:t4": 1}, None, {}, {"t4": 1}),
    ],
)
def test_shards_are_parts_of_a_card(counts, kept, per_card, held):
    assert cards_held(counts, kept, per_card) == held


def test_usage_counts_them():
    [run] = parse_allocations("1|ada|0|3600|3600|cpu=1,gres/shard:t4=1,gres/shard=1|\n", 0, None, {"t4": 4})
    assert run.gpus == {"t4": 0.25}
