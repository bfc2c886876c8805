"""No uid or gid is given out twice."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.errors import LabslurmError
from labslurm.facts.accounts import Accounts
from labslurm.features.directory.homes import Home, free_home, parse_homes
from labslurm.features.directory.ids import NOTE, Hosts, IdLedger, highest_id, next_ids
from labslurm.features.directory.ldap import Entry


class Host:
    def __init__(self, name):
        self.name, self.files, self.homes = name, {}, ""
        self.read, self.write = self.files.get, self.files.__setitem__

    def run(self, *argv):
        return SimpleNamespace(stdout=self.homes)


class Server:
    def __init__(self, uids=(), mark=None):
        self.uids, self.mark = list(uids), mark

    def search(self, test, *attributes):
        if attributes == ("serialNumber",):
            return [Entry("", {"serialnumber": [self.mark.encode()]})] if self.mark else []
        return [Entry("", {"uidnumber": [b"%d" % uid]}) for uid in self.uids]

    def add(self, dn, attributes):
        [self.mark] = attributes["serialNumber"]

    def change(self, dn, how, attribute, values):
        [self.mark] = values


class Cluster:
    def __init__(self):
        self.hosts, self.server = {name: Host(name) for name in ("control", "a", "b")}, Server()

    def each(self, names, action):
        return {name: action(self.hosts[name]) for name in names}

    def ledger(self, away=()):
        hosts = Hosts("control", self.hosts.keys() - set(away), (), away)
        return IdLedger(self, hosts, self.server, True, [Accounts({"root": 0, "local": 20001}, {})])

    def add(self, away=()):
        [uid] = self.ledger(away).take(1)
        self.server.uids.append(uid)
        return uid

    def backup(self):
        return list(self.server.uids), self.server.mark

    def restore(self, backup, away=()):
        self.hosts["control"], self.server = Host("control"), Server(*backup)
        ledger = self.ledger(away)
        ledger.restored()
        ledger.save()


def test_a_removed_users_id_and_that_of_a_failed_add_stay_spent():
    cluster = Cluster()
    assert [cluster.add(), cluster.add()] == [20000, 20002]
    cluster.server.uids.clear()
    assert cluster.add() == 20003


def test_after_a_restore_the_nodes_still_know():
    cluster = Cluster()
    backup = cluster.backup()
    lost = cluster.add()
    cluster.restore(backup)
    assert cluster.add() > lost


def test_home_folders_tell_of_users_from_before_any_note():
    cluster = Cluster()
    cluster.hosts["b"].homes = "20007 20007 /home/lost\0"
    assert cluster.add() == 20008


def test_the_backup_knows_when_every_host_is_new():
    cluster = Cluster()
    removed = cluster.add()
    cluster.server.uids.clear()
    fresh = Cluster()
    fresh.restore(cluster.backup())
    assert fresh.add() > removed


def test_a_node_that_alone_may_know_is_waited_for_once():
    cluster = Cluster()
    backup = cluster.backup()
    lost = cluster.add(away=["a"])
    cluster.restore(backup, away=["b"])
    with pytest.raises(LabslurmError, match="b has been away since the restore"):
        cluster.add(away=["b"])
    assert lost < cluster.add() < cluster.add(away=["b"])


AWAY = st.sets(st.sampled_from("ab"))


@given(st.lists(st.tuples(st.sampled_from(["add", "remove", "backup", "restore"]), AWAY), max_size=25))
def test_whatever_happens_no_id_that_a_node_has_seen_comes_again(events):
    cluster, seen = Cluster(), set()
    backup = cluster.backup()
    for event, away in events:
        if event == "add":
            try:
                uid = cluster.add(away)
            except LabslurmError:
                assert away
                continue
            assert uid not in seen
            seen |= {uid} if len(away) < 2 else set()
        elif event == "remove":
            del cluster.server.uids[-1:]
        elif event == "backup":
            backup = cluster.backup()
        else:
            cluster.restore(backup, away)


@pytest.mark.parametrize("content", [b"junk", b'{"highest": 4294967295}', b'{"highest": -1}'])
def test_a_damaged_note_names_its_host(content):
    cluster = Cluster()
    cluster.hosts["a"].files[NOTE] = content
    with pytest.raises(LabslurmError, match=r"a: .* is damaged"):
        cluster.add()


def test_other_ranges_and_local_accounts_do_not_use_up_the_ids():
    assert highest_id([20003], [1500, 20005, 45000, 65534, 200123], {45000}) == 20005
    assert next_ids(59998, {66000}, 2) == [59999, 66001]
    with pytest.raises(LabslurmError, match="used up"):
        next_ids(99998, (), 2)


@pytest.mark.parametrize(
    ("listing", "promised", "home"),
    [
        ("", (), "/home/mia"),
        ("0 0 /home/mia\0", (), "/home/mia-2"),
        ("20002 20002 /home/mia\0junk\0", (), "/home/mia-2"),
        ("20002 20002 /home/mia\x0020003 5 /home/mia-2\0", ("/home/mia-3",), "/home/mia-4"),
    ],
)
def test_a_new_user_never_gets_an_earlier_ones_home(listing, promised, home):
    assert free_home("mia", parse_homes(listing), promised) == home


def test_a_folders_name_may_hold_anything():
    assert parse_homes("1 2 /home/a b\n3 4 /c\0") == [Home("/home/a b\n3 4 /c", 1, 2)]
