import runpy
from types import SimpleNamespace

import pytest

from labslurm.catalog.bundle import ONHOST

service = SimpleNamespace(**runpy.run_path(str(ONHOST / "node_files.py")))
HERE = service.purpose("192.0.2.1", "192.0.2.9")


def test_the_credentials_owner_is_served():
    assert service.owner_of(f"UID:             nobody (65534)\n\n{HERE}", HERE).pw_uid == 65534


@pytest.mark.parametrize(
    "decoded",
    [
        "",
        f"UID: root (0)\n\n{HERE}",
        f"UID: ??? (48123987)\n\n{HERE}",
        f"UID: nobody (65534)\n\n{service.purpose('192.0.2.2', '192.0.2.9')}",
        f"UID: nobody (65534)\n\nUID: daemon (1)\n\n{HERE}",
    ],
)
def test_any_other_credential_is_refused(decoded):
    with pytest.raises(service.Refusal):
        service.owner_of(decoded, HERE)
