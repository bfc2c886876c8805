"""What is refused, what `user align` plans for it, and what must wait."""

from dataclasses import replace
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.checks.accounts import check_accounts
from labslurm.cluster.owners import Lab, missing_users
from labslurm.facts.accounts import KINDS, parse_accounts
from labslurm.features.directory.align.journal import OWNERLESS, Journal, directory_holders, journal_for
from labslurm.features.directory.align.matching import best_matching
from labslurm.features.directory.align.planner import plan_alignment
from labslurm.features.directory.align.restraint import Activity, restrain
from labslurm.features.directory.align.use import File, Mount, Use
from labslurm.features.directory.align.work import Work, after

NAMES, NUMBERS = ("ada", "bo", "cy", "dee"), range(1001, 1006)
ON_A_HOST = st.builds(
    lambda names, numbers: dict(zip(names, numbers, strict=False)),
    st.lists(st.sampled_from(NAMES), unique=True),
    st.permutations(NUMBERS),
)
HOSTS = st.fixed_dictionaries(dict.fromkeys("abc", ON_A_HOST))
SWAPPED = {"a": {"ada": 1001, "bo": 1002}, "b": {"ada": 1001, "bo": 1002}, "c": {"ada": 1002, "bo": 1001}}


def lab_of(hosts, directory=None, logins=None, groups=None):
    """Each user has a group of their own, with their number."""

    def accounts(host, uids):
        passwd = "".join(f"{name}:x:{uid}:{uid}::/home/{name}:/bin/sh\n" for name, uid in uids.items())
        own = "".join(f"{name}:x:{uid}:\n" for name, uid in uids.items())
        return parse_accounts(passwd, f"users:x:100:\n{own}{(groups or {}).get(host, '')}")

    namesakes = dict.fromkeys(KINDS, directory or {})
    return Lab({it: accounts(it, hosts[it]) for it in hosts}, logins or dict.fromkeys(hosts, "root"), namesakes)


def conflicts(lab):
    return [line for finding in check_accounts(lab.hosts, lab.logins, lab.namesakes) for line in finding.evidence]


def done(lab, work):
    return replace(lab, hosts={host: after(it, work.get(host, Work())) for host, it in lab.hosts.items()})


def uid_moves(work):
    return [f"{host} {it.name} {it.new}" for host in work for it in work[host].moves if it.kind == "uid"]


@pytest.mark.parametrize(
    ("lab", "lines"),
    [
        (lab_of({"a": {"ada": 1001}, "b": {"ada": 1001, "bo": 1002}}), []),
        (lab_of({"a": {"sshd": 101, "nobody": 65534}, "b": {"sshd": 102, "ntp": 101}}), []),
        (lab_of({"a": {"ada": 1001}, "b": {"ada": 1002}}), ["ada is 1001 on a and 1002 on b"]),
        (lab_of({"a": {"ada": 1001}, "b": {"bo": 1001}}), ["uid 1001 is ada on a and bo on b"]),
        (lab_of({"a": {"ada": 500}, "b": {"bo": 500}}), ["uid 500 is ada on a and bo on b"]),
        (lab_of({"a": {"ops": 1000}, "b": {"ubuntu": 1000}}, logins={"a": "ops", "b": "ubuntu"}), []),
        (lab_of({"a": {"ops": 1000}, "b": {"bo": 1000}}, logins={"a": "ops"}), ["uid 1000 is ops on a and bo on b"]),
        (lab_of({"a": {"ada": 1001}, "b": {}}, groups={"b": "hr:x:1001:"}), ["gid 1001 is ada on a and hr on b"]),
        (lab_of({"a": {}, "b": {}}, groups={"a": "render:x:105:", "b": "docker:x:105:"}), []),
        (
            lab_of({"a": {"ada": 1001}, "b": {}}, groups={"a": "render:x:105:ada", "b": "docker:x:105:"}),
            ["gid 105 is render on a and docker on b"],
        ),
        (lab_of({"a": {"ada": 1001}}, {"ada": 1001}), []),
        (lab_of({"a": {"ada": 1001}}, {"ada": 5000}), ["a: ada has the uid 1001, and 5000 in the directory"]),
        (lab_of({"a": {"ada": 1001}}, {"bo": 1001}), ["a: ada has the uid 1001, which is bo's in the directory"]),
    ],
)
def test_conflicts_are_named_and_the_plan_ends_them(lab, lines):
    assert conflicts(lab) == lines
    assert conflicts(done(lab, plan_alignment(lab).work)) == []


@pytest.mark.parametrize(
    ("hosts", "directory", "moves"),
    [
        (SWAPPED, {}, ["c ada 1001", "c bo 1002"]),
        ({"a": {"ada": 1001}, "b": {"ada": 1002}, "c": {"ada": 1002}}, {}, ["a ada 1002"]),
        # 1002 may be a deleted user's.
        ({"a": {"ada": 1001, "cy": 1003}, "b": {"ada": 1001}, "c": {"bo": 1001}}, {}, ["c bo 1004"]),
        ({"a": {"ada": 1001}, "b": {"ada": 1001}}, {"ada": 5000}, ["a ada 5000", "b ada 5000"]),
        ({"a": {"ada": 1001}}, {"bo": 1001, "cy": 1002}, ["a ada 1003"]),
    ],
)
def test_who_gives_way(hosts, directory, moves):
    assert uid_moves(plan_alignment(lab_of(hosts, directory)).work) == moves


def test_a_number_that_only_sssd_knows_is_not_guessed():
    alignment = plan_alignment(lab_of({"a": {"ada": 1001}}, {"ada": None}))
    assert not alignment.work
    assert "usermod -l ada-local ada" in alignment.obstacles[0]


@given(HOSTS, ON_A_HOST)
def test_one_run_makes_any_hosts_agree(hosts, directory):
    lab = lab_of(hosts, directory)
    aligned = done(lab, plan_alignment(lab).work)
    assert (conflicts(aligned), missing_users(aligned), plan_alignment(aligned).work) == ([], {}, {})
    assert all(user.gid == it.gids[name] for it in aligned.hosts.values() for name, user in it.users.items())


@given(HOSTS)
def test_no_plan_has_fewer_renumberings(hosts):
    def cost(numbers):
        return sum(uid != numbers[NAMES.index(name)] for uids in hosts.values() for name, uid in uids.items())

    fewest = min(map(cost, permutations(NUMBERS, len(NAMES))))
    assert len(uid_moves(plan_alignment(lab_of(hosts)).work)) == fewest


@given(st.fixed_dictionaries(dict.fromkeys(NAMES, st.dictionaries(st.sampled_from(NUMBERS), st.integers(1, 9)))))
def test_the_matching_is_the_heaviest(weights):
    def weight(pairs):
        return sum(weights[name].get(number, 0) for name, number in pairs)

    heaviest = max(weight(zip(NAMES, numbers, strict=True)) for numbers in permutations(NUMBERS, len(NAMES)))
    assert weight(best_matching(weights).items()) == heaviest


@given(HOSTS, st.sets(st.tuples(st.sampled_from("abc"), st.sampled_from(NUMBERS)), max_size=3))
def test_what_runs_keeps_its_number_and_no_host_gets_a_number_twice(hosts, busy):
    lab = lab_of(hosts)
    uses = {host: Use(running={"uid": {uid: "it" for on, uid in busy if on == host}}) for host in hosts}
    work, _ = restrain(lab, Activity(uses), plan_alignment(lab).work)
    for host, accounts in done(lab, work).hosts.items():
        assert all(len(set(accounts.ids(kind).values())) == len(accounts.ids(kind)) for kind in KINDS)
        changed = accounts.uids.items() ^ lab.hosts[host].uids.items()
        assert not {uid for _, uid in changed} & uses[host].running["uid"].keys()


@given(HOSTS, st.sampled_from(NUMBERS), st.integers(1, 3), st.integers(1, 3))
def test_a_file_ends_up_with_its_owner_however_often_each_walk_meets_it(hosts, number, vacates, fills):
    lab = lab_of(hosts)
    for host, work in plan_alignment(lab).work.items():
        journal = Journal.model_validate_json(journal_for(lab, host, Use(), work, {}).model_dump_json())
        uid, then = number, after(lab.hosts[host], work).uids
        for walk in [journal.vacate] * vacates + [journal.fill] * fills:
            changes = walk.numbers["uid"] | {it.number: it.to for it in walk.ownerless if it.kind == "uid"}
            uid = changes.get(uid, uid)
        owners = [name for name, old in hosts[host].items() if old == number]
        assert [name for name, new in then.items() if new == uid] == owners
        assert owners or uid in (number, OWNERLESS + number)


def home_on(server, uid):
    mount = Mount(id=1, device="0:9", root="/", path="/home", type="nfs4", source=f"{server}:/people", writable=True)
    return Use(mounts=[mount], homes={"ada": File(path="/home/ada", uid=uid, gid=uid, mode=0o700)})


@pytest.mark.parametrize(
    ("use", "jobs", "why"),
    [
        (Use(), {}, None),
        (Use(running={"gid": {1002: "the process 7"}}), {}, "the process 7 has its gid"),
        (Use(), {"uid": {1002: "9"}}, "Slurm's job 9 has its uid"),
        (Use(has_every_id=False), {}, "unprivileged container"),
        (home_on("nas", 1002), {}, "first run there: chown -hR --from=1002 1001 /people/ada"),
        (home_on("nas", 1001), {}, None),
    ],
)
def test_a_swap_waits_as_a_whole(use, jobs, why):
    lab = lab_of(SWAPPED)
    wanted = plan_alignment(lab).work
    work, waiting = restrain(lab, Activity({"a": Use(), "b": Use(), "c": use}, jobs), wanted)
    assert (work, [it.name for it in waiting]) == (({}, ["ada", "bo"]) if why else (wanted, []))
    assert not why or why in waiting[0].why


def test_the_queue_holds_up_no_host_that_has_yet_to_join():
    lab = lab_of(SWAPPED)
    wanted, uses = plan_alignment(lab).work, {host: Use() for host in SWAPPED}
    jobs = {"uid": {move.old: "7" for move in wanted["c"].moves}}
    assert restrain(lab, Activity(uses, jobs), wanted)[0] == {}
    assert restrain(lab, Activity(uses, jobs, newcomers={"c"}), wanted) == (wanted, [])


def test_a_server_and_its_client_move_together_or_not_at_all():
    lab = lab_of({"a": {"ada": 1001}, "b": {"ada": 1001}}, {"ada": 5000})
    wanted, uses = plan_alignment(lab).work, {"a": Use(), "b": home_on("a", 1001)}
    assert restrain(lab, Activity(uses, names={"a": "a"}), wanted) == (wanted, [])
    uses["b"].running = {"uid": {1001: "it"}}
    assert restrain(lab, Activity(uses, names={"a": "a"}), wanted)[0] == {}


@pytest.mark.parametrize(("home", "kept"), [("/home/mia", KINDS), ("/home/eve", ()), ("/", ())])
def test_a_directory_users_own_home_is_not_given_to_the_local_account_that_had_their_number(home, kept):
    lab = lab_of({"a": {"eve": 1001}}, {"mia": 1001, "zoe": 1005})
    work = plan_alignment(lab).work["a"]
    assert directory_holders(lab, "a", work) == ["mia"]
    journal = journal_for(lab, "a", Use(), work, {"mia": home})
    assert [(it.kind, it.number, it.folder) for it in journal.fill.kept] == [(kind, 1001, home) for kind in kept]
