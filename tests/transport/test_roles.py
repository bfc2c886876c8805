import json

import pytest

from labslurm.errors import LabslurmError
from labslurm.transport.roles import playbook_for


def test_a_role_that_no_feature_declares_is_an_error_even_beside_one_that_is_known():
    with pytest.raises(LabslurmError, match="no feature declares the role motd"):
        playbook_for({"a": {"munge": {}, "motd": {}}}, ["munge"])


def test_only_roles_with_work_get_a_play_and_in_the_declared_order():
    plays = json.loads(playbook_for({"a": {"slurmd": {}}, "b": {"munge": {}}}, ["munge", "firewall", "slurmd"]))
    assert [(play["hosts"], play["tasks"][0]["ansible.builtin.import_role"]["name"]) for play in plays] == [
        ("labslurm_munge", "munge"),
        ("labslurm_slurmd", "slurmd"),
    ]
