"""A task prolog points NCCL, gloo and Open MPI at the fast network, in a job whose nodes are all on it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from labslurm.checks.finding import Finding
from labslurm.checks.network import JOB_PORT
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.addresses import fast_interface
from labslurm.cluster.model import Cluster, Node
from labslurm.cluster.record import Record
from labslurm.config.model import Config
from labslurm.engine.change import Change, Validated
from labslurm.engine.context import Context
from labslurm.engine.feature import Feature, at
from labslurm.engine.job_ring import judge_ring, ring_command
from labslurm.engine.verifier import Verifier
from labslurm.hostlist import fold
from labslurm.plan.job_scripts import TASK_PROLOG, check_prologs
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task
from labslurm.render.settings import Section

ROLE = "fast_network"
SCRIPT = "/etc/slurm/task-prolog.d/labslurm-fast-network"
CLAIM = "a job's processes are pointed at the fast network, and connect over it"
_OFF = {f"{ROLE}_range": ""}
_POINTED = '[ -n "$GLOO_SOCKET_IFNAME" ] || { echo "$SLURMD_NODENAME has no GLOO_SOCKET_IFNAME"; exit; }; '


class FastNetworkFeature(Feature):
    name = ROLE
    roles = (Role(ROLE, off=_OFF, before_config=True, reloads_systemd="never"),)

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        return record, list(check_settings(record))

    def slurm_conf(self, config: Config, cluster: Cluster) -> Iterator[Section]:
        if config.fast_network:
            reason = "It points NCCL, gloo and Open MPI there, in a job whose nodes are all on it."
            yield Section("The fast network", {"TaskProlog": TASK_PROLOG}, {"TaskProlog": reason})

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Task]:
        network, facts = record.config.fast_network, situation.facts[host]
        if network and host in record.nodes:
            interface, _ = fast_interface(facts, network) or ("", "")
            given = {"range": str(network), "interface": interface, "nodes": list(_fast_nodes(record))}
            yield Task(
                host, ROLE, {f"{ROLE}_{key}": it for key, it in given.items()}, watched=(SCRIPT,), needs_test=True
            )
        elif ROLE in facts.stamped:
            # Tasks fail without their prolog, so it goes only once slurmd has stopped asking for it.
            yield Task(host, ROLE, _OFF, stage="started", undoes=True)

    @at("planned")
    def explain(self, ctx: Change) -> None:
        records = ctx.situation.record, ctx.record
        was, now = ({name for name, host in it.hosts.items() if host.fast_address} for it in records)
        if now and now != was:
            ctx.add_to_plan(f"on the fast network {ctx.record.config.fast_network}: {fold(now)}")

    def verify(self, verifier: Verifier, nodes: Sequence[Node]) -> Iterator[TestResult]:
        fast = _fast_nodes(verifier.record)
        names = [node.name for node in nodes if node.name in fast]
        if len(names) > 1:
            command = _POINTED + ring_command({name: fast[name] for name in names})
            yield verifier.job(CLAIM, names, command, lambda output: judge_ring(names, output))

    def diagnose(self, ctx: Context, situation: Situation) -> Iterator[Finding]:
        record = situation.record
        if (network := record.config.fast_network) is None:
            return
        addresses = {name: it.fast_address for name, it in record.hosts.items() if it.fast_address}
        present = {
            name: fast_interface(situation.facts[name], network) for name in addresses if name in situation.facts
        }
        if lost := tuple(name for name, found in present.items() if not found or found[1] != addresses[name]):
            cause = f"it has lost its address in {network}, so its shared folders and jobs on several nodes may hang"
            remedy = "Bring that link back, or run `labslurm install` to go on with the addresses that it has."
            yield Finding("fast-network-down", lost, cause, remedy)
        yield from _check_links(
            ctx, {name: addresses[name] for name in present if name not in lost and name in record.nodes}
        )


def check_settings(record: Record) -> Iterator[Finding]:
    config = record.config
    if config.fast_network is None:
        return
    yield from check_prologs(config, ["TaskProlog"], "fast_network")
    if not any(host.fast_address for host in record.hosts.values()):
        cause = f"no host has an address in {config.fast_network}, which labslurm.yml names as fast_network"
        yield Finding("fast-network-unused", (), cause, "Correct it, or give the hosts their addresses.", (), "warning")


def _fast_nodes(record: Record) -> dict[str, str]:
    return {name: host.fast_address for name, host in record.hosts.items() if host.hardware and host.fast_address}


def _check_links(ctx: Context, addresses: Mapping[str, str]) -> Iterable[Finding]:
    """From each node to a stand-in for a job's process on the next."""
    if len(names := list(addresses)) < 2:
        return []
    following = dict(pairwise([*names, names[0]]))
    ctx.pool.each(names, lambda session: session.call("listen", ports=[JOB_PORT]))
    answers = ctx.pool.each(names, lambda it: it.call("knock", targets=[(addresses[following[it.name]], JOB_PORT)]))
    ctx.pool.each(names, lambda session: session.call("listen", ports=[]))
    cause = "other nodes cannot reach it over the fast network, so jobs on several nodes hang"
    return [
        Finding(
            "fast-network-down",
            (following[name],),
            cause,
            "Check its cable, its switch and its firewall.",
            (f"{name} to {addresses[following[name]]}: {failure}",),
        )
        for name, (failure,) in answers.items()
        if failure
    ]
