from types import SimpleNamespace

from labslurm.phases.apt_preflight import _missing
from labslurm.plan.model import Plan, Todo
from labslurm.plan.tasks import Task


def test_apt_is_not_judged_before_a_hook_that_may_set_it_up():
    tasks = [Task(host, "packages", {"packages_names": ["munge", "chrony"]}) for host in "ab"]
    tasks.append(Task("a", "hooks", may_set_up_apt=True))
    facts = dict.fromkeys("ab", SimpleNamespace(packages={"chrony"}))
    assert _missing(facts, Plan(todos=tuple(Todo(task, "") for task in tasks))) == {"b": ["munge"]}
