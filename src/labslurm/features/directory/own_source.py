"""Where `labslurm user` sends a password: to the servers that labslurm.yml names, whatever the record says."""

from labslurm.errors import InputError
from labslurm.features.directory import certificates
from labslurm.features.directory.source import Source
from labslurm.inventory.model import Spec


def own_source(spec: Spec, installed: Source) -> Source:
    """The cluster's outside directory, as the administrator's own files tell how to reach it and whom to trust."""
    own = spec.config.directory
    if own is None or (own.type, own.base) != (installed.kind, installed.config.base):
        raise _not_own(spec)
    ca = certificates.read_ca(own.ca_cert) if own.ca_cert else ""
    return Source(own, tuple(dict.fromkeys(own.uri)), own.base or "", own.bind_dn, ca=ca, trusts_host=False)


def require_same_kind(spec: Spec, installed: Source) -> None:
    """Else the password of an administrator of AD could be taken for a new user's, and sent to the controller."""
    if spec.config.directory and spec.config.directory.type != installed.kind:
        raise _not_own(spec)


def _not_own(spec: Spec) -> InputError:
    return InputError(
        f"{spec.config_path or 'labslurm.yml'} does not describe the directory that the controller names, and only "
        "your own file may choose a password, a CA and the server that gets the password (nothing was changed)",
        "Put that directory's settings under `directory:` there, or run `labslurm install` to apply yours.",
    )
