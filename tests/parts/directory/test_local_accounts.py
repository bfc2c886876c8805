from labslurm.facts.accounts import Accounts
from labslurm.parts.directory.import_plan import DIRECTORY, conflicts, parse_users
from labslurm.parts.directory.local_accounts import check_agreement, check_collisions


def lines(findings):
    return [line for finding in findings for line in finding.evidence]


def test_system_accounts_and_the_ssh_account_raise_no_warning():
    uids = {"a": {"sshd": 101, "admin": 1000, "nobody": 65534}, "b": {"sshd": 102}}
    assert lines(check_agreement(uids, {"admin"}, "")) == []


def test_differing_and_missing_users_are_named():
    uids = {"n1": {"bo": 1001, "al": 1002}, "n2": {"bo": 1001}, "n3": {"bo": 1005}}
    assert lines(check_agreement(uids, (), "")) == ["bo: 1001 on n[1-2], 1005 on n3", "al: not on n[2-3]"]


def test_collisions_spare_the_same_person():
    uids = {"a": {"same": 1001, "name": 1002, "number": 1003}}
    assert lines(check_collisions(uids, {"same": 1001, "name": 5000, "other": 1003})) == [
        "a: name has the uid 1002, and 5000 in the directory",
        "a: number has the uid 1003, which is other's in the directory",
    ]


def test_locked_and_expired_accounts_stay_shut():
    names = ("open", "locked", "expired", "keyonly")
    passwd = "".join(f"{name}:x:{1001 + at}:100:Full,,,:/home/{name}:/bin/sh\n" for at, name in enumerate(names))
    shadow = "open:$y$h:9:::::99:\nlocked:!$y$h:9::::::\nexpired:$y$h:9:::::1:\nkeyonly:!:9::::::\n"
    users = parse_users(f"root:x:0:0::/root:/bin/sh\n{passwd}", shadow, {"users": 100}, today=50)
    assert [(user.locked, user.password_hash) for user in users.values()] == [
        (False, "$y$h"),
        (True, ""),
        (True, "$y$h"),
        (False, ""),
    ]


def advice(**uids):
    accounts = {host: Accounts(on_host, {"users": 100}) for host, on_host in uids.items()}
    [user] = parse_users("bo:x:1001:100::/home/bo:/bin/sh", "", {"users": 100}, 0).values()
    return [line for line in conflicts({"bo": [user]}, accounts) if line.startswith(("usermod", "# on"))]


def test_the_fewest_hosts_give_way():
    assert advice(a={"bo": 1001}, b={}) == []
    assert advice(a={"bo": 1002}, b={"bo": 1001}, c={"bo": 1001}) == ["# on a:", "usermod -u 1001 bo"]


def test_the_directory_never_gives_way():
    assert advice(a={"bo": 1001}, b={"bo": 1001}, **{DIRECTORY: {"bo": 1009}})[1::2] == ["usermod -u 1009 bo"] * 2


def test_a_uid_that_is_someone_elses_on_another_host_is_a_conflict():
    assert advice(a={"bo": 1001}, b={"al": 1001, "cy": 20000}) == ["# on a:", "usermod -u 20001 bo"]
