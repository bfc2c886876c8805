"""The accounting database in a backup."""

from labslurm.cluster.backup import Item
from labslurm.cluster.record import Record
from labslurm.operations.apply import run_work
from labslurm.operations.proxy import use_proxy
from labslurm.operations.restoring import Restoring, Store
from labslurm.operations.run import Run
from labslurm.parts.accounting import mariadb, setup

DUMP = "accounting/database.sql.gz"
PACKAGE = "mariadb-client"


def _settings(record: Record) -> str:
    return f"--defaults-file={record.layout.config_dir}/slurmdbd-mariadb.cnf"


def item(run: Run, record: Record) -> Item:
    """One transaction sees every table at one moment, and holds up no writer."""
    if not run.fleet[record.controller].run(*mariadb.RUN, "mariadb-dump", "--version").ok:
        # A cluster from an earlier labslurm lacks it, and `upgrade` backs up before it installs anything.
        use_proxy(run)
        with run.report.phase("Installing mariadb-dump") as phase:
            run_work(run, {record.controller: {"packages": {"packages_names": [PACKAGE]}}}, phase.detail)
    options = ("--single-transaction", "--quick", "--routines", "--hex-blob", "--add-drop-database")
    program = (*mariadb.RUN, "mariadb-dump")
    return Item(DUMP, "output", (*program, _settings(record), *options, "--databases", "slurm_acct_db"))


def stores(restoring: Restoring) -> list[Store]:
    return [Store(setup.DATA_DIR, setup.UNITS)] if DUMP in restoring.backup.names else []


def load(run: Run, record: Record, restoring: Restoring) -> None:
    """The dump begins by dropping the database, so a load that was cut off is simply done again."""
    if restoring.waits(DUMP):
        with run.report.phase("Restoring the accounting database"):
            restoring.controller.must("systemctl", "stop", "slurmdbd", timeout=300)
            restoring.feed(DUMP, *mariadb.RUN, "mariadb", _settings(record), "--binary-mode")
            restoring.done(DUMP, setup.DATA_DIR)
            restoring.controller.must("systemctl", "start", "slurmdbd", timeout=300)
