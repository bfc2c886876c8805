import csv
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.errors import HardwareError
from labslurm.facts.topology import Topology, parse_slurmd_c, reported_name

FIELDS = "CPUs=48 Boards=1 SocketsPerBoard=2 CoresPerSocket=12 ThreadsPerCore=2 RealMemory=96000"
EXPECTED = Topology(cpus=48, boards=1, sockets_per_board=2, cores_per_socket=12, threads_per_core=2, memory_mb=96000)


@pytest.mark.parametrize(
    "text",
    [
        f"NodeName=oak {FIELDS}\r\nUpTime=3-01:02:03\r\n",
        f"NodeName=oak {FIELDS} Gres=gpu:nvidia_a40:2\nFound gpu:nvidia_a40:2 with Autodetect=nvml",
        f"slurmd: error: was CPUs=4 before\nNodeName=oak {FIELDS}",
        f"NodeName=oak slurmd: error: a complaint in mid-line\n{FIELDS}",
    ],
)
def test_noise_is_ignored(text):
    assert parse_slurmd_c(text) == EXPECTED
    assert reported_name(text) == "oak"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no usable CPUs"),
        ("sh: slurmd: not found", "no usable CPUs"),
        (FIELDS.replace("96000", "0"), "no usable RealMemory"),
        (FIELDS.replace("96000", "96G"), "no usable RealMemory"),
        (FIELDS.replace("CPUs=48", "CPUs=40"), "make 48"),
        (f"NodeName=a {FIELDS}\nNodeName=b {FIELDS}", "2 machines"),
    ],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(HardwareError, match=cause):
        parse_slurmd_c(text)


def test_a_name_that_would_be_syntax_is_no_name():
    assert reported_name(f"NodeName=a(b)#c {FIELDS}") is None


def test_samples(samples):
    with (samples / "slurmd-C.tsv").open() as table:
        outputs = [row["output"].replace("\\n", "\n") for row in csv.DictReader(table, delimiter="\t")]
    for output in outputs:
        if "RealMemory=" not in output:
            with pytest.raises(HardwareError, match="RealMemory"):
                parse_slurmd_c(output)
            continue
        topology = parse_slurmd_c(output)
        assert {f"CPUs={topology.cpus}", f"RealMemory={topology.memory_mb}"} <= set(output.split())


@given(st.tuples(*[st.integers(1, 64)] * 4), st.integers(1, 2**24), st.text().filter(lambda text: "=" not in text))
def test_any_machine_is_read_back(shape, memory, noise):
    boards, sockets, cores, threads = shape
    cpus = boards * sockets * cores * threads
    topology = parse_slurmd_c(
        f"{noise}\nNodeName=n {noise}\nCPUs={cpus} Boards={boards} SocketsPerBoard={sockets} CoresPerSocket={cores} "
        f"ThreadsPerCore={threads} RealMemory={memory}\n{noise}"
    )
    assert tuple(topology.model_dump().values()) == (cpus, *shape, memory)


@given(st.integers(0, len(FIELDS)), st.text())
def test_damage_raises_nothing_else(place, text):
    with suppress(HardwareError):
        parse_slurmd_c(FIELDS[:place] + text + FIELDS[place:])
