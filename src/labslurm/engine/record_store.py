"""Keeping the record on the controller."""

from labslurm.catalog import paths
from labslurm.cluster.record import Record
from labslurm.engine.context import Context


def save_record(ctx: Context, controller: str, record: Record) -> None:
    record = record.but(archives={**record.archives, **ctx.digests})
    session, content = ctx.pool[controller], record.model_dump_json(indent=1).encode()
    current = session.read(paths.RECORD)
    if current != content:
        if current is not None:
            session.write(f"{paths.RECORD}.previous", current)
        session.write(paths.RECORD, content)
