"""Run labslurm_slurm_tree, with the archive if it needs one. `stat` and `copy` would start Python three times more."""

from __future__ import annotations

import os
import shlex
from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase

ARGUMENTS = {
    "archive": {"type": "path"},
    "sha256": {"type": "str"},
    "prefix": {"type": "str", "required": True},
    "replace": {"type": "bool", "default": False},
    "link": {"type": "bool", "default": True},
}


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Any:
        super().run(tmp, task_vars)
        given = self.validate_argument_spec(ARGUMENTS)[1]
        arguments = {key: given[key] for key in ("prefix", "link", "sha256")}
        try:
            if given["replace"] or not self._exists(given["prefix"]):
                if not given["archive"]:
                    raise AnsibleActionFail(f"slurm_install_archive is needed to unpack {given['prefix']}")
                arguments["archive"] = self._send(self._find_needle("files", given["archive"]))
            return self._execute_module("labslurm_slurm_tree", arguments, task_vars=task_vars)
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    def _exists(self, path: str) -> bool:
        return bool(self._low_level_execute_command(f"test -e {shlex.quote(path)}")["rc"] == 0)

    def _send(self, archive: str) -> str:
        folder = self._connection._shell.tmpdir or self._make_tmp_path()
        sent = os.path.join(folder, "slurm.tar.gz")
        if not self._task.check_mode:
            self._transfer_file(archive, sent)
        return sent
