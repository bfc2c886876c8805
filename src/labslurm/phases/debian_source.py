"""Debian's source package of Slurm, with its security patches, fetched by a host's apt."""

import base64
import re

from labslurm.catalog.series import Series
from labslurm.cluster.record import Build
from labslurm.cluster.source import describe_build, security_patches, sha256
from labslurm.errors import LabslurmError
from labslurm.facts.output import Output
from labslurm.transport.artifact_cache import ArtifactCache
from labslurm.transport.session import Session

DEBIAN_PACKAGE = "slurm-wlm"
_DEBIAN_SUITE = re.compile(r"(?:bookworm|trixie|forky|duke|oldstable|stable|testing)(-updates|-security|)")
_FIELDS = "$(REPO_URI) $(RELEASE) $(COMPONENT) $(ORIGIN)"
# Not "is not signed", which apt also says of a mirror that answers 403.
_TAMPERING = re.compile(r"NO_PUBKEY|BADSIG|EXPKEYSIG|signature|Hash Sum mismatch", re.IGNORECASE)
_REMEDY = "Check that host's way to its mirror. Or in labslurm.yml, name a `proxy`, or another source as slurm.source."


class Unavailable(LabslurmError):
    """A source cannot be had. Unlike a wrong digest or signature, this lets another be tried."""


class Tampered(LabslurmError):
    """A signature or a digest is not Debian's."""


def cached(archives: ArtifactCache, digest: str) -> bytes | None:
    content = archives.path(digest).read_bytes() if archives.has(digest) else None
    return content if content and sha256(content) == digest else None


def from_own_mirrors(series: Series, host: Session, archives: ArtifactCache) -> Build:
    """Vendors name their suites `stable main` too, and apt knows who is who only once it has fetched the lists."""
    sources = _rows(host.run("apt-get", "indextargets", "--no-release-info", "--format", _FIELDS).stdout)
    origins = _rows(host.run("apt-get", "indextargets", "--format", _FIELDS).stdout)
    mirrors = _mirrors(host, str(series.debian_suite), sources, origins)
    try:
        return from_debian(series, mirrors, host, archives)
    except Tampered:
        # It may be the signature of a vendor that was taken for a mirror.
        origins = _rows(host.call("apt_origins", 400, fields=_FIELDS))
        if (fewer := _mirrors(host, str(series.debian_suite), sources, origins)) == mirrors:
            raise
        return from_debian(series, fewer, host, archives)


def _rows(listing: str) -> list[list[str]]:
    return [row for line in listing.splitlines() if len(row := line.split(maxsplit=3)) == 4]


def _mirrors(host: Session, suite: str, sources: list[list[str]], origins: list[list[str]]) -> list[str]:
    """A mirror of one release of Debian carries the others too."""
    debians = {uri for uri, _, _, origin in origins if origin.startswith("Debian")}
    vendors = {uri for uri, *_ in origins} - debians
    mirrors = [
        f"{uri} {suite}{own[1]}"
        for uri, release, component, _ in sources
        if uri not in vendors and component == "main" and (own := _DEBIAN_SUITE.fullmatch(release))
        # Beside a known mirror, one that apt could not read is a vendor's, unless it is named as only Debian's are.
        if uri in debians or not debians or own[1]
    ]
    if not mirrors:
        raise Unavailable(f"{host.name}: apt has no mirror of Debian", _REMEDY)
    return list(dict.fromkeys(mirrors))


def from_debian(series: Series, mirrors: list[str], host: Session, archives: ArtifactCache) -> Build:
    def ask(fetch: bool) -> tuple[str, dict[str, str]]:
        answer = host.call("apt_source", 1000, package=DEBIAN_PACKAGE, repositories=mirrors, fetch=fetch)
        result = Output(**answer["result"])
        if result.ok:
            return result.stdout, answer["files"]
        if _TAMPERING.search(result.stderr):
            cause = f"{host.name}: the source package does not bear Debian's signature"
            remedy = "Check the mirror, and the proxy if there is one."
            if "NO_PUBKEY" in result.stderr:
                remedy += " If they are right, install a newer debian-archive-keyring there: Ubuntu 22.04's is too old."
            raise Tampered(cause, remedy, result.last_lines(3))
        cause = f"{host.name}: apt cannot fetch Debian's source package"
        raise Unavailable(cause, _REMEDY, result.last_lines(3))

    listed = re.findall(r"^'.*' (\S+\.tar\.\w+) \d+ SHA256:(\w+)$", ask(fetch=False)[0], re.MULTILINE)
    contents = {name: cached(archives, digest) for name, digest in listed}
    if not contents or None in contents.values():
        contents = {name: base64.b64decode(content) for name, content in ask(fetch=True)[1].items()}
    files = {name: content for name, content in contents.items() if content and ".tar." in name}
    upstream = next(content for name, content in files.items() if re.search(r"\.orig\.tar\.\w+$", name))
    packaging = next(name for name in files if ".debian.tar." in name)
    patches = security_patches(files[packaging])
    for content in (*files.values(), *(patch for _, patch in patches)):
        archives.put(sha256(content), content)
    return describe_build(series, f"Debian's {packaging.partition('.debian.')[0]}", upstream, patches)
