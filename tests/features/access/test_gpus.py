import pytest
from pydantic import ValidationError

from labslurm.cluster.record import HostRecord, Record
from labslurm.config.model import Config
from labslurm.facts.output import Output
from labslurm.features.access.gpus import ROLE, GpuAccessFeature, check_support, judge_login
from labslurm.plan.situation import Situation

CARDS = ["Tesla T4", "Tesla T4"]


@pytest.fixture
def task_of(made, bare_host):
    """The step on one host, which is the controller and a login host too."""

    def make(cards=CARDS, minors=(), stamped=(), is_login=True, **config):
        hardware = made.member("a", cards=cards, minors=minors).hardware
        roles = {"is_controller": True, "is_login": is_login}
        host = HostRecord(inventory_name="a", address="192.0.2.1", hostname="a", hardware=hardware, **roles)
        record = Record(cluster_id="x", hosts={"a": host}, config=Config.model_validate(config))
        situation = Situation(record.config, record, {}, {"a": bare_host(stamped=frozenset(stamped))})
        return next(iter(GpuAccessFeature().tasks(record, situation, "a")), None)

    return make


def test_it_is_on_by_default_and_drains_nothing(task_of):
    task = task_of()
    assert (task.undoes, task.needs_empty_node, task.variables[f"{ROLE}_open_minors"]) == (False, False, [])


@pytest.mark.parametrize("off", [{"cards": []}, {"access": {"gpus_need_job": False}}])
def test_it_is_taken_off_only_where_it_was(task_of, off):
    assert task_of(**off) is None
    assert task_of(**off, stamped=[ROLE]).undoes


@pytest.mark.parametrize(("minors", "left_open"), [((0, 1), [1]), ((1, 0), [0])])
def test_an_excluded_card_stays_open_under_its_present_number(task_of, minors, left_open):
    task = task_of(minors=minors, nodes={"a": {"exclude_gpus": ["0000:01:00.0"]}})
    assert task.variables[f"{ROLE}_open_minors"] == left_open


@pytest.mark.parametrize(("is_login", "filtered"), [(True, True), (False, False)])
def test_sshd_is_left_out_only_where_its_logins_join_jobs(task_of, is_login, filtered):
    task = task_of(is_login=is_login, access={"ssh_needs_job": True})
    assert ("system.slice/ssh.service" in task.variables[f"{ROLE}_cgroups"]) == filtered


def test_admin_groups_serve_either_key(task_of):
    assert task_of(access={"admin_groups": ["Ops"]}).variables[f"{ROLE}_groups"] == ["sudo", "Ops", "ops"]
    with pytest.raises(ValidationError, match="both false"):
        Config.model_validate({"access": {"gpus_need_job": False, "admin_groups": ["ops"]}})


@pytest.mark.parametrize(
    ("output", "over_ssh", "cause"),
    [
        (Output(0, "user.slice/user-1000.slice/session-3.scope\n", ""), True, None),
        (Output(0, "system.slice/ssh.service\n", ""), True, None),
        (Output(0, "system.slice/dropbear.service\n", ""), True, "/system.slice/dropbear.service"),
        (Output(0, "system.slice/runner.service\n", ""), False, None),
        (Output(1, "", "cgroup v2 is not mounted\n"), False, "cgroup v2 is not mounted"),
    ],
)
def test_a_host_that_would_stay_open_is_refused(output, over_ssh, cause):
    findings = list(check_support("a", output, over_ssh))
    assert [cause in it.cause and "gpus_need_job: false" in it.remedy for it in findings] == ([True] if cause else [])


@pytest.mark.parametrize(
    ("code", "printed", "result"),
    [
        (0, "closed /dev/nvidia0\nforbidden /dev/nvidia1\nopen /dev/nvidia2\n", "passed"),
        (0, "closed /dev/nvidia0\nopen /dev/nvidia1\n", "failed"),
        (None, "open /dev/nvidia0\n", "failed"),
        (0, "open /dev/nvidia[0-9]*\n", "not tested"),
        (1, "", "not tested"),
    ],
)
def test_only_a_refusal_of_every_scheduled_card_passes(made, code, printed, result):
    [node] = made.cluster([made.member("a", cards=CARDS)]).nodes
    assert judge_login(node, Output(code, printed, "")).result == result
