import pytest

from labslurm.catalog import paths
from labslurm.cluster.record import HostRecord, Record, Rotation
from labslurm.config.model import Config
from labslurm.phases.key_switch import key_digest, renew_master_key
from labslurm.plan.tasks import munge_task
from labslurm.workflows.rotate_key import check_outside_slurmdbd

HEAD = HostRecord(inventory_name="head.lab.example", address="192.0.2.1", hostname="head", is_controller=True)
RECORD = Record(cluster_id="c", hosts={"head": HEAD})


class Files(dict):
    read, write = dict.get, dict.__setitem__


def test_a_rotation_makes_one_key_however_often_it_is_run():
    controller = Files({paths.MASTER_MUNGE_KEY: b"old"})
    assert renew_master_key(controller, RECORD) == b"old"
    rotating = RECORD.but(rotation=Rotation(old_key_digest=key_digest(b"old")))
    new = renew_master_key(controller, rotating)
    assert len(new) == 1024
    assert renew_master_key(controller, rotating) == new == controller[paths.MASTER_MUNGE_KEY]


def test_a_host_with_an_earlier_key_has_a_stale_stamp():
    assert len({munge_task("head", RECORD.but(key_id=key_id)).digest for key_id in ("", "1", "2")}) == 3


@pytest.mark.parametrize(
    ("more", "refused"),
    [
        ({}, False),
        ({"AccountingStorageHost": "HEAD.lab.example"}, False),
        ({"AccountingStorageHost": "db"}, True),
        ({"AccountingStorageBackupHost": "db"}, True),
        ({"AccountingStorageHost": "db", "AccountingStoragePass": "/run/munge/other.socket"}, False),
    ],
)
def test_a_slurmdbd_outside_the_cluster(more, refused):
    settings = {"AccountingStorageType": "accounting_storage/slurmdbd", **more}
    record = RECORD.but(config=Config.model_validate({"slurm": {"settings": settings}}))
    assert bool(list(check_outside_slurmdbd(record))) == refused
