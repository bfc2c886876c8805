"""Enable and start a systemd service, for the task that has just placed its files."""

from __future__ import annotations

from typing import Any

from ansible.module_utils.basic import AnsibleModule

SERVICE = {
    "name": {"required": True},
    "unmask": {"type": "bool", "default": False},
    "start": {"type": "bool", "default": True},
    "restart": {"choices": ["never", "on_change", "always"], "default": "never"},
}
RUNNING = ("active", "activating", "reloading")
# `systemctl enable` has nothing to do for these.
ENABLED = ("enabled", "alias", "static", "generated")


def systemctl(module: AnsibleModule, *arguments: str) -> str:
    code, output, errors = module.run_command(["systemctl", *arguments])
    if code != 0:
        module.fail_json(msg=f"`systemctl {' '.join(arguments)}` failed: {errors.strip()}")
    return str(output)


def shown(module: AnsibleModule, name: str, key: str) -> str:
    return systemctl(module, "show", "--value", f"--property={key}", name).strip()


def run_service(module: AnsibleModule, service: dict[str, Any], changed_paths: list[str]) -> bool:
    """Return whether anything changed."""
    name = service["name"]
    at_boot = module.run_command(["systemctl", "is-enabled", name])[1].strip()
    enable = at_boot not in ENABLED
    restart = service["restart"] == "always" or (service["restart"] == "on_change" and bool(changed_paths))
    start = service["start"] and (restart or shown(module, name, "ActiveState") not in RUNNING)
    if module.check_mode:
        return bool(enable or start)
    if service["unmask"] and at_boot.startswith("masked"):
        systemctl(module, "unmask", "--no-reload", name)
    if enable:
        systemctl(module, "enable", "--no-reload", name)
    # A reload reads every unit of the host, so there is one at most. A run that was cut off may still owe it.
    new_unit = any(path.startswith("/etc/systemd/") for path in changed_paths)
    if enable or new_unit or shown(module, name, "NeedDaemonReload") == "yes":
        systemctl(module, "daemon-reload")
    if start:
        systemctl(module, "restart" if restart else "start", name)
    return bool(enable or start)
