"""Where the roles and the hosts' programs are."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# A wheel carries them inside the package; a checkout has them at its top.
_ROOT = _PACKAGE / "ansible" if (_PACKAGE / "ansible").is_dir() else _PACKAGE.parents[1]
ROLES = _ROOT / "roles"
AGENT, ONHOST = _PACKAGE / "agent", _PACKAGE / "onhost"
