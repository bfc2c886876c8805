import pytest

from labslurm.checks.test_jobs import judge_cards, judge_hello


@pytest.mark.parametrize(
    ("gpu_type", "count", "output", "complaint"),
    [
        ("t4", 1, "closed /dev/nvidia0\nopen /dev/nvidia1\n<uuid>GPU-a-1</uuid>", None),
        (None, 0, "closed /dev/nvidia0\nclosed /dev/nvidia1", None),
        (None, 0, "closed /dev/nvidia0\nopen /dev/nvidia1", "could open /dev/nvidia1"),
        ("t4", 1, "open /dev/nvidia0\nclosed /dev/nvidia1\n<uuid>GPU-a-0</uuid>", "could open /dev/nvidia0"),
        ("t4", 1, "open /dev/nvidia0\nopen /dev/nvidia1\n<uuid>GPU-a-1</uuid>", "/dev/nvidia0, /dev/nvidia1"),
        ("t4", 1, "closed /dev/nvidia0\nclosed /dev/nvidia1", "none"),
        ("t4", 1, "closed /dev/nvidia0\nopen /dev/nvidia1\nFailed to initialize NVML", "Failed to initialize"),
        ("t4", 1, "forbidden /dev/nvidia0\nforbidden /dev/nvidia1", "may not open"),
    ],
)
def test_cards(made, gpu_type, count, output, complaint):
    [node] = made.cluster([made.member("a", cards=["NVIDIA GeForce RTX 3090", "Tesla T4"])]).nodes
    verdict = judge_cards(node, gpu_type, count, output)
    assert verdict is None if complaint is None else complaint in verdict


def test_every_node_must_answer_as_the_user():
    assert judge_hello(["a", "b"], 1000, "hello b 1000\nhello a 1000\n") is None
    assert judge_hello(["a", "b"], 1000, "hello b 0\nhello a 1000\n") == "no answer as uid 1000 from b"
