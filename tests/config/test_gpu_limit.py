import pytest

from labslurm.config.model import Config

TEAMS = {"students": {"group": "students"}, "postdocs": {"group": "postdocs", "max_gpus_per_user": 8}}


@pytest.mark.parametrize(
    ("settings", "limit"),
    [
        ({}, None),
        ({"teams": TEAMS}, None),
        ({"accounting": {"max_gpus_per_user": 4}}, 4),
        ({"accounting": {"max_gpus_per_user": 4}, "teams": TEAMS}, 8),
        ({"accounting": {"max_gpus_per_user": 4}, "teams": TEAMS, "spare": {"ignore_limits": True}}, None),
    ],
)
def test_a_job_is_hopeless_only_beyond_every_teams_limit(settings, limit):
    assert Config.model_validate(settings).highest_gpu_limit == limit
