"""cloud-init can rewrite /etc/hosts at each boot, and slurmdbd would then listen on 127.0.1.1."""

from collections.abc import Iterator

from labslurm.cluster.record import Record
from labslurm.engine.context import Context
from labslurm.engine.data import Leftovers
from labslurm.engine.feature import Feature, Removal
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task
from labslurm.render.hosts_file import host_entries, with_entries

ROLE = "hosts_at_boot"
UNIT = "labslurm-hosts.service"
_UNIT_FILES = (f"/etc/systemd/system/{UNIT}", f"/etc/systemd/system/multi-user.target.wants/{UNIT}")
_OWN_FILES = ("/usr/local/libexec/labslurm/restore-hosts", "/usr/local/libexec/labslurm/hosts-block")


class CloudInitFeature(Feature):
    name = "cloud_init"
    roles = (Role(ROLE, reloads_systemd="not for new settings"),)

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Task]:
        facts = situation.facts[host]
        if "cloud-init" in facts.packages or ROLE in facts.stamped:
            block = with_entries("", host_entries(record.hosts))
            yield Task(host, ROLE, {f"{ROLE}_block": block}, watched=(_UNIT_FILES[0], *_OWN_FILES), enables=(UNIT,))

    def remove(self, ctx: Context, removal: Removal) -> Iterator[Task | Leftovers]:
        yield Leftovers(_UNIT_FILES, hosts=removal.having(ROLE))
