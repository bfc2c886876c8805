"""What must hold before Slurm's series changes."""

import re
from collections.abc import Iterator

from labslurm.catalog.series import SERIES
from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record
from labslurm.cluster.upgrades import Switch
from labslurm.engine.context import Context
from labslurm.plan.situation import Situation
from labslurm.transport.session import Session

# Only those of jobs have brackets in their title. Under cgroup v2 another outlives all jobs, and talks to nobody.
_STEP_PROGRAMS = r"""for f in $(grep -ls '^slurmstepd: \[' /proc/[0-9]*/cmdline); do readlink "${f%/*}/exe"; done"""


def check_other_database(controller: Session, record: Record, switch: Switch) -> Iterator[Finding]:
    """slurmdbd must never be older than slurmctld, and one that labslurm does not run is not ours to upgrade."""
    settings = {key.lower(): value for key, value in record.config.slurm.settings.items()}
    if "slurmdbd" not in (settings.get("accountingstoragetype") or ""):
        return
    # Each sacctmgr can talk only to a slurmdbd of its own series, or of the next few.
    programs = [f"{record.but(build=build).prefix}/bin/sacctmgr" for build in (switch.old, switch.new)]
    answers = (controller.run(program, "show", "configuration").stdout for program in programs)
    found = next(filter(None, (re.search(r"^SLURMDBD_VERSION += (\d+\.\d+)", text, re.M) for text in answers)), None)
    if found is None and switch.cold and not controller.run("test", "-x", programs[1]).ok:
        return  # It is asked again once the new build is there.
    if found is None or found[1] < switch.new.series:
        yield Finding(
            "slurmdbd-older",
            (),
            f"slurm.settings names a slurmdbd that labslurm does not run (on "
            f"{settings.get('accountingstoragehost') or controller.name}), and it "
            + (f"is Slurm {found[1]}" if found else "does not say which Slurm it is"),
            f"First upgrade that one to {switch.new.series} or later, and have it running.",
        )


def check_stragglers(ctx: Context, situation: Situation, switch: Switch) -> Iterator[Finding]:
    """A job keeps the slurmstepd that started it, which after two hops may be too old for the new daemons."""
    understood = {switch.new.series, *SERIES[switch.new.series].upgrades_from}
    pattern = rf"^{re.escape(situation.record.layout.builds_dir)}/(\d+\.\d+)\.[^/]+/"

    def too_old(session: Session) -> set[str]:
        return set(re.findall(pattern, session.run("sh", "-c", _STEP_PROGRAMS).stdout, re.MULTILINE)) - understood

    for name, series in ctx.pool.each(situation.facts, too_old).items():
        if series:
            cause = f"jobs that Slurm {min(series)} started still run there, and {switch.new.series} would lose them"
            yield Finding("jobs-too-old", (name,), cause, "Let them end, then run this again.")
    for node in situation.slurm.nodes.values() if situation.slurm else ():
        if node.version and node.cpus_used and node.version[:5] not in understood:
            cause = f"it runs jobs under Slurm {node.version}, which {switch.new.series} does not talk to"
            yield Finding("jobs-too-old", (node.name,), cause, "Let them end, then run this again.")
