import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.errors import InputError
from labslurm.features.reservations import commands
from labslurm.features.reservations.choice import Choice, in_the_way, some_cards, whole_nodes
from labslurm.features.reservations.listing import grouped
from labslurm.features.reservations.period import Period, period_of
from labslurm.onhost.lab.jobs import Job
from labslurm.onhost.lab.nodes import Node, Partition, Reservation
from labslurm.onhost.lab.snapshot import Snapshot
from labslurm.onhost.reservation_flags import CLOSED, MARK, updates

NOW, HOUR = time.mktime((2030, 3, 4, 12, 0, 30, 0, 0, -1)), 3600
TOMORROW = Period(NOW + 24 * HOUR, NOW + 48 * HOUR)


def cluster(cards, jobs=(), reservations=()):
    nodes = {
        name: Node(name, cpus=32, gpus={"t4": count}, partitions=("main",), threads_per_core=2)
        for name, count in cards.items()
    }
    return Snapshot(NOW, nodes, {"main": Partition("main", cpus_per_gpu=6)}, tuple(reservations), tuple(jobs))


def running(number, node, gpus, hours):
    times = {"time_limit": f"{hours}:00:00", "end_time": str(int(NOW + hours * HOUR))} if hours else {}
    return Job(str(number), str(number), "ada", "RUNNING", node_list=node, tres=f"cpu=1,gres/gpu:t4={gpus}", **times)


def choose(now, count):
    return some_cards(now, list(now.nodes.values()), "t4", count, TOMORROW)


@pytest.mark.parametrize(
    ("typed", "starts", "ends"),
    [
        (("now", None, "2h"), "03-04 12:00", "03-04 14:00"),
        (("12:00", "19:00", None), "03-04 12:00", "03-04 19:00"),
        (("2030-03-04", "2030-03-05", None), "03-04 12:00", "03-06 00:00"),
        (("2030-03-06 08:30", None, "1d12h"), "03-06 08:30", "03-07 20:30"),
    ],
)
def test_a_period_is_read_as_people_write_it(typed, starts, ends):
    period = period_of(*typed, NOW)
    assert [time.strftime("%m-%d %H:%M", time.localtime(it)) for it in (period.starts, period.ends)] == [starts, ends]


def test_a_deadline_may_be_anywhere_on_earth():
    assert time.gmtime(period_of("now", "2030-03-10 23:59-12:00", None, NOW).ends)[1:5] == (3, 11, 11, 59)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        (("2030-03-03", None, "9d"), "--from is in the past"),
        (("9:00", None, "9h"), "--from is in the past"),
        (("now", "2030-03-03", None), "--until is in the past"),
        (("2030-03-09", "2030-03-07", None), "it would last"),
        (("now", None, "4m"), "it would last"),
        (("now", None, "91d"), "it would last"),
        (("2032-01-01", None, "1d"), "it would begin"),
        (("now", None, "3"), "not a length"),
        (("now", None, "infinite"), "not a length"),
        (("now", "2030-02-30", None), "not a time"),
        (("friday", None, "1d"), "not a time"),
        (("now", None, None), "needs one end"),
        (("now", "18:00", "1d"), "needs one end"),
    ],
)
def test_a_period_that_cannot_be_meant_is_refused(typed, cause):
    with pytest.raises(InputError, match=cause):
        period_of(*typed, NOW)


@given(st.text("0123456789-: T+dh", max_size=22))
def test_any_text_is_a_period_or_is_refused(text):
    for typed in ((text, None, "1d"), ("now", text, None), ("now", None, text)):
        try:
            period = period_of(*typed, NOW)
        except InputError:
            continue
        assert NOW <= period.starts < period.ends


@pytest.mark.parametrize(
    ("count", "jobs", "nodes", "cards", "blockers"),
    [
        (2, [], ("a",), {}, []),
        (3, [], (), {"b": 3}, []),
        (5, [], ("b",), {"a": 1}, []),
        (2, [running(1, "a", 1, 30)], (), {"b": 2}, []),
        (2, [running(1, "a", 1, 20)], ("a",), {}, []),
        (4, [running(1, "a", 2, None), running(2, "b", 1, 30), running(3, "b", 1, 2)], ("b",), {}, ["2"]),
        (3, [running(1, "a", 2, None), running(2, "b", 2, 30)], (), {"b": 3}, ["2"]),
    ],
)
def test_cards_are_taken_where_the_fewest_jobs_are_in_the_way(count, jobs, nodes, cards, blockers):
    now = cluster({"a": 2, "b": 4}, jobs)
    choice = choose(now, count)
    assert (choice.nodes, choice.cards) == (nodes, cards)
    assert [job.id for job in in_the_way(now, choice, TOMORROW)] == blockers


@given(st.dictionaries(st.sampled_from("abcd"), st.integers(1, 8), min_size=1), st.data())
def test_just_as_many_cards_are_taken_as_were_asked_for(cards, data):
    count = data.draw(st.integers(1, sum(cards.values())))
    choice = choose(cluster(cards, [running(1, min(cards), 1, None)]), count)
    assert sum(cards[name] for name in choice.nodes) + sum(choice.cards.values()) == count
    assert all(0 < taken < cards[name] for name, taken in choice.cards.items())


def test_nothing_is_reserved_twice_and_the_test_jobs_are_no_rival():
    others = [
        Reservation("paper", NOW, NOW + 30 * HOUR, (), part_of="a", gpus={"t4": 3}),
        Reservation("earlier", NOW, NOW + 24 * HOUR, ("b",)),
        Reservation("labslurm-verify", NOW, NOW + 30 * HOUR, ("b",)),
    ]
    now = cluster({"a": 4, "b": 1}, reservations=others)
    assert choose(now, 2) == Choice(("b",), {"a": 1}, "t4")
    with pytest.raises(InputError, match="only 2"):
        choose(now, 3)
    with pytest.raises(InputError, match="a is in the reservation paper"):
        whole_nodes(now, ["a", "b"], TOMORROW)


def test_cards_come_with_their_cores_and_are_magnetic_only_once_they_begin():
    now, choice = cluster({"a": 2, "b": 4}), Choice(("a",), {"b": 2}, "t4")
    whole, part = commands.creations("deadline-x", "Users=ada", choice, TOMORROW, now)
    assert (whole[:2], part[0]) == (["ReservationName=deadline-x", "Nodes=a"], "ReservationName=deadline-x.b")
    assert "TRES=gres/gpu:t4=2,cpu=6" in part
    assert "MAGNETIC" not in whole[-1]
    assert "MAGNETIC" in next(commands.creations("x", "Users=ada", choice, Period(NOW, NOW + HOUR), now))[-1]


def test_the_parts_of_one_reservation_are_listed_as_one():
    ours = {"accounts": ("vision",), "flags": frozenset({MARK})}
    reservations = [
        Reservation("deadline-x", NOW, NOW + HOUR, ("a",), **ours),
        Reservation("deadline-x.b", NOW, NOW + HOUR, (), part_of="b", gpus={"t4": 2}, **ours),
        Reservation("deadline-x.by-hand", NOW + 9, NOW + HOUR, ("c",), ("root",)),
        Reservation("over", NOW - HOUR, NOW, ("a",)),
        Reservation("labslurm-verify", NOW, NOW + HOUR, ("a",)),
    ]
    first, second = grouped(reservations, NOW, [("7", "deadline-x.b"), ("8", "(null)")])
    assert (first.what, first.whom, first.jobs, first.active) == (
        "all of a, 2 t4 GPUs of b",
        "team vision",
        ("7",),
        True,
    )
    assert (second.name, second.is_ours, second.active) == ("deadline-x.by-hand", False, False)


@pytest.mark.parametrize(
    ("name", "starts", "ends", "flags", "update"),
    [
        ("deadline-x", 600, 9000, MARK, None),
        ("deadline-x", 60, 9000, MARK, "Flags=-FLEX,+MAGNETIC"),
        ("deadline-x", -600, 9000, f"{MARK},MAGNETIC", None),
        ("deadline-x", -600, 120, f"{MARK},MAGNETIC", CLOSED),
        ("deadline-x", -600, -60, MARK, CLOSED),
        ("deadline-x", -600, 120, f"FLEX,{MARK}", None),
        ("deadline-x", -600, 9000, f"FLEX,{MARK}", "Flags=-FLEX,+MAGNETIC"),
        ("deadline-x", -600, 120, "MAGNETIC", None),
        ("repair", -600, 120, f"{MARK},MAGNETIC", None),
    ],
)
def test_only_our_reservations_are_opened_and_closed_and_in_time(name, starts, ends, flags, update):
    line = f"ReservationName={name} StartTime={1000 + starts} EndTime={1000 + ends} Flags={flags} Comment=EndTime=x"
    assert list(updates(line, 1000)) == [(name, update)] * bool(update)
