from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from in_memory.a_month import (
    ASLEEP,
    DOWN,
    HOURS,
    ONE,
    TWO,
    ZERO,
    at,
    named,
    never_ran,
    outage,
    registered,
    report,
    run,
    summary,
)
from pytest import approx  # noqa: PT013

from labslurm.features.accounting.usage import add_up, parse_allocations
from labslurm.onhost import idle, job_summary, monitoring_client
from labslurm.onhost.report import energy, records, service
from labslurm.onhost.report.model import Loan, Outage, ReportError, for_team
from labslurm.onhost.report.month import Month, month_before
from labslurm.onhost.report.sampled import use_by_type

BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"
SHARDS = "cpu=1,gres/shard:a6000=2,gres/shard=2"


@pytest.mark.parametrize(
    ("rows", "jobs", "hours"),
    [
        ([run(-5, 3, TWO)], 1, 6),
        ([run(HOURS - 1, HOURS + 9)], 1, 1),
        ([run(-100, HOURS + 100)], 1, HOURS),
        ([run(-5, 0), run(HOURS, HOURS + 1, job=2, waited=3)], 0, 0),
        ([run(0, 1, state="REQUEUED"), run(2, 4)], 1, 3),
        ([run(0, 4, elapsed=1)], 1, 1),
        ([run(0, 4, SHARDS, nodes="b")], 1, 2),
        ([run(0, 4, "gres/gpu=1,gres/gpu:a100_1g.10gb=1")], 1, 4),
        ([run(0, 4, "cpu=2,gres/gpu=0")], 1, 0),
        ([run(3, 3)], 1, 0),
        ([never_ran(0, 5), never_ran(0, "Unknown"), never_ran("Unknown", 5)], 0, 0),
    ],
    ids=["in", "out", "over", "outside", "requeued", "suspended", "shards", "mig", "cpu", "instant", "never-ran"],
)
def test_hours_held(rows, jobs, hours):
    made = report(*rows)
    assert (made.total.jobs, made.total.gpu_hours) == (jobs, approx(hours))


def test_a_running_job_counts_up_to_now_with_the_queues_comment():
    made = report(run(0, "Unknown", now=10), now=10, queue={"1": summary(0, 10, ("rtx3090", 30))})
    assert (made.total.gpu_hours, made.total.gpu_hours_used, len(made.days)) == (10, approx(3), 1)


@pytest.mark.parametrize(("queue", "hours"), [({}, 0), (None, 10)], ids=["forgotten", "no-slurmctld"])
def test_a_job_whose_end_was_missed(queue, hours):
    made = report(run(0, "Unknown", now=10), now=10, queue=queue)
    assert (made.total.gpu_hours, "jobs" in made.gaps) == (hours, not hours)


def test_use_is_unknown_without_samples_and_zero_only_with_them():
    comment = summary(0, 10, ("rtx3090", 0))
    made = report(run(0, 10, comment=comment), run(20, 30, who="bob nlp main", comment=comment))
    assert [(it.name, it.gpu_hours_used) for it in made.people] == [("ada", 0), ("bob", None)]
    assert "known for 50%" in made.gaps["used"]


RUNS = st.lists(st.tuples(st.integers(-50, 800), st.integers(1, 300), st.integers(0, 100), st.booleans()), max_size=6)


@given(RUNS)
def test_every_table_has_the_same_hours_as_usage(runs):
    rows = [
        run(start, start + hours, TWO, job, "bob nlp spare" if borrows else "ada users main", "a,b", comment=comment)
        for job, (start, hours, percent, borrows) in enumerate(runs)
        for comment in [summary(start, start + hours // 2, ("rtx3090", percent), ("rtx3090", 7)) * (percent > 9)]
    ]
    made = report(*rows, owners={"a": "vision", "b": "nlp"})
    text = "\n".join("|".join((it[0].strip(), it[1], *it[6:9], it[10], it[12])) for it in rows)
    usage = add_up(parse_allocations(text, 0), date(2026, 3, 1), date(2026, 3, 31), ["gpu"]).values()
    held = approx(sum(it.gpu_hours for it in usage), abs=1e-6)
    for table in (made.teams, made.people, made.gpu_types, made.nodes, [made.total]):
        assert sum(it.gpu_hours for it in table) == held
    assert sum(sum(day.gpu_hours_by_type.values()) for day in made.days) == held
    assert (made.total.gpu_hours_used or 0) == approx(sum(it.gpu_hours_used for it in usage))
    assert sum(it.gpu_hours_lent for it in made.teams) == approx(sum(it.gpu_hours_borrowed for it in made.teams))


@given(st.text(min_size=1).filter(str.isprintable), st.text(), st.floats(0, 100), st.integers(0, 8))
def test_the_quick_reader_reads_what_the_collector_writes(gpu_type, words, percent, shards):
    card = job_summary.CardUse("a", words, words, percent, 1, 2, 100, gpu_type, shards)
    written = job_summary.Summary(5, 105, (job_summary.NodeUse("a", 1, 1, 1, 1),), (card,), 3.0)
    found = use_by_type(job_summary.with_summary(words, written), 5, 100, [gpu_type])
    assert found == {gpu_type: (1, approx(round(percent, 2) / 100))}


@pytest.mark.parametrize(
    ("row", "loans"),
    [
        (run(0, 3, who="bob nlp spare"), [Loan("vision", "nlp", 3)]),
        (run(-9, 3, TWO, who="nora users spare"), [Loan("vision", None, 6)]),
        (run(0, 3, who="ada vision spare"), []),
        (run(0, 3, who="bob nlp main"), []),
        (run(0, 3, "cpu=4", who="bob nlp spare"), []),
        (run(0, 3, who="bob nlp spare", nodes="sold"), [Loan(None, "nlp", 3)]),
    ],
    ids=["borrowed", "no-team", "own-node", "before-it-was-owned", "no-card", "no-owner-today"],
)
def test_loans(row, loans):
    assert report(row).loans == loans


def test_a_job_on_two_owners_nodes_is_split_by_their_cards():
    row = run(0, 1, "gres/gpu=3,gres/gpu:rtx3090=3", who="nora users spare", nodes="a,b", state="PREEMPTED")
    made = report(row, owners={"a": "vision", "b": "nlp"})
    assert {it.name: (it.gpu_hours_lent, it.gpu_hours_borrowed, it.preemptions) for it in made.teams} == {
        "vision": (approx(2), 0, 0),
        "nlp": (approx(1), 0, 0),
        None: (0, approx(3), 1),
    }
    assert named(made.teams, "vision").gpu_hours_owned == 2 * HOURS


def test_waits():
    started = [run(30, 31, job=n, waited=hours) for n, hours in enumerate([0] * 5 + [0.5] * 4 + [48])]
    left = [run(-1, 1, waited=99), run(HOURS + 1, HOURS + 2, waited=2), never_ran(5, 6), never_ran(9, "Unknown")]
    made = report(*started, *left, never_ran(1, 2, "gres/gpu=1"), never_ran(1, 2, "cpu=1"))
    it = named(made.gpu_types, "rtx3090")
    assert (it.wait_median_seconds, it.wait_p90_seconds, it.waits) == (0, 1800, [5, 0, 4, 0, 0, 1])
    assert (it.cancelled_waiting, it.still_waiting) == (1, 2)
    assert named(made.gpu_types, "any").cancelled_waiting == 1
    assert named(made.gpu_types, "a6000").wait_median_seconds is None


@pytest.mark.parametrize(
    ("held", "waited", "events", "is_short"),
    [
        (3, 200, registered(), True),
        (3, 10, registered(), False),
        (1, 200, registered(), False),
        (1, 200, registered() + outage(0, 200), True),
        (3, 200, "", None),
    ],
    ids=["full", "briefly", "beside-free-cards", "the-rest-is-down", "no-record"],
)
def test_which_type_is_short(held, waited, events, is_short):
    full = run(0, 200, f"gres/gpu={held},gres/gpu:rtx3090={held}")
    made = report(full, run(200, 201, job=2, waited=waited), events=events)
    assert named(made.gpu_types, "rtx3090").is_short is is_short


@pytest.mark.parametrize(
    ("events", "spans"),
    [
        (outage(-5, 2) + outage(HOURS - 1, "Unknown"), [(0, 2), (HOURS - 1, HOURS)]),
        (outage(1, 2) + outage(2, 4, DOWN), [(1, 4)]),
        (outage(1, 5) + outage(2, 4), [(1, 5)]),
        (outage(1, 2, ASLEEP, "Powered down") + outage(3, 4, reason=idle.REASON), []),
        (f"|1|{at(1)}|{at(2)}|{ONE}||slurmctld disconnect\n", []),
    ],
    ids=["edges", "joined", "overlapping", "asleep", "slurmctld"],
)
def test_outages(events, spans):
    made, hours = report(events=registered() + events), sum(end - start for start, end in spans)
    assert named(made.nodes, "a").outages == [Outage(int(at(start)), int(at(end)), "fan") for start, end in spans]
    assert (made.gpu_hours_out_of_service, made.gpu_hours_in_service) == (2 * hours, 7 * HOURS - 2 * hours)
    assert idle.REASON == service.POWERING_OFF


def test_a_node_counts_from_when_it_came():
    made = report(events=registered(24, 48, "gres/gpu=5", "b") + registered(48))
    assert named(made.teams, "vision").gpu_hours_owned == 2 * (HOURS - 48)
    assert [day.in_service_by_type and sum(day.in_service_by_type.values()) for day in made.days[:3]] == [
        None,
        120,
        168,
    ]
    assert "only 30 d of" in made.gaps["service"]


def test_what_is_not_known_is_not_zero():
    made = report(run(0, 1), events="", teams=[], owners={}, samples_jobs=False)
    assert made.gaps.keys() == {"teams", "used", "service", "energy"}
    assert {made.total.gpu_hours_used, made.gpu_hours_in_service, made.gpu_hours_out_of_service, made.gpu_kwh} == {None}
    assert {made.nodes[0].hours_out_of_service, made.nodes[0].gpu_kwh, made.days[0].gpu_kwh} == {None}


def test_energy_is_added_up_by_day_and_node(monkeypatch):
    def prometheus(path):
        value = "1440" if "count_over_time" in path else str(1440 * 500)
        return {"result": [{"metric": {"host": "a"}, "value": [0, value]}] * (f"time={ZERO + 86399.5}" in path)}

    monkeypatch.setattr(monitoring_client, "prometheus", prometheus)
    made = report(energy=energy.read_energy(Month.named("2026-03", 2**31)), is_monitored=True)
    assert [(it.gpu_kwh, it.hours_metered) for it in made.nodes] == [(12, 24), (None, None)]
    assert [day.gpu_kwh for day in made.days[:2]] == [12, None]
    assert "read for 2% of" in made.gaps["energy"]


def test_a_silent_prometheus_costs_only_the_energy(monkeypatch):
    def prometheus(path):
        raise monitoring_client.Silent("refused")

    monkeypatch.setattr(monitoring_client, "prometheus", prometheus)
    made = report(run(0, 1), energy=energy.read_energy(Month.named("2026-03", 2**31)), is_monitored=True)
    assert (made.total.gpu_hours, made.gpu_kwh, made.gaps["energy"][-7:]) == (1, None, "refused")


def test_a_month_is_the_controllers_own(time_zone):
    time_zone(BERLIN)
    month = Month.named("2026-03", 2**31)
    assert (month.start, month.hours, month.time_zone) == (ZERO - 3600, HOURS - 1, "CET/CEST")
    assert {date: hours.stop - hours.start for date, hours in month.days()}["2026-03-29"] == 23
    assert "--starttime=2026-02-28T23:00:00" in records.sacct_command(month, "|")
    assert [month_before(it) for it in (month.start - 1, month.start)] == ["2026-01", "2026-02"]
    assert month_before(Month.named("2026-12", 2**31).end) == "2026-12"


@given(st.lists(st.tuples(st.text(), st.text(), st.text())), st.integers(1, 40))
def test_no_text_can_pose_as_a_row(rows, size):
    text = "".join("".join(f"{cell}|5f3a9c1e" for cell in row) + "\n" for row in rows)
    blocks = (text[start : start + size] for start in range(0, len(text), size))
    expected = [("\n" * bool(index) + first, *rest) for index, (first, *rest) in enumerate(rows)]
    assert list(records.split_rows(blocks, "|5f3a9c1e", 3)) == expected


@pytest.mark.parametrize("is_private", [False, True])
def test_a_leads_copy(is_private):
    rows = run(0, 1), run(0, 3, job=2, who="bob nlp spare")
    own = for_team(report(*rows, is_private=is_private, owners={"a": "vision", "b": "nlp"}), "vision")
    assert [it.name for it in own.people] == ["ada"]
    assert ("nlp" in repr(own), own.loans[0].gpu_hours) == (not is_private, 3)


@pytest.mark.parametrize(
    ("said", "is_private"),
    [
        ({"scontrol": "none", "sacctmgr": "none"}, False),
        ({"scontrol": "nodes,partitions", "sacctmgr": "events"}, False),
        ({"scontrol": "jobs", "sacctmgr": "none"}, True),
        ({"scontrol": "none", "sacctmgr": "events,usage"}, True),
        ({"sacctmgr": "none"}, True),
    ],
)
def test_private_data(monkeypatch, said, is_private):
    def output(command):
        if command[0] not in said:
            raise ReportError("no answer", "")
        yield f"PluginDir   = /opt/jobs\nPrivateData = {said[command[0]]}\nPurgeUsageAfter = usage\n"

    monkeypatch.setattr(records, "_output", output)
    assert records.is_private() is is_private
