"""Who is moved to which account, and which of their waiting jobs go along."""

import grp
import os
import pwd

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.onhost.teams import waiting
from labslurm.onhost.teams.members import NEWCOMER, User, steps, teams_of
from labslurm.onhost.teams.settings import Settings, Team

TEAMS = ("one", "two", "former")


def team(**more):
    return Team([], None, [], ["main"], [], None, None)._replace(**more)


@pytest.mark.parametrize(
    ("user", "wanted", "expected"),
    [
        (NEWCOMER, [], ""),
        (User("users", {"users": False}), [], ""),
        (NEWCOMER, ["two", "one"], "add two, add one, default two"),
        (User("users", {"users": True}), ["one"], "add one, default one, close users"),
        (User("users", {"users": True}, is_stopped=True), ["one"], "add stopped one, default one, close users"),
        (User("two", {"two": True}), ["one", "two"], "add one"),
        (User("one", {"one": True}), [], "add users, default users, close one"),
        (User("former", {"former": True, "users": False}), [], "open users, default users, close former"),
        (User("one", {"one": True, "grant": True}), [], "default grant, close one"),
    ],
)
def test_steps(user, wanted, expected):
    assert ", ".join(map(" ".join, steps(user, wanted, TEAMS))) == expected


@given(st.lists(st.lists(st.sampled_from(TEAMS), unique=True), max_size=6))
def test_after_any_history_exactly_the_right_accounts_take_jobs_and_nothing_is_left_to_do(history):
    user = User("users", {"users": True})
    for wanted in history:
        for action, account in list(steps(user, wanted, TEAMS)):
            if action == "default":
                user = user._replace(default=account)
            else:
                user = user._replace(accounts={**user.accounts, account: action != "close"})
            assert user.accounts[user.default]
        assert {name for name, is_open in user.accounts.items() if is_open} == set(wanted or ["users"])
        assert list(steps(user, wanted, TEAMS)) == []


def test_a_primary_group_counts_and_a_directory_that_is_down_moves_nobody():
    me, teams = pwd.getpwuid(os.getuid()), {"one": team(group="g")}
    assert teams_of(me.pw_name, NEWCOMER, teams, {"g": grp.getgrgid(me.pw_gid)}) == ["one"]
    assert teams_of(me.pw_name, NEWCOMER, teams, {}) == []
    assert teams_of(me.pw_name, User("one", {"one": True}), teams, {}) == ["one"]
    assert teams_of("no-such-user", User("one", {"one": True}), teams, {}) is None


@pytest.mark.parametrize(
    ("changed", "rules", "moves"),
    [
        ({}, {}, True),
        ({"partitions": "t4,main"}, {}, True),
        ({"partitions": "spare"}, {}, False),
        ({"qos": "urgent"}, {}, False),
        ({"account": "grant"}, {}, False),
        ({"user": "nora"}, {}, False),
        ({}, {"nodes": []}, False),
        ({}, {"max_gpus_per_user": 1}, False),
        ({}, {"gpu_types": ["t4"]}, False),
        ({"tres": "cpu=1,gres/gpu=2,gres/gpu:t4=2"}, {"gpu_types": ["t4"]}, True),
    ],
)
def test_a_waiting_job_follows_its_owner_only_to_own_nodes_and_only_if_it_can_start_there(changed, rules, moves):
    job = waiting.Job("1", "ada", "users", "normal", "main", "cpu=1,gres/gpu=2")._replace(**changed)
    settings = Settings(["main"], 60, False, {"one": team(**{"nodes": ["a"], "partitions": ["one", "main"], **rules})})
    expected = ["Account=one", "QOS=team-one", "Partition=one,main"] if moves else []
    assert waiting.changes(job, {"ada": User("one", {})}, settings) == expected
