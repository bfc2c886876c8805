"""Taking off a host what labslurm put there. Packages, accounts and data stay.

The stamps say what to undo, and go last, so that a run which is interrupted is finished by the next.
"""

import base64
import glob
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from labslurm.catalog import paths
from labslurm.checks.hosts import SET_ASIDE
from labslurm.cluster.record import Record
from labslurm.engine.apply import apply_todos, clear_stamps, removing, run_work
from labslurm.engine.change import Change
from labslurm.engine.context import Context
from labslurm.engine.data import Leftovers
from labslurm.engine.feature import Removal
from labslurm.engine.login_guard import GUARD_LEFTOVERS
from labslurm.engine.slurmd_timeout import DROP_IN, override_path
from labslurm.facts.host import Membership
from labslurm.facts.units import parse_units
from labslurm.plan.restarts import DAEMONS, loaded_name
from labslurm.plan.tasks import Task
from labslurm.render.accepted_gpus import FILE_NAME
from labslurm.render.hosts_file import without_entries
from labslurm.slurm.controller import REVIVAL
from labslurm.transport.session import Session

_PROGRAMS = "/usr/local/libexec/labslurm"
_UNITS = "/etc/systemd/system"
_CHRONY_CONF = "/etc/chrony/conf.d/labslurm.conf"
_BUILD_ID = "[0-9]*.[0-9]*-" + "[0-9a-f]" * 10


def remove_hosts(ctx: Change) -> None:
    if ctx.has_work:
        take_out(ctx, ctx.record, ctx.options.remove)


def take_out(ctx: Context, record: Record, names: Collection[str]) -> None:
    """A host that is still in `record` only stops computing."""
    reachable = [name for name in names if name in ctx.pool.sessions and ctx.pool[name].alive]
    for name in set(names) - set(reachable):
        ctx.report.warn(
            f"{name} cannot be reached and keeps the munge key: delete {paths.MUNGE_KEY} there, "
            "or run `labslurm rotate-key`"
        )

    def stop_computing(session: Session) -> None:
        clear_stamps(session, ["slurmd.loaded"])
        stop_units(session, ["slurmd"])
        session.call("remove", paths=[f"{record.layout.config_dir}/{FILE_NAME}", "/etc/logrotate.d/slurmd"])
        clear_stamps(session, ["slurmd", "slurm_config"])

    def shut_out(session: Session) -> None:
        """First, so that the key is gone even from a host where the rest fails."""
        stop_units(session, ["slurmd", "munge"])
        session.call("remove", paths=[paths.MUNGE_KEY, paths.STAGED_MUNGE_KEY])

    ours = [name for name in reachable if _is_ours(ctx.pool[name], record)]
    gone = [name for name in ours if name not in record.hosts]
    ctx.pool.each(set(ours) - set(gone), stop_computing)
    ctx.pool.each(gone, shut_out)
    undo_hosts(ctx, record, gone, "Retiring hosts", for_good=False)


def _is_ours(session: Session, record: Record) -> bool:
    """Another machine may have taken over a dead node's address."""
    mark = read_membership(session)
    return mark is not None and mark.cluster_id == record.cluster_id


def undo_hosts(ctx: Context, record: Record, names: Collection[str], title: str, for_good: bool) -> None:
    if not names:
        return
    removal = Removal(record, stamped := ctx.pool.each(names, _roles_on), for_good)
    asked = [it for feature in reversed(ctx.features) for it in feature.remove(ctx, removal)]
    with ctx.report.phase(title, len(names)) as phase:
        ctx.pool.each(names, lambda session: _stop_daemons(session, stamped[session.name]))
        own = ctx.pool.each(names, lambda session: list(_own_tasks(ctx, record, session, stamped[session.name])))
        tasks = [*(it for tasks in own.values() for it in tasks), *(it for it in asked if isinstance(it, Task))]
        tasks += (Task(host, name, it.off) for name, it in ctx.roles.items() if it.off for host in removal.having(name))
        apply_todos(ctx, removing(tasks), phase.detail)
        leftovers = [it for it in asked if isinstance(it, Leftovers)]
        run_work(ctx, {name: _sweep(record, name, stamped[name], leftovers) for name in names}, phase.detail)
        ctx.pool.each(names, _forget)
        phase.advance(len(names))


def stop_units(session: Session, units: Iterable[str]) -> None:
    names = list(units)
    shown = session.call("observe", stamps="/nonexistent", paths=[], texts=[], units=names)["units"]
    for name, unit in parse_units(names, shown).items():
        if unit.active or unit.enabled:
            session.check_output("systemctl", "stop", name, timeout=300)
        if unit.enabled:
            session.check_output("systemctl", "disable", name, timeout=120)


def read_membership(session: Session) -> Membership | None:
    content = session.read(paths.MEMBERSHIP)
    return Membership.model_validate_json(content) if content else None


def _roles_on(session: Session) -> list[str]:
    stamped = session.run("ls", paths.STAMPS).stdout.split()
    # A controller that has stopped computing has the unit without the stamp.
    has_slurmd = (session.read(f"{_UNITS}/slurmd.service") or b"").startswith(b"# Written by labslurm")
    return [*stamped, *(["slurmd"] if has_slurmd else ())]


def _stop_daemons(session: Session, stamped: Collection[str]) -> None:
    clear_stamps(session, map(loaded_name, DAEMONS))
    # Under cgroup v2 one slurmstepd outlives slurmd, in a scope of its own.
    daemons = {"slurmctld": (f"{REVIVAL}.timer", "slurmctld"), "slurmd": ("slurmd", "slurmstepd.scope")}
    stop_units(session, (unit for role, units in daemons.items() if role in stamped for unit in units))


def _own_tasks(ctx: Context, record: Record, session: Session, stamped: Collection[str]) -> Iterator[Task]:
    found = session.read("/etc/hosts") or b""
    if (restored := without_entries(found.decode(errors="surrogateescape")).encode(errors="surrogateescape")) != found:
        yield Task(session.name, "hosts_file", {"hosts_file_base64": base64.b64encode(restored).decode()})
    if "firewall" in stamped and (rules := json.loads(session.read(f"{paths.HOME}/firewall.json") or "[]")):
        kind, asking = ("ufw", "ufw status") if rules[0].startswith("allow ") else ("firewalld", "firewall-cmd --state")
        if session.run(*asking.split()).ok:
            yield Task(session.name, "firewall", {"firewall_kind": kind, "firewall_peers": [], "firewall_ports": []})
        else:
            ctx.report.warn(f"{session.name}: {kind} does not answer, so the rules for the cluster's ports stay in it")
    if SET_ASIDE in stamped:
        # Else the old packages would be left held, with links to a build that is gone for programs.
        yield Task(session.name, SET_ASIDE, {"old_slurm_state": "released", "old_slurm_prefix": record.prefix})


def _sweep(record: Record, host: str, stamped: Collection[str], more: Iterable[Leftovers]) -> Mapping[str, Any]:
    every = [_own_leftovers(record, stamped), GUARD_LEFTOVERS]
    every += (it for it in more if it.hosts is None or host in it.hosts)
    builds = glob.escape(record.layout.builds_dir)
    variables = {
        "units": ["munge"] if "munge" in stamped else [],
        "files": [],
        "links_into": [f"{builds}/{_BUILD_ID}/*"],
        "patterns": [f"{builds}/{_BUILD_ID}", f"{builds}/.{_BUILD_ID}.partial", *(p for it in every for p in it.paths)],
        "empty_folders": [folder for it in every for folder in it.folders],
        "packages": [package for it in every for package in it.packages],
        "restart": ["chrony"] if "time_sync" in stamped else [],
    }
    return {"retire": {f"retire_{key}": value for key, value in variables.items()}}


def _own_leftovers(record: Record, stamped: Collection[str]) -> Leftovers:
    layout = record.layout
    config, spool = glob.escape(layout.config_dir), glob.escape(layout.spool_dir)
    names = ("slurm.conf", "gres.conf", "cgroup.conf", FILE_NAME, *map(glob.escape, record.files))
    by_role = {
        "munge": (paths.MUNGE_KEY, paths.STAGED_MUNGE_KEY),
        "time_sync": (_CHRONY_CONF,),
        "slurm_config": tuple(f"{config}/{name}" for name in names),
        "slurmctld": (
            *(f"{_UNITS}/slurmctld.service", f"{_UNITS}/slurmctld-log-size.*", "/etc/logrotate.d/slurmctld"),
            *(DROP_IN, glob.escape(override_path(record))),
        ),
        "slurmd": (
            *(f"{_UNITS}/slurmd.service", f"{_UNITS}/slurmd-log-size.*", "/etc/logrotate.d/slurmd"),
            "/var/lib/labslurm-gpus-refused",
            # cred_state would make a new cluster's first job ids look revoked.
            *(f"{spool}/{name}" for name in ("cred_state*", "hwloc_topo_*.xml", "job[0-9]*[0-9]")),
        ),
    }
    always = (_PROGRAMS, paths.ARCHIVES, "/var/cache/labslurm-*", "/var/cache/private/labslurm-build")
    return Leftovers(
        paths=(*always, *(path for role, own in by_role.items() if role in stamped for path in own)),
        folders=(
            *(f"{_UNITS}/{daemon}.service.d" for daemon in DAEMONS),
            *(f"{layout.config_dir}/{name}" for name in ("prolog.d", "epilog.d", "task-prolog.d")),
            *(layout.config_dir, layout.spool_dir, layout.builds_dir),
        ),
    )


def _forget(session: Session) -> None:
    """The record, where there is one, is the caller's to remove."""
    spared = [paths.MEMBERSHIP, paths.RECORD, paths.LAST_RECORD]
    exceptions = [word for path in spared for word in ("!", "-path", path)]
    listing = ("find", paths.HOME, "-mindepth", "1", "-maxdepth", "1", *exceptions)
    session.check_output("mkdir", "-p", "-m", "700", paths.HOME)
    session.check_output(*listing, "-exec", "rm", "-rf", "--one-file-system", "{}", "+")
    # The time service runs on, and a later install must know that it may set it up.
    if (mark := read_membership(session)) and mark.keeps_time:
        session.write(paths.MEMBERSHIP, mark.model_copy(update={"cluster_id": None}).model_dump_json().encode())
    else:
        session.call("remove", paths=[paths.MEMBERSHIP])
        session.run("rmdir", paths.HOME)
