import pytest

from labslurm.config.login import Login
from labslurm.features.login_limits.feature import amounts
from labslurm.onhost.login_limits import changes_for, is_exempt, limits_for

GIB = 2**30
MEMINFO = f"MemTotal: {64 * 2**20} kB\nSwapTotal: {8 * 2**20} kB\n"
FREE = {"MemoryMax": "infinity", "CPUQuota": "infinity"}
OURS = {"MemoryMax": "100", "CPUQuota": "2s"}


@pytest.mark.parametrize(
    ("login", "cpus", "memory", "swap", "quota"),
    [
        ({}, 16, 32, 4, "800%"),
        ({"memory": "8G", "cpus": 3}, 16, 8, 1, "300%"),
        ({"memory": "100%", "cpus": "1%"}, 16, None, None, "100%"),
        ({"memory": "1T"}, 1, None, None, None),
    ],
)
def test_amounts_become_systemds_limits(login, cpus, memory, swap, quota):
    wanted = {"MemoryMax": memory and str(memory * GIB), "MemorySwapMax": swap and str(swap * GIB), "CPUQuota": quota}
    assert limits_for(amounts(Login(**login)), MEMINFO, cpus) == {key: it for key, it in wanted.items() if it}


@pytest.mark.parametrize(
    ("memory", "shown", "ours", "in_use", "changed"),
    [
        ("50", FREE, {}, False, {"MemoryMax", "CPUQuota"}),
        ("50", FREE, {}, True, {"CPUQuota"}),
        ("50", OURS, OURS, True, {"CPUQuota"}),
        ("50", OURS, OURS, False, {"MemoryMax", "CPUQuota"}),
        ("200", OURS, OURS, True, {"MemoryMax", "CPUQuota"}),
        ("200", OURS, {}, False, set()),
    ],
)
def test_memory_is_never_taken_from_what_runs_and_a_persons_limit_stays(memory, shown, ours, in_use, changed):
    assert changes_for({"MemoryMax": memory, "CPUQuota": "100%"}, shown, ours, in_use).keys() == changed


def test_only_our_own_limits_are_lifted():
    assert changes_for({}, {**OURS, "MemoryMax": "77"}, OURS, True) == {"CPUQuota": ""}


@pytest.mark.parametrize(
    ("uid", "users", "groups", "exempt"),
    [
        (0, [], [], True),
        (1, [], [], True),
        (65534, [], ["no-such-group"], False),
        (65534, ["nobody"], [], True),
        (65534, [], ["nogroup"], True),
    ],
)
def test_root_services_and_administrators_are_exempt(uid, users, groups, exempt):
    assert is_exempt(uid, {"users": users, "groups": groups}) == exempt
