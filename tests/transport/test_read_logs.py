import gzip
import os
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.agent import read_logs
from labslurm.errors import InputError
from labslurm.workflows.logs import parse_job, parse_since

NINE = datetime(2025, 1, 31, 9, 5, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("[2025-01-31T09:05:00.250] [7.0] done", (NINE + 0.25, "[7.0] done")),
        ("2025-01-31 09:05:00 +0000 Notice:    Starting", (NINE, "Notice:    Starting")),
        ("(2025-01-31  9:05:00): [be[lab]] offline", (NINE, "[be[lab]] offline")),
        ("(2025-01-31  9:05:00:500000): [nss] x", (NINE + 0.5, "[nss] x")),
        ("[2025-13-31T09:05:00] x", (None, "[2025-13-31T09:05:00] x")),
    ],
)
def test_stamps(line, expected):
    assert read_logs.split_stamp(line, UTC) == expected


@given(st.text())
def test_any_line_is_survived(text):
    assert len(list(read_logs.parse_file("x", [text]))) == 1
    assert len(list(read_logs.parse_forwarded([f"2025-01-31T09:05:00+00:00 x: {text}", text]))) >= 1


@pytest.mark.parametrize("text", ["JobId=7 done", "StepId=7.0", "[7.batch] x", "batch job 7 for", "JobId=5_1(7)"])
def test_a_jobs_lines(text):
    assert read_logs.names_job(text, "7", ())
    assert not read_logs.names_job(text.replace("7", "77") + " usec=7 slurmd[7]", "7", ())


@pytest.mark.parametrize(("job", "raw_ids"), [("32", [32, 33, 34]), ("32_2", [34]), ("32_3", [32]), ("3", [])])
def test_a_node_knows_an_arrays_tasks_by_their_raw_ids(job, raw_ids):
    controller = ["Allocate JobId=32_1(33)", "Allocate JobId=32_2(34)", "Allocate JobId=32_3(32)", "JobId=320_2(321)"]
    assert read_logs.raw_ids_of(job, controller) == raw_ids
    assert [raw for raw in range(30, 330) if read_logs.names_job(f"[{raw}.batch] done", job, raw_ids)] == raw_ids


def test_what_a_job_logs_is_not_slurmds():
    def source(tag):
        return read_logs.source_of({"_SYSTEMD_UNIT": "slurmd.service", "SYSLOG_IDENTIFIER": tag}, ["slurmd"], ["hook"])

    assert [source(tag) for tag in ("slurmd", "hook", "sudo")] == ["slurmd", "hook", None]


def test_a_forwarded_line_has_its_own_time_in_its_senders_zone_and_comes_once(tmp_path):
    (tmp_path / "day.log").write_text(
        "2025-02-01T00:00:00.1+01:00 slurmd: [2025-01-31T10:05:00.000] error: x\n"
        "2025-01-31T10:05:00.4+01:00 slurmd: slurmd: error: x\n"
    )
    request = {"since": 0, "lines": 9, "job": None, "forwarded": str(tmp_path)}
    assert read_logs.read(request) == [(NINE, "slurmd", "error: x")]


def test_rotated_files_come_first(tmp_path):
    for age, name in enumerate(("a.log", "a.log.1", "a.log.2.gz")):
        (tmp_path / name).write_bytes(gzip.compress(b"oldest") if age == 2 else name.encode())
        os.utime(tmp_path / name, (0, 100 - age))
    assert list(read_logs.texts_of(f"{tmp_path}/a.log", 0)) == ["oldest", "a.log.1", "a.log"]


def test_flags():
    assert parse_since("2025-01-31T09:05Z") == NINE
    assert parse_since("1d") == pytest.approx(parse_since("24 hours"), abs=60)
    for parse, text in ((parse_since, "soon"), (parse_since, ""), (parse_job, "7;ls"), (parse_job, "")):
        with pytest.raises(InputError):
            parse(text)


def test_a_line_of_26_05_comes_once_though_its_copy_has_the_time_and_not_the_name():
    copy = read_logs.as_named("slurmd", "[2026-12-29T21:50:35.861] started")
    assert read_logs.without_repeats([(9.861, "slurmd", copy), (9.864, "slurmd", "started")]) == [
        (9.864, "slurmd", "started")
    ]
    stamps = ("35.861", "35.864", "35.900", "35.901", "50.000")
    sent = [f"2026-12-29T21:51:00+00:00 slurmd: [2026-12-29T21:50:{stamp}] again" for stamp in stamps]
    assert [text for *_, text in read_logs.without_repeats(read_logs.parse_forwarded(sent))] == ["again"] * 3


def test_a_line_that_was_logged_twice_comes_twice():
    lines = [(9.1, "slurmd", "again"), (9.1, "slurmd", "slurmd: again"), (9.1, "munge", "again")] * 2
    assert len(read_logs.without_repeats(lines)) == 4
