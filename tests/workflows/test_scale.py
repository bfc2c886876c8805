"""What a change costs on the hosts that it does not concern."""

import pytest
from in_memory.slurm import CONF
from in_memory.transport import MemorySession

from labslurm.polling import allowing_for


def test_a_new_node_runs_no_role_on_the_others_and_restarts_none(lab):
    hosts = lab.world.hosts
    hosts["a"].packages.add("cloud-init")
    lab.run("install")
    hosts["a"].roles.clear()
    starts = dict(lab.world.slurm.starts)
    said = lab.run("add-node new")
    assert (hosts["a"].roles, lab.world.slurm.starts) == ({}, starts | {"new": 1})
    assert "new" in lab.world.slurm.nodes
    for path in (CONF, "/etc/hosts", "/usr/local/libexec/labslurm/hosts-block"):
        assert "new" in hosts["a"].text(path)
    assert "+192.0.2.4" in said
    assert "sha256" not in said + hosts["a"].text("/etc/hosts")
    assert "No changes" in lab.run("install")


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        (b"192.0.2.3\tb\n", b"", ["+192.0.2.3\tb"]),
        (b"# BEGIN", b"127.0.1.1 a\n# BEGIN", ["-127.0.1.1 a", "+# labslurm set aside: 127.0.1.1 a"]),
    ],
)
def test_an_edit_of_etc_hosts_shows_as_its_own_lines_and_is_put_right(lab, old, new, lines):
    files = lab.world.hosts["a"].files
    files["/etc/hosts"] = files["/etc/hosts"].replace(old, new)
    assert [(it["path"], it["lines"]) for it in lab.json("plan")["files"]] == [("/etc/hosts", lines)]
    lab.run("install")
    assert b"192.0.2.2\ta\n192.0.2.3\tb\n" in files["/etc/hosts"]


def test_no_host_sends_the_files_that_name_every_node(lab):
    answers, call = [], MemorySession.call

    def noting(session, *arguments, **named):
        answer = call(session, *arguments, **named)
        answers.extend([str(answer)] * (session.name == "a"))
        return answer

    lab.patch.setattr(MemorySession, "call", noting)
    assert "No changes" in lab.run("plan")
    assert "localhost" in "".join(answers)
    assert not [it for it in answers if "192.0.2.3" in it]


@pytest.mark.parametrize(("hosts", "seconds"), [(1, 90), (200, 180), (2000, 990)])
def test_time_limits_follow_the_number_of_hosts(hosts, seconds):
    assert allowing_for(hosts, 90) == seconds
