"""Which series of Slurm a cluster runs, and whether its settings suit that series."""

from collections.abc import Mapping

from labslurm.catalog.retired import RETIRED, Retired
from labslurm.cluster.record import Build, Record
from labslurm.config.model import Config
from labslurm.errors import InputError


def named_series(config: Config) -> str | None:
    return config.slurm.version if "version" in config.slurm.model_fields_set else None


def with_series(config: Config, series: str) -> Config:
    return config.model_copy(update={"slurm": config.slurm.model_copy(update={"version": series})})


def with_build(config: Config, build: Build) -> Config:
    """The config, but naming no other Slurm than this one."""
    source = config.slurm.source
    source = source if source and source.sha256 in (None, build.source_sha256) else None
    slurm = config.slurm.model_copy(update={"version": build.series, "source": source})
    return config.model_copy(update={"slurm": slurm})


def keep_series(config: Config, record: Record, has_state: bool) -> Config:
    """Where labslurm.yml names none, a cluster keeps its own. A new one's follows from the source that is found.

    `has_state` is whether slurmctld may have run, in a first install that was interrupted.
    """
    if record.build and not named_series(config) and (record.installed or has_state):
        return with_series(config, record.build.series)
    return config


def check_retired(series: str, files: Mapping[str, Mapping[str, str | None]]) -> list[str]:
    """Refuse the settings, given by file, that the series would die on. Return warnings for those it has given up."""
    given = {(file, key.lower()): value for file, settings in files.items() for key, value in settings.items()}
    found = [
        entry
        for entry in RETIRED
        if entry.since <= series and (value := given.get((entry.file, entry.key.lower()))) is not None
        if entry.value in (None, value.lower())
    ]
    if fatal := [entry for entry in found if entry.fatal]:
        raise InputError(
            f"Slurm {series} does not start with {', '.join(map(_name, fatal))}",
            f"In labslurm.yml, {'; '.join(map(_mending, fatal))}.",
        )
    return [f"{_name(entry)} is obsolete in Slurm {series}; {_mending(entry)}" for entry in found]


def _name(entry: Retired) -> str:
    section = "slurm.settings" if entry.file == "slurm.conf" else "slurm.cgroup"
    return f"{section}.{entry.key}{f': {entry.value}' if entry.value else ''}"


def _mending(entry: Retired) -> str:
    return f"replace {entry.value or entry.key} with {entry.instead}" if entry.instead else f"remove {entry.key}"
