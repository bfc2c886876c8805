"""Teams, shards and reservations."""

import json

import pytest

from labslurm.onhost.lab import nodes, ownership
from labslurm.onhost.lab.cards import cards_of
from labslurm.onhost.lab.cli import show_gpus
from labslurm.onhost.lab.errors import UsageError
from labslurm.onhost.lab.nodes import Partition, Reservation
from labslurm.onhost.lab.request import Request, slurm_options
from labslurm.onhost.lab.site import Site
from labslurm.onhost.lab.terms import terms
from labslurm.onhost.lab.why import why
from labslurm.web import board, notebook_job

DAY = 86400
TEAMS = {
    "vision": {"members": ["ada"], "nodes": ["a"], "partitions": ["vision", "main"], "max_gpus": 3, "newer_key": 1},
    "speech": {"members": ["ada", "sam"], "nodes": ["c"], "partitions": ["speech", "main"]},
    "class": {"members": ["cleo"], "partitions": ["main"], "gpu_types": ["rtx3090"]},
}
OWNERSHIP = ownership.parse(json.dumps({"partitions": ["main"], "grace_seconds": 120, "teams": TEAMS}).encode())
PARTITIONS = [
    Partition(name, is_default=name == "main", max_seconds=7 * DAY, default_seconds=DAY)
    for name in ("main", "vision", "speech", "spare")
]
B_FULL = {"used": {"rtx3090": 1, "rtxa6000": 4}}
IN_SPARE = {"partition_list": "spare", "user": "nora"}
OF_VISION = {"account": "vision", "qos": "team-vision", "partition_list": "vision,main"}


@pytest.fixture
def lab(make):
    def snapshot(jobs=(), a=None, b=None, reservations=(), **more):
        machines = [
            make.node("a", {"a100": 2}, partitions=("vision", "spare"), **a or {}),
            make.node("b", {"rtx3090": 1, "rtxa6000": 4}, shards_per_card={"rtxa6000": 4}, **b or {}),
            make.node("c", {"t4": 1}, {"t4": 1}, partitions=("speech", "spare")),
        ]
        return make.snapshot(machines, jobs, reservations, PARTITIONS, **{"ownership": OWNERSHIP, **more})

    return snapshot


def part(make, starts=-60, **more):
    """Three of b's four A6000s, for pat."""
    shape = {"flags": frozenset({"MAGNETIC"}), "part_of": "b", "gpus": {"rtxa6000": 3}, "cpus": 6, **more}
    return Reservation("paper", make.now + starts, make.now + 7200, (), ("pat",), **shape)


def with_shards(job, request):
    return job._replace(tres_per_node=f"gres/shard:{request}")


@pytest.mark.parametrize(
    ("used", "cards", "shards"),
    [
        ("gpu:t4:0(IDX:N/A),shard:t4:0(0/4,0/4)", 2, [4, 4]),
        ("gpu:t4:0(IDX:N/A),shard:t4:3(3/4,0/4)", 1, [1, 4]),
        ("gpu:t4:1(IDX:1),shard:t4:3(3/4,0/4)", 0, [1]),
        ("gpu:t4:2(IDX:0-1),shard:t4:0(0/4,0/4)", 0, []),
    ],
)
def test_a_card_is_had_either_whole_or_by_shards(used, cards, shards):
    node = nodes.parse_nodes(f"NodeName=a\n   Gres=gpu:t4:2(S:0),shard:t4:8(S:0)\n   GresUsed={used}\n")["a"]
    assert (node.idle_gpus, node.idle_shards()) == ({"t4": cards}, shards)


def test_a_reservation_of_cards_is_read():
    line = (
        "ReservationName=r StartTime=10 EndTime=20 Nodes=b Flags=MAGNETIC   NodeName=b CoreIDs=0-1 "
        "TRES=cpu=2,gres/gpu:rtxa6000=2,gres/gpu=2 Users=(null) Groups=(null) Accounts=vision"
    )
    [it] = nodes.parse_reservations(line)
    assert (it.nodes, it.part_of, it.gpus, it.cpus) == ((), "b", {"rtxa6000": 2}, 2)
    assert (it.admits("ada", "vision"), it.admits("ada", "speech")) == (True, False)


def test_without_the_file_there_are_no_teams(tmp_path):
    assert ownership.load(str(tmp_path / "absent")) == ownership.parse(b"{") == ownership.Ownership()


@pytest.mark.parametrize(
    ("user", "access", "words"),
    [
        ("ada", "own open open own", ["your team's, with --partition speech", "6 of 8 free.", "has lent 1 GPU"]),
        ("nora", "borrow open open borrow", ["belongs to vision", "5 of 5 free for you", "borrow 1 more"]),
        ("cleo", "forbidden open forbidden forbidden", ["not for the team class", "1 of 1 free for you"]),
    ],
)
def test_each_person_sees_on_what_terms_a_card_is_to_be_had(make, lab, user, access, words):
    now = lab([make.running(7, "a", "1", **IN_SPARE)], a={"used": {"a100": 1}}).seen_by(user)
    rows = cards_of(now, Site())
    assert [row.access for row in rows] == access.split()
    text = "\n".join(show_gpus.as_text(rows, now))
    assert [it for it in [*words, "nora borrows 1", "16 of 16"] if it not in text] == []


@pytest.mark.parametrize(("user", "free", "shards"), [("pat", 4, 16), ("nora", 1, 4)])
def test_reserved_cards_are_free_only_to_their_people(make, lab, user, free, shards):
    row = cards_of(lab(reservations=[part(make)]).seen_by(user), Site())[2]
    assert (row.free, row.free_shards, row.used) == (free, shards, 0)


@pytest.mark.parametrize(
    ("user", "asked", "options"),
    [
        ("ada", {"gpus": "a100"}, "--gres=gpu:a100:1"),
        ("ada", {"partition": "speech"}, "--gres=gpu:1 --partition=speech --account=speech"),
        ("nora", {"spare": True, "gpus": "a100:2"}, "--gres=gpu:a100:2 --partition=main,spare"),
        ("sam", {"spare": True}, "--gres=gpu:1 --partition=speech,main,spare"),
        ("cleo", {}, "--gres=gpu:rtx3090:1"),
        ("nora", {"shards": "2"}, "--gres=shard:2"),
        ("nora", {"shards": "a6000:4"}, "--gres=shard:rtxa6000:4"),
    ],
)
def test_a_request_keeps_to_what_its_owner_may_have(lab, user, asked, options):
    assert " ".join(slurm_options(Request(**asked), lab().seen_by(user), Site())) == options


@pytest.mark.parametrize(
    ("user", "asked", "cause"),
    [
        ("nora", {"gpus": "a100"}, "only on nodes that belong to other teams"),
        ("nora", {"node": "a", "gpus": "0"}, "only on nodes that belong to other teams"),
        ("nora", {"partition": "vision"}, "a team that you are not in"),
        ("cleo", {"gpus": "a6000"}, "the team class may use only rtx3090 cards"),
        ("cleo", {"gpus": "a100", "spare": True}, "the team class may use only rtx3090 cards"),
        ("cleo", {"shards": "1"}, "no card to be had there is split"),
        ("nora", {"shards": "5"}, "1 to 4 shards"),
        ("nora", {"shards": "0"}, "1 to 4 shards"),
        ("nora", {"shards": "a:b"}, "not a number of shards"),
        ("nora", {"shards": "1", "gpus": "1"}, "does not go with --gpus"),
        ("nora", {"time": "8d"}, "more than a job may have there, which is 7 d"),
    ],
)
def test_what_is_not_theirs_to_have_is_refused_with_the_cause(lab, user, asked, cause):
    with pytest.raises(UsageError, match=cause):
        slurm_options(Request(**asked), lab().seen_by(user), Site())


def test_there_is_nothing_to_borrow_without_teams(make):
    with pytest.raises(UsageError, match="nothing to borrow"):
        slurm_options(Request(spare=True), make.snapshot([make.node("a")]), Site())


def test_lab_code_passes_both_options_on():
    assert Request(shards="2", spare=True).as_typed() == ["--shards=2", "--spare"]


@pytest.mark.parametrize(
    ("options", "is_requeued", "words"),
    [
        ("--gres=gpu:1", True, "ended after 1 d, which is the cluster's default. --time gives up to 7 d."),
        ("--time=2:00:00", True, "It is ended after 2 h."),
        ("--partition=main,spare", True, "SIGTERM and 2 min to save its work. The job is then requeued"),
        ("--partition=spare", False, "it is ended within 2 min"),
        ("--gres=shard:1", True, "memory is not fenced"),
    ],
)
def test_a_student_is_told_the_terms_of_a_job(lab, options, is_requeued, words):
    assert words in " ".join(terms(options.split(), lab(), is_requeued))


def answer(lab, job, others=(), **more):
    return why(lab([*others, job], **more), job)


def test_an_owner_waits_only_for_the_borrower_to_save(make, lab):
    others = [make.running(7, "a", "2", **IN_SPARE), make.job(8, gres="a100:1", **IN_SPARE)]
    told = answer(lab, make.job(9, gres="a100:2", **OF_VISION), others, a={"used": {"a100": 2}})
    assert "lent to job 7 of nora. A borrower that is in the way gets 2 min" in told.explanation
    assert (told.ahead, told.advice) == ((), "")


def test_a_job_that_could_borrow_is_told_so_and_at_what_price(make, lab):
    told = answer(lab, make.job(9, gres="2"), b=B_FULL)
    assert told.command == "scontrol update JobId=9 Partition=main,spare"
    assert "must leave when the owner needs it" in told.advice


def test_a_member_is_sent_to_the_teams_node_before_borrowing_it(make, lab):
    told = answer(lab, make.job(9, gres="2", account="vision"), b=B_FULL)
    assert told.command == "scontrol update JobId=9 Partition=main,vision"


def test_no_card_is_offered_that_the_team_may_not_use(make, lab):
    told = answer(lab, make.job(9, gres="rtx3090:1", account="class"), b={"used": {"rtx3090": 1}})
    assert (told.explanation.endswith("b has no rtx3090 GPU free."), told.advice) == (True, "")


@pytest.mark.parametrize("reason", ["PartitionConfig", "BadConstraints", "ReqNodeNotAvail"])
def test_a_job_whose_node_has_become_a_teams_is_told_how_to_reach_it(make, lab, reason):
    told = answer(lab, make.job(9, reason, "t4:1"), a={"used": {"a100": 2}}, b=B_FULL)
    assert (told.never, told.command) == (True, "scontrol update JobId=9 Partition=main,spare")
    assert "only on c, of the team speech" in told.explanation


@pytest.mark.parametrize(
    ("reason", "gres", "never", "words", "command"),
    [
        ("QOSGrpGRES", "2", False, "vision may hold 3 GPUs at once: bob holds 1 and ada holds 1", "Gres=gpu:1"),
        ("QOSGrpGRES", "4", True, "and it asks for 4", "Gres=gpu:1"),
        ("QOSMaxGRESPerUser", "2", False, "one member of the team vision is 2 GPUs at once. ada holds 1", "Gres=gpu:1"),
    ],
)
def test_a_teams_limits_are_named(make, lab, reason, gres, never, words, command):
    others = [make.running(number, "b", "1", user=user, **OF_VISION) for number, user in ((1, "bob"), (2, "ada"))]
    job = make.job(9, reason, gres, **OF_VISION)
    told = answer(lab, job, others, user_limits={"team-vision": {"gres/gpu": "2"}})
    assert words in told.explanation
    assert (told.never, told.command) == (never, f"scontrol update JobId=9 {command}")


@pytest.mark.parametrize("ignore_limits", [False, True])
def test_borrowing_is_a_way_past_a_limit_only_where_the_cluster_says_so(make, lab, ignore_limits):
    more = {"user_limits": {"normal": {"gres/gpu": "1"}}, "ownership": OWNERSHIP._replace(ignore_limits=ignore_limits)}
    told = answer(lab, make.job(9, "QOSMaxGRESPerUser", "1"), [make.running(1, "b", "1")], **more)
    assert ("spare" in told.command) is ignore_limits


def test_a_forbidden_type_is_named(make, lab):
    told = answer(lab, make.job(9, "QOSMaxGRESPerJob", "1", account="class", oversubscribe="NO"))
    assert (told.never, told.advice) == (True, "Submit it again with --gres=gpu:rtx3090:1, and no --exclusive.")


def test_a_job_that_was_put_back_hears_of_the_owner(make, lab):
    assert "when the owner needs the room" in answer(lab, make.job(9, "BeginTime", **IN_SPARE)).explanation


def test_shards_and_whole_cards_keep_each_other_out(make, lab):
    busy = {"a": {"used": {"a100": 2}}, "b": {"used": {"rtx3090": 1, "rtxa6000": 3}, "split": {"rtxa6000": (3,)}}}
    told = answer(lab, with_shards(make.job(9), "2"), **busy)
    assert told.explanation.endswith(
        "It needs 2 shards, 4 CPUs and 8 GB of memory, but b has only 1 shard free on any one card."
    )
    assert told.command == "scontrol update JobId=9 Gres=shard:1"
    told = answer(lab, make.job(9, gres="1"), **busy)
    assert "b has no GPU free, with 1 in use by shards" in told.explanation
    assert "1 shard of a card whose memory others use too" in told.advice
    assert answer(lab, with_shards(make.job(9), "5")).never


def test_a_limit_on_shards_is_counted_in_shards(make, lab):
    job, other = with_shards(make.job(9, "QOSMaxGRESPerUser"), "2"), with_shards(make.running(1, "b", ""), "3")
    told = answer(lab, job, [other], user_limits={"normal": {"gres/gpu": "1", "gres/shard": "4"}})
    assert "is 4 shards at once. ada holds 3" in told.explanation
    assert told.command == "scontrol update JobId=9 Gres=shard:1"


@pytest.mark.parametrize(
    ("user", "gres", "starts", "words", "command"),
    [
        ("nora", 2, -60, "only 1 rtxa6000 GPU free for it, being partly reserved (paper)", "Gres=gpu:rtxa6000:1"),
        ("pat", 4, -60, "a job runs either inside that or outside", "Gres=gpu:rtxa6000:3"),
        ("nora", 2, 1800, "partly reserved (paper) from 12:30, before the job's time limit", "TimeLimit=0:28:00"),
        ("pat", 2, 1800, "which it may use then", "TimeLimit=0:28:00"),
    ],
)
def test_reserved_cards_are_explained(make, lab, user, gres, starts, words, command):
    job = make.job(9, gres=f"rtxa6000:{gres}", user=user)
    told = answer(lab, job, reservations=[part(make, starts)], a={"used": {"a100": 2}})
    assert words in told.explanation
    assert told.command == f"scontrol update JobId=9 {command}"


def test_a_reserved_node_is_no_obstacle_to_its_team_and_outsiders_are_not_ahead(make, lab):
    whole = Reservation("paper", make.now - 60, make.now + 7200, ("b",), (), ("vision",), frozenset({"MAGNETIC"}))
    jobs = [make.job(8, gres="rtxa6000:4", user="nora"), make.job(9, "Reservation", "rtxa6000:4", **OF_VISION)]
    now = lab(jobs, b={"used": {"rtxa6000": 1}}, reservations=[whole])
    assert "b is reserved (paper) until 14:00" in why(now, jobs[0]).explanation
    assert (why(now, jobs[1]).ahead, why(now, jobs[1]).command) == ((), "scontrol update JobId=9 Gres=gpu:rtxa6000:3")


def test_the_board_shows_owners_and_shared_and_reserved_cards(make, lab):
    now = lab(b={"split": {"rtxa6000": (3,)}}, reservations=[part(make, gpus={"rtxa6000": 2})]).seen_by("nora")
    a, b, _ = board.panels(now, Site(), {}, 600)
    assert (a.owner, b.owner) == ("vision", "")
    assert [(it.state, it.shards_used) for it in b.tiles[1:]] == [("busy", 3), ("free", 0), *[("blocked", 0)] * 2]


@pytest.mark.parametrize(
    ("user", "form", "options"),
    [
        ("ada", ("a100", "2"), "--gres=gpu:a100:2 --time=1:00:00"),
        ("nora", ("a100", "2"), None),
        ("nora", ("spare:a100", "2"), "--gres=gpu:a100:2 --time=1:00:00 --partition=main,spare"),
        ("nora", ("shard:rtxa6000", "4"), "--gres=shard:rtxa6000:4 --time=1:00:00"),
        ("nora", ("shard:rtxa6000", "5"), None),
        ("cleo", ("rtxa6000", "1"), None),
        ("cleo", ("spare:a100", "1"), None),
    ],
)
def test_the_start_page_offers_what_is_the_users_to_have(lab, user, form, options):
    asked = lab().seen_by(user), Site(), (), *form, "1"
    if options:
        assert notebook_job.options(*asked) == options.split()
    else:
        with pytest.raises(UsageError):
            notebook_job.options(*asked)
