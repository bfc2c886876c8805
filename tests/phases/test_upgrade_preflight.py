import pytest

from labslurm.cluster.record import Build, Record
from labslurm.cluster.upgrades import Switch
from labslurm.config.model import Config
from labslurm.facts.output import Output
from labslurm.workflows.upgrading.preflight import check_other_database

OLD, NEW = (Build(id=v, series=v[:5], version=v, origin="x", source_sha256="0") for v in ("23.11.11", "24.11.5"))
ELSEWHERE = {"AccountingStorageType": "accounting_storage/slurmdbd", "AccountingStorageHost": "db"}


class Controller:
    name = "control"

    def __init__(self, says, unpacked):
        self.says, self.unpacked = says, unpacked

    def run(self, program, *arguments):
        if program == "test":
            return Output(0 if self.unpacked else 1, "", "")
        version = self.says.get(program.split("/")[3])
        return Output(0, f"SLURMDBD_VERSION       = {version}\n", "") if version else Output(1, "", "")


@pytest.mark.parametrize(
    ("settings", "says", "cold", "unpacked", "cause"),
    [
        ({}, {}, False, False, None),
        (ELSEWHERE, {OLD.id: "23.11.11"}, False, False, "(on db), and it is Slurm 23.11"),
        (ELSEWHERE, {OLD.id: "24.11.7"}, False, False, None),
        (ELSEWHERE, {}, False, False, "does not say"),
        (ELSEWHERE, {}, True, False, None),
        (ELSEWHERE, {}, True, True, "does not say"),
        (ELSEWHERE, {NEW.id: "25.05.1"}, True, True, None),
    ],
)
def test_a_slurmdbd_of_someone_elses_must_be_upgraded_first(settings, says, cold, unpacked, cause):
    record = Record(cluster_id="x", config=Config.model_validate({"slurm": {"settings": settings}}))
    found = list(check_other_database(Controller(says, unpacked), record, Switch(OLD, NEW, cold)))
    assert [cause in finding.cause for finding in found] == ([True] if cause else [])
