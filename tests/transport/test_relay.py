"""Real Ansible and the agent's own functions. Each host is a folder, and its role only writes there."""

import base64
import multiprocessing
import os
import re
import select
import signal
import threading
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from labslurm.agent import serve
from labslurm.catalog import digests
from labslurm.errors import LabslurmError
from labslurm.plan.roles import FIRST_ROLES
from labslurm.transport import roles
from labslurm.transport.log import RunLog
from labslurm.transport.pool import ConnectionPool
from labslurm.workflows.features import FEATURES

TASKS = """
- name: Note it
  ansible.builtin.raw: test ! -e broken || { echo no room on $(basename $PWD) >&2; exit 1; }; echo {{ ROLE_word }} >>ran
"""


class Host(SimpleNamespace):
    python, alive = "python3", True

    def call(self, action, _seconds, /, command, **arguments):
        return serve.ACTIONS[action](command=f"cd {self.folder}; {command}", **arguments)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(roles, "ROLES", tmp_path / "roles")
    for role in ("first", "second"):
        (tmp_path / "roles" / role / "tasks").mkdir(parents=True)
        (tmp_path / "roles" / role / "tasks/main.yml").write_text(TASKS.replace("ROLE", role))
    for name in "abc":
        (tmp_path / name).mkdir()
    said = []

    def run(shared):
        work = {it: {"first": {"first_word": "same"}, "second": {"second_word": it}} for it in "abc"}
        with ConnectionPool(RunLog("test"), 3) as pool, monkeypatch.context() as patch:
            patch.setattr(pool, "sessions", {it: Host(folder=tmp_path / it) for it in "abc"})
            may_share = {(host, role) for host in shared for role in ("first", "second")}
            roles.run_roles(pool, work, ["first", "second"], lambda _: None, said.append, may_share)
        return said

    return run


def ran(folder):
    return {it: (folder / it / "ran").read_text().split() for it in "abc" if (folder / it / "ran").exists()}


def test_hosts_with_equal_variables_cost_one_task_and_each_gets_it(run, tmp_path):
    assert sum(line.startswith("changed") for line in run(shared="abc")) == 1 + 3
    assert ran(tmp_path) == {it: ["same", it] for it in "abc"}


def test_a_failure_names_its_own_host_and_nothing_follows_it_there(run, tmp_path):
    (tmp_path / "b/broken").touch()
    with pytest.raises(LabslurmError, match=r'^b: "Note it" failed') as failure:
        run(shared="abc")
    assert list(failure.value.evidence) == ["no room on b"]
    assert ran(tmp_path) == {"a": ["same"], "c": ["same"]}


def test_hosts_that_share_nothing_go_on_without_one_that_has_failed(run, tmp_path):
    (tmp_path / "b/broken").touch()
    with pytest.raises(LabslurmError, match=r'^b: "Note it" failed'):
        run(shared="")
    assert ran(tmp_path) == {"a": ["same", "a"], "c": ["same", "c"]}


def descendants(pid):
    children = [int(it) for path in Path(f"/proc/{pid}/task").glob("*/children") for it in path.read_text().split()]
    return [it for child in children for it in (child, *descendants(child))]


def command_line(pid):
    return Path(f"/proc/{pid}/cmdline").read_bytes()


def count_survivors(pidfds):
    left = [it for it in pidfds if not select.select([it], [], [], 20)[0]]
    for process in left:
        signal.pidfd_send_signal(process, signal.SIGKILL)
    return len(left)


@pytest.fixture
def labslurm_in_a_task(run, monkeypatch):
    forking = multiprocessing.get_context("fork")
    all_in_a_task = forking.Barrier(3 + 1)
    monkeypatch.setattr(Host, "call", lambda *_, **__: (all_in_a_task.wait(), signal.pause()))
    labslurm = forking.Process(target=run, args=("",))
    labslurm.start()
    try:
        all_in_a_task.wait(120)
        yield labslurm
    finally:
        labslurm.kill()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_no_process_of_ansible_outlives_a_labslurm_that_is_killed(labslurm_in_a_task):
    processes = [os.pidfd_open(it) for it in descendants(labslurm_in_a_task.pid)]
    labslurm_in_a_task.kill()
    assert (len(processes), count_survivors(processes)) == (1 + 3, 0)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_ansible_ends_with_labslurm_though_no_result_reaches_it(labslurm_in_a_task):
    """As when its thread for results has ended, which it does on a failure to print."""
    ansible, *workers = (os.pidfd_open(it) for it in descendants(labslurm_in_a_task.pid))
    for worker in workers:
        signal.pidfd_send_signal(worker, signal.SIGSTOP)
    labslurm_in_a_task.kill()
    survivors = count_survivors([ansible])
    for worker in workers:
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(worker, signal.SIGKILL)
    assert survivors == 0


def test_no_worker_outlives_an_ansible_that_is_killed_as_after_ctrl_c(run, monkeypatch):
    workers = []

    def kill_ansible():
        ansible, *others = (it for it in descendants("self") if b"ansible-playbook" in command_line(it))
        workers.extend(os.pidfd_open(it) for it in others)
        os.kill(ansible, signal.SIGKILL)

    def answer(*_, **__):
        all_in_a_task.wait(120)
        # More than fits in the pipe through which a worker hands over its result.
        return {"code": 0, "stdout": base64.b64encode(b"x" * 200_000).decode(), "stderr": ""}

    all_in_a_task = threading.Barrier(3, action=kill_ansible)
    monkeypatch.setattr(Host, "call", answer)
    with pytest.raises(LabslurmError):
        run(shared="")
    assert (len(workers), count_survivors(workers)) == (3, 0)


def test_a_command_carries_the_mark_of_its_run_and_need_not_close_its_output():
    line = "sleep 60 & echo $! $LABSLURM_RUN $LC_ALL"
    pid, *words = base64.b64decode(serve.ACTIONS["shell"](line, "", "abc")["stdout"]).decode().split()
    os.kill(int(pid), 15)
    assert words == ["abc", "C.UTF-8"]


ALIKE = [it.name for it in (*FIRST_ROLES, *(it for feature in FEATURES for it in feature.roles)) if it.runs_alike]


@pytest.mark.parametrize("role", ALIKE)
def test_a_role_that_hosts_run_as_one_asks_a_result_only_whether_it_changed(role):
    text = "\n".join(text for name, text in digests._sources(role).items() if not name.endswith(".py"))
    assert not re.search(r"inventory_hostname|ansible_facts|failed_when|ignore_errors|rescue:|builtin\.fetch", text)
    for result in re.findall(r"register: (\w+)", text):
        assert not re.search(rf"(?<!register: ){result}(?! is changed)", text)
