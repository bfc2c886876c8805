"""Slurm's commands give JSON and YAML, which workflow managers and dashboards read."""

import json

import yaml


def test_squeue_and_sinfo_give_json_and_yaml_on_a_host_that_did_not_compile(lab):
    job = lab.start_job("-J listed")
    try:
        assert [listed["name"] for listed in json.loads(lab.on("b", f"squeue --json -j {job}"))["jobs"]] == ["listed"]
        assert int(job) in [listed["job_id"] for listed in yaml.safe_load(lab.on("b", "squeue --yaml"))["jobs"]]
        assert {name for row in json.loads(lab.on("b", "sinfo --json"))["sinfo"] for name in row["nodes"]["nodes"]} == {
            "a",
            "b",
        }
    finally:
        lab.on("control", f"scancel {job}")
