"""Which commands a conflict of ids stops."""

from types import SimpleNamespace

import pytest

from labslurm.config.model import Config
from labslurm.facts.accounts import Accounts
from labslurm.features.directory.local_users import refuses_conflicts
from labslurm.plan.options import ChangeOptions

SHARED = Config.model_validate({"storage": {"shared": [{"path": "/home"}]}})
MANAGED = Config.model_validate({"directory": {"type": "managed"}})


@pytest.mark.parametrize(
    ("command", "changes", "refused"),
    [
        ("install", {"installed": False}, True),
        ("install", {}, True),
        ("install", {"slurm": None}, False),
        ("refresh-gres", {}, False),
        ("rollback", {}, False),
        ("refresh-gres", {"bare": "b"}, True),
        ("refresh-gres", {"config": SHARED}, True),
        ("refresh-gres", {"config": MANAGED}, True),
        ("restore", {"bare": "control"}, False),
    ],
)
def test_a_cluster_with_a_conflict_can_be_repaired_and_cannot_spread_it(command, changes, refused):
    given = {"installed": True, "slurm": "answers", "bare": None, "config": Config(), **changes}
    facts = {
        host: SimpleNamespace(accounts=Accounts({"ada": uid}, {}), membership=host != given["bare"])
        for host, uid in (("control", 1001), ("a", 1001), ("b", 1002))
    }
    record = SimpleNamespace(installed=given["installed"], hosts=facts, config=Config())
    situation = SimpleNamespace(record=record, facts=facts, controller="control", **given)
    assert refuses_conflicts(situation, ChangeOptions(command), {}) == refused
