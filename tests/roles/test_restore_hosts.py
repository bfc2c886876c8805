import runpy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.catalog.bundle import ONHOST
from labslurm.render.hosts_file import as_entries, with_entries

restored = runpy.run_path(str(ONHOST / "restore_hosts.py"))["restored"]
ENTRIES = as_entries({"192.0.2.1": ["head.lab.example", "head"], "192.0.2.2": ["gpu0"]})
BLOCK = with_entries("", ENTRIES)
LINES = ["127.0.1.1 head.lab.example head", "127.0.0.1 localhost HEAD", "::1 localhost", "# note", "", "192.0.2.9 nas"]


@given(st.lists(st.sampled_from(LINES), min_size=1))
def test_a_file_from_cloud_inits_template_becomes_what_an_install_would_write(lines):
    text = "".join(f"{line}\n" for line in lines)
    assert restored(text, BLOCK) == with_entries(text, ENTRIES)


@pytest.mark.parametrize("added", ["", "127.0.1.1\thead.lab.example\thead\n"])
def test_a_file_that_cloud_init_keeps_does_not_grow_with_each_boot(added):
    first = restored(with_entries("127.0.0.1 localhost\n", ENTRIES) + added, BLOCK)
    assert restored(first + added, BLOCK) == first == with_entries(first, ENTRIES)
