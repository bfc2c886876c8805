from hypothesis import given
from hypothesis import strategies as st

from labslurm.render.hosts_file import as_entries, with_entries, without_entries

FIRST = as_entries({"192.0.2.1": ["a"]})
LATER = as_entries({**FIRST.by_address, "192.0.2.2": ["b"]})
LINES = [
    "127.0.0.1\tlocalhost",
    "127.0.0.1 localhost  a b # mine",
    "127.0.1.1\ta.lab.example a",
    "127.0.1.2 b",
    "::1 ip6-localhost b",
    "192.0.2.9 nas a",
    "# 127.0.1.1 a",
    "",
]


@given(st.lists(st.sampled_from(LINES), unique=True))
def test_it_is_as_it_was_after_the_cluster_has_grown(lines):
    text = "".join(f"{line}\n" for line in lines)
    assert without_entries(with_entries(with_entries(text, FIRST), LATER)) == text
    assert without_entries(text) == text


def test_later_edits_stay():
    edited = "10.0.0.1 first\n" + with_entries("127.0.1.1 a\n", FIRST) + "10.0.0.2 last"
    assert without_entries(edited) == "10.0.0.1 first\n127.0.1.1 a\n10.0.0.2 last"
