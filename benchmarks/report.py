"""`labslurm report` on a month of many jobs in a real slurmdbd, against the sacct call that reads them."""

import json
import os
import shlex
import statistics
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from benchmarks.hosts import FOLDER, bare_hosts, labslurm, sandbox
from benchmarks.timing import ratio
from labslurm.onhost.report.month import Month, month_before
from labslurm.onhost.report.records import sacct_command

SIZES, RUNS, TARGET, MOST_GROWTH = (50_000, 100_000, 200_000), 3, 3, 2.2
PEOPLE = 40
_SETTINGS = "teams: {vision: {members: [admin], owns: compute0}}\n"
_MARIADB = "sudo mariadb --defaults-file=/etc/slurm/slurmdbd-mariadb.cnf slurm_acct_db"
# Every job has waited, has cards and a summary of their use, and one of 500 sizes of memory. One in four borrows.
_FILL = """
set sql_mode = '';
select id into @gpu from tres_table where name = 'gpu';
select id into @type from tres_table where name = 'gpu:rtx3090';
insert into `{cluster}_job_table` (job_db_inx, id_job, id_assoc, id_user, id_group, id_qos, account, `partition`,
    job_name, cpus_req, priority, state, nodes_alloc, nodelist, het_job_id, het_job_offset, time_submit, time_eligible,
    time_start, time_end, tres_alloc, tres_req, admin_comment)
select 1000 + seq, 1000 + seq, id_assoc, 1000, 1000, 1, acct, if(seq % 4, 'main', 'spare'), 'train', 4, 1, 3, 1,
    concat('compute', seq % 3 % 2), 0, 4294967294, began - seq % 7000, began - seq % 7000, began, began + took,
    tres, tres,
    concat('labslurm{{run=', began, ',', began + took, ';node=compute0,4,900,3000,8000', repeat(concat(';gpu=GPU-',
        uuid(), ',NVIDIA+GeForce+RTX+3090,', seq % 100, '.25,9000,24576,', took, ',rtx3090'), cards), '}}')
from (select *, concat('1=4,2=', 8000 + seq % 500, ',4=1,5=20,', @gpu, '=', cards, ',', @type, '=', cards) as tres
    from (select seq, {start} + seq * 7919 % {seconds} as began, 60 + seq * 31 % 7200 as took, 1 + seq % 2 as cards
        from seq_{first}_to_{last}) as runs) as jobs
join `{cluster}_assoc_table` on user = concat('person', seq % {people});
"""
# It runs on the controller, so that SSH is not timed.
_TIME = """
import subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started)
"""
# The clock ticks of all its processes, and of those that they have waited for.
_CPU = "cat /proc/[0-9]*/stat 2>/dev/null | sed 's/.*) //' | awk '{ticks += $12 + $13 + $14 + $15} END {print ticks}'"


def monthly_report():
    with bare_hosts(3):
        Path(FOLDER, "labslurm.yml").write_text(_SETTINGS)
        labslurm("install", expect="sbatch as admin")
        time_reports()


def time_reports():
    month = Month.named(month_before(time.time()), time.time())
    cluster = _on_controller("sacctmgr --noheader --parsable2 list clusters format=cluster")
    _on_controller(f"sudo sacctmgr --immediate add user {','.join(f'person{n}' for n in range(PEOPLE))} account=users")
    # A day short at each end, as the controller may be in another time zone.
    period = {"start": month.start + 86400, "seconds": month.end - month.start - 3 * 86400}
    cpu_seconds = []
    for loaded, jobs in pairwise((0, *SIZES)):
        fill = _FILL.format(cluster=cluster, first=loaded + 1, last=jobs, people=PEOPLE, **period)
        _on_controller(f"{_MARIADB} --execute {shlex.quote(fill)}")
        # They take turns, and so meet the same load.
        pairs = [(_sacct(month), _report(month, jobs if run == 0 else None)) for run in range(RUNS)]
        sacct, report = ([statistics.median(it) for it in zip(*side, strict=True)] for side in zip(*pairs, strict=True))
        print(f"{f'sacct, {jobs} jobs':<38}{sacct[0]:7.2f} s  CPU {sacct[1]:5.1f} s")
        target = TARGET if jobs >= 100_000 else None
        verdict = f"{ratio(report[0] / sacct[0], 'x sacct', target)}; by CPU {report[1] / sacct[1]:.2f}"
        print(f"{f'report, {jobs} jobs':<38}{report[0]:7.2f} s  CPU {report[1]:5.1f} s  {verdict}", flush=True)
        cpu_seconds.append(report[1])
    growth = max(larger / smaller for smaller, larger in pairwise(cpu_seconds))
    print(f"{'report, twice the jobs':<38}{ratio(growth, 'x the CPU, at most', MOST_GROWTH)}", flush=True)


def _on_controller(line):
    return sandbox("ssh", "--", line).output.strip()


def _used(*lines):
    first, last = (int(line.split()[-1]) / os.sysconf("SC_CLK_TCK") for line in lines)
    return last - first


def _sacct(month):
    """Its seconds, and the CPU that it, slurmdbd and the database took."""
    timed = shlex.join(
        ["sudo", "env", "TZ=UTC", "SLURM_TIME_FORMAT=%s", "python3", "-c", _TIME, *sacct_command(month, "|0123abcd")]
    )
    before, seconds, after = _on_controller(f"{_CPU}; {timed}; {_CPU}").splitlines()[-3:]
    return float(seconds), _used(before, after)


def _report(month, count):
    """The whole command, from its start to the page. Its CPU is the controller's and this machine's."""
    if count:
        printed = labslurm("report", "--month", month.name, "--json").output
        total = json.loads(printed[printed.index("{") :])["total"]
        if total["jobs"] != count or not total["gpu_hours_used"]:
            raise SystemExit(f"The report is not of the {count} jobs: {total}")
    with tempfile.TemporaryDirectory() as folder:
        before = _on_controller(_CPU)
        sample = labslurm("report", "--month", month.name, "--out", f"{folder}/report.html", expect="were lent")
        return sample.seconds, sample.own_cpu + _used(before, _on_controller(_CPU))
