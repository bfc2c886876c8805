"""Which Debian mirrors the hosts use: those of this machine's apt, or the ones that the user names."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from labslurm.errors import InputError
from labslurm.sandbox.system import run

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_SUITES = {"bullseye", "bookworm", "trixie", "forky", "sid", "oldstable", "stable", "testing", "unstable"}
# A snapshot mirror is usable only with these turned off, so the hosts follow this machine.
_INHERITED_OPTIONS = ("Acquire::Check-Valid-Until", "Acquire::Check-Date")


@dataclass(frozen=True)
class Mirrors:
    main: str
    security: str | None = None
    apt_options: dict[str, str] = field(default_factory=dict)

    @property
    def urls(self) -> list[str]:
        return [self.main, self.security] if self.security else [self.main]

    def sources(self, release: str) -> list[str]:
        lines = [f"deb {self.main} {release} main", f"deb {self.main} {release}-updates main"]
        return [*lines, f"deb {self.security} {release}-security main"] if self.security else lines

    def as_hosts_see_them(self) -> "Mirrors":
        return Mirrors(plain_http(self.main), self.security and plain_http(self.security), self.apt_options)


def plain_http(url: str) -> str:
    """Hosts speak plain HTTP to the package cache, which speaks TLS to a mirror that wants it."""
    return "http://" + url.split("://", 1)[1]


def choose(main: str | None, security: str | None) -> Mirrors:
    if not main and shutil.which("apt-get"):
        # Without fetched lists apt knows no origins, only the addresses in its sources.
        for flags in ((), ("--no-release-info",)):
            main, found_security = debian_mirrors_in(run("apt-get", "indextargets", *flags, check=False))
            if main:
                security = security or found_security
                break
    if not main:
        raise InputError(
            "This machine's apt uses no Debian mirror.",
            "Name one with --mirror URL, and one for security updates with --security-mirror URL.",
        )
    options = {option: value for option in _INHERITED_OPTIONS if (value := _apt_setting(option))}
    return Mirrors(_checked(main), _checked(security) if security else None, options)


def debian_mirrors_in(index_targets: str) -> tuple[str | None, str | None]:
    """Pick the main and the security mirror out of what `apt-get indextargets` prints."""
    main = security = None
    for stanza in index_targets.split("\n\n"):
        fields = dict(line.split(": ", 1) for line in stanza.splitlines() if ": " in line)
        url = fields.get("Repo-URI", "").rstrip("/")
        named_like_debian = url.endswith(("/debian", "/debian-security")) or url.startswith("mirror+file:")
        from_debian = fields["Origin"] == "Debian" if "Origin" in fields else named_like_debian
        if not from_debian or fields.get("Component") != "main" or not url.startswith(("http", "mirror+file:")):
            continue
        suite, _, pocket = fields.get("Release", "").partition("-")
        if suite in _SUITES and not pocket:
            main = main or _first_of_list(url)
        elif suite in _SUITES and pocket == "security":
            security = security or _first_of_list(url)
    return main, security


def outward_proxies() -> dict[str, str]:
    """The proxies through which this machine reaches a mirror, as environment variables."""
    found = {
        f"{scheme}_proxy": _apt_setting(f"Acquire::{scheme}::Proxy") or os.environ.get(f"{scheme}_proxy", "")
        for scheme in ("http", "https")
    }
    found["no_proxy"] = os.environ.get("no_proxy", "")
    return {variable: value for variable, value in found.items() if value not in ("", "DIRECT", "false")}


def _apt_setting(option: str) -> str:
    if not shutil.which("apt-config"):
        return ""
    return run("apt-config", "dump", "--format", "%v%n", option).partition("\n")[0]


def _first_of_list(url: str) -> str | None:
    """Debian's cloud images keep their mirrors' addresses in a file."""
    if not url.startswith("mirror+file:"):
        return url
    words = Path(urlsplit(url).path).read_text().split()
    return next((word for word in words if word.startswith("http")), None)


def _checked(url: str) -> str:
    scheme, _, rest = url.partition("://")
    if scheme not in ("http", "https") or not rest.strip("/") or "@" in rest or url.split() != [url]:
        raise InputError(
            "A mirror must be an http:// or https:// address, with no password in it.",
            "Give --mirror the address of the folder that holds dists/ and pool/.",
        )
    return url.rstrip("/")
