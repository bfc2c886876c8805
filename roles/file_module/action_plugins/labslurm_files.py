"""Put folders and files in place, and run the service that reads them, in one task.

A loop over `copy` costs three round trips a file. The arguments are checked here, and labslurm_place does the work.
"""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

ACCESS = {"path": {"required": True}, "owner": {"default": "root"}}
SERVICE = {
    "name": {"required": True},
    "unmask": {"type": "bool", "default": False},
    "start": {"type": "bool", "default": True},
    "restart": {"choices": ["never", "on_change", "always"], "default": "never"},
}
ARGUMENTS = {
    "folders": {"type": "list", "elements": "dict", "default": [], "options": {**ACCESS, "mode": {"default": "0755"}}},
    "files": {
        "type": "list",
        "elements": "dict",
        "default": [],
        "options": {**ACCESS, "mode": {"default": "0644"}, "content": {}, "base64": {}},
        "mutually_exclusive": [("content", "base64")],
        "required_one_of": [("content", "base64")],
    },
    "absent": {"type": "list", "elements": "str", "default": []},
    "service": {"type": "dict", "options": SERVICE},
}


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Any:
        super().run(tmp, task_vars)
        try:
            return self._execute_module(
                "labslurm_place", self.validate_argument_spec(ARGUMENTS)[1], task_vars=task_vars
            )
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
