"""The playbooks and roles that ship with labslurm."""

import hashlib
from collections.abc import Collection
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# A wheel carries them inside the package; a checkout has them at its top.
_ROOT = _PACKAGE / "ansible" if (_PACKAGE / "ansible").is_dir() else _PACKAGE.parents[1]
PLAYBOOKS = _ROOT / "playbooks"
ROLES = _ROOT / "roles"
_PLAYBOOK_ORDER = ("slurm", "hooks", "directory", "access", "storage", "software", "smt", "accounting", "power")


def playbooks_for(roles: Collection[str]) -> list[Path]:
    """The playbooks that run these roles. Loading the others would only cost time."""
    order = {name: index for index, name in enumerate(_PLAYBOOK_ORDER)}
    return [
        path
        for path in sorted(PLAYBOOKS.glob("*.yml"), key=lambda path: (order.get(path.stem, len(order)), path.stem))
        if any(f"hosts: labslurm_{role}\n" in path.read_text("utf-8") for role in roles)
    ]


@cache
def role_digest(role: str) -> str:
    """Changes with the role's own files, so that a newer labslurm runs the roles that it changed."""
    digest = hashlib.sha256()
    for path in sorted((ROLES / role).rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(str(path.relative_to(ROLES)).encode() + path.read_bytes())
    return digest.hexdigest()
