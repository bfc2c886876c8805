"""Shared folders and scratch."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from labslurm.checks.finding import Finding, refuse_faults
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.model import Cluster, Node
from labslurm.cluster.record import Record
from labslurm.config.model import Config
from labslurm.engine.apply import run_work
from labslurm.engine.change import Change, Validated
from labslurm.engine.context import Context
from labslurm.engine.data import DataSet, Leftovers
from labslurm.engine.feature import Feature, Removal, at
from labslurm.engine.verifier import Verifier
from labslurm.errors import LabslurmError
from labslurm.facts.host import HostFacts
from labslurm.features.storage import exports, homes, scratch, shared, verify
from labslurm.features.storage.hiding import Consent
from labslurm.features.storage.leaving import check_left_behind, check_unused, unmount_guarded
from labslurm.features.storage.nas_owners import check_nas
from labslurm.features.storage.required import required_task
from labslurm.features.storage.seen import Seen, ask
from labslurm.hostlist import fold
from labslurm.plan.job_scripts import DISPATCH, TASK_PROLOG, check_prologs
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Packages, Port, Requirement, Task
from labslurm.render.settings import Section
from labslurm.transport.openssh import admits_new_login
from labslurm.transport.session import Session

_NO_MOUNTS: Mapping[str, Mapping[str, object]] = {
    "shared_mounts": {"shared_mounts_sources": {}, "shared_mounts_leaving": True}
}


class StorageFeature(Feature):
    name = "storage"
    roles = (
        Role("shared_exports", off={"shared_exports_folders": [], "shared_exports_text": ""}, before_config=True),
        Role(homes.ROLE, before_config=True),
        Role("shared_mounts", off=_NO_MOUNTS["shared_mounts"], before_config=True),
        Role("scratch_disks", before_config=True),
        Role("job_folders", off=scratch.folders_task("", None).variables, before_config=True),
        # With the mounts: a slurmd that is restarted to try new settings would wait for a folder that has gone.
        Role("required_mounts", off=required_task("", (), (), ()).variables, before_config=True),
    )
    needs = ("directory",)

    def __init__(self) -> None:
        self._consent = Consent()
        self._root_at_work: exports.AtWork = {}

    def gather(self, session: Session, facts: HostFacts, situation: Situation) -> Seen | None:
        storage, host = situation.config.storage, situation.hosts[session.name]
        found: dict[str, object] = {}
        if storage.shared or "shared_mounts" in facts.stamped:
            paths = [folder.path for folder in storage.shared]
            found["folders"] = ask(session, "shared_folders.py", "look", *paths)
            found["is_container"] = (
                "shared_mounts" not in facts.stamped and session.run("systemd-detect-virt", "--container").ok
            )
        serves = (
            storage.server.lower() in (session.name.lower(), host.name.lower())
            if storage.server
            else host.is_controller
        )
        if (serves and storage.shared) or "shared_exports" in facts.stamped:
            running = session.run("sh", "-c", "systemctl is-active --quiet nfs-server && exportfs -s").stdout
            found |= exports.parse(running, (session.read(exports.EXPORTS) or b"").decode(errors="replace"))
        elif any(not folder.origin for folder in storage.shared):
            lowest = session.run("cat", "/proc/sys/net/ipv4/ip_unprivileged_port_start").stdout.strip()
            found["lowest_user_port"] = lowest or exports.FIRST_USER_PORT
        if storage.scratch and host.is_compute:
            found["scratch"] = ask(session, "scratch_disks.py", "look", storage.scratch.path)
        return Seen.model_validate({**found, "ssh_account": session.user}) if found else None

    def _seen(self, situation: Situation, host: str) -> Seen:
        seen: Seen = situation.seen.get(self.name, {}).get(host, Seen())
        return seen

    def _views(self, record: Record, situation: Situation) -> dict[str, Seen]:
        return {host: self._seen(situation, host) for host in situation.facts if host in record.hosts}

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        if faults := list(shared.check_server(situation.record, record)):
            return record, faults
        server = self._seen(situation, record.file_server)
        self._root_at_work = exports.root_at_work(ctx, record, server, situation.facts.keys(), ctx.options.skip)
        leaving = (ctx.options.remove & situation.facts.keys()) - record.hosts.keys()
        return record, [
            *self._check(record, situation),
            *exports.check_root_at_work(self._root_at_work),
            *self._consent.check(self._hiding(record, situation)),
            *(it for host in leaving for it in check_left_behind(ctx.pool[host], situation.facts[host], record)),
        ]

    def _hiding(self, record: Record, situation: Situation) -> dict[str, list[str]]:
        views = self._views(record, situation)
        return {host: paths for host, seen in views.items() if (paths := shared.hidden(record, host, seen))}

    def _check(self, record: Record, situation: Situation) -> Iterator[Finding]:
        storage, views = record.config.storage, self._views(record, situation)
        for host, seen in views.items():
            yield from shared.check_folders(record, host, seen)
            yield from exports.check_ports(host, seen)
        yield from exports.check_addresses(record, situation.facts)
        if storage.shared:
            coming = [it for host, seen in views.items() for it in shared.moves(record, host, seen)[0].values()]
            if any(not folder.ours for folder in coming):
                yield from shared.check_ids(situation.facts, views)
        if storage.scratch:
            spaces = {host: seen.scratch for host, seen in views.items() if seen.scratch and host in record.nodes}
            yield from check_prologs(record.config, DISPATCH, "storage.scratch")
            yield from scratch.check_disks(storage.scratch, spaces, all_seen=spaces.keys() == record.nodes.keys())

    def slurm_conf(self, config: Config, cluster: Cluster) -> Iterable[Section]:
        return [scratch.SETTINGS] if config.storage.scratch else []

    def _packages(self, record: Record, situation: Situation, host: str) -> Iterator[str]:
        if shared.served(record, host):
            yield "nfs-kernel-server"
        if shared.sources(record, host):
            yield "nfs-common"
        if (wanted := record.config.storage.scratch) and (space := self._seen(situation, host).scratch):
            yield from scratch.packages(wanted, space)

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Requirement]:
        yield Packages(self._packages(record, situation, host))
        yield from [Port(2049)] if shared.served(record, host) else ()
        seen, stamped, computes = self._seen(situation, host), situation.facts[host].stamped, host in record.nodes
        if shared.served(record, host) or "shared_exports" in stamped:
            yield from exports.tasks(record, host, seen, self._root_at_work)
        if homes.folders(record, host) or homes.ROLE in stamped:
            yield homes.task(record, host, seen)
        if shared.to_mount(record, host, seen) or "shared_mounts" in stamped:
            yield shared.mounts_task(record, host, seen)
        wanted = record.config.storage.scratch if computes else None
        on_own_disks = []
        if wanted and seen.scratch:
            if serials := scratch.to_format(wanted, seen.scratch):
                yield scratch.format_task(host, wanted, serials)
            on_own_disks = [wanted.path] if serials or seen.scratch.in_fstab else []
        if wanted or "job_folders" in stamped:
            yield scratch.folders_task(host, wanted)
        needed = list(shared.sources(record, host)) if computes else []
        if needed or wanted or "required_mounts" in stamped:
            yield required_task(host, needed, on_own_disks, [wanted.path] if wanted else [])

    @at("planned")
    def ask_to_hide(self, ctx: Change) -> None:
        ctx.amend(self._consent.ask(ctx.proposal, self._hiding(ctx.record, ctx.situation)))

    @at("begin")
    def note_consent(self, ctx: Change) -> None:
        self._consent.given()

    @at("configured")
    def check_mounts(self, ctx: Change) -> None:
        _keep_the_way_in(ctx, self._hiding(ctx.record, ctx.situation))
        self._check_new_nas(ctx, ctx.record, ctx.situation)

    def _check_new_nas(self, ctx: Context, record: Record, situation: Situation) -> None:
        """It can be asked only once it is mounted. If users would own each other's files, it is unmounted again."""
        views = self._views(record, situation)
        new = {
            host: [path for path, it in shared.moves(record, host, seen)[0].items() if not it.ours]
            for host, seen in views.items()
        }
        findings = list(_check_nas(ctx, record, new))
        for finding in findings:
            if finding.severity == "warning":
                ctx.report.warn("\n  ".join((f"{finding}. {finding.remedy}", *finding.evidence)))
        if any(finding.severity == "fault" for finding in findings):
            earlier = {host: shared.as_it_was(seen) for host, seen in views.items() if new[host]}
            run_work(ctx, {host: {"shared_mounts": variables} for host, variables in earlier.items()}, lambda _: None)
            refuse_faults(findings, "it was unmounted again")

    def verify(self, verifier: Verifier, nodes: Sequence[Node]) -> Iterator[TestResult]:
        storage, names = verifier.record.config.storage, [node.name for node in nodes]
        yield from (verify.verify_shared(verifier, names, folder.path) for folder in storage.shared)
        if storage.scratch:
            yield from verify.verify_scratch(verifier, names, storage.scratch.path)

    def verify_hosts(self, verifier: Verifier, names: Collection[str]) -> Iterator[TestResult]:
        record, hosts = verifier.record, dict.fromkeys([*sorted(names), *(login.name for login in verifier.logins)])
        for path in exports.squashed(record) if record.file_server in verifier.present else ():
            clients = [it for it in hosts if it in verifier.present and path in shared.sources(record, it)]
            if clients := [it for it in clients if (it, path) not in self._root_at_work]:
                yield verify.verify_squashed(verifier, clients, path)

    def diagnose(self, ctx: Context, situation: Situation) -> Iterator[Finding]:
        record = situation.record
        for finding in self._check(record, situation) if record.installed else ():
            if finding.id in ("server-silent", "not-mounted", "nfs-public", "nfs-low-ports"):
                yield replace(finding, severity="fault")
        if record.installed:
            yield from exports.check_squashed(record, self._seen(situation, record.file_server))
        folders = {host: seen.folders for host, seen in self._views(record, situation).items()}
        working = {
            host: [path for path, it in own.items() if it.mounted and it.answers] for host, own in folders.items()
        }
        yield from _check_nas(ctx, record, working)
        for host, own in folders.items():
            for path, folder in own.items():
                if folder.ours and not folder.mounted:
                    remedy = (
                        "Run `systemctl restart --no-block labslurm-shared-folders` there, which tries until it "
                        "mounts. `journalctl -u labslurm-shared-folders` says what keeps it."
                    )
                    yield Finding("not-mounted", (host,), f"{path} is not mounted from {folder.ours}", remedy)

    def validate_removal(self, ctx: Context, situation: Situation, hosts: Collection[str]) -> Iterator[Finding]:
        mounting = [host for host in hosts if "shared_mounts" in situation.facts[host].stamped]
        for findings in ctx.pool.each(mounting, lambda session: list(check_unused(session))).values():
            yield from findings

    def remove(self, ctx: Context, removal: Removal) -> Iterator[Task | Leftovers]:
        # A host that leaves alone has lost its export already, and could not mount it again.
        if removal.for_good and (mounting := removal.having("shared_mounts")):
            with ctx.report.phase("Unmounting the shared folders", len(mounting)) as phase:
                ctx.pool.each(mounting, lambda session: unmount_guarded(ctx, session, shared.MOUNTER))
                phase.advance(len(mounting))
        for host in removal.having(homes.ROLE):
            yield Task(host, homes.ROLE, homes.variables([], shared.served(removal.record, removal.record.file_server)))
        yield Leftovers((TASK_PROLOG,), hosts=removal.having("job_folders"))

    def data(self, record: Record, is_controller: bool) -> Iterator[DataSet]:
        if wanted := record.config.storage.scratch:
            yield DataSet("scratch, with its disks and its line in /etc/fstab", wanted.path)
        if is_controller or record.config.storage.server:
            yield from (DataSet("a shared folder", it.path) for it in record.config.storage.shared if not it.origin)

    @at("finished")
    def summarize(self, ctx: Change) -> None:
        record = ctx.record
        homes = any(re.search(r"/(homes?|users)\b", folder.path) for folder in record.config.storage.shared)
        if len(record.hosts) > 1 and not homes:
            ctx.notes.append(
                "labslurm does not share homes here. Unless you do, a job sees only its node's own files and writes "
                "its output there, and a batch job fails silently if its folder is missing there. To share them, put "
                "`storage: {shared: [{path: /home}]}` in labslurm.yml."
            )


def _check_nas(ctx: Context, record: Record, mounted: Mapping[str, Collection[str]]) -> Iterator[Finding]:
    """One host answers for each folder, as all give a user the same uid."""
    for folder in record.config.storage.shared:
        if folder.origin and (host := next((it for it in mounted if folder.path in mounted[it]), None)):
            yield from check_nas(ctx.pool[host], folder.path, folder.origin)


def _keep_the_way_in(ctx: Context, hosts: Collection[str]) -> None:
    """Log in afresh where files were hidden, and unmount through the open connection if that fails."""

    admits = ctx.pool.each(hosts, lambda session: admits_new_login(session.connection))
    if locked := [host for host in admits if not admits[host]]:
        run_work(ctx, dict.fromkeys(locked, _NO_MOUNTS), lambda _: None)
        raise LabslurmError(
            f"{fold(locked)}: a new SSH login failed with the shared folders mounted, so they were unmounted",
            "Give the account that you log in with a home on the server, with your key in it, then run this again.",
        )
