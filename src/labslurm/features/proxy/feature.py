"""Whether the hosts reach the proxy. operations/proxy.py sends the downloads there."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record
from labslurm.engine.context import Context
from labslurm.engine.feature import Feature
from labslurm.phases.planning import Proposal
from labslurm.plan.model import Plan
from labslurm.plan.options import ChangeOptions
from labslurm.plan.situation import Situation


class ProxyFeature(Feature):
    name = "proxy"

    def validate(
        self, ctx: Context, situation: Situation, options: ChangeOptions, record: Record
    ) -> tuple[Record, Sequence[Finding]]:
        return record, list(self.diagnose(ctx, situation))

    def amend(self, proposal: Proposal) -> Plan:
        plan, proxy = proposal.plan, proposal.situation.config.proxy
        return replace(plan, notes=(*plan.notes, f"downloads go through {proxy.url}")) if proxy and plan.todos else plan

    def diagnose(self, ctx: Context, situation: Situation) -> Iterator[Finding]:
        """A warning, since Slurm needs no proxy and a host's apt may have another."""
        if (proxy := ctx.spec.config.proxy) is None:
            return
        answers = ctx.pool.each(situation.facts, lambda session: session.call("knock", targets=[proxy.endpoint]))
        for name, (failure,) in answers.items():
            if failure:
                cause, remedy = f"it cannot reach the proxy {proxy.url}", "Check `proxy` in labslurm.yml."
                yield Finding("proxy-unreachable", (name,), cause, remedy, (str(failure),), "warning")
