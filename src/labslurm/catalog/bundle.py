"""The playbooks and roles that ship with labslurm."""

from collections.abc import Collection
from functools import cache
from pathlib import Path

import yaml

from labslurm.errors import LabslurmError

_PACKAGE = Path(__file__).parents[1]
# A wheel carries them inside the package; a checkout has them at its top.
_ROOT = _PACKAGE / "ansible" if (_PACKAGE / "ansible").is_dir() else _PACKAGE.parents[1]
PLAYBOOKS = _ROOT / "playbooks"
ROLES = _ROOT / "roles"
AGENT, ONHOST = _PACKAGE / "agent", _PACKAGE / "onhost"
_PLAYBOOK_ORDER = ("slurm", "hooks", "directory", "access", "storage", "software", "smt", "accounting", "power")


def playbooks_for(roles: Collection[str]) -> list[Path]:
    """The playbooks that run these roles. Loading the others would only cost time."""
    order = {name: index for index, name in enumerate(_PLAYBOOK_ORDER)}
    playbooks = _playbooks_by_role()
    if missing := sorted(set(roles) - playbooks.keys()):
        raise LabslurmError(f"no playbook runs the role {missing[0]}", "This copy of labslurm is broken: reinstall it.")
    return sorted({playbooks[role] for role in roles}, key=lambda path: (order.get(path.stem, len(order)), path.stem))


@cache
def _playbooks_by_role() -> dict[str, Path]:
    return {
        role: path
        for path in PLAYBOOKS.glob("*.yml")
        for play in yaml.safe_load(path.read_bytes())
        for role in play.get("roles", ())
        if play["hosts"] == f"labslurm_{role}"
    }
