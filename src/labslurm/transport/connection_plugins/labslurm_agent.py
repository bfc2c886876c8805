"""Ansible's way to a host: through labslurm's relay. It has no other, so it stops when the run's connection does."""

import base64
import json
import os
import socket
import threading
import time
from functools import partial
from typing import Any, Self

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.connection import ConnectionBase
from ansible.plugins.loader import action_loader, filter_loader, lookup_loader, test_loader

DOCUMENTATION = """
name: labslurm_agent
short_description: Through the agent of a labslurm run
description: It runs as root.
options:
  host:
    description: The name by which the relay knows the host, or several.
    vars: [{name: inventory_hostname}]
  pipelining:
    description: A module is its Python's input.
    type: bool
    default: true
"""

# This file is loaded before the first fork. Else each task would load these again for each host.
filter_loader.get("bool")
test_loader.get("changed")
action_loader.get("normal", class_only=True)
for _name in ("file", "fileglob", "template"):
    lookup_loader.get(f"ansible.builtin.{_name}", class_only=True)


def _end_with(parent: int) -> None:
    """Ansible and each of its workers has a session of its own, and would wait for ever once its parent is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


_end_with(os.getppid())
os.register_at_fork(after_in_child=partial(_end_with, os.getpid()))


class Connection(ConnectionBase):  # type: ignore[misc]
    transport = "labslurm_agent"
    has_pipelining = True
    allow_executable = False  # The agent starts the shell.

    def _connect(self) -> Self:
        return self

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        done = self._ask("shell", command=cmd, stdin=base64.b64encode(in_data or b"").decode())
        return int(done["code"]), base64.b64decode(done["stdout"]), base64.b64decode(done["stderr"])

    def put_file(self, in_path: str, out_path: str) -> None:
        self._ask("put", local=os.path.abspath(os.fsdecode(in_path)), remote=out_path)

    def fetch_file(self, in_path: str, out_path: str) -> None:
        self._ask("fetch", remote=in_path, local=os.path.abspath(os.fsdecode(out_path)))

    def close(self) -> None:
        pass

    def _ask(self, action: str, **given: str) -> Any:
        try:
            with socket.socket(socket.AF_UNIX) as relay, relay.makefile("rb") as answers:
                relay.connect(os.environ["LABSLURM_RELAY"])
                relay.sendall(json.dumps({"name": self.get_option("host"), "action": action, **given}).encode() + b"\n")
                answer = json.load(answers)
        except (OSError, ValueError) as error:
            raise AnsibleConnectionFailure("the run has ended") from error
        if "error" in answer:
            raise AnsibleConnectionFailure(answer["error"])
        return answer["result"]
