from hypothesis import given
from hypothesis import strategies as st

from labslurm.cluster.record import HostRecord
from labslurm.render.hosts_file import BEGIN, END, as_entries, host_entries, with_entries

ENTRIES = as_entries({"192.0.2.1": ["gpu1.lab.example", "gpu1"]})


def test_own_names_leave_loopback_and_other_lines_stay():
    before = "127.0.0.1 localhost GPU1\n127.0.1.1\tgpu1.lab.example gpu1\n10.0.0.9 nas # caf\udce9\n"
    assert with_entries(before, ENTRIES).split("\n") == [
        "# labslurm set aside: 127.0.0.1 localhost GPU1",
        "127.0.0.1\tlocalhost",
        "# labslurm set aside: 127.0.1.1\tgpu1.lab.example gpu1",
        "10.0.0.9 nas # caf\udce9",
        BEGIN,
        "192.0.2.1\tgpu1.lab.example gpu1",
        END,
        "",
    ]


lines = st.lists(st.sampled_from([BEGIN, END, "", "127.0.1.1 gpu1", "::1 localhost gpu1", "10.0.0.9 nas"]))


@given(lines)
def test_writing_twice_is_writing_once(lines):
    once = with_entries("\n".join(lines), ENTRIES)
    assert with_entries(once, ENTRIES) == once
    assert once.count(BEGIN) == 1


def test_a_lost_end_line_costs_none_of_the_administrators_lines():
    assert "10.0.0.9 nas" in with_entries(with_entries(f"{BEGIN}\n10.0.0.9 nas\n", ENTRIES), ENTRIES)


def test_only_unique_and_well_formed_names_are_used():
    hosts = {
        name: HostRecord(inventory_name=name, address=f"192.0.2.{number}", hostname=own)
        for number, (name, own) in enumerate(
            [("a", "debian"), ("b", "debian"), ("c", "a"), ("d", "x\ny"), ("e", "own")]
        )
    }
    assert list(host_entries(hosts).values()) == [["a"], ["b"], ["c"], ["d"], ["own", "e"]]
