import pytest

from labslurm.config.text_file import read_text
from labslurm.errors import InputError


@pytest.mark.parametrize(
    ("raw", "words"),
    [
        ("a\n# größer\n".encode("cp1252"), "line 2: is not text in UTF-8 or UTF-16"),
        ("# 計算ノード\n".encode("shift_jis"), "line 1: is not text in UTF-8 or UTF-16"),
        (b"\xef\xbb\xbf\n\n\xe9", "line 3: is not text in UTF-8 or UTF-16"),
        ("a\n".encode("utf-16")[:-1], "is not text in UTF-8 or UTF-16"),
        ("a\n".encode("utf-16-be"), "is not a text file"),
        ("a\n".encode("utf-32"), "is not a text file"),
    ],
)
def test_no_encoding_is_guessed(tmp_path, raw, words):
    (tmp_path / "file").write_bytes(raw)
    with pytest.raises(InputError, match=words) as refusal:
        read_text(tmp_path / "file")
    assert "Save it as UTF-8" in refusal.value.remedy
