"""Doing what `doctor` says, word for word."""

import os
import re

import pexpect
from lab import wait_until

# These are run on the administrator's machine.
HERE = ("labslurm ", "ssh-keygen ")


def finding(lab, id):
    seen = []

    def look():
        seen[:] = lab.json("doctor", status=None)["findings"]
        return next((it for it in seen if it["id"] == id), None)

    try:
        return wait_until(look, 100)
    except AssertionError:
        raise AssertionError(f"no {id} among {seen}") from None


def follow(lab, found, host=None, unless=None):
    """Run each command of the remedy, and return what they printed. `unless` matches the ways that are not taken."""
    commands = [it for it in re.findall("`(.+?)`", found["remedy"]) if not (unless and re.search(unless, it))]
    host = host or next(iter(found["hosts"]), "control")
    return "\n".join(at_a_terminal(lab, it) if it.startswith(HERE) else lab.as_root(host, it) for it in commands)


def at_a_terminal(lab, command):
    """Each question is answered with yes."""
    output, status = pexpect.run(
        command.replace("labslurm", str(lab.program), 1) if command.startswith("labslurm") else command,
        events={r"\[y/N\]": "y\n"},
        cwd=lab.folder,
        env={**os.environ, **lab.variables, "TERM": "dumb", "NO_COLOR": "1"},
        timeout=1200,
        withexitstatus=True,
        encoding="utf-8",
    )
    assert status == 0, f"`{command}` gave {status}:\n{output}"
    return output


def assert_well(lab):
    """A job runs on both nodes, and doctor has nothing left to say."""
    assert sorted(lab.on("control", "srun -Q -I90 -N2 --mem=100M hostname").split()) == ["cpu", "gpu"]
    left = lab.json("doctor", status=None)["findings"]
    assert left == [], left
