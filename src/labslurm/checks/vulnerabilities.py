"""The known vulnerabilities of a cluster's Slurm and munge, and the commands that close them."""

from collections.abc import Iterator, Mapping

from labslurm.catalog.series import PATCHED_SERIES, SERIES, UPSTREAM_SERIES, hops
from labslurm.checks.finding import Finding
from labslurm.cluster.record import Build
from labslurm.cluster.source import missing_fixes
from labslurm.config.model import Config
from labslurm.facts.host import HostFacts
from labslurm.facts.munge import KEY_LEAK

SLURM_VULNERABLE = "slurm-vulnerable"
_WORST = "CVE-2026-65108"


def check_slurm(build: Build, config: Config, facts: Mapping[str, HostFacts], is_new: bool) -> Iterator[Finding]:
    if not (missing := missing_fixes(build)):
        return
    cause = f"Slurm {build.version} ({build.origin}) lacks the security fixes for {', '.join(missing)}"
    if _WORST in missing:
        cause += ", so any user can overflow a buffer in a root process"
    if is_new:
        remedy = "For a build that has them, remove slurm.version and slurm.source from labslurm.yml."
    else:
        source = config.slurm.source
        has_debian = bool(source and source.debian_mirror) or any(host.is_debian for host in facts.values())
        remedy = _upgrades(build.series, has_debian, has_own_archive=bool(source and source.sha256))
    yield Finding(SLURM_VULNERABLE, (), cause, remedy, severity="warning")


def _upgrades(series: str, has_debian: bool, has_own_archive: bool) -> str:
    goal = PATCHED_SERIES if has_debian and series <= PATCHED_SERIES else UPSTREAM_SERIES
    keys = "slurm.version or slurm.source" if has_own_archive else "slurm.version"
    way = [goal] if goal == series else hops(series, goal)
    commands = ", then ".join(f"`labslurm upgrade --to {name}`" for name in way)
    remedy = f"With no {keys} in labslurm.yml, run {commands}."
    if goal not in (series, *(name for name in SERIES if series in SERIES[name].upgrades_from)):
        remedy += f" Or, giving up the accounting history: `labslurm upgrade --to {goal} --cold`."
    return remedy


def check_munge(facts: Mapping[str, HostFacts], holds_key: bool) -> Iterator[Finding]:
    """`holds_key` is whether these hosts have the cluster's key already."""
    remedy = "Run `apt update && apt install munge libmunge2` there."
    if holds_key:
        remedy = "`labslurm install` upgrades it. Then run `labslurm rotate-key`, as the key may be known."
    for name, host in facts.items():
        if version := host.leaking_munge:
            cause = f"its munge {version} lacks the fix for {KEY_LEAK}, so a user can get the key and act as anyone"
            yield Finding("munge-leaks-key", (name,), cause, remedy, severity="warning")
