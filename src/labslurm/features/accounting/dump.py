"""The accounting database in a backup."""

from labslurm.cluster.backup import Item
from labslurm.cluster.record import Record
from labslurm.engine.apply import run_work
from labslurm.engine.context import Context
from labslurm.engine.proxy import use_proxy
from labslurm.engine.restoring import Restoring, Store
from labslurm.features.accounting import mariadb
from labslurm.slurm import database

DUMP = "accounting/database.sql.gz"
PACKAGE = "mariadb-client"


def _settings(record: Record) -> str:
    return f"--defaults-file={record.layout.config_dir}/slurmdbd-mariadb.cnf"


def install_tool(ctx: Context, record: Record) -> None:
    """A cluster from an earlier labslurm lacks it, and `upgrade` backs up before it installs anything."""
    if items(record) and not ctx.pool[record.controller].run(*mariadb.RUN, "mariadb-dump", "--version").ok:
        use_proxy(ctx)
        with ctx.report.phase("Installing mariadb-dump") as phase:
            run_work(ctx, {record.controller: {"packages": {"packages_names": [PACKAGE]}}}, phase.detail)


def items(record: Record) -> tuple[Item, ...]:
    """One transaction sees every table at one moment, and holds up no writer."""
    options = ("--single-transaction", "--quick", "--routines", "--hex-blob", "--add-drop-database")
    command = (*mariadb.RUN, "mariadb-dump", _settings(record), *options, "--databases", "slurm_acct_db")
    return (Item(DUMP, "output", command),) if record.config.accounting.enabled else ()


def stores(restoring: Restoring) -> list[Store]:
    return [Store(database.DATA_DIR, database.UNITS)] if DUMP in restoring.backup.names else []


def load(ctx: Context, record: Record, restoring: Restoring) -> None:
    """The dump begins by dropping the database, so a load that was interrupted is simply done again."""
    if restoring.waits(DUMP):
        with ctx.report.phase("Restoring the accounting database"):
            restoring.controller.check_output("systemctl", "stop", "slurmdbd", timeout=300)
            restoring.feed(DUMP, *mariadb.RUN, "mariadb", _settings(record), "--binary-mode")
            restoring.done(DUMP, database.DATA_DIR)
            restoring.controller.check_output("systemctl", "start", "slurmdbd", timeout=300)
