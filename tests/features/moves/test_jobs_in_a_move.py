from labslurm.features.former_controller import jobs_from_before
from labslurm.phases.renaming import NamingJob, jobs_naming


def test_which_jobs_know_only_the_former_controller():
    listing = """\
1|ada|RUNNING|1|50|90|
2|ada|RUNNING|1|50|110|
3|bo|PENDING|1|50|60|
4|bo|PENDING|0|50|N/A|
5|bo|RUNNING|0|50|110|
6|bo|RUNNING|0|105|110|
"""
    assert jobs_from_before(listing, 100) == ("job 1 of ada", "job 4 of bo", "job 5 of bo")


def test_which_waiting_jobs_name_a_node():
    listing = "1|||9\n2|gpu[1-2]||9\n3_[1-4]||gpu2|0\n4|gpu22|(null)|9\n"
    assert jobs_naming(listing, {"gpu2": "big"}) == {
        "2": NamingJob(required=("gpu1", "gpu2"), excluded=(), was_held=False),
        "3": NamingJob(required=(), excluded=("gpu2",), was_held=True),
    }
