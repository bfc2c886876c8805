"""Runs roles through ansible-runner, over the run's own connections."""

import json
import os
import secrets
import sysconfig
import tempfile
import threading
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ansible.parsing.vault import VaultLib, VaultSecret

from labslurm.catalog.bundle import ROLES
from labslurm.errors import LabslurmError
from labslurm.transport.alike import Hosts, Work, gathered
from labslurm.transport.pool import ConnectionPool
from labslurm.transport.relay import Relay
from labslurm.transport.variables import as_yaml

_IDLE_EVENTS = ("playbook_on_play_start", "playbook_on_no_hosts_matched")
ANSIBLE_CFG = """\
[defaults]
interpreter_python = auto_silent
inventory_unparsed_is_failed = true
nocolor = true
# Not in the home folder, which root cannot read on some file servers.
remote_tmp = /var/tmp
internal_poll_interval = 0.005
[inventory]
enable_plugins = labslurm_yaml
host_pattern_mismatch = ignore
unparsed_is_failed = true
"""


def _inventory(work: Work, pythons: Mapping[str, str]) -> str:
    hosts: dict[str, dict[str, Any]] = {host: {"ansible_python_interpreter": pythons[host]} for host in work}
    groups: dict[str, Any] = {}
    for host, roles in work.items():
        for role, variables in roles.items():
            hosts[host].update(variables)
            groups.setdefault(f"labslurm_{role}", {"hosts": {}})["hosts"][host] = None
    return as_yaml({"all": {"vars": {"ansible_connection": "labslurm_agent"}, "hosts": hosts, "children": groups}})


def _name(hosts: Hosts, number: int) -> str:
    return hosts[0] if len(hosts) == 1 else f"{hosts[0]}+{len(hosts) - 1}_alike_{number}"


def _environment(folder: Path) -> dict[str, str]:
    # The administrator's Ansible settings have already gone into the connections; the rest would change our plays.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    user_scripts = sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))
    return {
        **inherited,
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), user_scripts, os.environ.get("PATH", os.defpath)]),
        "PYTHONWARNINGS": "ignore",  # What Ansible's libraries tell its developers is no help to our user.
        "LC_ALL": "C.UTF-8",
        "ANSIBLE_CONFIG": str(folder / "ansible.cfg"),
        "ANSIBLE_ROLES_PATH": str(ROLES),
        "ANSIBLE_CONNECTION_PLUGINS": str(Path(__file__).with_name("connection_plugins")),
        "ANSIBLE_INVENTORY_PLUGINS": str(Path(__file__).with_name("inventory_plugins")),
        "ANSIBLE_LOCAL_TEMP": str(folder / "tmp"),
        "LABSLURM_RELAY": str(folder / "relay"),
    }


class _Watcher:
    """Follows Ansible's events: logs them, reports progress and keeps the failures."""

    def __init__(self, pool: ConnectionPool, on_task: Callable[[str], None], echo: Callable[[str], None]) -> None:
        self.pool, self.on_task, self.echo = pool, on_task, echo
        self.failures: dict[tuple[str, tuple[str, ...]], list[str]] = {}
        self.output: list[str] = []
        self.played: set[tuple[str, str]] = set()  # hosts, each with a group whose play has reached it

    def __call__(self, event: dict[str, Any]) -> bool:
        data = event.get("event_data", {})
        if (text := event.get("stdout", "").strip()) and event["event"] not in _IDLE_EVENTS:
            self.output.append(text)
            self.pool.log.write(text)
            self.echo(text)
        if event["event"] == "playbook_on_task_start" and "validate_argument_spec" not in data["task_action"]:
            self.on_task(data["task"])
        elif event["event"] == "runner_on_start":
            self.played.add((data["host"], data["play_pattern"]))
        elif event["event"] in ("runner_on_failed", "runner_on_unreachable"):
            self.failures.setdefault((data["task"], _words(data["res"])), []).append(data["host"])
        return False  # Keeps the event, with its results, off the disk.

    def error(self, relay: Relay) -> LabslurmError:
        if not self.failures:
            return LabslurmError("Ansible could not run the roles", "Run again with -v.", self.output[-6:])
        causes = []
        for (task, _), names in self.failures.items():
            hosts = [host for name in names for host in relay.failed_on.get(name) or relay.hosts.get(name, (name,))]
            causes.append(f'{", ".join(hosts)}: "{task}" failed')
        evidence = [line for _, words in self.failures for line in words]
        return LabslurmError("; ".join(causes), "Fix that, then run the same command again.", evidence)


def _words(result: Mapping[str, Any]) -> tuple[str, ...]:
    result = next((item for item in result.get("results", ()) if item.get("failed")), result)
    if crash := str(result.get("module_stderr") or "").strip():
        return (crash.splitlines()[-1][:300],)
    text = str(result.get("stderr") or result.get("msg") or "The task handles a secret, so its output is hidden.")
    return tuple(line[:300] for line in text.splitlines() if line.strip())[-10:]


def playbook_for(work: Work, order: Collection[str], stops_all: bool = False) -> str:
    """A host is in the group labslurm_<role> when that role has work to do there."""
    wanted = {role for roles in work.values() for role in roles}
    if missing := wanted.difference(order):
        raise LabslurmError(f"no feature declares the role {min(missing)}", "Add it to that feature's `roles`.")
    play = {"gather_facts": False, "any_errors_fatal": stops_all}

    def importing(role: str) -> list[object]:
        # Checking its variables would be one more task on each host. The tests hold labslurm's to the roles' specs.
        return [{"ansible.builtin.import_role": {"name": role, "rolespec_validate": False}}]

    return json.dumps(
        [{"name": it, "hosts": f"labslurm_{it}", "tasks": importing(it), **play} for it in order if it in wanted]
    )


def run_roles(
    pool: ConnectionPool,
    work: Work,
    order: Collection[str],
    on_task: Callable[[str], None],
    echo: Callable[[str], None],
    may_share: Collection[tuple[str, str]] = (),
) -> None:
    import ansible_runner  # Late, since most runs play no role.

    together = gathered(work, may_share, {host: pool[host].python for host in work})
    relay = Relay(pool, {_name(hosts, number): hosts for number, hosts in enumerate(together)})
    work = {name: together[hosts] for name, hosts in relay.hosts.items()}
    pythons = {name: pool[hosts[0]].python for name, hosts in relay.hosts.items()}
    # Else a host that has failed under one name would go on under another.
    stops_all = any(len(hosts) > 1 for hosts in together)
    watcher = _Watcher(pool, on_task, echo)
    # The inventory holds secrets, so it reaches the disk only under a password that is never stored.
    password = secrets.token_hex(32)
    vault = VaultLib([("default", VaultSecret(password.encode()))])
    with tempfile.TemporaryDirectory(dir=pool.folder, ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "ansible.cfg").write_text(ANSIBLE_CFG)
        (folder / "plays.yml").write_text(playbook_for(work, order, stops_all))
        (folder / "hosts.yml").write_bytes(vault.encrypt(_inventory(work, pythons)))
        config = ansible_runner.RunnerConfig(
            private_data_dir=name,
            playbook=str(folder / "plays.yml"),
            inventory=str(folder / "hosts.yml"),
            cmdline="--ask-vault-pass",
            passwords={r"Vault password:\s*$": password},
            settings={"pexpect_timeout": 0.2},
            forks=pool.forks,
            suppress_env_files=True,
        )
        config.prepare()
        config.suppress_ansible_output = config.suppress_output_file = True
        own = {key: value for key, value in config.env.items() if os.environ.get(key) != value}
        config.env = {**own, **_environment(folder)}
        over = threading.Event()
        runner = ansible_runner.Runner(
            config, event_handler=watcher, cancel_callback=lambda: over.is_set() or pool.stopped()
        )
        # In a thread, so that after Ctrl-C it is still there to stop Ansible before its folder is removed.
        with relay.listening(folder / "relay"), ThreadPoolExecutor(1) as thread:
            try:
                thread.submit(runner.run).result()
            finally:
                over.set()
    if runner.rc != 0:
        pool.check()
        raise watcher.error(relay)
    # Ansible succeeds where a play matches no host, and the role would be stamped as done.
    for host, role in ((host, role) for host, roles in work.items() for role in roles):
        if (host, f"labslurm_{role}") not in watcher.played:
            raise LabslurmError(f"{host}: Ansible did not run the role {role}", "Run again with -v.")
