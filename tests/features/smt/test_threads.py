import pytest

from labslurm.features.smt import judge_siblings, leaves_gaps, parse_threads, task_for


@pytest.mark.parametrize(
    ("said", "disabled", "switch"),
    [
        ("on\nwritable\n", True, "off"),
        ("4\nwritable\n", True, "off"),
        ("off\nwritable\n", True, ""),
        ("forceoff\nwritable\n", True, ""),
        ("notsupported\n", True, ""),
        ("", True, ""),
        ("nosmt\n", True, ""),
        ("off\nwritable\n", False, "on"),
        ("off\nwritable\nnosmt\n", False, ""),
        ("on\nwritable\n", False, ""),
    ],
)
def test_a_node_is_drained_exactly_when_its_threads_are_switched(said, disabled, switch):
    step = task_for("a", disabled, parse_threads(said))
    assert (step.unstamped["smt_switch"], step.needs_empty_node, step.undoes) == (switch, bool(switch), not disabled)


def test_switching_does_not_make_work_for_the_next_run():
    assert task_for("a", True, parse_threads("on")).digest == task_for("a", True, parse_threads("off")).digest


@pytest.mark.parametrize(("output", "fine"), [("0\n2\n", True), ("0-1\n", False), ("0\n1,5\n", False), ("", False)])
def test_the_proof(output, fine):
    assert (judge_siblings(output) is None) == fine


@pytest.mark.parametrize(
    ("siblings", "gaps"),
    [("0,2 1,3 0,2 1,3", False), ("0-1 0-1", False), ("0-1 0-1 2-3 2-3", True), ("0-1 0-1 2 3", True)],
)
def test_numberings_that_slurm_cannot_bind_to(siblings, gaps):
    assert leaves_gaps(parse_threads(f"on writable {siblings}")) == gaps
