import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm import hostlist
from labslurm.catalog.bundle import ONHOST
from labslurm.onhost.job_summary import CardUse, NodeUse, Summary, with_summary
from labslurm.onhost.lab import nodes, report, slurm, snapshot, values
from labslurm.onhost.lab.errors import LabError, SlurmError
from labslurm.onhost.lab.jobs import FIELDS, Job, Listing

NODE = """NodeName=gpu Arch=x86_64 CoresPerSocket=8
   CPUAlloc=4 CPUEfctv=14 CPUTot=16 CPULoad=8.29
   AvailableFeatures=nvlink,fast
   Gres=gpu:rtx3090:2(S:0,1),gpu:t4:1(S:0),nic:no_consume:1
   GresUsed=gpu:rtx3090:1(IDX:0),gpu:t4:0(IDX:N/A),nic:0
   NodeAddr=192.0.2.5 NodeHostName=gpu Version=24.11.5
   RealMemory=64000 AllocMem=8192 FreeMem=14798 Sockets=1 Boards=1
   RestrictedCoresPerGPU=2(0-3)
   MemSpecLimit=4000
   State=MIXED+DRAIN ThreadsPerCore=2 TmpDisk=0 Weight=24 Owner=N/A MCS_label=N/A
   Partitions=main,low
   Reason=fan; State=IDLE [root@1798889665]
   Comment=CPUAlloc=0

"""
RUNNING = {"JobArrayID": "7", "JobID": "7", "UserName": "ada", "State": "RUNNING", "NodeList": "gpu", "NumNodes": "1"}


def listing(command, *rows):
    """What squeue or sacct prints for these rows."""
    if command[0] == "sacct":
        options = values.pairs(" ".join(command))
        shape = [(name, options["--delimiter"]) for name in options["--format"].split(",")]
    else:
        shape = re.findall(r"([\w-]+):0([^,]+)", command[-1])
    return "".join("".join(row.get(name, "") + mark for name, mark in shape) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("gres:gpu:2", {"": 2}),
        ("gres/gpu", {"": 1}),
        ("gres/gpu:a100_80gb", {"a100_80gb": 1}),
        ("gres/gpu:3090:2", {"3090": 2}),
        ("gpu:a:2(IDX:0,2),gpu:b:0(IDX:N/A)", {"a": 2, "b": 0}),
        ("cpu=1,gres/gpu=2,gres/gpu:t4=2,gres/gpumem=9", {"": 2, "t4": 2}),
        ("N/A", {}),
    ],
)
def test_cards_are_counted_in_each_of_slurms_spellings(text, counts):
    assert values.gpu_counts(text) == counts


@given(st.lists(st.from_regex(r"[a-z]{1,3}[0-9]{0,3}", fullmatch=True), unique=True, max_size=20))
def test_a_host_list_is_read_as_labslurm_writes_it(names):
    assert list(values.hosts(hostlist.fold_in_order(names))) == names


@given(st.text("a0-9[],:=(gpu)", max_size=40))
def test_no_text_of_a_users_breaks_a_parser(text):
    assert len(values.hosts(text)) <= 65536
    assert all(count >= 0 for count in values.gpu_counts(text).values())


def test_an_absurd_host_list_is_cut_short():
    assert len(values.hosts("a[0-999999999999]b[0-999999999999],c")) == 65536


@given(st.integers(1, 500_000))
def test_a_time_limit_is_read_as_it_is_written(minutes):
    assert values.seconds(values.time_option(60 * minutes)) == 60 * minutes


@given(st.lists(st.text(), max_size=4))
def test_a_jobs_name_cannot_forge_a_field_or_a_job(names):
    queue = Listing()
    jobs = queue.jobs(listing(queue.command, *({**RUNNING, "Name": name} for name in names)))
    assert [(job.id, job.name) for job in jobs] == [("7", name) for name in names]
    assert len(FIELDS) == len(Job._fields)


def test_jobs_that_share_their_cells_are_each_read_whole():
    queue = Listing()
    rows = [
        {name: f"{name}{index % 2 if name == odd else ''}" for name in FIELDS} for odd in FIELDS for index in (0, 1)
    ]
    assert [list(job) for job in queue.jobs(listing(queue.command, *rows))] == [list(row.values()) for row in rows]


def test_a_long_answer_is_read_to_its_end():
    assert slurm.run(["seq", "300000"]).split() == [str(number) for number in range(1, 300001)]


def test_a_node_is_read_without_its_free_text():
    node = nodes.parse_nodes(NODE)["gpu"]
    assert (node.cpus, node.cpus_used, node.memory_mb, node.cpus_kept_per_gpu) == (14, 4, 60000, 4)
    assert (node.idle_gpus, node.outage) == ({"rtx3090": 1, "t4": 1}, "drained: fan; State=IDLE")


def test_a_reservation_of_some_cores_does_not_take_the_node():
    line = (
        "ReservationName=r StartTime=10 EndTime=20 Nodes=a[1-2] Flags=  NodeName=a1 CoreIDs=0 Users=ada Comment=Nodes=b"
    )
    assert nodes.parse_reservations(line) == (nodes.Reservation("r", 10, 20, ("a2",), ("ada",), part_of="a1"),)
    assert nodes.parse_reservations("No reservations in the system\n") == ()


@pytest.mark.parametrize(
    ("wanted", "is_called"), [("5", True), ("5_3", True), ("5_4", False), ("5_20", True), ("5_0", False), ("55", False)]
)
def test_a_task_is_found_inside_its_waiting_array(wanted, is_called):
    assert Job("5_[1-9:2,20%2]", "5", "ada", "PENDING").is_called(wanted) == is_called


def test_without_accounting_slurm_is_asked_which_type_a_job_holds_on_a_mixed_node():
    def run(command):
        if command[0] == "squeue":
            return listing(command, {**RUNNING, "tres-per-node": "gres:gpu:1"})
        if "job" in command:
            return "JobId=7 JobName=x\n     Nodes=gpu CPU_IDs=0-3 Mem=8192 GRES=gpu:t4:1(IDX:2)\n"
        return NODE if "nodes" in command else ""

    now = snapshot.take(run)
    assert now.placement(now.jobs[0]) == {"gpu": {"t4": 1}}


def test_a_silent_controller_is_an_error_and_not_an_empty_cluster():
    def run(command):
        return slurm.run(["sh", "-c", "echo 'Unable to contact slurm controller (connect failure)' >&2; exit 1"])

    with pytest.raises(SlurmError, match="Slurm does not answer"):
        snapshot.take(run)


def test_a_users_preferences_do_not_change_what_is_read(monkeypatch):
    monkeypatch.setenv("SQUEUE_USERS", "ada")
    assert slurm.run(["sh", "-c", 'echo "$SQUEUE_USERS$SLURM_TIME_FORMAT"']) == "%s\n"


def test_a_job_started_inside_another_is_no_step_of_it(monkeypatch):
    for name in ("SLURM_JOB_ID", "CUDA_VISIBLE_DEVICES", "SLURM_CONF", "MINE"):
        monkeypatch.setenv(name, "1")
    assert {"SLURM_JOB_ID", "CUDA_VISIBLE_DEVICES", "SLURM_CONF", "MINE"} & set(slurm.outside_any_job()) == {
        "SLURM_CONF",
        "MINE",
    }


@pytest.mark.parametrize(
    ("status", "words"), [("3:0", "exit code 3"), ("768", "exit code 3"), ("0:11", "SIGSEGV"), ("11", "SIGSEGV")]
)
def test_a_job_is_reported_without_a_database(status, words):
    def run(command):
        if command[0] == "sacct":
            raise SlurmError("Slurm accounting storage is disabled")
        ended = {"State": "FAILED", "exit_code": status, "StdOut": "%x-%5j.out", "WorkDir": "/w", "Name": "train"}
        return listing(command, {**RUNNING, **ended})

    found = report.read(run, "7")
    assert words in found.ending
    assert found.output == "/w/train-00007.out"


@pytest.mark.parametrize(("stored", "output"), [(None, "/w/a-7.out"), ("/x/%j", "/x/7"), ("", "/w/slurm-7.out")])
def test_a_job_that_slurmctld_has_forgotten_comes_from_the_database(stored, output):
    job = {"JobID": "7", "JobIDRaw": "7", "State": "CANCELLED by 1000", "Start": "100", "End": "200", "WorkDir": "/w"}
    job |= {"NodeList": "gpu", "TotalCPU": "01:30.5", "SubmitLine": "sbatch --output=a-%j.out --wrap x --output=no"}
    used = (NodeUse("gpu", 2, 90, 500, 900),), (CardUse("gpu", "GPU-1", "T4", 55, 1000, 15360),)
    job["AdminComment"] = with_summary("", Summary(100, 200, *used))

    def run(command):
        if command[0] == "squeue":
            raise SlurmError("squeue says: Invalid job id specified")
        if stored is None and "StdOut" in " ".join(command):
            raise SlurmError("sacct says: Invalid field requested")
        return listing(
            command, {**job, "StdOut": stored}, {"JobID": "7.batch", "JobIDRaw": "7.batch", "MaxRSS": "524288000"}
        )

    found = report.read(run, "7")
    assert (found.job.state, found.cancelled_by, found.output, found.elapsed(999)) == (
        "CANCELLED",
        1000,
        output,
        100,
    )
    assert (found.cpu_seconds, found.memory_peak_mb, found.summary.cards[0].uuid) == (90, 500, "GPU-1")
    with pytest.raises(LabError, match="knows no job 8"):
        report.read(run, "8")


def test_each_module_counts_in_the_roles_stamp():
    """The digest of a role knows the modules that it places by their bare names."""
    names = [path.name for path in (ONHOST / "lab").rglob("*.py") if path.name != "__init__.py"]
    assert len({*names, "job_summary.py"}) == len(names) + 1
