"""Stop units and remove what belonged to them, in one task."""

from __future__ import annotations

import contextlib
import fnmatch
import glob
import os
import re

from ansible.module_utils.basic import AnsibleModule

LINK_FOLDERS = ("/usr/local/bin", "/usr/local/sbin", "/usr/local/share/man/man[158]")
LISTS = ("units", "files", "links_into", "patterns", "empty_folders", "packages", "restart")


def is_up(module: AnsibleModule, unit: str) -> bool:
    return any(module.run_command(["systemctl", verb, unit])[0] == 0 for verb in ("is-active", "is-enabled"))


def links_into(targets: list[str]) -> list[str]:
    links = [path for folder in LINK_FOLDERS for path in glob.glob(f"{folder}/*") if os.path.islink(path)]
    return [path for path in links if any(fnmatch.fnmatchcase(os.readlink(path), target) for target in targets)]


def present(module: AnsibleModule, packages: list[str]) -> list[str]:
    query = ["dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n", *packages]
    listing = module.run_command(query)[1] if packages else ""
    return [name for name, status in map(str.split, listing.splitlines()) if status != "not-installed"]


def removable(module: AnsibleModule, packages: list[str]) -> list[str]:
    """None, if a package that is not among them would have to go too."""
    if not (found := present(module, packages)):
        return []
    rehearsal = module.run_command(["apt-get", "--simulate", "purge", *found], environ_update={"LC_ALL": "C"})
    going = re.findall(r"^(?:Purg|Remv|Inst) ([^\s:]+)", rehearsal[1], re.MULTILINE)
    return found if rehearsal[0] == 0 and set(going) <= set(found) else []


def main() -> None:
    arguments = {name: {"type": "list", "elements": "str", "default": []} for name in LISTS}
    module = AnsibleModule(arguments, supports_check_mode=True)
    given = module.params
    if relative := [path for path in (*given["files"], *given["patterns"]) if not os.path.isabs(path)]:
        module.fail_json(msg=f"{relative[0]} is not a full path")
    units = [unit for unit in given["units"] if is_up(module, unit)]
    files = [*(path for path in given["files"] if os.path.lexists(path)), *links_into(given["links_into"])]
    trees = [path for pattern in given["patterns"] for path in glob.glob(pattern)]
    packages = removable(module, given["packages"])
    changed = bool(units or files or trees or packages)
    if module.check_mode:
        module.exit_json(changed=changed)
    if units:
        module.run_command(["systemctl", "disable", "--now", *units], check_rc=True)
    for command, names in ((["rm", "-f"], files), (["rm", "-rf", "--one-file-system"], trees)):
        if names:
            module.run_command([*command, "--", *names], check_rc=True, expand_user_and_vars=False)
    for folder in given["empty_folders"]:
        with contextlib.suppress(OSError):
            os.rmdir(folder)
    if packages:
        purge = ["apt-get", "--yes", "--option=DPkg::Lock::Timeout=600", "purge", *packages]
        environment = {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1"}
        code, _, errors = module.run_command(purge, environ_update=environment)
        # apt also fails for someone else's half-configured package.
        if code != 0 and present(module, packages):
            module.fail_json(msg=errors)
    module.run_command(["systemctl", "daemon-reload"], check_rc=True)
    for unit in given["restart"]:
        if module.run_command(["systemctl", "is-active", unit])[0] == 0:
            module.run_command(["systemctl", "restart", unit], check_rc=True)
    module.exit_json(changed=changed)


if __name__ == "__main__":
    main()
