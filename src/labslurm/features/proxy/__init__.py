"""Whether the hosts reach the proxy. engine/proxy.py sends the downloads there."""

from collections.abc import Iterator

from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record
from labslurm.engine.change import Change, Validated
from labslurm.engine.context import Context
from labslurm.engine.feature import Feature, at
from labslurm.plan.situation import Situation


class ProxyFeature(Feature):
    name = "proxy"

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        return record, list(self.diagnose(ctx, situation))

    @at("planned")
    def explain(self, ctx: Change) -> None:
        if (proxy := ctx.situation.config.proxy) and ctx.plan.todos:
            ctx.add_to_plan(f"downloads go through {proxy.url}")

    def diagnose(self, ctx: Context, situation: Situation) -> Iterator[Finding]:
        """A warning, since Slurm needs no proxy and a host's apt may have another."""
        if (proxy := ctx.spec.config.proxy) is None:
            return
        answers = ctx.pool.each(situation.facts, lambda session: session.call("knock", targets=[proxy.endpoint]))
        for name, (failure,) in answers.items():
            if failure:
                cause, remedy = f"it cannot reach the proxy {proxy.url}", "Check `proxy` in labslurm.yml."
                yield Finding("proxy-unreachable", (name,), cause, remedy, (str(failure),), "warning")
