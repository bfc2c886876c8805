from labslurm.facts.accounts import Accounts
from labslurm.features.directory.import_plan import DIRECTORY, conflicts, parse_users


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


def test_an_account_that_align_made_for_jobs_does_not_lock_its_user():
    [user] = parse_users("bo:x:1001:100::/home/bo:/bin/sh", "bo:!::::::2:", {"users": 100}, today=50).values()
    assert not user.locked
