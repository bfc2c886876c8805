"""Each fixture here was written by a release, on a real cluster. Every later release must open it: never edit one."""

import json
from pathlib import Path

import pytest

from labslurm.cluster import record as records
from labslurm.cluster.assemble import cluster_of
from labslurm.errors import LabslurmError

HERE = Path(__file__).parent


@pytest.mark.parametrize("path", sorted(HERE.glob("record-*.json")), ids=lambda path: path.stem)
def test_a_record_opens_and_loses_nothing(path):
    stored = json.loads(path.read_bytes())
    record = records.parse_record(path.read_bytes())
    assert record.format == records.FORMAT
    assert (record.installed, record.controller, record.ids["slurm"].uid) == (True, "control", 990)
    assert (record.config.accounting.enabled, record.config.directory.type) == (True, "managed")
    assert record.prefix == f"/opt/slurm/{stored['build']['id']}"
    assert (record.files, record.parts) == (stored["files"], stored["parts"])
    assert [node.gpu_counts for node in cluster_of(record).nodes] == [{"rtx3090": 2}]
    assert records.parse_record(record.model_dump_json().encode()) == record


def test_a_newer_record_is_refused_before_its_fields_are_read():
    with pytest.raises(LabslurmError, match="a newer labslurm") as raised:
        records.parse_record(json.dumps({"format": records.FORMAT + 1, "unheard_of": 1}).encode())
    assert "Upgrade labslurm" in raised.value.remedy
