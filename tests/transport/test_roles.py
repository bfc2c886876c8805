import pytest

from labslurm.catalog.bundle import ROLES, playbooks_for
from labslurm.errors import LabslurmError


def test_a_role_without_a_play_is_an_error_even_beside_one_that_has_one():
    with pytest.raises(LabslurmError, match="no playbook runs the role motd"):
        playbooks_for({"munge", "motd"})


@pytest.mark.parametrize("role", sorted(path.parents[1].name for path in ROLES.glob("*/meta/argument_specs.yml")))
def test_every_role_with_tasks_has_a_play(role):
    assert len(playbooks_for({role})) == 1
