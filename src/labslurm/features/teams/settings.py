"""The teams as the hosts get them, and their keys in slurm.conf."""

from labslurm.cluster.model import Cluster
from labslurm.config.model import Config
from labslurm.onhost.teams.settings import Settings, Team
from labslurm.render.settings import Section

_MOST_REQUEUES = 1000


def settings_of(config: Config, cluster: Cluster) -> Settings:
    common = [it.name for it in cluster.partitions if it.nodes and (it.is_share or it.default)]
    owned = {it.name: list(it.nodes) for it in cluster.partitions if it.name in config.team_partitions and it.nodes}
    teams = {
        name: Team(
            members=list(team.members),
            group=team.group,
            nodes=owned.get(name, []),
            partitions=[name, *common] if name in owned else common,
            gpu_types=list(team.gpu_types),
            max_gpus=team.max_gpus,
            max_gpus_per_user=team.max_gpus_per_user or config.accounting.max_gpus_per_user,
        )
        for name, team in config.teams.items()
    }
    return Settings(common, config.spare.grace_seconds, config.spare.ignore_limits, teams)


def preemption_section() -> Section:
    return Section(
        "Teams: a job in the partition spare gives way to the owners of its nodes",
        {
            "PreemptType": "preempt/partition_prio",
            "PreemptMode": "REQUEUE",
            "PreemptParameters": "send_user_signal",
            "MaxBatchRequeue": str(_MOST_REQUEUES),
        },
        {
            "PreemptMode": "It is OFF in every partition that does not say otherwise.",
            "PreemptParameters": "A job with --signal is warned by that signal, and any other by SIGTERM.",
            "MaxBatchRequeue": "By default, a job that ends in good order when it is warned is held the fifth time.",
        },
        needed=("PreemptParameters",),
    )
