"""A job has its node's limits, and time to leave the GPU driver."""

import re
from collections.abc import Iterable, Iterator

from labslurm.checks.finding import INSTALL, Finding
from labslurm.checks.installation import reload_unit
from labslurm.checks.job_conditions import LEAST_OPEN_FILES, propagated_limits
from labslurm.cluster.model import Cluster
from labslurm.config.model import Config
from labslurm.engine.context import Context
from labslurm.engine.feature import Feature
from labslurm.plan.situation import Situation
from labslurm.render.settings import Section

SETTINGS = Section(
    "Limits",
    {"PropagateResourceLimits": "CORE,STACK", "UnkillableStepTimeout": "600"},
    {
        "PropagateResourceLimits": "The rest are slurmd's. A login's memlock and open files are too low to train.",
        "UnkillableStepTimeout": "A killed job can take minutes to leave the GPU driver. After this, its node drains.",
    },
)
_SHOW_LIMITS = ("systemctl", "show", "--property=LoadState,LimitMEMLOCK,LimitNOFILE", "slurmd")


class LimitsFeature(Feature):
    name = "limits"

    def slurm_conf(self, config: Config, cluster: Cluster) -> Iterable[Section]:
        yield SETTINGS

    def diagnose(self, ctx: Context, situation: Situation) -> Iterator[Finding]:
        record = situation.record
        if limits := propagated_limits(record.files.get("slurm.conf", "")):
            keys = [key for key in record.config.slurm.settings if key.lower().startswith("propagateresourcelimits")]
            cause = f"jobs get the login host's {' and '.join(limits)} limit, which can break NCCL and data loading"
            remedy = f"Take {keys[0]} out of slurm.settings. {INSTALL}" if keys else INSTALL
            yield Finding("job-limits", (), cause, remedy, severity="warning")
        nodes = record.nodes.keys() & situation.facts.keys()
        for name, shown in ctx.pool.each(nodes, lambda session: session.run(*_SHOW_LIMITS).stdout).items():
            yield from check_slurmd_limits(name, shown)


def check_slurmd_limits(name: str, shown: str) -> Iterator[Finding]:
    low = re.findall(r"^LimitMEMLOCK=\d+$", shown, re.MULTILINE)
    low += [it[0] for it in re.finditer(r"^LimitNOFILE=(\d+)$", shown, re.MULTILINE) if int(it[1]) < LEAST_OPEN_FILES]
    if low and "LoadState=loaded" in shown:
        cause = "its slurmd has low limits, which jobs inherit"
        remedy = f"Take them out of the drop-in that `systemctl cat slurmd` shows, then {reload_unit('slurmd')}."
        yield Finding("job-limits", (name,), cause, remedy, tuple(low), "warning")
