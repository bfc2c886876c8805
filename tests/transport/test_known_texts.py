import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.agent.known_texts import abridged, without_known
from labslurm.render.hosts_file import BEGIN, END, as_entries, with_entries

OLD = as_entries({"192.0.2.1": ["a"]})
NEW = as_entries({"192.0.2.1": ["a"], "192.0.2.2": ["b"]})
KNOWN = [abridged(OLD.block)]


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        (None, None),
        ("", ""),
        (OLD.block, KNOWN[0]),
        (f"127.0.0.1 localhost\n{OLD.block}10.0.0.9 nas\n", f"127.0.0.1 localhost\n{KNOWN[0]}10.0.0.9 nas\n"),
        (NEW.block, NEW.block),
        (OLD.block.replace("\n", "\r\n"), OLD.block.replace("\n", "\r\n")),
        (f"{END}\n{OLD.block}", f"{END}\n{OLD.block}"),
    ],
)
def test_only_what_is_known_byte_for_byte_is_left_out(text, sent):
    assert without_known(text, KNOWN) == sent


@given(st.lists(st.sampled_from([OLD.block, f"{BEGIN}\n", f"{END}\n", f"{END} \n", "#", "127.0.1.1 a\n", "x\r\n"])))
def test_the_new_file_is_the_same_as_from_the_whole_text(pieces):
    text = "".join(pieces)
    assert with_entries(without_known(text, KNOWN), NEW) == with_entries(text, NEW)
