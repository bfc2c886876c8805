"""Giving hosts the traits of Ubuntu servers that have been in use for years. guest/lived-in.sh makes each trait."""

import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from labslurm.sandbox import paths, power
from labslurm.sandbox.state import SUDO_PASSWORD, Host, Sandbox
from labslurm.sandbox.system import logged_failure

EVERYWHERE = (
    *("ufw", "timesyncd", "more_interfaces", "sshd_drop_ins", "dead_sources", "libmysqlclient_dev"),
    *("closed_homes", "strict_umask", "noexec_tmp"),
)
CONTROLLER = ("mysql", "cloud_init", "ids_taken", "old_pam_auth_update")
# The other hosts get these in turn. A broken package comes last, as it fails every later run of apt.
IN_TURN = (
    ("needrestart", "unattended_upgrades", "ssh_socket", "lmod", "student_on_card", "broken_dkms"),
    ("korean", "conda_and_banner", "sudo_rs", "sudo_password"),
)
PACKAGES = {
    "ufw": "ufw",
    "timesyncd": "systemd-timesyncd",
    "mysql": "mysql-common",
    "cloud_init": "cloud-init",
    "needrestart": "needrestart",
    "unattended_upgrades": "unattended-upgrades",
    "lmod": "lmod",
    "korean": "locales",
}


def traits_at(position: int, count: int) -> list[str]:
    """The traits of one of `count` hosts, of which the first is the controller. Together they have them all."""
    if position == 0:
        return [*EVERYWHERE, *CONTROLLER]
    groups = IN_TURN if count <= len(IN_TURN) else [IN_TURN[(position - 1) % len(IN_TURN)]]
    return [*EVERYWHERE, *(trait for group in groups for trait in group)]


def lacking(sandbox: Sandbox, hosts: Sequence[Host]) -> list[Host]:
    return [host for host in hosts if host.traits and not (sandbox.host_folder(host) / "lived-in").exists()]


def apply(sandbox: Sandbox, hosts: Sequence[Host]) -> None:
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(partial(_apply, sandbox), lacking(sandbox, hosts)))


def _apply(sandbox: Sandbox, host: Host) -> None:
    folder = sandbox.host_folder(host)
    variables = {
        "PACKAGES": " ".join(PACKAGES[trait] for trait in host.traits if trait in PACKAGES),
        "NUMBER": sandbox.address(host).rpartition(".")[2],
        "PASSWORD": SUDO_PASSWORD,
    }
    # Not through SSH and sudo, which some of the traits change.
    inside = ["nsenter", f"--target={power.init_pid(sandbox, host)}", "--mount", "--pid", "--root", "--wd"]
    unit = ["systemd-run", "--wait", "--pipe", "--collect", "--quiet"]
    unit += [f"--setenv={name}={value}" for name, value in variables.items()]
    done = subprocess.run(
        [*inside, *unit, "bash", "-s", *host.traits],
        input=(paths.GUEST_FILES / "lived-in.sh").read_bytes(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    (log := folder / "lived-in.log").write_bytes(done.stdout)
    if done.returncode != 0:
        raise logged_failure(f"{host.name} could not be given its traits.", log)
    (folder / "lived-in").touch()
