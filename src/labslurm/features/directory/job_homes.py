"""A user of the directory has a home on a node when their job starts there.

Slurm opens a PAM session before it opens a job's output. Unlike a prolog, that leaves `Prolog` to the administrator,
and drains no node if our files are gone.
"""

from collections.abc import Iterable, Iterator

from labslurm.checks.finding import Finding
from labslurm.cluster.model import Cluster
from labslurm.cluster.record import Record
from labslurm.config.model import Config
from labslurm.engine.change import Change, Validated
from labslurm.engine.context import Context
from labslurm.engine.feature import Feature, Removal
from labslurm.facts.host import HostFacts
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task
from labslurm.render.settings import Section
from labslurm.transport.session import Session

ROLE = "job_homes"
PAM_FILE, PROGRAM = "/etc/pam.d/slurm", "/usr/local/libexec/labslurm/make-home"
_LINE = f"session optional pam_exec.so quiet type=open_session {PROGRAM}\n"
_OWN_STACK = (
    "# Written by labslurm, for UsePAM in slurm.conf.\n"
    "auth required pam_permit.so\n"
    "account required pam_permit.so\n"
    "session required pam_permit.so\n"
)


def without_ours(pam: str) -> str:
    return "" if (rest := pam.replace(_LINE, "")) == _OWN_STACK else rest


def with_ours(pam: str) -> str:
    """A lab's own file keeps its lines."""
    return f"{(without_ours(pam) or _OWN_STACK).rstrip()}\n{_LINE}"


def is_wanted(config: Config) -> bool:
    declined = config.slurm.names("UsePAM") and (config.slurm.setting("UsePAM") or "0").lower() in ("0", "no", "false")
    return config.directory is not None and not declined


def _read_pam(session: Session) -> str:
    return session.run("cat", PAM_FILE).stdout


def _off(pam: str) -> dict[str, object]:
    return {f"{ROLE}_enabled": False, f"{ROLE}_pam": without_ours(pam)}


class JobHomesFeature(Feature):
    name = ROLE
    roles = (Role(ROLE, before_config=True),)
    needs = ("directory",)

    def gather(self, session: Session, facts: HostFacts, situation: Situation) -> str | None:
        is_wanted_here = is_wanted(situation.config) and situation.hosts[session.name].is_compute
        return _read_pam(session) if is_wanted_here or ROLE in facts.stamped else None

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        if not is_wanted(record.config) or record.config.slurm.names("UsePAM"):
            return record, ()
        seen = situation.seen.get(self.name, {})
        cause = f"it has a {PAM_FILE} of its own, which `directory` would put in force for every job"
        remedy = "Move it away. If it should be in force, set `UsePAM: 1` in slurm.settings."
        theirs = [host for host, pam in seen.items() if pam and _LINE not in pam and host in record.nodes]
        return record, [Finding("pam-slurm-foreign", (host,), cause, remedy) for host in theirs]

    def slurm_conf(self, config: Config, cluster: Cluster) -> Iterator[Section]:
        if config.directory:
            reason = f"{PAM_FILE} makes the owner's home on a node before a job starts there."
            yield Section("Homes on the nodes", {"UsePAM": "1"}, {"UsePAM": reason})

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterable[Task]:
        pam: str = situation.seen.get(self.name, {}).get(host, "")
        if is_wanted(record.config) and host in record.nodes:
            text = with_ours(pam)
            given = {f"{ROLE}_pam": text}
            yield Task(host, ROLE, unstamped=given, files={PAM_FILE: text}, watched=(PROGRAM,), needs_test=True)
        elif ROLE in situation.facts[host].stamped:
            # Only once slurmd has stopped asking, or jobs would get the stack of a login.
            yield Task(host, ROLE, _off(pam), stage="started", undoes=True)

    def remove(self, ctx: Context, removal: Removal) -> Iterable[Task]:
        return [Task(host, ROLE, _off(pam)) for host, pam in ctx.pool.each(removal.having(ROLE), _read_pam).items()]
