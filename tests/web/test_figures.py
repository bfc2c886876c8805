"""From Slurm's and Prometheus's answers to what the pages show."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.onhost import job_summary
from labslurm.onhost.lab.errors import UsageError
from labslurm.onhost.lab.jobs import Job
from labslurm.onhost.lab.nodes import Node, Partition, Reservation
from labslurm.onhost.lab.site import Site
from labslurm.onhost.lab.snapshot import Snapshot
from labslurm.web import board, notebook_job, plots, runs, usage
from labslurm.web.cluster import Cluster
from labslurm.web.prometheus import Series
from labslurm.web.readings import Reading

NOW, HOUR = 1_800_000_000, 3600


def node(name, gpus, used=0, partition="main", **more):
    room = {"cpus": 8, "memory_mb": 9000, "partitions": (partition,)}
    return Node(name, gpus=gpus, gpus_used=dict.fromkeys(gpus, used), **room | more)


def job(number, user, ran=HOUR):
    held = {"node_list": "a", "tres": "gres/gpu:t4=1", "start_time": str(NOW - ran)}
    return Job(str(number), str(number), user, "RUNNING", **held)


def run(user, start, end, gpus=1, percent=None, waited=0):
    cards = (job_summary.CardUse("a", "GPU-1", "T4", percent or 0, 1, 2),)
    summary = job_summary.Summary(int(start), NOW, (job_summary.NodeUse("a", 1, 1, 1, 1),), cards)
    comment = "" if percent is None else job_summary.with_summary("", summary)
    return runs.Run("1", "1", user, "COMPLETED", start - waited, start, end, None, "a", gpus, comment, "name")


NODES = (
    node("a", {"t4": 4}, used=3),
    node("b", {"t4": 1}, states=frozenset({"DRAIN"})),
    node("c", {"t4": 1}, cpus_used=8),
    node("d", {"a100": 2}, partition="vision"),
)
SNAPSHOT = Snapshot(
    NOW,
    {it.name: it for it in NODES},
    {"main": Partition("main", is_default=True), "vision": Partition("vision", groups=("vision",))},
    (Reservation("paper", NOW + HOUR, NOW + 2 * HOUR, ("a",), ("ada",)),),
    (job(1, "ada"), job(2, "kai"), job(3, "zoe", ran=30)),
)
QUIET = [Reading(0, is_quiet=True)]
READINGS = {("a", "1"): [Reading(90, is_quiet=False)], ("a", "2"): QUIET, ("a", "3"): QUIET}


def tiles(snapshot):
    return [tile for panel in board.panels(snapshot, Site(), READINGS, 600) for tile in panel.tiles]


def test_a_card_is_idle_only_once_its_job_has_had_time_to_use_it():
    assert [it.state for it in tiles(SNAPSHOT)] == ["busy", "idle", "busy", "free", "out", "blocked", "free", "free"]


def test_private_jobs_leave_no_name_and_no_reading():
    shown = Cluster(SNAPSHOT, [run("ada", 0, 1)], frozenset({"jobs"})).shown_to("kai")
    told = [(it.state, it.job and it.job.user, it.reading) for it in tiles(shown.snapshot)[:3]]
    assert told == [("idle", "kai", QUIET[0]), ("busy", None, None), ("busy", None, None)]
    assert shown.runs == []


def test_the_other_kinds_of_private_data():
    shown = Cluster(SNAPSHOT, [], frozenset({"nodes", "partitions", "reservations"})).shown_to("kai").snapshot
    assert (shown.nodes, shown.reservations, shown.partitions["vision"].groups) == ({}, (), ())


@pytest.mark.parametrize(
    ("groups", "form", "options"),
    [
        ((), ("t4", "4", "2"), "--gres=gpu:t4:4 --time=2:00:00"),
        ((), ("", "1", "1"), "--time=1:00:00"),
        (("vision",), ("a100", "1", "1"), "--gres=gpu:a100:1 --time=1:00:00 --partition=vision"),
        ((), ("a100", "1", "1"), None),
        ((), ("t4", "5", "1"), None),
        ((), ("t4", "0", "1"), None),
        ((), ("t4", "1", "3000"), None),
        ((), ("t4 --uid=0", "1", "1"), None),
    ],
)
def test_a_notebook_gets_only_what_is_on_offer(groups, form, options):
    if options:
        assert notebook_job.options(SNAPSHOT, Site(), groups, *form) == options.split()
    else:
        with pytest.raises(UsageError):
            notebook_job.options(SNAPSHOT, Site(), groups, *form)


@given(st.lists(st.text(), max_size=3))
def test_any_name_comes_through_sacct(names):
    def sacct(command):
        mark = next(it for it in command if it.startswith("--delimiter=")).partition("=")[2]
        cells = [
            "7_1",
            "8",
            "kai",
            "CANCELLED by 5",
            "10",
            "20",
            "50",
            "UNLIMITED",
            "a",
            "gres/gpu:t4=2,gres/gpu=2",
            "",
        ]
        return "".join(mark.join([*cells, name, "\n"]) for name in names)

    told = [(it.name, it.state, it.gpus, it.seconds(NOW)) for it in runs.accounted(sacct)]
    assert told == [(name, "CANCELLED", 2, 30) for name in names]


def test_hours_go_to_the_week_in_which_they_were_held():
    first, *_, last_week, this_week = usage.week_starts(NOW)
    tally = usage.tally(
        [
            run("kai", this_week - 3 * HOUR, this_week + HOUR, gpus=2, percent=50, waited=60),
            run("ada", first - 100 * HOUR, first + HOUR, waited=9999),
            run("ada", NOW - HOUR, None, waited=600),
            run("zoe", NOW - HOUR, None, gpus=0),
        ],
        NOW,
    )
    assert [(name, it.held, it.measured, it.used) for name, it in tally.people.items()] == [
        ("kai", 8, 8, 4),
        ("ada", 2, 0, 0),
    ]
    assert [tally.weeks[it].held for it in (first, last_week, this_week)] == [1, 6, 3]
    assert (tally.total.wait(0.5), tally.total.wait(0.9)) == (60, 600)


def test_a_line_has_a_gap_where_the_data_have_one():
    points = [(0, 0), (15, 180), (90, 65)]
    plot = plots.draw(plots.Chart("Power", "W", ""), [Series({"host": "a", "minor": "1"}, points)], 0, 100)
    assert (plot.top, plot.lines) == (200, [plots.Line("a card 1", "M0.0 100.0h0L150.0 10.0M900.0 67.5h0", 65)])
