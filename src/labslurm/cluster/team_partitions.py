"""The partitions of teams that own nodes, and `spare`, through which others borrow them."""

from collections.abc import Collection, Mapping

from labslurm.catalog.series import SERIES
from labslurm.cluster.model import Cluster
from labslurm.cluster.names import named_nodes
from labslurm.config.model import Config
from labslurm.config.model import Partition as Wanted
from labslurm.config.teams import SPARE
from labslurm.errors import InputError

SPARE_QOS = "labslurm-spare"
_NOT_INHERITED = ("state", "alternate", "preemptmode", "gracetime")
_HIGHEST_TIER = 65533


def team_nodes(config: Config, known: Mapping[str, str | None], groups: Collection[str]) -> dict[str, set[str]]:
    """The nodes of each of `config.team_partitions`. `groups` are the partitions that the inventory makes."""
    series = SERIES.get(config.slurm.version)
    if config.team_partitions and series and not series.defaults_follow_partition:
        raise InputError(
            f"a team cannot own nodes under Slurm {series.name}: that needs 24.11 or later",
            "Run `labslurm upgrade` first, or take `owns` out of labslurm.yml.",
        )
    if twins := [name for name in config.team_partitions if name in groups]:
        raise InputError(
            f"the inventory has a group for the partition {twins[0]}, which `teams` makes from `owns`",
            "Take that group out of the inventory, or rename it.",
        )
    teams = {name: team.owns for name, team in config.teams.items() if team.owns}
    owned = {name: set(named_nodes(owns, known, f"teams.{name}.owns")) for name, owns in teams.items()}
    return {**owned, SPARE: set().union(*owned.values())} if owned else {}


def terms_of(name: str, config: Config, default: str) -> Wanted:
    """Those of the default partition, so that none of its limits is escaped, unless `partitions` gives it others."""
    common, own = config.partitions.get(default, Wanted()), config.partitions.get(name, Wanted())
    if name == SPARE:
        tier, ours = 0, {"PreemptMode": "REQUEUE", "GraceTime": str(config.spare.grace_seconds)}
        ours |= {"QOS": SPARE_QOS} if config.spare.ignore_limits else {}
    else:
        # Above all others, so that a job which may run anywhere tries its team's nodes first.
        tier = min(_HIGHEST_TIER, 1 + max([1, *(it.priority or 0 for it in config.partitions.values())]))
        ours = {"AllowAccounts": name}
    left_out = _NOT_INHERITED if name == SPARE else (*_NOT_INHERITED, "allow", "deny")
    inherited = {key: value for key, value in common.settings.items() if not key.lower().startswith(left_out)}
    settings = {key.lower(): (key, value) for key, value in (*inherited.items(), *own.settings.items(), *ours.items())}
    return Wanted.model_construct(
        max_time=own.max_time or common.max_time,
        # The default partition's could be longer than this one allows.
        default_time=own.default_time or (None if own.max_time else common.default_time),
        priority=tier,
        allow_groups=own.allow_groups or (common.allow_groups if name == SPARE else ()),
        settings=dict(settings.values()),
    )


def lends_nodes(cluster: Cluster) -> bool:
    return any(it.name == SPARE and "GraceTime" in it.settings and not it.default for it in cluster.partitions)
