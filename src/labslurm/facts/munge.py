"""Whether a host's munge gives its key away to local users."""

import re

KEY_LEAK, _FIXED_IN = "CVE-2026-25506", (0, 5, 18)
_CHANGELOG = "/usr/share/doc/munge/changelog.Debian.gz"
# Its version, and how often its changelog names the fix. Distributions patch old versions, and say so there.
SHOW_MUNGE = (
    "sh",
    "-c",
    "dpkg-query --show --showformat '${db:Status-Status} ${Version}\\n' munge &&"
    f" test -e {_CHANGELOG} && zgrep -c {KEY_LEAK} {_CHANGELOG}",
)


def leaking_version(shown: str) -> str | None:
    """A slim system has no changelog. There, only a package without any security update is known to lack the fix."""
    found = re.match(r"installed ((?:\d+:)?(\d+)\.(\d+)\.(\d+)[\w.+~-]*)\n(\d+)?", shown)
    if not found or tuple(map(int, found.group(2, 3, 4))) >= _FIXED_IN:
        return None
    patched = int(found[5]) if found[5] else re.search(r"deb\d+u|ubuntu", found[1])
    return None if patched else found[1]
