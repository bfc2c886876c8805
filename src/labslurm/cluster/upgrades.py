"""Going from one build of Slurm to another: which steps are allowed, and what the record keeps of them."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from labslurm.catalog.series import SERIES, UPSTREAM_SERIES, hops
from labslurm.cluster.record import Build, Record, Stored
from labslurm.cluster.source import missing_fixes, release_numbers
from labslurm.cluster.stored import read_stored
from labslurm.errors import LabslurmError

PART = "upgrade"


@dataclass(frozen=True)
class Switch:
    old: Build
    new: Build
    # The new series starts from nothing, as it cannot read what the old one saved.
    cold: bool = False
    consequences: tuple[str, ...] = ()

    @property
    def crosses_series(self) -> bool:
        return self.old.series != self.new.series

    @property
    def lost_fixes(self) -> list[str]:
        return [cve for cve in missing_fixes(self.new) if cve not in missing_fixes(self.old)]

    def __str__(self) -> str:
        return f"Slurm {self.old.version} ({self.old.origin}) -> {self.new.version} ({self.new.origin})"


class Underway(Stored):
    """An upgrade to another series, from the moment at which it can only go on."""

    build: Build
    backup: str
    cold: bool
    # For a cold one: the last of its steps that is complete, and what it carries over.
    done: Literal["backup", "clearing", "first start"] = "backup"
    next_job_id: int = 1
    drains: dict[str, str] = Field(default_factory=dict)


class Upgrades(Stored):
    earlier: Build | None = None
    generation: int | None = None  # The one that replaced `earlier`.
    underway: Underway | None = None


def upgrades_of(record: Record) -> Upgrades:
    return read_stored(Upgrades, record.parts.get(PART, {}))


def with_upgrades(record: Record, upgrades: Upgrades) -> Record:
    return record.but(parts={**record.parts, PART: upgrades.model_dump(mode="json", exclude_none=True)})


def check_jump(old: Build, series: str, cold: bool, consequences: tuple[str, ...]) -> None:
    if series < old.series:
        raise LabslurmError(
            f"Slurm {series} is older than the cluster's {old.version} and cannot read its state (nothing was changed)",
            f"Stay on {old.series}, or name a later series. Slurm has no downgrade.",
        )
    if series != old.series and not cold and old.series not in SERIES[series].upgrades_from:
        way = hops(old.series, series)
        raise LabslurmError(
            f"Slurm cannot carry its queue from {old.series} to {series} in one step (nothing was changed)",
            f"To keep jobs and history, take the hops {', '.join([old.series, *way])}, starting with "
            f"`labslurm upgrade --to {way[0]}`. Or pass --cold, which does it in one step, as told above.",
            consequences,
        )


def check_new_build(switch: Switch, asked_for: bool) -> None:
    """`asked_for` is whether labslurm.yml names the new build's archive."""
    old, new = switch.old, switch.new
    closes = set(missing_fixes(old)) - set(missing_fixes(new))
    # Debian patches an early release, so a lower number can be the safer build.
    if release_numbers(new.version) < release_numbers(old.version) and not closes:
        raise LabslurmError(
            f"{switch} would be a downgrade (nothing was changed)",
            "Name a later release as slurm.source in labslurm.yml. `labslurm upgrade --back` undoes a rebuild.",
        )
    if switch.lost_fixes and not asked_for:
        mirror = "Fix the way to Debian's source, or name a mirror as slurm.source.debian_mirror in labslurm.yml."
        other = f"Go to {UPSTREAM_SERIES} without this series, or name an archive of your own as slurm.source."
        raise LabslurmError(
            f"{switch} would lose the fixes for {', '.join(switch.lost_fixes)} (nothing was changed)",
            mirror if SERIES[new.series].debian_suite else other,
        )
