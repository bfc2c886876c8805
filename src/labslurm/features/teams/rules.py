"""Each team's account and QOS in Slurm's database. Those of a former team stay, for its jobs and its past usage."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from labslurm.cluster.gpu_limits import Limits, at_most, gpu_types
from labslurm.cluster.model import Cluster
from labslurm.cluster.team_partitions import SPARE_QOS
from labslurm.config.model import Config
from labslurm.onhost.teams.settings import qos_of
from labslurm.slurm.database import SHOW, limit_changes, parse_limits
from labslurm.transport.session import Session

_LIMITS = ("GrpTRES", "MaxTRESPerUser", "MaxTRESPerJob")
# A partition's QOS overrides a job's only with limits that it has.
_PLENTY = 10**6


@dataclass(frozen=True)
class Qos:
    refuses: bool  # a job that is by itself over a limit
    limits: tuple[Limits, ...]  # in the order of _LIMITS


@dataclass(frozen=True)
class Account:
    shares: str
    qos: str
    default_qos: str


@dataclass(frozen=True)
class Rules:
    qos: Mapping[str, Qos]
    accounts: Mapping[str, Account]


def wanted_rules(config: Config, cluster: Cluster) -> Rules:
    qos, accounts = {}, {}
    for name, team in config.teams.items():
        forbidden = [it for it in gpu_types(cluster) if team.gpu_types and it not in team.gpu_types]
        per_job = {f"gres/gpu:{it.lower()}": 0 for it in forbidden}
        per_job |= {f"gres/shard:{it.lower()}": 0 for it in forbidden if it in cluster.shards_per_card}
        per_user = at_most(cluster, team.max_gpus_per_user or config.accounting.max_gpus_per_user)
        qos[qos_of(name)] = Qos(True, (at_most(cluster, team.max_gpus), per_user, per_job))
        accounts[name] = Account(str(team.shares), qos_of(name), qos_of(name))
    if config.team_partitions and config.spare.ignore_limits:
        qos[SPARE_QOS] = Qos(True, (at_most(cluster, _PLENTY), at_most(cluster, _PLENTY), {}))
    return Rules(qos, accounts)


def parse_rules(qos_table: str, associations: str) -> Rules:
    qos_rows, rows = ([line.split("|") for line in text.splitlines()] for text in (qos_table, associations))
    return Rules(
        {row[0]: Qos("DenyOnLimit" in row[1], tuple(map(parse_limits, row[2:]))) for row in qos_rows if len(row) == 5},
        {row[1]: Account(*row[2:]) for row in rows if len(row) == 5 and not row[0]},
    )


def read_rules(controller: Session) -> Rules | None:
    """None where the database does not answer."""
    qos = controller.run(*SHOW, "qos", f"format=name,flags,{','.join(_LIMITS)}", timeout=20)
    if not (qos.ok and qos.stdout.strip()):
        return None
    associations = controller.run(*SHOW, "associations", "format=user,account,share,qos,defaultqos")
    return parse_rules(qos.stdout, associations.stdout) if associations.ok else None


def missing_entries(found: Rules, wanted: Rules, cluster: str) -> Iterator[tuple[str, ...]]:
    """Arguments for sacctmgr. slurmctld does not start without the QOS of a partition."""
    yield from (("add", "qos", f"name={name}") for name in wanted.qos if name not in found.qos)
    for name in (name for name in wanted.accounts if name not in found.accounts):
        yield "add", "account", f"name={name}", f"cluster={cluster}"


def wrong_terms(found: Rules, wanted: Rules) -> dict[str, tuple[str, ...]]:
    """Arguments for sacctmgr, by what they put right. Limits on anything but cards are the administrator's."""
    commands = {}
    for name, qos in wanted.qos.items():
        before = found.qos.get(name, Qos(False, ({},) * len(_LIMITS)))
        changes = map(limit_changes, before.limits, qos.limits)
        terms = [f"{key}={change}" for key, change in zip(_LIMITS, changes, strict=True) if change]
        if terms := terms + ([] if before.refuses else ["Flags+=DenyOnLimit"]):
            commands[f"the QOS {name}"] = ("modify", "qos", "where", f"name={name}", "set", *terms)
    for name, account in wanted.accounts.items():
        if found.accounts.get(name) != account:
            terms = [f"Fairshare={account.shares}", f"QOS={account.qos}", f"DefaultQOS={account.default_qos}"]
            commands[f"the account {name}"] = ("modify", "account", "where", f"name={name}", "set", *terms)
    return commands
