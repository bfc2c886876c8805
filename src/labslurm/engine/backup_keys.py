"""The key that opens the nightly backups' copies. It is on the administrator's machine, in a file as age-keygen's."""

import os
import secrets
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from labslurm.config import age_keys
from labslurm.errors import LabslurmError


def key_file() -> Path:
    """The same for every cluster, so that nothing which a host says chooses it."""
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "labslurm/backup-key.txt"


def new_key() -> bytes:
    return secrets.token_bytes(32)


def recipient_of(key: bytes) -> str:
    return age_keys.encode(age_keys.PUBLIC, X25519PrivateKey.from_private_bytes(key).public_key().public_bytes_raw())


def parse_keys(text: str) -> list[bytes]:
    return [key for line in text.splitlines() if (key := age_keys.decode(age_keys.SECRET, line.strip()))]


def own_keys() -> list[bytes]:
    try:
        return parse_keys(key_file().read_text("utf-8", "replace"))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise LabslurmError(f"{key_file()}: {error.strerror}", "Make it readable to you alone.") from None


def save_key(key: bytes) -> None:
    """It is added to the file, so that no key is ever overwritten, and is on the disk before a host hears of it."""
    path = key_file()
    text = f"\n# Opens labslurm's nightly backups.\n# public key: {recipient_of(key)}\n"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "a", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(f"{text}{age_keys.encode(age_keys.SECRET, key)}\n")
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise LabslurmError(
            f"the key for the nightly backups cannot be written to {path}: {error.strerror}",
            "Set XDG_DATA_HOME to a folder that you can write to, or name your own key in backups.recipients.",
        ) from None
