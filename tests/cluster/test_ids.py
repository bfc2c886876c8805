import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.cluster.ids import choose_ids, holders
from labslurm.facts.accounts import Accounts, parse_ids


def host(**ids):
    return Accounts(uids=ids, gids=ids)


@pytest.mark.parametrize(
    ("hosts", "munge", "slurm"),
    [
        ([host(), host()], 991, 990),
        ([host(), host(resolve=991)], 600, 990),
        ([host(polkitd=990), host(resolve=991)], 600, 601),
        ([host(munge=105), host(munge=105)], 105, 990),
        ([host(munge=105), host()], 105, 990),
        ([host(munge=105), host(sshd=105)], 991, 990),
        ([host(slurm=700), host(slurm=701), host(slurm=701)], 991, 701),
        ([host(munge=990), host()], 990, 600),
        ([host(slurm=991), host(slurm=991)], 600, 991),
        ([Accounts(uids={}, gids={"render": 991})], 600, 990),
    ],
)
def test_ids(hosts, munge, slurm):
    ids = choose_ids(dict(enumerate(hosts)), {})
    assert [(ids[name].uid, ids[name].gid) for name in ("munge", "slurm")] == [(munge, munge), (slurm, slurm)]


def test_a_uid_and_gid_that_differ_from_each_other_are_kept():
    ids = choose_ids({"a": Accounts(uids={"munge": 105}, gids={"munge": 110})}, {})["munge"]
    assert (ids.uid, ids.gid) == (105, 110)


tables = st.dictionaries(st.sampled_from(["munge", "slurm", "a", "b"]), st.sampled_from([600, 601, 990, 991]))


@given(st.lists(st.builds(Accounts, tables, tables), min_size=1, max_size=4))
def test_no_other_account_is_ever_in_the_way(hosts):
    ids = choose_ids(dict(enumerate(hosts)), {})
    assert ids["munge"].uid != ids["slurm"].uid
    assert not any(holders(name, ids[name], accounts) for name in ids for accounts in hosts)


def test_passwd_lines():
    assert parse_ids("root:x:0:0::/:\n# old:x:5:5\n+nis::::\nbad\nroot:x:7:7\nslurm:x:990:") == {
        "root": 0,
        "slurm": 990,
    }


@given(st.text())
def test_any_text_parses(text):
    assert all(number >= 0 for number in parse_ids(text).values())
