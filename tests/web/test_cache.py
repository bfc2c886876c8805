import asyncio
import itertools
import threading

from labslurm.onhost.lab.errors import SlurmError
from labslurm.web.cache import Answer, Cache


class Clock:
    now = 0

    def __call__(self):
        return self.now


def test_many_pages_ask_once_in_a_period():
    async def look():
        clock, count = Clock(), itertools.count(1).__next__
        cache, seen = Cache(5, clock=clock), []
        for clock.now in (0, 4, 5, 60):
            seen.append({it.value for it in await asyncio.gather(*(cache.get(None, count) for _ in range(50)))})
        return seen, (await cache.renew(None, count)).value

    assert asyncio.run(look()) == ([{1}, {1}, {2}, {3}], 4)


def test_the_last_answer_stays_while_the_source_is_slow_or_down():
    def fail():
        released.wait()
        raise SlurmError("down")

    async def look():
        clock = Clock()
        cache = Cache(5, patience=0, clock=clock)
        await cache.get(None, lambda: "old")
        clock.now = 5
        meanwhile = await cache.get(None, fail)
        released.set()
        return meanwhile, await cache.renew(None, fail), await cache.renew(None, lambda: "new")

    released = threading.Event()
    assert asyncio.run(look()) == (Answer("old", 0), Answer("old", 0, "down"), Answer("new", 5))


def test_pages_that_look_while_periods_pass_each_get_an_answer():
    async def keep_looking(cache):
        return [(await cache.get(None, lambda: "answer")).value for _ in range(20)]

    async def look():
        cache = Cache(1, clock=itertools.count().__next__)
        return await asyncio.gather(*(keep_looking(cache) for _ in range(5)))

    assert asyncio.run(look()) == [["answer"] * 20] * 5
