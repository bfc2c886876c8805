"""Only the administrator's own labslurm.yml chooses a local secret or file, and the server that is given a secret.

The settings in the record, in its history and in a backup come from a host.
"""

from labslurm.errors import InputError
from labslurm.parts.directory import certificates
from labslurm.parts.directory.source import Source
from labslurm.spec.identity import Directory
from labslurm.spec.model import Spec


def recipient(config: Directory) -> tuple[object, ...]:
    """Who gets the bind password, and how."""
    return config.type, config.uri, config.insecure_no_tls, config.bind_dn, config.base


def own_directory(spec: Spec, wanted: Directory) -> Directory | None:
    """The administrator's own settings, if they are for the same servers and account."""
    own = spec.config.directory
    return own if own and recipient(own) == recipient(wanted) else None


def own_source(spec: Spec, installed: Source) -> Source:
    """The cluster's outside directory, as the administrator's own files tell how to reach it and whom to trust."""
    own = spec.config.directory
    if own is None or (own.type, own.base) != (installed.kind, installed.config.base):
        raise not_own(spec)
    ca = certificates.read_ca(own.ca_cert) if own.ca_cert else ""
    return Source(own, tuple(dict.fromkeys(own.uri)), own.base or "", own.bind_dn, ca=ca, trusts_host=False)


def require_same_kind(spec: Spec, installed: Source) -> None:
    """Else the password of an administrator of AD could be taken for a new user's, and sent to the controller."""
    if spec.config.directory and spec.config.directory.type != installed.kind:
        raise not_own(spec)


def not_own(spec: Spec) -> InputError:
    return InputError(
        f"{spec.config_path or 'labslurm.yml'} does not describe the directory that the controller names, and only "
        "your own file may choose a password, a CA and the server that gets the password (nothing was changed)",
        "Put that directory's settings under `directory:` there, or run `labslurm install` to apply yours.",
    )
