"""Finding Slurm's source: the administrator's own, Debian's or upstream's."""

import base64
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from http.client import HTTPException
from pathlib import Path

from labslurm.catalog.series import PATCHED_SERIES, SERIES, UPSTREAM_SERIES, Series
from labslurm.cluster.record import Build
from labslurm.cluster.series_choice import named_series
from labslurm.cluster.source import describe_build, missing_fixes, series_of, sha256
from labslurm.config.model import Source
from labslurm.engine.context import Context
from labslurm.engine.proxy import open_url, use_proxy
from labslurm.errors import InputError, LabslurmError
from labslurm.phases.debian_source import Unavailable, cached, from_debian, from_own_mirrors
from labslurm.plan.situation import Situation
from labslurm.transport.artifact_cache import ArtifactCache
from labslurm.transport.session import Session

LARGEST_SOURCE = 200 * 2**20


def choose_source(ctx: Context, situation: Situation, is_new: bool) -> Build:
    """A host that runs Debian is asked if there is one, since it has a mirror and Debian's current keys."""
    controller, name = situation.controller, named_series(situation.config)
    debians = [host for host, facts in situation.facts.items() if facts.is_debian]
    host = ctx.pool[debians[0] if debians and controller not in debians else controller]
    use_proxy(ctx)
    finder = SourceFinder(host, bool(debians), ArtifactCache(ctx.pool[controller]), ctx.report.warn, ctx.proxy)
    with ctx.report.phase("Finding Slurm's source"):
        return finder.find(situation.config.slurm.source, SERIES[name] if name else None, is_new)


@dataclass(frozen=True)
class SourceFinder:
    """It never falls back to a source that has vulnerabilities."""

    host: Session
    is_debian: bool
    archives: ArtifactCache
    warn: Callable[[str], None]
    proxy: Mapping[str, str] = field(default_factory=dict, repr=False)

    def find(self, source: Source | None, series: Series | None, is_new: bool) -> Build:
        if source and source.sha256:
            return self._from_archive(series, source.path or str(source.url), source.sha256)
        mirror = source.debian_mirror if source else None
        if series is None:
            return self._without_vulnerabilities(mirror)
        if series.debian_suite and (mirror or self.is_debian):
            return self._debians(series, mirror)
        if series.name == PATCHED_SERIES and is_new:
            raise InputError(
                f"upstream's Slurm {series.name} has known vulnerabilities, and no host has Debian's patched one",
                f"Remove slurm.version from labslurm.yml, to get {UPSTREAM_SERIES}. "
                "Or name a Debian mirror, or an archive of your own, as slurm.source.",
            )
        return self._upstreams(series)

    def _without_vulnerabilities(self, mirror: str | None) -> Build:
        if not (mirror or self.is_debian):
            return self._upstreams(SERIES[UPSTREAM_SERIES])
        try:
            build = self._debians(SERIES[PATCHED_SERIES], mirror)
            if missing := missing_fixes(build):
                raise Unavailable(f"{build.origin} on that mirror lacks the fixes for {', '.join(missing)}")
        except Unavailable as first:
            self.warn(f"{first.cause}; taking upstream's Slurm {UPSTREAM_SERIES} instead")
            try:
                return self._upstreams(SERIES[UPSTREAM_SERIES])
            except Unavailable as second:
                raise LabslurmError(
                    "no Slurm without known vulnerabilities can be had, from Debian or from upstream",
                    "Fix apt on that host. Or in labslurm.yml, name a `proxy`, or another source as slurm.source.",
                    (first.cause, *first.evidence, second.cause, *second.evidence),
                ) from None
        return build

    def _debians(self, series: Series, mirror: str | None) -> Build:
        if mirror:
            return from_debian(series, [f"{mirror} {series.debian_suite}"], self.host, self.archives)
        return from_own_mirrors(series, self.host, self.archives)

    def _upstreams(self, series: Series) -> Build:
        return self._from_archive(series, series.upstream.url, series.upstream.sha256)

    def _from_archive(self, series: Series | None, place: Path | str, digest: str) -> Build:
        if isinstance(place, Path):
            origin, content = place.name, _read(place)
        else:
            origin = _without_secrets(place)
            content = cached(self.archives, digest) or self._download(place, origin)
        if sha256(content) != digest:
            raise InputError(
                f"wrong digest: {origin} has the sha256 {sha256(content)}, not {digest}",
                "Fetch it again from a place that you trust, or correct slurm.source.sha256 in labslurm.yml.",
            )
        build = describe_build(series or series_of(origin, content), origin, content)
        self.archives.put(digest, content)
        return build

    def _download(self, url: str, origin: str) -> bytes:
        """From here, since hosts often have no way out; failing that, from the host."""
        try:
            with open_url(url, self.proxy) as response:
                return response.read(LARGEST_SOURCE)
        except (OSError, HTTPException) as here:
            try:
                return base64.b64decode(self.host.call("download", 900, url=url, limit=LARGEST_SOURCE))
            except LabslurmError as there:
                raise Unavailable(
                    f"{origin} cannot be downloaded",
                    "Name a `proxy` in labslurm.yml, or fetch it by hand and name the file as slurm.source.path.",
                    (f"from here: {here}", there.cause),
                ) from None


def _without_secrets(url: str) -> str:
    return re.sub(r"(?<=//)[^/]*@|\?.*", "", url)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(LARGEST_SOURCE)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}", "Correct slurm.source.path in labslurm.yml.") from None
