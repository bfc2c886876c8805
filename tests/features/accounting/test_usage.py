from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.cli.usage import print_csv, print_table
from labslurm.errors import InputError
from labslurm.features.accounting.usage import add_up, midnight, parse_allocations, parse_days, parse_groupings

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
