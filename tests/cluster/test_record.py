import json

import pytest

from labslurm.cluster.build import build_cluster
from labslurm.cluster.model import Controller
from labslurm.cluster.record import Record, parse_record
from labslurm.errors import LabslurmError
from labslurm.spec.config import Config


def test_a_record_comes_back_whole():
    config = Config.model_validate({"slurm": {"settings": {"MailProg": None}}, "partitions": {"a": {"max_time": "90"}}})
    record = Record(cluster_id="x", config=config).with_generation("now", "ada", "install", ("added a",))
    assert parse_record(record.model_dump_json().encode()) == record


@pytest.mark.parametrize(
    ("content", "remedy"),
    [(json.dumps({"format": 99}), "Upgrade"), ("", "previous"), ("[]", "previous"), ('{"format": 1}', "previous")],
)
def test_a_record_that_cannot_be_read(content, remedy):
    with pytest.raises(LabslurmError) as raised:
        parse_record(content.encode())
    assert remedy in raised.value.remedy


def test_the_config_may_go_on_naming_a_removed_node(made):
    config = Config.model_validate({"partitions": {"p": {"nodes": "n[1-2]"}}, "nodes": {"n2": {"features": "x"}}})
    cluster = build_cluster(config, Controller("h", "192.0.2.1", "h"), [made.member("n1")], former=["n2"])
    assert cluster.partitions[0].nodes == ("n1",)
