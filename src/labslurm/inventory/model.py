"""The inventory and labslurm.yml as finished values."""

from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path

from labslurm.config.model import Config


@dataclass(frozen=True)
class Connection:
    """How to reach a host. What is None is left to OpenSSH and ~/.ssh/config."""

    address: str
    local: bool = False
    user: str | None = None
    port: int | None = None
    key_file: str | None = None
    ssh_options: tuple[str, ...] = ()
    ssh_executable: str = "ssh"
    timeout: int = 10
    python: str | None = None
    become_exe: str = "sudo"
    password: str | None = field(default=None, repr=False)
    become_password: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Host:
    name: str
    connection: Connection
    is_controller: bool = False
    is_compute: bool = False
    is_login: bool = False
    partitions: tuple[str, ...] = ()

    @property
    def slurm_name(self) -> str | None:
        """The inventory name without its domain; None where it is only an address, and the host must be asked."""
        try:
            ip_address(self.name)
        except ValueError:
            short = self.name.partition(".")[0]
            return None if short.lower() == "localhost" else short
        return None


@dataclass(frozen=True)
class Inventory:
    path: Path
    # The cluster's hosts by inventory name: the controller first, then in the file's order.
    hosts: dict[str, Host]
    compute_group: str = "compute"
    # In the file but not in the cluster, and so never contacted.
    others: frozenset[str] = frozenset()
    # The NAME of each partition_NAME group, empty ones too.
    partitions: tuple[str, ...] = ()

    @property
    def controller(self) -> Host:
        return next(host for host in self.hosts.values() if host.is_controller)

    @property
    def compute(self) -> list[Host]:
        return [host for host in self.hosts.values() if host.is_compute]

    @property
    def login(self) -> list[Host]:
        return [host for host in self.hosts.values() if host.is_login]


@dataclass(frozen=True)
class Access:
    """What the command line says about logging in. Inventory variables win over it, as in Ansible."""

    user: str | None = None
    key_file: str | Path | None = None
    password: str | None = field(default=None, repr=False)
    become_password: str | None = field(default=None, repr=False)
    vault_password: str | None = field(default=None, repr=False)
    vault_password_files: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Spec:
    inventory: Inventory
    config: Config
    config_path: Path | None = None
    access: Access = Access()
