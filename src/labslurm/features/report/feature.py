"""Mailing the monthly report from the controller. `labslurm report` itself needs nothing installed."""

from collections.abc import Collection, Iterator

from labslurm.checks.finding import Finding
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.record import Record
from labslurm.engine.change import Change, Validated
from labslurm.engine.context import Context
from labslurm.engine.feature import Feature, at
from labslurm.engine.verifier import Verifier
from labslurm.errors import InputError
from labslurm.features.report import setup
from labslurm.features.report.setup import OFF, ROLE, TIMER
from labslurm.onhost.mail import one_line
from labslurm.onhost.report import records
from labslurm.onhost.report.monthly import FAILURE, STATE
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task


class ReportFeature(Feature):
    name = "report"
    roles = (Role(ROLE, off=OFF, reloads_systemd="not for new settings"),)
    needs = ("mail",)

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        config = record.config
        if config.report.to and not config.notify.mail:
            raise InputError("report.to needs `notify.mail`, which says how mail is sent", "Add it to labslurm.yml.")
        if config.report.to and not config.accounting.enabled:
            raise InputError("report.to needs a record of the cluster's jobs", setup.TURN_ON_ACCOUNTING)
        return record, ()

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Task]:
        if host == record.controller and setup.is_wanted(record.config):
            yield setup.task(record)
        elif ROLE in situation.facts[host].stamped:
            yield Task(host, ROLE, OFF, undoes=True)

    @at("planned")
    def say_who_gets_it(self, ctx: Change) -> None:
        config, before = ctx.record.config, ctx.contact.record.config
        leads = setup.leads(config)
        if setup.is_wanted(config) and ctx.todos(ROLE):
            addresses = ", ".join(dict.fromkeys([*leads.values(), *config.report.to]))
            ctx.add_to_plan(f"As a month begins, the report of the last one is mailed to {addresses}")
        elif leads and not config.notify.mail and (leads != setup.leads(before) or before.notify.mail):
            ctx.report.note("Without notify.mail, no team's lead is mailed the report. `labslurm report` writes it.")

    def verify_hosts(self, verifier: Verifier, names: Collection[str]) -> Iterator[TestResult]:
        record = verifier.record
        if setup.is_wanted(record.config) and record.controller in names and not verifier.ends_change:
            output = verifier.controller.run(setup.PROGRAM, "check", timeout=records.SECONDS)
            if not output.ok:
                why = one_line(" ".join(output.last_lines(1))) or "it takes too long"
            else:
                why = "" if verifier.controller.run("systemctl", "is-active", TIMER).ok else f"{TIMER} is stopped"
            yield TestResult("can make the monthly report", (record.controller,), "failed" if why else "passed", why)

    def diagnose(self, ctx: Context, situation: Situation) -> Iterator[Finding]:
        name = situation.controller
        if not (setup.is_wanted(situation.record.config) and name in situation.facts):
            return
        if said := ctx.pool[name].read(f"{STATE}/{FAILURE}"):
            remedy = f"Once the cause is fixed, run `labslurm ssh {name} -- sudo systemctl start {setup.SERVICE}`."
            evidence = tuple(one_line(line, 400) for line in said.decode(errors="replace").splitlines()[:10])
            yield Finding(
                "report-undelivered", (name,), "last month's report was not sent", remedy, evidence, "warning"
            )
