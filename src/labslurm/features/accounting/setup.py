"""Accounting's keys in slurm.conf, and its roles."""

from collections.abc import Iterator

from labslurm.cluster.gpu_limits import gpu_types
from labslurm.cluster.model import Cluster
from labslurm.cluster.record import Record
from labslurm.config.model import Config
from labslurm.facts.host import HostFacts
from labslurm.features.accounting import mariadb
from labslurm.features.accounting.billing import billing_weights
from labslurm.plan.tasks import Task
from labslurm.render.hosts_file import entries_of, with_entries
from labslurm.render.settings import Section
from labslurm.slurm.database import ACCOUNT, DATA_DIR, ENROL_PROGRAM, UNITS, enforced

SERVER, ENROL = "slurmdbd", "slurm_enrol"
_PORT = 6819


def port(config: Config) -> int:
    given = config.slurm.setting("AccountingStoragePort")
    return int(given) if given and given.isdecimal() else _PORT


def slurm_section(config: Config, cluster: Cluster) -> Section:
    types = gpu_types(cluster)
    never_preempted = " PreemptMode=OFF" if config.team_partitions else ""
    enforcing = {"AccountingStorageEnforce": "associations,limits,qos"} if config.accounting.enforce else {}
    return Section(
        "Accounting and fair share",
        {
            "AccountingStorageType": "accounting_storage/slurmdbd",
            "AccountingStorageHost": cluster.controller.address,
            "AccountingStorageTRES": ",".join(["gres/gpu", *(f"gres/gpu:{gpu_type}" for gpu_type in types)]),
            **enforcing,
            "PriorityType": "priority/multifactor",
            "PriorityWeightFairshare": "10000",
            "PriorityWeightAge": "1000",
            "PartitionName": f'DEFAULT TRESBillingWeights="{billing_weights(config, cluster)}"{never_preempted}',
        },
        {
            **dict.fromkeys(enforcing, "sbatch, srun and salloc enter a new user in the database by themselves."),
            "PartitionName": "Without these weights, fair share would count only CPUs.",
        },
        # The weights name gres/gpu, and so does the limit.
        needed=("AccountingStorageTRES", *(enforcing if config.accounting.max_gpus_per_user or config.teams else ())),
    )


def sampling_section(cluster: Cluster) -> Section:
    """Slurm's own interval stays: it refuses a job that asks for a longer one than slurm.conf has."""
    given = {key.lower(): (value or "").lower() for key, value in cluster.settings.items()}
    # A cgroup counts once what a job's processes share, and misses no peak. Without cgroups, no task would start.
    has_cgroups = all("cgroup" in given.get(key, "cgroup") for key in ("proctracktype", "taskplugin"))
    return Section(
        "Each job's use of memory and CPU, for sacct and sstat",
        {"JobAcctGatherType": f"jobacct_gather/{'cgroup' if has_cgroups else 'linux'}"},
    )


def server_task(record: Record, facts: HostFacts, fault: str | None) -> Task:
    folder = record.layout.config_dir
    variables = {
        "prefix": record.prefix,
        "config_dir": folder,
        "data_dir": DATA_DIR,
        "mariadb_root": mariadb.ROOT if mariadb.is_private(facts) else "",
        "port": port(record.config),
        "own_address_only": name_gives_address(record, facts),
        "buffer_mb": 2048 if facts.memory_mb > 24000 else 256,
    }
    return Task(
        record.controller,
        SERVER,
        {f"{SERVER}_{key}": value for key, value in variables.items()},
        watched=(
            *(f"/etc/systemd/system/{unit}.service" for unit in UNITS),
            *(f"{folder}/{name}" for name in ("slurmdbd.conf", "slurmdbd-mariadb.cnf", "slurmdbd-mariadb.sql")),
            f"{DATA_DIR}/data",
            *([f"{mariadb.ROOT}/unpacked"] if mariadb.is_private(facts) else ()),
        ),
        enables=UNITS,
        service="slurmdbd",
        fault=fault,
        depends_on=(record.hosts[record.controller].address,),
    )


def enrol_task(record: Record, host: str) -> Task:
    variables = {"prefix": record.prefix, "account": ACCOUNT, "required": enforced(record.config)}
    variables |= {"teams": True} if record.config.teams else {}
    return Task(
        host,
        ENROL,
        {f"{ENROL}_{key}": value for key, value in variables.items()},
        watched=(
            *(f"/usr/local/bin/{command}" for command in ("salloc", "sbatch", "srun")),
            *(f"/etc/systemd/system/labslurm-enrol{unit}" for unit in (".socket", "@.service")),
            ENROL_PROGRAM,
        ),
        enables=("labslurm-enrol.socket",),
        service="labslurm-enrol.socket",
    )


def undoing_tasks(record: Record, host: str, facts: HostFacts) -> Iterator[Task]:
    """They run once slurmctld has let go of the database."""
    if ENROL in facts.stamped:
        yield Task(host, ENROL, enrol_off(record), stage="started", undoes=True)
    yield from undoing_server(record, host, facts)


def undoing_server(record: Record, host: str, facts: HostFacts) -> Iterator[Task]:
    if SERVER in facts.stamped:
        yield Task(
            host, SERVER, server_off(record), stage="started", undoes=True, fault=f"turned off; {DATA_DIR} stays"
        )


def server_off(record: Record) -> dict[str, object]:
    return {f"{SERVER}_enabled": False, f"{SERVER}_config_dir": record.layout.config_dir}


def enrol_off(record: Record) -> dict[str, object]:
    return {f"{ENROL}_enabled": False, f"{ENROL}_prefix": record.prefix}


def name_gives_address(record: Record, facts: HostFacts) -> bool:
    """slurmdbd can be held to one address only, the one that its host's name resolves to."""
    lines = with_entries(facts.hosts_file, entries_of(record)).lower().splitlines()
    entries = (line.partition("#")[0].split() for line in lines)
    names = {facts.hostname.lower(), (facts.fqdn or facts.hostname).lower()}
    addresses = {words[0] for words in entries if names.intersection(words[1:])}
    return addresses == {record.hosts[record.controller].address}
