import pytest
from in_memory import commands, roles
from in_memory.machine import output

CHECK = r"\S+/sample-gpus check"


@pytest.fixture
def sampled(lab, monkeypatch):
    monkeypatch.setitem(commands.FIXED, CHECK, "")
    for role in ("sampler", "collector"):
        monkeypatch.setitem(roles.SERVICES, role, [f"labslurm-{role}"])
    lab.start_job("a")
    lab.configure(idle_gpus={"warn_minutes": 60})
    assert lab.json("plan")["drains"] == []
    lab.run("install --yes")
    return lab


def running(lab):
    units = ("labslurm-sampler", "labslurm-collector")
    return {name: unit for name, host in lab.world.hosts.items() for unit in units if unit in host.active}


def test_it_reaches_a_new_node_and_goes_off_under_a_job(sampled):
    assert "No changes" in sampled.run("install")
    assert "new: its samples reach the controller" in sampled.run("add-node new")
    sampled.run("remove-node b --yes")
    assert running(sampled) == {"head": "labslurm-collector", "a": "labslurm-sampler", "new": "labslurm-sampler"}
    sampled.configure()
    assert sampled.json("plan")["drains"] == []
    sampled.run("install --yes")
    assert running(sampled) == {}


def test_the_plan_says_that_jobs_will_be_cancelled_and_hides_the_key(sampled):
    sampled.configure(idle_gpus={"warn_minutes": 60, "cancel_minutes": 240})
    plan = sampled.json("plan")
    assert [(it["host"], it["role"]) for it in plan["roles"]] == [("head", "collector")]
    assert any("idle for 240 min will be cancelled" in note for note in plan["notes"])
    assert sampled.world.hosts["a"].roles["sampler"]["sampler_key"] not in sampled.run("install --yes")


def test_a_stopped_sampler_is_found_and_started(sampled):
    sampled.world.hosts["b"].active.remove("labslurm-sampler")
    assert "labslurm-sampler is not running" in sampled.run("doctor", status=None)
    sampled.run("install --yes")
    assert "b" in running(sampled)


def test_a_collector_out_of_reach_is_told_of(sampled, monkeypatch):
    def run(world, host, argv, *more, **options):
        blocked = host.name == "b" and argv[0].endswith("/sample-gpus")
        return output("no answer from the collector\n", 1) if blocked else others(world, host, argv, *more, **options)

    others = commands.run
    monkeypatch.setattr(commands, "run", run)
    [finding] = [it for it in sampled.json("doctor", status=1)["findings"] if it["id"] == "jobs-not-sampled"]
    assert finding["hosts"] == ["b"]
    assert "no answer from the collector" in sampled.run("verify", status=1)
    sampled.world.hosts["b"].active.remove("labslurm-sampler")
    assert "b: its jobs get no figures" in sampled.run("install --yes")
