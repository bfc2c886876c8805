"""cloud-init can rewrite /etc/hosts at each boot, and slurmdbd would then listen on 127.0.1.1."""

from collections.abc import Iterator

from labslurm.cluster.record import Record
from labslurm.engine.context import Context
from labslurm.engine.data import Leftovers
from labslurm.engine.feature import Feature, Removal
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task
from labslurm.render.hosts_file import entries_of

ROLE = "hosts_at_boot"
UNIT = "labslurm-hosts.service"
_UNIT_FILES = (f"/etc/systemd/system/{UNIT}", f"/etc/systemd/system/multi-user.target.wants/{UNIT}")
_BLOCK = "/usr/local/libexec/labslurm/hosts-block"
_OWN_FILES = ("/usr/local/libexec/labslurm/restore-hosts", _BLOCK)


class CloudInitFeature(Feature):
    name = "cloud_init"
    roles = (Role(ROLE, reloads_systemd="not for new settings"),)

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Task]:
        facts = situation.facts[host]
        if "cloud-init" in facts.packages or ROLE in facts.stamped:
            block, watched = entries_of(record).block, (_UNIT_FILES[0], *_OWN_FILES)
            given = {f"{ROLE}_block": block}
            yield Task(
                host,
                ROLE,
                unstamped=given,
                files={_BLOCK: block},
                plain_files="data",
                watched=watched,
                enables=(UNIT,),
            )

    def remove(self, ctx: Context, removal: Removal) -> Iterator[Task | Leftovers]:
        yield Leftovers(_UNIT_FILES, hosts=removal.having(ROLE))
