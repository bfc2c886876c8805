"""Where MariaDB's programs come from: the distribution's packages, installed or, beside MySQL, only unpacked.

Installing them there would remove MySQL, and even libmariadb3 would point MySQL's my.cnf at MariaDB's settings.
"""

import re
from collections.abc import Iterator

from labslurm.catalog.distributions import distribution_of
from labslurm.cluster.record import Record
from labslurm.engine.context import Context
from labslurm.engine.data import Leftovers
from labslurm.engine.feature import Feature, Removal
from labslurm.engine.unpacked import apt_offers_others
from labslurm.facts.host import HostFacts
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Packages, Requirement, Task
from labslurm.transport.session import Session

ROLE = "private_mariadb"
ROOT = "/opt/labslurm-mariadb"
# The programs alone. The package mariadb-server would start a server of its own.
PACKAGES = ("mariadb-server-core", "mariadb-client-core", "mariadb-client", "libmariadb3")
# Runs one of MariaDB's programs from wherever it is.
RUN = ("env", f"PATH={ROOT}/usr/bin:/usr/bin:/bin", f"LD_LIBRARY_PATH={ROOT}/lib")
_MYSQL = re.compile(
    r"(mysql(-cluster)?(-community|-commercial)?|percona-server|percona-xtradb-cluster)-(server|client).*"
)


def is_private(facts: HostFacts) -> bool:
    return ROLE in facts.stamped or any(map(_MYSQL.fullmatch, facts.packages))


def _unpacked(facts: HostFacts) -> tuple[str, ...]:
    return (*distribution_of(facts.distribution).packages(PACKAGES), "mariadb-common")


class MariadbFeature(Feature):
    name = "mariadb"
    roles = (Role(ROLE),)

    def gather(self, session: Session, facts: HostFacts, situation: Situation) -> bool | None:
        return apt_offers_others(session, ROOT, _unpacked(facts)) if ROLE in facts.stamped else None

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Requirement]:
        facts = situation.facts[host]
        if not (record.config.accounting.enabled and host == record.controller):
            return
        if is_private(facts):
            fault = "apt offers a newer MariaDB" if situation.seen.get(self.name, {}).get(host) else None
            yield Task(
                host,
                ROLE,
                {f"{ROLE}_packages": _unpacked(facts), f"{ROLE}_root": ROOT},
                watched=(f"{ROOT}/unpacked",),
                fault=fault if ROLE in facts.stamped else f"unpacks MariaDB in {ROOT}, so that MySQL stays",
                stage="prepare",
            )
        else:
            yield Packages(PACKAGES)

    def remove(self, ctx: Context, removal: Removal) -> Iterator[Task | Leftovers]:
        yield Leftovers((ROOT, "/opt/.labslurm-mariadb.*"), hosts=removal.having(ROLE))
