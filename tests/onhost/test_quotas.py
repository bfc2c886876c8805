import json
import os
from argparse import Namespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labslurm.onhost import quota_keeper, quota_kernel, quota_mail, quota_usage
from labslurm.onhost.quota_kernel import Entry, Filesystem, locate
from labslurm.onhost.quota_policy import Ledger, Rule, decide
from labslurm.onhost.quota_usage import Usage, Use

DAY = 86400
RULE = Rule(100, {1002: 500, 1003: 0}, 90, 7, [64030])
MOUNTS = """\
20 1 254:0 / / rw - ext4 /dev/root rw
21 20 0:30 / /home rw shared:1 - autofs systemd-1 rw
22 21 8:1 / /home rw shared:2 master:1 - xfs /dev/sda1 rw,usrquota
23 20 8:2 / /my\\040data rw - ext4 /dev/sda2 rw
"""
as_root = pytest.mark.skipif(os.getuid() != 0, reason="only root's file counts")


@pytest.mark.parametrize(
    ("path", "found"),
    [
        ("/home/users", ("/home", "xfs", "/dev/sda1")),
        ("/homes", ("/", "ext4", "/dev/block/254:0")),
        ("/my data", ("/my data", "ext4", "/dev/sda2")),
    ],
)
def test_a_folder_is_on_the_last_mount_above_it(path, found):
    assert locate(path, MOUNTS) == found


def test_people_get_the_limit_and_services_none():
    entries = dict.fromkeys([0, 999, 1001, 1003, 61200, 64030, 65534, 100_000], Entry(1))
    assert decide(RULE, entries, Ledger(), 0).changes == {1001: 100, 1002: 500, 100_000: 100}


@pytest.mark.parametrize("entry", [Entry(5, 0, 77), Entry(5, 50, 100), Entry(5, 50, 0)])
@pytest.mark.parametrize("rule", [Rule(200), Rule()])
def test_a_limit_that_a_person_set_is_neither_changed_nor_lifted(entry, rule):
    decision = decide(rule, {1001: entry}, Ledger(limit=100, ours={1001: [100]}), 0)
    assert decision.changes == {}
    assert decision.uses[1001].by_hand


@pytest.mark.parametrize(
    ("used", "now", "changes"), [(150, 6 * DAY, {}), (89, 1, {1001: 100}), (150, 7 * DAY, {1001: 100})]
)
def test_a_new_limit_waits_until_there_is_room_or_time_is_up(used, now, changes):
    first = decide(Rule(100, grace_days=7), {1001: Entry(95)}, Ledger(), 0)
    assert (first.changes, first.uses[1001].starts) == ({}, 7 * DAY)
    assert decide(Rule(100, grace_days=7), {1001: Entry(used)}, first.ledger, now).changes == changes


def test_while_a_lower_limit_waits_the_earlier_one_holds():
    decision = decide(Rule(100, grace_days=7), {1001: Entry(150, 0, 200)}, Ledger(limit=200, ours={1001: [200]}), 0)
    assert (decision.changes, decision.ledger.ours) == ({}, {1001: [200]})


def test_a_user_who_comes_later_gets_no_grace():
    assert decide(Rule(100, grace_days=7), {1001: Entry(150)}, Ledger(limit=100), 0).changes == {1001: 100}


@settings(derandomize=True, max_examples=100)
@given(st.lists(st.tuples(st.sampled_from([0, 50, 100, 200]), st.integers(0, 250), st.booleans()), max_size=8))
def test_whatever_was_set_and_wherever_it_was_cut_off_all_is_lifted(steps):
    ledger, hard = Ledger(), 0
    for day, (limit, used, is_cut_off) in enumerate(steps):
        ledger, changes, _ = decide(Rule(limit, grace_days=2), {1001: Entry(used, 0, hard)}, ledger, day * DAY)
        hard = hard if is_cut_off else changes.get(1001, hard)
    assert decide(Rule(), {1001: Entry(1, 0, hard)}, ledger, 0).changes.get(1001, hard) == 0


@pytest.fixture
def disk(tmp_path, monkeypatch):
    """A kernel's quotas on one file system, in memory."""
    disk = Namespace(folder=tmp_path / "home", entries={1001: Entry(5)}, state="enforcing")
    disk.folder.mkdir()
    disk.settings = {"folders": {str(disk.folder): {"limit": 100, "users": {}, "warn_percent": 90, "grace_days": 7}}}

    def set_limit(_, uid, limit):
        disk.entries[uid] = disk.entries.get(uid, Entry())._replace(hard=limit)

    monkeypatch.setattr(quota_keeper, "LEDGERS", tmp_path / "state/ledgers.json")
    monkeypatch.setattr(quota_kernel, "filesystem_of", lambda _: Filesystem("/disk", "ext4", "/dev/disk"))
    monkeypatch.setattr(quota_kernel, "state_of", lambda _: disk.state)
    monkeypatch.setattr(quota_kernel, "entries", lambda _: dict(disk.entries))
    monkeypatch.setattr(quota_kernel, "set_limit", set_limit)
    return disk


@as_root
def test_a_rebuilt_server_knows_its_limits_from_the_disk(disk):
    assert quota_keeper.Keeper(disk.settings).keep() == []
    quota_keeper.LEDGERS.unlink()
    quota_keeper.Keeper(disk.settings).keep()
    assert quota_usage.load(disk.folder).users == {1001: Use(5, 100)}
    assert quota_keeper.Keeper({}).keep() == []
    assert (disk.entries, list(disk.folder.iterdir())) == ({1001: Entry(5)}, [])
    assert not quota_keeper.LEDGERS.exists()


@as_root
def test_no_quota_is_shown_once_the_kernel_stops_enforcing(disk):
    quota_keeper.Keeper(disk.settings).keep()
    disk.state = "counting"
    quota_keeper.Keeper(disk.settings).keep()
    assert quota_usage.load(disk.folder) is None


@as_root
def test_a_users_link_or_file_is_neither_followed_nor_believed(disk, tmp_path):
    (other := tmp_path / "other").write_text(text := Usage(0, 1, 90, {}).encode())
    (published := disk.folder / quota_usage.NAME).symlink_to(other)
    assert quota_usage.load(disk.folder) is None
    quota_keeper.Keeper(disk.settings).keep()
    assert (other.read_text(), quota_usage.load(disk.folder).limit) == (text, 100)
    os.chown(published, 1001, -1)
    assert quota_usage.load(disk.folder) is None


def test_an_exception_holds_while_the_directory_is_down():
    assert quota_keeper.uids_of(["root", "no-such-ada"], {"no-such-ada": 7, "gone": 8}) == {"root": 0, "no-such-ada": 7}


@pytest.mark.parametrize("text", ["", "[]", '{"users": 1}', json.dumps({"users": {"x": {}}}), "[" * 10**5])
def test_a_damaged_file_is_none(text):
    assert quota_usage.decode(text) is None


@pytest.mark.parametrize(("size", "text"), [(0, "0K"), (5, "1K"), (2**20, "1M"), (1536 * 2**20, "1.5G"), (2**41, "2T")])
def test_amounts(size, text):
    assert quota_usage.amount(size) == text


@pytest.mark.parametrize(
    ("history", "levels"),
    [
        ([(0, 50), (1, 91), (2, 95), (3, 100), (9 * DAY, 100)], ["near", "full"]),
        ([(0, 100), (1, 92)], ["full"]),
        ([(0, 91), (60, 50), (120, 91)], ["near"]),
        ([(0, 91), (2 * DAY, 50), (3 * DAY, 91)], ["near", "near"]),
    ],
)
def test_each_level_is_told_once(history, levels):
    told, sent = {}, []
    for now, used in history:
        usage = Usage(now, 100, 90, {1001: Use(used, 100), 1002: Use(9, 9, by_hand=True), 1003: Use(9, 0)})
        quota_mail.warn(usage, told, now, lambda _, level, __: sent.append(level) or True)
    assert sent == levels


def test_a_mail_that_was_not_sent_is_tried_again():
    told, tries = {}, []
    for _ in range(3):
        quota_mail.warn(Usage(0, 100, 90, {1001: Use(95, 100)}), told, 0, lambda *_: tries.append(1) or len(tries) > 1)
    assert len(tries) == 2


def test_a_lower_limit_is_told_to_a_user_who_was_near_the_earlier_one():
    told, sent = {}, []
    for use in (Use(95, 100), Use(95, 50, starts=DAY)):
        quota_mail.warn(Usage(0, 100, 90, {1001: use}), told, 0, lambda _, level, __: sent.append(level) or True)
    assert sent == ["near", "spared"]


@as_root
def test_a_folder_that_has_left_its_disk_is_still_shown(disk, monkeypatch):
    quota_keeper.Keeper(disk.settings).keep()
    monkeypatch.setattr(quota_kernel, "filesystem_of", lambda _: Filesystem("/", "ext4", "/dev/other"))
    assert quota_keeper.Keeper(disk.settings).keep() == []
    assert quota_usage.load(disk.folder).limit == 100
