"""`lab`, the users' command, on each login host and node."""

import json
from collections.abc import Collection, Iterable, Iterator
from typing import Literal

from labslurm.catalog import paths
from labslurm.checks.finding import Finding
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.record import Record, once_per_record
from labslurm.engine.context import Context
from labslurm.engine.data import Leftovers
from labslurm.engine.feature import Feature, Removal
from labslurm.engine.other_programs import other_programs
from labslurm.engine.verifier import Verifier
from labslurm.facts.host import HostFacts
from labslurm.onhost.lab import site
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task
from labslurm.transport.session import Session

ROLE, SHORT_NAME, GREETING = "lab_command", "/usr/local/bin/lab", "/etc/motd.d/labslurm-lab"
_ENTRY = "/usr/local/libexec/labslurm/lab/onhost/lab/cli/main.py"
_COMMANDS = (
    ("gpus", "what is free"),
    ("run -- COMMAND", "a batch job with a GPU"),
    ("shell, code, notebook", "a shell, VS Code or JupyterLab with a GPU"),
    ("why, job", "why a job waits, and what it used"),
)


class LabCommandFeature(Feature):
    name = ROLE
    roles = (Role(ROLE, reloads_systemd="never", runs_alike=True),)

    def gather(self, session: Session, facts: HostFacts, situation: Situation) -> tuple[str, ...] | None:
        """The other programs that are called lab."""
        is_concerned = situation.config.software.lab_command or ROLE in facts.stamped
        return other_programs(session, "lab") if is_concerned else None

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Task]:
        others = situation.seen.get(self.name, {}).get(host, ())
        ours = [site.PROGRAM, *([] if SHORT_NAME in others else [SHORT_NAME])]
        if _has_it(record, host):
            programs = ours[:1] if others else ours
            variables = {
                "programs": programs,
                "absent": [path for path in ours if path not in programs],
                "greeting": greeting(record.config.cluster, programs[-1].rpartition("/")[2]),
            }
            variables = {f"{ROLE}_{key}": value for key, value in variables.items()}
            # An adoption that fails gives the cluster back as it was, so there it waits for the new daemons.
            slurm_programs = situation.facts[host].slurm_programs
            is_adopted = any(not path.startswith(f"{record.layout.builds_dir}/") for path in slurm_programs)
            stage: Literal["started", "configure"] = "started" if is_adopted else "configure"
            text = _site_text(record)
            yield Task(
                host,
                ROLE,
                variables,
                unstamped={f"{ROLE}_site": text},
                files={site.PATH: text},
                plain_files="data",
                watched=(*programs, _ENTRY, site.PATH),
                stage=stage,
            )
        elif ROLE in situation.facts[host].stamped:
            yield Task(host, ROLE, {f"{ROLE}_enabled": False, f"{ROLE}_programs": ours}, undoes=True)

    def verify_hosts(self, verifier: Verifier, names: Collection[str]) -> Iterable[TestResult]:
        login, claim = verifier.logins[0], "lab lists the cards for a user"
        if _has_it(verifier.record, login.name):
            output = login.run(site.PROGRAM, "gpus", user=verifier.user, timeout=60)
            # A cluster from before there was `lab` gets it at its next install.
            if not output.ok and not login.run("test", "-e", f"{paths.STAMPS}/{ROLE}").ok:
                return
            detail = "" if output.ok else "; ".join(output.last_lines(2))
            yield TestResult(claim, (login.name,), "passed" if output.ok else "failed", detail)

    def diagnose(self, ctx: Context, situation: Situation) -> Iterator[Finding]:
        for host, others in situation.seen.get(self.name, {}).items():
            if others and host in situation.record.hosts and _has_it(situation.record, host):
                yield Finding(
                    "lab-name-taken",
                    (host,),
                    f"{others[0]} is another program, so the users' command is labslurm-lab there",
                    "If that one is not needed, remove it and run `labslurm install`.",
                    severity="warning",
                )

    def remove(self, ctx: Context, removal: Removal) -> Iterator[Leftovers]:
        """Its code goes with the rest of /usr/local/libexec/labslurm, which spares an uninstall a play."""
        others = ctx.pool.each(removal.stamped, lambda session: other_programs(session, "lab"))
        yield Leftovers((site.PROGRAM, site.PATH, GREETING), (GREETING.rpartition("/")[0],))
        yield Leftovers((SHORT_NAME,), hosts=[host for host in others if SHORT_NAME not in others[host]])


def _has_it(record: Record, host: str) -> bool:
    return record.config.software.lab_command and (record.hosts[host].is_login or host in record.nodes)


@once_per_record
def _site_text(record: Record) -> str:
    return json.dumps(site_of(record)._asdict(), indent=2, sort_keys=True) + "\n"


def site_of(record: Record) -> site.Site:
    config, sizes = record.config, {}
    for node in cluster_of(record).nodes:
        # The smallest comes last, and so counts where cards of one type differ.
        cards = sorted(node.offered, key=lambda gpu: -(gpu.memory_mb or 0))
        sizes[node.name] = {gpu.type: gpu.memory_mb for gpu in cards if gpu.memory_mb}
    return site.Site(
        cluster=config.cluster,
        gpu_memory_mb={name: types for name, types in sizes.items() if types},
        has_containers=config.software.containers is not None,
        has_jupyter=config.web.enabled,
        shared_folders=[folder.path for folder in config.storage.shared],
        quota_folders=list(config.storage.quotas),
        open_ports=record.ports(record.controller)[-1],
    )


def greeting(cluster: str, name: str) -> str:
    width = max(len(command) for command, _ in _COMMANDS)
    lines = (f"  {name} {command:{width}}  {purpose}\n" for command, purpose in _COMMANDS)
    return f"\nThe cluster {cluster} gives out its GPUs through Slurm:\n{''.join(lines)}"
