"""Recording host keys, and installing the administrator's own key where a password is given."""

from collections.abc import Callable, Mapping

from labslurm.checks.finding import Finding
from labslurm.errors import LabslurmError
from labslurm.inventory.model import Connection
from labslurm.transport import first_contact
from labslurm.transport.first_contact import Route

Say = Callable[[str], None]
Agree = Callable[[str], bool]


def trust_hosts(connections: Mapping[str, Connection], say: Say, agree: Agree) -> list[Finding]:
    faults: list[Finding] = []
    met: set[str] = set()

    def meet(name: str, connection: Connection) -> None:
        route = first_contact.route_to(connection)
        if route.jump and route.jump.address not in met:
            met.add(route.jump.address)
            meet(f"{route.jump.address} (the jump host)", route.jump)
        _trust(name, route, connection.password, say, agree)

    for name, connection in connections.items():
        try:
            if not connection.local:
                meet(name, connection)
        except LabslurmError as error:
            faults.append(Finding.from_error("trust", name, error))
    return faults


def _trust(name: str, route: Route, password: str | None, say: Say, agree: Agree) -> None:
    known = first_contact.known_keys(route)
    with first_contact.handshake(route) as transport:
        key = transport.get_remote_server_key()
    shown = f"{name}: {key.get_name()} {key.fingerprint}"
    if key.get_base64() in known:
        say(f"{shown} (known)")
    elif known:
        raise LabslurmError(
            f"its SSH host key has changed, to {key.fingerprint}",
            f"If it was reinstalled, run `ssh-keygen -f {route.known_hosts[0]} -R '{route.key_name}'` and then this "
            "again. If not, find out who answers at its address.",
        )
    else:
        say(f"{shown} (new)")
        if not agree(f"Is that the key of {name}?"):
            raise LabslurmError(
                "its host key was not recorded",
                "Compare it with `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` there, then agree or pass --yes.",
            )
        first_contact.record_key(route, key)
    if password is not None:
        public = first_contact.public_key(route)
        # A new connection, since sshd does not wait for as long as a person may take to answer.
        with first_contact.handshake(route) as transport:
            if transport.get_remote_server_key() != key:
                raise LabslurmError("its SSH host key has just changed", "Find out who answers at its address.")
            first_contact.install_key(transport, route, password, public)
        say(f"{name}: {route.user} now accepts {public}")
