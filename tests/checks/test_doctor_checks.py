"""The faults that a container cannot have, and the rules between findings."""

import re
from fnmatch import fnmatchcase
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from labslurm.checks import cards, causes, installation, munge, queue
from labslurm.checks.daemons import DEATH_IDS, check_daemons
from labslurm.checks.finding import Finding
from labslurm.checks.hosts import check_clocks
from labslurm.checks.network import Attempt, check_attempts
from labslurm.facts.accounts import Accounts
from labslurm.facts.output import Output
from labslurm.facts.slurm import Job, NodeState, SlurmState
from labslurm.facts.vitals import Daemon, Vitals, WaitingJob, parse_disk, told_config

ROOT = Path(__file__).parents[2]
FINE = Output(0, "", "")


def named(findings):
    return [(finding.id, ",".join(finding.hosts)) for finding in findings]


def found(id, *hosts):
    return Finding(id, hosts, id, "Fix NAME.")


def test_a_skewed_clock_is_one_finding(bare_host):
    facts = {"head": bare_host(), "a": bare_host(), "b": bare_host(clock_offset=304)}
    expired = Output(15, "", "unmunge: Error: Expired credential")
    findings = [
        *check_clocks(facts),
        *munge.check_credentials({"head": {"head": FINE, "a": FINE, "b": expired}}, None),
        *check_daemons("b", Vitals(ping=Output(1, "Slurmctld(primary) at head is DOWN", "")), None),
        *queue.check_node(NodeState("b", frozenset({"DOWN"}), "Not responding", "slurm"), None),
    ]
    assert len(findings) == 4
    assert named(causes.root_causes(findings, "head")) == [("clock-skew", "b")]


def test_a_dead_controller_explains_every_silent_node_but_not_a_full_disk():
    findings = [found("slurmctld-down", "head"), found("controller-unanswered", "a", "b"), found("disk-full", "b")]
    assert named(causes.root_causes(findings, "head")) == [("disk-full", "b"), ("slurmctld-down", "head")]


def test_a_symptom_stays_on_the_hosts_where_nothing_explains_it():
    findings = [found("munge-down", "a1"), *(found("node-not-responding", f"a{n}") for n in (1, 2, 3))]
    assert [finding.remedy for finding in causes.root_causes(findings, "head")] == ["Fix a1.", "Fix a[2-3]."]


def test_no_findings_explain_each_other_away():
    ids = {*causes._EXPLAINS, *(symptom for symptoms in causes._EXPLAINS.values() for symptom in symptoms)}
    graph = {
        id: {other for other in ids - {id} for pattern in causes._EXPLAINS.get(id, ()) if fnmatchcase(other, pattern)}
        for id in ids
    }
    assert set(TopologicalSorter(graph).static_order()) == ids


@pytest.mark.parametrize(
    ("silences", "heard"),
    [
        ([], [("x", "a1,a2"), ("y", "")]),
        (["x", "y"], []),
        (["x@a1", "y@a1"], [("x", "a2"), ("y", "")]),
        (["x@A[1-9]"], [("y", "")]),
    ],
)
def test_silencing(silences, heard):
    assert named(causes.split_silenced([found("x", "a1", "a2"), found("y")], silences)[0]) == heard


@pytest.mark.parametrize(
    ("words", "id"),
    [
        ("slurmd: error: cannot find cgroup plugin for cgroup/v2", "cgroup-unusable"),
        ("fatal: Can not recover assoc_usage state, incompatible version", "state-unreadable"),
        ("fatal: We were configured to autodetect nvml functionality", "nvml-missing"),
        ("fatal: can't stat gres.conf file /dev/nvidia0: No such file", "gpu-device-missing"),
        ("fatal: Unable to determine this slurmd's NodeName", "name-not-in-config"),
        ("error: Incompatible Slurm plugin /usr/lib/slurm/auth_munge.so version (23.02.7)", "plugin-stale"),
        ("fatal: _create_clustername_file: failed to create file /state/clustername", "daemon-permissions"),
        ("slurmd: We were configured to autodetect nvml functionality", "slurmd-down"),
        ("fatal: something new", "slurmd-down"),
    ],
)
def test_last_words(words, id):
    [finding] = check_daemons("a", Vitals({"slurmd": Daemon(running=False, last_words=(words,))}), None)
    assert (finding.id, finding.evidence) == (id, (words,))


@pytest.mark.parametrize(
    ("states", "reason", "by", "ids"),
    [
        ("IDLE", "", "", []),
        ("IDLE+POWERED_DOWN+NOT_RESPONDING", "", "", []),
        ("IDLE+NOT_RESPONDING", "", "", ["node-not-responding"]),
        ("IDLE+DRAIN+INVALID_REG", "Low RealMemory", "slurm", ["node-low-memory"]),
        ("IDLE+DRAIN", "gres/gpu count reported lower than configured (0 < 8)", "slurm", ["node-gres"]),
        ("DOWN", "Node unexpectedly rebooted", "slurm", ["node-rebooted"]),
        ("IDLE+DRAIN", "Kill task failed", "root", ["node-unkillable"]),
        ("IDLE+DRAIN", "Prolog error", "slurm", ["node-job-failure"]),
        ("IDLE+DRAIN", "something new", "slurm", ["node-down"]),
        ("IDLE+DRAIN", "labslurm: behind", "root", ["node-held"]),
        ("IDLE+DRAIN", "fans", "root", ["node-drained"]),
    ],
)
def test_node_reasons(states, reason, by, ids):
    state = NodeState("a", frozenset(states.split("+")), reason, by, started="now")
    assert [finding.id for finding in queue.check_node(state, None)] == ids


def test_only_hopeless_jobs_are_reported():
    nodes = {"a": NodeState("a", frozenset(), gpus={"t4": 1})}
    jobs = tuple(Job(id, "ada", "PENDING", (), (), (), "", (kind,)) for id, kind in (("1", "t4"), ("2", "a100")))
    waiting = [WaitingJob(*row) for row in (("1", "ada", "Resources"), ("2", "ada", "Resources"))]
    [finding] = queue.check_waiting(SlurmState(nodes, jobs), waiting)
    assert finding.evidence == ("job 2 of ada (Resources)",)


def test_the_odd_version_and_the_odd_slurm_uid(bare_host):
    vitals = {name: Vitals(version=Output(0, f"slurm-wlm {v}\n", "")) for name, v in zip("hab", "122", strict=True)}
    assert named(installation.check_versions(vitals, "h", None, None)) == [("version-differs", "h")]
    facts = {name: bare_host(accounts=Accounts({"slurm": uid}, {})) for name, uid in (("a", 995), ("h", 64030))}
    assert named(installation.check_slurm_uid(facts, "h")) == [("id-differs", "a")]


def test_known_traps():
    conf = "SelectTypeParameters=CR_Core_Memory\n#DefMemPerCPU=1\nNodeName=a Gres=gpu:1"
    findings = installation.check_known_traps("a", Vitals({"slurmd": Daemon()}, {"slurm.conf": conf}))
    assert [finding.id for finding in findings] == ["no-default-memory", "no-return-to-service", "gpu-unconfined"]


def test_a_port_that_nobody_reaches_is_its_hosts_fault():
    attempts = [Attempt(source, "head", "srun", "192.0.2.1", 63000, "No route to host") for source in "ab"]
    assert named(check_attempts(attempts)) == [("port-blocked", "head")]
    assert named(check_attempts([attempts[0], Attempt("b", "head", "srun", "", 0)])) == [("port-blocked", "a")]


@pytest.mark.parametrize(
    ("df", "options", "ids"),
    [
        ("9000M 101M 9 9", "rw", []),
        ("9000M 99M 9 9", "rw,errors=remount-ro", ["disk-full"]),
        ("9000M 5000M 9 0", "rw", ["disk-full"]),
        ("9000M 5000M 0 0", "ro,relatime", ["disk-read-only"]),
    ],
)
def test_disks(df, options, ids):
    disk = parse_disk("/var/log", f"1M-blocks Avail\n {df} /var\n", f"/dev/sda /var ext4 {options} 0 0\n")
    assert [finding.id for finding in installation.check_space("a", Vitals(disks=(disk,)))] == ids


@pytest.mark.parametrize(("interval", "pattern", "warns"), [(1, "(", True), (0, "x", False), (1, ".*nvidia", False)])
def test_unattended_upgrades(interval, pattern, warns):
    config = f'APT::Periodic::Unattended-Upgrade "{interval}";\nUnattended-Upgrade::Package-Blacklist:: "{pattern}";\n'
    assert bool(list(cards.check_upgrades("a", {"libnvidia-ml1", "vim"}, config))) == warns


@pytest.mark.parametrize(
    ("cmdline", "environment", "path"),
    [
        ("slurmd\0-D\0-s\0", "A=b\0", None),
        ("slurmd\0-Df\0/x.conf\0", "SLURM_CONF=/y.conf\0", "/x.conf"),
        ("slurmd\0--conf-server\0head\0", "A=b\0SLURM_CONF=/y.conf\0", "/y.conf"),
    ],
)
def test_told_config(cmdline, environment, path):
    assert told_config(cmdline, environment) == path


def test_the_manual_has_every_id():
    modules = ("cards", "daemons", "installation", "munge", "network", "queue")
    source = "".join((ROOT / f"src/labslurm/checks/{name}.py").read_text() for name in modules)
    ids = {*re.findall(r'Finding\(\s*"([a-z-]+)"', source), *DEATH_IDS, *(row[1] for row in queue._REASONS)}
    manual = (ROOT / "docs/troubleshooting/errors.md").read_text().partition("## Findings")[2]
    assert len(ids) > 40
    assert [id for id in ids if f"`{id}`" not in manual] == []


def test_each_finding_is_planted_on_a_host_or_listed_as_never_run():
    manual = (ROOT / "docs/troubleshooting/errors.md").read_text().partition("## Findings")[2]
    ids = re.findall("`([a-z-]+)`", " ".join(re.findall(r"(?m)^\| (.+?) \|", manual)))
    scenarios = "".join(path.read_text() for path in ROOT.glob("molecule/*/*.py"))
    [never_run] = re.findall(r"(?m)^\| `doctor` \| (.+?) \|", (ROOT / "docs/reference/platforms.md").read_text())
    assert len(ids) > 90
    assert {id for id in ids if f'"{id}"' not in scenarios} == set(re.findall("`([a-z-]+)`", never_run))
