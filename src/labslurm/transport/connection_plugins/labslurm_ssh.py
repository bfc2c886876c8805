"""Ansible's SSH connection, less what a shell profile prints: Ansible would read that as a result, or as a file."""

import re

from ansible.plugins.connection import ssh

DOCUMENTATION = ssh.DOCUMENTATION
MARK = "labslurm-output-begins"


class Connection(ssh.Connection):  # type: ignore[misc]
    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        # Root cannot read a home folder that is shared, and many programs fail in a folder that they cannot read.
        # The roles read what programs print, so that must be English.
        line = f"echo {MARK}; cd /; env LC_ALL=C.UTF-8 LANGUAGE= {cmd}"
        code, stdout, stderr = super().exec_command(line, in_data, sudoable)
        return code, re.split(MARK.encode() + rb"\r?\n", stdout, maxsplit=1)[-1], stderr
