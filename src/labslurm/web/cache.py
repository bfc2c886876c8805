"""Answers that all open pages share, so that the load on Slurm does not grow with them."""

import asyncio
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

from labslurm.onhost.lab.errors import LabError

T = TypeVar("T")
_MOST_KEYS = 1000


@dataclass(frozen=True)
class Answer(Generic[T]):
    value: T | None = None  # the last good one
    taken: float = 0  # when that was asked for
    error: str = ""  # why there is no newer one


@dataclass
class _Entry(Generic[T]):
    answer: Answer[T]
    period: int = -1
    asking: "asyncio.Task[None] | None" = None


class Cache(Generic[T]):
    """Asks once in each period of the clock at most, and not at all while nobody looks."""

    def __init__(self, seconds: float, patience: float = 3, clock: Callable[[], float] = time.time) -> None:
        self._seconds, self._patience, self._clock = seconds, patience, clock
        self._entries: dict[Hashable, _Entry[T]] = {}

    async def get(self, key: Hashable, ask: Callable[[], T]) -> Answer[T]:
        """`ask` runs in a thread. If it is slow and there is an older answer, that is given meanwhile."""
        entry = self._entries[key] = self._entries.pop(key) if key in self._entries else _Entry(Answer())
        if len(self._entries) > _MOST_KEYS:
            del self._entries[next(iter(self._entries))]
        period = int(self._clock() // self._seconds)
        if entry.period != period and (entry.asking is None or entry.asking.done()):
            entry.period, entry.asking = period, asyncio.create_task(self._ask(entry, ask))
        if entry.asking:
            is_first = entry.answer.value is None and not entry.answer.error
            # By the time this wakes, another page may have begun the next period's question.
            done, _ = await asyncio.wait([entry.asking], timeout=None if is_first else self._patience)
            for task in done:
                task.result()
        return entry.answer

    async def renew(self, key: Hashable, ask: Callable[[], T]) -> Answer[T]:
        """After a change, which an answer that is on its way may not show yet."""
        if entry := self._entries.get(key):
            if entry.asking:
                await asyncio.wait([entry.asking])
            entry.period = -1
        await self.get(key, ask)
        entry = self._entries[key]
        if entry.asking:
            await asyncio.wait([entry.asking])
        return entry.answer

    async def _ask(self, entry: _Entry[T], ask: Callable[[], T]) -> None:
        started = self._clock()
        try:
            entry.answer = Answer(await asyncio.to_thread(ask), started)
        except LabError as error:
            entry.answer = Answer(entry.answer.value, entry.answer.taken, error.cause)
