"""Slurm's commands give JSON and YAML, which workflow managers and dashboards read."""

import json

import yaml


def test_squeue_and_sinfo_give_json_and_yaml_on_a_host_that_did_not_compile(lab):
    job = lab.start_job("-J listed")
    assert [listed["name"] for listed in json.loads(lab.on("b", f"squeue --json -j {job}"))["jobs"]] == ["listed"]
    assert int(job) in [listed["job_id"] for listed in yaml.safe_load(lab.on("b", "squeue --yaml"))["jobs"]]
    rows = json.loads(lab.on("b", "sinfo --json"))["sinfo"]
    assert {name for row in rows for name in row["nodes"]["nodes"]} == {"a", "b"}
    lab.on("control", f"scancel {job}")


def test_the_build_needs_no_library_that_a_node_lacks(lab):
    files = "cd $(dirname $(readlink -f /usr/local/bin/sinfo))/..; find bin sbin lib -type f -executable"
    listed = lab.on("b", f"{files} ! -name '*_mysql.so' -exec ldd {{}} + 2>&1; true")
    assert "libjson-c.so" in listed
    assert [line for line in listed.splitlines() if "not found" in line] == []
