"""What labslurm keeps in Slurm's database: the cluster, one account, its users and the GPU limit."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from labslurm import slurm
from labslurm.cluster.gpu_limits import Limits
from labslurm.config.model import Config
from labslurm.errors import LabslurmError
from labslurm.polling import poll
from labslurm.transport.session import Session

ACCOUNT = "users"
ENROL_PROGRAM = "/usr/local/libexec/labslurm/enrol"
DATA_DIR = "/var/lib/slurmdbd-mariadb"
UNITS = ("slurmdbd", "slurmdbd-mariadb")
USERS_QOS = "normal"
VERIFY_QOS = "labslurm-verify"
_DETOUR = "root"  # An account that every database has.
READY_SECONDS = 180
SHOW = ("sacctmgr", "--noheader", "--parsable2", "show")
CHANGE = ("sacctmgr", "--immediate")


@dataclass(frozen=True)
class Rules:
    has_account: bool
    has_verify_qos: bool
    gpu_limit: int | None
    shard_limit: int | None = None

    @property
    def limits(self) -> Limits:
        pairs = (("gres/gpu", self.gpu_limit), ("gres/shard", self.shard_limit))
        return {name: limit for name, limit in pairs if limit is not None}

    def fault(self, wanted: Limits) -> str | None:
        for name, what in (("gres/gpu", "GPUs"), ("gres/shard", "shards")):
            if (before := self.limits.get(name)) != (after := wanted.get(name)):
                return f"{what} for one user: {before or 'no limit'} becomes {after or 'no limit'}"
        return None if self.has_account and self.has_verify_qos else "restores its entries in the database"


def parse_rules(qos_table: str, accounts: str) -> Rules:
    limits = dict(line.partition("|")[::2] for line in qos_table.splitlines())
    own = parse_limits(limits.get(USERS_QOS, ""))
    return Rules(ACCOUNT in accounts.split(), VERIFY_QOS in limits, own.get("gres/gpu"), own.get("gres/shard"))


def parse_limits(tres: str) -> Limits:
    """Those on cards and shards."""
    found = re.findall(r"(?:^|,)(gres/(?:gpu|shard)(?::[^=,]+)?)=(\d+)(?=,|$)", tres.lower())
    return {name: int(count) for name, count in found}


def limit_changes(found: Limits, wanted: Limits) -> str:
    """As sacctmgr takes them. Empty where there are none."""
    return ",".join(f"{name}={wanted.get(name, -1)}" for name in found | wanted if found.get(name) != wanted.get(name))


def read_rules(controller: Session) -> Rules | None:
    """None where the database does not answer."""
    qos = controller.run(*SHOW, "qos", "format=name,maxtrespu", timeout=20)
    # With MariaDB gone, slurmdbd can still answer, and list nothing.
    if not (qos.ok and qos.stdout.strip()):
        return None
    return parse_rules(
        qos.stdout, controller.run(*SHOW, "associations", f"accounts={ACCOUNT}", "format=account").stdout
    )


def await_rules(controller: Session) -> Rules:
    def look() -> Rules | None:
        if slurm.unit_failed(controller, "slurmdbd"):
            raise slurm.daemon_failure(controller, "slurmdbd", "slurmdbd does not start")
        return read_rules(controller)

    if rules := poll(look, READY_SECONDS):
        return rules
    raise slurm.daemon_failure(controller, "slurmdbd", f"slurmdbd does not answer after {READY_SECONDS} s")


def create_entries(controller: Session, cluster: str) -> None:
    rules = await_rules(controller)
    if cluster not in controller.check_output(*SHOW, "clusters", "format=cluster").split():
        controller.check_output(*CHANGE, "add", "cluster", cluster, timeout=READY_SECONDS)
    if not rules.has_account:
        controller.check_output(*CHANGE, "add", "account", ACCOUNT, f"cluster={cluster}")
    if not rules.has_verify_qos:
        controller.check_output(*CHANGE, "add", "qos", VERIFY_QOS)


def forget_cluster_id(controller: Session, state_dir: str) -> None:
    """From 24.11 on, slurmctld dies if its database has another id for the cluster. Without one, it takes that id."""
    path = f"{state_dir}/clustername"
    if b"|" in (controller.read(path) or b""):
        controller.check_output("sed", "--in-place", "s/|.*//", path)


def set_limit(controller: Session, wanted: Limits) -> None:
    """The database knows of GPUs only once slurmctld has told it."""
    if changes := limit_changes(await_rules(controller).limits, wanted):
        limit = f"MaxTRESPerUser={changes}"
        controller.check_output(*CHANGE, "modify", "qos", USERS_QOS, "set", limit, "Flags+=DenyOnLimit")


def enrol(controller: Session, users: Iterable[str], required: bool = True) -> None:
    """Unless that is `required`, a user whom the database cannot hold only goes without a fair share."""
    if names := sorted(set(users)):
        output = controller.run(ENROL_PROGRAM, "add", ACCOUNT, *names, timeout=60 + 5 * len(names))
        if required and not output.ok:
            raise LabslurmError(
                f"{controller.name}: a user who needs it cannot be entered in the accounting database",
                "Fix that, or wait until that user has no job, then run this again.",
                output.last_lines(),
            )


def adopt_jobs(controller: Session, required: bool) -> None:
    """A job from before accounting has no QOS, and so no limit. It has no account, without which 24.11 starts none."""
    listing = controller.check_output(
        "squeue", "--all", "--noheader", "--Format=JobID:|,UserName:|,State:|,QOS:|,Account:|"
    )
    rows = [line.replace("(null)", "").split("|")[:5] for line in listing.splitlines()]
    if not (loose := [row for row in rows if not row[3] or (row[2] == "PENDING" and not row[4])]):
        return
    enrol(controller, (row[1] for row in loose), required)
    users = controller.check_output(*SHOW, "users", "format=user,defaultaccount").splitlines()
    accounts = dict(line.lower().partition("|")[::2] for line in users)
    # One that has started or ended meanwhile is refused, which is no fault.
    waiting: dict[str, list[str]] = {}
    for job, user, state, qos, account in loose:
        if state == "PENDING" and not account and accounts.get(user.lower()):
            waiting.setdefault(user, []).append(job)
        if not qos:
            controller.run("scontrol", "update", f"JobId={job}", f"QOS={USERS_QOS}")
    for user, jobs in waiting.items():
        _give_account(controller, user, jobs, accounts[user.lower()])


def _give_account(controller: Session, user: str, jobs: Sequence[str], account: str) -> None:
    """By way of another: slurmctld has matched the job to its owner's already, and would see no change."""
    show = ("scontrol", "show", "assoc_mgr", f"users={user}", "flags=assoc")
    is_new = controller.run(*CHANGE, "add", "user", f"name={user}", f"account={_DETOUR}").ok
    # slurmctld hears of that a moment later.
    poll(lambda: f"Account={_DETOUR} UserName={user.lower()}(" in controller.run(*show).stdout, 10)
    for job in jobs:
        for name in (_DETOUR, account):
            controller.run("scontrol", "update", f"JobId={job}", f"Account={name}")
    if is_new:
        controller.run(*CHANGE, "delete", "user", "where", f"name={user}", f"account={_DETOUR}")


def lend_verify_qos(controller: Session, user: str) -> None:
    """Until this run's connection ends."""
    if read_rules(controller) is None:
        raise LabslurmError(
            f"{controller.name}: the accounting database does not answer", "Run `labslurm install`, which starts it."
        )
    enrol(controller, [user])
    modify = [*CHANGE, "modify", "user", "where", f"name={user}", "set"]
    controller.on_disconnect(f"verify-qos-{user}", [*modify, f"qos-={VERIFY_QOS}"])
    if VERIFY_QOS not in controller.check_output(*SHOW, "associations", f"users={user}", "format=qos"):
        controller.check_output(*modify, f"qos+={VERIFY_QOS}")


def enforced(config: Config) -> bool:
    """Whether Slurm refuses a user whom the database does not know."""
    theirs = config.slurm.setting("AccountingStorageEnforce") or ""
    return config.accounting.enforce or theirs.lower() not in ("", "0", "none")
