import pytest

from labslurm.checks.containers import loses_cards
from labslurm.engine.context import Context
from labslurm.phases.containers import reloading_hosts
from labslurm.plan.model import Plan, Todo
from labslurm.plan.stamps import NEW_SETTINGS
from labslurm.plan.tasks import Task
from labslurm.workflows.features import all_features

RUNC = ["char-* m", "block-* m", "char-pts rwm", "/dev/char/1:3 rwm"]


@pytest.mark.parametrize(
    ("allowed", "loses"),
    [
        (RUNC, True),
        ([*RUNC, "/dev/char/195:0 rwm"], True),
        ([*RUNC, "/dev/char/195:0 rwm", "/dev/char/195:1 rw"], False),
        (["/dev/nvidia0 rw", "/dev/nvidia1 rw"], False),
        (["char-195 rwm"], False),
        (["char-* rwm"], False),
    ],
)
def test_a_container_keeps_only_the_cards_that_systemd_knows_of(allowed, loses):
    assert loses_cards({"nvidia0": "195:0", "nvidia1": "195:1"}, allowed) == loses


def test_a_host_that_only_gets_new_settings_is_not_reloaded():
    todos = (
        Todo(Task("a", "slurm_config"), "writes slurm.conf"),
        Todo(Task("b", "packages"), NEW_SETTINGS),
        Todo(Task("c", "time_sync"), NEW_SETTINGS),
        Todo(Task("d", "time_sync"), "chrony does not start at boot"),
    )
    assert reloading_hosts(Context(None, None, None, all_features()), Plan(todos=todos, removed=("e",)), "a") == {
        "b",
        "d",
        "e",
    }
