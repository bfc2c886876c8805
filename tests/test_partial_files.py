"""A file is written under another name first. A link that has been left under that name is not followed."""

import base64

import pytest

from labslurm.agent import files
from labslurm.workflows import render


@pytest.mark.parametrize(
    ("draft", "write"),
    [
        ("key.partial", lambda folder: files.write(f"{folder}/key", base64.b64encode(b"new").decode())),
        ("key", lambda folder: render._write({"key": "new"}, folder)),
    ],
)
def test_a_link_is_replaced(tmp_path, draft, write):
    (tmp_path / "other").write_text("another's")
    (tmp_path / draft).symlink_to(tmp_path / "other")
    write(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"other": "another's", "key": "new"}
    assert not (tmp_path / "key").is_symlink()
