"""Fetching job records from the controller."""

from datetime import UTC, date, datetime, timedelta

from labslurm.cluster.assemble import cluster_of
from labslurm.engine.contact import make_contact
from labslurm.engine.context import Context
from labslurm.errors import LabslurmError
from labslurm.features.accounting.usage import FIELDS, Allocation, midnight, parse_allocations, parse_comments
from labslurm.transport.session import Session

# Half of what the connection carries for one command.
_MOST_CHARACTERS = 16 * 2**20
_COMMENTS = ("squeue", "--all", "--noheader", "--states=RUNNING,SUSPENDED", "--Format=JobID:|,admin_comment:")


def read_allocations(ctx: Context, first: date, last: date) -> list[Allocation]:
    contact = make_contact(ctx, lock=None, only_controller=True)
    record = contact.installed_record()
    config = record.config
    if not config.accounting.enabled:
        raise LabslurmError(
            "this cluster keeps no record of its jobs",
            "Put `accounting: {enabled: true}` in labslurm.yml, and run `labslurm install`.",
        )
    controller = ctx.pool[contact.controller]
    texts = _fetch(controller, int(midnight(first)), int(midnight(last + timedelta(1))))
    now = controller.call("now")
    running = parse_comments(controller.run(*_COMMENTS).stdout) if config.samples_jobs else {}
    shards = cluster_of(record).shards_per_card
    runs = (run for text in texts for run in parse_allocations(text, now, running, shards))
    return list({(run.job, run.start): run for run in runs}.values())


def _fetch(controller: Session, start: int, end: int) -> list[str]:
    since, until = (datetime.fromtimestamp(stage, UTC).strftime("%Y-%m-%dT%H:%M:%S") for stage in (start, end))
    output = controller.run(
        *("env", "TZ=UTC", "SLURM_TIME_FORMAT=%s", "sacct", "--allusers", "--allocations", "--duplicates"),
        *("--noheader", "--parsable2", "--noconvert", f"--starttime={since}", f"--endtime={until}"),
        f"--format={FIELDS}",
        timeout=300,
    )
    if not output.ok:
        raise LabslurmError(
            f"{controller.name}: the accounting database does not answer",
            "Run `labslurm doctor`.",
            output.last_lines(3),
        )
    if len(output.stdout) < _MOST_CHARACTERS or end - start < 2:
        return [output.stdout]
    middle = (start + end) // 2
    return [*_fetch(controller, start, middle), *_fetch(controller, middle, end)]
