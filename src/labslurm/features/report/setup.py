"""What the controller is told of the cluster, and the role that mails the report."""

from dataclasses import asdict

from labslurm.catalog.bundle import ONHOST
from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.record import Record
from labslurm.config.model import Config
from labslurm.hostlist import expand
from labslurm.onhost.report.cluster import Cluster
from labslurm.onhost.report.monthly import SETTINGS
from labslurm.plan.tasks import Task

ROLE, SERVICE, TIMER = "monthly_report", "labslurm-report.service", "labslurm-report.timer"
OFF = {f"{ROLE}_enabled": False}
PROGRAM = "/usr/local/libexec/labslurm/mail-report"
TURN_ON_ACCOUNTING = "Put `accounting: {enabled: true}` in labslurm.yml, and run `labslurm install`."
_PACKAGE = "/usr/local/libexec/labslurm/report/onhost"
# What onhost/report imports. The role lists the same.
_SHARED = (
    *("__init__", "alert_text", "job_summary", "mail", "monitoring_client", "monitoring_settings", "shard_use"),
    *("sssd", "textfile", "lab/__init__", "lab/values", "lab/words"),
)


def modules() -> list[str]:
    return [*(f"{name}.py" for name in _SHARED), *sorted(f"report/{it.name}" for it in ONHOST.glob("report/*.py"))]


def leads(config: Config) -> dict[str, str]:
    return {name: team.lead for name, team in config.teams.items() if team.lead and config.report.mail_leads}


def is_wanted(config: Config) -> bool:
    return bool(config.notify.mail and config.accounting.enabled and (config.report.to or leads(config)))


def describe(record: Record) -> Cluster:
    config, cluster = record.config, cluster_of(record)
    names = {node.name.lower(): node.name for node in cluster.nodes}
    owned = ((node.lower(), name) for name, team in config.teams.items() if team.owns for node in expand(team.owns))
    return Cluster(
        name=config.cluster,
        teams=list(config.teams),
        owners={names[node]: team for node, team in owned if node in names},
        cards={node.name: node.gpu_counts for node in cluster.nodes},
        shards_per_card=dict(cluster.shards_per_card),
        samples_jobs=config.samples_jobs,
        is_monitored=config.is_monitored,
    )


def task(record: Record) -> Task:
    settings = {"cluster": asdict(describe(record)), "leads": leads(record.config), "to": list(record.config.report.to)}
    units = (f"/etc/systemd/system/{unit}" for unit in (SERVICE, TIMER))
    return Task(
        record.controller,
        ROLE,
        {f"{ROLE}_enabled": True, f"{ROLE}_settings": settings},
        watched=(str(SETTINGS), PROGRAM, *units, *(f"{_PACKAGE}/{it}" for it in (*modules(), "report/page.css"))),
        enables=(TIMER,),
        service=TIMER,
    )
