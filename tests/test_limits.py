"""Input past the limits in the manual is refused in words, by a process that has little memory to spare."""

import multiprocessing
import resource
from pathlib import Path

import pytest

from labslurm.agent import commands, files
from labslurm.errors import LabslurmError
from labslurm.facts.folder import load_host_facts
from labslurm.facts.gpus import SmiOutput, read_gpus
from labslurm.facts.topology import parse_slurmd_c
from labslurm.hostlist import expand
from labslurm.inventory.load import load_spec

SPARE_BYTES = 256 * 2**20
EXAMPLE = Path(__file__).parents[1] / "inventory/hosts.ini"
HOSTS = "[controller]\nhead\n[compute]\nn1\n"
MANY = HOSTS + "g[1:9000]"


def lines(pattern, count):
    return "".join(pattern.format(n=n, next=n + 1) + "\n" for n in range(count))


def multiplying_aliases(leaf="x"):
    return f"a0: &a0 {leaf}\n" + lines("a{next}: &a{next} [" + ", ".join(["*a{n}"] * 9) + "]", 12)


def outcome(work):
    """What `work` returns or is refused with, in a child process under a cap on its address space."""

    def capped(pipe):
        most = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + SPARE_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (most, most))
        resource.setrlimit(resource.RLIMIT_CPU, (120, 120))  # Only so that a fault ends the test.
        try:
            pipe.send(work())
        except LabslurmError as error:
            pipe.send(f"refused: {error.cause}")
        except MemoryError:
            pipe.send("out of memory")

    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=capped, args=(theirs,))
    child.start()
    theirs.close()
    answer = ours.recv()
    child.join()
    return answer


@pytest.fixture
def loading(tmp_path):
    def load(given):
        load_spec(EXAMPLE)  # Ansible is imported once, and not under the cap.
        for name, text in {"hosts": HOSTS, **given}.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).symlink_to(text) if isinstance(text, Path) else (tmp_path / name).write_text(text)
        connect = any("group_vars" in name for name in given)
        return outcome(lambda: f"{len(load_spec(tmp_path / 'hosts', connect=connect).inventory.hosts)} hosts")

    return load


def test_the_cap_bites():
    assert outcome(lambda: len(b"x" * 2 * SPARE_BYTES)) == "out of memory"


INVENTORIES = {
    "endless": (Path("/dev/zero"), "larger than 1 MiB"),
    "a huge range": (HOSTS + "node[0:99999999]", "more than 10,000 hosts"),
    "ranges that multiply": (HOSTS + "r[0:999]n[0:999]x[a:z]", "more than 10,000 hosts"),
    "many ranges": (HOSTS + lines("r{n}n[1:9000]", 1000), "more than 10,000 hosts"),
    "a range in a range": (HOSTS + "n[0:[0:99999999]]", "has brackets"),
    "a long name": (HOSTS + "n" * 16_000 + "[1:9000]", "more than 253 characters"),
    "a long line": (HOSTS + "n2 " + "a=b " * 200_000, "more than 16,384 characters"),
    "variables on a range": (MANY + "".join(f" v{n}=1" for n in range(2000)), "more than 500,000 variables"),
    "parents of a range": (MANY + "\n" + lines("[p{n}:children]\ncompute", 4000), "more than 500,000 variables"),
    "a chain of groups": (HOSTS + "[p0]\n" + lines("[p{next}:children]\np{n}", 4000), "more than 500,000"),
    "many groups": (HOSTS + lines("[p{n}]", 50_000), "more than 5,000 groups"),
    "aliases that multiply": (multiplying_aliases(), "too many values"),
}
CONFIGS = {
    "endless": (Path("/dev/zero"), "larger than 1 MiB"),
    "aliases that multiply": (multiplying_aliases(), "too many values"),
    "aliases of a long text": (f"a: &a {'n' * 500_000}\npartitions: {{p: {{nodes: [{'*a,' * 50_000}]}}}}", "much text"),
    "deep nesting": ("- " * 500_000, "too deeply"),
    "a huge range": ("partitions: {p: {nodes: 'node[0:99999999]'}}", "more than 10,000 hosts"),
    "ranges with a step": (f"partitions: {{p: {{nodes: '{'n[0:19000:2],' * 70_000}'}}}}", "more than 10,000 hosts"),
    "a long name": (f"partitions: {{p: {{nodes: '{'n' * 500_000}[1-9000]'}}}}", "more than 253 characters"),
    "many host lists": ("nodes:\n" + lines("  r{n}n[1-9000]:", 5_000), "more than 200,000 names"),
    "many silenced hosts": ("doctor:\n silence:\n" + lines(" - x@r{n}n[1-9000]", 20_000), "more than 200,000 names"),
    "many faults": (lines("k{n}: 1", 10_000), "unknown key"),
}


@pytest.mark.parametrize("case", INVENTORIES)
def test_inventories(loading, case):
    text, cause = INVENTORIES[case]
    assert cause in loading({"hosts": text})


@pytest.mark.parametrize("case", CONFIGS)
def test_configs(loading, case):
    text, cause = CONFIGS[case]
    assert cause in loading({"labslurm.yml": text})


def test_variables_beside_the_inventory(loading):
    assert "too many values" in loading({"group_vars/all.yml": multiplying_aliases()})


def test_a_very_large_cluster_is_within_the_limits(loading):
    variables = " ".join(f"v{n}=1" for n in range(20))
    config = "partitions:\n" + lines("  p{n}: {{nodes: 'g[1-9000]'}}", 20)
    assert loading({"hosts": f"{MANY} {variables}\n[lab:children]\ncompute", "labslurm.yml": config}) == "9002 hosts"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param("node[0-99999999]", "too many hosts", id="a huge range"),
        pytest.param("n" + "[0-65000]" * 40, "too many hosts", id="ranges that multiply"),
        pytest.param("n" + "[0-65000]" * 10_000, "253 characters", id="endless ranges"),
        pytest.param("n[0-[0-99999999]]", "do not pair up", id="a range in a range"),
    ],
)
def test_host_lists_on_the_command_line(text, cause):
    assert cause in outcome(lambda: len(expand(text)))


ENTITIES = '<!DOCTYPE x [<!ENTITY e0 "ha">' + lines('<!ENTITY e{next} "' + "&e{n};" * 10 + '">', 10) + "]>"
ANSWERS = {
    "entities before": (lambda: f"{ENTITIES}<nvidia_smi_log>&e10;</nvidia_smi_log>", "not valid XML"),
    "entities within": (lambda: f"<nvidia_smi_log>{ENTITIES}&e10;</nvidia_smi_log>", "not valid XML"),
    "tags": (lambda: f"<nvidia_smi_log>{'<a/>' * 8_000_000}</nvidia_smi_log>", "more than 2,000,000"),
    "lines": (lambda: "no\n" * 10_000_000, "more than 2,000,000"),
}


@pytest.mark.parametrize("case", ANSWERS)
def test_the_drivers_answers(case):
    answer, cause = ANSWERS[case]
    assert cause in outcome(lambda: repr(read_gpus(SmiOutput(0, answer()), [])))


@pytest.mark.parametrize("line", ["yes", "cat /dev/zero", "yes >&2"])
def test_an_endless_output_on_a_host(line):
    answer = outcome(lambda: commands.run(["sh", "-c", line], timeout=100))
    assert answer["code"] not in (0, None)
    assert (answer["stdout"], answer["stderr"]) == ("", "sh: printed more than 32 MiB")


def test_an_endless_file_on_a_host():
    def read():
        try:
            return len(files.text("/dev/zero"))
        except Exception as error:  # The agent answers with any error's text.
            return str(error)

    assert "larger than 32 MiB" in outcome(read)


def test_an_endless_file_of_saved_facts(tmp_path):
    (tmp_path / "n1").mkdir()
    (tmp_path / "n1/nvidia-smi.xml").symlink_to("/dev/zero")
    assert "larger than 32 MiB" in outcome(lambda: repr(load_host_facts(tmp_path, "n1")))


def test_slurmds_answer():
    assert "more than 1 MiB" in outcome(lambda: repr(parse_slurmd_c("NodeName=x " * 3_000_000)))
