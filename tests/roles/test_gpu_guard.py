"""The decisions of the service that closes the cards. molecule/cards gives its filter to a real kernel."""

import struct
import sys
from importlib import import_module
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.catalog.bundle import ROLES

with patch.object(sys, "path", [str(ROLES / "gpus_need_job/files/gpu_guard"), *sys.path]):
    device_filter, earlier_work, guard, logins = map(
        import_module, ("device_filter", "earlier_work", "guard", "logins")
    )

LOW = 0xFFFFFFFF
SESSION = "user.slice/user-1501.slice/session-4.scope"


def interpret(program, device, uid, cgroup):
    instructions, registers, at = list(struct.iter_unpack("<BBhI", program)), {}, 0
    while True:
        code, both, offset, value = instructions[at]
        target, source = both & 15, both >> 4
        now, at = registers.get(target, 0), at + 1
        match code:
            case 0x95:
                return registers[0]
            case 0x85:
                registers[0] = {15: 100 << 32 | uid, 80: cgroup}[value]
            case 0x61:
                registers[target] = device[offset // 4]
            case 0x18:
                registers[target], at = instructions[at][3] << 32 | value, at + 1
            case 0xB7 | 0xBF | 0x54:
                registers[target] = {0xB7: value, 0xBF: registers.get(source), 0x54: now & value}[code]
            case _:
                word = now & LOW
                tests = {0x16: word == value, 0x56: word != value, 0xA6: word < value, 0x46: word & value}
                at += offset if {**tests, 0x5D: now != registers.get(source)}[code] else 0


UIDS = st.sampled_from([0, 1501, 2**31 + 5])
CGROUPS = st.sampled_from([7, 2**32 + 7, 2**31])


@given(st.sets(st.integers(0, 2)), st.sets(UIDS), st.sets(st.tuples(CGROUPS, UIDS)), st.integers(0, 2), UIDS, CGROUPS)
def test_a_card_opens_only_for_those_named(open_minors, uids, spared, minor, uid, cgroup):
    allowed = minor in open_minors or uid in uids or (cgroup, uid) in spared
    program = device_filter.assemble(open_minors, uids, spared)
    for access in (2, 4, 6):
        assert interpret(program, (access << 16 | 2, 195, minor), uid, cgroup) == allowed


@pytest.mark.parametrize(
    "device",
    [
        (6 << 16 | 2, 1, 3),
        (6 << 16 | 2, 195, 255),
        (6 << 16 | 2, 195, 254),
        (6 << 16 | 1, 195, 0),
        (1 << 16 | 2, 195, 0),
    ],
    ids=["null", "nvidiactl", "nvidia-modeset", "a block device", "mknod"],
)
def test_nothing_else_is_refused(device):
    assert interpret(device_filter.assemble([], [], []), device, 1501, 7) == 1


def test_a_desktop_opens_the_cards_to_neither_its_users_ssh_nor_cron():
    present = [logins.Login("1", 1501, True), logins.Login("4", 1501, False), logins.Login("5", 1502, False)]
    allowed = guard.allowed_uids(["user.slice", "cron"], {0}, present)
    assert allowed == {"user.slice": {0, 1501}, "cron": {0}, SESSION: {0}}


def test_a_person_with_a_low_uid_is_no_system_account():
    passwd = "gdm:x:120:1::/:/bin/false\nold:x:500:1::/:/bin/bash\nnobody:x:65534:1::/:/usr/sbin/nologin\n+::::::\n"
    assert logins.system_accounts(passwd) == {0, 120}


@pytest.mark.parametrize(
    ("name", "arguments", "works"),
    [
        ("python", [], True),
        ("sleep", [], True),
        ("bash", ["sweep.sh"], True),
        ("bash", [], False),
        ("zsh", ["-l"], False),
        ("tmux: server", [], False),
        ("sshd-session", [], False),
    ],
)
def test_a_prompt_is_no_work(name, arguments, works):
    assert earlier_work.is_work(name, arguments) == works


class Machine:
    """A /proc and a cgroup tree, in which one session of one user runs one process."""

    def __init__(self, folder):
        self.folder = folder
        self.write("proc/sys/kernel/random/boot_id", "first")
        self.write(f"cgroup/{SESSION}/cgroup.procs", "9\n")
        self.write("proc/9/status", "Name:\tx\nUid:\t1501\t1501\n")
        (folder / "proc/9/fd").mkdir()

    def write(self, path, text):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text)

    def runs(self, name):
        self.write("proc/9/comm", f"{name}\n")
        self.write("proc/9/cmdline", f"{name}\0")

    def start(self, open_minors=()):
        earlier = earlier_work.EarlierWork(self.folder / "state", self.folder / "cgroup", 0)
        earlier.spare_running(["user.slice"], open_minors)
        return earlier


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setattr(earlier_work, "PROC", tmp_path / "proc")
    return Machine(tmp_path)


def test_work_is_spared_across_a_pause_and_a_restart_until_it_ends(machine):
    machine.runs("python")
    machine.start()
    earlier = machine.start()
    for now, name, spared in [(99, "python", True), (103, "bash", True), (107, "python", True), (120, "bash", False)]:
        machine.runs(name)
        earlier.forget_ended(now)
        assert earlier.places == ([(SESSION, 1501)] if spared else [])
    machine.runs("python")
    assert machine.start().places == []


def test_a_reboot_spares_nothing(machine):
    machine.runs("python")
    machine.start()
    machine.write("proc/sys/kernel/random/boot_id", "second")
    assert machine.start().places == []


def test_a_later_start_spares_only_what_has_got_a_scheduled_card(machine):
    machine.runs("bash")
    assert machine.start().places == []
    machine.runs("python")
    (machine.folder / "proc/9/fd/3").symlink_to("/dev/nvidia1")
    assert machine.start(open_minors=[1]).places == []
    assert machine.start().places == [(SESSION, 1501)]
