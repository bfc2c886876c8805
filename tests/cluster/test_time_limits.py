import pytest
from pydantic import ValidationError

from labslurm.cluster.time_limits import has_endless_jobs, time_limits
from labslurm.config.model import Config, Partition

WEEK = {"default_time": "1d", "max_time": "7d"}


@pytest.mark.parametrize(
    ("cluster", "own", "default", "longest"),
    [
        ({}, {}, None, "INFINITE"),
        (WEEK, {}, "1-00:00:00", "7-00:00:00"),
        (WEEK, {"max_time": "4h"}, None, "04:00:00"),
        (WEEK, {"max_time": "INFINITE"}, "1-00:00:00", "INFINITE"),
        (WEEK, {"default_time": "9d"}, "9-00:00:00", "9-00:00:00"),
    ],
)
def test_a_partitions_own_limits_outrank_the_clusters(cluster, own, default, longest):
    limits = time_limits(Config.model_validate({"scheduling": cluster}), Partition.model_validate(own))
    assert limits == {"MaxTime": longest, "DefaultTime": default}


@pytest.mark.parametrize("given", [{"max_time": "48:00"}, {"max_time": 0}, {"default_time": "8d", "max_time": "7d"}])
def test_a_limit_that_cannot_be_meant_is_refused(given):
    with pytest.raises(ValidationError):
        Config.model_validate({"scheduling": given})


@pytest.mark.parametrize(
    ("given", "is_offered"),
    [
        ({}, True),
        ({"scheduling": {"max_time": "INFINITE"}}, False),
        ({"partitions": {"short": {"max_time": "4h"}}}, False),
        ({"partitions": {"short": {"max_time": "4h"}, "long": {}}}, True),
    ],
)
def test_limits_are_offered_until_somebody_has_decided(given, is_offered):
    assert has_endless_jobs(Config.model_validate(given)) is is_offered
