from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.cli.usage import print_csv, print_table
from labslurm.errors import InputError
from labslurm.features.accounting.usage import (
    add_up,
    midnight,
    parse_allocations,
    parse_comments,
    parse_days,
    parse_groupings,
)

DAY = date(2026, 1, 31)
FEBRUARY = date(2026, 2, 28)
ZERO = int(midnight(DAY))
TWO_CARDS = "billing=36,cpu=4,gres/gpu:rtx3090=2,gres/gpu=2,mem=100M,node=1"


def line(start, hours, tres=TWO_CARDS, job=1, user="ada", elapsed=None):
    began = ZERO + start * 3600
    return f"{job}|{user}|{began}|{began + hours * 3600}|{(hours if elapsed is None else elapsed) * 3600}|{tres}\n"


def totals(text, by, first=DAY, last=FEBRUARY, now=0):
    found = add_up(parse_allocations(text, now), first, last, by.split(","))
    return [(*key, len(it.jobs), round(it.cpu_hours, 6), round(it.gpu_hours, 6)) for key, it in found.items()]


@pytest.mark.parametrize(
    ("text", "by", "rows"),
    [
        (line(0, 1, "cpu=8", user="bob") + line(0, 2, job=2), "user", [("ada", 1, 8, 4), ("bob", 1, 8, 0)]),
        (line(22, 5), "month", [("2026-01", 1, 8, 4), ("2026-02", 1, 12, 6)]),
        (line(22, 2), "day", [("2026-01-31", 1, 8, 4)]),
        (line(-5, 6), "week", [("2026-W05", 1, 4, 2)]),
        (line(0, 1) + line(3, 1), "user", [("ada", 1, 8, 4)]),
        (line(0, 4, elapsed=1), "user", [("ada", 1, 4, 2)]),
        (line(0, 1, "cpu=8,gres/gpu:t4=1,gres/gpu=4"), "gpu", [("gpu", 1, 6, 3), ("t4", 1, 2, 1)]),
        (line(0, 1, "cpu=2"), "gpu,user", [("none", "ada", 1, 2, 0)]),
        (f"7|ada|Unknown|Unknown|0|\n8|ada|None|{ZERO}|0|\n9|ada|{ZERO}|{ZERO}|0|\n", "user", []),
    ],
    ids=["users", "split", "midnight", "clipped", "requeued", "suspended", "types", "cpu", "never-ran"],
)
def test_hours(text, by, rows):
    assert totals(text, by) == rows


def test_a_running_job_counts_up_to_now():
    assert totals(f"1|ada|{ZERO}|Unknown|7200|{TWO_CARDS}", "user", now=ZERO + 7200) == [("ada", 1, 8, 4)]


@given(st.integers(0, 300), st.integers(0, 300), st.sampled_from(["user", "day", "week,gpu", "month,user"]))
def test_no_grouping_loses_or_adds_an_hour(start, hours, by):
    assert sum(row[-1] for row in totals(line(start, hours), by)) == pytest.approx(2 * hours)


def test_days():
    assert parse_days(None, None, DAY) == (date(2026, 1, 2), DAY)
    assert parse_days("2026-01-30", "9999-12-31", DAY) == (date(2026, 1, 30), DAY)


@pytest.mark.parametrize(("since", "until"), [("31.1.2026", None), ("2026-02-01", None), (None, "0001-01-01")])
def test_bad_days(since, until):
    with pytest.raises(InputError):
        parse_days(since, until, DAY)


def test_groupings():
    assert parse_groupings("Month, user,user") == ["month", "user"]
    with pytest.raises(InputError, match="no such grouping"):
        parse_groupings("users")


def test_names_stay_text(capsys):
    rows = [{"user": "=a,[b]", "jobs": 1, "cpu_hours": 2.0, "gpu_hours": 1.0}]
    print_csv(["user"], rows)
    assert capsys.readouterr().out == 'user,jobs,cpu_hours,gpu_hours\n"\'=a,[b]",1,2.0,1.0\n'
    print_table(["user"], rows, "today")
    assert capsys.readouterr().out.splitlines()[1].split() == ["=a,[b]", "1", "2.00", "1.00", "█" * 24]


def summary(start, hours, *cards):
    run = f"run={ZERO + start * 3600},{ZERO + (start + hours) * 3600};node=a,4,0,0,0"
    entries = "".join(f";gpu=GPU-{n},M,{percent},0,0,{hours * 3600},{kind}" for n, (kind, percent) in enumerate(cards))
    return f"labslurm{{{run}{entries}}}"


def used(text, by="user", now=0, running=None):
    found = add_up(parse_allocations(text, now, running), DAY, FEBRUARY, [by])
    return {key: (it.gpu_hours, round(it.gpu_hours_sampled), round(it.gpu_hours_used)) for (key,), it in found.items()}


HALF_BUSY = summary(0, 10, ("rtx3090", 100), ("rtx3090", 0))


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        (line(0, 10, f"{TWO_CARDS}|{HALF_BUSY}"), (20, 20, 10)),
        (line(0, 10, f"{TWO_CARDS}|the lab's | own\nlines {HALF_BUSY}") + line(0, 1, f"{TWO_CARDS}|", 2), (22, 20, 10)),
        (line(0, 100, f"{TWO_CARDS}|{HALF_BUSY}"), (200, 20, 10)),
        (line(0, 10, f"{TWO_CARDS}|{HALF_BUSY}") + line(11, 1, f"{TWO_CARDS}|{HALF_BUSY}"), (22, 20, 10)),
    ],
    ids=["whole", "unsampled-job", "partly-sampled", "requeued"],
)
def test_hours_used(text, hours):
    assert used(text) == {"ada": hours}


def test_each_type_has_its_own_use():
    text = line(0, 10, f"gres/gpu:a=1,gres/gpu:b=1,gres/gpu=2|{summary(0, 10, ('a', 90), ('b', 10))}")
    assert used(text, "gpu") == {"a": (10, 10, 9), "b": (10, 10, 1)}


def test_a_running_jobs_use_comes_from_the_queue():
    running = parse_comments(f"2|(null)\n1|{HALF_BUSY}\n")
    assert used(f"1|ada|{ZERO}|Unknown|36000|{TWO_CARDS}|\n", now=ZERO + 36000, running=running) == {
        "ada": (20, 20, 10)
    }


def test_use_is_shown_where_it_is_known(capsys):
    held = {"jobs": 1, "cpu_hours": 2.0, "gpu_hours": 8.0}
    rows = [
        {"user": "ada", **held, "gpu_hours_used": 1.0, "gpu_hours_sampled": 4.0},
        {"user": "bob", **held, "gpu_hours_used": None, "gpu_hours_sampled": None},
    ]
    print_csv(["user"], rows)
    assert capsys.readouterr().out.splitlines()[1:] == ["ada,1,2.0,8.0,1.0,4.0", "bob,1,2.0,8.0,,"]
    print_table(["user"], rows, "today")
    assert [it.split()[4:6] for it in capsys.readouterr().out.splitlines()[1:3]] == [["1.00", "25%"], ["-", "-"]]
