"""Answers requests, one JSON object a line, until the connection ends or falls silent."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any, Callable

from . import commands, disconnect, disks, files, lock, network, probe, sources, task_shell

SILENCE_SECONDS = 60
ACTIONS: dict[str, Callable[..., Any]] = {
    "append": files.append,
    "apt_origins": sources.apt_origins,
    "apt_source": sources.apt_source,
    "download": sources.download,
    "fingerprints": files.fingerprints,
    "free_bytes": disks.free_bytes,
    "knock": network.knock,
    "listen": network.listen,
    "lock": lock.take,
    "now": time.time,
    "observe": probe.observe,
    "probe": probe.probe,
    "processes": probe.processes,
    "on_disconnect": disconnect.on_disconnect,
    "read": files.read,
    "remove": files.remove,
    "run": commands.run,
    "run_beside": commands.run_beside,
    "shell": task_shell.shell,
    "take_failed_cleanups": disconnect.take_failures,
    "use_proxy": commands.use_proxy,
    "write": files.write,
}
_sending = threading.Lock()


def serve(run_marker: str) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    os.umask(0o022)
    _send({"id": 0, "result": {"python": sys.executable, "hostname": os.uname().nodename, "arguments": sys.argv[1:]}})
    try:
        for line in _lines():
            if line:
                threading.Thread(target=_answer, args=(json.loads(line),), daemon=True).start()
    finally:
        signal.signal(signal.SIGTERM, lambda *_: None)
        try:
            failures = disconnect.leave(run_marker)
            lock.release()
            _say_goodbye(failures)
        finally:
            os._exit(0)


def _say_goodbye(failures: list[str]) -> None:
    """So that the run need not wait for whatever else holds the connection open. A dead one may take no more."""
    goodbye = threading.Thread(target=_send, args=({"gone": failures},), daemon=True)
    goodbye.start()
    goodbye.join(1)


def _lines() -> Iterator[bytes]:
    pending: list[bytes] = []
    while select.select([0], [], [], SILENCE_SECONDS)[0]:
        chunk = os.read(0, 2**20)
        if not chunk:
            return
        lock.touch()
        *complete, rest = chunk.split(b"\n")
        for end in complete:
            yield b"".join([*pending, end])
            pending = []
        pending.append(rest)


def _answer(request: dict[str, Any]) -> None:
    try:
        answer = {"result": ACTIONS[request["action"]](**request["arguments"])}
    except Exception as error:
        answer = {"error": str(error) or type(error).__name__}
    _send({"id": request["id"], **answer})


def _send(message: dict[str, Any]) -> None:
    with _sending, contextlib.suppress(OSError):
        # On a line of its own, whatever a shell profile has left running and printing.
        sys.stdout.write("\n" + json.dumps(message) + "\n")
        sys.stdout.flush()
