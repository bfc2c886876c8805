import time

import pytest

from labslurm.onhost import check_gpus, check_health

OURS = (check_gpus.REASON, check_gpus.HEALTH_REASON)
FULL = "labslurm: health check: full"
DRAIN = ["State=DRAIN", f"Reason={FULL}"]


def answering(**answers):
    return lambda argv, seconds: answers[argv[0]]


@pytest.mark.parametrize(
    ("state", "reason", "when_faulty", "when_sound"),
    [
        ("MIXED", "", DRAIN, []),
        ("MIXED", f"{FULL} [root@2025-01-01T00:00:00]", DRAIN, ["State=UNDRAIN"]),
        ("IDLE+DRAIN", f"{FULL} [root@2025-01-01T00:00:00]", [], ["State=UNDRAIN"]),
        ("DOWN+DRAIN", "labslurm: GPU check: gone [root@2025]", DRAIN, ["State=RESUME"]),
        ("DOWN+NOT_RESPONDING", "Not responding [slurm@2025]", DRAIN, []),
        ("IDLE+DRAIN", "Kill task failed [slurm@2025]", [], []),
        ("IDLE+DRAIN", "labslurm: not verified yet [root@2025]", [], []),
        ("IDLE+DRAIN", "new fans [root@2025]", [], []),
        ("DOWN", "new fans [root@2025]", [], []),
        ("IDLE+DRAIN", f"was Reason={FULL} [root@2025]", [], []),
    ],
)
def test_it_touches_only_its_own_drains(state, reason, when_faulty, when_sound):
    shown = f"NodeName=a\n   State={state} ThreadsPerCore=1\n" + (f"   Reason={reason}\n" if reason else "")
    assert check_gpus.update_for(shown, FULL, OURS) == when_faulty
    assert check_gpus.update_for(shown, None, OURS) == when_sound


@pytest.mark.parametrize(
    ("stat", "kinds", "problem"),
    [
        (0, "autofs\nnfs4\n", None),
        (0, "autofs\n", "/home is not mounted"),
        (0, "", "/home is not mounted"),
        (1, "nfs4\n", "/home is mounted but cannot be read"),
        (None, "nfs4\n", "/home does not answer; look at its file server"),
    ],
)
def test_mounts(stat, kinds, problem):
    assert check_health.mount_problem(answering(stat=(stat, ""), findmnt=(0, kinds)), "/home") == problem


@pytest.mark.parametrize(
    ("sizes", "full"),
    [
        ("4096 1000000000 30000 9 9", False),
        ("4096 1000000000 20000 9 9", True),
        ("4096 1000 900 0 0", False),
        ("4096 1000 900 9 0", True),
    ],
)
def test_space(sizes, full):
    assert bool(check_health.space_problem(answering(stat=(0, sizes)), "/scratch")) == full


def test_a_command_that_hangs_is_left_behind():
    started = time.monotonic()
    assert check_gpus.run(["sleep", "30"], 0.05)[0] is None
    assert time.monotonic() - started < 10
