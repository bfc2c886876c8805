#!/usr/bin/python
"""Create system accounts with fixed ids. Unlike `user`, it leaves an existing account's home and shell alone."""

from __future__ import annotations

import sys

if "" in sys.path:  # A json.py in the administrator's home must not be imported.
    sys.path.remove("")

import grp
import json
import os
import pwd
import subprocess
from typing import Any

# Ansible fills this in. A module without its Python library starts in a tenth of the time.
ARGUMENTS = r"""<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>"""


def commands_for(account: dict[str, Any]) -> tuple[list[list[str]], list[list[str]]]:
    """The commands that renumber what exists, and those that create what does not."""
    name, uid, gid = account["name"], str(account["uid"]), str(account["gid"])
    folders = [folder for folder in account.get("folders") or () if os.path.isdir(folder)]
    renumber, create = [], []
    # Files first: once the account has changed, a run that was cut off could not tell which were its own.
    try:
        old_gid = str(grp.getgrnam(name).gr_gid)
        if old_gid != gid:
            renumber += [["chown", "-RhP", f"--from=:{old_gid}", f":{gid}", folder] for folder in folders]
            renumber.append(["groupmod", "--gid", gid, name])
    except KeyError:
        create.append(["groupadd", "--system", "--gid", gid, name])
    try:
        user = pwd.getpwnam(name)
        if (str(user.pw_uid), str(user.pw_gid)) != (uid, gid):
            renumber += [["chown", "-RhP", f"--from={user.pw_uid}", uid, folder] for folder in folders]
            renumber.append(["usermod", "--uid", uid, "--gid", gid, name])
    except KeyError:
        no_login = ["--no-create-home", "--home-dir", "/nonexistent", "--shell", "/usr/sbin/nologin"]
        create.append(["useradd", "--system", "--uid", uid, "--gid", gid, *no_login, name])
    return renumber, create


def run(command: list[str]) -> subprocess.CompletedProcess[str]:
    # sudo may keep the administrator's PATH, which has no sbin.
    environment = {**os.environ, "PATH": f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace", check=False)


def create_accounts(given: dict[str, Any]) -> dict[str, bool]:
    changed = False
    for account in given["accounts"]:
        renumber, create = commands_for(account)
        if renumber and not given["renumber"]:
            raise OSError(f"{account['name']} exists with other ids, and renumbering was not asked for")
        changed |= bool(renumber or create)
        if given["_ansible_check_mode"]:
            continue
        # usermod refuses an account that has processes.
        services = (account.get("services") or [account["name"]]) if renumber else []
        paused = [name for name in services if run(["systemctl", "is-active", name]).returncode == 0]
        commands = sorted(renumber + create, key=lambda command: command[0].startswith("user"))
        if paused:
            commands = [["systemctl", "stop", *paused], *commands, ["systemctl", "start", *paused]]
        for command in commands:
            if (done := run(command)).returncode != 0:
                raise OSError(done.stderr or f"`{' '.join(command)}` failed")
    return {"changed": changed}


if __name__ == "__main__":
    try:
        print(json.dumps(create_accounts(json.loads(ARGUMENTS))))
    except OSError as error:
        print(json.dumps({"failed": True, "msg": str(error)}))
