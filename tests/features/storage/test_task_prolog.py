import shlex
import subprocess

import jinja2
import pytest

from labslurm.catalog.bundle import ROLES


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ({}, "{}/7.b"),
        ({"TMPDIR": "/tmp/from-the-login-host"}, "{}/7.b"),
        ({"TMPDIR": "{}/7.a", "LABSLURM_TMPDIR": "{}/7.a"}, "{}/7.b"),
        ({"TMPDIR": "{}/7.a/below", "LABSLURM_TMPDIR": "{}/7.a"}, "{}/7.b/below"),
        ({"TMPDIR": "/data/own", "LABSLURM_TMPDIR": "{}/7.a"}, "/data/own"),
        ({"TMPDIR": "{}/6.a", "LABSLURM_TMPDIR": "{}/6.a"}, "{}/7.b"),
    ],
)
def test_a_step_gets_its_nodes_folder_unless_its_script_chose_another(tmp_path, given, wanted):
    (jobs := tmp_path / "labslurm-jobs").joinpath("7.b").mkdir(parents=True)
    jinja = jinja2.Environment()
    jinja.filters["quote"] = shlex.quote
    script = jinja.from_string((ROLES / "job_folders/templates/task-prolog.j2").read_text())
    variables = {name: value.format(jobs) for name, value in given.items()}
    task = {**variables, "SLURM_JOB_ID": "7", "SLURMD_NODENAME": "b"}
    said = subprocess.check_output(["sh", "-c", script.render(job_folders_path=str(tmp_path))], env=task, text=True)
    variables.update(line.removeprefix("export ").split("=", 1) for line in said.splitlines())
    assert variables["TMPDIR"] == wanted.format(jobs)
