import shlex
import subprocess

import jinja2
import pytest

from labslurm.catalog.bundle import ROLES

OURS = {"NCCL_SOCKET_IFNAME": "=ib0", "GLOO_SOCKET_IFNAME": "ib0", "OMPI_MCA_btl_tcp_if_include": "10.0.1.0/24"}


@pytest.fixture
def task(tmp_path):
    """The variables that a task has once Slurm has obeyed the prolog."""
    (tmp_path / "scontrol").write_text('#!/bin/sh\necho "$3" | tr , "\\n"\n')
    (tmp_path / "scontrol").chmod(0o755)
    jinja = jinja2.Environment()
    jinja.filters["quote"] = shlex.quote
    template = jinja.from_string((ROLES / "fast_network/templates/task-prolog.j2").read_text())

    def run(nodes, interface="ib0", **variables):
        given = {"fast_network_interface": interface, "fast_network_range": "10.0.1.0/24"}
        script = template.render(**given, fast_network_nodes=["a", "b"]).replace("/usr/local/bin", str(tmp_path))
        job = {"SLURM_JOB_NODELIST": nodes, "SLURM_JOB_NUM_NODES": str(nodes.count(",") + 1), "PATH": "/usr/bin:/bin"}
        for line in subprocess.check_output(["sh", "-c", script], env=variables | job, text=True).splitlines():
            verb, _, rest = line.partition(" ")
            name, _, value = rest.partition("=")
            variables = {**variables, name: value} if verb == "export" else {**variables, name: None}
        return {name: value for name, value in variables.items() if value}

    return run


def chosen(variables):
    return {name: value for name, value in variables.items() if name in OURS}


@pytest.mark.parametrize(("nodes", "wanted"), [("a,b", OURS), ("a", {}), ("a,slow", {}), ("a,ab", {})])
def test_only_a_job_whose_nodes_are_all_on_it(task, nodes, wanted):
    assert chosen(task(nodes)) == wanted


def test_what_another_node_or_job_was_given_is_not_inherited(task):
    first = task("a,b")
    assert task("a,b", "eth7", **first)["NCCL_SOCKET_IFNAME"] == "=eth7"
    assert chosen(task("a,slow", **first)) == {}


def test_the_users_own_choice_stays(task):
    assert task("a,b", **{**task("a,b"), "GLOO_SOCKET_IFNAME": "eno1"})["GLOO_SOCKET_IFNAME"] == "eno1"
    assert "OMPI_MCA_btl_tcp_if_include" not in task("a,b", OMPI_MCA_btl_tcp_if_exclude="lo")
