"""What `labslurm alerts` does."""

from typing import Any

from labslurm.engine.contact import make_contact
from labslurm.engine.context import Context
from labslurm.errors import LabslurmError
from labslurm.features.monitoring.client import ask


def _controller(ctx: Context, needs_channel: bool) -> str:
    contact = make_contact(ctx, lock=None, only_controller=True)
    config = contact.installed_record().config
    if not config.is_monitored:
        remedy = "Put `monitoring: {enabled: true}` in labslurm.yml, and run `labslurm install`."
        raise LabslurmError("monitoring is off, so there are no alerts", remedy)
    if needs_channel and not config.notify.channels:
        remedy = "Set `admins`, `slack` or `webhook` under `notify` in labslurm.yml, and run `labslurm install`."
        raise LabslurmError("alerts go nowhere", remedy)
    return contact.controller


def read_alerts(ctx: Context) -> Any:
    return ask(ctx.pool[_controller(ctx, needs_channel=False)], "firing")


def send_test(ctx: Context) -> Any:
    controller = _controller(ctx, needs_channel=True)
    # A test that arrives would say nothing of alerts while Prometheus or Alertmanager is down.
    ask(ctx.pool[controller], "rule_errors")
    return ask(ctx.pool[controller], "test", controller)
