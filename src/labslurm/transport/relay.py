"""Passes Ansible's commands and files to the hosts' agents. A task then costs no ssh, login shell or sudo."""

import contextlib
import json
import socket
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from labslurm.errors import LabslurmError
from labslurm.transport.alike import Hosts, has_failed, speaking_for_all
from labslurm.transport.pool import ConnectionPool
from labslurm.transport.session import Session
from labslurm.transport.transfer import download, upload


class Relay:
    def __init__(self, pool: ConnectionPool, hosts: Mapping[str, Hosts]) -> None:
        """`hosts` are those that each name in Ansible's inventory stands for."""
        self._pool, self.hosts = pool, hosts
        self.failed_on: dict[str, Hosts] = {}

    @contextlib.contextmanager
    def listening(self, path: Path) -> Iterator[None]:
        """Whoever can open the socket is root on the hosts, so its folder must be private."""
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(path))
            listener.listen(socket.SOMAXCONN)
            threading.Thread(target=self._accept, args=(listener,), daemon=True).start()
            try:
                yield
            finally:
                listener.shutdown(socket.SHUT_RDWR)

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(listener.accept()[0],), daemon=True).start()

    def _serve(self, worker: socket.socket) -> None:
        # Ansible may have been stopped meanwhile.
        with contextlib.suppress(ConnectionError), worker, worker.makefile("rb") as requests:
            try:
                answer = {"result": self._perform(**json.loads(requests.readline()))}
            except LabslurmError as error:
                answer = {"error": "\n".join((error.cause, *error.evidence))}
            except (OSError, ValueError, LookupError, TypeError) as error:  # A host may answer anything.
                answer = {"error": repr(error)}
            worker.sendall(json.dumps(answer).encode())

    def _perform(self, name: str, action: str, **given: str) -> Any:
        pool, hosts = self._pool, self.hosts[name]

        def put(session: Session) -> None:
            with Path(given["local"]).open("rb") as file:
                upload(session, file, given["remote"])

        if action == "put":
            return pool.each(hosts, put)
        if action == "fetch":
            with Path(given["local"]).open("wb") as file:
                return file.writelines(download(pool[hosts[0]], given["remote"]))
        answers = pool.each(hosts, lambda session: session.call("shell", None, run=pool.run_id, **given))
        speakers = speaking_for_all(answers)
        if has_failed(answers[speakers[0]]):
            self.failed_on[name] = speakers
        return answers[speakers[0]]
