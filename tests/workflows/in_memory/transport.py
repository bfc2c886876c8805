"""In place of SSH and Ansible."""

import threading
from dataclasses import dataclass, field

from labslurm.transport.openssh import ConnectError
from labslurm.transport.session import Session

from . import commands
from .machine import Machine, output
from .roles import apply_role
from .slurm import Slurm

# A run's threads take turns.
TURN = threading.RLock()


class Killed(BaseException):
    """The administrator's machine has gone: nothing more reaches a host."""


@dataclass
class World:
    hosts: dict[str, Machine]
    slurm: Slurm = field(default_factory=Slurm)
    now: float = 0
    changes: int = 0
    killed_after: int | None = None

    @property
    def controller(self):
        running = (it for it in self.hosts.values() if it.active & {"slurmctld", "labslurm-first-start"})
        return next(running, None)

    def reaches_slurmctld(self, host):
        same_key = self.controller and "munge" in host.active and host.loaded_key == self.controller.loaded_key
        return host.is_on and same_key

    def sleep(self, seconds):
        with TURN:
            self.now += seconds
            self.slurm.deaf_for -= seconds
            self.slurm.pass_time(self.now)

    def _state(self):
        hosts = [(dict(it.files), set(it.active), set(it.enabled)) for it in self.hosts.values()]
        return hosts, dict(self.slurm.drains), dict(self.slurm.starts), self.slurm.conf, self.slurm.reserved

    def step(self, act):
        """Count the steps that change something, and take none once the run is killed."""
        with TURN:
            if self.changes == self.killed_after:
                raise Killed
            before, result = self._state(), act()
            self.changes += self._state() != before
            return result

    def run_roles(self, work):
        for name, roles in work.items():
            for role, variables in roles.items():
                self.step(lambda given=(self.hosts[name], role, variables): apply_role(*given))


class MemorySession(Session):
    python, user, ssh_connection, given_up, failed_cleanups = "python3", "admin", "", None, ()

    def __init__(self, world, name, connection, _socket, _marker, log):
        self.name, self.hostname, self.connection, self._log = name, name, connection, log
        self._world, self._host, self._on_disconnect = world, world.hosts[name], {}
        self._ended = threading.Event()
        if not self._host.is_on:
            raise ConnectError("unreachable", "no route to it", "Switch it on.")

    def call(self, action, _seconds=0, /, **arguments):
        with TURN:
            if not self.alive:
                raise self.lost()
            return self._world.step(lambda: self._answer(action, arguments))

    def _answer(self, action, arguments):
        match action:
            case "run":
                return commands.run(self._world, self._host, **arguments)
            case "on_disconnect":
                return self._on_disconnect.update({arguments["name"]: arguments["argvs"]})
            case "now":
                return 0
            case "processes":
                return []
            case "run_beside":
                return output()
            case "knock":
                return [None] * len(arguments["targets"])
            case "listen" | "take_failed_cleanups" | "lock":
                return []
            case _:
                return getattr(self._host, action)(**arguments)

    def hang_up(self):
        with TURN:
            self._ended.set()
            while self._on_disconnect:
                for argv in self._on_disconnect.popitem()[1]:
                    commands.run(self._world, self._host, argv)

    def wait_closed(self, seconds):
        pass
