import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.facts.launches import parse_launches


@pytest.mark.parametrize(
    ("line", "starting"),
    [
        ("7|ada|RUNNING|None|0:00|1|login|gpu1|", True),
        ("7|ada|RUNNING|None|0:02|1|login|gpu1|", True),
        ("7|ada|RUNNING|None|0:03|1|login|gpu1|", False),
        ("7|ada|RUNNING|None|1:00:01|1|login|gpu1|", False),
        ("7|ada|RUNNING|Prolog|4:00|1|login|gpu1|", True),
        ("7|ada|CONFIGURING|None|2:00|1|login|gpu1|", True),
        ("7|ada|COMPLETING|None|0:00|1|login|gpu1|", False),
    ],
)
def test_starting(line, starting):
    assert [job.starting for job in parse_launches(line)] == [starting]


def test_a_job_needs_its_nodes_and_the_host_of_its_srun():
    batch, srun = parse_launches(
        "7_1|ada|RUNNING|None|9:00|1|door|gpu[1-2]|\n8|bo|RUNNING|None|9:00|0|Door.lab.example|gpu3|\n"
    )
    assert [batch.needs(name, name) for name in ("gpu2", "gpu3", "door")] == [True, False, False]
    assert srun.needs("login", "door")
    assert not srun.needs("login", "window")


@given(st.text(st.characters(exclude_characters="|")))
def test_other_lines_are_passed_over(text):
    assert parse_launches(text) == ()
