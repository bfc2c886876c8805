#!/usr/bin/python3 -I
"""Enter a user in Slurm's database. Written by labslurm.

enrol ask                   as any user: have the service do it for me
enrol try                   the same, where Slurm takes my job anyway: wait only briefly, and say nothing
enrol answer ACCOUNT        the service, which learns from the kernel who is asking and reads nothing from them
enrol add ACCOUNT USER...   as root
"""

from __future__ import annotations

import pwd
import re
import socket
import struct
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

FOLDER = Path("/run/labslurm-enrol")
PATIENCE_SECONDS = 15
BRIEF_SECONDS = 4
TEAMS = "/usr/local/libexec/labslurm/teams/teams"


class Refusal(Exception):
    pass


def slurm(command: str, *arguments: str) -> str:
    argv = [f"/usr/local/bin/{command}", *arguments]
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    except subprocess.TimeoutExpired:
        raise Refusal(f"{command} does not answer") from None
    return done.stdout + done.stderr


def check_name(name: str) -> None:
    """sacctmgr reads commas, quotes and spaces in a name as syntax of its own."""
    if not re.fullmatch(r"\w[\w.@$+-]*", name):
        raise Refusal(f"Slurm's database cannot hold the user name {name!r}")


def controller_knows(name: str) -> bool:
    shown = slurm("scontrol", "show", "assoc_mgr", "flags=users", f"users={name}")
    return bool(re.search(rf"UserName={re.escape(name)}\(\d+\) DefAccount=(?!\(null\))\S", shown))


def add(account: str, name: str) -> None:
    """A user who has an account already, by the administrator's choice, gets no second one."""

    def stored() -> bool:
        return name in slurm("sacctmgr", "-nP", "show", "associations", f"users={name}", "format=user").splitlines()

    check_name(name)
    if stored():
        return
    # A member's first job must be the team's. Without teams, there is no such program.
    with suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run([TEAMS, "sync", name], stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE_SECONDS)
    if not stored():
        said = slurm("sacctmgr", "--immediate", "add", "user", f"name={name}", f"account={account}")
        if not stored():
            raise Refusal(said.strip().rpartition("\n")[2].strip())


def add_all(account: str, names: tuple[str, ...]) -> None:
    refusals = []
    for name in names:
        try:
            add(account, name)
        except Refusal as refusal:
            refusals.append(str(refusal))
    if refusals:
        raise Refusal("\n".join(refusals))


def enrol(account: str, uid: int) -> None:
    try:
        name = pwd.getpwuid(uid).pw_name
    except KeyError:
        raise Refusal(f"the uid {uid} has no name") from None
    check_name(name)
    if not controller_knows(name):
        add(account, name)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not controller_knows(name):
            if time.monotonic() > deadline:
                raise Refusal(f"slurmctld has not heard of {name}")
            time.sleep(0.3)
    (FOLDER / "known" / name).touch()


def answer(account: str) -> None:
    with socket.socket(fileno=0) as peer:
        _, uid, _ = struct.unpack("iII", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        try:
            enrol(account, uid)
        except Refusal as refusal:
            print(f"uid {uid}: {refusal}", file=sys.stderr)
            with suppress(BrokenPipeError):
                peer.sendall(str(refusal).encode())


def request(seconds: float) -> str:
    """Return why it failed, or nothing. The service goes on after we have stopped waiting."""
    try:
        with socket.socket(socket.AF_UNIX) as service:
            service.settimeout(seconds)
            service.connect(str(FOLDER / "socket"))
            return service.recv(4096).decode(errors="replace")
    except OSError as error:
        return f"labslurm-enrol.socket: {error}"


def ask() -> None:
    if refusal := request(4 * PATIENCE_SECONDS):
        print(f"Could not check that Slurm's accounting knows you: {refusal}", file=sys.stderr)
        print("If your job is refused, ask the administrator to run `labslurm doctor`.", file=sys.stderr)


def main(action: str, account: str = "", *names: str) -> None:
    if action == "ask":
        ask()
    elif action == "try":
        request(BRIEF_SECONDS)
    elif action == "answer":
        answer(account)
    else:
        add_all(account, names)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Refusal as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
