from types import SimpleNamespace

from labslurm.operations.apt_preflight import _missing
from labslurm.plan.model import Plan, Todo
from labslurm.plan.steps import Step


def test_apt_is_not_judged_before_a_hook_that_may_set_it_up():
    steps = [Step(host, "packages", {"packages_names": ["munge", "chrony"]}) for host in "ab"]
    steps.append(Step("a", "hooks", may_set_up_apt=True))
    facts = dict.fromkeys("ab", SimpleNamespace(packages={"chrony"}))
    assert _missing(facts, Plan(todos=tuple(Todo(step, "") for step in steps))) == {"b": ["munge"]}
