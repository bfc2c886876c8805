import pytest

from labslurm.checks import test_jobs


@pytest.mark.parametrize(
    ("result", "detail", "due"),
    [
        ("passed", "", set()),
        ("not tested", test_jobs.NO_ROOM, {"a"}),
        ("not tested", "drained: new fans", {"a"}),
        ("not tested", "only a real sleep tries them", set()),
    ],
)
def test_only_what_a_later_run_can_test_is_still_due(result, detail, due):
    assert test_jobs.still_to_test([test_jobs.TestResult("a claim", ("a",), result, detail)]) == due
