import struct

import pytest

from labslurm.features.directory.namesakes import mapped_id


@pytest.mark.parametrize(
    ("sid", "number"),
    [
        # Each range's start is from sss_idmap_calculate_range() of sssd 2.8.
        ("21-1-2-3-1104", 686201104),
        ("21-2153326666-2176343378-3404031434-500", 770800500),
        ("21-123-456-789-1104", 1842601104),
        ("21-123-456-7890-1104", 1770001104),
        ("21-123-456-789-200007", 1543600007),
        ("32-544", None),
    ],
)
def test_a_sid_is_mapped_as_sssd_does(sid, number):
    parts = [int(part) for part in sid.split("-")]
    assert mapped_id(bytes([1, len(parts), 0, 0, 0, 0, 0, 5]) + struct.pack(f"<{len(parts)}I", *parts)) == number
