import pytest

from labslurm.plan.conf_text import meaningful_lines

RTX3090, A6000 = "NVIDIA GeForce RTX 3090", "NVIDIA RTX A6000"


def lines(text, start=""):
    return [line for line in meaningful_lines(text) if line.startswith(start)]


def test_equal_nodes_share_a_line_and_keep_their_own_addresses(made):
    hosts = [("gpu10", 5, 128517), ("gpu8", 21, 128515), ("gpu9", 22, 128516)]
    files = made.files(
        [made.member(name, address=f"192.0.2.{end}", memory_mb=mb, cards=[RTX3090] * 2) for name, end, mb in hosts]
    )
    assert lines(files["slurm.conf"], "NodeName") == [
        "NodeName=gpu[8-10] NodeAddr=192.0.2.[21-22,5] CPUs=32 Boards=1 SocketsPerBoard=1 CoresPerSocket=16 "
        "ThreadsPerCore=2 RealMemory=123904 Gres=gpu:rtx3090:2"
    ]
    assert lines(files["gres.conf"]) == [
        "NodeName=gpu[8-10] Name=gpu Type=rtx3090 File=/dev/nvidia[0-1] Flags=nvidia_gpu_env"
    ]
    assert "SlurmctldHost=head-own(192.0.2.1)" in lines(files["slurm.conf"])
    assert {"ConstrainDevices=yes", "ConstrainSwapSpace=yes"} <= set(lines(files["cgroup.conf"]))


def test_mixed_cards_keep_pci_order_and_an_excluded_one_is_fenced(made):
    member = made.member("n", cards=[RTX3090, RTX3090, A6000, RTX3090], minors=[11, 2, 0, 1])
    files = made.files([member], nodes={"n": {"exclude_gpus": ["0000:03:00.0"], "features": ["nvme"]}})
    assert "Gres=gpu:rtx3090:2,gpu:rtxa6000:1,nic:no_consume:1 Features=nvme" in files["slurm.conf"]
    assert lines(files["gres.conf"]) == [
        "NodeName=n Name=gpu Type=rtx3090 File=/dev/nvidia11 Flags=nvidia_gpu_env",
        "NodeName=n Name=gpu Type=rtx3090 File=/dev/nvidia2 Flags=nvidia_gpu_env",
        "NodeName=n Name=gpu Type=rtxa6000 File=/dev/nvidia0 Flags=nvidia_gpu_env",
        "NodeName=n Name=nic File=/dev/nvidia1",
    ]


def test_a_hybrid_processor_gets_a_consistent_line(made):
    (line,) = lines(made.files([made.member("n", cores=16, threads=1, cpus=24)])["slurm.conf"], "NodeName")
    assert "CPUs=16 " in line
    assert "Gres" not in line


def test_settings_replace_remove_and_add_in_any_letter_case(made):
    settings = {"returntoservice": 1, "MAILPROG": None, "RebootProgram": "/sbin/shutdown -r", "GresTypes": "gpu,mps"}
    conf = made.files([made.member("n")], slurm={"settings": settings})["slurm.conf"]
    assert {"ReturnToService=1", 'RebootProgram="/sbin/shutdown -r"', "GresTypes=gpu,nic,mps"} <= set(lines(conf))
    assert conf.lower().count("returntoservice") == 1
    assert "mail" not in conf.lower()


def test_partition_lines(made):
    wanted = {"max_time": "12:00:00", "priority": 5, "allow_groups": ["a", "b"], "settings": {"defmempercpu": 100}}
    files = made.files([made.member("n")], partitions={"p": wanted, "none": {"gpus": ["t4"]}})
    assert lines(files["slurm.conf"], "PartitionName") == [
        "PartitionName=p Nodes=n Default=YES AllowGroups=a,b MaxTime=12:00:00 PriorityTier=5 defmempercpu=100",
        'PartitionName=none Nodes="" MaxTime=INFINITE',
    ]


def test_cgroup_keys_replace_remove_and_add_to_ours(made):
    cgroup = {"constrainramspace": "no", "ConstrainSwapSpace": None, "MemorySwappiness": 0}
    text = made.files([made.member("a")], slurm={"cgroup": cgroup})["cgroup.conf"]
    keys = ["ConstrainCores=yes", "ConstrainRAMSpace=NO", "ConstrainDevices=yes", "AllowedSwapSpace=0"]
    assert [line for line in text.splitlines() if "=" in line] == [*keys, "MemorySwappiness=0"]


def test_a_node_has_its_own_keys_and_gpu_types(made):
    members = [made.member(name, cards=["Tesla T4"]) for name in "ab"]
    nodes = {"a": {"settings": {"Weight": 5}, "gpu_types": {"t4": "Tesla-T4"}}}
    text = made.files(members, nodes=nodes, gpu_types={"Tesla T4": "small"})["slurm.conf"]
    assert [line.partition("Gres=")[2] for line in text.splitlines() if line.startswith("NodeName")] == [
        "gpu:Tesla-T4:1 Weight=5",
        "gpu:small:1",
    ]


@pytest.mark.parametrize(
    ("version", "settings", "told"),
    [
        ("22.05", {"SelectType": "select/linear"}, "a job can open no card"),
        ("22.05", {"selecttype": None, "TaskPlugin": None}, "a job can open every card of its nodes"),
        ("22.05", {"SelectType": "select/cons_res"}, None),
        ("24.11", {"SelectType": None}, None),
    ],
)
def test_a_select_type_that_assigns_no_gpus_is_told_of(made, version, settings, told):
    cluster = made.cluster([made.member("a", cards=["Tesla T4"])], slurm={"version": version, "settings": settings})
    assert [warning.partition("fails, and ")[2] for warning in cluster.warnings] == ([told] if told else [])


def test_settings_that_leave_gpus_open_are_told_of(made):
    members = [made.member("a", cards=["Tesla T4"])]
    for slurm in ({"settings": {"TaskPlugin": None}}, {"cgroup": {"ConstrainDevices": False}}):
        assert "a job can open GPUs that it was not given" in made.cluster(members, slurm=slurm).warnings[0]
    assert made.cluster(members, slurm={"settings": {"TaskPlugin": "cgroup"}}).warnings == ()
