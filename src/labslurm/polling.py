"""Waiting for something on hosts."""

import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


def poll(ask: Callable[[], Result | None], seconds: float, longest_pause: float = 1) -> Result | None:
    """Ask until there is an answer or the time is up, quickly at first."""
    deadline, pause = time.monotonic() + seconds, 0.05
    while not (answer := ask()) and time.monotonic() < deadline:
        time.sleep(min(pause, max(0, deadline - time.monotonic())))
        pause = min(pause * 1.5, longest_pause)
    return answer


def allowing_for(hosts: int, seconds: int) -> int:
    """A limit on something that many hosts do together. Each 200 add as much again."""
    return seconds + seconds * hosts // 200
