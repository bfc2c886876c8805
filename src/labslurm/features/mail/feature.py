"""The controller's way to the mail relay, and job mail."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from labslurm.checks.finding import Finding
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.model import Cluster
from labslurm.cluster.record import Record
from labslurm.config.model import Config
from labslurm.config.monitoring import Mail
from labslurm.engine.change import Change, Validated
from labslurm.engine.context import Context
from labslurm.engine.feature import Feature, at
from labslurm.engine.verifier import Verifier
from labslurm.facts.host import HostFacts
from labslurm.features.mail import job_mail, relay
from labslurm.onhost.mail import SETTINGS, Relay, one_line
from labslurm.onhost.mail_queue import LAST_FAILURE
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task
from labslurm.render.settings import Section
from labslurm.transport.session import Session


def _off(role: str) -> dict[str, bool]:
    return {f"{role}_enabled": False}


class MailFeature(Feature):
    name = "mail"
    roles = (
        Role(relay.ROLE, off=_off(relay.ROLE), before_config=True, reloads_systemd="never"),
        Role(job_mail.ROLE, off=_off(job_mail.ROLE), before_config=True, reloads_systemd="not for new settings"),
    )

    def __init__(self) -> None:
        # Passwords stay here, and out of the situation, which others may print.
        self._stored: Relay | None = None
        self._wanted: tuple[Mail, Relay] | None = None

    def gather(self, session: Session, facts: HostFacts, situation: Situation) -> None:
        """Only the first reading counts: a run that goes back needs what was there before it."""
        record = situation.record
        keepers = (situation.controller, record.restore.moved_from if record.restore else None)
        if relay.ROLE in facts.stamped and session.name in keepers:
            self._stored = self._stored or relay.parse(session.read(str(SETTINGS)))

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        if not (mail := record.config.notify.mail):
            return record, ()
        wanted, lacking = relay.resolve(mail, self._stored, ctx.spec.access)
        self._wanted, findings = (mail, wanted), list(relay.check_encrypted(mail, record))
        if lacking:
            cause = f"{lacking.cause}, so the relay's password stays the one that the controller has"
            findings.append(Finding("mail-password-kept", (), cause, lacking.remedy, severity="warning"))
        return record, findings

    def slurm_conf(self, config: Config, cluster: Cluster) -> Iterable[Section]:
        return [job_mail.SECTION] if job_mail.is_wanted(config) else ()

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Task]:
        mail, stamped = record.config.notify.mail if host == record.controller else None, situation.facts[host].stamped
        if mail:
            wanted = self._relay(mail)
            differs = self._stored and self._stored.password != wanted.password
            yield relay.task(host, wanted, "the relay's password has changed" if differs else None)
        elif relay.ROLE in stamped:
            yield Task(host, relay.ROLE, _off(relay.ROLE), stage="started", undoes=True)
        if mail and job_mail.is_wanted(record.config):
            yield job_mail.task(host)
        elif job_mail.ROLE in stamped:
            # By then slurmctld has stopped calling it.
            yield Task(host, job_mail.ROLE, _off(job_mail.ROLE), stage="started", undoes=True)

    def verify_hosts(self, verifier: Verifier, names: Collection[str]) -> Iterator[TestResult]:
        record = verifier.record
        if not (record.config.notify.mail and record.controller in names):
            return
        claim, hosts = "the mail relay accepts the controller", (record.controller,)
        if not (failure := relay.failure(verifier.controller)):
            yield TestResult(claim, hosts, "passed")
        elif verifier.ends_change:
            # A relay that is down must neither undo a change nor keep a node drained.
            verifier.ctx.report.warn(f"no mail can be sent: {failure}. {relay.REMEDY}")
        else:
            yield TestResult(claim, hosts, "failed", failure)
        if job_mail.is_wanted(record.config):
            runs = verifier.controller.run("systemctl", "is-active", job_mail.SERVICE).ok
            detail = "" if runs else f"{job_mail.SERVICE}.service is not running"
            yield TestResult("job mail has a sender", hosts, "passed" if runs else "failed", detail)

    def diagnose(self, ctx: Context, situation: Situation) -> Iterator[Finding]:
        name = situation.controller
        if not (situation.record.config.notify.mail and self._stored and name in situation.facts):
            return
        if failure := relay.failure(ctx.pool[name]):
            # A warning, so that a setup which has drifted is told too.
            yield Finding("mail-relay", (name,), f"no mail can be sent: {failure}", relay.REMEDY, severity="warning")
        elif said := ctx.pool[name].read(str(LAST_FAILURE)):
            remedy = f"See `journalctl -u {job_mail.SERVICE}` there. The next mail that is sent clears this."
            evidence = (one_line(said.decode(errors="replace"), 400),)
            yield Finding("mail-undelivered", (name,), "the last job mail was not sent", remedy, evidence, "warning")

    @at("planned")
    def say_who_gets_no_mail(self, ctx: Change) -> None:
        config = ctx.record.config
        if not (config.notify.mail and ctx.todos(relay.ROLE, job_mail.ROLE)):
            return
        if not job_mail.is_wanted(config):
            note = "Job mail is left to the MailProg in slurm.settings. Remove that key to send it through notify.mail."
        elif not (config.notify.mail.domain or config.directory):
            note = "Without notify.mail.domain, users get job mail only with --mail-user=ADDRESS."
        else:
            return
        ctx.amend(replace(ctx.plan, notes=(*ctx.plan.notes, note)))

    def _relay(self, mail: Mail) -> Relay:
        """Going back after a failure, the settings are the earlier ones, whose files may not be at hand."""
        if self._wanted and self._wanted[0] == mail:
            return self._wanted[1]
        bare, stored = relay.without_files(mail), self._stored
        if stored and relay.same_login(stored, bare):
            return replace(bare, ca=stored.ca, password=stored.password)
        return bare
