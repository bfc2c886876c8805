"""Finding Slurm's source: the administrator's own, else Debian's, else upstream's."""

import base64
import re
import urllib.request
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path

from labslurm.catalog.series import SERIES, Series
from labslurm.cluster.record import Build
from labslurm.cluster.source import describe_build, security_patches, sha256
from labslurm.errors import InputError, LabslurmError
from labslurm.facts.output import Output
from labslurm.operations.run import Run
from labslurm.plan.situation import Situation
from labslurm.remote.archives import Archives
from labslurm.remote.session import Session
from labslurm.spec.config import Source

LARGEST_SOURCE = 200 * 2**20
DEBIAN_PACKAGE = "slurm-wlm"
_DEBIAN_SUITE = re.compile(r"(?:bookworm|trixie|forky|duke|oldstable|stable|testing)(-updates|-security|)")
_TAMPERING = re.compile(r"NO_PUBKEY|BADSIG|EXPKEYSIG|not signed|signature|Hash Sum mismatch", re.IGNORECASE)


class Unavailable(LabslurmError):
    """A source cannot be had. Unlike a wrong digest or signature, this lets the next one be tried."""


def choose_source(run: Run, situation: Situation) -> Build:
    """A host that runs Debian is asked if there is one, since it has a mirror and Debian's current keys."""
    slurm, controller = situation.config.slurm, situation.controller
    debians = [name for name, facts in situation.facts.items() if facts.distribution.startswith("debian")]
    host = run.fleet[debians[0] if debians and controller not in debians else controller]
    with run.report.phase("Finding Slurm's source"):
        return find_source(slurm.source, SERIES[slurm.version], host, Archives(run.fleet[controller]), run.report.warn)


def find_source(
    source: Source | None, series: Series, host: Session, archives: Archives, warn: Callable[[str], None]
) -> Build:
    if source and source.sha256:
        return _from_archive(series, source.path or str(source.url), source.sha256, host, archives)
    if series.debian_suite is None:
        if source or series.upstream is None:
            raise InputError(
                f"Slurm {series.name} needs an archive of your own: Debian has no source package of it"
                + ("" if series.upstream else ", and labslurm knows the digest of none of its releases"),
                "Get one from SchedMD, and name it in labslurm.yml as slurm.source, with path and sha256.",
            )
        return _from_archive(series, series.upstream.url, series.upstream.sha256, host, archives)
    if source:
        return _from_debian(series, [f"{source.debian_mirror} {series.debian_suite}"], host, archives)
    try:
        return _from_debian(series, _own_mirrors(host, series.debian_suite), host, archives)
    except Unavailable as error:
        if series.upstream is None:
            raise
        warn(
            f"{error.cause}; trying upstream's archive, which lacks Debian's security patches. "
            "To have them, name a Debian mirror as slurm.source.debian_mirror in labslurm.yml"
        )
        try:
            return _from_archive(series, series.upstream.url, series.upstream.sha256, host, archives)
        except Unavailable as second:
            raise LabslurmError(
                "Slurm's source cannot be had from Debian or from upstream",
                "Mend apt on that host, or name an archive or a Debian mirror under slurm.source in labslurm.yml.",
                (*error.evidence, *second.evidence),
            ) from None


def _from_archive(series: Series, place: Path | str, digest: str, host: Session, archives: Archives) -> Build:
    origin = place.name if isinstance(place, Path) else _without_secrets(place)
    content = _read(place) if isinstance(place, Path) else _cached(archives, digest) or _download(place, origin, host)
    if sha256(content) != digest:
        raise InputError(
            f"wrong digest: {origin} has the sha256 {sha256(content)}, not {digest}",
            "Fetch it again from a place that you trust, or correct slurm.source.sha256 in labslurm.yml.",
        )
    build = describe_build(series, origin, content)
    archives.put(digest, content)
    return build


def _without_secrets(url: str) -> str:
    return re.sub(r"(?<=//)[^/]*@|\?.*", "", url)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(LARGEST_SOURCE)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}", "Correct slurm.source.path in labslurm.yml.") from None


def _cached(archives: Archives, digest: str) -> bytes | None:
    content = archives.path(digest).read_bytes() if archives.has(digest) else None
    return content if content and sha256(content) == digest else None


def _download(url: str, origin: str, host: Session) -> bytes:
    """From here, since hosts often have no way out; failing that, from the host."""
    try:
        with urllib.request.urlopen(url, timeout=30) as response:
            return bytes(response.read(LARGEST_SOURCE))
    except (OSError, HTTPException) as here:
        try:
            return base64.b64decode(host.call("download", 900, url=url, limit=LARGEST_SOURCE))
        except LabslurmError as there:
            raise Unavailable(
                f"{origin} cannot be downloaded",
                "Fetch it by hand, and name the file as slurm.source.path in labslurm.yml.",
                (f"from here: {here}", there.cause),
            ) from None


def _own_mirrors(host: Session, suite: str) -> list[str]:
    """A mirror of one release of Debian carries the others too."""
    listing = host.run(
        "apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE) $(COMPONENT)"
    )
    rows = [line.split() for line in listing.stdout.splitlines()]
    mirrors = [
        f"{row[0]} {suite}{own[1]}"
        for row in rows
        if len(row) == 3 and row[2] == "main" and (own := _DEBIAN_SUITE.fullmatch(row[1]))
    ]
    if not mirrors:
        raise Unavailable(f"{host.name}: apt has no mirror of Debian")
    return list(dict.fromkeys(mirrors))


def _from_debian(series: Series, mirrors: list[str], host: Session, archives: Archives) -> Build:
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
            raise LabslurmError(cause, remedy, result.last_lines(3))
        cause = f"{host.name}: apt cannot fetch Debian's source package"
        raise Unavailable(cause, "Check that host's way to the mirror.", result.last_lines(3))

    listed = re.findall(r"^'.*' (\S+\.tar\.\w+) \d+ SHA256:(\w+)$", ask(fetch=False)[0], re.MULTILINE)
    contents = {name: _cached(archives, digest) for name, digest in listed}
    if not contents or None in contents.values():
        contents = {name: base64.b64decode(content) for name, content in ask(fetch=True)[1].items()}
    files = {name: content for name, content in contents.items() if content and ".tar." in name}
    upstream = next(content for name, content in files.items() if re.search(r"\.orig\.tar\.\w+$", name))
    packaging = next(name for name in files if ".debian.tar." in name)
    patches = security_patches(files[packaging])
    for content in (*files.values(), *(patch for _, patch in patches)):
        archives.put(sha256(content), content)
    return describe_build(series, f"Debian's {packaging.partition('.debian.')[0]}", upstream, patches)
