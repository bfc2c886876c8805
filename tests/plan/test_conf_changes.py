import pytest

from labslurm.plan.conf_changes import compare
from labslurm.plan.conf_hints import keep_hints
from labslurm.plan.conf_needs import Need

RTX3090, A6000 = "NVIDIA GeForce RTX 3090", "NVIDIA RTX A6000"


@pytest.fixture
def files(made):
    def render(n2=None, more=(), **config):
        changed = made.member("n2", **{"cards": [RTX3090] * 2, **(n2 or {})})
        return made.files([made.member("n1", cards=[RTX3090] * 2), changed, *map(made.member, more)], **config)

    return render


@pytest.mark.parametrize(
    ("change", "need", "reshaped"),
    [
        ({}, Need.NOTHING, ""),
        ({"slurm": {"settings": {"maxarraysize": 5000}}}, Need.RELOAD, ""),
        ({"partitions": {"main": {"max_time": "60"}}}, Need.RELOAD, ""),
        ({"slurm": {"settings": {"X11Parameters": "home_xauthority"}}}, Need.RESTART, ""),
        ({"slurm": {"settings": {"TaskPlugin": None}}}, Need.IDLE, ""),
        ({"cluster": "other"}, Need.REFUSED, ""),
        ({"more": ["n3"]}, Need.RESTART, ""),
        ({"nodes": {"n2": {"features": ["nvme"]}}}, Need.RESTART, ""),
        ({"n2": {"address": "192.0.2.99"}}, Need.RESTART, ""),
        ({"n2": {"memory_mb": 64000}}, Need.RESTART, "n2"),
        ({"n2": {"cards": [RTX3090, A6000]}}, Need.RESTART, "n2"),
        ({"n2": {"minors": [1, 0]}}, Need.RESTART, "n2"),
        ({"nodes": {"n2": {"exclude_gpus": ["0000:01:00.0"]}}}, Need.RESTART, "n2"),
    ],
)
def test_what_a_change_needs(files, change, need, reshaped):
    found = compare(files(), files(**change))
    assert (found.need, found.reshaped_nodes) == (need, set(reshaped.split()))
    assert "NodeName=n1" not in found.keys


@pytest.mark.parametrize(("flags", "reshaped"), [("", ""), (" Flags=amd_gpu_env", ""), (" Flags=CountOnly", "n1 n2")])
def test_the_variables_that_jobs_get_change_without_a_drain(files, flags, reshaped):
    old = files() | {"gres.conf": files()["gres.conf"].replace(" Flags=nvidia_gpu_env", flags)}
    found = compare(old, files())
    assert (found.need, found.reshaped_nodes) == (Need.RESTART, set(reshaped.split()))


@pytest.mark.parametrize(
    ("before", "after", "need"),
    [
        ({}, {"more": ["n3"]}, Need.RELOAD),
        ({"more": ["n3"]}, {}, Need.RESTART),
        ({}, {"more": ["n3"], "n2": {"minors": [1, 0]}}, Need.RESTART),
        ({}, {"more": ["n3"], "n2": {"address": "192.0.2.99"}}, Need.RESTART),
    ],
)
def test_a_later_series_takes_only_a_new_node_by_a_reload(files, before, after, need):
    assert compare(files(**before), files(**after), reload_adds_nodes=True).need == need


def test_removals_are_named(files):
    found = compare(files(more=["n3"], partitions={"old": {}}), files())
    assert (found.removed_nodes, found.removed_partitions) == ({"n3"}, {"old"})


@pytest.mark.parametrize(
    ("name", "added", "need"),
    [
        ("slurm.conf", "# a note", Need.RELOAD),
        ("gres.conf", "# a note", Need.NOTHING),
        ("cgroup.conf", "MaxRAMPercent=90", Need.RESTART),
    ],
)
def test_comments_and_other_files(files, name, added, need):
    assert compare(files() | {name: files()[name] + added}, files()).need == need


def test_a_first_install_is_not_refused(files):
    assert compare({}, files()).need == Need.RESTART


@pytest.mark.parametrize(
    ("old", "new", "hint"),
    [
        ("SlurmUser", "MaxArraySize = \\\n5000 # why\nSlurmUser", "slurm.settings: {MaxArraySize: 5000}"),
        ("ReturnToService=2", "returntoservice=1", "slurm.settings: {ReturnToService: 1}"),
        ("MailProg=", "#MailProg=", "slurm.settings: {MailProg: null}"),
        ("SlurmUser", "PriorityFlags=A,B\nSlurmUser", "slurm.settings: {PriorityFlags: 'A,B'}"),
        ("=INFINITE", "=12:00:00 LLN=YES", "partitions.main: {max_time: '12:00:00', settings: {LLN: 'YES'}}"),
        (" CPUs=", " Feature=a,b CPUs=", "nodes: {'n[1-2]': {features: [a, b]}}"),
        (" CPUs=32", " CPUs=16", "# cannot be kept: CPUs of n[1-2]"),
        ("ClusterName=lab", "ClusterName=x", "# cannot be kept: ClusterName"),
        ("SlurmUser", "Include more.conf\nSlurmUser", "# cannot be kept: 'Include more.conf'"),
        ("SlurmUser", "NodeName=n[7\nSlurmUser", "# to add n[7"),
    ],
)
def test_hints_for_hand_edits(files, old, new, hint):
    ours = files()["slurm.conf"]
    (found,) = keep_hints(ours, ours.replace(old, new))
    assert found.startswith(hint)
