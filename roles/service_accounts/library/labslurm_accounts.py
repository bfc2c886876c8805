"""Create system accounts with fixed ids. Unlike `user`, it leaves an existing account's home and shell alone."""

from __future__ import annotations

import grp
import os
import pwd
from typing import Any

from ansible.module_utils.basic import AnsibleModule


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


def main() -> None:
    module = AnsibleModule(
        {"accounts": {"type": "list", "elements": "dict", "required": True}, "renumber": {"type": "bool"}},
        supports_check_mode=True,
    )
    changed = False
    for account in module.params["accounts"]:
        renumber, create = commands_for(account)
        if renumber and not module.params["renumber"]:
            module.fail_json(msg=f"{account['name']} exists with other ids, and renumbering was not asked for")
        changed |= bool(renumber or create)
        if module.check_mode:
            continue
        # usermod refuses an account that has processes.
        service = f"{account['name']}.service"
        pause = bool(renumber) and module.run_command(["systemctl", "is-active", service])[0] == 0
        commands = sorted(renumber + create, key=lambda command: command[0].startswith("user"))
        if pause:
            commands = [["systemctl", "stop", service], *commands, ["systemctl", "start", service]]
        for command in commands:
            module.run_command(command, check_rc=True)
    module.exit_json(changed=changed)


if __name__ == "__main__":
    main()
