import json
import os
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from labslurm.config.text_file import replace_text
from labslurm.errors import InputError
from labslurm.inventory.edit import with_host, without_host
from labslurm.inventory.files import read_inventory_text
from labslurm.inventory.load import load_spec


@pytest.mark.parametrize(
    ("before", "address", "after"),
    [
        ("[c]\n  a # x\n\n# next\n[d]\n", None, "[c]\n  a # x\n  new\n\n# next\n[d]\n"),
        ("[c]\r\na", "192.0.2.1", "[c]\r\na\r\nnew ansible_host=192.0.2.1"),
        ("[c:children]\nd\n[d]\na\n", None, "[c:children]\nd\n[d]\na\n\n[c]\nnew\n"),
        ("[c:children]\nd\n[d]\nnew\n", None, "[c:children]\nd\n[d]\nnew\n"),
        ("new ansible_host=h\n[c]\n", "h", "new ansible_host=h\n[c]\nnew\n"),
        ("c:\n hosts:\n  a:\n   x: 1\n# end\n", "h", "c:\n hosts:\n  a:\n   x: 1\n  new:\n   ansible_host: h\n# end\n"),
        ("c: ~ # none\nd:\n", None, "c: # none\n  hosts:\n    new:\nd:\n"),
        ("c:\n  children:\n    d:\n", None, "c:\n  children:\n    d:\n  hosts:\n    new:\n"),
        ("c:\n  hosts:\n    new:\n", "h", "c:\n  hosts:\n    new:\n      ansible_host: h\n"),
        ("d:\n", None, "d:\nc:\n  hosts:\n    new:\n"),
        ("c:\n  hosts: {}\n", None, 'c:\n  hosts: {"new": null}\n'),
        ("c:\n  hosts: a\n", None, 'c:\n  hosts: {"a": null, "new": null}\n'),
        ("c: {hosts}\n", None, 'c: {hosts: {"new": null}}\n'),
    ],
)
def test_adding(before, address, after):
    assert with_host(before, "c", "new", address) == after
    assert with_host(after, "c", "new", address) == after


@pytest.mark.parametrize(
    ("before", "name", "after"),
    [
        ("[c]\n# x\nn1 a=b\nn10\n[d]\nn1:22\n", "n1", "[c]\n# x\nn10\n[d]\n"),
        ("[c]\nn[0:3] a=b\n", "n1", "[c]\nn0 a=b\nn[2:3] a=b\n"),
        ("[c]\nn[08:12].lab:22", "n10.lab", "[c]\nn[08:09].lab:22\nn[11:12].lab:22"),
        ("[c]\nr[a:b]n[1:7:2]\n", "ran3", "[c]\nran1\nran[5:7:2]\nrbn[1:7:2]\n"),
        ("[c]\n[2001:db8::1]:22\n", "2001:db8::1", "[c]\n"),
        ("[n1]\nn1\n[c:children]\nn1\n", "n1", "[n1]\n[c:children]\nn1\n"),
        ("[c]\nn[0:3]\n", "n7", "[c]\nn[0:3]\n"),
        ("c:\n hosts:\n  n1:\n   x: |\n    y\n  # next\n  n2:\n", "n1", "c:\n hosts:\n  # next\n  n2:\n"),
        ("c:\n hosts:\n  'n[0:2]':\n   x: 1\n", "n1", "c:\n hosts:\n  'n0':\n   x: 1\n  'n2':\n   x: 1\n"),
        ("c:\n hosts:\n  n[0:1]: {x: 1}\n  n0: {y: 1}\n", "n1", "c:\n hosts:\n  n[0:0]: {x: 1}\n  n0: {y: 1}\n"),
        ("c:\n hosts: {a: &v {x: 1}, n1: *v, b}\n", "n1", "c:\n hosts: {a: &v {x: 1}, b}\n"),
        ("c:\n hosts: &h\n  a:\n  n1:\nd:\n hosts: *h\n", "n1", "c:\n hosts: &h\n  a:\nd:\n hosts: *h\n"),
        ("c:\n hosts: n1\n", "n1", "c:\n hosts: {}\n"),
    ],
)
def test_removing(before, name, after):
    assert without_host(before, name) == after


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda: with_host("[c]\n", "c", "a\n[controller]", None), "not a host name"),
        (lambda: with_host("[c]\n", "c", "a", "h ansible_user=root"), "not a host name"),
        (lambda: with_host("a ansible_host=h\n[c]\n", "c", "a", "other"), "already gives a the address h"),
        (lambda: with_host("d:\n hosts: &h\n  a:\nc:\n hosts: *h\n", "c", "b", None), "anchor"),
        (lambda: without_host("c:\n hosts:\n  a: &v {x: 1}\n  b: *v\n", "a"), "anchor"),
        (lambda: without_host("$ANSIBLE_VAULT;1.1;AES256\n00\n", "a"), "encrypted"),
    ],
)
def test_an_unsafe_edit_is_refused(edit, words):
    with pytest.raises(InputError, match=words):
        edit()


@st.composite
def inventories(draw):
    patterns = draw(
        st.lists(
            st.sampled_from(["a", "n[0:2]", "g[09:11].lab", "r[a:b]n[1:3:2]", "192.0.2.[1:2]"]),
            min_size=1,
            max_size=3,
            unique=True,
        )
    )
    holder = draw(st.sampled_from(["compute", "rack"]))
    groups = {
        "controller": {"hosts": {"head": None}},
        "compute": {"children": {"rack": None}},
        "rack": {"hosts": {"last": None}},
        "partition_x": {"hosts": {patterns[0]: None}},
    }
    groups[holder].setdefault("hosts", {}).update(
        {pattern: {"ansible_port": 22 + len(pattern)} for pattern in patterns}
    )
    style = draw(st.sampled_from(["ini", "block", "flow", "json"]))
    if style == "ini":
        text = "# größer\n"
        for group, parts in groups.items():
            for kind, members in parts.items():
                text += f"\n# {group}\n[{group}{':children' * (kind == 'children')}]\n"
                text += "".join(
                    name + (f" ansible_port={v['ansible_port']}\n" if v else "\n") for name, v in members.items()
                )
    elif style == "json":
        text = json.dumps(groups, indent=2)
    else:
        text = "# größer\n" + yaml.safe_dump(
            groups, default_flow_style=style == "flow", indent=draw(st.sampled_from([2, 4]))
        )
    return text.replace("\n", draw(st.sampled_from(["\n", "\r\n"])))


def hosts_in(text):
    inventory = load_spec(Path("/nonexistent/hosts"), text=text).inventory
    assert not inventory.others
    return inventory.hosts


def layout(text):
    comments = [line for line in text.splitlines() if line.startswith("#")]
    return comments, text.count("\r") in (0, text.count("\n")), text.endswith("\n")


@settings(max_examples=25)
@given(inventories(), st.sampled_from(["new", "no", "n3.lab", "2001:db8::1"]), st.sampled_from([None, "192.0.2.99"]))
def test_adding_changes_nothing_else(text, name, address):
    edited = with_host(text, "compute", name, address)
    hosts = hosts_in(edited)
    added = hosts.pop(name)
    assert (added.is_compute, added.partitions, added.connection.address) == (True, (), address or name)
    assert hosts == hosts_in(text)
    assert layout(edited) == layout(text)


@settings(max_examples=25)
@given(inventories(), st.data())
def test_removing_changes_nothing_else(text, data):
    hosts = hosts_in(text)
    name = data.draw(st.sampled_from(sorted(set(hosts) - {"head"})))
    edited = without_host(text, name)
    del hosts[name]
    assert list(hosts_in(edited).items()) == list(hosts.items())
    assert layout(edited) == layout(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_writing_keeps_the_encoding_mode_owner_and_link(tmp_path, encoding):
    real, link = tmp_path / "real", tmp_path / "hosts.ini"
    real.write_bytes("# größer\r\n[c]\r\n".encode(encoding))
    real.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(real, 1234, 1234)
    link.symlink_to(real)
    before = real.stat()
    replace_text(link, with_host(read_inventory_text(link), "c", "a", None))
    after = real.stat()
    assert real.read_bytes() == "# größer\r\n[c]\r\na\r\n".encode(encoding)
    assert (after.st_mode, after.st_uid, after.st_gid) == (before.st_mode, before.st_uid, before.st_gid)
    assert link.is_symlink()
    assert sorted(tmp_path.iterdir()) == [link, real]
