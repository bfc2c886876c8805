"""The controller's way to the mail relay, and job mail."""

from collections.abc import Iterator
from dataclasses import replace

from labslurm.cluster.record import Record
from labslurm.config.monitoring import Mail
from labslurm.engine.change import Change, Validated
from labslurm.engine.feature import Feature
from labslurm.facts.host import HostFacts
from labslurm.features.mail import relay
from labslurm.onhost.mail import SETTINGS, Relay
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task
from labslurm.transport.session import Session


class MailFeature(Feature):
    name = "mail"
    roles = (Role(relay.ROLE, off={f"{relay.ROLE}_enabled": False}, reloads_systemd="never"),)

    def __init__(self) -> None:
        # Passwords stay here, and out of the situation, which others may print.
        self._stored: Relay | None = None
        self._wanted: tuple[Mail, Relay] | None = None

    def gather(self, session: Session, facts: HostFacts, situation: Situation) -> None:
        if relay.ROLE in facts.stamped and session.name == situation.record.controller:
            self._stored = relay.parse(session.read(str(SETTINGS)))

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        if mail := record.config.notify.mail:
            self._wanted = mail, relay.resolve(mail, self._stored, ctx.spec.access)[0]
        return record, ()

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Task]:
        mail = record.config.notify.mail
        if mail and host == record.controller:
            wanted = self._relay(mail)
            differs = self._stored and self._stored.password != wanted.password
            yield relay.task(host, wanted, "the relay's password has changed" if differs else None)
        elif relay.ROLE in situation.facts[host].stamped:
            yield Task(host, relay.ROLE, {f"{relay.ROLE}_enabled": False}, stage="started", undoes=True)

    def _relay(self, mail: Mail) -> Relay:
        """Going back after a failure, the settings are the earlier ones, whose files may not be at hand."""
        if self._wanted and self._wanted[0] == mail:
            return self._wanted[1]
        bare, stored = relay.without_files(mail), self._stored
        return (
            replace(bare, ca=stored.ca, password=stored.password) if stored and relay.same_login(stored, bare) else bare
        )
