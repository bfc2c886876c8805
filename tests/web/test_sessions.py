import asyncio
from types import SimpleNamespace

import pytest

from labslurm.web.sessions import Sessions

HERE = "192.0.2.7"


@pytest.fixture
def user():
    return SimpleNamespace(name="kai", cookie_id="as the hub made it", db=SimpleNamespace(commit=lambda: None))


def answering(*marks):
    answers = iter(marks)
    return Sessions(lambda *_: next(answers), pause=0)


def test_a_second_login_leaves_the_first_unless_the_password_is_another(user):
    sessions, ids = answering(), []
    for mark in ("old", "old", "new"):
        sessions.begin(user, mark)
        ids.append(user.cookie_id)
    assert ids[0] == ids[1] != ids[2]


@pytest.mark.parametrize(
    ("marks", "goes_on"), [(["old"], True), (["", "old"], True), (["", ""], False), (["new", "new"], False)]
)
def test_a_session_ends_if_the_host_says_so_twice(user, marks, goes_on):
    sessions = answering(*marks)
    sessions.begin(user, "old")
    first = user.cookie_id
    assert asyncio.run(sessions.goes_on(user, HERE)) == goes_on
    assert (user.cookie_id == first) == goes_on


def test_an_unlock_brings_no_session_back_and_the_refusal_does_not_hit_the_next(user):
    async def story():
        sessions = answering("", "", "old")
        sessions.begin(user, "old")
        first = user.cookie_id
        assert not await sessions.goes_on(user, HERE)
        sessions.begin(user, "old")
        assert user.cookie_id != first
        assert await sessions.goes_on(user, HERE)

    asyncio.run(story())


def test_a_login_while_the_old_session_is_checked_stands(user):
    async def story():
        sessions = answering("new", "new")
        sessions.begin(user, "old")
        check = asyncio.create_task(sessions.goes_on(user, HERE))
        await asyncio.sleep(0)
        sessions.begin(user, "new")
        second = user.cookie_id
        assert not await check
        assert user.cookie_id == second

    asyncio.run(story())
