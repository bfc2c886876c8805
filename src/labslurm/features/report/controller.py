"""Having the controller make a report, or mail it."""

import json
import re
from dataclasses import asdict

from pydantic import TypeAdapter

from labslurm.catalog.bundle import ONHOST
from labslurm.cluster.record import Record
from labslurm.engine.contact import make_contact
from labslurm.engine.context import Context
from labslurm.errors import InputError, LabslurmError
from labslurm.features.report import setup
from labslurm.onhost.report import records
from labslurm.onhost.report.model import Report, for_team
from labslurm.transport.session import Session

_SECONDS = 2 * records.SECONDS
# It runs in memory, so a report needs nothing on the controller and is always of this version.
_LOADER = """
import importlib.util, json, sys
given = json.load(sys.stdin)
class Sent:
    def find_spec(self, name, path, target=None):
        if name in given["sources"]:
            is_package = any(it.startswith(name + ".") for it in given["sources"])
            return importlib.util.spec_from_loader(name, self, is_package=is_package)
    def create_module(self, spec):
        return None
    def exec_module(self, module):
        exec(compile(given["sources"][module.__name__], module.__name__, "exec"), vars(module))
sys.meta_path.insert(0, Sent())
from onhost.report.make import answer
answer(given)
"""


def fetch(ctx: Context, month: str, team: str | None = None) -> Report:
    record, controller = _connect(ctx)
    if team is not None and team not in record.config.teams:
        known = ", ".join(record.config.teams)
        raise InputError(f"--team {team}: no such team", f"Name one of these: {known}." if known else "Leave it out.")
    request = {"sources": _sources(), "cluster": asdict(setup.describe(record)), "month": month}
    with ctx.report.phase("Reading the month's jobs"):
        output = controller.run(controller.python, "-I", "-c", _LOADER, stdin=json.dumps(request), timeout=_SECONDS)
    try:
        answer = json.loads(output.stdout)
        if "error" in answer:
            raise LabslurmError(f"{controller.name}: {answer['error'][0]}", str(answer["error"][1]))
        report = TypeAdapter(Report).validate_python({**answer["report"], "month": month})
    except (ValueError, LookupError, TypeError):
        cause = f"{controller.name}: no report came back"
        raise LabslurmError(cause, "Run `labslurm doctor`.", output.last_lines(3)) from None
    return for_team(report, team) if team else report


def mail_now(ctx: Context, month: str) -> list[str]:
    """Return a line for each copy."""
    record, controller = _connect(ctx)
    if not setup.is_wanted(record.config):
        remedy = "Set up `notify.mail`, give a team a `lead` or set `report.to`, and run `labslurm install`."
        raise InputError("--mail: nobody gets this cluster's report", remedy)
    with ctx.report.phase("Mailing the report"):
        output = controller.run(setup.PROGRAM, month, timeout=_SECONDS)
    if not output.ok:
        said = [*output.stdout.splitlines(), *output.stderr.splitlines()]
        raise LabslurmError(f"{controller.name}: not every copy was sent", "Run `labslurm doctor`.", said[-30:])
    return output.stdout.splitlines()


def _connect(ctx: Context) -> tuple[Record, Session]:
    contact = make_contact(ctx, lock=None, only_controller=True)
    record = contact.installed_record()
    if not record.config.accounting.enabled:
        raise LabslurmError("this cluster keeps no record of its jobs", setup.TURN_ON_ACCOUNTING)
    return record, ctx.pool[contact.controller]


def _sources() -> dict[str, str]:
    paths = {module: ONHOST / module for module in setup.modules()}
    return {
        re.sub(r"(/__init__)?\.py$", "", f"onhost/{module}").replace("/", "."): path.read_text("utf-8")
        for module, path in paths.items()
    }
