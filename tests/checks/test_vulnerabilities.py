import pytest

from labslurm.checks.munge import check_key_leak


@pytest.mark.parametrize(
    ("version", "changelog_names_it", "warns"),
    [
        ("0.5.15-2", False, True),
        ("0.5.15-2", None, True),
        ("0.5.15-2+deb12u1", True, False),
        ("0.5.15-2+deb12u1", None, False),
        ("0.5.14-6ubuntu0.1", False, True),
        ("0.5.18-1", False, False),
        ("1:0.6.0-1", None, False),
        ("", None, False),
    ],
)
def test_who_is_warned(version, changelog_names_it, warns):
    assert [it.severity for it in check_key_leak("a", version, changelog_names_it)] == ["warning"] * warns
